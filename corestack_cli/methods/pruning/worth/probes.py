"""Quick joint fits of a set of models, which say what each is worth beside the others."""

from dataclasses import dataclass
from statistics import fmean
from typing import Protocol, Self

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.forward.pooling import Candidates
from corestack_cli.methods.learners.classes.pooling import fit_mixture, fit_tilts
from corestack_cli.methods.numerics.likelihood import Truth
from corestack_cli.methods.numerics.logit import by_row, combine
from corestack_cli.methods.numerics.newton import Prior, minimise
from corestack_cli.methods.standardising import TargetScales
from corestack_cli.methods.table import Sample

_CLASS_PRECISION = 10.0
_REGRESSION_PRECISION = 30.0
_SOFT_FLOOR = 0.02
_FEWEST_NATS = 60.0
_UNRANKED_MODELS = 20
_MOST_MIXED = 40
_LEADERS_SHARE = 0.8
_MOST_LEADERS = 10
_FEWEST_REGRESSORS = 12
_STUDENT_FREEDOM = 4
_MOST_TARGET_SETS = 16
_NONE = np.zeros(0, np.intp)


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
        """`(K,)` loss of each model as it is."""
        ...

    @property
    def fewest(self) -> int:
        """How many models to retain in any case, for worth that the probe cannot see."""
        ...

    @property
    def leaders(self) -> Ints:
        """The models to remove last and to retain, whatever the probe makes of them."""
        ...

    def fit(self, models: Ints, start: tuple[Floats, Floats] | None = None) -> JointFit:
        """`start` is a guess at the models' coefficients and the shared ones."""
        ...


def probe_of(sample: Sample) -> Probe:
    if sample.table.n_targets > 1:
        return TargetsProbe.of(sample)
    return RegressionProbe.of(sample) if sample.table.is_regression else ClassProbe.of(sample)


@dataclass(frozen=True)
class ClassProbe:
    """softmax(Σ w_k log p_k + Σ v_k log(p_k + 0.02) + tilts).

    The second term sees only the likely candidates, so it finds the worth of a model whose tails are wrong.
    """

    terms: Floats
    """`(K, 2, m, n)`."""
    tilts: Floats
    truth: Truth
    single_losses: Floats
    leaders: Ints

    @classmethod
    def of(cls, sample: Sample) -> Self:
        truth, candidates = Truth.of(sample), Candidates.of(sample.table, fit_tilts(sample))
        terms = np.stack([candidates.logs, candidates.probabilities], axis=1)
        terms[:, 1] += _SOFT_FLOOR
        np.log(terms[:, 1], out=terms[:, 1])
        true_logs = candidates.logs.reshape(len(terms), -1).take(truth.positions, axis=1)
        losses = -true_logs @ truth.weights / truth.weights.sum()
        leaders = _leading_in_mixture(candidates, truth, losses) if sample.table.is_binary else _NONE
        return cls(terms, candidates.tilts, truth, losses, leaders)

    @property
    def fewest(self) -> int:
        """Models are ranked by their errors, so nearly separable rows say as little as a few rows do."""
        nats = self.single_losses.min() * self.truth.weights.sum()
        return min(len(self.terms), _UNRANKED_MODELS) if nats < _FEWEST_NATS else 1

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


def _leading_in_mixture(candidates: Candidates, truth: Truth, losses: Floats) -> Ints:
    """The models with four fifths of a mixture's weight.

    A row of two classes holds one contrast, so free coefficients are mostly noise and rank the models by it.
    Shares, which cannot be negative, are far steadier.
    """
    models = np.argsort(losses, kind="stable")[:_MOST_MIXED]
    shares = fit_mixture(candidates.probabilities[models], candidates.tilts, truth).shares
    order = np.argsort(-shares, kind="stable")
    count = int(np.searchsorted(shares[order].cumsum(), _LEADERS_SHARE)) + 1
    return models[order[: min(count, _MOST_LEADERS)]]


@dataclass(frozen=True)
class RegressionProbe:
    """Weighted least squares with weights that sum to 1. Rows on which the models differ count for less."""

    errors: Floats
    """`(K, n)`."""
    products: Floats
    """`(K, K)` weighted products of the errors, in units of the best model's mean square."""
    sample: Sample
    single_losses: Floats

    @classmethod
    def of(cls, sample: Sample) -> Self:
        errors = sample.table.predictions[..., 0].astype(np.float64) - sample.labels
        shares = sample.weights / sample.weights.sum()
        spread = errors.std(axis=0)
        trust = 1 / (spread + 0.3 * spread.mean()) if spread.any() else np.ones(len(sample))
        # Student's t weights, so that a few rows which every model misses do not choose the models.
        missed = np.median(errors, axis=0) ** 2
        trust /= 1 + missed / (_STUDENT_FREEDOM * (shares @ missed) or 1.0)
        weights = sample.weights * trust / (shares @ trust)
        squares = errors**2 @ weights / weights.sum()
        scaled = errors * np.sqrt(weights / (max(squares.min(), 1e-9 * np.median(squares)) or 1.0))
        return cls(errors, scaled @ scaled.T, sample, np.sqrt(errors**2 @ shares))

    @property
    def fewest(self) -> int:
        """Two thirds of the models that beat a constant, or twelve if that is fewer.

        This probe is linear, while the learners also read from the models' disagreement where to correct.
        """
        labels, weights = self.sample.labels, self.sample.weights
        variance = np.average((labels - np.average(labels, weights=weights)) ** 2, weights=weights)
        skilled = int((self.single_losses**2 < variance).sum())
        return min((2 * skilled + 2) // 3, _FEWEST_REGRESSORS)

    @property
    def leaders(self) -> Ints:
        return _NONE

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


@dataclass(frozen=True)
class TargetsProbe:
    """Weights for each target, so that a model is kept for the one that needs it. Many go in sets."""

    probes: list[RegressionProbe]
    rows: list[Ints]
    sample: Sample
    scales: TargetScales

    @classmethod
    def of(cls, sample: Sample) -> Self:
        scales, table = TargetScales.of(sample), sample.table
        count, scaled = min(table.n_targets, _MOST_TARGET_SETS), scales.of_sample(sample)
        sets = table.candidate_classes[:, 0] * count // table.n_targets
        rows: list[Ints] = [np.flatnonzero(sets == index) for index in range(count)]
        return cls([RegressionProbe.of(scaled.take(own)) for own in rows], rows, sample, scales)

    @property
    def single_losses(self) -> Floats:
        return np.asarray(np.mean([probe.single_losses for probe in self.probes], axis=0))

    @property
    def fewest(self) -> int:
        return max(probe.fewest for probe in self.probes)

    @property
    def leaders(self) -> Ints:
        return _NONE

    def fit(self, models: Ints, start: tuple[Floats, Floats] | None = None) -> JointFit:
        fits, predictions = [probe.fit(models) for probe in self.probes], np.empty((len(self.sample), 1))
        covariance = np.zeros((len(models) * len(fits),) * 2)
        for index, (fit, rows) in enumerate(zip(fits, self.rows, strict=True)):
            covariance[index :: len(fits), index :: len(fits)] = fit.covariance
            predictions[rows] = fit.predictions
        return JointFit(
            np.hstack([fit.coefficients for fit in fits]),
            covariance,
            np.zeros(0),
            self.scales.restore(predictions, self.sample.table),
            fmean(fit.loss for fit in fits),
            fmean(fit.optimism for fit in fits),
        )
