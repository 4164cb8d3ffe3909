"""Three ways to pool probabilities, each with a weight for every model and little else to overfit.

Arrays are as in `Candidates`.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.learners.classes.candidates import Candidates
from corestack_cli.methods.numerics.logit import CANDIDATES, Truth, combine, floored_log
from corestack_cli.methods.numerics.newton import Evaluation, Evidence, Objective, Prior, minimise
from corestack_cli.methods.numerics.probabilities import FLOOR, log_softmax, softmax

_SHARE_PSEUDO_ROWS = 1.0
"""Few, since every one of them lends weight to the pool's worst models too."""
_SHARPNESS_PSEUDO_ROWS = 10.0
_TEMPERATURE_PSEUDO_ROWS = 4.0
_TILT_PRECISION = 4.0


def _tilt_prior(tilts: Floats) -> Prior:
    return Prior.gaussian([_TILT_PRECISION] * len(tilts))


def _tilted(coefficients: Floats, logs: Floats, tilts: Floats) -> Floats:
    return combine(coefficients[: len(logs)], logs) + combine(coefficients[len(logs) :], tilts)


@dataclass(frozen=True)
class LogLinear:
    """softmax(Σ w_k log p_k + tilts), w > 0. With one model, this is temperature scaling."""

    coefficients: Floats
    evidence: Evidence

    @classmethod
    def fit(cls, logs: Floats, tilts: Floats, truth: Truth) -> Self:
        pseudo_rows = _SHARE_PSEUDO_ROWS if len(logs) > 1 else _TEMPERATURE_PSEUDO_ROWS
        prior = Prior.gamma(len(logs), pseudo_rows) + _tilt_prior(tilts)
        posterior = minimise(truth.linear(np.concatenate([logs, tilts])), prior)
        return cls(posterior.mode, posterior.evidence)

    def logits(self, logs: Floats, tilts: Floats) -> Floats:
        return _tilted(self.coefficients, logs, tilts)


@dataclass(frozen=True)
class Calibration:
    """Each model after a temperature and tilts of its own."""

    models: tuple[LogLinear, ...]

    @classmethod
    def fit(cls, logs: Floats, tilts: Floats, truth: Truth) -> Self:
        return cls(tuple(LogLinear.fit(model[None], tilts, truth) for model in logs))

    def probabilities(self, logs: Floats, tilts: Floats) -> Floats:
        calibrated = np.empty_like(logs)
        for index, model in enumerate(self.models):
            calibrated[index] = softmax(model.logits(logs[index, None], tilts), CANDIDATES)
        return calibrated


@dataclass(frozen=True)
class Mixture:
    """softmax(b log Σ w_k p_k + tilts), with the simplex weights w and the sharpness b fitted jointly."""

    shares: Floats
    outer: Floats
    """b, then the tilts' coefficients."""
    evidence: Evidence

    @classmethod
    def fit(cls, probabilities: Floats, tilts: Floats, truth: Truth) -> Self:
        prior = Prior.gamma(len(probabilities), _SHARE_PSEUDO_ROWS) + Prior.gamma(1, _SHARPNESS_PSEUDO_ROWS)
        posterior = minimise(cls.objective(probabilities, tilts, truth), prior + _tilt_prior(tilts))
        weights, outer = np.split(posterior.mode, [len(probabilities)])
        return cls(weights / weights.sum(), outer, posterior.evidence)

    @staticmethod
    def objective(probabilities: Floats, tilts: Floats, truth: Truth) -> Objective:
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

            return truth.evaluate(_tilted(point[n_models:], logs[None], tilts), differentiate)

        return objective

    def logits(self, probabilities: Floats, tilts: Floats) -> Floats:
        mixed = combine(self.shares, probabilities)
        return _tilted(self.outer, floored_log(mixed)[None], tilts)


@dataclass(frozen=True)
class Pooling:
    mixture: Mixture
    calibration: Calibration
    calibrated_mixture: Mixture
    log_linear: LogLinear

    @classmethod
    def fit(cls, candidates: Candidates, truth: Truth) -> Self:
        logs, tilts = candidates.logs, candidates.tilts
        calibration = Calibration.fit(logs, tilts, truth)
        return cls(
            Mixture.fit(candidates.probabilities, tilts, truth),
            calibration,
            Mixture.fit(calibration.probabilities(logs, tilts), tilts, truth),
            LogLinear.fit(logs, tilts, truth),
        )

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
