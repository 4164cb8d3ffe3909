"""Rows in memory, as the learners see them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Floats, Ints
from corestack_cli.core.targets import Classes, Multilabel, Target, Values
from corestack_cli.methods.numerics.operations import positions_of_each


@dataclass(frozen=True)
class Table:
    """K models' predictions for n rows of m candidates each. Holds nothing derived from a label.

    The candidates are the classes in order, unless `class_ids` names them row by row: a shortlist out of
    many classes, or the absence and presence of one label out of many. Regression has m = 1, and with several
    targets a row for each, whose class is the target.
    """

    predictions: Floats
    """`(K, n, m)`. For classes each row sums to 1, and may hold exact zeros."""
    target: Target
    class_ids: Ints | None = None
    """`(n, m)`. The id `n_classes` stands for all the classes left off a shortlist."""

    @property
    def n_classes(self) -> int:
        """For multilabel, two to a label."""
        return len(self.target.names) * (2 if self.is_multilabel else 1)

    @property
    def is_regression(self) -> bool:
        return isinstance(self.target, Values)

    @property
    def n_targets(self) -> int:
        """So many consecutive rows are the values of one item."""
        return len(self.target.names) if self.is_regression else 1

    @property
    def is_binary(self) -> bool:
        return isinstance(self.target, Classes) and self.target.is_binary

    @property
    def is_shortlist(self) -> bool:
        """Whether the last candidate stands for many classes."""
        return isinstance(self.target, Classes) and self.class_ids is not None

    @property
    def is_multilabel(self) -> bool:
        """Whether a row's two candidates are the absence and the presence of one label."""
        return isinstance(self.target, Multilabel)

    @property
    def listed(self) -> Ints:
        """`(n, m - 1)` classes that a shortlist names."""
        assert self.class_ids is not None
        return self.class_ids[:, :-1]

    @property
    def candidate_classes(self) -> Ints:
        """`(n, m)`: `class_ids`, also where the candidates are the classes in order."""
        if self.class_ids is not None:
            return self.class_ids
        return np.broadcast_to(np.arange(self.predictions.shape[2]), self.predictions.shape[1:])

    def classes_at(self, positions: Ints) -> Ints:
        """The class that each row's candidate at `positions` stands for."""
        return self.candidate_classes[np.arange(len(positions)), positions]

    def by_target(self) -> list[tuple[Ints, "Table"]]:
        """The rows of each regression target, and a table of them alone."""
        parts = positions_of_each(self.candidate_classes[:, 0], self.n_targets)
        return [(rows, Table(self.predictions[:, rows], Values())) for rows in parts]

    def take(self, rows: Ints | Bools | slice) -> "Table":
        class_ids = None if self.class_ids is None else self.class_ids[rows]
        return Table(self.predictions[:, rows], self.target, class_ids)

    def select(self, models: Sequence[int] | Ints) -> "Table":
        return replace(self, predictions=self.predictions[np.asarray(models)])


@dataclass(frozen=True)
class Sample:
    """A table with the truth about its rows."""

    table: Table
    labels: Array
    """`(n,)` position of the true candidate, or the regression target."""
    weights: Floats
    """`(n,)`, all positive. Their sum is the number of independent rows that priors are set against."""
    groups: Ints
    """`(n,)`. Rows of one group are never on both sides of a split."""
    classes: Ints | None = None
    """`(n,)` the true class itself, where a shortlist may not name it."""
    time_ordered: bool = False
    """Whether the rows to predict will come later than these, and so may differ from them."""

    def __len__(self) -> int:
        return len(self.labels)

    @property
    def true_classes(self) -> Ints:
        return self.table.classes_at(self.labels) if self.classes is None else self.classes

    @property
    def targets(self) -> Array:
        """`(n, m)` what a perfect model would predict: one-hot for classes."""
        labels, width = self.labels[:, None], self.table.predictions.shape[2]
        return labels if self.table.is_regression else np.asarray(labels == np.arange(width))

    def at_labels(self, values: Floats) -> Floats:
        """`(..., n, m)` to the `(..., n)` values of the true candidates."""
        return values[..., np.arange(len(self)), self.labels]

    def by_target(self) -> list[tuple[Ints, "Sample"]]:
        return [(rows, replace(self.take(rows), table=table)) for rows, table in self.table.by_target()]

    def take(self, rows: Ints | Bools | slice) -> "Sample":
        classes = None if self.classes is None else self.classes[rows]
        labels, weights, groups = self.labels[rows], self.weights[rows], self.groups[rows]
        return Sample(self.table.take(rows), labels, weights, groups, classes, self.time_ordered)

    def select(self, models: Sequence[int] | Ints) -> "Sample":
        return replace(self, table=self.table.select(models))
