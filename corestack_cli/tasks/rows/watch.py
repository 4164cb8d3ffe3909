"""Watching for shift where the models predict the same rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods import shift
from corestack_cli.methods.balance import Balance
from corestack_cli.methods.blending.mixing import Rule
from corestack_cli.methods.numerics.probabilities import entropy, two_columns
from corestack_cli.methods.table import Sample
from corestack_cli.tasks.rows.layout import Layout
from corestack_cli.writers.writer import Predicted

_LEVELS = 10


@dataclass(frozen=True)
class Familiar:
    """How one set of models behaved out of fold."""

    models: tuple[str, ...]
    disagreement: shift.Spread
    fallback: shift.Fallback
    by_kind: Floats | None = None
    """The mean disagreement on each true class, or at each level of regression. Format 1 has none."""
    levels: Floats | None = None
    """For regression, the edges that part the models' median into levels of equal size."""

    @classmethod
    def of(cls, layout: Layout, models: Sequence[str], sample: Sample, whole: Floats) -> Self:
        table, levels = sample.table, None
        kinds: Ints
        if table.is_regression:
            medians = np.median(table.predictions[..., 0], axis=0)
            levels = np.quantile(medians, np.arange(1, _LEVELS) / _LEVELS)
            kinds, count = np.searchsorted(levels, medians), _LEVELS
        else:
            kinds, count = _true_classes(sample), table.n_classes
        by_row = shift.disagreement(table.predictions)
        # One row of the overall mean stands in for a kind that has none.
        by_kind = (np.bincount(kinds, by_row, count) + by_row.mean()) / (
            np.bincount(kinds, minlength=count) + 1
        )
        overall = shift.Spread.of(_disagreement(layout, whole))
        return cls(tuple(models), overall, shift.Fallback.fit(sample), by_kind, levels)


@dataclass(frozen=True)
class RowWatch:
    layout: Layout
    familiar: Familiar
    rule: Rule
    balance: Balance | None

    @property
    def reference(self) -> shift.Spread:
        return self.familiar.disagreement

    @property
    def knows_balance(self) -> bool:
        return self.familiar.by_kind is not None

    def rebalanced(self, values: Floats, rows: int) -> shift.Rebalanced | None:
        by_kind, levels = self.familiar.by_kind, self.familiar.levels
        if by_kind is None or not len(values):
            return None
        if levels is not None:
            now = np.bincount(np.searchsorted(levels, values[:, 0]), minlength=_LEVELS) / len(values)
            return shift.Rebalanced.of(np.full((1, _LEVELS), 1 / _LEVELS), now[None], by_kind[None])
        assert self.balance is not None
        before = self.balance.shares
        is_multilabel = before.size > values.shape[1]
        shares = self.balance.changed_to(two_columns(values) if is_multilabel else values[:, None], rows)
        if shares is None:
            return None
        old, new = (of[:, 1] if is_multilabel else of[0] for of in (before, shares))
        column = 1 if before.size == 2 and not is_multilabel else int(np.abs(new - old).argmax())
        found = shift.Rebalanced.of(before, shares, by_kind.reshape(before.shape))
        return replace(found, column=column, before=float(old[column]), now=float(new[column]))

    def disagreement(self, predictions: Floats) -> Floats:
        return _disagreement(self.layout, predictions)

    def uncertainty(self, predicted: Predicted, predictions: Floats) -> Mapping[str, Floats]:
        columns = {"disagreement": self.disagreement(predictions)}
        table = self.layout.table(predicted.values[None], None)
        if table.is_regression:
            return columns
        return {"entropy": _by_row(entropy(table.predictions[0]), len(predicted.values)), **columns}

    def hedge(self, predicted: Predicted, predictions: Floats, weight: float) -> Predicted:
        table = self.layout.table(predictions, None)
        mean = self.layout.restore(self.familiar.fallback.predict(table.predictions), table, predictions)
        values = self.rule.bounded((1 - weight) * predicted.values + weight * mean).astype(
            predicted.values.dtype
        )
        return Predicted(values, self.layout.decide(values, self.rule.thresholds))


def _true_classes(sample: Sample) -> Ints:
    if sample.classes is not None:
        return sample.classes
    ids = sample.table.class_ids
    return sample.labels if ids is None else ids[np.arange(len(sample)), sample.labels]


def _disagreement(layout: Layout, predictions: Floats) -> Floats:
    return _by_row(shift.disagreement(layout.table(predictions, None).predictions), predictions.shape[1])


def _by_row(by_table_row: Floats, n_rows: int) -> Floats:
    return by_table_row.reshape(n_rows, -1).mean(axis=1) if n_rows else by_table_row
