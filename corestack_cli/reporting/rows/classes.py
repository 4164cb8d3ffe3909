"""What the report adds for classes: accuracy on the common and on the rare ones."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.pool import inverse_order
from corestack_cli.core.report import FurtherTable
from corestack_cli.methods.metrics.accumulators import LabelledOutput, Sums
from corestack_cli.reporting.evaluator import BaselineData
from corestack_cli.reporting.rows.baselines import LABELS
from corestack_cli.reporting.rows.reliability import ChanceBins
from corestack_cli.reporting.rows.scoring import Scoring, Totals

_TIERS = ("head", "mid", "tail")
_HEAD_ABOVE, _TAIL_BELOW = 100, 20
"""Training rows of a class, as in the paper's Table 4."""


@dataclass(frozen=True, eq=False)
class _TierHits:
    """The rows of each tier that were labelled rightly, then all its rows."""

    tier_of_class: Ints

    def width(self, n_columns: int) -> int:
        return 2 * len(_TIERS)

    def sums(self, output: LabelledOutput) -> Floats:
        by_tier = partial(output.total, bins=self.tier_of_class[output.labels], n_bins=len(_TIERS))
        return np.hstack([by_tier(output.decisions == output.labels), by_tier()])


class ClassScoring(Scoring):
    def table_sums(self, data: BaselineData) -> list[Sums]:
        return [*_tiers(data), *([ChanceBins()] if data.pool.target.is_scalar else [])]

    def tables(self, data: BaselineData, totals: Totals) -> Mapping[str, FurtherTable]:
        tiers = next((sums for sums in totals if isinstance(sums, _TierHits)), None)
        if tiers is None:
            return {}
        given = data.class_counts is not None
        rule = (
            f"Head classes have over {_HEAD_ABOVE} training rows, and tail classes under {_TAIL_BELOW}."
            if given
            else "The classes are cut into thirds by how many out-of-fold rows they have."
        )
        sizes = np.bincount(tiers.tier_of_class, minlength=len(_TIERS))
        columns = {tier: f"{tier} ({size:,})" for tier, size in zip(_TIERS, sizes, strict=True)}
        scores = {method: _accuracies(total) for method, total in totals[tiers].items()}
        title, note = "Head, mid and tail accuracy", f"{rule} The number of classes is in brackets."
        return {"long_tail": FurtherTable(title, note, "method", columns, scores, LABELS, given)}


def _tiers(data: BaselineData) -> list[Sums]:
    """A class's tier goes by its training rows if they are given, else by thirds of the pool's."""
    pool, counts = data.pool, data.class_counts
    if counts is not None:
        return [_TierHits((counts <= _HEAD_ABOVE) * 1 + (counts < _TAIL_BELOW))]
    if len(pool.classes) < len(_TIERS) or pool.labels is None:
        return []
    labels = (pool.labels[span] for span in pool.spans())
    frequencies = np.sum([np.bincount(of[of >= 0], minlength=len(pool.classes)) for of in labels], axis=0)
    rank = inverse_order(np.argsort(-frequencies, kind="stable"))
    return [_TierHits(rank * len(_TIERS) // len(rank))]


def _accuracies(total: Floats) -> dict[str, float | None]:
    by_tier = zip(_TIERS, *np.split(total, 2), strict=True)
    return {tier: float(hits / rows) if rows else None for tier, hits, rows in by_tier}
