"""What the learners for classes share: the pooled forecasts, and their consensus once corrected."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.learners.classes.candidates import Candidates, fit_tilts
from corestack_cli.methods.learners.classes.correction import Correction
from corestack_cli.methods.learners.classes.pooling import Pooling
from corestack_cli.methods.numerics.logit import Truth, floored_log
from corestack_cli.methods.numerics.newton import Evidence
from corestack_cli.methods.table import Sample, Table


@dataclass(frozen=True)
class ClassBasis:
    class_tilts: Floats
    """`(T, n_classes + 1)`."""
    pooling: Pooling
    correction: Correction

    @classmethod
    def fit(cls, sample: Sample, seed: int) -> Self:
        truth, class_tilts = Truth.of(sample), fit_tilts(sample)
        candidates = Candidates.of(sample.table, class_tilts)
        pooling = Pooling.fit(candidates, truth)
        return cls(class_tilts, pooling, Correction.fit(candidates, pooling.logits(candidates), truth))

    @property
    def evidence(self) -> Evidence:
        """Of the corrected forecast."""
        return self.correction.evidence.after(self.pooling.complexity)

    def features(self, table: Table) -> "Forecasts":
        candidates = Candidates.of(table, self.class_tilts)
        return Forecasts(candidates, self.pooling.logits(candidates), self)

    def tail_logits(self, predictions: Floats) -> Floats:
        """`(n, C)` logits of the log-linear pool on whole rows, `(K, n, C)`."""
        weights, tilts = np.split(self.pooling.log_linear.coefficients.astype(np.float32), [len(predictions)])
        logits = np.tile(tilts @ self.class_tilts[:, :-1], (predictions.shape[1], 1))
        for weight, model in zip(weights, predictions, strict=True):
            logs = floored_log(model)
            logs *= weight
            logits += logs
        return logits


@dataclass(frozen=True)
class Forecasts:
    """A table's rows under a fitted basis."""

    candidates: Candidates
    pooled: Floats
    """`(3, m, n)` log-probabilities, as from `Pooling.logits`."""
    basis: ClassBasis

    @cached_property
    def corrected(self) -> Floats:
        """`(m, n)` log-probabilities."""
        return self.basis.correction.logits(self.candidates, self.pooled)
