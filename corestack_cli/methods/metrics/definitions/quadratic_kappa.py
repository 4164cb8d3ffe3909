"""Cohen's kappa with squared distances. Classes count in their order, and grades by their values."""

from dataclasses import replace

import numpy as np

from corestack_cli.core.arrays import Array, Floats
from corestack_cli.core.targets import Classes, Values
from corestack_cli.methods.forward.thresholds import Thresholds
from corestack_cli.methods.metrics.accumulators import Counts, GradeMeans
from corestack_cli.methods.metrics.confusion import Confusion, ratio, shares
from corestack_cli.methods.metrics.metric import Metric
from corestack_cli.methods.metrics.rows import squared_error

_MOST_GRADES = 101


def _kappa(counts: Confusion) -> Floats:
    """`1 − E(d − y)² / E(d − y′)²`, with `y′` independent of the decision `d`."""
    classes = np.arange(counts.hits.shape[-1], dtype=np.float64)
    actual, chosen = shares(counts.actual), shares(counts.chosen)
    by_chance = (actual + chosen) @ classes**2 - 2 * (actual @ classes) * (chosen @ classes)
    observed = ratio(counts.squared_distance.sum(axis=-1), counts.actual.sum(axis=-1), np.nan)
    return 1 - ratio(observed, by_chance, np.nan)


def _rule(counts: Confusion) -> Thresholds:
    """The class nearest to `μ + (E y − μ) / κ`: the expected class, stretched about the mean class."""
    classes = np.arange(len(counts.hits), dtype=np.float64)
    mean = classes @ counts.actual / counts.actual.sum()
    kappa = np.clip(np.nan_to_num(_kappa(counts), nan=1), 0.05, 1)
    offset = -kappa * classes**2 - 2 * (1 - kappa) * mean * classes
    return Thresholds(np.zeros_like(classes), offset, 2 * classes)


def _kappa_of_grades(error: Floats, chosen: Floats, actual: Floats, product: Floats) -> Floats:
    """From the means of `(d − y)²`, `d`, `y` and `d y`."""
    return 1 - ratio(error, error + 2 * (product - chosen * actual), np.nan)


def _chosen(grades: Floats, _labels: Array) -> Floats:
    return grades.astype(np.float64)


def _actual(_grades: Floats, labels: Array) -> Floats:
    return labels.astype(np.float64)


def _fault(labels: Array) -> str | None:
    count = len(np.unique(labels))
    return f"needs labels that are grades, and these have {count:,} values." if count > _MOST_GRADES else None


_OF_CLASSES = Metric(
    name="quadratic_kappa",
    label="quadratic kappa",
    targets=(Classes,),
    accumulator=Counts(_kappa),
    higher_is_better=True,
    aliases=("qwk",),
    position=100,
    threshold_rule=_rule,
)
_OF_VALUES = replace(
    _OF_CLASSES,
    targets=(Values,),
    accumulator=GradeMeans((squared_error, _chosen, _actual, np.multiply), _kappa_of_grades),
    threshold_rule=None,
    steers=False,
    fault_of_labels=_fault,
)
METRICS = [_OF_CLASSES, _OF_VALUES]
