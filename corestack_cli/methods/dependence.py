"""Testing whether errors cluster by a column's values, or follow its order in time.

Errors also vary with ordinary features, and with the label. So a test asks for more than significance: the
likeness must be strong, must not be a smooth trend, and must not come from the label alone.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from statistics import NormalDist
from typing import Literal

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.methods.folds import BLENDER_FOLDS, consecutive, latest_in_group, time_folds
from corestack_cli.methods.table import Sample

_FALSE_ALARMS = 0.001
"""The chance that any of the candidates passes a test by luck."""
_LEAST_Z_OF_ROW_DATES = 2.5
"""Dates that name or sort the rows are few, and are likely to be time."""
_FEWEST_GROUPS = 10
_FEWEST_TIMES = 20
_MOSTLY = 0.8
_COMMON_CLASS = 0.1
_LEAST_SERIAL_CORRELATION = 0.1
_TREND_DEGREE = 4
_STEPS = (1, 8, 64)
"""Noisy labels hide a slow drift between single times, but not between runs of this many."""
_TARGET_STRATA = 20
_DIRECTIONS = 3


@dataclass(frozen=True)
class _Cutoffs:
    """What a column must show to be taken for groups."""

    correlation: float
    """The least, between the errors of two rows of a group."""
    over_groups: float
    """Also this over the number of groups, as a column of few values is likely a plain category."""
    extra_variance: float
    """The least share by which the groups must raise the variance of a mean."""
    smoothness: float
    """The most of the correlation that may reach to the next value."""


_USUAL = _Cutoffs(correlation=0.05, over_groups=4, extra_variance=0.2, smoothness=0.5)
_DOUBTFUL = _Cutoffs(correlation=0.5, over_groups=12, extra_variance=0.8, smoothness=0.25)


@dataclass(frozen=True)
class Errors:
    """What the models leave unexplained in some rows. Without models, that is the whole label."""

    values: Floats
    """`(n, d)`, centred."""
    labels: Ints
    """The rank of each row's label among the distinct ones."""
    strata: Ints
    """The class, or a band of the target."""
    has_models: bool

    @classmethod
    def of_values(cls, targets: Floats, predicted: Floats | None) -> "Errors":
        errors = targets if predicted is None else targets - predicted
        clipped = np.clip(errors, *np.quantile(errors, [0.01, 0.99]))
        edges = np.quantile(targets, np.arange(1, _TARGET_STRATA) / _TARGET_STRATA)
        strata = consecutive(np.digitize(targets, edges))
        scaled = (clipped - clipped.mean()) / (np.ptp(clipped) or 1)
        return cls(scaled[:, None], consecutive(targets), strata, predicted is not None)

    @classmethod
    def of_classes(cls, labels: Array, predicted: Floats | None) -> "Errors":
        """`labels` are `(n,)` classes or `(n, C)` marks. A few random directions stand for many classes."""
        width = int(labels.max()) + 1 if labels.ndim == 1 else labels.shape[1]
        width = width if predicted is None else predicted.shape[1]
        directions = np.linalg.qr(np.random.default_rng(0).normal(size=(width, _DIRECTIONS)))[0]
        truth = directions[labels] if labels.ndim == 1 else labels @ directions
        errors = truth if predicted is None else truth - predicted @ directions
        strata = consecutive(labels if labels.ndim == 1 else truth[:, 0].round(9))
        return cls(errors - errors.mean(axis=0), strata, strata, predicted is not None)

    @cached_property
    def beyond_label(self) -> Floats:
        """Less the mean error of the rows with such a label."""
        means = _sums(self.values, self.strata) / np.bincount(self.strata)[:, None]
        return np.asarray(self.values - means[self.strata])

    @property
    def views(self) -> tuple[Floats, ...]:
        """With and without the label's part. Rows sorted by label have like errors for that reason alone."""
        return (self.values, self.beyond_label) if self.has_models else (self.values,)


@dataclass(frozen=True)
class Candidate:
    """A column, in the same rows as the errors."""

    name: str
    kind: Literal["text", "date", "count", "whole", "real"]
    """A count is whole numbers that are mostly one step apart."""
    codes: Ints
    """The rank of each row's value. Each empty cell has its own."""

    @property
    def is_in_runs(self) -> bool:
        """Whether the rows of one value mostly lie together, as a patient's do and a feature's do not."""
        repeats = len(self.codes) - self.codes.max() - 1
        return bool((np.diff(self.codes) == 0).sum() > _MOSTLY * repeats)

    @property
    def is_sorted(self) -> bool:
        """Either way up, and perhaps one series after another."""
        steps = np.sign(np.diff(self.codes))
        return bool(abs(steps.sum()) > _MOSTLY * np.abs(steps).sum())


def least_z(candidates: int) -> float:
    return NormalDist().inv_cdf(1 - _FALSE_ALARMS / max(candidates, 1))


def clustering(errors: Errors, column: Candidate, z: float, sampled: float) -> float:
    """How strongly the errors cluster by the column, or 0. `sampled` is these rows' share of all."""
    codes = column.codes
    sizes = np.bincount(codes).astype(np.float64)
    sizes = sizes[sizes > 1]
    pairs, n_groups = float(sizes @ (sizes - 1)), float(sizes.sum() ** 2 / (sizes @ sizes or 1))
    if round(n_groups) < _FEWEST_GROUPS:
        return 0.0
    # Labels vary with many a feature, and so do errors with a measurement.
    is_doubtful = not column.is_in_runs and (not errors.has_models or column.kind == "real")
    cutoffs = _DOUBTFUL if is_doubtful else _USUAL
    mates = pairs / len(codes) / sampled
    least = max(cutoffs.correlation, cutoffs.over_groups / n_groups, cutoffs.extra_variance / mates)

    def clusters(values: Floats) -> bool:
        return _within(values, codes) >= least and _within_z(values, codes, n_groups) >= z

    def is_smooth(values: Floats) -> bool:
        """Whether the next value's rows are nearly as alike as a value's own, as with a price."""
        return _between(values, codes) > cutoffs.smoothness * _within(values, codes)

    if not clusters(errors.values) or _restates_label(errors, codes):
        return 0.0
    # Groups that were numbered class by class look smooth until the label is taken out.
    may_be_smooth = column.kind != "text" and not column.is_in_runs
    if may_be_smooth and all(is_smooth(view) or not clusters(view) for view in errors.views):
        return 0.0
    return _within(errors.values, codes) * float(np.sqrt(pairs))


def dated_drift(errors: Errors, column: Candidate, is_id: bool, z: float) -> float:
    """How strongly the errors follow the column's dates, or 0.

    A date that neither names nor sorts the rows may be a feature, like a birth date, so its trend is ignored.
    """
    if not (is_id or column.is_sorted):
        return _drift_beyond_trend(errors, column.codes, z)
    strongest = max(min(_serial_z(view, column.codes // step) for view in errors.views) for step in _STEPS)
    return strongest if strongest >= _LEAST_Z_OF_ROW_DATES else 0.0


def counted_drift(errors: Errors, codes: Ints, z: float) -> float:
    """The same for a count. Most are features, so single rows must show it, beyond any trend."""
    if codes.max() < _FEWEST_TIMES or not errors.has_models or _sorts_classes(errors, codes):
        return 0.0
    if any(_between(_without_trend(view, codes), codes) < _LEAST_SERIAL_CORRELATION for view in errors.views):
        return 0.0
    return _drift_beyond_trend(errors, codes, z)


def groups_outlast(times: Array, groups: Ints) -> bool:
    """Whether most groups go on to the end, as the series of a panel do. No cut in time keeps those whole."""
    return bool(np.median(latest_in_group(times, groups)) >= np.quantile(times, 0.9, method="lower"))


def design_effect(sample: Sample) -> float:
    """How many rows are worth one independent row: the mean error's variance by groups over that by rows."""
    errors = sample.targets - sample.table.predictions.mean(axis=0)
    weighted = (errors - np.average(errors, axis=0, weights=sample.weights)) * sample.weights[:, None]
    by_rows = np.square(weighted).sum()
    return max(float(np.square(_sums(weighted, sample.groups)).sum() / by_rows), 1.0) if by_rows else 1.0


def _drift_beyond_trend(errors: Errors, codes: Ints, z: float) -> float:
    if codes.max() < _FEWEST_TIMES:
        return 0.0
    weakest = min(_serial_z(_without_trend(view, codes), codes) for view in errors.views)
    return weakest if weakest >= z else 0.0


def _serial_z(values: Floats, codes: Ints) -> float:
    """The z-score of the likeness of each time's errors to the next time's, or 0 if it is too weak."""
    sums = _sums(values, codes) / np.sqrt(np.bincount(codes))[:, None]
    products = (sums[1:] * sums[:-1]).sum(axis=1)
    if codes.max() < _FEWEST_TIMES or products.sum() <= _LEAST_SERIAL_CORRELATION * np.square(sums).sum():
        return 0.0
    return float(products.sum() / np.linalg.norm(products))


def _within(values: Floats, codes: Ints) -> float:
    """The correlation of a row with another of its code. Each row counts once, so no big group decides."""
    mates, squares = np.bincount(codes)[codes] - 1, np.square(values).sum(axis=1)
    products = (values * _sums(values, codes)[codes]).sum(axis=1) - squares
    return float((products[mates > 0] / mates[mates > 0]).mean() / (squares.mean() or 1))


def _between(values: Floats, codes: Ints) -> float:
    """The correlation of two rows with consecutive codes."""
    sizes, sums = np.bincount(codes).astype(np.float64), _sums(values, codes)
    products = (sums[1:] * sums[:-1]).sum()
    return float(products / (sizes[1:] @ sizes[:-1]) / (np.square(values).sum() / len(codes) or 1))


def _within_z(values: Floats, codes: Ints, n_groups: float) -> float:
    """The z-score of Σ eᵢ·eⱼ over the pairs that share a code.

    Its variance is taken as Σ (eᵢ·eⱼ)², which holds for rare classes and uneven noise too. Few groups skew
    the sum like a χ², which the Wilson–Hilferty cube root undoes.
    """
    total = np.square(_sums(values, codes)).sum() - np.square(values).sum()
    variance = 0.0
    for first, second in combinations_with_replacement(range(values.shape[1]), 2):
        products = values[:, first] * values[:, second]
        over_pairs = np.square(np.bincount(codes, products)).sum() - products @ products
        variance += over_pairs * (2 if first == second else 4)
    if variance <= 0:
        return 0.0
    return float((np.cbrt(1 + total * np.sqrt(2 / n_groups / variance)) - 1) * np.sqrt(4.5 * n_groups))


def _restates_label(errors: Errors, codes: Ints) -> bool:
    """Whether the codes are the class by another name, a set of classes, or bands of the target."""
    order = np.lexsort((codes, errors.labels))
    new_code, new_label = np.diff(codes[order]) != 0, np.diff(errors.labels[order]) != 0
    n_codes, n_strata = int(codes.max()) + 1, int(errors.strata.max()) + 1
    # A label that belongs to the group, as a diagnosis does to a patient, restates the codes instead.
    belongs_to_group = n_codes > n_strata and (new_code | new_label).sum() < n_codes
    return bool(new_code.sum() < max(n_codes, n_strata) and not belongs_to_group)


def _sorts_classes(errors: Errors, codes: Ints) -> bool:
    """Whether, in this order, a whole fold would lack a common class."""
    folds = time_folds(codes, BLENDER_FOLDS)
    common = np.flatnonzero(np.bincount(errors.strata) > _COMMON_CLASS * len(codes))
    return any(len(np.unique(folds[errors.strata == one])) <= folds.max() for one in common)


def _without_trend(values: Floats, codes: Ints) -> Floats:
    basis = np.polynomial.legendre.legvander(2 * codes / codes.max() - 1, _TREND_DEGREE)
    return np.asarray(values - basis @ np.linalg.lstsq(basis.T @ basis, basis.T @ values)[0])


def _sums(values: Floats, codes: Ints) -> Floats:
    return np.stack([np.bincount(codes, column) for column in values.T], axis=1)
