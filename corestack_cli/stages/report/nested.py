"""`--nested`: a whole blend made without each fold, and an interval that allows for the refitting."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import track
from corestack_cli.core.pool import Pool
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.assessment.bootstrap import Allowance, Bootstrap, Statistic
from corestack_cli.methods.folds import training_mask
from corestack_cli.stages.report.case import Case
from corestack_cli.stages.report.refits import Refits
from corestack_cli.stages.report.trials import units_of
from corestack_cli.tasks.assessor import Part, Trial

_MOST_CONTENDERS = 12
"""Only the best models have a chance to be picked as the best single one."""


def nested_trial(case: Case, pool: Pool, runtime: Runtime) -> Trial:
    """A fold with too little to fit on, such as the first span of time, is left out."""
    folds, refits = case.blend.predictor.folds, Refits(case.blend, runtime)
    present = np.unique(folds[pool.counted]).tolist()
    parts, answered = [], np.zeros(pool.n_items, bool)
    for fold in track(present, "Refitting without each fold", len(present)):
        training = training_mask(folds, fold, pool.time_ordered) & pool.counted
        if units_of(pool.fitting_only(training), case.seed).count > 1:
            parts.append(refits.without(pool, fold, training))
            answered |= folds == fold
    if not parts:
        raise InputError(f"--nested needs more {case.assessor.item_name} or groups than this pool has.")
    scored = pool if answered.all() else pool.fitting_only(answered)
    return Trial(scored, tuple(parts), units_of(scored, case.seed), folds)


def allowance_of(case: Case, trial: Trial, singles: Mapping[str, float], runtime: Runtime) -> Allowance:
    """For the noise of refitting, and for the best single model having been picked on these rows."""

    def on_every_item(part: Part) -> Statistic:
        return case.assessor.score_blend(replace(trial, blend=(part,), folds=None), case.metric, runtime)

    refits = [on_every_item(replace(part, fold=None)) for part in trial.blend]
    contenders = [
        on_every_item(Part((name,), case.assessor.alone))
        for name in case.best_first(singles)[:_MOST_CONTENDERS]
    ]
    bootstrap, measure = Bootstrap(trial.units.count, case.seed), case.assessor.measures[case.metric]
    return Allowance(
        bootstrap.refit_variance(refits), bootstrap.optimism(contenders, measure.higher_is_better)
    )
