from functools import partial

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics as oracle

from corestack_cli.core.targets import Classes, Multilabel, Values
from corestack_cli.methods.metrics import every_metric, metric_key, metric_named, metrics_for
from corestack_cli.methods.metrics.accumulators import LabelledOutput
from corestack_cli.methods.metrics.covariances import Covariances
from corestack_cli.methods.metrics.ranking import Ranking, Ranks
from tests.support import ROOT

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

# Classes in the table, and how many of them the labels use.
SHAPES = [(2, 2), (3, 3), (8, 8), (8, 5)]
SUMMED = [
    metric
    for metric in every_metric()
    if metric.targets != (Multilabel,) and not isinstance(metric.accumulator, Ranks | Covariances)
]


def draw(n_classes, present, weighted, n=300):
    """Probabilities with many ties and exact zeros, labels that follow them loosely, and weights."""
    rng = np.random.default_rng(n_classes + present)
    labels = rng.choice(rng.permutation(n_classes)[:present], n)
    votes = rng.poisson(1.5, (n, n_classes)) + rng.integers(1, 3, (n, 1)) * np.eye(n_classes)[labels]
    labels = np.where(rng.random(n) < 0.2, rng.permutation(labels), labels)
    weights = rng.exponential(size=n) * (rng.random(n) > 0.1) if weighted else None
    return votes / votes.sum(axis=1, keepdims=True), labels, weights


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("n_classes", "present"), SHAPES)
def test_class_metrics_agree_with_scikit_learn(n_classes, present, weighted):
    p, y, w = draw(n_classes, present, weighted)
    chosen, classes, binary = p.argmax(axis=1), np.arange(n_classes), n_classes == 2
    judged = [1] if binary else np.unique(y)
    expected = {
        "log_loss": np.average([-np.log(max(row[c], 1e-15)) for row, c in zip(p, y, strict=True)], weights=w),
        "brier": oracle.brier_score_loss(y, p, sample_weight=w, labels=classes),
        "accuracy": oracle.accuracy_score(y, chosen, sample_weight=w),
        "balanced_accuracy": oracle.balanced_accuracy_score(y, chosen, sample_weight=w),
        "f1": oracle.f1_score(y, chosen, sample_weight=w, average="binary" if binary else "macro"),
        "miou": oracle.jaccard_score(y, chosen, sample_weight=w, average="macro"),
        "mcc": oracle.matthews_corrcoef(y, chosen, sample_weight=w),
        "quadratic_kappa": oracle.cohen_kappa_score(
            y, chosen, labels=classes, weights="quadratic", sample_weight=w
        ),
        "roc_auc": np.mean([oracle.roc_auc_score(y == c, p[:, c], sample_weight=w) for c in judged]),
        "gini": np.mean([2 * oracle.roc_auc_score(y == c, p[:, c], sample_weight=w) - 1 for c in judged]),
        "average_precision": np.mean(
            [oracle.average_precision_score(y == c, p[:, c], sample_weight=w) for c in judged]
        ),
    }
    assert {name: metric_named(name).score(p, y, w) for name in expected} == pytest.approx(expected)


def test_log_loss_and_top_five_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    p, y, w = rng.dirichlet(np.ones(9), 200), rng.integers(9, size=200).astype(np.uint8), rng.random(200)
    assert metric_named("log_loss").score(p, y, w) == pytest.approx(oracle.log_loss(y, p, sample_weight=w))
    assert metric_named("top5_accuracy").score(p, y, w) == pytest.approx(
        oracle.top_k_accuracy_score(y, p, k=5, sample_weight=w)
    )


def test_a_constant_model_is_not_always_in_the_top_five():
    assert metric_named("top5_accuracy").score(np.full((10, 10), 0.1), np.arange(10)) == 0.5


def lorenz_area(targets, order_by):
    """Tied rows share their mean target, as they do on average over their orders."""
    shared = np.array([targets[order_by == value].mean() for value in order_by])
    gathered = np.cumsum(shared[np.argsort(-order_by)]) / targets.sum()
    return np.trapezoid([0, *gathered], dx=1 / len(targets)) - 0.5


OF_VALUES = {
    "rmse": oracle.root_mean_squared_error,
    "mae": oracle.mean_absolute_error,
    "rmsle": oracle.root_mean_squared_log_error,
    "r2": oracle.r2_score,
    "mape": oracle.mean_absolute_percentage_error,
    "poisson": oracle.mean_poisson_deviance,
    "smape": lambda y, p: np.mean([2 * abs(a - b) / (abs(a) + abs(b)) for a, b in zip(y, p, strict=True)]),
    "pearson": lambda y, p: stats.pearsonr(y, p).statistic,
    "spearman": lambda y, p: stats.spearmanr(y, p).statistic,
    "gini": lambda y, p: lorenz_area(y, p) / lorenz_area(y, y),
}


def tied_values(n_targets, n=80):
    rng = np.random.default_rng(n_targets)
    targets = rng.lognormal(size=(n, n_targets)).round(1) + 0.1
    return (targets * rng.lognormal(size=targets.shape)).round(1) + 0.1, targets, rng.integers(4, size=n)


@pytest.mark.parametrize("n_targets", [1, 3])
@pytest.mark.parametrize("name", OF_VALUES)
def test_regression_metrics_agree_with_their_oracles_on_rows_repeated_by_their_weights(name, n_targets):
    values, targets, counts = tied_values(n_targets)
    expected = map(OF_VALUES[name], targets.repeat(counts, axis=0).T, values.repeat(counts, axis=0).T)
    found = metric_named(name, Values).score(values, targets.squeeze(), 1.0 * counts)
    assert found == pytest.approx(np.mean(list(expected)))


@pytest.mark.parametrize("name", ["r2", "pearson", "spearman", "gini"])
def test_the_slopes_of_a_covariance_metric_are_its_derivatives_by_the_weights(name):
    values, targets, counts = tied_values(2, n=25)
    metric, weights = metric_named(name, Values), counts + 0.5
    moved = [metric.score(values, targets, weights + step) for step in 1e-6 * np.eye(25)]
    expected = (np.array(moved) - metric.score(values, targets, weights)) / 1e-6
    assert metric.accumulator.linearised(values, targets, weights)[1] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("name", ["r2", "pearson", "gini"])
def test_a_large_mean_does_not_swamp_a_covariance(name):
    values, targets, _ = tied_values(1)
    score = metric_named(name, Values).score
    assert score(values + 1e9, targets + 1e9) == pytest.approx(score(values, targets), rel=1e-5)


def test_a_constant_has_no_correlation():
    values, targets, counts = tied_values(1)
    for name in ("pearson", "spearman"):
        assert np.isnan(metric_named(name).score(0 * values + 0.1, targets, 1.0 * counts))


def test_smape_has_no_error_where_both_are_zero():
    assert metric_named("smape").score(np.array([[0.0], [0], [3]]), np.array([0.0, 5, 1])) == 1


def test_kappa_of_grades_agrees_with_scikit_learn():
    rng = np.random.default_rng(0)
    grades, weights = rng.integers(1, 6, 200), rng.random(200)
    chosen = np.clip(grades + rng.integers(-2, 2, 200), 1, 5)
    found = metric_named("quadratic_kappa", Values).score(
        np.zeros((200, 1)), 1.0 * grades, weights, chosen[:, None]
    )
    assert found == pytest.approx(
        oracle.cohen_kappa_score(grades, chosen, weights="quadratic", sample_weight=weights)
    )


@pytest.mark.parametrize("k", [1, 3, 20])
def test_map_at_k_is_the_precision_of_the_listed_classes(k):
    p, y, w = draw(8, 8, weighted=True)
    lists = [sorted(range(8), key=lambda c: -row[c])[:k] for row in p]
    precisions = [1 / (own.index(c) + 1) if c in own else 0 for own, c in zip(lists, y, strict=True)]
    assert metric_named(f"map@{k}").score(p, y, w) == pytest.approx(np.average(precisions, weights=w))


def test_rmsle_counts_a_negative_prediction_as_zero():
    assert metric_named("rmsle").score(np.array([[-5.0]]), np.array([np.e - 1])) == pytest.approx(1)


def test_ece_by_hand():
    p = np.array([[0.9, 0.1], [0.1, 0.9], [0.45, 0.55], [0.0, 1.0]])
    # Bins: {0.9 right, 0.9 wrong}, {0.55 right, of weight 2}, {1.0 right}.
    expected = (0.8 + 2 * 0.45 + 0) / 5
    assert metric_named("ece").score(p, np.array([0, 0, 1, 1]), np.array([1.0, 1, 2, 1])) == pytest.approx(
        expected
    )


def test_given_decisions_replace_the_likeliest_class():
    p, y, _ = draw(3, 3, weighted=False)
    assert metric_named("f1").score(p, y, decisions=y) == 1


def test_one_class_alone_leaves_scores_undefined_without_warnings():
    p, y = np.tile([0.8, 0.2], (5, 1)), np.zeros(5, dtype=int)
    undefined = {metric.name for metric in metrics_for(Classes) if np.isnan(metric.score(p, y))}
    assert undefined == {"roc_auc", "gini", "average_precision", "quadratic_kappa"}


@pytest.mark.parametrize("metric", SUMMED, ids=lambda metric: metric.name)
def test_a_resample_of_the_units_sums_is_the_score_of_the_resampled_rows(metric):
    p, y, w = draw(8, 5, weighted=True)
    p, y = (p[:, :1], y + 0.5) if Values in metric.targets else (p, y)
    units, times = np.arange(len(y)) % 3, np.array([[1, 1, 1], [0, 2, 1]])
    chosen = None if Values in metric.targets else p.argmax(axis=1)
    sums = metric.accumulator.sums(LabelledOutput(p, chosen, y, w, units, 3))
    assert sums.shape == (3, metric.accumulator.width(p.shape[1]))
    expected = [metric.score(p, y, w * drawn[units]) for drawn in times]
    assert metric.accumulator.finish(times @ sums) == pytest.approx(expected)


def test_multilabel_cells_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    p, w = rng.random((90, 4)), rng.exponential(size=90)
    y, chosen = 1 * (rng.random(p.shape) < p * [1, 1, 0.3, 0]), 1 * (p > 0.6)
    cells = LabelledOutput(p, chosen, y, w, np.arange(90) % 2, 2).cells()
    expected = {
        "log_loss": oracle.log_loss(y.ravel(), p.ravel(), sample_weight=w.repeat(4)),
        "brier": oracle.mean_squared_error(y, p, sample_weight=w),
        "accuracy": 1 - oracle.hamming_loss(y, chosen, sample_weight=w),
        "f1": oracle.f1_score(y[:, :3], chosen[:, :3], sample_weight=w, average="macro"),
    }
    accumulators = {name: metric_named(name, Multilabel).accumulator for name in expected}
    found = {name: one.finish(one.sums(cells).sum(axis=0)) for name, one in accumulators.items()}
    assert found == pytest.approx(expected)


def test_no_spelling_names_two_metrics_of_one_target():
    declared = [
        (spelling, target)
        for metric in every_metric()
        for spelling in (metric.name, *metric.aliases)
        for target in metric.targets
    ]
    assert len(set(declared)) == len(declared)
    assert [metric_key(typed) for typed in ("AUC", "log-loss", "qwk")] == [
        "roc_auc",
        "log_loss",
        "quadratic_kappa",
    ]


@pytest.mark.parametrize(
    ("name", "expected"),
    [("roc_auc", oracle.roc_auc_score), ("average_precision", oracle.average_precision_score)],
)
def test_one_ranking_serves_many_resamples(name, expected):
    p, y, _ = draw(2, 2, weighted=False)
    resamples = np.random.default_rng(1).poisson(size=(4, len(y)))
    score = partial(expected, y, p[:, 1])
    assert metric_named(name).accumulator.of_levels(
        *Ranking.of(p[:, 1], y == 1).levels(resamples)
    ) == pytest.approx([score(sample_weight=counts) for counts in resamples])


def test_every_metric_is_documented():
    pages = "".join(page.read_text("utf-8") for page in (ROOT / "docs").glob("*.md"))
    spellings = {spelling for metric in every_metric() for spelling in (metric.name, *metric.aliases)}
    assert {spelling for spelling in spellings if f"`{spelling}`" not in pages} == set()
