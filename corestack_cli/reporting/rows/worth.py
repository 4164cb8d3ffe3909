"""What each model of a row task is worth to its blend."""

from collections.abc import Sequence

from corestack_cli.core.report import Worth
from corestack_cli.methods.assessment.worth import worth_of_models
from corestack_cli.methods.metrics import metric_named
from corestack_cli.methods.simple_stacker.metric_sample import MetricSample
from corestack_cli.reporting.evaluator import BaselineData
from corestack_cli.tasks.rows.fit_sample import FitSample

_MOST_DROPPED = 200
_STANDARD_ERRORS = 2.04
"""For 95%, by Student's t for the 32 resamples."""


def worth_by_name(
    data: BaselineData, drawn: FitSample, ranking: Sequence[int], score: float
) -> dict[str, Worth]:
    """`ranking` has the models from the best down, and `score` is the blend's."""
    retained = data.pool.indices_of(data.retained)
    models = [*retained, *[model for model in ranking if model not in retained][:_MOST_DROPPED]]
    names, metric = [data.pool.models[model] for model in models], metric_named(data.metric)
    for_metric = MetricSample.of(drawn.sample, data.metric, data.seed, models)
    folds, found = data.folds[drawn.items[for_metric.rows]], {}
    for at, own in worth_of_models(for_metric, folds, range(len(retained)), data.seed).items():
        change, reach = (
            own.saving if at < len(retained) else -own.saving,
            _STANDARD_ERRORS * own.standard_error,
        )
        found[names[at]] = Worth(
            estimate=own.saving,
            interval=(own.saving - reach, own.saving + reach),
            score=metric.as_loss(max(metric.as_loss(score) + change, 0.0)),
            stand_ins=tuple(names[other] for other in own.stand_ins),
        )
    return found
