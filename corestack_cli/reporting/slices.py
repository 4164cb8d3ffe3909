"""The blend's score on each slice of the items, beside the models that might beat it there."""

from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core.arrays import Bools
from corestack_cli.core.feedback import track
from corestack_cli.core.report import BEST_SINGLE, Slice, defined
from corestack_cli.methods.assessment.bootstrap import FEWEST_UNITS, Bootstrap, Statistic
from corestack_cli.reporting.evaluation_sets import units_of
from corestack_cli.reporting.evaluator import Baselines, EvaluationSet
from corestack_cli.reporting.inputs import ReportInputs
from corestack_cli.reporting.verdict import gain_over

_MOST_RIVALS = 16
_RESAMPLES = 2000


def score_slices(inputs: ReportInputs, baselines: Baselines, evaluation: EvaluationSet) -> list[Slice]:
    pool = evaluation.pool
    wanted = [
        (column, own.names[at], own.of_item, at)
        for column, own in pool.slices.items()
        for at in np.unique(own.of_item[pool.counted]).tolist()
    ]
    if not wanted:
        return []
    best = baselines.by_key[BEST_SINGLE].models[0]
    # A retained model may be poor on the whole, and kept for the very slice that it is good at.
    rivals = list(dict.fromkeys([best, *inputs.blend.retained, *inputs.best_first(baselines.singles)]))
    scorer = _SliceScorer(inputs, baselines, evaluation, rivals[:_MOST_RIVALS], len(wanted))
    return [
        scorer.score(column, value, of_item == at)
        for column, value, of_item, at in track(wanted, "Scoring the slices", len(wanted))
    ]


@dataclass(frozen=True)
class _SliceScorer:
    inputs: ReportInputs
    baselines: Baselines
    evaluation: EvaluationSet
    rivals: list[str]
    """The best single model first."""
    n_slices: int

    def score(self, column: str, value: str, items: Bools) -> Slice:
        inputs, pool = self.inputs, self.evaluation.pool.fitting_only(items)
        evaluation = replace(self.evaluation, pool=pool, units=units_of(pool, inputs.seed))
        blend = inputs.evaluator.score_blend(evaluation, inputs.metric, inputs.runtime)
        found = Slice(
            column, value, int(pool.counted.sum()), defined(blend.value), None, self.rivals[0], None
        )
        if evaluation.units.count < FEWEST_UNITS:
            return found
        bootstrap = Bootstrap(evaluation.units.count, inputs.seed, _RESAMPLES)
        singles = self.baselines.score_singles(replace(evaluation, folds=None), self.rivals)
        # To look at the other models as well is that many more chances of a false alarm.
        tests = [self.n_slices, *[self.n_slices * len(singles)] * (len(singles) - 1)]
        beside = [
            replace(
                found,
                model=name,
                gain=gain_over(single, blend, inputs.metric, inputs.measure, bootstrap, count),
            )
            for name, single, count in zip(self.rivals, singles, tests, strict=True)
        ]
        found = min((own for own in beside if own.is_behind), key=_estimate, default=beside[0])
        spread = bootstrap.difference(blend, Statistic.to_first_order(0, np.zeros(bootstrap.n_units)))
        return replace(found, interval=None if spread is None else (spread.low, spread.high))


def _estimate(of: Slice) -> float:
    return of.gain.estimate if of.gain else 0
