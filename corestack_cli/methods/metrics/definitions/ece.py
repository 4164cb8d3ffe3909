"""The expected calibration error: how far confidence in the likeliest class is from its accuracy."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.targets import Classes, Multilabel
from corestack_cli.methods.metrics.accumulators import LabelledOutput
from corestack_cli.methods.metrics.confusion import ratio
from corestack_cli.methods.metrics.metric import Metric, Pixels, always

_BINS = 15


@dataclass(frozen=True)
class ConfidenceBins:
    """The rows in each of 15 equal bins of confidence, then their confidence, then those that were right."""

    is_wide = True

    def width(self, n_columns: int) -> int:
        return 3 * _BINS

    def sums(self, output: LabelledOutput) -> Floats:
        likeliest = output.values.argmax(axis=1)
        confidence = output.values[np.arange(len(likeliest)), likeliest].astype(np.float64)
        bins = np.minimum((confidence * _BINS).astype(np.intp), _BINS - 1)
        by_bin = partial(output.total, bins=bins, n_bins=_BINS)
        return np.hstack([by_bin(), by_bin(confidence), by_bin(likeliest == output.labels)])

    def finish(self, totals: Floats) -> Floats:
        """`Σ_b |confidence_b − right_b| / Σ_b rows_b`."""
        rows, confidence, right = np.split(totals, 3, axis=-1)
        return ratio(np.abs(confidence - right).sum(axis=-1), rows.sum(axis=-1), np.nan)


METRICS = [
    Metric(
        name="ece",
        label="ECE",
        targets=(Classes, Multilabel, Pixels),
        accumulator=ConfidenceBins(),
        reported=always,
        position=130,
        fittable=False,
    )
]
