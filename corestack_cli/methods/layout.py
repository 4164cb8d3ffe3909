"""How a pool's rows become the rows of a table, and back, for each kind of target."""

from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Floats, Ints
from corestack_cli.core.pool import UNLABELLED
from corestack_cli.core.targets import Classes, Multilabel, Target, Values
from corestack_cli.methods.forward.thresholds import Thresholds
from corestack_cli.methods.numerics.probabilities import two_columns
from corestack_cli.methods.shortlist import expand, positions, shortlist
from corestack_cli.methods.table import Table

_NEAREST_TO_ONE = 1 - float(np.finfo(np.float32).epsneg)


@dataclass(frozen=True)
class Layout:
    """One class out of C for each row. The other targets override what differs."""

    target: Target

    def table(self, predictions: Floats, width: int | None = None) -> Table:
        """`(K, n, C)` as a table, with many classes cut to a shortlist of `width`.

        A pool row may become several consecutive table rows, as many for each.
        """
        return shortlist(Table(predictions, self.target), width)

    def restore(self, values: Floats, table: Table, predictions: Floats) -> Floats:
        """A learner's output on `table`, as `(n, C)`."""
        return expand(values, table, predictions)

    def row_means(self, values: Floats) -> Floats:
        """From a number for each table row to their mean for each pool row."""
        return values

    def decide(self, values: Floats, thresholds: Thresholds | None) -> Array | None:
        """The hard labels of `(n, C)` outputs."""
        return values.argmax(axis=1) if thresholds is None else thresholds.decide(values)

    def labelled(self, labels: Array) -> Bools:
        """`(n,)` mask of the pool rows that can be fitted on."""
        return np.asarray(labels != UNLABELLED)

    def truth(self, table: Table, labels: Array) -> Array:
        """The label of each table row."""
        return positions(table, labels.astype(np.intp))


class _EachColumn(Layout):
    def row_means(self, values: Floats) -> Floats:
        return np.asarray(values.reshape(-1, len(self.target.names)).mean(axis=1))


class CellLayout(_EachColumn):
    """Each cell of the predictions is a table row. Label c is absent as class 2c, and present as 2c + 1."""

    def table(self, predictions: Floats, width: int | None = None) -> Table:
        present = predictions.reshape(len(predictions), -1)
        class_ids: Array = 2 * _columns(predictions) + np.arange(2, dtype=np.int32)
        return Table(two_columns(present), self.target, class_ids)

    def restore(self, values: Floats, table: Table, predictions: Floats) -> Floats:
        # Only presence is stored, and rounded up to 1 it would claim that absence is impossible.
        return np.minimum(values[:, 1], _NEAREST_TO_ONE).reshape(predictions.shape[1:])

    def decide(self, values: Floats, thresholds: Thresholds | None) -> Ints:
        cuts = None if thresholds is None else thresholds.cuts
        return (values > (0.5 if cuts is None else cuts)).astype(np.int8)

    def labelled(self, labels: Array) -> Bools:
        return np.asarray((labels != UNLABELLED).all(axis=1))

    def truth(self, table: Table, labels: Array) -> Array:
        return labels.astype(np.intp).ravel()


class ValueLayout(_EachColumn):
    """Each real value of the predictions is a table row."""

    def table(self, predictions: Floats, width: int | None = None) -> Table:
        targets = None if self.target.is_scalar else _columns(predictions)
        return Table(predictions.reshape(len(predictions), -1, 1), self.target, targets)

    def restore(self, values: Floats, table: Table, predictions: Floats) -> Floats:
        return values.reshape(predictions.shape[1:])

    def decide(self, values: Floats, thresholds: Thresholds | None) -> Array | None:
        return None if thresholds is None else thresholds.decide(values)

    def labelled(self, labels: Array) -> Bools:
        return np.asarray(np.isfinite(labels).reshape(-1, len(self.target.names)).all(axis=1))

    def truth(self, table: Table, labels: Array) -> Array:
        return labels.astype(np.float64).ravel()


def _columns(predictions: Floats) -> Ints:
    """`(n C, 1)`: the column that each cell of one model is in."""
    columns: Array = np.zeros_like(predictions[0], np.int32) + np.arange(predictions.shape[2], dtype=np.int32)
    return columns.reshape(-1, 1)


def layout_of(target: Target) -> Layout:
    return {Classes: Layout, Multilabel: CellLayout, Values: ValueLayout}[type(target)](target)
