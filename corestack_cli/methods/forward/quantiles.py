"""Blending quantile forecasts: `(K, n, Q)`, each rising with its levels, or all NaN if it is missing."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Bools, Floats
from corestack_cli.methods.numerics.logit import combine
from corestack_cli.methods.numerics.operations import joined, look_up, pieces, stacked

TRIMMED_MEAN, LINEAR_POOL, STACKER = "trimmed_mean", "linear_pool", "stacker"

_TRIMMED = 0.1
_STRAY_WIDTHS = 30
_VALUES_AT_ONCE = 2**19
_LEAST_WEIGHT = 1e-9


def is_present(forecasts: Floats) -> Bools:
    """`(K, n)`."""
    return ~np.isnan(forecasts[..., 0])


def median_of_present(values: Floats) -> Floats:
    """Over the first axis, less NaN. `np.nanmedian` takes many times as long."""
    ordered, count = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0, keepdims=True)
    low, high = (np.take_along_axis(ordered, at, axis=0)[0] for at in ((count - 1) // 2, count // 2))
    medians: Floats = (low + high) / 2
    return medians


def width_of(forecasts: Floats) -> Floats:
    """From the second level to the last but one, as the outermost are the least sure. Of few, the whole."""
    skipped = int(forecasts.shape[-1] > 4)
    return forecasts[..., -1 - skipped] - forecasts[..., skipped]


def middle_of(levels: Floats) -> int:
    return int(np.abs(levels - 0.5).argmin())


def trimmed_mean(forecasts: Floats, weights: Floats) -> Floats:
    """At each level, the mean between the weighted ranks 0.1 and 0.9. The `(K, n)` weights sum to 1."""
    order = np.argsort(forecasts, axis=0)
    ranks = np.take_along_axis(weights[..., None], order, axis=0).cumsum(axis=0)
    reached = ranks.clip(_TRIMMED, 1 - _TRIMMED)
    masses = reached - np.concatenate([np.full_like(reached[:1], _TRIMMED), reached[:-1]])
    values = np.take_along_axis(_zero_if_missing(forecasts), order, axis=0)
    means: Floats = (masses * values).sum(axis=0) / masses.sum(axis=0)
    return means


def linear_pool(forecasts: Floats, weights: Floats, levels: Floats) -> Floats:
    """The quantiles of the weighted mixture of the models' distributions.

    Each quantile is an atom with the mass between its level's midpoints, and stands at its own level within
    that mass. So one model gives its own quantiles back.
    """
    edges = np.r_[0, (levels[1:] + levels[:-1]) / 2, 1]
    atoms = np.where(weights[..., None] > 0, forecasts, np.nan).swapaxes(0, 1)
    atoms = atoms.reshape(-1, len(forecasts) * len(levels))
    order = np.argsort(atoms, axis=1, kind="stable")
    shares, own_levels = np.take_along_axis(weights.T, order // len(levels), axis=1), order % len(levels)
    ranks = (shares * look_up(own_levels, np.diff(edges))).cumsum(axis=1)
    ranks -= shares * look_up(own_levels, edges[1:] - levels)
    last = (weights > 0).sum(axis=0)[:, None] * len(levels) - 1
    after = np.minimum(joined([(ranks < level).sum(axis=1, keepdims=True) for level in levels], axis=1), last)
    ends = np.maximum(after - 1, 0), after
    low, high = (np.take_along_axis(atoms, np.take_along_axis(order, end, axis=1), axis=1) for end in ends)
    start, stop = (np.take_along_axis(ranks, end, axis=1) for end in ends)
    between = (levels - start) / np.where(stop > start, stop - start, 1)
    pooled: Floats = low + (high - low) * between.clip(0, 1)
    return pooled


def _zero_if_missing(forecasts: Floats) -> Floats:
    return np.where(np.isnan(forecasts), 0, forecasts)


@dataclass(frozen=True)
class Stacker:
    """A linear correction of the trimmed mean, fitted for the pinball loss."""

    shared: Floats
    """The coefficients of `shared_terms`, for all the levels."""
    by_level: Floats
    """`(Q, 2)` those of `level_terms`."""
    non_negative: bool

    def predict(self, forecasts: Floats, start: Floats, levels: Floats, unit: float) -> Floats:
        values = start + combine(self.shared, shared_terms(forecasts, start, levels, unit))
        values += level_terms(start, unit) @ self.by_level.T
        return np.maximum(values, 0) if self.non_negative else values


def shared_terms(forecasts: Floats, start: Floats, levels: Floats, unit: float) -> Floats:
    """`(2 K + 2, n, Q)`: how each model's centre and shape differ from `start`; its own shape; a constant."""
    middle = slice(at := middle_of(levels), at + 1)
    gaps = _zero_if_missing(forecasts - start)
    centres = gaps[..., middle] + np.zeros(len(levels))
    own = stacked([start - start[:, middle], np.full_like(start, unit)])
    return np.concatenate([centres, gaps - centres, own])


def level_terms(start: Floats, unit: float) -> Floats:
    """`(n, 2)`: the width of `start`, and a constant."""
    return np.concatenate([width_of(start)[:, None], np.full_like(start[:, :1], unit)], axis=1)


@dataclass(frozen=True)
class QuantileLearners:
    log_weights: Floats
    """`(K,)`. Each row's weights are renormalised over the models that it has."""
    unit: float
    """The usual width of a forecast. 0 when no row was known."""
    stacker: Stacker | None = None

    def weights(self, forecasts: Floats) -> Floats:
        """`(K, n)`. A forecast absurdly far from the others has none, whatever its model's record."""
        median = median_of_present(forecasts)
        distances = np.abs(forecasts - median).max(axis=2)
        reach = _STRAY_WIDTHS * (median_of_present(distances) + width_of(median) + self.unit)
        logs = np.where(distances <= reach, self.log_weights[:, None], -np.inf)
        weights = np.exp(logs - logs.max(axis=0))
        weights = np.where(weights < _LEAST_WEIGHT, 0, weights)
        shares: Floats = weights / weights.sum(axis=0)
        return shares

    def predict(self, forecasts: Floats, levels: Floats) -> dict[str, Floats]:
        """Each learner's `(n, Q)`, a few rows at a time, as sorting takes many times their size."""
        step = max(1, _VALUES_AT_ONCE // (len(forecasts) * len(levels)))
        parts = [self._predict(forecasts[:, rows], levels) for rows in pieces(forecasts.shape[1], step)]
        return {name: joined([part[name] for part in parts]) for name in parts[0]}

    def _predict(self, forecasts: Floats, levels: Floats) -> dict[str, Floats]:
        weights = self.weights(forecasts)
        forecasts = np.where(weights[..., None] > 0, forecasts, np.nan)
        outputs = {
            TRIMMED_MEAN: trimmed_mean(forecasts, weights),
            LINEAR_POOL: linear_pool(forecasts, weights, levels),
        }
        if self.stacker is not None:
            corrected = self.stacker.predict(forecasts, outputs[TRIMMED_MEAN], levels, self.unit)
            outputs[STACKER] = np.sort(corrected)
        return outputs


@dataclass(frozen=True)
class QuantileEquation:
    levels: Floats
    learners: QuantileLearners
    weights: Mapping[str, float]
    """Of each learner."""

    def values(self, predictions: Floats) -> Floats:
        """`(K, n, Q)` to `(n, Q)`. Every row needs some model."""
        outputs = self.learners.predict(predictions, self.levels)
        total = sum(self.weights[name] for name in outputs)
        weighted = stacked([self.weights[name] * own for name, own in outputs.items()])
        # Sorted, so that not even rounding makes two levels cross.
        return np.sort(weighted.sum(axis=0) / total)

    def labels(self, values: Floats) -> None:
        """A forecast has none."""
