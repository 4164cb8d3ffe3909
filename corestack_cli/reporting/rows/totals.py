"""One pass over a labelled pool that scores every method on every metric."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from corestack_cli.core.arrays import Bools, Floats, Ints
from corestack_cli.core.feedback import log
from corestack_cli.core.pool import Block
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.assessment.bootstrap import Statistic
from corestack_cli.methods.assessment.influence import linearised
from corestack_cli.methods.metrics.confusion import sum_by
from corestack_cli.methods.sampling import pick_rows
from corestack_cli.reporting.evaluator import EvaluationSet
from corestack_cli.reporting.rows.accumulators import Accumulator, LabelledOutput
from corestack_cli.reporting.rows.runner import MethodRunner
from corestack_cli.reporting.rows.scoring import Scoring
from corestack_cli.storage.memory import release_freed_memory

_MOST_RANKED_VALUES = 2_000_000
"""Ranking needs all the rows at once, so past this it is left out, or sampled if it is the blend's metric."""
_BYTES_TO_RANK_A_ROW = 120


@dataclass(frozen=True)
class MetricTotals:
    statistics: dict[str, dict[str, Statistic]]
    """By method, then by metric."""
    totals: dict[str, dict[str, Floats]]
    """By accumulator, then by method."""
    losses: dict[str, Floats]


@dataclass(frozen=True)
class _Ranked:
    is_positive: Bools
    weights: Floats
    units: Ints

    @classmethod
    def joined(cls, parts: Sequence["_Ranked"]) -> "_Ranked":
        return cls(
            np.concatenate([part.is_positive for part in parts]),
            np.concatenate([part.weights for part in parts]),
            np.concatenate([part.units for part in parts]),
        )

    def statistics(self, metrics: Sequence[str], scores: Floats, n_units: int) -> dict[str, Statistic]:
        return {
            metric: Statistic.to_first_order(value, sum_by(self.units, self.weights * slopes, n_units))
            for metric, (value, slopes) in linearised(metrics, scores, self.is_positive, self.weights).items()
        }


@dataclass
class _PartTotals:
    """The totals of some rows of one block."""

    units: Ints
    items: Ints
    item_weights: Floats
    sums: dict[tuple[str, str], Floats] = field(default_factory=dict)
    losses: dict[str, Floats] = field(default_factory=dict)
    ranked: _Ranked | None = None
    ranking_scores: dict[str, Floats] = field(default_factory=dict)


def total_metrics(
    runner: MethodRunner,
    scoring: Scoring,
    accumulators: Mapping[str, Accumulator],
    rankings: Sequence[str],
    evaluation: EvaluationSet,
    metric: str,
    runtime: Runtime,
) -> MetricTotals:
    pool, n_units = evaluation.pool, evaluation.units.count
    rate = _ranking_rate(rankings, evaluation, metric)
    if runner.baselines and 0 < rate < 1:
        log.info(f"Ranking metrics are measured on a random {rate:.1%} of the rows.")
    n_methods = 1 + (len(runner.baselines.final) if runner.baselines else 0)
    summed = 8 * n_units * sum(accumulator.width for accumulator in accumulators.values())
    held = n_methods * (
        summed + pool.dtype.itemsize * pool.n_items + 8 * int(rate * _ranked_values(evaluation))
    )
    ranking_bytes = int(_BYTES_TO_RANK_A_ROW * rate * pool.n_rows)
    sums: dict[tuple[str, str], Floats] = {}
    losses: dict[str, Floats] = defaultdict(lambda: np.zeros(pool.n_items, pool.dtype))
    item_weights = np.zeros(pool.n_items, np.float32)
    ranked: list[_Ranked] = []
    ranking_scores: dict[str, list[Floats]] = defaultdict(list)
    of_block = partial(_total_block, runner, scoring, accumulators)
    to_rank = pick_rows(slice(0, pool.n_items), rate, seed=0)[pool.id_ranks]
    for parts in runner.over(evaluation, of_block, runtime, "Scoring", held, ranking_bytes, to_rank=to_rank):
        for part in parts:
            for pair, block_sums in part.sums.items():
                if pair not in sums:
                    sums[pair] = np.zeros((n_units, block_sums.shape[1]))
                sums[pair][part.units] += block_sums
            item_weights[part.items] += part.item_weights
            for method, loss in part.losses.items():
                losses[method][part.items] += loss
            ranked += [part.ranked] if part.ranked else []
            for method, scores in part.ranking_scores.items():
                ranking_scores[method].append(scores)

    totals = MetricTotals({method: {} for method in losses}, {key: {} for key in accumulators}, {})
    for (key, method), by_unit in sums.items():
        totals.statistics[method] |= accumulators[key].statistics(by_unit)
        totals.totals[key][method] = by_unit.sum(axis=0)
    if ranked:
        rows = _Ranked.joined(ranked)
        ranked.clear()
        release_freed_memory()
        for method in list(ranking_scores):
            scores = np.concatenate(ranking_scores.pop(method))
            totals.statistics[method] |= rows.statistics(rankings, scores, n_units)
    for method, total in losses.items():
        total /= np.where(item_weights > 0, item_weights, np.nan)
        totals.losses[method] = total
    return totals


def _ranked_values(evaluation: EvaluationSet) -> int:
    n_classes = len(evaluation.pool.classes)
    return evaluation.pool.n_rows * (1 if n_classes == 2 else n_classes)


def _ranking_rate(rankings: Sequence[str], evaluation: EvaluationSet, metric: str) -> float:
    """The share of the rows to measure the ranking metrics on."""
    rate = min(1.0, _MOST_RANKED_VALUES / _ranked_values(evaluation))
    return rate if metric in rankings or (rankings and rate == 1) else 0.0


def _total_block(
    runner: MethodRunner, scoring: Scoring, accumulators: Mapping[str, Accumulator], block: Block
) -> list[_PartTotals]:
    assert block.labels is not None
    counted = (block.per_item["weights"] > 0) & runner.layout.labelled(block.labels)
    parts = []
    for rows, part, fold in runner.parts(block, counted):
        assert part.labels is not None
        labels = part.labels.astype(np.intp) if part.labels.dtype.kind in "iu" else part.labels
        weights, kept = part.per_item["weights"].astype(np.float64), part.per_item["to_rank"]
        units, unit_of_row = np.unique(part.per_item["units"], return_inverse=True)
        items, item_of_row = np.unique(part.items, return_inverse=True)
        totalled = _PartTotals(units, items, sum_by(item_of_row, np.ones(len(rows)), len(items)))
        for method, output in runner.outputs(part, fold):
            labelled = LabelledOutput(
                output.values, output.decisions, labels, weights, unit_of_row, len(units)
            )
            totalled.sums |= {
                (key, method): accumulator.sums(labelled) for key, accumulator in accumulators.items()
            }
            totalled.losses[method] = sum_by(item_of_row, scoring.loss(output.values, labels), len(items))
            if kept.any():
                scores, is_positive = scoring.ranked(output.values[kept], labels[kept])
                totalled.ranking_scores[method] = scores.copy()
                totalled.ranked = _Ranked(is_positive, weights[kept], part.per_item["units"][kept])
        parts.append(totalled)
    return parts
