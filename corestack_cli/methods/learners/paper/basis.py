"""Fitting the columns that the published learners regress on, and the penalty that they share."""

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.forward.aggregators import (
    CLASS_AGGREGATORS,
    PROTOTYPE_AGGREGATORS,
    REGRESSION_AGGREGATORS,
    aggregate,
)
from corestack_cli.methods.forward.paper import MetaFeatures, PaperBasis, TargetUnits, flat
from corestack_cli.methods.learners.paper.gate import fit_gate
from corestack_cli.methods.learners.spectrum import spectrum_of
from corestack_cli.methods.numerics.least_squares import NormalEquations, cross_validated_penalty
from corestack_cli.methods.numerics.moments import Standardiser
from corestack_cli.methods.numerics.probabilities import FLOOR
from corestack_cli.methods.table import Sample


def fit_basis(sample: Sample, seed: int, *, gated: bool = True, spectral: bool = True) -> PaperBasis:
    """The gate and λ*, or in their place the prototype's fixed aggregators and its search for λ."""
    units = _fit_units(sample)
    predictions, targets = units.predictions(sample.table), scaled_targets(units, sample)
    names: tuple[str, ...] = REGRESSION_AGGREGATORS if sample.table.is_regression else CLASS_AGGREGATORS
    names = names if gated else PROTOTYPE_AGGREGATORS
    best = _best_model(sample)
    aggregators = aggregate(predictions, names, best)
    weights = np.repeat(sample.weights, targets.shape[1])

    gate, mean_attention = None, {}
    if gated:
        gate = fit_gate(predictions, aggregators, targets, sample.weights, sample.groups, seed)
        attention = gate.attention(predictions)
        aggregators *= attention
        for name, shares in zip(names, flat(attention), strict=True):
            mean_attention[name] = float(shares @ weights / weights.sum())

    columns = flat(np.concatenate([predictions, aggregators]))
    standardiser = Standardiser.fit(columns, weights)
    if spectral:
        penalty = spectrum_of(predictions).lambda_star
    else:
        groups = np.repeat(sample.groups, targets.shape[1])
        standardiser(columns, out=columns)
        penalty = cross_validated_penalty(columns, targets.ravel(), weights, groups, seed)
    return PaperBasis(units, names, best, gate, standardiser, penalty, mean_attention)


def scaled_targets(units: TargetUnits, sample: Sample) -> Floats:
    """`(n, m)`: one-hot for classes."""
    if sample.table.is_regression:
        return (sample.targets.astype(np.float64) - units.origin) / units.unit
    return sample.targets.astype(np.float32)


def normal_equations(features: MetaFeatures, sample: Sample) -> NormalEquations:
    weights = np.repeat(sample.weights, features.columns.shape[2])
    return NormalEquations.of(flat(features.columns), scaled_targets(features.units, sample).ravel(), weights)


def _fit_units(sample: Sample) -> TargetUnits:
    if not sample.table.is_regression:
        return TargetUnits()
    offsets = sample.labels.astype(np.float64) - sample.labels[0]
    shift = np.average(offsets, weights=sample.weights)
    spread = np.sqrt(np.average((offsets - shift) ** 2, weights=sample.weights))
    return TargetUnits(float(sample.labels[0] + shift), float(spread or abs(sample.labels[0]) or 1))


def _best_model(sample: Sample) -> int:
    """k* of equation 3, by log loss. Regression has no aggregator that needs it."""
    if sample.table.is_regression:
        return 0
    of_truth = sample.at_labels(sample.table.predictions)
    return int(np.argmax(np.log(of_truth + FLOOR) @ sample.weights))
