"""Losses of single rows: `(n, C)` predictions and `(n,)` labels in, `(n,)` float64 out."""

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints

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


def classes_ahead(probabilities: Floats, labels: Array) -> Ints:
    """How many classes are likelier than the true one. Ties go by class order, as in `argmax`."""
    truth = probabilities[np.arange(len(labels)), labels][:, None]
    earlier = np.arange(probabilities.shape[1]) < labels[:, None]
    return np.asarray(((probabilities > truth) | ((probabilities == truth) & earlier)).sum(axis=1))


def squared_error(values: Floats, targets: Array) -> Floats:
    """Regression's losses are `(n, T)`, as its values are."""
    return np.square(absolute_error(values, targets))


def absolute_error(values: Floats, targets: Array) -> Floats:
    return np.asarray(np.abs(values.astype(np.float64) - targets.reshape(values.shape)))
