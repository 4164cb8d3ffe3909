"""Fitting the rule whose hard labels score best under a metric.

For calibrated probabilities, the best rule for a smooth function of the confusion matrix picks the class
with the largest expected gain under that function's gradient. So the rule has a known form, which the metric
declares, and only a few totals are estimated. A search over cut points would fit the rows' noise.
"""

from dataclasses import astuple, replace

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.blending.cut_points import fit_cut_points
from corestack_cli.methods.forward.thresholds import Thresholds
from corestack_cli.methods.metrics import metric_named
from corestack_cli.methods.metrics.confusion import Confusion, sum_by
from corestack_cli.methods.table import Sample

_ROUNDS = 8
_PRIOR_ROWS = 50.0
"""A class with this many rows has its counts half from its labels and half from the probabilities."""


def fit_thresholds(predictions: Floats, sample: Sample, metric_name: str) -> Thresholds:
    """From cross-fitted `(n, m)` probabilities. The counts are found by Frank-Wolfe steps."""
    if sample.table.is_regression:
        return fit_cut_points(predictions, sample)
    rule_at = metric_named(metric_name, type(sample.table.target)).threshold_rule
    rule, running = Thresholds(), np.zeros(1)
    if rule_at is None or np.ptp(sample.true_classes) == 0:
        return rule
    for done in range(_ROUNDS):
        counts = _smoothed_counts(rule.decide(predictions, sample.table.class_ids), predictions, sample)
        running = running + 2 / (done + 2) * (np.array(astuple(counts)) - running)
        rule = rule_at(Confusion(*running))
    assert rule.offset is not None
    return replace(rule, cuts=-rule.offset[1::2]) if sample.table.is_multilabel else rule


def observed_counts(decisions: Ints, sample: Sample) -> Confusion:
    """The counts of the classes, for `(n,)` chosen positions. A shortlist's tail is no class."""
    table = sample.table
    counts = Confusion.of(table.classes_at(decisions), sample.true_classes, table.n_classes, sample.weights)
    return Confusion(*(total[: table.n_classes] for total in astuple(counts)))


def _smoothed_counts(decisions: Ints, predictions: Floats, sample: Sample) -> Confusion:
    """The observed counts, drawn for rare classes towards those that the probabilities lead one to expect."""
    table, n_classes = sample.table, sample.table.n_classes
    mass = predictions * sample.weights[:, None]
    hits = sum_by(table.classes_at(decisions), mass[np.arange(len(sample)), decisions], n_classes)
    actual = sum_by(table.candidate_classes.ravel(), mass.ravel(), n_classes + 1)
    actual = actual[:-1] + actual[-1] / n_classes
    seen = observed_counts(decisions, sample)
    size = np.maximum(seen.actual, actual)
    trust = size / (size + _PRIOR_ROWS)
    return Confusion(
        hits + trust * (seen.hits - hits),
        actual + trust * (seen.actual - actual),
        seen.chosen,
        seen.squared_distance,
    )
