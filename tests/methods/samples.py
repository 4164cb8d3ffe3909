"""Samples for the tests of the maths."""

import numpy as np

from corestack_cli.methods.table import Sample, Table
from tests.support import simulate


def sample_of(predictions, labels, weights=None):
    """From `(K, n, C)` probabilities, or `(K, n)` values."""
    predictions = np.asarray(predictions)
    table = (
        Table(predictions[..., None], 1)
        if predictions.ndim == 2
        else Table(predictions, predictions.shape[2])
    )
    return Sample(table, labels, np.ones(len(labels)) if weights is None else weights, np.arange(len(labels)))


def simulated(task="multiclass", **options):
    predictions, labels = simulate(task, **options)
    return sample_of(list(predictions.values()), labels)


def halves(sample):
    return sample.take(slice(len(sample) // 2)), sample.take(slice(len(sample) // 2, None))


def log_loss(probabilities, labels):
    return -np.log(probabilities[np.arange(len(labels)), labels]).mean()
