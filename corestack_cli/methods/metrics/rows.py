"""Losses of single rows: `(n, C)` predictions and `(n,)` labels in, `(n,)` float64 out."""

import numpy as np

from corestack_cli.core.arrays import Array, Floats

SMALLEST_PROBABILITY = 1e-15


def log_loss(probabilities: Floats, labels: Array) -> Floats:
    """`−log p_y`, with `p_y` at least 1e-15."""
    return surprise(probabilities[np.arange(len(labels)), labels])


def cell_log_loss(probabilities: Floats, labels: Array) -> Floats:
    """Multilabel: the mean over a row's labels, which are `(n, C)` zeros and ones."""
    present = probabilities.astype(np.float64)
    return np.asarray(surprise(np.where(labels == 1, present, 1 - present)).mean(axis=1))


def surprise(likelihoods: Floats) -> Floats:
    """The log loss of each probability that was given to the truth."""
    return np.asarray(-np.log(np.clip(likelihoods.astype(np.float64), SMALLEST_PROBABILITY, 1)))


def brier(probabilities: Floats, labels: Array) -> Floats:
    """`Σ_c (p_c − [c = y])²`, halved for two classes so that it is the usual `(p − y)²`."""
    errors = probabilities.astype(np.float64)
    errors[np.arange(len(labels)), labels] -= 1
    total: Floats = np.einsum("nc,nc->n", errors, errors)
    return total / 2 if probabilities.shape[1] == 2 else total


def in_top_five(probabilities: Floats, labels: Array) -> Floats:
    """1 where fewer than five classes come before the true one. Ties go by class order, as in `argmax`."""
    truth = probabilities[np.arange(len(labels)), labels][:, None]
    earlier = np.arange(probabilities.shape[1]) < labels[:, None]
    ahead = (probabilities > truth) | ((probabilities == truth) & earlier)
    return np.asarray(ahead.sum(axis=1) < 5, dtype=np.float64)


def squared_error(values: Floats, targets: Array) -> Floats:
    return np.square(absolute_error(values, targets))


def absolute_error(values: Floats, targets: Array) -> Floats:
    return np.asarray(np.abs(values[:, 0].astype(np.float64) - targets))


def squared_log_error(values: Floats, targets: Array) -> Floats:
    """`(log(1 + p) − log(1 + y))²`. A negative prediction counts as 0."""
    return squared_error(log_scale(values), log_scale(targets))


def log_scale(values: Array) -> Floats:
    """`log(1 + max(x, 0))`, the scale on which RMSLE is RMSE."""
    return np.asarray(np.log1p(np.maximum(values, 0, dtype=np.float64)))
