"""Blend weights from the learners' cross-fitted predictions, and how far few rows lean to the plain mean."""

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.numerics.newton import Evaluation, Objective, Prior, minimise, quadratic_in_shares
from corestack_cli.methods.table import Sample

_CLASS_PSEUDO_ROWS = 1.5
_REGRESSION_PSEUDO_ROWS = 3.0
_SIMPLEST_PSEUDO_ROWS = 4.0
_ROWS_FOR_HALF_TRUST = 40.0
_NEGLIGIBLE_SHARE = 0.02


def stacking_weights(cross_fitted: Floats, sample: Sample) -> Floats:
    """The `(L,)` simplex weights under which `(L, n, m)` held-out predictions are likeliest.

    A few pseudo-rows pull towards equal weights, so learners that the rows cannot tell apart are averaged.
    Two classes seldom leave a correction anything to find, so there a few more go to the first learner,
    which is its family's simplest.
    """
    if sample.table.is_regression:
        objective, pseudo_rows = _gaussian(cross_fitted, sample), _REGRESSION_PSEUDO_ROWS
    else:
        objective, pseudo_rows = _categorical(cross_fitted, sample), _CLASS_PSEUDO_ROWS
    counts = np.full(len(cross_fitted), pseudo_rows / len(cross_fitted))
    counts[0] += _SIMPLEST_PSEUDO_ROWS if sample.table.is_binary else 0.0
    weights = minimise(objective, Prior.shares(counts)).mode
    return np.asarray(weights / weights.sum())


def mean_share(sample: Sample) -> float:
    """The plain mean's share of the result, 1 / (1 + (N / 40)²) for N independent rows.

    One poor model can spoil a mean of values without limit. So for regression the share also falls with the
    fourth power of the best model's squared error over the mean's.
    """
    share = 1 / (1 + (float(sample.weights.sum()) / _ROWS_FOR_HALF_TRUST) ** 2)
    if not sample.table.is_regression:
        return share
    errors = sample.table.predictions[..., 0] - sample.labels
    of_best, of_mean = (errors**2 @ sample.weights).min(), errors.mean(axis=0) ** 2 @ sample.weights
    share *= 1.0 if of_mean <= of_best else float(of_best / of_mean) ** 4
    # A share too small to help would still let one model's freak value through.
    return share if share >= _NEGLIGIBLE_SHARE else 0.0


def _categorical(cross_fitted: Floats, sample: Sample) -> Objective:
    """−Σ weight × log(Σ θ_l p_l) + N (Σ θ − 1), whose minimum lies on the simplex."""
    likelihoods = cross_fitted[:, np.arange(len(sample)), sample.labels].astype(np.float64) + 1e-15
    total = float(sample.weights.sum())

    def objective(point: Floats) -> Evaluation:
        mixed = point @ likelihoods

        def derivatives() -> tuple[Floats, Floats]:
            ratios = likelihoods / mixed
            return total - ratios @ sample.weights, (ratios * sample.weights) @ ratios.T

        return Evaluation(float(total * (point.sum() - 1) - sample.weights @ np.log(mixed)), derivatives)

    return objective


def _gaussian(cross_fitted: Floats, sample: Sample) -> Objective:
    """Squared error of the weights θ / Σ θ, over twice the variance that equal weights leave.

    Heavy tails make a mean squared error less certain, so N counts as N × min(1, 2 / (kurtosis − 1)).
    """
    errors = cross_fitted[..., 0].astype(np.float64) - sample.labels
    shares = sample.weights / sample.weights.sum()
    errors /= np.sqrt(shares @ errors.mean(axis=0) ** 2) or 1.0
    kurtosis = shares @ errors.mean(axis=0) ** 4
    products = (errors * sample.weights) @ errors.T * 2 / max(2.0, kurtosis - 1)
    return quadratic_in_shares(products)
