"""How well some numbers predict a column, taken as they are, with nothing fitted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Floats
from corestack_cli.core.conversion import to_probabilities
from corestack_cli.core.scales import detect_scale, usable_rows
from corestack_cli.formats.cells import number_text
from corestack_cli.inputs.class_names import as_integers, in_class_order, positions_in

MOST_HARD_CLASSES = 200

_FEWEST_ROWS = 10
_STANDARD_ERRORS = 3
_BIAS_ERRORS, _BIAS_SHARE = 4, 0.05
_SAME_UNITS = -1
"""The least R² of predictions that are in their target's units, however weak they are."""


@dataclass(frozen=True)
class Fit:
    correlation: float
    slope: float
    """Of the column on the predictions: 1 if they are calibrated for it."""
    rows: int
    skill: float
    """R², or for classes the Brier skill score."""
    is_unbiased: bool
    """Whether they have the column's mean, as predictions have their label's."""
    is_in_units: bool
    is_centred: bool
    """Whether their mean is within the column's spread of its mean."""
    error: float
    """The mean absolute one."""
    error_variance: float
    """Of that mean."""

    @property
    def is_related(self) -> bool:
        """As a flipped or badly calibrated model still is to its label, and many a feature too."""
        return self.is_in_units and (
            abs(self.correlation) * self.rows**0.5 > _STANDARD_ERRORS or self.skill > 0
        )

    @property
    def predicts(self) -> bool:
        return self.skill > 0 and self.is_unbiased


def fit_of(truth: Array, predicted: Array, headers: Sequence[str] | None = None) -> Fit | None:
    """Both are `(n, columns)`. `None` where these could not be predictions of that, or rows are too few."""
    known = _are_filled(truth) & _are_filled(predicted)
    truth, predicted = truth[known], predicted[known]
    if len(truth) < _FEWEST_ROWS or (truth == truth[0]).all():
        return None
    if truth.shape[1] > 1:
        is_alike = truth.shape == predicted.shape and truth.dtype.kind == predicted.dtype.kind == "f"
        if is_alike and not np.isin(truth, (-1, 0, 1)).all():
            return _fit(truth, predicted, least_skill=_SAME_UNITS)
        return _of_classes(truth, predicted, exclusive=False) if is_alike else None

    texts, width = spell(truth[:, 0]), predicted.shape[1]
    classes = in_class_order(set(texts))
    if width == 1 and len(classes) <= MOST_HARD_CLASSES and _is_discrete(truth) and _is_discrete(predicted):
        chosen = np.array(positions_in(spell(predicted[:, 0]), classes))
        if np.mean(chosen >= 0) > 0.9:
            return _fit(_one_hot(positions_in(texts, classes), len(classes)), _one_hot(chosen, len(classes)))
    if predicted.dtype.kind != "f":
        return None
    if _is_discrete(truth) and len(classes) <= max(2, width):
        if (columns := _columns_of(classes, headers, max(2, width))) is None:
            return None
        flags = _one_hot(np.array(columns)[positions_in(texts, classes)], max(2, width))
        return _of_classes(flags[:, -width:], predicted, exclusive=width > 1)
    return _fit(truth, predicted, least_skill=_SAME_UNITS) if width == 1 and truth.dtype.kind == "f" else None


def spell(values: Array) -> list[str]:
    return list(map(number_text, values.tolist())) if values.dtype.kind == "f" else list(values.tolist())


def chances_of(values: Array, exclusive: bool) -> Floats | None:
    """As probabilities, with NaN for a row that holds none. `None` if they are on no known scale."""
    scale = detect_scale(values, exclusive)
    usable = np.isfinite(values).all(axis=1) & (values.any(axis=1) | (not exclusive))
    converted = to_probabilities(values[usable], scale, exclusive) if scale and usable.any() else None
    if converted is None:
        return None
    chances = np.full(values.shape, np.nan)
    chances[usable] = converted
    return chances


def are_alike(values: Array) -> bool:
    """Whether the columns rise and fall together, as models of one target do and classes do not."""
    rows = usable_rows(values)
    with np.errstate(all="ignore"):
        rows = rows[:, rows.std(axis=0) > 0] if len(rows) > 2 else rows[:, :0]
        rows = rows / rows.std(axis=0) if rows.size else rows
        others = rows.sum(axis=1, keepdims=True) - rows
        agreement = [np.corrcoef(rows[:, at], others[:, at])[0, 1] for at in range(min(50, rows.shape[1]))]
    return len(agreement) > 1 and bool(np.median(agreement) > 0.3)


def are_the_same(one: Array, other: Array) -> bool:
    """Whether two columns of labels say the same, in whichever spelling."""
    known = _are_filled(one) & _are_filled(other)
    one, other = one[known], other[known]
    if one.shape != other.shape or not len(one):
        return False
    if _is_discrete(one) and _is_discrete(other) and one.shape[1] == 1:
        pairs = set(zip(one[:, 0].tolist(), other[:, 0].tolist(), strict=True))
        if 2 * len(pairs) <= len(one) or one.dtype.kind != "f":
            return len(pairs) == len({a for a, _ in pairs}) == len({b for _, b in pairs})
    is_numeric = one.dtype.kind == other.dtype.kind == "f"
    return is_numeric and bool(np.allclose(one, other, rtol=1e-4, atol=1e-4 * np.abs(one).mean()))


def is_decision_of(hard: Array, scores: Array) -> bool:
    """Whether `(n, 1)` hard labels are the argmax of `(n, C)` scores, or a threshold on them."""
    known = _are_filled(hard) & _are_filled(scores)
    hard, scores = hard[known], scores[known]
    if scores.shape[1] > 2:
        return are_the_same(hard, scores.argmax(axis=1)[:, None].astype(np.float64))
    values = np.unique(hard)
    if len(values) != 2:
        return False
    margins = scores[:, -1] - (scores[:, 0] if scores.shape[1] == 2 else 0)
    if not np.ptp(margins):
        return False
    one, other = (margins[hard[:, 0] == value] for value in values)
    return bool(one.max() <= other.min() or other.max() <= one.min())


def rank_alike(one: Array, other: Array) -> bool:
    """Whether one column never falls where the other rises."""
    known = np.isfinite(one) & np.isfinite(other)
    order = np.lexsort((other[known], one[known]))
    return bool(known.sum() > 2 and np.mean(np.diff(other[known][order]) < 0) < 0.02)


def _are_filled(values: Array) -> Bools:
    return np.asarray((np.isfinite(values) if values.dtype.kind == "f" else values != "").all(axis=1))


def _is_discrete(values: Array) -> bool:
    return values.dtype.kind != "f" or bool((values == np.round(values)).all())


def _one_hot(indices: Sequence[int] | Array, width: int) -> Floats:
    return np.asarray(np.asarray(indices)[:, None] == np.arange(width), np.float64)


def _columns_of(classes: Sequence[str], headers: Sequence[str] | None, width: int) -> Sequence[int] | None:
    """The column of each class: by the headers, by its number, or else in sorted order."""
    if headers and len(headers) == width and min(by_name := positions_in(classes, headers)) >= 0:
        return by_name
    if len(classes) == width:
        return range(width)
    numbers = as_integers(classes)
    return numbers if numbers and 0 <= min(numbers) <= max(numbers) < width else None


def _of_classes(flags: Floats, predicted: Floats, exclusive: bool) -> Fit | None:
    if (chances := chances_of(predicted, exclusive)) is None:
        return None
    usable = np.isfinite(chances[:, 0])
    return _fit(flags[usable], chances[usable])


def _fit(truth: Floats, predicted: Floats, least_skill: float = -np.inf) -> Fit:
    with np.errstate(all="ignore"):
        errors, spread = truth - predicted, truth.std(axis=0)
        covariance = ((truth - truth.mean(axis=0)) * (predicted - predicted.mean(axis=0))).mean(axis=0)
        correlation = covariance.sum() / np.sqrt(truth.var(axis=0).sum() * predicted.var(axis=0).sum())
        skill = float(np.nan_to_num(1 - np.mean(errors**2) / np.mean(spread**2), nan=-np.inf))
        allowed = np.maximum(_BIAS_ERRORS * errors.std(axis=0) / len(errors) ** 0.5, _BIAS_SHARE * spread)
        is_unbiased = np.mean(np.abs(errors.mean(axis=0)) <= allowed) > 0.9
        is_centred = bool((np.abs(errors.mean(axis=0)) < spread).all())
        slope = covariance.sum() / predicted.var(axis=0).sum()
        sizes = np.abs(errors).mean(axis=1)
        error = float(sizes.mean()), float(sizes.var() / len(sizes))
    correlation, slope = np.nan_to_num([correlation, slope]).tolist()
    return Fit(
        correlation, slope, len(truth), skill, bool(is_unbiased), skill > least_skill, is_centred, *error
    )
