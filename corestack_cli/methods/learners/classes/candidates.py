"""A table in the layout of `logit`, and the terms that depend on a candidate's class alone."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.numerics.logit import by_candidate, floored_log
from corestack_cli.methods.table import Sample, Table


@dataclass(frozen=True)
class Candidates:
    probabilities: Floats
    """`(K, m, n)`."""
    logs: Floats
    """`(K, m, n)`."""
    class_ids: Ints
    """`(m, n)`."""
    tilts: Floats
    """`(T, m, n)`."""

    @classmethod
    def of(cls, table: Table, class_tilts: Floats) -> Self:
        probabilities, class_ids = by_candidate(table.predictions), _class_ids(table)
        return cls(probabilities, floored_log(probabilities), class_ids, class_tilts.take(class_ids, axis=1))

    @property
    def first_row(self) -> "Candidates":
        return Candidates(
            self.probabilities[..., :1], self.logs[..., :1], self.class_ids[:, :1], self.tilts[..., :1]
        )


def fit_tilts(sample: Sample) -> Floats:
    """`(T, n_classes + 1)` terms that any model or pool may add to its logits, times a fitted coefficient.

    The first is the class's log frequency, shrunk to uniform as far as chance explains the counts. It mends
    models trained on reweighted classes, and products of models, which count the classes' prior many times.
    A shortlist adds a mark on its last candidate, since a sum of probabilities tempers unlike a single one.
    """
    n_classes = sample.table.n_classes
    true_ids = _class_ids(sample.table)[sample.labels, np.arange(len(sample))]
    counts = np.bincount(true_ids, sample.weights, n_classes + 1)[:-1]
    trust = 1 - counts.mean() / max(counts.var(), counts.mean(), 1e-30)
    frequency = np.log(trust * counts + (1 - trust) * counts.mean() + 0.5)
    tilts = [np.append(frequency - frequency.mean(), 0.0)]
    if sample.table.is_shortlist:
        tilts.append(np.arange(n_classes + 1) == n_classes)
    return np.array(tilts, dtype=np.float32)


def _class_ids(table: Table) -> Ints:
    _, n_rows, width = table.predictions.shape
    if table.class_ids is None:
        return np.broadcast_to(np.arange(width)[:, None], (width, n_rows))
    return np.ascontiguousarray(table.class_ids.T, dtype=np.intp)
