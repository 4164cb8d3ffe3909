"""The terms of the simple stacker, and its loss as a least-squares problem near a given prediction."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from corestack_cli.core.arrays import Bools, Floats, Ints
from corestack_cli.methods.forward.pooling import Candidates
from corestack_cli.methods.learners.classes.pooling import fit_log_linear, fit_tilts
from corestack_cli.methods.learners.regression.basis import usable_models
from corestack_cli.methods.learners.regression.solvers import simplex_least_squares
from corestack_cli.methods.metrics.confusion import sum_by
from corestack_cli.methods.numerics.likelihood import Truth
from corestack_cli.methods.numerics.logit import by_row, combine
from corestack_cli.methods.simple_stacker.subsets import Subsets
from corestack_cli.methods.standardising import TargetScales
from corestack_cli.methods.table import Sample

RIDGE = 2.0
"""The precision of each coefficient. Without it, models are chosen for differences that cannot be fitted."""

_SOFT_FLOOR = 0.02
_LEAST_PROBABILITY = 1e-12
_VALUES_AT_ONCE = 2**20
_MOST_TARGET_SETS = 16
_LEAST_ERROR = 1e-4
"""Of the labels' spread. Below it, rounding would choose the models."""


class Terms(Protocol):
    """`rows` are the sample's. Predictions are `(n, m)`, for all of them unless `rows` are given."""

    def first_guess(self, models: Sequence[int]) -> Floats:
        """A sound blend of these models."""
        ...

    def subsets(self, near: Floats, aim: Floats, rows: Ints) -> Subsets:
        """For predicting `aim`, with the loss taken as quadratic about `near`."""
        ...

    def losses(self, near: Floats) -> Floats:
        """`(G,)` the whole loss of each problem, in the units of its residual."""
        ...

    def predict(self, models: Sequence[int], coefficients: Floats, rows: Ints | slice) -> Floats: ...


def terms_of(sample: Sample) -> Terms:
    return ValueTerms.of(sample) if sample.table.is_regression else ClassTerms.of(sample)


@dataclass(frozen=True)
class ClassTerms:
    """softmax(Σ w_k log p_k + Σ v_k log(p_k + 0.02) + tilts).

    The second term sees only the likely candidates, so it finds the worth of a model whose tails are wrong.
    """

    terms: Floats
    """`(K, 2, m, n)`."""
    tilts: Floats
    truth: Truth

    @classmethod
    def of(cls, sample: Sample) -> Self:
        candidates = Candidates.of(sample.table, fit_tilts(sample))
        terms = np.stack([candidates.logs, candidates.probabilities], axis=1)
        terms[:, 1] += _SOFT_FLOOR
        np.log(terms[:, 1], out=terms[:, 1])
        return cls(terms, candidates.tilts, Truth.of(sample))

    def first_guess(self, models: Sequence[int]) -> Floats:
        logs = self.terms[list(models), 0]
        return by_row(fit_log_linear(logs, self.tilts, self.truth).logits(logs, self.tilts))

    def subsets(self, near: Floats, aim: Floats, rows: Ints) -> Subsets:
        """One Newton step. The residual of imitating `near` itself is then the divergence from it."""
        n_models, width, n_candidates, n_rows = self.terms.shape
        own, size = self.terms.reshape(-1, n_candidates, n_rows), n_models * width + len(self.tilts) + 1
        products, step = np.zeros((size, size)), max(size, _VALUES_AT_ONCE // (size * n_candidates))
        for part in np.split(rows, range(step, len(rows), step)):
            chances = np.maximum(near[part].T, _LEAST_PROBABILITY)
            logits = np.log(chances) + aim[part].T / chances
            values = np.concatenate([own[..., part], self.tilts[..., part], logits[None]])
            values -= np.einsum("pmn,mn->pn", values, chances)[:, None]
            values *= np.sqrt(chances * self.truth.weights[part])
            products += values.reshape(size, -1) @ values.reshape(size, -1).T
        return Subsets(products[None], n_models, width)

    def losses(self, near: Floats) -> Floats:
        likelihoods = near[np.arange(len(near)), self.truth.labels]
        return np.array([-self.truth.weights @ np.log(np.maximum(likelihoods, _LEAST_PROBABILITY))])

    def predict(self, models: Sequence[int], coefficients: Floats, rows: Ints | slice) -> Floats:
        terms = [*(self.terms[model][..., rows] for model in models), self.tilts[..., rows]]
        return by_row(combine(coefficients[0], np.concatenate(terms)))


@dataclass(frozen=True)
class ValueTerms:
    """Σ w_k p_k + b. Each target has coefficients of its own, or of many targets each set of them."""

    sample: Sample
    """With the targets on one scale."""
    scales: TargetScales
    sets: Ints
    """`(n,)` the problem that each row is in."""
    centre: float
    spread: float
    """Of the labels. It is the intercept's term."""

    @classmethod
    def of(cls, sample: Sample) -> Self:
        scales, table = TargetScales.of(sample), sample.table
        sets = table.candidate_classes[:, 0] * min(table.n_targets, _MOST_TARGET_SETS) // table.n_targets
        scaled = scales.of_sample(sample)
        return cls(scaled, scales, sets, float(scaled.labels.mean()), float(scaled.labels.std()) or 1.0)

    def first_guess(self, models: Sequence[int]) -> Floats:
        errors = self.sample.table.predictions[list(models), :, 0] - self.sample.labels
        shares = np.append(simplex_least_squares(errors, self.sample.weights).coefficients, 0)
        return self.predict(models, np.tile(shares, (self.sets.max() + 1, 1)), slice(None))

    def subsets(self, near: Floats, aim: Floats, rows: Ints) -> Subsets:
        """Errors are in units of those of `near`."""
        table, weights = self.sample.table, self.sample.weights
        near, aim = (self.scales.of_rows(values, table)[:, 0] for values in (near, aim))
        problems, models = [], np.arange(len(table.predictions))
        for index in range(self.sets.max() + 1):
            whole, own = self.sets == index, rows[self.sets[rows] == index]
            variance = np.average((near - self.sample.labels)[whole] ** 2, weights=weights[whole])
            values = np.vstack([self._terms(models, own), aim[own] - self.centre])
            values /= max(np.sqrt(variance), _LEAST_ERROR * self.spread)
            problems.append(products := (values * weights[own]) @ values.T)
            # The learners leave out a model that has diverged, so it must be of no use here either.
            products[models, models] *= np.where(self._has_diverged(whole), 1e6, 1)
        return Subsets(np.array(problems), len(models), 1)

    def losses(self, near: Floats) -> Floats:
        """A small residual over the rows' weight is the relative change in the RMSE."""
        return sum_by(self.sets, self.sample.weights, 0)

    def predict(self, models: Sequence[int], coefficients: Floats, rows: Ints | slice) -> Floats:
        values = np.einsum("nk,kn->n", coefficients[self.sets[rows]], self._terms(models, rows)) + self.centre
        return self.scales.restore(values[:, None], self.sample.table.select(models[:1]).take(rows))

    def _terms(self, models: Sequence[int] | Ints, rows: Ints | slice) -> Floats:
        values = self.sample.table.predictions[np.array(models), :, 0][:, rows] - self.centre
        return np.vstack([values, np.full(values.shape[1], self.spread)])

    def _has_diverged(self, rows: Bools) -> Bools:
        sample = self.sample
        labels, errors = sample.labels[rows], sample.table.predictions[:, rows, 0] - sample.labels[rows]
        usable = usable_models(errors, labels - labels.mean(), sample.weights[rows])
        return ~np.isin(np.arange(len(errors)), usable)
