"""S1: centred kernel alignment between models (equations 1 and 2), exactly and by two estimators.

A model's kernel is `exp(−d² / 2m)` on its rows of predictions, m being their median squared distance.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations_with_replacement
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.settings.ensemble import Estimator
from corestack_cli.methods.numerics.moments import cosines

SAMPLED_ROWS = 4096
"""The block estimator's error depends on the rows it sees and not on N, so it never looks at more."""

_BANDWIDTH_BLOCKS = 4
_FEWEST_UNBIASED_ROWS = 8
_WORKING_VALUES = 2**23
_DIRECT_WIDTH = 3


def cka_matrix(
    predictions: Floats, estimator: Estimator = "block", seed: int = 0, models: Sequence[int] | None = None
) -> Floats:
    """The `(K, K)` alignments of `(K, n, C)` predictions, or just the rows and columns `models` of it.

    A constant model has no kernel to align: it gets 1 with other constant models, and 0 with the rest.
    """
    chosen = [predictions[model] for model in (range(len(predictions)) if models is None else models)]
    rng = np.random.default_rng(seed)
    if estimator == "nystrom":
        products = _nystrom_products(chosen, rng)
    elif estimator == "exact" or predictions.shape[1] < _FEWEST_UNBIASED_ROWS:
        products = _exact_products(chosen, rng)
    else:
        products = np.zeros((len(chosen), len(chosen)))
        for kernels in centred_kernels(chosen, random_blocks(predictions, rng)):
            products += kernels @ kernels.T
    return alignments(products)


def alignments(products: Floats) -> Floats:
    """Inner products as cosines from 0 to 1, in which all vectors of no length count as the same."""
    constant = np.diag(products) <= 0
    matrix = np.maximum(cosines(products), np.outer(constant, constant))
    np.fill_diagonal(matrix, 1)
    return np.asarray(matrix)


def random_blocks(predictions: Floats, rng: np.random.Generator) -> list[Ints]:
    """Rows from all over the pool, in blocks of about 256; smaller for wide pools, to bound the memory."""
    n_models, n_rows, _ = predictions.shape
    size = min(max(2048 / math.sqrt(n_models), 64), 256)
    rows = rng.permutation(n_rows)[:SAMPLED_ROWS]
    return np.array_split(rows, max(round(len(rows) / size), 1))


def centred_kernels(models: Sequence[Floats], blocks: Sequence[Ints]) -> Iterator[Floats]:
    """For each block, a vector for each model, whose inner products are proportional to unbiased HSIC.

    It is the upper triangle of the U-centred kernel (Székely and Rizzo, 2014).
    """
    kernels = [_Kernel.fit(model, blocks[:_BANDWIDTH_BLOCKS]) for model in models]
    for rows in blocks:
        size, upper = len(rows), _upper_triangle(len(rows))
        vectors = np.empty((len(models), len(upper)), np.float32)
        for vector, model, kernel in zip(vectors, models, kernels, strict=True):
            points = kernel.points(model[rows])
            values = _gaussian_less_one(points, points)
            sums = values.sum(axis=1)
            offsets = sums / (size - 2) - sums.sum() / (2 * (size - 1) * (size - 2))
            values -= offsets
            values -= offsets[:, None]
            values.take(upper, out=vector, mode="clip")
        yield vectors


@dataclass(frozen=True)
class _Kernel:
    origin: Floats
    bandwidth: float
    """√(2m)."""

    @classmethod
    def fit(cls, model: Floats, blocks: Sequence[Ints]) -> Self:
        """m is the median over the pairs within `blocks`, or over those that differ if most do not."""
        origin = model[blocks[0][0]].astype(np.float64)
        centred = (model[rows] - origin for rows in blocks)
        pairs = np.concatenate([_squared_distances(x, x).take(_upper_triangle(len(x))) for x in centred])
        if 2 * np.count_nonzero(pairs) < len(pairs):
            pairs = pairs[pairs > 0]
        return cls(origin, math.sqrt(2 * np.median(pairs, overwrite_input=True)) if len(pairs) else 1.0)

    def points(self, rows: Floats) -> Floats:
        return (rows - self.origin) / self.bandwidth


def _squared_distances(left: Floats, right: Floats) -> Floats:
    if left.shape[1] <= _DIRECT_WIDTH:
        distances = np.zeros((len(left), len(right)))
        for left_column, right_column in zip(left.T, right.T, strict=True):
            gaps = left_column[:, None] - right_column
            distances += np.square(gaps, out=gaps)
        return distances
    norms = np.einsum("nc,nc->n", left, left)[:, None] + np.einsum("nc,nc->n", right, right)
    distances = left @ right.T
    distances *= -2
    distances += norms
    # Equal rows must be at exactly zero, or rounding would pass for the bandwidth of a hard classifier.
    distances[distances < 1e-14 * norms] = 0
    return distances


def _gaussian_less_one(left: Floats, right: Floats) -> Floats:
    """Centring cancels the 1, and without it a constant model's kernel is exactly zero."""
    # Past 80 the kernel is a subnormal float32, which is slow and counts for nothing.
    values = np.minimum(_squared_distances(left, right), 80).astype(np.float32)
    np.exp(np.negative(values, out=values), out=values)
    values -= 1
    return values


@lru_cache(maxsize=2)
def _small_upper_triangle(size: int) -> Ints:
    return np.flatnonzero(~np.tri(size, dtype=bool))


def _upper_triangle(size: int) -> Ints:
    """Flat indices of the pairs of distinct rows. Only those of a block are worth keeping."""
    return (_small_upper_triangle if size < 512 else _small_upper_triangle.__wrapped__)(size)


def _fit_kernels(models: Sequence[Floats], rng: np.random.Generator) -> list[_Kernel]:
    rows = rng.permutation(len(models[0]))[:SAMPLED_ROWS]
    return [_Kernel.fit(model, [rows]) for model in models]


def _exact_products(models: Sequence[Floats], rng: np.random.Generator) -> Floats:
    """`tr(KHLH) = Σ K∘L − (2/n) K1·L1 + (1ᵀK1)(1ᵀL1) / n²`, a strip of rows at a time."""
    n_models, n_rows = len(models), len(models[0])
    points = [kernel.points(model) for kernel, model in zip(_fit_kernels(models, rng), models, strict=True)]
    products, sums = np.zeros((n_models, n_models)), np.empty((n_models, n_rows))
    step = max(_WORKING_VALUES // (n_models * n_rows), 1)
    for start in range(0, n_rows, step):
        rows = slice(start, start + step)
        strips = np.stack([_gaussian_less_one(each[rows], each) for each in points], dtype=np.float64)
        sums[:, rows] = strips.sum(axis=2)
        flat = strips.reshape(n_models, -1)
        products += flat @ flat.T
    totals = sums.sum(axis=1)
    return np.asarray(products - 2 / n_rows * (sums @ sums.T) + np.outer(totals, totals) / n_rows**2)


def _nystrom_products(models: Sequence[Floats], rng: np.random.Generator) -> Floats:
    """`‖ΦₖᵀΦₗ‖²` for the centred features Φ of ⌈√n⌉ landmarks, for one pair of groups of models at a time."""
    n_models, n_rows = len(models), len(models[0])
    kernels = _fit_kernels(models, rng)
    rank = math.ceil(math.sqrt(n_rows))
    landmarks = rng.choice(n_rows, rank, replace=False)

    def features(group: Ints) -> Floats:
        return np.hstack([_nystrom_features(kernels[k].points(models[k]), landmarks) for k in group])

    per_group = max(_WORKING_VALUES // (rank * n_rows), 1)
    groups = np.array_split(np.arange(n_models), math.ceil(n_models / per_group))
    products = np.empty((n_models, n_models))
    for first, second in combinations_with_replacement(groups, 2):
        left = features(first)
        covariances = left.T @ (left if first is second else features(second))
        squares = np.square(covariances).reshape(len(first), rank, len(second), rank).sum(axis=(1, 3))
        products[np.ix_(first, second)], products[np.ix_(second, first)] = squares, squares.T
    return products


def _nystrom_features(points: Floats, landmarks: Ints) -> Floats:
    to_landmarks = np.exp(-_squared_distances(points, points[landmarks]))
    eigenvalues, vectors = np.linalg.eigh(to_landmarks[landmarks])
    roots = np.sqrt(np.where(eigenvalues > 1e-10 * eigenvalues[-1], eigenvalues, np.inf))
    return np.asarray((to_landmarks - to_landmarks.mean(axis=0)) @ (vectors / roots))
