"""What each model is worth: the simple stacker's cross-fitted loss with it and without it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.blending.steering import resampled_weights
from corestack_cli.methods.folds import BLENDER_FOLDS, independent_weights, training_mask
from corestack_cli.methods.simple_stacker.metric_sample import MetricSample
from corestack_cli.methods.simple_stacker.subsets import Subsets
from corestack_cli.methods.simple_stacker.terms import RIDGE, terms_of

_LEAST_PART = 0.15
_MOST_STAND_INS = 3


@dataclass(frozen=True)
class ModelWorth:
    saving: float
    """The loss without the model, less that with it."""
    standard_error: float
    stand_ins: list[int]
    """The retained models that make up most of its predictions, the largest part first."""


def worth_of_models(
    for_metric: MetricSample, folds: Ints, retained: Sequence[int], seed: int
) -> dict[int, ModelWorth]:
    """Each beside the `retained` ones. `folds` are of the rows. The only retained model has no entry."""
    sample, terms = for_metric.fitted, terms_of(for_metric.fitted)
    near, folds = terms.first_guess(retained), folds * BLENDER_FOLDS // (folds.max() + 1)
    present = np.unique(folds)
    rows = [np.flatnonzero(folds == fold) for fold in present]
    parts = [terms.subsets(near, sample.targets, own) for own in rows]
    trainings = [np.flatnonzero(training_mask(present, fold, sample.time_ordered)) for fold in present]
    fits = [(own, _joined(parts, used)) for own, used in zip(rows, trainings, strict=True) if len(used)]
    weights = [for_metric.scored.weights, *resampled_weights(for_metric.scored, seed)]

    def losses(models: Sequence[int]) -> Floats:
        values = near.copy()
        for own, subsets in fits:
            values[own] = terms.predict(models, subsets.coefficients(models), own)
        return np.array(list(map(for_metric.scorer(values), weights)))

    # Rows that follow each other in time are worth fewer than they number, which resampling does not see.
    dependence = independent_weights(weights[0]).sum() / weights[0].sum() if sample.time_ordered else 1.0
    as_it_is, whole, found = losses(retained), _joined(parts, range(len(parts))), {}
    for model in range(whole.n_models):
        if others := [other for other in retained if other != model]:
            savings = losses(others) - as_it_is if model in retained else as_it_is - losses([*others, model])
            error = float(savings[1:].std(ddof=1) * np.sqrt(dependence))
            found[model] = ModelWorth(float(savings[0]), error, _stand_ins(whole, model, others))
    return found


def _joined(parts: Sequence[Subsets], used: Iterable[int]) -> Subsets:
    return replace(parts[0], products=np.sum([parts[at].products for at in used], axis=0)).with_ridge(RIDGE)


def _stand_ins(subsets: Subsets, model: int, others: Sequence[int]) -> list[int]:
    parts = subsets.parts_in(model, others)
    largest = np.argsort(-parts, kind="stable")[:_MOST_STAND_INS]
    return [others[at] for at in largest if parts[at] >= _LEAST_PART]
