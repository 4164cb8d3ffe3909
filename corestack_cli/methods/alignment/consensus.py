"""Holding one model against the rest of its pool."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.alignment import limits
from corestack_cli.methods.alignment.agreement import Agreement, comparable, t_statistic
from corestack_cli.methods.alignment.gauges import ColumnKind, Gauge
from corestack_cli.methods.alignment.orders import ambiguous_classes, match_classes

Doubt = Literal[
    "shuffled",
    "low_agreement",
    "contrary",
    "undecided",
    "chance",
    "balance",
    "by_balance",
    "as_oof",
]


@dataclass(frozen=True)
class Fault:
    """A model, or one fold of it, that `gauge` puts right."""

    model: int
    fold: int | None
    gauge: Gauge
    unsure: tuple[int, ...] = ()
    """The classes whose place is ambiguous."""


@dataclass(frozen=True)
class Finding:
    """Something amiss that no gauge mends."""

    doubt: Doubt
    models: tuple[int, ...]
    certain: bool = False
    fold: int | None = None
    agreement: float = 0.0
    expected: float = 0.0


@dataclass(frozen=True)
class Diagnosis:
    faults: list[Fault]
    findings: list[Finding]
    unchecked: list[int]
    """The models that could not be checked."""


@dataclass(frozen=True)
class Cutoffs:
    """What a gauge must achieve before it is believed."""

    t: float
    gain: float
    """The least rise in the correlation of columns that move."""
    negated: float
    """The least agreement after a negation."""
    reordered: float
    """The least agreement after a change of order."""
    plainly_reordered: float
    """The same, when the columns that moved gain beyond what shifted inputs can explain."""


class Consensus:
    """The weighted mean of the models as they now stand, from which any one can be left out."""

    def __init__(self, predictions: Floats, scale: ColumnKind, weights: Floats) -> None:
        self._scale: ColumnKind = scale
        self.predictions = list(predictions)
        self.compared = [comparable(model, scale) for model in predictions]
        self.weights = np.zeros(len(predictions))
        self._total = np.zeros(self.compared[0].shape)
        for model, weight in enumerate(weights):
            self.weigh(model, weight)

    def weigh(self, model: int, weight: float) -> None:
        if weight != self.weights[model]:
            self._total += (weight - self.weights[model]) * self.compared[model]
            self.weights[model] = weight

    def replace(self, model: int, predictions: Floats) -> None:
        weight = self.weights[model]
        self.weigh(model, 0)
        self.predictions[model], self.compared[model] = predictions, comparable(predictions, self._scale)
        self.weigh(model, weight)

    def without(self, model: int) -> Floats | None:
        """`None` when no other model has weight."""
        weight = self.weights[model]
        if np.count_nonzero(self.weights) <= (weight > 0):
            return None
        others = self._total - weight * self.compared[model]
        mean: Floats = (others / (self.weights.sum() - weight)).astype(np.float32)
        return mean


def best_gauge(compared: Floats, reference: Floats, scale: ColumnKind, cutoffs: Cutoffs) -> Gauge | None:
    """The gauge that brings a model's `comparable` values into line with the reference, if one is needed."""
    columns = 2 if scale == "binary" else compared.shape[1]
    before = Agreement.between(compared, reference)
    if scale in ("binary", "values"):
        if before.value < 0:
            # A flipped fold is squeezed into one end of its model's ranks.
            before = Agreement.between(comparable(compared, scale), reference)
        is_negated = -before.value >= cutoffs.negated and -before.t >= cutoffs.t
        return Gauge.negation(columns) if is_negated else None

    believed: dict[Gauge, float] = {}
    if before.value < limits.NEGATION_TRIED_BELOW:
        negation = Gauge.negation(columns)
        after = Agreement.between(negation.apply(compared, scale), reference)
        if after.value >= cutoffs.negated and t_statistic(after.terms - before.terms) >= cutoffs.t:
            believed[negation] = after.value
    if scale == "labels" and not believed and (flips := _flipped_labels(compared, reference, cutoffs)):
        believed[flips] = Agreement.between(flips.apply(compared, scale), reference).value
    if match := match_classes(compared, reference, cutoffs.t, cutoffs.gain):
        after = Agreement.between(compared[:, match.order], reference)
        is_plain = match.gain >= limits.GAIN_BEYOND_SHIFT
        if after.value >= (cutoffs.plainly_reordered if is_plain else cutoffs.reordered):
            believed[Gauge.of(match.order)] = after.value
    return max(believed, key=believed.__getitem__, default=None)


def unsure_classes(gauge: Gauge, mended: Floats, reference: Floats | None) -> tuple[int, ...]:
    moved: Ints = gauge.moved
    if reference is None or not len(moved) or len(mended) < limits.ROWS_A_CLASS * len(gauge.order):
        return ()
    return tuple(ambiguous_classes(mended, reference, moved).tolist())


def _flipped_labels(compared: Floats, reference: Floats, cutoffs: Cutoffs) -> Gauge | None:
    """Multilabel columns that are upside down by themselves."""
    ours, theirs = compared - compared.mean(axis=0), reference - reference.mean(axis=0)
    least = max(cutoffs.negated, limits.FLIPPED_LABEL_AGREEMENT)
    least_t = cutoffs.t + limits.FLIPPED_LABEL_EXTRA_T
    flipped = np.zeros(compared.shape[1], dtype=bool)
    for label in np.flatnonzero(np.einsum("nc,nc->c", ours, theirs) < 0):
        column = Agreement.between(compared[:, [label]], reference[:, [label]])
        flipped[label] = -column.value >= least and -column.t >= least_t
    return Gauge.of(np.arange(len(flipped)), flipped) if flipped.any() else None
