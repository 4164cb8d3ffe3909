"""Scoring models and blends on the drawn rows, in the metric's own units."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.methods.metrics import METRICS
from corestack_cli.methods.steering import loss_of
from corestack_cli.tasks.rows.draw import Drawn

NON_NEGATIVE_METRICS = ("rmsle",)

_SMALLEST = 1e-15


def loss_on(drawn: Drawn, values: Floats, metric: str, model: int | None = None) -> float:
    """The loss of `(n, m)` values: `model`'s own, or ones that spread a shortlist's rest as the mean does."""
    sample = drawn.sample
    if metric != "log_loss" or drawn.true_probabilities is None:
        return loss_of(metric, values, sample)
    rows = np.arange(len(sample))
    models = slice(None) if model is None else [model]
    of_class = drawn.true_probabilities[models].mean(axis=0, dtype=np.float64)
    of_candidate = sample.table.predictions[:, rows, sample.labels][models].mean(axis=0, dtype=np.float64)
    within = np.divide(of_class, of_candidate, out=np.ones(len(rows)), where=of_candidate > 0)
    likelihoods = np.maximum(values[rows, sample.labels] * within, _SMALLEST)
    return float(np.average(-np.log(likelihoods), weights=sample.weights))


def model_losses(drawn: Drawn, metric: str) -> Floats:
    """Each model's own loss. Refuses a metric that these labels leave undefined."""
    if metric in NON_NEGATIVE_METRICS and (lowest := drawn.sample.labels.min()) < 0:
        raise InputError(f"--metric {metric} needs targets of 0 or more, and one is {lowest:g}. Try rmse.")
    predictions = drawn.sample.table.predictions
    return np.array([loss_on(drawn, values, metric, model) for model, values in enumerate(predictions)])


def as_score(loss: float, metric: str) -> float:
    """Undo `Metric.as_loss`, which is its own inverse."""
    return float(METRICS[metric].as_loss(loss))


def baselines(drawn: Drawn, names: Sequence[str], losses: Floats, metric: str) -> dict[str, Any]:
    """What a blend has to beat, for the manifest."""
    mean = drawn.sample.table.predictions.mean(axis=0)
    return {
        "rows": len(drawn.sample),
        "best_single": names[int(np.argmin(losses))],
        "scores": {name: as_score(loss, metric) for name, loss in zip(names, losses, strict=True)},
        "mean_score": as_score(loss_on(drawn, mean, metric), metric),
    }
