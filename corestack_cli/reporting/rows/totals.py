"""One pass over a labelled pool that scores every method on every metric."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.core.feedback import log
from corestack_cli.core.pool import Block, Pool
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.assessment.bootstrap import RESAMPLES, Statistic
from corestack_cli.methods.metrics.accumulators import Accumulator, LabelledOutput, Sums, TargetMeans
from corestack_cli.methods.metrics.confusion import sum_by
from corestack_cli.methods.metrics.covariances import Covariances
from corestack_cli.methods.metrics.metric import Metric
from corestack_cli.methods.metrics.ranking import Ranks, linearised
from corestack_cli.methods.sampling import pick_rows
from corestack_cli.reporting.evaluator import EvaluationSet
from corestack_cli.reporting.rows.runner import MethodRunner
from corestack_cli.reporting.rows.scoring import Scoring, Totals
from corestack_cli.storage.memory import release_freed_memory

_MOST_RANKED_VALUES = 2_000_000
"""Ranking needs all the rows at once, so past this it is left out, or sampled if it is the blend's metric."""
_BYTES_TO_RANK_A_ROW = 120
_WIDE_RESAMPLES = 1000


@dataclass(frozen=True)
class MetricTotals:
    statistics: dict[str, dict[str, Statistic]]
    """By method, then by metric."""
    sums: Totals
    losses: dict[str, Floats]
    """By method, the `(items,)` loss of each item. Not kept of a blend that is scored alone."""
    by_target: dict[str, Floats]
    """For regression, each method's `(T,)` scores on the first metric."""


class _RankedRows(NamedTuple):
    truth: Array
    weights: Floats
    units: Ints


@dataclass
class _PartTotals:
    """What is kept of the rows of one block that one fit answers for. Its mappings are by method."""

    units: Ints
    items: Ints
    item_rows: Floats
    sums: dict[str, list[Floats]] = field(default_factory=dict)
    """`(units, width)` for each accumulator, in their order."""
    losses: dict[str, Floats] = field(default_factory=dict)
    ranked_scores: dict[str, Floats] = field(default_factory=dict)
    ranked_rows: _RankedRows | None = None


class _RunningTotals:
    """Adds up the parts as they come."""

    def __init__(self, evaluation: EvaluationSet, accumulators: Sequence[Sums]) -> None:
        pool, self._n_units, self._accumulators = evaluation.pool, evaluation.units.count, accumulators
        self.sums: dict[str, dict[Sums, Floats]] = {}
        self._item_rows = np.zeros(pool.n_items, np.float32)
        self._losses: dict[str, Floats] = defaultdict(lambda: np.zeros(pool.n_items, pool.dtype))
        self._ranked_scores: dict[str, list[Floats]] = defaultdict(list)
        self._ranked_rows: list[_RankedRows] = []

    def add(self, part: _PartTotals) -> None:
        for method, each in part.sums.items():
            by_unit = self.sums.setdefault(method, {})
            for accumulator, sums in zip(self._accumulators, each, strict=True):
                if accumulator not in by_unit:
                    by_unit[accumulator] = np.zeros((self._n_units, sums.shape[1]))
                by_unit[accumulator][part.units] += sums
        self._item_rows[part.items] += part.item_rows
        for method, losses in part.losses.items():
            self._losses[method][part.items] += losses
        for method, scores in part.ranked_scores.items():
            self._ranked_scores[method].append(scores)
        if part.ranked_rows:
            self._ranked_rows.append(part.ranked_rows)

    def mean_losses(self) -> dict[str, Floats]:
        rows = np.where(self._item_rows > 0, self._item_rows, np.nan)
        return {method: np.divide(total, rows, out=total) for method, total in self._losses.items()}

    def ranked(self, metrics: Sequence[Ranks | Covariances]) -> Iterable[tuple[str, list[Statistic], Floats]]:
        """For each method, with the first metric's score on each target. Rows are let go of once used."""
        if not self._ranked_rows:
            return
        truth, weights, units = map(np.concatenate, zip(*self._ranked_rows, strict=True))
        self._ranked_rows.clear()
        release_freed_memory()
        for method in list(self._ranked_scores):
            scores = np.concatenate(self._ranked_scores.pop(method))
            # A task has one kind or the other.
            found: list[tuple[Floats | float, Floats]] = [
                one.linearised(scores, truth, weights) for one in metrics if isinstance(one, Covariances)
            ]
            found = found or [
                *linearised([one for one in metrics if isinstance(one, Ranks)], scores, truth, weights)
            ]
            statistics = [
                Statistic.to_first_order(
                    float(np.mean(value)), sum_by(units, weights * slopes, self._n_units)
                )
                for value, slopes in found
            ]
            yield method, statistics, np.atleast_1d(found[0][0])


def total_metrics(
    runner: MethodRunner,
    scoring: Scoring,
    metrics: Sequence[Metric],
    evaluation: EvaluationSet,
    runtime: Runtime,
    further: Sequence[Sums] = (),
) -> MetricTotals:
    """The first of `metrics` is the blend's own, and is never left out."""
    pool, n_methods = evaluation.pool, runner.n_methods
    ranks = {one.name: one.accumulator for one in metrics if isinstance(one.accumulator, Ranks | Covariances)}
    summed = {
        one.name: one.accumulator for one in metrics if not isinstance(one.accumulator, Ranks | Covariances)
    }
    accumulators = list(dict.fromkeys([*summed.values(), *further]))
    rate = _ranking_rate(pool, needed=metrics[0].name in ranks) if ranks else 0.0
    if n_methods > 1 and 0 < rate < 1:
        log.info(f"Metrics of ranks and covariances are measured on a random {rate:.1%} of the rows.")

    n_sums = evaluation.units.count * sum(one.width(len(pool.classes)) for one in accumulators)
    bytes_a_method = 8 * (n_sums + int(rate * _ranked_values(pool))) + pool.dtype.itemsize * pool.n_items
    running = _RunningTotals(evaluation, accumulators)
    for parts in runner.over(
        evaluation,
        partial(_total_block, runner, scoring, accumulators),
        runtime,
        "Scoring",
        held_bytes=n_methods * bytes_a_method,
        later_bytes=int(_BYTES_TO_RANK_A_ROW * rate * pool.n_rows),
        to_rank=pick_rows(slice(0, pool.n_items), rate, seed=0)[pool.id_ranks],
    ):
        for part in parts:
            running.add(part)

    statistics = {
        method: {name: _statistic(one, by_unit[one]) for name, one in summed.items()}
        for method, by_unit in running.sums.items()
    }
    by_target = {}
    for method, found, scores in running.ranked(list(ranks.values())):
        by_target[method] = scores
        statistics[method].update(zip(ranks, found, strict=True))
    sums = {
        one: {method: by_unit[one].sum(axis=0) for method, by_unit in running.sums.items()}
        for one in accumulators
    }
    if isinstance(own := metrics[0].accumulator, TargetMeans):
        by_target = {method: own.by_target(total) for method, total in sums[own].items()}
    return MetricTotals(statistics, sums, running.mean_losses(), by_target)


def _statistic(accumulator: Accumulator, by_unit: Floats) -> Statistic:
    return Statistic.of_sums(
        by_unit, accumulator.finish, _WIDE_RESAMPLES if accumulator.is_wide else RESAMPLES
    )


def _ranked_values(pool: Pool) -> int:
    n_classes = len(pool.classes)
    return pool.n_rows * (1 if n_classes == 2 else n_classes)


def _ranking_rate(pool: Pool, needed: bool) -> float:
    """The share of the rows to measure the ranking metrics on."""
    rate = min(1.0, _MOST_RANKED_VALUES / _ranked_values(pool))
    return rate if needed or rate == 1 else 0.0


def _total_block(
    runner: MethodRunner, scoring: Scoring, accumulators: Sequence[Sums], block: Block
) -> list[_PartTotals]:
    assert block.labels is not None
    counted = (block.per_item["weights"] > 0) & runner.layout.labelled(block.labels)
    return [_total_part(runner, scoring, accumulators, *part) for part in runner.parts(block, counted)]


def _total_part(
    runner: MethodRunner, scoring: Scoring, accumulators: Sequence[Sums], part: Block, fold: int | None
) -> _PartTotals:
    assert part.labels is not None
    labels = part.labels.astype(np.intp) if part.labels.dtype.kind in "iu" else part.labels
    weights, to_rank = part.per_item["weights"].astype(np.float64), part.per_item["to_rank"]
    units, unit_of_row = np.unique(part.per_item["units"], return_inverse=True)
    items, item_of_row = np.unique(part.items, return_inverse=True)
    totals = _PartTotals(units, items, sum_by(item_of_row, np.ones(len(labels)), len(items)))
    for method, predicted in runner.outputs(part, fold):
        values, decisions = predicted.values, predicted.decisions
        output = scoring.accumulated(
            LabelledOutput(values, decisions, labels, weights, unit_of_row, len(units))
        )
        totals.sums[method] = [accumulator.sums(output) for accumulator in accumulators]
        if runner.baselines:
            totals.losses[method] = sum_by(item_of_row, scoring.loss(values, labels), len(items))
        if to_rank.any():
            scores, truth = scoring.ranked(values[to_rank], labels[to_rank])
            totals.ranked_scores[method] = scores.copy()
            totals.ranked_rows = _RankedRows(truth, weights[to_rank], part.per_item["units"][to_rank])
    return totals
