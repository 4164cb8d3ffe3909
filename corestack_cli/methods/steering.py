"""How `--metric` bears on the choice of models and on the weights of the blend."""

from collections.abc import Callable
from dataclasses import astuple
from itertools import pairwise

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.metrics import METRICS, ConfusionMetric, RowMetric, confusion, ranking
from corestack_cli.methods.metrics.confusion import Confusion, macro
from corestack_cli.methods.table import Sample
from corestack_cli.methods.thresholds import Thresholds, classes_at, is_multilabel, observed_counts

Scorer = Callable[[Floats], float]
"""One set of predictions' score, given `(n,)` row weights."""

_OPTIMISED_BY_STACKING = ("log_loss", "rmse")
_RESAMPLES = 24
_STEPS = (0.25, 0.5, 1.0)
_MOVES = 3
_STANDARD_ERRORS = 2.0
_FROM_LEVELS = {
    "roc_auc": ranking.auc_from_levels,
    "average_precision": ranking.average_precision_from_levels,
}


def loss_of(metric_name: str, predictions: Floats, sample: Sample) -> float:
    """The metric of `(n, m)` predictions, turned so that lower is better and 0 is perfect.

    Hard labels are taken after fitted thresholds. A metric that the labels leave undefined gives 1.
    """
    return float(_losses(metric_name, predictions, sample, [sample.weights])[0])


def steer(weights: Floats, cross_fitted: Floats, sample: Sample, metric_name: str, seed: int) -> Floats:
    """Move the `(L,)` stacking weights towards the learners that clearly do better by the metric.

    Ranks and hard labels are far noisier guides than the likelihood that chose `weights`. So a move must
    gain more than two standard errors, by a paired Bayesian bootstrap over the groups.
    """
    if metric_name in _OPTIMISED_BY_STACKING or len(weights) == 1:
        return weights
    _, group_of = np.unique(sample.groups, return_inverse=True)
    rng = np.random.default_rng(seed)
    draws = (rng.standard_exponential(group_of.max() + 1, np.float32) for _ in range(_RESAMPLES))
    weightings = [sample.weights, *(sample.weights.astype(np.float32) * draw[group_of] for draw in draws)]

    def losses_at(mix: Floats) -> Floats:
        return _losses(metric_name, np.tensordot(mix, cross_fitted, 1), sample, weightings)

    for _ in range(_MOVES):
        moves = [weights + step * (learner - weights) for step in _STEPS for learner in np.eye(len(weights))]
        gains = losses_at(weights) - np.array([losses_at(move) for move in moves])
        assured = gains[:, 0] - _STANDARD_ERRORS * gains[:, 1:].std(axis=1, ddof=1)
        if assured.max() <= 0:
            break
        weights = moves[assured.argmax()]
    return weights


def _losses(metric_name: str, predictions: Floats, sample: Sample, weightings: list[Floats]) -> Floats:
    metric = METRICS[metric_name]
    if isinstance(metric, RowMetric):
        score = _row_scorer(metric, predictions, sample)
    elif isinstance(metric, ConfusionMetric):
        score = _confusion_scorer(metric, predictions, sample)
    else:
        score = _ranking_scorer(metric_name, predictions, sample)
    return np.nan_to_num([metric.as_loss(score(weights)) for weights in weightings], nan=1.0)


def _row_scorer(metric: RowMetric, predictions: Floats, sample: Sample) -> Scorer:
    per_row = metric.per_row(predictions, sample.labels)
    return lambda weights: float(metric.from_mean(float(np.average(per_row, weights=weights))))


def _confusion_scorer(metric: ConfusionMetric, predictions: Floats, sample: Sample) -> Scorer:
    table = sample.table
    decisions = Thresholds.fit(predictions, sample, metric.name).decide(predictions, table.class_ids)

    def score(weights: Floats) -> float:
        counts = observed_counts(decisions, Sample(table, sample.labels, weights, sample.groups))
        if is_multilabel(table) and metric.name == "f1":
            return float(macro(confusion.f1_by_class(counts)[1::2][counts.actual[1::2] > 0]))
        if table.class_ids is None:
            counts = Confusion(*(total[:-1] for total in astuple(counts)))
        return float(metric.from_confusion(counts))

    return score


def _ranking_scorer(metric_name: str, predictions: Floats, sample: Sample) -> Scorer:
    """The mean over classes of one against the rest, each among the rows that have it as a candidate."""
    table, width = sample.table, predictions.shape[1]
    truth = classes_at(sample.labels, table)
    ids = np.broadcast_to(np.arange(width) if table.class_ids is None else table.class_ids, predictions.shape)
    cells = np.argsort(ids, axis=None, kind="stable")
    bounds = np.searchsorted(ids.ravel()[cells], np.arange(table.n_classes + 1))
    rankings = []
    for class_id, (start, stop) in enumerate(pairwise(bounds)):
        if start < stop and (width > 2 or class_id % 2 == 1):
            rows, positions = np.divmod(cells[start:stop], width)
            rankings.append((rows, ranking.Ranking.of(predictions[rows, positions], truth[rows] == class_id)))
    from_levels = _FROM_LEVELS[metric_name]
    return lambda weights: float(
        macro(np.array([from_levels(*ranked.levels(weights[rows])) for rows, ranked in rankings]))
    )
