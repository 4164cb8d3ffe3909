"""Telling probabilities from logits and the like."""

import numpy as np

from corestack_cli.core.arrays import Array, Floats
from corestack_cli.core.conversion import FLOAT32_SLACK, MOST_SLACK, SLACK, Scale

_ROUNDING_PER_CLASS = 0.005
_ENOUGH_VALUES = 30
_MOSTLY = 0.6
_STRAY_SHARE = 0.1


def sums_to(values: Array, total: float) -> bool:
    """Whether nearly all the rows of `(n, C)` non-negative values add up to `total`, but for rounding."""
    rows = usable_rows(values)
    if not len(rows) or rows.min() < -SLACK * total:
        return False
    slack = min(MOST_SLACK, max(SLACK, _ROUNDING_PER_CLASS * rows.shape[1]))
    with np.errstate(over="ignore", invalid="ignore"):
        return bool(np.mean(np.abs(rows.sum(axis=1) / total - 1) <= slack) >= 0.98)


def is_distribution(values: Array) -> bool:
    """Whether each row is one distribution over the columns, on any scale that shows it."""
    return values.shape[1] > 1 and _scale_of_distribution(usable_rows(values)) is not None


def distributions_in(values: Array) -> int:
    """K, if each row is K distributions side by side, as stacking libraries save them; else 1."""
    rows = usable_rows(values)
    with np.errstate(over="ignore", invalid="ignore"):
        total = np.median(rows.sum(axis=1)) if len(rows) else 1
    count = round(total) if 1 < total <= values.shape[1] / 2 + 0.5 else 1
    if count == 1 or values.shape[1] % count or (rows == rows.round()).all():
        return 1
    return count if sums_to(rows.reshape(len(rows) * count, -1), 1) else 1


def usable_rows(values: Array) -> Floats:
    """As float64, without the rows that hold no prediction: those with NaN, and those all zero."""
    with np.errstate(invalid="ignore"):
        rows = values.astype(np.float64)
    rows = rows[(rows < np.inf).all(axis=1)]
    return rows[rows.any(axis=1)] if rows.shape[1] > 1 else rows


def detect_scale(values: Array, exclusive: bool) -> Scale | None:
    """The scale of `(n, C)` values, or `None` if it cannot be told.

    `exclusive` columns are the classes of one distribution; otherwise each value stands alone.
    """
    rows = usable_rows(values)
    if not len(rows):
        return "probabilities"
    if not exclusive:
        return _scale_of_lone_values(rows.ravel())
    unnormalised = rows.min() >= 0 and (rows.max() <= 1 or _has_one_sum(rows))
    return _scale_of_distribution(rows) or ("unnormalised" if unnormalised else "logits")


def scale_of_new(values: Array, exclusive: bool, known: Scale, row_by_row: bool) -> Scale | None:
    """The scale of a model's new values: `known`, that of its OOF file, unless they rule it out.

    Rows that add up as distributions show their scale by themselves. Any other change of scale rests on the
    whole batch, so it is not made `row_by_row`, and the guards then ask the result to resemble the OOF file.
    """
    rows = usable_rows(values)
    known = "probabilities" if known == "hard labels" else known
    if not len(rows):
        return known
    if exclusive and (shown := _scale_of_distribution(rows)) and _is_no_accident(rows, shown, known):
        return shown
    if _share_off_scale(rows, known, exclusive) <= _STRAY_SHARE:
        return known  # The reader refuses a stray row by its number.
    return None if row_by_row or rows.size < _ENOUGH_VALUES else detect_scale(rows, exclusive)


def _scale_of_distribution(rows: Floats) -> Scale | None:
    if sums_to(rows, 1):
        return "probabilities"
    if sums_to(rows, 100):
        return "percentages"
    if len(rows) and rows.max() <= SLACK and sums_to(np.exp(rows), 1):
        return "log-probabilities"
    return None


def _has_one_sum(rows: Floats) -> bool:
    """As votes have, or probabilities added up over folds."""
    return len(rows) > 1 and sums_to(rows, float(np.median(rows.clip(max=1e300).sum(axis=1))))


def _scale_of_lone_values(values: Floats) -> Scale | None:
    low, high = values.min(), values.max()
    if low >= -SLACK and high <= 1 + SLACK:
        return "probabilities"
    if low > -1 and high < 2 and np.mean((values >= 0) & (values <= 1)) >= _MOSTLY:
        return "clipped"
    if low >= 0:
        return "percentages" if high <= 100 * (1 + SLACK) else None
    # Logits of a rare class are all negative too, but do not crowd up against zero.
    return "log-probabilities" if -0.2 < high <= FLOAT32_SLACK else "logits"


def _is_no_accident(rows: Floats, shown: Scale, known: Scale) -> bool:
    """A few rows of logits may happen to add up to about 1."""
    if known != "logits" or shown == "log-probabilities":
        return True
    error = np.median(np.abs(rows.sum(axis=1) / (100 if shown == "percentages" else 1) - 1))
    return bool(min(error, 1) ** len(rows) < FLOAT32_SLACK)


def _share_off_scale(rows: Floats, scale: Scale, exclusive: bool) -> float:
    if exclusive and scale in ("probabilities", "percentages", "log-probabilities"):
        with np.errstate(over="ignore"):
            sums = (np.exp(rows) if scale == "log-probabilities" else rows).sum(axis=1)
        return float(np.mean(np.abs(sums / (100 if scale == "percentages" else 1) - 1) > 2 * MOST_SLACK))
    low, high = {
        "probabilities": (-SLACK, 1 + SLACK),
        "percentages": (0, 100 * (1 + SLACK)),
        "log-probabilities": (-np.inf, FLOAT32_SLACK),
        "clipped": (-1.5, 2.5),
        "unnormalised": (0, np.inf),
    }.get(scale, (-np.inf, np.inf))
    return float(np.mean(((rows < low) | (rows > high)).any(axis=1)))
