"""The finished blend, from the retained models' predictions p to its own:

x = table(p)                                              cells, or a shortlist of the classes
y = (1 − s) Σ_l w_l learner_l(basis(x)) + s mean(x)       the `Mix`
values = restore(bounded(y)),  labels = decide(values)
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from corestack_cli.core.arrays import Array, Floats
from corestack_cli.core.caching import cached
from corestack_cli.methods.forward.learners import Basis, FittedFamily, KnowsTail
from corestack_cli.methods.forward.thresholds import Thresholds
from corestack_cli.methods.layout import Layout
from corestack_cli.methods.numerics.operations import joined, median_of, pieces
from corestack_cli.methods.shortlist import tail_shares
from corestack_cli.methods.table import Table

_NEGLIGIBLE_WEIGHT = 1e-9
_CELLS_AT_ONCE, _FEWEST_ROWS = 2**16, 1024


@dataclass(frozen=True)
class Mix:
    weights: dict[str, float]
    """Of each learner. They sum to 1."""
    mean_share: float
    """The share of the result that is the models' plain mean instead."""

    @cached
    def active(self) -> list[str]:
        """The learners worth computing."""
        return [name for name, weight in self.weights.items() if weight > _NEGLIGIBLE_WEIGHT]

    def apply(self, outputs: Mapping[str, Floats], table: Table) -> Floats:
        """`(n, m)` from the active learners' outputs on `table`."""
        scale = (1 - self.mean_share) / (sum(self.weights[name] for name in self.active) or 1.0)
        mixed: Floats = table.predictions.sum(axis=0).astype(np.float64, copy=False)
        mixed *= self.mean_share / len(table.predictions)
        for name in self.active:
            mixed += scale * self.weights[name] * outputs[name].astype(np.float64, copy=False)
        return mixed


PLAIN_MEAN = Mix({}, mean_share=1.0)


@dataclass(frozen=True)
class Rule:
    """From the learners' outputs to the blend's, and on to hard labels."""

    mix: Mix
    thresholds: Thresholds | None = None
    non_negative: bool = False
    floors: Floats | None = None
    """The least value of each target."""
    keeps_zeros: bool = False

    def apply(self, outputs: Mapping[str, Floats], table: Table) -> Floats:
        """`(n, m)` from the active learners' outputs on `table`."""
        values = self.bounded(self.mix.apply(outputs, table))
        return np.where(median_of(table.predictions) == 0, 0, values) if self.keeps_zeros else values

    def bounded(self, values: Floats) -> Floats:
        if self.floors is not None:
            return np.maximum(values.reshape(-1, len(self.floors)), self.floors).reshape(values.shape)
        return np.maximum(values, 0) if self.non_negative else values


class Forward(Protocol):
    """From the models' `(K, n, C)` predictions to the blend's `(n, C)`, and on to any hard labels."""

    def values(self, predictions: Floats) -> Floats: ...

    def labels(self, values: Floats) -> Array | None: ...


@dataclass(frozen=True)
class Equation:
    layout: Layout
    width: int | None
    """Of the shortlist that the learners were fitted on."""
    learners: FittedFamily | None
    """The active ones. `None` where there was nothing to fit on, and the rule is the plain mean."""
    rule: Rule

    def values(self, predictions: Floats) -> Floats:
        """`(K, n, C)` to `(n, C)`, a few rows at a time so that they stay in the processor's cache."""
        _, n_rows, width = predictions.shape
        # Binary output is one column, whose complement float32 would round to 0.
        dtype = np.float64 if width <= 2 else self.layout.target.dtype
        parts = pieces(n_rows, max(_FEWEST_ROWS, _CELLS_AT_ONCE // width))
        return joined([self._values(predictions[:, rows]).astype(dtype, copy=False) for rows in parts])

    def labels(self, values: Floats) -> Array | None:
        return self.layout.decide(values, self.rule.thresholds)

    def _values(self, predictions: Floats) -> Floats:
        learners, rule = self.learners, self.rule
        table = self.layout.table(predictions, self.width)
        outputs = learners.predict(table) if learners else {}
        mixed = rule.apply(outputs, table)
        guide = tail_guide(learners.basis if learners else None, table, predictions)
        return self.layout.restore(mixed, table, guide)


def tail_guide(basis: Basis | None, table: Table, predictions: Floats) -> Floats:
    """The `(K, n, C)` predictions to give `Layout.restore`, so that `basis` spreads the tail if it can."""
    if table.is_shortlist and isinstance(basis, KnowsTail):
        return tail_shares(basis.tail_logits(predictions), table.listed)[None]
    return predictions
