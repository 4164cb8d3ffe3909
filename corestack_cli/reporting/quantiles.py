"""Scoring a blend of quantile forecasts beside the best single model, their median and their mean."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.core.pool import Block, Pool
from corestack_cli.core.report import BEST_SINGLE, BLEND, MEAN, MEDIAN, Coverage, Measure, Worth
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.targets import Quantiles
from corestack_cli.methods.assessment.bootstrap import Statistic
from corestack_cli.methods.forward.quantiles import is_present, median_of_present
from corestack_cli.methods.metrics.confusion import ratio, sum_by
from corestack_cli.methods.quantiles.scores import (
    PINBALL,
    central_intervals,
    is_covered,
    model_losses,
    pinball,
)
from corestack_cli.reporting.evaluator import Baseline, BaselineData, BlendPart, EvaluationSet, Scores
from corestack_cli.storage.blocks import map_pool

_WIS, _COVERAGE_GAP = "wis", "coverage_gap"
_LABELS = {PINBALL: "pinball loss", _WIS: "WIS", _COVERAGE_GAP: "coverage gap"}
_MOST_HORIZONS = 6


@dataclass(frozen=True)
class _Methods:
    """What is done to each block. Picklable, so that workers can do it."""

    models: tuple[str, ...]
    levels: Floats
    blend: tuple[BlendPart, ...]
    best_single: str | None = None
    """Without one, the blend is scored alone."""

    def __call__(self, block: Block) -> dict[str, Floats]:
        """By method, `(n, 1 + intervals)`: each row's loss, and whether each interval holds its label."""
        assert block.labels is not None
        return {
            method: np.column_stack(
                [score(values, block.labels, self.levels) for score in (pinball, is_covered)]
            )
            for method, values in self._forecasts(block).items()
        }

    def _forecasts(self, block: Block) -> dict[str, Floats]:
        blended = np.full(block.predictions.shape[1:], np.nan)
        for part in self.blend:
            rows = block.per_item["weights"] > 0
            rows &= part.fold is None or block.per_item["folds"] == part.fold
            if rows.any():
                own = block.predictions[:, rows][[self.models.index(name) for name in part.models]]
                per_item = {name: values[rows] for name, values in block.per_item.items()}
                blended[rows] = part.predict(Block(block.rows, own, None, block.items[rows], per_item)).values
        if self.best_single is None:
            return {BLEND: blended}
        median, single = (
            median_of_present(block.predictions),
            block.predictions[self.models.index(self.best_single)],
        )
        return {
            BLEND: blended,
            BEST_SINGLE: np.where(np.isnan(single), median, single),
            MEDIAN: median,
            MEAN: np.nanmean(block.predictions, axis=0),
        }


class QuantileBaselines:
    def __init__(self, data: BaselineData) -> None:
        assert data.singles is not None
        self._data, self.singles, self._levels = data, data.singles, Quantiles(data.pool.classes).levels
        self._best = min(data.pool.models, key=self.singles.__getitem__)
        best, read = data.pool.indices_of([self._best]), data.pool.predictions.read
        is_whole = all(is_present(read(best, rows)).all() for rows in data.pool.spans())
        self.by_key = {
            BEST_SINGLE: Baseline(
                "best single model" if is_whole else "best single, else median", (self._best,)
            ),
            MEDIAN: Baseline("median", data.pool.models),
            MEAN: Baseline("plain mean", data.pool.models),
        }

    def score(self, evaluation: EvaluationSet) -> Scores:
        methods = _Methods(self._data.pool.models, self._levels, evaluation.blend, self._best)
        by_row, intervals = _scored_rows(methods, evaluation, self._data.runtime), _intervals(self._levels)
        statistics = {
            method: _statistics(_by_unit(rows, evaluation), intervals) for method, rows in by_row.items()
        }
        losses = {
            method: np.where(evaluation.pool.counted, rows[:, 0], np.nan) for method, rows in by_row.items()
        }
        return Scores(statistics, losses, coverage=_coverage(by_row, intervals, evaluation.pool))

    def score_singles(self, evaluation: EvaluationSet, models: Sequence[str]) -> list[Statistic]:
        pool = evaluation.pool
        score = partial(_single_losses, self._levels, pool.indices_of(models))
        sums = _by_unit(np.vstack(list(map_pool(score, pool, self._data.runtime, "Scoring"))), evaluation)
        return [Statistic.of_sums(sums[:, [at, -1]], _mean_loss) for at in range(len(models))]

    def uncertainty(self, evaluation: EvaluationSet) -> Mapping[str, Floats]:
        return {}

    def worth(self, score: float) -> Mapping[str, Worth]:
        return {}

    def evidence(self) -> None:
        """The paper has no quantiles."""

    def ablation(self) -> None:
        """The paper has no quantiles."""


class QuantileEvaluator:
    item_name = "rows"
    error_metric = PINBALL

    def measure(self, metric: str) -> Measure:
        return Measure(_LABELS[metric], higher_is_better=False)

    def measured(self, n_classes: int, metric: str) -> list[str]:
        return list(_LABELS)

    def fit_baselines(self, data: BaselineData) -> QuantileBaselines:
        return QuantileBaselines(data)

    def image_digests(self, pool: Pool) -> Floats:
        """Each item is one row."""
        assert pool.labels is not None
        return pool.labels[0 : pool.n_rows]

    def score_blend(self, evaluation: EvaluationSet, metric: str, runtime: Runtime) -> Statistic:
        models = tuple(dict.fromkeys(name for part in evaluation.blend for name in part.models))
        methods = _Methods(models, Quantiles(evaluation.pool.classes).levels, evaluation.blend)
        return Statistic.of_sums(
            _by_unit(_scored_rows(methods, evaluation, runtime)[BLEND], evaluation), _mean_loss
        )


EVALUATOR = QuantileEvaluator()


def _weights(pool: Pool) -> Floats:
    return np.ones(pool.n_items) if pool.weights is None else pool.weights


def _scored_rows(methods: _Methods, evaluation: EvaluationSet, runtime: Runtime) -> dict[str, Floats]:
    pool = evaluation.pool
    per_item: dict[str, Array] = {"weights": _weights(pool)}
    per_item |= {} if evaluation.folds is None else {"folds": evaluation.folds}
    models, held = pool.indices_of(methods.models), 32 * pool.n_rows * (1 + len(pool.classes))
    parts = list(
        map_pool(methods, pool, runtime, "Scoring", models=models, per_item=per_item, work=5, held_bytes=held)
    )
    return {method: np.vstack([part[method] for part in parts]) for method in parts[0]}


def _single_losses(levels: Floats, models: Sequence[int], block: Block) -> Floats:
    assert block.labels is not None
    return model_losses(block.predictions, block.labels, levels)[list(models)].T


def _by_unit(rows: Floats, evaluation: EvaluationSet) -> Floats:
    """The weighted sums of the `(N, d)` columns in each unit, and last those of the weights."""
    units, counted = evaluation.units, evaluation.pool.counted
    weights = _weights(evaluation.pool)[counted]
    return np.column_stack(
        [sum_by(units.of_item[counted], weights * own, units.count) for own in (*rows[counted].T, 1)]
    )


def _mean_loss(totals: Floats) -> Floats:
    return ratio(totals[..., 0], totals[..., -1], np.nan)


def _intervals(levels: Floats) -> Floats:
    return np.array([levels[high] - levels[low] for low, high in central_intervals(levels)]).round(10)


def _statistics(sums: Floats, intervals: Floats) -> dict[str, Statistic]:
    def gap(totals: Floats) -> Floats:
        return np.asarray(np.abs(totals[..., 1:-1] / totals[..., -1:] - intervals).mean(axis=-1))

    finishes = {PINBALL: _mean_loss, _WIS: lambda totals: 2 * _mean_loss(totals)}
    finishes |= {_COVERAGE_GAP: gap} if len(intervals) else {}
    return {metric: Statistic.of_sums(sums, finish) for metric, finish in finishes.items()}


def _coverage(by_row: Mapping[str, Floats], intervals: Floats, pool: Pool) -> Coverage | None:
    if not len(intervals):
        return None

    def covered(method: str, rows: Ints) -> list[float]:
        return list(np.average(by_row[method][rows, 1:], axis=0, weights=_weights(pool)[rows]).tolist())

    counted, by_horizon = np.flatnonzero(pool.counted), {}
    horizons = pool.extras["horizons"][counted] if "horizons" in pool.extras else np.zeros(len(counted))
    distinct = np.unique(horizons[~np.isnan(horizons)])
    for own in np.array_split(distinct, min(len(distinct), _MOST_HORIZONS)) if len(distinct) > 1 else ():
        name = " to ".join(dict.fromkeys(f"{end:g}" for end in (own[0], own[-1])))
        by_horizon[name] = covered(BLEND, counted[np.isin(horizons, own)])
    return Coverage(intervals.tolist(), {method: covered(method, counted) for method in by_row}, by_horizon)
