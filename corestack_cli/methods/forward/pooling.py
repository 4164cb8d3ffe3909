"""Three ways to pool probabilities, each with a weight for every model and little else to overfit."""

from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.caching import cached
from corestack_cli.methods.numerics.evidence import Evidence
from corestack_cli.methods.numerics.logit import CANDIDATES, by_candidate, combine, floored_log
from corestack_cli.methods.numerics.operations import look_up, mean_of, stacked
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
    def of(cls, table: Table, class_tilts: Floats) -> "Candidates":
        probabilities, class_ids = by_candidate(table.predictions), class_ids_of(table)
        tilts = look_up(class_ids, class_tilts) * np.ones_like(probabilities[0])
        return cls(probabilities, floored_log(probabilities), class_ids, tilts)

    @property
    def first_row(self) -> "Candidates":
        return Candidates(
            self.probabilities[..., :1], self.logs[..., :1], self.class_ids[:, :1], self.tilts[..., :1]
        )


def class_ids_of(table: Table) -> Ints:
    if table.class_ids is None:
        return np.arange(table.predictions.shape[2])[:, None]
    return table.class_ids.T.astype(np.intp, order="C")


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

    @cached
    def coefficients(self) -> Floats:
        """`(K, 1 + T)`."""
        return np.array([model.coefficients for model in self.models], np.float32)

    def probabilities(self, logs: Floats, tilts: Floats) -> Floats:
        logits = self.coefficients[:, 0, None, None] * logs
        for term in range(len(tilts)):
            logits += self.coefficients[:, 1 + term, None, None] * tilts[term]
        return softmax(logits, CANDIDATES, out=logits)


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


@dataclass(frozen=True)
class Pooled:
    """Each pool's `(m, n)` logits for some rows."""

    candidates: Candidates
    pooling: Pooling

    @cached
    def mixture(self) -> Floats:
        return self.pooling.mixture.logits(self.candidates.probabilities, self.candidates.tilts)

    @cached
    def log_linear(self) -> Floats:
        return self.pooling.log_linear.logits(self.candidates.logs, self.candidates.tilts)

    def consensus(self) -> Floats:
        """The log-probabilities of the three pools' geometric mean."""
        pooling, tilts = self.pooling, self.candidates.tilts
        calibrated = pooling.calibration.probabilities(self.candidates.logs, tilts)
        logits = stacked(
            [self.mixture, pooling.calibrated_mixture.logits(calibrated, tilts), self.log_linear]
        )
        return log_softmax(mean_of(log_softmax(logits, CANDIDATES)), CANDIDATES)
