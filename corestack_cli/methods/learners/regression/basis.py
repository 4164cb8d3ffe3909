"""Fitting what the regression learners share."""

from dataclasses import replace

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.forward.regression import (
    DIVERGED,
    RANK_KNOTS,
    SPREAD_FLOOR,
    WAVES,
    RegressionBasis,
    RelativeBasis,
)
from corestack_cli.methods.learners.regression.solvers import TINY, fit_noise, simplex_least_squares, trusting
from corestack_cli.methods.table import Sample

_MOST_LEADERS = 24
_SHORTEST = 1e-6
_FURTHEST = 0.98
_FACTORS = (0.01, 2.0)


def fit_basis(kind: type[RegressionBasis], sample: Sample, seed: int) -> RegressionBasis:
    weights = sample.weights
    values, targets = kind.transform(sample.table.predictions[..., 0]), kind.transform(sample.labels)
    centre = float(np.average(targets, weights=weights))
    scale = float(np.abs(targets - centre).max() or np.abs(values - centre).max() or 1)
    errors = (values - targets) / scale
    order = usable_models(errors, (targets - centre) / scale, weights)
    errors, spread = errors[order], errors[order].std(axis=0)
    mean_spread = max(float(np.average(spread, weights=weights)), TINY)
    trust = 1 / (spread + SPREAD_FLOOR * mean_spread)
    shares = simplex_least_squares(errors, trusting(weights, trust)).coefficients
    residuals = shares @ errors
    leaders = np.sort(np.argsort(-shares, kind="stable")[:_MOST_LEADERS])
    basis = kind(
        centre,
        scale,
        order,
        shares,
        leaders,
        levels=np.quantile((targets - centre) / scale + residuals, RANK_KNOTS),
        spreads=np.quantile(spread, RANK_KNOTS),
        mean_spread=mean_spread,
        noise_weights=np.zeros(0),
        mean_noise=max(float(np.average(np.abs(residuals), weights=weights)), TINY),
        pattern_scale=1.0,
        value_scales=np.zeros(0),
        frequencies=_frequencies(len(leaders), seed),
        reaches=_reaches(errors) if sample.time_ordered else None,
    )
    features = basis.features(sample.table)
    value_scales = np.append(
        features.deviations.std(axis=1) * np.sqrt(len(leaders)), features.consensus.std()
    )
    return replace(
        basis,
        noise_weights=fit_noise(features.noise_design, residuals, weights),
        pattern_scale=max(float(np.sqrt(features.pattern.var(axis=1).sum())), _SHORTEST),
        value_scales=np.maximum(value_scales, _SHORTEST),
    )


def fit_relative_basis(sample: Sample, seed: int) -> RelativeBasis:
    """The factor is that of least weighted absolute error for the models' median."""
    predictions = sample.table.predictions
    median = np.median(predictions[..., 0], axis=0)
    rows, factor = median != 0, 1.0
    if rows.any():
        ratios, weights = sample.labels[rows] / median[rows], (sample.weights * np.abs(median))[rows]
        factor = float(np.clip(np.quantile(ratios, 0.5, weights=weights, method="inverted_cdf"), *_FACTORS))
    scaled = replace(sample, table=replace(sample.table, predictions=factor * predictions))
    return RelativeBasis(**vars(fit_basis(RegressionBasis, scaled, seed)), factor=factor)


def usable_models(errors: Floats, centred_targets: Floats, weights: Floats) -> Ints:
    """From the best model down, less any that has diverged: it would swamp the spread and every feature."""
    squares = errors**2 @ weights
    order = np.argsort(squares, kind="stable")
    return order[squares[order] <= DIVERGED**2 * max(squares.min(), centred_targets**2 @ weights)]


def _reaches(errors: Floats) -> Floats:
    """Later rows may take a model beyond all that it has met, and nothing shows that it is right there.

    So it may stray from the median no further than any model has, unless its furthest strays proved right.
    """
    median = np.median(errors, axis=0)
    strays = np.abs(errors - median)
    furthest = strays >= np.quantile(strays, _FURTHEST, axis=1, keepdims=True)
    proved_right = (furthest * errors**2).sum(axis=1) < furthest @ median**2 / 2
    return np.where(proved_right, np.inf, strays.max())


def _frequencies(n_leaders: int, seed: int) -> Floats:
    rng = np.random.default_rng(seed)
    phases = rng.uniform(0, 2 * np.pi, (3, WAVES, 1))
    return np.concatenate([phases, rng.normal(size=(3, WAVES, n_leaders + 2))], axis=2)
