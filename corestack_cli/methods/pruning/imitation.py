"""How well the simple stacker reproduces the blend of all the models from any few of them.

The blend's output has far less noise than the labels, so it ranks sets of models that the labels cannot.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.numerics.newton import TOLERANCE
from corestack_cli.methods.pruning.selection import Selection
from corestack_cli.methods.recipes import RECIPES
from corestack_cli.methods.simple_stacker.metric_sample import MetricSample
from corestack_cli.methods.simple_stacker.subsets import Subsets
from corestack_cli.methods.simple_stacker.terms import RIDGE, Terms, terms_of
from corestack_cli.methods.table import Sample

_LOG_LOSS_TOLERANCE, _RMSE_TOLERANCE = 0.002, 0.003
"""The share of the loss that fewer models may cost."""
_MOST_BLENDED = 64


@dataclass(frozen=True)
class Imitation:
    for_metric: MetricSample
    terms: Terms
    subsets: Subsets
    tolerances: Floats

    @classmethod
    def of(cls, for_metric: MetricSample, best_first: Sequence[int], seed: int) -> Self:
        """`best_first` are the models to blend."""
        sample, terms = for_metric.fitted, terms_of(for_metric.fitted)
        blended = _blended(sample.select(sorted(_promising(sample, terms, best_first))), seed)
        subsets = terms.subsets(blended, blended, np.arange(len(sample))).with_ridge(RIDGE)
        tolerance = _RMSE_TOLERANCE if sample.table.is_regression else _LOG_LOSS_TOLERANCE
        return cls(for_metric, terms, subsets, np.maximum(tolerance * terms.losses(blended), TOLERANCE))

    def loss(self, models: Sequence[int]) -> float:
        """By the user's metric, against the labels."""
        return self.for_metric.loss(
            self.terms.predict(models, self.subsets.coefficients(models), slice(None))
        )


def _blended(sample: Sample, seed: int) -> Floats:
    """The mean of the default learners, each fitted once."""
    family = RECIPES["auto"].family(sample.table.target, "rmse" if sample.table.is_regression else "log_loss")
    return np.asarray(np.mean(list(family.fit(sample, seed).predict(sample.table).values()), axis=0))


def _promising(sample: Sample, terms: Terms, best_first: Sequence[int]) -> Sequence[int]:
    """Of a wide pool, the best half, and then those that add most to them by the labels."""
    if len(best_first) <= _MOST_BLENDED:
        return best_first
    best = best_first[: _MOST_BLENDED // 2]
    subsets = terms.subsets(terms.first_guess(best), sample.targets, np.arange(len(sample))).with_ridge(RIDGE)
    selection = Selection.of(subsets, np.zeros(len(subsets.products)), best, best_first)
    return replace(selection, max_models=_MOST_BLENDED).filled(best)
