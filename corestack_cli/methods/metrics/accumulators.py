"""Metrics as sums that add up over blocks of rows, kept apart for each unit of the bootstrap."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.methods.metrics.confusion import Confusion, ratio, sum_by
from corestack_cli.methods.numerics.probabilities import two_columns


@dataclass(frozen=True)
class LabelledOutput:
    """One method's output for some labelled rows."""

    values: Floats
    decisions: Array | None
    labels: Array
    weights: Floats
    units: Ints
    """`(n,)`, each less than `n_units`."""
    n_units: int
    n_labels: int = 1
    """After `cells`, so many consecutive rows are the cells of one."""

    def total(self, per_row: Array | float = 1.0, bins: Array | int = 0, n_bins: int = 1) -> Floats:
        """`(n_units, n_bins)` weighted sums of `per_row`."""
        places = self.units if n_bins == 1 else self.units * n_bins + bins
        return sum_by(places, self.weights * per_row, self.n_units * n_bins).reshape(self.n_units, n_bins)

    def cells(self) -> "LabelledOutput":
        """A multilabel output with a row of two classes, absent and present, for each cell."""
        assert self.decisions is not None
        n_labels = self.values.shape[1]
        return LabelledOutput(
            two_columns(self.values.ravel().astype(np.float64)),
            self.decisions.ravel(),
            self.labels.ravel(),
            self.weights.repeat(n_labels),
            self.units.repeat(n_labels),
            self.n_units,
            n_labels,
        )


class Sums(Protocol):
    """Picklable, so that workers can apply it. Those that are equal have equal sums, which are added once."""

    def width(self, n_columns: int) -> int: ...

    def sums(self, output: LabelledOutput) -> Floats:
        """`(n_units, width)`."""
        ...


class Accumulator(Sums, Protocol):
    def finish(self, totals: Floats) -> Floats:
        """`(..., width)` totals to `(...)` scores, which are NaN where they are undefined."""
        ...

    @property
    def is_wide(self) -> bool:
        """Whether it has so many sums that it is resampled less often."""
        ...


@dataclass(frozen=True)
class Means:
    """A function of the weighted means of some numbers that each row has."""

    terms: tuple[Callable[[Floats, Array], Floats], ...]
    """Each from `(n, C)` predictions and their labels to `(n,)` float64."""
    of_means: Callable[..., Floats] = np.asarray
    """Takes each term's mean, or an array of them. By default the score is the one term's mean."""
    is_wide = False

    def width(self, n_columns: int) -> int:
        return len(self.terms) + 1

    def sums(self, output: LabelledOutput) -> Floats:
        sums = [output.total(term(output.values, output.labels)) for term in self.terms]
        return np.hstack([*sums, output.total()])

    def finish(self, totals: Floats) -> Floats:
        *sums, weight = np.moveaxis(totals, -1, 0)
        return self.of_means(*(ratio(total, weight, np.nan) for total in sums))


class TargetMeans(Means):
    """The mean over regression targets of such a function. Each term maps `(n, T)` arrays to one more."""

    def width(self, n_columns: int) -> int:
        return n_columns * super().width(1)

    def scored(self, output: LabelledOutput) -> Floats:
        return output.values

    def sums(self, output: LabelledOutput) -> Floats:
        values, weight = self.scored(output), output.total()
        terms = [term(values, output.labels.reshape(values.shape)).T for term in self.terms]
        return np.hstack(
            [own for target in zip(*terms, strict=True) for own in (*map(output.total, target), weight)]
        )

    def by_target(self, totals: Floats) -> Floats:
        """`(..., T)` scores."""
        return super().finish(totals.reshape(*totals.shape[:-1], -1, super().width(1)))

    def finish(self, totals: Floats) -> Floats:
        return np.asarray(self.by_target(totals).mean(axis=-1))


class GradeMeans(TargetMeans):
    """The same of the grades that the values are given. Without cut points they stand for themselves."""

    def scored(self, output: LabelledOutput) -> Floats:
        return output.values if output.decisions is None else output.decisions.astype(np.float64)


@dataclass(frozen=True)
class Counts:
    """A function of how often each class was chosen, rightly and wrongly."""

    of_confusion: Callable[[Confusion], Floats] = field(compare=False)
    """Keeps any leading axes of the counts, such as one of resamples."""
    is_wide = True

    def width(self, n_columns: int) -> int:
        return 4 * n_columns

    def sums(self, output: LabelledOutput) -> Floats:
        assert output.decisions is not None
        by_class = partial(output.total, n_bins=output.values.shape[1])
        by_label, chosen = partial(by_class, bins=output.labels), by_class(bins=output.decisions)
        distance = output.decisions.astype(np.float64) - output.labels
        return np.hstack([by_label(distance == 0), by_label(), chosen, by_label(distance**2)])

    def confusion(self, totals: Floats) -> Confusion:
        return Confusion(*np.split(totals, 4, axis=-1))

    def finish(self, totals: Floats) -> Floats:
        return self.of_confusion(self.confusion(totals))


class LabelCounts(Counts):
    """For multilabel, where label c is absent as class 2c and present as 2c + 1. Only presence is summed."""

    def width(self, n_columns: int) -> int:
        return 3 * n_columns + 1

    def sums(self, output: LabelledOutput) -> Floats:
        label_of_cell = np.arange(len(output.labels)) % output.n_labels
        by_label = partial(output.total, bins=label_of_cell, n_bins=output.n_labels)
        actual, chosen = output.labels == 1, output.decisions == 1
        rows = output.total(label_of_cell == 0)
        return np.hstack([by_label(actual & chosen), by_label(actual), by_label(chosen), rows])

    def confusion(self, totals: Floats) -> Confusion:
        hits, actual, chosen = np.split(totals[..., :-1], 3, axis=-1)
        rows, missed, false_alarms = totals[..., -1:], actual - hits, chosen - hits
        absent = (rows - actual - false_alarms, rows - actual, rows - chosen, false_alarms)
        present = (hits, actual, chosen, missed)
        pairs = np.stack([absent, present], axis=-1)
        return Confusion(*pairs.reshape(*pairs.shape[:-2], -1))
