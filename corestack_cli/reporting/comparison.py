"""Every method's scores on one evaluation set, and the blend's gains there."""

from dataclasses import dataclass, replace

from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import Pool
from corestack_cli.core.report import BEST_SINGLE, BLEND, Gain, Method, Scored, defined
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.assessment.bootstrap import NO_ADJUSTMENT, Adjustment, Bootstrap
from corestack_cli.reporting.adjustments import best_single_optimism, fitting_adjustment
from corestack_cli.reporting.evaluation_sets import relative_cost
from corestack_cli.reporting.evaluator import Baselines, EvaluationSet, Scores
from corestack_cli.reporting.inputs import ReportInputs
from corestack_cli.reporting.recorded import RecordedScores
from corestack_cli.reporting.verdict import gain_over


@dataclass(frozen=True)
class Comparison:
    inputs: ReportInputs
    evaluation: EvaluationSet
    scores: Scores
    bootstrap: Bootstrap
    scored: Scored
    adjustment: Adjustment
    """For the blend's own fitting."""
    optimism: float
    """That of the best single model."""

    @classmethod
    def of(
        cls,
        inputs: ReportInputs,
        pool: Pool,
        baselines: Baselines,
        evaluation: EvaluationSet,
        where: str,
        runtime: Runtime,
    ) -> "Comparison":
        measures, metric, item_name = inputs.evaluator.measures, inputs.metric, inputs.evaluator.item_name
        if evaluation.units.count < 2:
            raise InputError(f"An interval needs at least two {item_name} or groups {where}.")
        scores, bootstrap = baselines.score(evaluation), Bootstrap(evaluation.units.count, inputs.seed)
        best, blend = (scores.statistics[method][metric] for method in (BEST_SINGLE, BLEND))
        adjustment = fitting_adjustment(inputs, evaluation, runtime)
        optimism = best_single_optimism(inputs, evaluation, baselines.singles, runtime)
        widened = replace(adjustment, shortfall=adjustment.shortfall + optimism)
        gain = gain_over(best, blend, metric, measures[metric], bootstrap, adjustment=widened)
        if gain is None:
            raise InputError(
                f"The labels {where} leave {measures[metric].label} undefined. Score on more of them."
            )
        about = {BLEND: Method(BLEND, inputs.blend.retained, relative_cost(pool, inputs.blend.retained))}
        for key, baseline in baselines.by_key.items():
            about[key] = Method(baseline.label, baseline.models, relative_cost(pool, baseline.models))
        shown = [name for name in dict.fromkeys([metric, *measures]) if name in scores.statistics[BLEND]]
        methods = {
            key: {name: defined(scores.statistics[key][name].value) for name in shown} for key in about
        }
        scored = Scored(
            evaluation.basis, int(evaluation.pool.counted.sum()), methods, gain, about, evaluation.units.count
        )
        return cls(inputs, evaluation, scores, bootstrap, scored, adjustment, optimism)

    def recorded(self) -> RecordedScores:
        allowances = {self.inputs.metric: self.adjustment}
        return RecordedScores.of(self.evaluation, self.scores.statistics[BLEND], self.bootstrap, allowances)

    def over_baselines(self) -> dict[str, Gain]:
        baselines = [key for key in self.scored.methods if key != BLEND]
        gains = {key: self._gain(key, self.inputs.metric, len(baselines)) for key in baselines}
        return {key: gain for key, gain in gains.items() if gain}

    def on_each_metric(self) -> dict[str, Gain]:
        metrics = self.scored.methods[BLEND]
        gains = {metric: self._gain(BEST_SINGLE, metric, len(metrics)) for metric in metrics}
        return {metric: gain for metric, gain in gains.items() if gain}

    def _gain(self, baseline: str, metric: str, tests: int) -> Gain | None:
        theirs, blend = (self.scores.statistics[method][metric] for method in (baseline, BLEND))
        shortfall = self.adjustment.shortfall + (self.optimism if baseline == BEST_SINGLE else 0)
        adjustment = (
            replace(self.adjustment, shortfall=shortfall) if metric == self.inputs.metric else NO_ADJUSTMENT
        )
        measure = self.inputs.evaluator.measures[metric]
        return gain_over(theirs, blend, metric, measure, self.bootstrap, tests, adjustment)
