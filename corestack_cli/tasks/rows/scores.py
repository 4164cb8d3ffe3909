"""Scoring models and blends on the drawn rows, in the metric's own units."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.methods.blending.losses import loss_of
from corestack_cli.methods.metrics import metric_named
from corestack_cli.methods.metrics.rows import surprise
from corestack_cli.methods.table import Sample
from corestack_cli.tasks.rows.fit_sample import FitSample


def loss_on(sample: Sample, values: Floats, metric: str, true_shares: Floats | None) -> float:
    """The loss of `(n, m)` values. On a shortlist, the true class has `true_shares` of its candidate."""
    if metric != "log_loss" or true_shares is None:
        return loss_of(metric, values, sample)
    return _log_loss(sample.at_labels(values) * true_shares, sample)


def model_losses(drawn: FitSample, metric: str) -> Floats:
    """Each model's own loss. Refuses a metric that these labels leave undefined."""
    aim = metric_named(metric, type(drawn.sample.table.target))
    if aim.non_negative and (lowest := drawn.sample.labels.min()) < 0:
        raise InputError(f"--metric {metric} needs targets of 0 or more, and one is {lowest:g}. Try rmse.")
    if aim.fault_of_labels and (fault := aim.fault_of_labels(drawn.sample.labels)):
        raise InputError(f"--metric {metric} {fault}")
    if metric == "log_loss" and drawn.true_probabilities is not None:
        return np.array([_log_loss(model, drawn.sample) for model in drawn.true_probabilities])
    return np.array([loss_of(metric, values, drawn.sample) for values in drawn.sample.table.predictions])


def as_score(loss: float, metric: str) -> float:
    """Undo `Metric.as_loss`, which is its own inverse."""
    return float(metric_named(metric).as_loss(loss))


def baselines(drawn: FitSample, names: Sequence[str], losses: Floats, metric: str) -> dict[str, Any]:
    """What a blend has to beat, for the manifest."""
    if metric == "log_loss" and drawn.true_probabilities is not None:
        of_mean = _log_loss(drawn.true_probabilities.mean(axis=0), drawn.sample)
    else:
        of_mean = loss_of(metric, drawn.sample.table.predictions.mean(axis=0), drawn.sample)
    return {
        "rows": len(drawn.sample),
        "best_single": names[int(np.argmin(losses))],
        "scores": {name: as_score(loss, metric) for name, loss in zip(names, losses, strict=True)},
        "mean_score": as_score(of_mean, metric),
    }


def _log_loss(likelihoods: Floats, sample: Sample) -> float:
    return float(np.average(surprise(likelihoods), weights=sample.weights))
