"""Watching for shift where the models predict the same rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from corestack_cli.core.arrays import Floats
from corestack_cli.methods import shift
from corestack_cli.methods.blending.mixing import Rule
from corestack_cli.methods.numerics.probabilities import entropy
from corestack_cli.methods.table import Sample
from corestack_cli.tasks.rows.layout import Layout
from corestack_cli.writers.writer import Predicted


@dataclass(frozen=True)
class Familiar:
    """How one set of models behaved out of fold."""

    models: tuple[str, ...]
    disagreement: shift.Spread
    fallback: shift.Fallback

    @classmethod
    def of(cls, layout: Layout, models: Sequence[str], sample: Sample, whole: Floats) -> Self:
        return cls(tuple(models), shift.Spread.of(_disagreement(layout, whole)), shift.Fallback.fit(sample))


@dataclass(frozen=True)
class RowWatch:
    layout: Layout
    familiar: Familiar
    rule: Rule

    @property
    def reference(self) -> shift.Spread:
        return self.familiar.disagreement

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


def _disagreement(layout: Layout, predictions: Floats) -> Floats:
    return _by_row(shift.disagreement(layout.table(predictions, None).predictions), predictions.shape[1])


def _by_row(by_table_row: Floats, n_rows: int) -> Floats:
    return by_table_row.reshape(n_rows, -1).mean(axis=1) if n_rows else by_table_row
