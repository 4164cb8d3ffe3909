"""Which column is the label, by what a model predicts, where no name or other file settles it.

A feature may follow the predictions more closely than the label does, so the best column proves nothing:
it must be the only one that they could be predictions of.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.core.scales import detect_scale, to_probabilities
from corestack_cli.inputs.decode.table import Column
from corestack_cli.inputs.meaning.class_names import class_names, in_class_order, positions_in
from corestack_cli.inputs.meaning.columns import explained, side_by_side
from corestack_cli.inputs.meaning.opened import Opened

_FEWEST_ROWS = 30
_STANDARD_ERRORS = 4
_SAME_UNITS = -1
"""The least R² of predictions that are in their target's units, however weak they are."""


@dataclass(frozen=True)
class ColumnEvidence:
    explained: float
    """R², or for classes the Brier skill score."""
    unbiased: bool
    """Whether the predictions have the column's mean, as they have their label's."""

    @property
    def fits(self) -> bool:
        return self.explained > 0 and self.unbiased


def weigh_columns(holder: Opened, names: Sequence[str], model: Opened) -> dict[str, ColumnEvidence]:
    """Those of the holder's columns that the model's first rows could be predictions of."""
    predicted = model.roles.predictions
    rows, model_rows = holder.rows_shared_with(model)
    if len(rows) < _FEWEST_ROWS or not all(model.table.columns[name].numeric for name in predicted):
        return {}
    predictions = side_by_side(model.table, predicted)[model_rows]
    filled = np.isfinite(predictions).all(axis=1)
    columns = (holder.table.columns[name] for name in names if filled.sum() >= _FEWEST_ROWS)
    rows, predictions = rows[filled], predictions[filled]
    weighed = {c.name: _weigh(c, rows, predictions, predicted) for c in columns if c.width == 1}
    return {name: evidence for name, evidence in weighed.items() if evidence is not None}


def evident_label(weighed: Mapping[str, ColumnEvidence]) -> str | None:
    return next((name for name, evidence in weighed.items() if evidence.fits and len(weighed) == 1), None)


def _weigh(column: Column, rows: Ints, predictions: Array, headers: Sequence[str]) -> ColumnEvidence | None:
    values, width = column.head[rows], predictions.shape[1]
    if (values == values[0]).all():
        return ColumnEvidence(np.nan, unbiased=False)  # As the label is at the start of sorted rows.
    if column.discrete and column.distinct == max(2, width):
        scale = detect_scale(predictions, exclusive=width > 1)
        chances = to_probabilities(predictions, scale, exclusive=width > 1) if scale else None
        flags = _one_hot(column, values, headers)[:, -width:]
        return None if chances is None else _of_classes(flags, chances)
    if not column.numeric or column.distinct <= 2:
        return None
    known = np.isfinite(values)
    evidence = _evidence(values[known, None], predictions[known, :1]) if known.sum() >= _FEWEST_ROWS else None
    return evidence if evidence and evidence.explained > _SAME_UNITS else None


def _one_hot(column: Column, values: Array, headers: Sequence[str]) -> Floats:
    """With the classes in the order that the headers name, or else sorted."""
    spelt = {str(value): value for value in set(column.filled.tolist())}
    classes = in_class_order(spelt)
    named = positions_in(class_names(headers, classes), classes)
    order = named if sorted(named) == [*range(len(classes))] else range(len(classes))
    return np.stack([values == spelt[classes[at]] for at in order], axis=1).astype(np.float64)


def _of_classes(flags: Floats, chances: Floats) -> ColumnEvidence | None:
    """A badly calibrated model still follows its label, and a weak one still has its mean."""
    evidence, shares = _evidence(flags, chances), flags.mean(axis=0)
    with np.errstate(all="ignore"):
        # In standard errors: how well the column follows them, and how well a label would if they were right.
        covariance = ((flags - shares) * chances).mean(axis=0)
        seen = np.sqrt(len(flags)) * np.abs(covariance) / (flags.std(axis=0) * chances.std(axis=0))
        due = np.sqrt(len(flags)) * chances.std(axis=0) / flags.std(axis=0)
    too_weak_to_tell = not (due > 2 * _STANDARD_ERRORS).any()
    return evidence if (seen > _STANDARD_ERRORS).any() or (too_weak_to_tell and evidence.unbiased) else None


def _evidence(values: Floats, predictions: Floats) -> ColumnEvidence:
    with np.errstate(all="ignore"):
        errors = values - predictions
        limit = _STANDARD_ERRORS * errors.std(axis=0) / np.sqrt(len(errors))
        return ColumnEvidence(
            explained(values, predictions), bool((np.abs(errors.mean(axis=0)) <= limit).all())
        )
