"""The evaluator of every task whose models predict the same rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.evidence import PaperEvidence
from corestack_cli.core.pool import Block, Pool
from corestack_cli.core.report import BLEND, Formula, FurtherTable, Measure, Worth
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.assessment.bootstrap import Statistic
from corestack_cli.methods.layout import Layout, layout_of
from corestack_cli.methods.metrics import metric_named, metrics_for
from corestack_cli.methods.metrics.confusion import sum_by
from corestack_cli.methods.metrics.definitions.ece import ConfidenceBins
from corestack_cli.methods.metrics.metric import Metric
from corestack_cli.methods.numerics.probabilities import entropy
from corestack_cli.methods.recipes import RECIPES
from corestack_cli.methods.standardising import standardised
from corestack_cli.reporting.evaluator import Baseline, BaselineData, BlendPart, EvaluationSet, Scores
from corestack_cli.reporting.rows.baselines import LABELS, fit_baselines, fold_equations
from corestack_cli.reporting.rows.classes import ClassScoring
from corestack_cli.reporting.rows.evidence import gather_evidence
from corestack_cli.reporting.rows.multilabel import LabelScoring
from corestack_cli.reporting.rows.reliability import ChanceBins, filled_bins, merged_bins
from corestack_cli.reporting.rows.runner import MethodRunner
from corestack_cli.reporting.rows.scoring import Scoring, ValueScoring
from corestack_cli.reporting.rows.segmentation import PixelScoring
from corestack_cli.reporting.rows.targets import by_target_table
from corestack_cli.reporting.rows.totals import total_metrics
from corestack_cli.reporting.rows.worth import worth_by_name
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

    def measure(self, metric: str) -> Measure:
        found = metric_named(metric, self.scoring.target)
        return Measure(found.label, found.higher_is_better)

    @property
    def error_metric(self) -> str:
        return self.scoring.error_metric

    def measured(self, n_classes: int, metric: str) -> list[str]:
        return [one.name for one in _measured(self.scoring, n_classes, metric)]

    def fit_baselines(self, data: BaselineData) -> "RowBaselines":
        return RowBaselines(self.scoring, data)

    def image_digests(self, pool: Pool) -> Floats:
        assert pool.labels is not None
        assert pool.offsets is not None
        totals = sum(sum_by(pool.items_of(rows), pool.labels[rows], pool.n_items) for rows in pool.spans())
        return np.asarray(totals / np.diff(pool.offsets))

    def score_blend(self, evaluation: EvaluationSet, metric: str, runtime: Runtime) -> Statistic:
        models = tuple(dict.fromkeys(name for part in evaluation.blend for name in part.models))
        runner = MethodRunner(layout_of(evaluation.pool.target), models, evaluation.blend)
        metrics = [metric_named(metric, self.scoring.target)]
        return total_metrics(runner, self.scoring, metrics, evaluation, runtime).statistics[BLEND][metric]


CLASS_EVALUATOR = RowEvaluator(ClassScoring())
REGRESSION_EVALUATOR = RowEvaluator(ValueScoring())
MULTILABEL_EVALUATOR = RowEvaluator(LabelScoring())
SEGMENTATION_EVALUATOR = RowEvaluator(PixelScoring())


class RowBaselines:
    def __init__(self, scoring: Scoring, data: BaselineData) -> None:
        self._layout, self._scoring, self._data = layout_of(data.pool.target), scoring, data
        pool = data.pool
        drawing = partial(draw, pool, range(len(pool.models)), seed=data.seed, runtime=data.runtime)
        self._drawn = drawing(RECIPES["auto"].shortlist)[0]
        # A temperature, a ridge and CKA need every class of a row, though fewer rows.
        self._unabridged = self._drawn if self._drawn.true_probabilities is None else drawing(None)[0]
        self._scaled = replace(self._unabridged, sample=standardised(self._unabridged.sample))
        self.singles = data.singles or {
            name: as_score(loss, data.metric)
            for name, loss in zip(pool.models, model_losses(self._drawn, data.metric), strict=True)
        }
        sign = -1 if metric_named(data.metric).higher_is_better else 1
        self._ranking = pool.indices_of(sorted(pool.models, key=lambda name: sign * self.singles[name]))
        self._equations = fold_equations(data, self._scaled)
        self._fitted = fit_baselines(data, self._drawn, self._unabridged, self._equations, self._ranking[0])
        self._table_sums = scoring.table_sums(data)
        self.by_key = {key: self._baseline(key) for key in self._fitted.final}

    def score(self, evaluation: EvaluationSet) -> Scores:
        data, scoring, runner = self._data, self._scoring, self._runner(evaluation)
        metrics = _measured(scoring, len(data.pool.classes), data.metric)
        totals = total_metrics(runner, scoring, metrics, evaluation, data.runtime, self._table_sums)
        confidences, chances = (totals.sums.get(bins, {}) for bins in (ConfidenceBins(), ChanceBins()))
        n_rows = int(evaluation.pool.counted.sum())
        tables = dict(scoring.tables(data, totals.sums))
        if self._drawn.sample.table.n_targets > 1:
            tables["by_target"] = by_target_table(data.pool.classes, metrics[0].label, totals.by_target)
        return Scores(
            totals.statistics,
            totals.losses,
            {method: filled_bins(total) for method, total in confidences.items()},
            {method: merged_bins(total, n_rows) for method, total in chances.items()},
            tables=tables,
        )

    def score_singles(self, evaluation: EvaluationSet, models: Sequence[str]) -> list[Statistic]:
        score, data = RowEvaluator(self._scoring).score_blend, self._data
        parts = (BlendPart((name,), partial(_untouched, self._layout)) for name in models)
        return [score(replace(evaluation, blend=(part,)), data.metric, data.runtime) for part in parts]

    def uncertainty(self, evaluation: EvaluationSet) -> Mapping[str, Floats]:
        """The entropy of each method's output, averaged over an item's rows."""
        if self._drawn.sample.table.is_regression:
            return {}
        runner, pool = self._runner(evaluation), evaluation.pool
        totals = {method: np.zeros(pool.n_items) for method in (BLEND, *self.by_key)}
        for parts in runner.over(
            evaluation, partial(_entropies, runner), self._data.runtime, "Measuring uncertainty"
        ):
            for method, items, sums in parts:
                totals[method][items] += sums
        sizes = 1 if pool.offsets is None else np.diff(pool.offsets)
        return {method: total / sizes for method, total in totals.items()}

    def worth(self, score: float) -> Mapping[str, Worth]:
        return worth_by_name(self._data, self._drawn, self._ranking, score)

    def evidence(self) -> PaperEvidence:
        release_freed_memory()
        whole = self._scaled.sample.table.predictions
        return gather_evidence(
            self._data, standardised(self._drawn.sample), whole, self._equations, self._ranking
        )

    def ablation(self) -> FurtherTable:
        from corestack_cli.reporting.rows.ablation import ablation

        return ablation(self._data, self._scaled, self._ranking)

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


def _untouched(layout: Layout, block: Block) -> Predicted:
    return Predicted(block.predictions[0], layout.decide(block.predictions[0], None))


def _measured(scoring: Scoring, n_columns: int, fitted_for: str) -> list[Metric]:
    """The blend's own metric, then those that every report has."""
    own = metric_named(fitted_for, scoring.target)
    return [own, *(one for one in metrics_for(scoring.target) if one is not own and one.reported(n_columns))]


def _entropies(runner: MethodRunner, block: Block) -> list[tuple[str, Ints, Floats]]:
    found = []
    for part, fold in runner.parts(block, block.per_item["weights"] > 0):
        items, item_of_row = np.unique(part.items, return_inverse=True)
        for method, output in runner.outputs(part, fold):
            candidates = runner.layout.table(output.values[None], None).predictions[0]
            by_row = entropy(candidates).reshape(len(item_of_row), -1).mean(axis=1)
            found.append((method, items, sum_by(item_of_row, by_row, len(items))))
    return found
