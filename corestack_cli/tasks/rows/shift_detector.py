"""Detecting shift where the models predict the same rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.targets import Classes, Multilabel
from corestack_cli.methods import shift
from corestack_cli.methods.balance import Balance
from corestack_cli.methods.forward.equation import Rule
from corestack_cli.methods.layout import Layout, layout_of
from corestack_cli.methods.numerics.probabilities import two_columns
from corestack_cli.methods.standardising import TargetScales
from corestack_cli.methods.table import Sample
from corestack_cli.writers.writer import Predicted

_LEVELS = 10


@dataclass(frozen=True)
class ShiftReference:
    """How one set of models behaved out of fold."""

    models: tuple[str, ...]
    disagreement: shift.Spread
    fallback: shift.Fallback
    by_kind: Floats | None = None
    """The mean disagreement on each true class, or at each level of regression. Format 1 has none."""
    levels: Floats | None = None
    """For regression, the edges that part the models' median into levels of equal size."""
    scales: TargetScales = field(default_factory=TargetScales)
    """By which several targets are put on one scale first."""

    @classmethod
    def of(cls, models: Sequence[str], sample: Sample, whole: Floats) -> Self:
        scales = TargetScales.of(sample)
        table, levels = scales.of_sample(sample).table, None
        kinds: Ints
        if table.is_regression:
            medians = np.median(table.predictions[..., 0], axis=0)
            levels = np.quantile(medians, np.arange(1, _LEVELS) / _LEVELS)
            kinds, count = np.searchsorted(levels, medians), _LEVELS
        else:
            kinds, count = sample.true_classes, table.n_classes
        by_row = shift.disagreement(table)
        # One row of the overall mean stands in for a kind that has none.
        sizes = np.bincount(kinds, minlength=count) + 1
        by_kind = (np.bincount(kinds, by_row, count) + by_row.mean()) / sizes
        overall = shift.Spread.of(_disagreement(layout_of(table.target), scales.of_columns(whole)))
        return cls(tuple(models), overall, shift.Fallback.fit(sample), by_kind, levels, scales)


@dataclass(frozen=True)
class ShiftDetector:
    """For the predictions of one set of models. Picklable."""

    layout: Layout
    reference: ShiftReference
    rule: Rule
    balance: Balance | None

    @property
    def knows_balance(self) -> bool:
        """Whether it can tell a shift from a change of balance."""
        return self.reference.by_kind is not None

    def rebalanced(self, values: Floats, rows: int) -> shift.Rebalanced | None:
        """How the balance has changed, from `(n, C)` blended values, worth `rows` independent ones."""
        by_kind, levels = self.reference.by_kind, self.reference.levels
        if by_kind is None or not len(values):
            return None
        if levels is not None:
            values = self.reference.scales.of_columns(values)
            now = np.bincount(np.searchsorted(levels, values.ravel()), minlength=_LEVELS) / values.size
            return shift.Rebalanced.of(np.full((1, _LEVELS), 1 / _LEVELS), now[None], by_kind[None])
        assert self.balance is not None
        before, target = self.balance.shares, self.layout.target
        is_multilabel = isinstance(target, Multilabel)
        shares = self.balance.changed_to(two_columns(values) if is_multilabel else values[:, None], rows)
        if shares is None:
            return None
        old, new = (of[:, 1] if is_multilabel else of[0] for of in (before, shares))
        column = 1 if isinstance(target, Classes) and target.is_binary else int(np.abs(new - old).argmax())
        found = shift.Rebalanced.of(before, shares, by_kind.reshape(before.shape))
        return replace(found, column=column, before=float(old[column]), now=float(new[column]), shares=shares)

    def disagreement(self, predictions: Floats) -> Floats:
        """`(K, n, C)` to `(n,)`."""
        return _disagreement(self.layout, self.reference.scales.of_columns(predictions))

    def hedge(self, predicted: Predicted, predictions: Floats, weight: float) -> Predicted:
        """Move the blend's output towards the models' mean."""
        table = self.layout.table(predictions)
        mean = self.layout.restore(self.reference.fallback.predict(table), table, predictions)
        hedged = (1 - weight) * predicted.values + weight * mean
        values = self.rule.bounded(hedged).astype(predicted.values.dtype)
        return Predicted(values, self.layout.decide(values, self.rule.thresholds))


def _disagreement(layout: Layout, predictions: Floats) -> Floats:
    return layout.row_means(shift.disagreement(layout.table(predictions)))
