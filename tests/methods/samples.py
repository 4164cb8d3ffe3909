"""Samples for the tests of the maths."""

import numpy as np

from corestack_cli.core.targets import Classes, Multilabel, Values
from corestack_cli.methods.table import Sample, Table
from tests.support import simulate


def classes(count):
    return Classes(tuple(map(str, range(count))))


def table_of(predictions, n_classes=None, class_ids=None):
    """From `(K, n, m)`: values if m is 1, labels if pairs have `class_ids`, else classes."""
    width = predictions.shape[2]
    if width == 2 and class_ids is not None:
        return Table(predictions, Multilabel(classes(n_classes // 2).names), class_ids)
    return Table(predictions, Values() if width == 1 else classes(n_classes or width), class_ids)


def sample_of(predictions, labels, weights=None):
    """From `(K, n, C)` probabilities, or `(K, n)` values."""
    table = table_of(np.atleast_3d(predictions))
    return Sample(table, labels, np.ones(len(labels)) if weights is None else weights, np.arange(len(labels)))


def simulated(task="multiclass", **options):
    predictions, labels = simulate(task, **options)
    return sample_of(list(predictions.values()), labels)


def halves(sample):
    return sample.take(slice(len(sample) // 2)), sample.take(slice(len(sample) // 2, None))


def log_loss(probabilities, labels):
    return -np.log(probabilities[np.arange(len(labels)), labels]).mean()
