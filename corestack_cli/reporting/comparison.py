"""Every method's scores on one evaluation set, and the blend's gains there."""

from dataclasses import dataclass, replace
from typing import Self

from corestack_cli.core.errors import InputError
from corestack_cli.core.report import BEST_SINGLE, BLEND, Gain, Method, Scored, defined
from corestack_cli.methods.assessment.bootstrap import NO_ADJUSTMENT, Adjustment, Bootstrap
from corestack_cli.reporting.adjustments import best_single_optimism, fitting_adjustment
from corestack_cli.reporting.evaluation_sets import relative_cost
from corestack_cli.reporting.evaluator import Baseline, Baselines, EvaluationSet, Scores
from corestack_cli.reporting.inputs import ReportInputs
from corestack_cli.reporting.recorded import RecordedScores
from corestack_cli.reporting.slices import score_slices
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
    def of(cls, inputs: ReportInputs, baselines: Baselines, evaluation: EvaluationSet, where: str) -> Self:
        """`where` names the rows in a refusal."""
        metric, units = inputs.metric, evaluation.units.count
        if units < 2:
            raise InputError(
                f"An interval needs at least two {inputs.evaluator.item_name} or groups {where}."
            )
        scores, bootstrap = baselines.score(evaluation), Bootstrap(units, inputs.seed)
        best, blend = (scores.statistics[method][metric] for method in (BEST_SINGLE, BLEND))
        adjustment = fitting_adjustment(inputs, evaluation)
        optimism = best_single_optimism(inputs, evaluation, baselines)
        widened = replace(adjustment, shortfall=adjustment.shortfall + optimism)
        gain = gain_over(best, blend, metric, inputs.measure, bootstrap, adjustment=widened)
        if gain is None:
            raise InputError(
                f"The labels {where} leave {inputs.measure.label} undefined, as when one is all the same. "
                "Score on more of them, or by another --metric."
            )
        about = {
            key: Method(method.label, method.models, relative_cost(inputs.pool, method.models))
            for key, method in {BLEND: Baseline(BLEND, inputs.blend.retained), **baselines.by_key}.items()
        }
        in_order = dict.fromkeys([metric, *inputs.evaluator.measured(len(inputs.pool.classes), metric)])
        shown = [name for name in in_order if name in scores.statistics[BLEND]]
        methods = {
            key: {name: defined(scores.statistics[key][name].value) for name in shown} for key in about
        }
        scored = Scored(
            evaluation.basis,
            int(evaluation.pool.counted.sum()),
            methods,
            gain,
            about,
            units,
            score_slices(inputs, baselines, evaluation),
        )
        return cls(inputs, evaluation, scores, bootstrap, scored, adjustment, optimism)

    def recorded(self) -> RecordedScores:
        adjustments = {self.inputs.metric: self.adjustment}
        return RecordedScores.of(self.evaluation, self.scores.statistics[BLEND], self.bootstrap, adjustments)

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
        measure = self.inputs.evaluator.measure(metric)
        return gain_over(theirs, blend, metric, measure, self.bootstrap, tests, adjustment)
