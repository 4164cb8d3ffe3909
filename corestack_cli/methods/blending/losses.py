"""Any metric as a loss of predictions for a sample, under any weights of its rows."""

from collections.abc import Callable
from dataclasses import replace
from itertools import pairwise
from statistics import fmean

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.methods.blending.thresholds import fit_thresholds, observed_counts
from corestack_cli.methods.metrics import metric_named
from corestack_cli.methods.metrics.accumulators import Counts, Means, TargetMeans
from corestack_cli.methods.metrics.confusion import macro, sum_by
from corestack_cli.methods.metrics.covariances import Covariances, Variable
from corestack_cli.methods.metrics.metric import Metric
from corestack_cli.methods.metrics.ranking import Ranking, Ranks
from corestack_cli.methods.table import Sample

Scorer = Callable[[Floats], float]
"""One set of predictions' score or loss, given `(n,)` row weights."""


def loss_of(metric_name: str, predictions: Floats, sample: Sample) -> float:
    """The metric of `(n, m)` predictions, turned so that lower is better and 0 is perfect.

    Hard labels are taken after fitted thresholds. A metric that the labels leave undefined gives 1.
    """
    return loss_function(metric_name, predictions, sample)(sample.weights)


def loss_of_decisions(metric_name: str, decisions: Array, sample: Sample) -> float:
    """As `loss_of`, for a metric of hard labels and the `(n,)` positions or grades that were chosen."""
    metric = metric_named(metric_name, type(sample.table.target))
    return _as_loss(metric, _scorer(metric, decisions, sample)(sample.weights))


def loss_function(metric_name: str, predictions: Floats, sample: Sample) -> Scorer:
    """`loss_of`, under any row weights."""
    metric = metric_named(metric_name, type(sample.table.target))
    if metric.needs_decisions:
        thresholds = fit_thresholds(predictions, sample, metric_name)
        predictions = thresholds.decide(predictions, sample.table.class_ids)
    elif metric.names_classes and sample.table.is_shortlist:
        predictions = np.where(sample.table.class_ids == sample.table.n_classes, -1, predictions)
    score = _scorer(metric, predictions, sample)
    return lambda weights: _as_loss(metric, score(weights))


def _scorer(metric: Metric, output: Array, sample: Sample) -> Scorer:
    """`output` is the hard labels, for a metric of those."""
    match metric.accumulator:
        case TargetMeans() as means:
            return _target_scorer(means, output, sample)
        case Means() as means:
            return _row_scorer(means, output, sample)
        case Counts() as counts:
            return _confusion_scorer(counts, output, sample)
        case Ranks() as ranks:
            return _ranking_scorer(ranks, output, sample)
        case Covariances() as covariances:
            return _covariance_scorer(covariances, output, sample)
    raise TypeError(f"a blend cannot be fitted for {metric.name}")


def _as_loss(metric: Metric, score: float) -> float:
    return 1.0 if np.isnan(score) else metric.as_loss(score)


def _row_scorer(means: Means, predictions: Floats, sample: Sample) -> Scorer:
    terms = [term(predictions, sample.labels) for term in means.terms]
    return lambda weights: float(means.of_means(*(np.average(term, weights=weights) for term in terms)))


def _target_scorer(means: TargetMeans, values: Floats, sample: Sample) -> Scorer:
    shape = (-1, sample.table.n_targets)
    terms = [term(values.reshape(shape), sample.labels.reshape(shape)) for term in means.terms]

    def score(weights: Floats) -> float:
        return float(means.of_means(*(np.average(term, 0, weights.reshape(shape)) for term in terms)).mean())

    return score


def _covariance_scorer(covariances: Covariances, values: Floats, sample: Sample) -> Scorer:
    count = sample.table.n_targets
    targets = [slice(first, None, count) for first in range(count)]
    parts = [(Variable(values[rows, 0]), Variable(sample.labels[rows]), rows) for rows in targets]
    return lambda weights: fmean(
        covariances.of_target(own, truth, weights[rows]).value for own, truth, rows in parts
    )


def _confusion_scorer(counts: Counts, decisions: Ints, sample: Sample) -> Scorer:
    return lambda weights: float(
        counts.of_confusion(observed_counts(decisions, replace(sample, weights=weights)))
    )


def _ranking_scorer(ranks: Ranks, predictions: Floats, sample: Sample) -> Scorer:
    """The mean over classes of one against the rest, with the rows that do not shortlist it tied last."""
    table, width = sample.table, predictions.shape[1]
    truth, ids = sample.true_classes, table.candidate_classes
    cells = np.argsort(ids, axis=None, kind="stable")
    bounds = np.searchsorted(ids.ravel()[cells], np.arange(table.n_classes + 1))
    rankings = {}
    for class_id, (start, stop) in enumerate(pairwise(bounds)):
        if start < stop and (width > 2 or class_id % 2 == 1):
            rows, positions = np.divmod(cells[start:stop], width)
            rankings[class_id] = rows, Ranking.of(predictions[rows, positions], truth[rows] == class_id)

    def score(weights: Floats) -> float:
        sizes, scores = sum_by(truth, weights, table.n_classes), []
        for class_id, (rows, ranked) in rankings.items():
            positives, negatives = ranked.levels(weights[rows])
            if table.is_shortlist:
                positives = np.append(positives, max(sizes[class_id] - positives.sum(), 0))
                negatives = np.append(negatives, max(sizes.sum() - sizes[class_id] - negatives.sum(), 0))
            scores.append(ranks.of_levels(positives, negatives))
        return float(macro(np.array(scores)))

    return score
