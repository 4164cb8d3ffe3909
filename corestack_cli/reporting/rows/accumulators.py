"""Metrics as sums that add up over blocks, kept apart for each unit of the bootstrap."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.core.report import ReliabilityBins
from corestack_cli.methods.assessment.bootstrap import Statistic
from corestack_cli.methods.metrics import RowMetric
from corestack_cli.methods.metrics.calibration import BINS, Reliability, bin_of
from corestack_cli.methods.metrics.confusion import Confusion, sum_by

_WIDE_RESAMPLES = 1000
"""For accumulators of many sums."""


@dataclass(frozen=True)
class LabelledOutput:
    """One method's output for some labelled rows."""

    values: Floats
    decisions: Ints | None
    labels: Array
    weights: Floats
    units: Ints
    """`(n,)`, each less than `n_units`."""
    n_units: int

    def total(self, per_row: Array | float = 1.0, bins: Array | int = 0, n_bins: int = 1) -> Floats:
        """`(n_units, n_bins)` weighted sums of `per_row`."""
        sums = sum_by(self.units * n_bins + bins, self.weights * per_row, self.n_units * n_bins)
        return sums.reshape(self.n_units, n_bins)


class Accumulator(Protocol):
    """Picklable, so that workers can apply it."""

    @property
    def width(self) -> int: ...

    def sums(self, output: LabelledOutput) -> Floats:
        """`(n_units, width)`."""
        ...

    def statistics(self, sums: Floats) -> Mapping[str, Statistic]:
        """By metric, from the sums of all the rows."""
        ...


@dataclass(frozen=True)
class Mean:
    metric: RowMetric
    width: int = 2

    def sums(self, output: LabelledOutput) -> Floats:
        return np.hstack([output.total(self.metric.per_row(output.values, output.labels)), output.total()])

    def statistics(self, sums: Floats) -> Mapping[str, Statistic]:
        return {self.metric.name: Statistic.of_sums(sums, lambda total: self.metric.from_mean(_mean(total)))}


@dataclass(frozen=True)
class Accuracy:
    """Overall, and within each tier of classes."""

    tier_of_class: Ints
    n_tiers: int = 1

    @property
    def width(self) -> int:
        return 2 * self.n_tiers

    def sums(self, output: LabelledOutput) -> Floats:
        by_tier = partial(output.total, bins=self.tier_of_class[output.labels], n_bins=self.n_tiers)
        return np.hstack([by_tier(output.decisions == output.labels), by_tier()])

    def statistics(self, sums: Floats) -> Mapping[str, Statistic]:
        return {"accuracy": Statistic.of_sums(sums.reshape(len(sums), 2, -1).sum(axis=2), _mean)}

    def by_tier(self, totals: Floats) -> list[float | None]:
        return [float(hits / rows) if rows else None for hits, rows in totals.reshape(2, -1).T]


@dataclass(frozen=True)
class Confidence:
    """The 15 bins of ECE and of the reliability diagram."""

    width: int = 3 * BINS

    def sums(self, output: LabelledOutput) -> Floats:
        likeliest = output.values.argmax(axis=1)
        confidence = output.values[np.arange(len(likeliest)), likeliest].astype(np.float64)
        by_bin = partial(output.total, bins=bin_of(confidence), n_bins=BINS)
        return np.hstack([by_bin(), by_bin(confidence), by_bin(likeliest == output.labels)])

    def statistics(self, sums: Floats) -> Mapping[str, Statistic]:
        def ece(totals: Floats) -> Floats:
            return Reliability(*np.split(totals, 3, axis=-1)).ece

        return {"ece": Statistic.of_sums(sums, ece, _WIDE_RESAMPLES)}

    def calibration(self, totals: Floats) -> ReliabilityBins:
        rows, confidence, correct = totals.reshape(3, BINS)[:, totals[:BINS] > 0]
        return ReliabilityBins(
            (confidence / rows).tolist(), (correct / rows).tolist(), (rows / rows.sum()).tolist()
        )


@dataclass(frozen=True)
class Confusions:
    """The diagonal and margins of the confusion matrix, and the metrics that follow from them."""

    n_classes: int
    metrics: Mapping[str, Callable[[Confusion], Floats]]

    @property
    def width(self) -> int:
        return 4 * self.n_classes

    def sums(self, output: LabelledOutput) -> Floats:
        assert output.decisions is not None
        by_label = partial(output.total, bins=output.labels, n_bins=self.n_classes)
        distance = output.decisions.astype(np.float64) - output.labels
        chosen = output.total(bins=output.decisions, n_bins=self.n_classes)
        return np.hstack([by_label(distance == 0), by_label(), chosen, by_label(distance**2)])

    def statistics(self, sums: Floats) -> Mapping[str, Statistic]:
        return {
            name: Statistic.of_sums(sums, partial(self._score, name), _WIDE_RESAMPLES)
            for name in self.metrics
        }

    def confusion(self, totals: Floats) -> Confusion:
        return Confusion(*np.split(totals, 4, axis=-1))

    def _score(self, name: str, totals: Floats) -> Floats:
        return self.metrics[name](self.confusion(totals))


def _mean(totals: Floats) -> Floats:
    """NaN for a resample that drew no labelled row."""
    return np.asarray(totals[..., 0] / np.where(totals[..., 1] > 0, totals[..., 1], np.nan))
