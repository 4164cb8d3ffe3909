"""The evaluator of every task whose models predict the same rows."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.evidence import PaperEvidence
from corestack_cli.core.pool import Block, Pool
from corestack_cli.core.report import BLEND, Formula, FurtherTable, Measure
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.targets import Target
from corestack_cli.methods.assessment.bootstrap import Statistic
from corestack_cli.methods.layout import layout_of
from corestack_cli.methods.metrics.confusion import sum_by
from corestack_cli.methods.numerics.probabilities import entropy
from corestack_cli.methods.recipes import RECIPES
from corestack_cli.reporting.evaluator import Baseline, BaselineData, EvaluationSet, Scores
from corestack_cli.reporting.rows.accumulators import Accumulator, Confidence
from corestack_cli.reporting.rows.baselines import LABELS, fit_baselines, fold_equations
from corestack_cli.reporting.rows.evidence import gather_evidence
from corestack_cli.reporting.rows.runner import MethodRunner
from corestack_cli.reporting.rows.scoring import Scoring, ValueScoring
from corestack_cli.reporting.rows.totals import total_metrics
from corestack_cli.storage.memory import release_freed_memory
from corestack_cli.tasks.rows.fit_sample import draw
from corestack_cli.tasks.rows.scores import as_score, model_losses
from corestack_cli.writers.writer import Predicted


@dataclass(frozen=True)
class RowEvaluator:
    scoring: Scoring

    @property
    def item_name(self) -> str:
        return self.scoring.item_name

    @property
    def measures(self) -> Mapping[str, Measure]:
        return self.scoring.measures

    @property
    def error_metric(self) -> str:
        return self.scoring.error_metric

    def measured(self, n_classes: int, metric: str) -> list[str]:
        names = set(self.scoring.rankings(n_classes, metric))
        for accumulator in self.scoring.accumulators(n_classes, metric, None).values():
            names.update(_metrics_of(accumulator))
        return [name for name in self.measures if name in names]

    def fit_baselines(self, data: BaselineData) -> "RowBaselines":
        return RowBaselines(self.scoring, data)

    def image_digests(self, pool: Pool) -> Floats:
        assert pool.labels is not None
        assert pool.offsets is not None
        totals = sum(sum_by(pool.items_of(rows), pool.labels[rows], pool.n_items) for rows in pool.spans())
        return np.asarray(totals / np.diff(pool.offsets))

    def alone(self, target: Target, block: Block) -> Predicted:
        return Predicted(block.predictions[0], layout_of(target).decide(block.predictions[0], None))

    def score_blend(self, evaluation: EvaluationSet, metric: str, runtime: Runtime) -> Statistic:
        models = tuple(dict.fromkeys(name for part in evaluation.blend for name in part.models))
        n_classes = len(evaluation.pool.classes)
        runner = MethodRunner(layout_of(evaluation.pool.target), models, evaluation.blend)
        every = self.scoring.accumulators(n_classes, metric, None)
        accumulators = {
            key: accumulator for key, accumulator in every.items() if metric in _metrics_of(accumulator)
        }
        rankings = [name for name in self.scoring.rankings(n_classes, metric) if name == metric]
        totals = total_metrics(runner, self.scoring, accumulators, rankings, evaluation, metric, runtime)
        return totals.statistics[BLEND][metric]


CLASS_EVALUATOR = RowEvaluator(Scoring())
REGRESSION_EVALUATOR = RowEvaluator(ValueScoring())


class RowBaselines:
    def __init__(self, scoring: Scoring, data: BaselineData) -> None:
        self._layout, self._scoring, self._data = layout_of(data.pool.target), scoring, data
        pool = data.pool
        drawing = partial(draw, pool, range(len(pool.models)), seed=data.seed, runtime=data.runtime)
        self._drawn = drawing(RECIPES["auto"].shortlist)[0]
        # A temperature, a ridge and CKA need every class of a row, though fewer rows.
        self._unabridged = self._drawn if self._drawn.true_probabilities is None else drawing(None)[0]
        self.singles = data.singles or {
            name: as_score(loss, data.metric)
            for name, loss in zip(pool.models, model_losses(self._drawn, data.metric), strict=True)
        }
        sign = -1 if scoring.measures[data.metric].higher_is_better else 1
        self._ranking = pool.indices_of(sorted(pool.models, key=lambda name: sign * self.singles[name]))
        self._equations = fold_equations(data, self._unabridged)
        self._fitted = fit_baselines(data, self._drawn, self._unabridged, self._equations, self._ranking[0])
        self._tiers = scoring.tiers(data)
        self.by_key = {key: self._baseline(key) for key in self._fitted.final}

    def score(self, evaluation: EvaluationSet) -> Scores:
        data = self._data
        accumulators = self._scoring.accumulators(len(data.pool.classes), data.metric, self._tiers)
        rankings = self._scoring.rankings(len(data.pool.classes), data.metric)
        totals = total_metrics(
            self._runner(evaluation),
            self._scoring,
            accumulators,
            rankings,
            evaluation,
            data.metric,
            data.runtime,
        )
        calibration = {
            method: accumulator.calibration(total)
            for key, accumulator in accumulators.items()
            if isinstance(accumulator, Confidence)
            for method, total in totals.totals[key].items()
        }
        tables = self._scoring.tables(data, accumulators, totals.totals, {BLEND: BLEND, **LABELS})
        return Scores(totals.statistics, totals.losses, calibration, tables)

    def uncertainty(self, evaluation: EvaluationSet) -> Mapping[str, Floats]:
        """The entropy of each method's output, averaged over an item's rows."""
        if self._drawn.sample.table.is_regression:
            return {}
        runner, pool = self._runner(evaluation), evaluation.pool
        totals = {method: np.zeros(pool.n_items) for method in (BLEND, *self.by_key)}
        for parts in runner.over(
            evaluation, partial(_entropies, runner), self._data.runtime, "Measuring doubt"
        ):
            for method, items, sums in parts:
                totals[method][items] += sums
        sizes = 1 if pool.offsets is None else np.diff(pool.offsets)
        return {method: total / sizes for method, total in totals.items()}

    def evidence(self) -> PaperEvidence:
        release_freed_memory()
        whole = self._unabridged.sample.table.predictions
        return gather_evidence(self._data, self._drawn.sample, whole, self._equations, self._ranking)

    def ablation(self) -> FurtherTable:
        from corestack_cli.reporting.rows.ablation import ablation

        return ablation(self._data, self._unabridged, self._ranking)

    def _runner(self, evaluation: EvaluationSet) -> MethodRunner:
        return MethodRunner(self._layout, self._data.pool.models, evaluation.blend, self._fitted)

    def _baseline(self, key: str) -> Baseline:
        stack = self._fitted.final[key].stack
        # A ridge that explains nothing still stands for all the models.
        used = np.flatnonzero(stack.weights).tolist() or self._ranking
        weights = {self._data.pool.models[model]: float(stack.weights[model]) for model in used}
        intercept = None if stack.intercept is None else float(stack.intercept)
        power = None if stack.temperature is None else stack.temperature.inverse_temperature
        return Baseline(LABELS[key], tuple(weights), Formula(weights, intercept, power))


def _metrics_of(accumulator: Accumulator) -> list[str]:
    return list(accumulator.statistics(np.ones((1, accumulator.width))))


def _entropies(runner: MethodRunner, block: Block) -> list[tuple[str, Ints, Floats]]:
    found = []
    for _, part, fold in runner.parts(block, block.per_item["weights"] > 0):
        items, item_of_row = np.unique(part.items, return_inverse=True)
        for method, output in runner.outputs(part, fold):
            candidates = runner.layout.table(output.values[None], None).predictions[0]
            by_row = entropy(candidates).reshape(len(item_of_row), -1).mean(axis=1)
            found.append((method, items, sum_by(item_of_row, by_row, len(items))))
    return found
