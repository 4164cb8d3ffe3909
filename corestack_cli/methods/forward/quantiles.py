"""Blending quantile forecasts: `(K, n, Q)`, each rising with its levels, or all NaN if it is missing."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Bools, Floats, Ints

TRIMMED_MEAN, LINEAR_POOL, STACKER = "trimmed_mean", "linear_pool", "stacker"

_TRIMMED = 0.1
_STRAY_WIDTHS = 30
_NEGLIGIBLE_WEIGHT = 1e-9


def is_present(forecasts: Floats) -> Bools:
    """`(K, n)`."""
    return np.asarray(~np.isnan(forecasts[..., 0]))


def median_of_present(values: Floats) -> Floats:
    """Over the first axis, less NaN. `np.nanmedian` takes many times as long."""
    ordered, count = np.sort(values, axis=0), (~np.isnan(values)).sum(axis=0, keepdims=True)
    low, high = (np.take_along_axis(ordered, at, axis=0)[0] for at in ((count - 1) // 2, count // 2))
    return np.asarray((low + high) / 2)


def width_of(forecasts: Floats) -> Floats:
    """From the second level to the last but one, as the outermost are the least sure. Of few, the whole."""
    skipped = int(forecasts.shape[-1] > 4)
    return np.asarray(forecasts[..., -1 - skipped] - forecasts[..., skipped])


def middle_of(levels: Floats) -> int:
    return int(np.abs(levels - 0.5).argmin())


def trimmed_mean(forecasts: Floats, weights: Floats) -> Floats:
    """At each level, the mean between the weighted ranks 0.1 and 0.9. The `(K, n)` weights sum to 1."""
    order = np.argsort(forecasts, axis=0)
    reached = np.take_along_axis(weights[..., None], order, axis=0).cumsum(axis=0)
    masses = np.diff(reached.clip(_TRIMMED, 1 - _TRIMMED), axis=0, prepend=_TRIMMED)
    values = np.take_along_axis(np.nan_to_num(forecasts), order, axis=0)
    return np.asarray((masses * values).sum(axis=0) / masses.sum(axis=0))


def linear_pool(forecasts: Floats, weights: Floats, levels: Floats) -> Floats:
    """The quantiles of the weighted mixture of the models' distributions.

    Each quantile is an atom with the mass between its level's midpoints, and stands at its own level within
    that mass. So one model gives its own quantiles back.
    """
    n_rows = forecasts.shape[1]
    edges = np.r_[0, (levels[1:] + levels[:-1]) / 2, 1]
    atoms = np.where(weights[..., None] > 0, forecasts, np.nan).swapaxes(0, 1).reshape(n_rows, -1)
    order = np.argsort(atoms, axis=1, kind="stable")
    models, own_levels = np.divmod(order, len(levels))
    shares = np.take_along_axis(weights.T, models, axis=1)
    ranks = (shares * np.diff(edges)[own_levels]).cumsum(axis=1) - shares * (edges[1:] - levels)[own_levels]
    last = (weights > 0).sum(axis=0)[:, None] * len(levels) - 1
    after: Ints = np.minimum(np.column_stack([(ranks < level).sum(axis=1) for level in levels]), last)
    rows, ends = np.arange(n_rows)[:, None], np.stack([np.maximum(after - 1, 0), after])
    (low, high), (start, stop) = atoms[rows, order[rows, ends]], ranks[rows, ends]
    return np.asarray(
        low + (high - low) * ((levels - start) / np.where(stop > start, stop - start, 1)).clip(0, 1)
    )


@dataclass(frozen=True)
class Stacker:
    """A linear correction of the trimmed mean, fitted for the pinball loss."""

    shared: Floats
    """The coefficients of `shared_terms`, for all the levels."""
    by_level: Floats
    """`(Q, 2)` those of `level_terms`."""
    non_negative: bool

    def predict(self, forecasts: Floats, start: Floats, levels: Floats, unit: float) -> Floats:
        values = start + np.tensordot(self.shared, shared_terms(forecasts, start, levels, unit), 1)
        values += level_terms(start, unit) @ self.by_level.T
        return np.maximum(values, 0) if self.non_negative else values


def shared_terms(forecasts: Floats, start: Floats, levels: Floats, unit: float) -> Floats:
    """`(2 K + 2, n, Q)`: how each model's centre and shape differ from `start`; its own shape; a constant."""
    middle = slice(at := middle_of(levels), at + 1)
    gaps = np.nan_to_num(forecasts - start)
    centres = np.broadcast_to(gaps[..., middle], gaps.shape)
    return np.concatenate([centres, gaps - centres, [start - start[:, middle], np.full(start.shape, unit)]])


def level_terms(start: Floats, unit: float) -> Floats:
    """`(n, 2)`: the width of `start`, and a constant."""
    return np.column_stack([width_of(start), np.full(len(start), unit)])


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
        weights[weights < _NEGLIGIBLE_WEIGHT] = 0
        return np.asarray(weights / weights.sum(axis=0))

    def predict(self, forecasts: Floats, levels: Floats) -> dict[str, Floats]:
        """Each learner's `(n, Q)`. Every row needs some model."""
        weights = self.weights(forecasts)
        forecasts = np.where(weights[..., None] > 0, forecasts, np.nan)
        outputs = {
            TRIMMED_MEAN: trimmed_mean(forecasts, weights),
            LINEAR_POOL: linear_pool(forecasts, weights, levels),
        }
        if self.stacker is not None:
            outputs[STACKER] = np.sort(
                self.stacker.predict(forecasts, outputs[TRIMMED_MEAN], levels, self.unit)
            )
        return outputs


def mixed(outputs: Mapping[str, Floats], weights: Mapping[str, float]) -> Floats:
    """The learners' weighted mean. Sorted, so that not even rounding makes two levels cross."""
    return np.sort(np.average(list(outputs.values()), axis=0, weights=[weights[name] for name in outputs]))
