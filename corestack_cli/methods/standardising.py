"""Putting several targets on one scale, so that the one in the largest units does not decide for all."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.table import Sample, Table


@dataclass(frozen=True)
class TargetScales:
    """Each is `(T,)`. Anything but several regression targets is left as it is."""

    centres: Floats = field(default_factory=lambda: np.zeros(1))
    errors: Floats = field(default_factory=lambda: np.ones(1))
    """The RMSE of the median model."""

    @classmethod
    def of(cls, sample: Sample) -> Self:
        if sample.table.n_targets == 1:
            return cls()
        parts = [part for _, part in sample.by_target()]
        centres = [np.average(part.labels, weights=part.weights) for part in parts]
        return cls(np.array(centres), np.array([_usual_error(part) or 1.0 for part in parts]))

    def of_columns(self, predictions: Floats) -> Floats:
        """For `(..., T)` values."""
        return predictions if len(self.errors) == 1 else (predictions - self.centres) / self.errors

    def of_rows(self, values: Floats, table: Table) -> Floats:
        """For `(..., n, 1)` values of the table's rows."""
        if len(self.errors) == 1:
            return values
        return (values - self.centres[table.class_ids]) / self.errors[table.class_ids]

    def restore(self, values: Floats, table: Table) -> Floats:
        """Undo `of_rows`."""
        return values * self.errors[table.candidate_classes] + self.centres[table.candidate_classes]

    def of_sample(self, sample: Sample) -> Sample:
        table = sample.table
        scaled = replace(table, predictions=self.of_rows(table.predictions, table))
        return replace(sample, table=scaled, labels=self.of_rows(sample.labels[:, None], table)[:, 0])


def standardised(sample: Sample) -> Sample:
    return TargetScales.of(sample).of_sample(sample)


def _usual_error(sample: Sample) -> float:
    """Of an even number of models the better middle one's, lest one of two have diverged."""
    squares = np.average((sample.table.predictions[..., 0] - sample.labels) ** 2, 1, sample.weights)
    return float(np.sqrt(np.quantile(squares, 0.5, method="lower")))
