"""Fitting the three pools of probabilities. Arrays are as in `Candidates`."""

from dataclasses import replace

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.forward.pooling import Calibration, Candidates, LogLinear, Mixture, Pooling, tilted
from corestack_cli.methods.numerics.likelihood import Truth
from corestack_cli.methods.numerics.logit import combine, floored_log
from corestack_cli.methods.numerics.newton import Evaluation, Objective, Prior, minimise
from corestack_cli.methods.numerics.probabilities import FLOOR
from corestack_cli.methods.table import Sample

_SHARE_PSEUDO_ROWS = 1.0
"""Few, since every one of them lends weight to the pool's worst models too."""
_SHARPNESS_PSEUDO_ROWS = 10.0
_TEMPERATURE_PSEUDO_ROWS = 4.0
_TILT_PRECISION = 4.0
_MOST_CANDIDATES, _ROWS_A_MODEL = 120_000, 1000


def informative_rows(sample: Sample, seed: int) -> Sample:
    """Enough rows for a few weights a model. Those that the models miss are likelier, and weighted back."""
    n_models, n_rows, width = sample.table.predictions.shape
    wanted = max(_MOST_CANDIDATES // width, _ROWS_A_MODEL * n_models)
    if n_rows <= wanted:
        return sample
    losses = -floored_log(sample.at_labels(sample.table.predictions).mean(axis=0))
    sizes = sample.weights * (np.abs(losses) + np.abs(losses).mean())
    chances = np.minimum(wanted * sizes / sizes.sum(), 1)
    drawn = np.random.default_rng(seed).random(n_rows) < chances
    return replace(sample.take(drawn), weights=(sample.weights / chances)[drawn])


def fit_pooling(candidates: Candidates, truth: Truth) -> Pooling:
    logs, tilts = candidates.logs, candidates.tilts
    calibration = Calibration(tuple(fit_log_linear(model[None], tilts, truth) for model in logs))
    return Pooling(
        fit_mixture(candidates.probabilities, tilts, truth),
        calibration,
        fit_mixture(calibration.probabilities(logs, tilts), tilts, truth),
        fit_log_linear(logs, tilts, truth),
    )


def fit_log_linear(logs: Floats, tilts: Floats, truth: Truth) -> LogLinear:
    pseudo_rows = _SHARE_PSEUDO_ROWS if len(logs) > 1 else _TEMPERATURE_PSEUDO_ROWS
    prior = Prior.gamma(len(logs), pseudo_rows) + _tilt_prior(tilts)
    posterior = minimise(truth.linear(np.concatenate([logs, tilts])), prior)
    return LogLinear(posterior.mode, posterior.evidence)


def fit_mixture(probabilities: Floats, tilts: Floats, truth: Truth) -> Mixture:
    prior = Prior.gamma(len(probabilities), _SHARE_PSEUDO_ROWS) + Prior.gamma(1, _SHARPNESS_PSEUDO_ROWS)
    posterior = minimise(mixture_objective(probabilities, tilts, truth), prior + _tilt_prior(tilts))
    weights, outer = np.split(posterior.mode, [len(probabilities)])
    return Mixture(weights / weights.sum(), outer, posterior.evidence)


def mixture_objective(probabilities: Floats, tilts: Floats, truth: Truth) -> Objective:
    n_models = len(probabilities)
    jacobian = np.concatenate([probabilities, probabilities[:1], tilts])

    def objective(point: Floats) -> Evaluation:
        total = point[:n_models].sum()
        mixed = combine(point[:n_models] / total, probabilities)
        logs = floored_log(mixed)

        def differentiate() -> Floats:
            np.subtract(probabilities, mixed, out=jacobian[:n_models])
            jacobian[:n_models] *= float(point[n_models] / total) / (mixed + FLOOR)
            jacobian[n_models] = logs
            return jacobian

        return truth.evaluate(tilted(point[n_models:], logs[None], tilts), differentiate)

    return objective


def fit_tilts(sample: Sample) -> Floats:
    """`(T, n_classes + 1)` terms that any model or pool may add to its logits, times a fitted coefficient.

    The first is the class's log frequency, shrunk to uniform as far as chance explains the counts. It mends
    models trained on reweighted classes, and products of models, which count the classes' prior many times.
    A shortlist adds a mark on its last candidate, since a sum of probabilities tempers unlike a single one.
    """
    n_classes = sample.table.n_classes
    counts = np.bincount(sample.table.classes_at(sample.labels), sample.weights, n_classes + 1)[:-1]
    trust = 1 - counts.mean() / max(counts.var(), counts.mean(), 1e-30)
    frequency = np.log(trust * counts + (1 - trust) * counts.mean() + 0.5)
    tilts = [np.append(frequency - frequency.mean(), 0.0)]
    if sample.table.is_shortlist:
        tilts.append(np.arange(n_classes + 1) == n_classes)
    return np.array(tilts, dtype=np.float32)


def _tilt_prior(tilts: Floats) -> Prior:
    return Prior.gaussian([_TILT_PRECISION] * len(tilts))
