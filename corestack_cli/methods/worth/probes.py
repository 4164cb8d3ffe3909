"""Quick joint fits of a set of models, which say what each is worth beside the others."""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.learners.classes.candidates import Candidates, fit_tilts
from corestack_cli.methods.learners.classes.pooling import Calibration
from corestack_cli.methods.logit import Truth, by_row, combine
from corestack_cli.methods.newton import Prior, minimise
from corestack_cli.methods.table import Sample

_CLASS_PRECISION = 1.0
_REGRESSION_PRECISION = 100.0


@dataclass(frozen=True)
class JointFit:
    """A Gaussian posterior over the `J` coefficients of each of `k` models."""

    coefficients: Floats
    """`(k, J)`."""
    covariance: Floats
    """`(k J, k J)`, up to a common factor."""
    shared: Floats
    """Coefficients that belong to no model."""
    predictions: Floats
    """`(n, m)` on the rows fitted."""
    loss: float
    """Log loss or RMSE on those rows."""
    optimism: float
    """How much higher the loss is expected to be on new rows."""


class Probe(Protocol):
    @property
    def single_losses(self) -> Floats:
        """`(K,)` loss of each model alone."""
        ...

    def fit(self, models: Ints, start: tuple[Floats, Floats] | None = None) -> JointFit:
        """`start` is a guess at the models' coefficients and the shared ones."""
        ...


def probe_of(sample: Sample) -> Probe:
    return RegressionProbe.of(sample) if sample.table.is_regression else ClassProbe.of(sample)


@dataclass(frozen=True)
class ClassProbe:
    """softmax(Σ w_k log p_k + Σ v_k q_k + tilts), where q_k is model k after its own calibration."""

    terms: Floats
    """`(K, 2, m, n)`."""
    tilts: Floats
    truth: Truth
    single_losses: Floats

    @classmethod
    def of(cls, sample: Sample) -> Self:
        truth, candidates = Truth.of(sample), Candidates.of(sample.table, fit_tilts(sample))
        logs, tilts = candidates.logs, candidates.tilts
        calibrated = Calibration.fit(logs, tilts, truth).probabilities(logs, tilts)
        true = calibrated.reshape(len(logs), -1)[:, truth.positions]
        losses = -np.log(true) @ truth.weights / truth.weights.sum()
        return cls(np.stack([logs, calibrated], axis=1), tilts, truth, losses)

    def fit(self, models: Ints, start: tuple[Floats, Floats] | None = None) -> JointFit:
        size = 2 * len(models)
        terms = np.concatenate([*(self.terms[model] for model in models), self.tilts])
        prior = Prior.gaussian([_CLASS_PRECISION] * len(terms))
        own, shared = start or (np.tile([0.5 / len(models), 0.0], len(models)), np.zeros(len(self.tilts)))
        posterior = minimise(self.truth.linear(terms), prior, np.append(own, shared))
        covariance = np.linalg.inv(posterior.curvature)
        freedom = len(terms) - _CLASS_PRECISION * np.trace(covariance)
        total = self.truth.weights.sum()
        return JointFit(
            posterior.mode[:size].reshape(-1, 2),
            covariance[:size, :size],
            posterior.mode[size:],
            by_row(combine(posterior.mode, terms)),
            float(posterior.loss / total),
            float(freedom / total),
        )


@dataclass(frozen=True)
class RegressionProbe:
    """Weighted least squares with weights that sum to 1. Rows on which the models differ count for less."""

    errors: Floats
    """`(K, n)`."""
    products: Floats
    """`(K, K)` weighted products of the errors, in units of the targets' variance."""
    sample: Sample
    single_losses: Floats

    @classmethod
    def of(cls, sample: Sample) -> Self:
        errors = sample.table.predictions[..., 0].astype(np.float64) - sample.labels
        shares = sample.weights / sample.weights.sum()
        spread = errors.std(axis=0)
        trust = 1 / (spread + 0.3 * spread.mean()) if spread.any() else np.ones(len(sample))
        variance = shares @ (sample.labels - shares @ sample.labels) ** 2 or np.mean(errors**2) or 1.0
        scaled = errors * np.sqrt(sample.weights * trust / (shares @ trust) / variance)
        return cls(errors, scaled @ scaled.T, sample, np.sqrt(errors**2 @ shares))

    def fit(self, models: Ints, start: tuple[Floats, Floats] | None = None) -> JointFit:
        products = self.products[np.ix_(models, models)]
        inverse = np.linalg.inv(products + _REGRESSION_PRECISION * np.eye(len(models)))
        direction = inverse.sum(axis=1)
        weights = direction / direction.sum()
        covariance = inverse - np.outer(direction, weights)
        errors = weights @ self.errors[models]
        total = self.sample.weights.sum()
        loss = float(np.sqrt(self.sample.weights @ errors**2 / total))
        freedom = float(np.sum(covariance * products))
        predictions = (self.sample.labels + errors)[:, None]
        return JointFit(weights[:, None], covariance, np.zeros(0), predictions, loss, loss * freedom / total)
