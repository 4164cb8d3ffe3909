"""How a task's rows become the rows of a table, and back."""

from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Floats, Ints
from corestack_cli.core.pool import UNLABELLED
from corestack_cli.methods import shortlist
from corestack_cli.methods.blending.thresholds import Thresholds
from corestack_cli.methods.folds import independent_weights
from corestack_cli.methods.table import Table


@dataclass(frozen=True)
class Layout:
    """One class out of C for each row. Other tasks override what differs."""

    def table(self, predictions: Floats, width: int | None) -> Table:
        """`(K, n, C)` as a table. A pool row may become several consecutive table rows, as many for each."""
        return shortlist.shortlist(predictions, width)

    def restore(self, values: Floats, table: Table, predictions: Floats) -> Floats:
        """A learner's output on `table`, as `(n, C)`."""
        return shortlist.expand(values, table, predictions)

    def labelled(self, labels: Array) -> Bools:
        """`(n,)` mask of the pool rows that can be fitted on."""
        return np.asarray(labels != UNLABELLED)

    def truth(self, table: Table, labels: Array) -> Array:
        """The label of each table row."""
        return shortlist.positions(table, labels.astype(np.intp))

    def true_probabilities(self, table: Table, predictions: Floats, labels: Array) -> Floats | None:
        """`(K, n)` probability of the true class, where the table's candidates are too coarse to show it."""
        return None if table.class_ids is None else predictions[:, np.arange(len(labels)), labels]

    def fitting_weights(self, weights: Floats, items: Ints) -> Floats:
        """The table rows' weights, scaled to sum to the number of independent rows that they are worth."""
        return independent_weights(weights)

    def decide(self, values: Floats, thresholds: Thresholds | None) -> Ints | None:
        """The hard labels of `(n, C)` outputs."""
        return values.argmax(axis=1) if thresholds is None else thresholds.decide(values)


@dataclass(frozen=True)
class ValueLayout(Layout):
    """One real value for each row."""

    def labelled(self, labels: Array) -> Bools:
        return np.asarray(np.isfinite(labels))

    def truth(self, table: Table, labels: Array) -> Array:
        return labels.astype(np.float64)

    def decide(self, values: Floats, thresholds: Thresholds | None) -> None:
        return None
