"""The bins of the reliability diagrams."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.report import ReliabilityBins
from corestack_cli.methods.metrics.accumulators import LabelledOutput

_EDGES = np.array([0.003, 0.01, 0.02, 0.035, 0.06, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.97])
"""Closer towards 0, where the probabilities of a rare class lie."""
_FEWEST_ROWS = 15
_LEAST_SHARE = 0.01


@dataclass(frozen=True)
class ChanceBins:
    """The rows in each bin of the positive class's probability, then that probability, then the positives."""

    def width(self, n_columns: int) -> int:
        return 3 * (len(_EDGES) + 1)

    def sums(self, output: LabelledOutput) -> Floats:
        chances = output.values[:, -1].astype(np.float64)
        by_bin = partial(output.total, bins=np.searchsorted(_EDGES, chances), n_bins=len(_EDGES) + 1)
        return np.hstack([by_bin(), by_bin(chances), by_bin(output.labels == 1)])


def filled_bins(total: Floats) -> ReliabilityBins:
    """From the `(3 B,)` totals of an accumulator: the bins that hold any rows."""
    bins = total.reshape(3, -1)
    rows, said, found = bins[:, bins[0] > 0]
    return ReliabilityBins((said / rows).tolist(), (found / rows).tolist(), (rows / rows.sum()).tolist())


def merged_bins(total: Floats, n_rows: int) -> ReliabilityBins:
    """Neighbours are joined until each holds enough rows for its share of positives to mean something."""
    bins = total.reshape(3, -1)
    least = bins[0].sum() * max(_LEAST_SHARE, _FEWEST_ROWS / n_rows)
    merged = [np.zeros(3)]
    for at, own in enumerate(bins.T):
        if merged[-1][0] >= least and bins[0, at:].sum() >= least:
            merged.append(np.zeros(3))
        merged[-1] += own
    return filled_bins(np.array(merged).T.ravel())
