"""Learners whose coefficients are the same for every target, and so rest on all the targets' rows."""

from collections.abc import Sequence
from functools import reduce

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.forward.regression import Features, Simplex
from corestack_cli.methods.learners.regression.solvers import GroupRidge, simplex_least_squares, trusting
from corestack_cli.methods.table import Sample


def fit_shared(kind: type[Simplex], targets: Sequence[tuple[Features, Sample]]) -> list[Simplex]:
    """`kind` is `Simplex` or `Linear`. Each target's errors count in units of its own noise."""
    models: Ints = reduce(np.intersect1d, (features.basis.order for features, _ in targets))
    if not len(models):
        return []
    places = [(features.basis.order == models[:, None]).argmax(axis=1) for features, _ in targets]
    errors = np.hstack([_errors(*target)[own] for target, own in zip(targets, places, strict=True)])
    weights = np.concatenate([trusting(sample.weights, 1 / features.spread) for features, sample in targets])
    shares = simplex_least_squares(errors, weights).coefficients
    correction: Floats = np.zeros(len(models))
    if kind.groups:
        ridge = GroupRidge.of(errors - shares @ errors, np.zeros(len(models), np.intp), weights)
        correction = ridge.solve(-shares @ errors).coefficients
        # Summing to 0, it does not depend on which consensus the deviations are from.
        correction -= correction.sum() * shares

    def placed(coefficients: Floats, features: Features, own: Ints) -> Floats:
        return np.asarray(np.bincount(own, coefficients, len(features.values)), np.float64)

    return [
        kind(placed(shares, features, own), placed(correction, features, own), None)
        for (features, _), own in zip(targets, places, strict=True)
    ]


def _errors(features: Features, sample: Sample) -> Floats:
    return (features.values - features.basis.standardise(sample.labels)) / features.basis.mean_noise
