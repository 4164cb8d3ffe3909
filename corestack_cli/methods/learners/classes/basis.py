"""What the learners for classes share: the pooled forecasts, and their consensus for others to correct."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.learners.classes.contenders import Contenders
from corestack_cli.methods.learners.classes.correction import Correction
from corestack_cli.methods.learners.classes.pooling import Calibration, LogLinear, Mixture
from corestack_cli.methods.logit import Truth, by_candidate, floored_log, log_softmax
from corestack_cli.methods.table import Sample, Table


@dataclass(frozen=True)
class Forecasts:
    """A table's rows under a fitted basis, laid out as in `logit`."""

    probabilities: Floats
    """`(K, m, n)`, as given."""
    calibrated: Floats
    """`(K, m, n)`."""
    class_ids: Ints
    """`(m, n)`."""
    n_classes: int
    pooled: dict[str, Floats]
    """`(m, n)` logits, by way of pooling."""
    correction: Correction | None = None

    @cached_property
    def contenders(self) -> Contenders:
        consensus = log_softmax(np.mean(list(self.pooled.values()), axis=0))
        return Contenders.of(consensus, self.probabilities, self.calibrated, self.class_ids, self.n_classes)

    @cached_property
    def corrected(self) -> Floats:
        """`(M, n)` logits of the contenders."""
        assert self.correction is not None
        return self.correction.logits(self.contenders)


@dataclass(frozen=True)
class ClassBasis:
    class_tilts: Floats
    """`(T, n_classes + 1)`."""
    calibration: Calibration
    mixture: Mixture
    calibrated_mixture: Mixture
    log_linear: LogLinear
    correction: Correction | None = None

    @classmethod
    def fit(cls, sample: Sample, seed: int) -> Self:
        truth, class_tilts = Truth.of(sample), fit_tilts(sample)
        probabilities = by_candidate(sample.table.predictions)
        logs, tilts = floored_log(probabilities), class_tilts[:, class_ids_of(sample.table)]
        calibration = Calibration.fit(logs, tilts, truth)
        pooling = cls(
            class_tilts,
            calibration,
            Mixture.fit(probabilities, tilts, truth),
            Mixture.fit(calibration.probabilities(logs, tilts), tilts, truth),
            LogLinear.fit(logs, tilts, truth),
        )
        contenders = pooling.features(sample.table).contenders
        return replace(pooling, correction=Correction.fit(contenders, contenders.truth(sample)))

    def features(self, table: Table) -> Forecasts:
        probabilities, class_ids = by_candidate(table.predictions), class_ids_of(table)
        logs, tilts = floored_log(probabilities), self.class_tilts[:, class_ids]
        calibrated = self.calibration.probabilities(logs, tilts)
        pooled = {
            "mixture": self.mixture.logits(probabilities, tilts),
            "calibrated_mixture": self.calibrated_mixture.logits(calibrated, tilts),
            "log_linear": self.log_linear.logits(logs, tilts),
        }
        return Forecasts(probabilities, calibrated, class_ids, table.n_classes, pooled, self.correction)


def class_ids_of(table: Table) -> Ints:
    """`(m, n)` class of each candidate."""
    _, n_rows, width = table.predictions.shape
    if table.class_ids is None:
        return np.broadcast_to(np.arange(width)[:, None], (width, n_rows))
    return np.ascontiguousarray(table.class_ids.T, dtype=np.intp)


def fit_tilts(sample: Sample) -> Floats:
    """`(T, n_classes + 1)` terms for each class, with which a model trained on reweighted classes is mended.

    One is the log frequency, shrunk to uniform as far as the counts' spread is that of chance. A shortlist
    adds a mark on its last candidate, because a sum of probabilities does not temper as one probability does.
    """
    n_classes, class_ids = sample.table.n_classes, class_ids_of(sample.table)
    true_ids = class_ids[sample.labels, np.arange(len(sample))]
    counts = np.bincount(true_ids, sample.weights, n_classes + 1)[:-1]
    trust = 1 - counts.mean() / max(counts.var(), counts.mean(), 1e-30)
    frequency = np.log(trust * counts + (1 - trust) * counts.mean() + 0.5)
    tilts = [np.append(frequency - frequency.mean(), 0.0)]
    if class_ids.max() == n_classes:
        tilts.append(np.arange(n_classes + 1) == n_classes)
    return np.array(tilts, dtype=np.float32)
