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
from corestack_cli.storage.memory import release_freed_memory
from corestack_cli.tasks.assessor import Trial
from corestack_cli.tasks.rows.assessment.contest import Contest
from corestack_cli.tasks.rows.assessment.scoring import Scoring
from corestack_cli.tasks.rows.assessment.tallies import Judged, Tally

_MOST_RANKED_VALUES = 2_000_000
"""Ranking needs all the rows at once, so past this it is left out, or sampled if it is the blend's metric."""
_BYTES_TO_RANK_A_ROW = 120


@dataclass(frozen=True)
class Marks:
    statistics: dict[str, dict[str, Statistic]]
    """By method, then by metric."""
    totals: dict[str, dict[str, Floats]]
    """By tally, then by method."""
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
class _Round:
    """The marks of some rows of one block."""

    units: Ints
    items: Ints
    item_weights: Floats
    sums: dict[tuple[str, str], Floats] = field(default_factory=dict)
    losses: dict[str, Floats] = field(default_factory=dict)
    ranked: _Ranked | None = None
    ranking_scores: dict[str, Floats] = field(default_factory=dict)


def mark(
    contest: Contest,
    scoring: Scoring,
    tallies: Mapping[str, Tally],
    rankings: Sequence[str],
    trial: Trial,
    metric: str,
    runtime: Runtime,
) -> Marks:
    pool, n_units = trial.pool, trial.units.count
    rate = _ranking_rate(rankings, trial, metric)
    if contest.rivals and 0 < rate < 1:
        log.info(f"Ranking metrics are measured on a random {rate:.1%} of the rows.")
    n_methods = 1 + (len(contest.rivals.final) if contest.rivals else 0)
    summed = 8 * n_units * sum(tally.width for tally in tallies.values())
    held = n_methods * (summed + pool.dtype.itemsize * pool.n_items + 8 * int(rate * _ranked_values(trial)))
    ranking_bytes = int(_BYTES_TO_RANK_A_ROW * rate * pool.n_rows)
    sums: dict[tuple[str, str], Floats] = {}
    losses: dict[str, Floats] = defaultdict(lambda: np.zeros(pool.n_items, pool.dtype))
    item_weights = np.zeros(pool.n_items, np.float32)
    ranked: list[_Ranked] = []
    ranking_scores: dict[str, list[Floats]] = defaultdict(list)
    of_block = partial(_mark_block, contest, scoring, tallies)
    to_rank = pick_rows(slice(0, pool.n_items), rate, seed=0)[pool.id_ranks]
    for rounds in contest.over(trial, of_block, runtime, "Scoring", held, ranking_bytes, to_rank=to_rank):
        for part in rounds:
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

    marks = Marks({method: {} for method in losses}, {key: {} for key in tallies}, {})
    for (key, method), by_unit in sums.items():
        marks.statistics[method] |= tallies[key].statistics(by_unit)
        marks.totals[key][method] = by_unit.sum(axis=0)
    if ranked:
        rows = _Ranked.joined(ranked)
        ranked.clear()
        release_freed_memory()
        for method in list(ranking_scores):
            scores = np.concatenate(ranking_scores.pop(method))
            marks.statistics[method] |= rows.statistics(rankings, scores, n_units)
    for method, total in losses.items():
        total /= np.where(item_weights > 0, item_weights, np.nan)
        marks.losses[method] = total
    return marks


def _ranked_values(trial: Trial) -> int:
    n_classes = len(trial.pool.classes)
    return trial.pool.n_rows * (1 if n_classes == 2 else n_classes)


def _ranking_rate(rankings: Sequence[str], trial: Trial, metric: str) -> float:
    """The share of the rows to measure the ranking metrics on."""
    rate = min(1.0, _MOST_RANKED_VALUES / _ranked_values(trial))
    return rate if metric in rankings or (rankings and rate == 1) else 0.0


def _mark_block(
    contest: Contest, scoring: Scoring, tallies: Mapping[str, Tally], block: Block
) -> list[_Round]:
    assert block.labels is not None
    counted = (block.per_item["weights"] > 0) & contest.layout.labelled(block.labels)
    rounds = []
    for rows, part, fold in contest.rounds(block, counted):
        assert part.labels is not None
        labels = part.labels.astype(np.intp) if part.labels.dtype.kind in "iu" else part.labels
        weights, kept = part.per_item["weights"].astype(np.float64), part.per_item["to_rank"]
        units, unit_of_row = np.unique(part.per_item["units"], return_inverse=True)
        items, item_of_row = np.unique(part.items, return_inverse=True)
        marked = _Round(units, items, sum_by(item_of_row, np.ones(len(rows)), len(items)))
        for method, output in contest.outputs(part, fold):
            judged = Judged(output.values, output.decisions, labels, weights, unit_of_row, len(units))
            marked.sums |= {(key, method): tally.sums(judged) for key, tally in tallies.items()}
            marked.losses[method] = sum_by(item_of_row, scoring.loss(output.values, labels), len(items))
            if kept.any():
                scores, is_positive = scoring.ranked(output.values[kept], labels[kept])
                marked.ranking_scores[method] = scores.copy()
                marked.ranked = _Ranked(is_positive, weights[kept], part.per_item["units"][kept])
        rounds.append(marked)
    return rounds
