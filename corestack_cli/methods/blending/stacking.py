"""Blend weights from the learners' cross-fitted predictions, and how far few rows lean to the plain mean."""

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.metrics.rows import surprise
from corestack_cli.methods.numerics.newton import Evaluation, Objective, Prior, minimise, quadratic_in_shares
from corestack_cli.methods.table import Sample

_CLASS_PSEUDO_ROWS = 1.5
_REGRESSION_PSEUDO_ROWS = 3.0
_SIMPLEST_PSEUDO_ROWS = 4.0
_ROWS_FOR_HALF_TRUST = 40.0
_MANY_ROWS = 20_000
_IDLE_LOSS = 0.001
_MEAN_PSEUDO_ROWS = 4.0
_MEAN_SHARES = np.geomspace(1e-3, 1, 40)
"""Of the usual one."""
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


def useful_learners(cross_fitted: Floats, sample: Sample) -> list[int]:
    """All but those that a large sample shows to add next to nothing, tried from the last.

    The later ones in a family take many times as long to apply, which matters once there are many rows.
    """

    def loss(learners: list[int]) -> float:
        own = cross_fitted[learners]
        values = np.tensordot(stacking_weights(own, sample), own, 1)
        if sample.table.is_regression:
            return float(np.sqrt(sample.weights @ (values[:, 0] - sample.labels) ** 2))
        return float(sample.weights @ surprise(sample.at_labels(values)))

    used = list(range(len(cross_fitted)))
    if len(sample) >= _MANY_ROWS and sample.table.n_targets == 1:
        most = (1 + _IDLE_LOSS) * loss(used)
        for learner in used[::-1]:
            fewer = [other for other in used if other != learner]
            used = fewer if fewer and loss(fewer) <= most else used
    return used


def likeliest_shares(probabilities: Floats, sample: Sample) -> Floats:
    """`(K,)` of a mixture of `(K, n, m)`, which one pseudo-row pulls towards equal."""
    weights = minimise(_categorical(probabilities, sample), Prior.gamma(len(probabilities), 1.0)).mode
    return np.asarray(weights / weights.sum())


def mean_share(stacked: Floats, sample: Sample) -> float:
    """The plain mean's likeliest share of the result, beside the `(n, m)` held-out `stacked` predictions.

    It is at most 1 / (1 + (N / 40)²) for N independent rows, and four pseudo-rows pull it towards that.
    """
    total, mean = float(sample.weights.sum()), sample.table.predictions.mean(axis=0, dtype=np.float64)
    usual = 1 / (1 + (total / _ROWS_FOR_HALF_TRUST) ** 2)
    shares = usual * _MEAN_SHARES
    if sample.table.is_regression:
        errors = np.array([stacked[:, 0], mean[:, 0]]) - sample.labels
        mixes = np.column_stack([1 - shares, shares])
        squares = np.einsum("si,ij,sj->s", mixes, (errors * sample.weights) @ errors.T, mixes)
        fits = -total / 2 * np.log(np.maximum(squares, np.finfo(float).tiny))
    else:
        own, other = sample.at_labels(stacked), sample.at_labels(mean)
        fits = np.array([sample.weights @ np.log(own + share * (other - own) + 1e-15) for share in shares])
    priors = _MEAN_PSEUDO_ROWS * (usual * np.log(shares) + (1 - usual) * np.log1p(-shares))
    share = float(shares[np.argmax(fits + priors)])
    # A share too small to help would still let one model's freak value through.
    return share if share >= _NEGLIGIBLE_SHARE or not sample.table.is_regression else 0.0


def _categorical(cross_fitted: Floats, sample: Sample) -> Objective:
    """−Σ weight × log(Σ θ_l p_l) + N (Σ θ − 1), whose minimum lies on the simplex."""
    likelihoods = sample.at_labels(cross_fitted).astype(np.float64) + 1e-15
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
