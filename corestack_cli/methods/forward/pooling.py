"""Three ways to pool probabilities, each with a weight for every model and little else to overfit."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.numerics.evidence import Evidence
from corestack_cli.methods.numerics.logit import CANDIDATES, by_candidate, combine, floored_log
from corestack_cli.methods.numerics.probabilities import log_softmax, softmax
from corestack_cli.methods.table import Table


@dataclass(frozen=True)
class Candidates:
    """A table in the layout of `logit`, with the terms that depend on a candidate's class alone."""

    probabilities: Floats
    """`(K, m, n)`."""
    logs: Floats
    """`(K, m, n)`."""
    class_ids: Ints
    """`(m, n)`, or `(m, 1)` where every row lists the classes in order."""
    tilts: Floats
    """`(T, m, n)`."""

    @classmethod
    def of(cls, table: Table, class_tilts: Floats) -> Self:
        probabilities, class_ids = by_candidate(table.predictions), class_ids_of(table)
        tilts = np.broadcast_to(
            class_tilts.take(class_ids, axis=1), (len(class_tilts), *probabilities.shape[1:])
        )
        return cls(probabilities, floored_log(probabilities), class_ids, tilts)

    @property
    def first_row(self) -> "Candidates":
        return Candidates(
            self.probabilities[..., :1], self.logs[..., :1], self.class_ids[:, :1], self.tilts[..., :1]
        )


def class_ids_of(table: Table) -> Ints:
    if table.class_ids is None:
        return np.arange(table.predictions.shape[2])[:, None]
    return np.ascontiguousarray(table.class_ids.T, dtype=np.intp)


def tilted(coefficients: Floats, logs: Floats, tilts: Floats) -> Floats:
    logits = combine(coefficients[: len(logs)], logs)
    logits += combine(coefficients[len(logs) :], tilts)
    return logits


@dataclass(frozen=True)
class LogLinear:
    """softmax(Σ w_k log p_k + tilts), w > 0. With one model, this is temperature scaling."""

    coefficients: Floats
    evidence: Evidence

    def logits(self, logs: Floats, tilts: Floats) -> Floats:
        return tilted(self.coefficients, logs, tilts)


@dataclass(frozen=True)
class Calibration:
    """Each model after a temperature and tilts of its own."""

    models: tuple[LogLinear, ...]

    def probabilities(self, logs: Floats, tilts: Floats) -> Floats:
        calibrated = np.empty_like(logs)
        for index, model in enumerate(self.models):
            softmax(model.logits(logs[index, None], tilts), CANDIDATES, out=calibrated[index])
        return calibrated


@dataclass(frozen=True)
class Mixture:
    """softmax(b log Σ w_k p_k + tilts), with the simplex weights w and the sharpness b fitted jointly."""

    shares: Floats
    outer: Floats
    """b, then the tilts' coefficients."""
    evidence: Evidence

    def logits(self, probabilities: Floats, tilts: Floats) -> Floats:
        mixed = combine(self.shares, probabilities)
        return tilted(self.outer, floored_log(mixed)[None], tilts)


@dataclass(frozen=True)
class Pooling:
    mixture: Mixture
    calibration: Calibration
    calibrated_mixture: Mixture
    log_linear: LogLinear

    @property
    def complexity(self) -> float:
        """The mean of the three pools', as their consensus is a mean."""
        pools = (self.mixture.evidence, self.calibrated_mixture.evidence, self.log_linear.evidence)
        return sum(pool.complexity for pool in pools) / len(pools)

    def logits(self, candidates: Candidates) -> Floats:
        """`(3, m, n)` log-probabilities: the mixture, the calibrated mixture and the log-linear pool."""
        logs, tilts = candidates.logs, candidates.tilts
        logits = [
            self.mixture.logits(candidates.probabilities, tilts),
            self.calibrated_mixture.logits(self.calibration.probabilities(logs, tilts), tilts),
            self.log_linear.logits(logs, tilts),
        ]
        return log_softmax(np.stack(logits), CANDIDATES)
