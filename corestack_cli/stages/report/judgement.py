"""Every method's scores in one trial, and the blend's gains there."""

import math
from dataclasses import dataclass, replace

from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import Pool
from corestack_cli.core.report import BEST_SINGLE, BLEND, Gain, Method, Scored
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.assessment.bootstrap import NO_ALLOWANCE, Allowance, Bootstrap
from corestack_cli.stages.report.allowances import best_single_optimism, fitting_allowance
from corestack_cli.stages.report.case import Case
from corestack_cli.stages.report.standings import Standing
from corestack_cli.stages.report.trials import relative_cost
from corestack_cli.stages.report.verdict import gain_over
from corestack_cli.tasks.assessor import Field, Scores, Trial


@dataclass(frozen=True)
class Judgement:
    case: Case
    trial: Trial
    scores: Scores
    bootstrap: Bootstrap
    scored: Scored
    allowance: Allowance
    """For the blend's own fitting."""
    optimism: float
    """That of the best single model."""

    @classmethod
    def of(
        cls, case: Case, pool: Pool, field: Field, trial: Trial, where: str, runtime: Runtime
    ) -> "Judgement":
        measures, metric, item_name = case.assessor.measures, case.metric, case.assessor.item_name
        if trial.units.count < 2:
            raise InputError(f"An interval needs at least two {item_name} or groups {where}.")
        scores, bootstrap = field.score(trial), Bootstrap(trial.units.count, case.seed)
        best, blend = (scores.statistics[method][metric] for method in (BEST_SINGLE, BLEND))
        allowance = fitting_allowance(case, trial, runtime)
        optimism = best_single_optimism(case, trial, field.singles, runtime)
        widened = replace(allowance, shortfall=allowance.shortfall + optimism)
        gain = gain_over(best, blend, metric, measures[metric], bootstrap, allowance=widened)
        if gain is None:
            raise InputError(
                f"The labels {where} leave {measures[metric].label} undefined. Score on more of them."
            )
        about = {BLEND: Method(BLEND, case.blend.retained, relative_cost(pool, case.blend.retained))}
        for key, baseline in field.baselines.items():
            about[key] = Method(baseline.label, baseline.models, relative_cost(pool, baseline.models))
        shown = [name for name in dict.fromkeys([metric, *measures]) if name in scores.statistics[BLEND]]
        methods = {
            key: {name: defined(scores.statistics[key][name].value) for name in shown} for key in about
        }
        scored = Scored(trial.basis, int(trial.pool.counted.sum()), methods, gain, about, trial.units.count)
        return cls(case, trial, scores, bootstrap, scored, allowance, optimism)

    def standing(self) -> Standing:
        allowances = {self.case.metric: self.allowance}
        return Standing.of(self.trial, self.scores.statistics[BLEND], self.bootstrap, allowances)

    def over_baselines(self) -> dict[str, Gain]:
        baselines = [key for key in self.scored.methods if key != BLEND]
        gains = {key: self._gain(key, self.case.metric, len(baselines)) for key in baselines}
        return {key: gain for key, gain in gains.items() if gain}

    def on_each_metric(self) -> dict[str, Gain]:
        metrics = self.scored.methods[BLEND]
        gains = {metric: self._gain(BEST_SINGLE, metric, len(metrics)) for metric in metrics}
        return {metric: gain for metric, gain in gains.items() if gain}

    def _gain(self, baseline: str, metric: str, tests: int) -> Gain | None:
        rival, blend = (self.scores.statistics[method][metric] for method in (baseline, BLEND))
        shortfall = self.allowance.shortfall + (self.optimism if baseline == BEST_SINGLE else 0)
        allowance = (
            replace(self.allowance, shortfall=shortfall) if metric == self.case.metric else NO_ALLOWANCE
        )
        measure = self.case.assessor.measures[metric]
        return gain_over(rival, blend, metric, measure, self.bootstrap, tests, allowance)


def defined(score: float) -> float | None:
    return float(score) if math.isfinite(score) else None
