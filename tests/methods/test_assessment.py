from dataclasses import replace

import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.linear_model import Ridge
from sklearn.metrics import average_precision_score, log_loss, roc_auc_score

from corestack_cli.core.report import Measure, Method
from corestack_cli.methods.assessment.baselines import (
    Errors,
    greedy_weights,
    least_squares,
    performance_weights,
    ridge,
)
from corestack_cli.methods.assessment.bootstrap import (
    MOST_UNITS,
    Adjustment,
    Bootstrap,
    Statistic,
    Units,
)
from corestack_cli.methods.metrics import metric_named
from corestack_cli.methods.metrics.ranking import linearised
from corestack_cli.methods.table import Sample
from corestack_cli.reporting.advice import Advice
from corestack_cli.reporting.verdict import gain_over, verdict
from tests.methods.samples import table_of
from tests.support import simulate

LOSS = Measure("log loss", higher_is_better=False)
ORACLES = {"roc_auc": roc_auc_score, "average_precision": average_precision_score}


def mean_of(values, units):
    sums = np.column_stack([np.bincount(units.of_item, values), np.bincount(units.of_item)])
    return Statistic.of_sums(sums, lambda total: total[..., 0] / total[..., 1])


def difference(first, second, groups=None):
    units = Units.deal(groups, np.ones(len(first), bool), seed=0)
    return Bootstrap(units.count, seed=0).difference(mean_of(first, units), mean_of(second, units))


@pytest.mark.parametrize("rows", [8, 200, 30_000])
def test_the_interval_and_p_value_are_those_of_a_paired_t_test(rows):
    rng = np.random.default_rng(1)
    shared = 10 * rng.normal(size=rows)
    first, second = shared + rng.normal(size=rows) + rows**-0.5, shared
    found, expected = difference(first, second), stats.ttest_rel(first, second)
    low, high = expected.confidence_interval()
    assert found.estimate == pytest.approx((first - second).mean())
    assert (found.low, found.high) == pytest.approx((low, high), abs=0.06 * (high - low))
    assert found.p_value == pytest.approx(expected.pvalue, abs=0.03)
    assert found.resamples == 5000


def test_copies_within_a_group_do_not_narrow_the_interval():
    values = np.random.default_rng(2).normal(size=100)
    alone = difference(values, np.zeros(100))
    copied = difference(values.repeat(25), np.zeros(2500), groups=np.arange(100).repeat(25))
    assert (copied.low, copied.high) == pytest.approx((alone.low, alone.high))


def test_units_keep_groups_whole_and_are_all_used():
    groups = np.random.default_rng(0).integers(5000, size=20_000)
    counted = groups % 7 > 0
    units = Units.deal(groups, counted, seed=3)
    assert units.count == MOST_UNITS == len(np.unique(units.of_item[counted]))
    assert len(set(zip(groups[counted], units.of_item[counted], strict=True))) == len(set(groups[counted]))


def test_the_optimism_of_equal_models_is_the_expected_largest_of_their_noises():
    rng, largest_of_four_normals = np.random.default_rng(0), 1.0294
    units, bootstrap = Units.deal(None, np.ones(400, bool), 0), Bootstrap(400, 0, resamples=200)
    pools = [[mean_of(values, units) for values in rng.normal(size=(4, 400))] for _ in range(100)]
    for higher_is_better in (False, True):
        found = np.mean([bootstrap.optimism(equals, higher_is_better) for equals in pools])
        assert found == pytest.approx(largest_of_four_normals / 20, rel=0.1)
    assert bootstrap.optimism([mean_of(rng.normal(size=400) - 1, units), *pools[0]], False) < 0.005


def test_with_the_refit_variance_a_cross_validated_gain_has_its_true_variance():
    """Fit 10 means whose true value is 0: the error of the estimated gain is then twice the bootstrap's."""
    rng, folds = np.random.default_rng(0), np.arange(100) % 5
    units, bootstrap = Units.deal(None, np.ones(100, bool), 0), Bootstrap(100, 0)
    errors, naive, extra = [], [], []
    for _ in range(300):
        targets = rng.normal(size=(100, 10))
        fits = [targets[folds != fold].mean(axis=0) for fold in range(5)]
        excess = np.array([((targets - fit) ** 2 - targets**2).sum(axis=1) for fit in fits])
        held_out = excess[folds, np.arange(100)]
        errors.append(held_out.mean() - np.square(fits).sum(axis=1).mean())
        naive.append(held_out.var() / 100)
        extra.append(bootstrap.refit_variance([replace(mean_of(row, units), resamples=50) for row in excess]))
    assert np.var(errors) > 1.5 * np.mean(naive)
    assert np.var(errors) == pytest.approx(np.mean(naive) + np.mean(extra), rel=0.2)


def test_the_optimism_of_selection_is_bounded_but_not_wildly():
    """Fit the 20 of 60 means of pure noise that are highest on all the rows, and cross-validate them."""
    rng, folds = np.random.default_rng(0), np.arange(100) % 5
    units, bootstrap = Units.deal(None, np.ones(100, bool), 0), Bootstrap(100, 0, resamples=50)
    flattery, bounds = [], []
    for _ in range(100):
        noise = rng.normal(size=(100, 60))
        targets = noise[:, np.argsort(noise.mean(axis=0))[-20:]]
        fits = [targets[folds != fold].mean(axis=0) for fold in range(5)]
        excess = np.array([((targets - fit) ** 2 - targets**2).sum(axis=1) for fit in fits])
        flattery.append(np.square(fits).sum(axis=1).mean() - excess[folds, np.arange(100)].mean())
        variance = bootstrap.refit_variance([mean_of(row, units) for row in excess])
        bounds.append(Adjustment.for_fitting(variance, folds=5, kept=20, offered=60).excess)
    assert np.mean(flattery) < np.mean(bounds) < 3 * np.mean(flattery)


def test_a_gain_that_is_clear_alone_may_not_survive_bonferroni():
    values = np.random.default_rng(0).normal(size=400)
    values = 1 + (values - values.mean()) / values.std() + 2.3 / 20
    units = Units.deal(None, np.ones(400, bool), 0)
    pair = (mean_of(values, units), mean_of(np.ones(400), units), "log_loss", LOSS, Bootstrap(400, 0))
    alone, one_of_six = gain_over(*pair), gain_over(*pair, tests=6)
    assert (alone.finding, one_of_six.finding) == ("better", "unclear")
    assert one_of_six.p_value == pytest.approx(6 * alone.p_value)


@pytest.mark.parametrize(
    ("shift", "higher_is_better", "opening"),
    [
        (-1, False, "The blend beats"),
        (1, True, "The blend beats"),
        (1, False, "The blend is worse: ship the single model"),
        (0, False, "No clear gain: ship the single model"),
        (-1e-8, False, "No clear gain: ship the single model"),
    ],
)
def test_the_verdict_follows_the_direction_of_the_metric(shift, higher_is_better, opening):
    values, units = np.linspace(2, 3, 50), Units.deal(None, np.ones(50, bool), 0)
    measure = Measure("score", higher_is_better)
    gain = gain_over(
        mean_of(values, units), mean_of(values + shift, units), "score", measure, Bootstrap(50, 0)
    )
    advice = Advice.of({"best_single": gain}, {"best_single": Method("best", ("vit",), 1)}, lambda _: True)
    assert verdict(advice, measure).startswith(opening)


@pytest.mark.parametrize("metric", ORACLES)
def test_ranking_slopes_are_the_derivatives_of_scikit_learns_scores(metric):
    rng = np.random.default_rng(0)
    positive = rng.random((40, 3)) < 0.4
    scores, weights = (positive + rng.normal(size=(40, 3))).round(1), rng.uniform(0.5, 2, 40)
    [(value, slopes)] = linearised([metric_named(metric).accumulator], scores, positive, weights)

    def oracle(weights):
        return ORACLES[metric](positive, scores, sample_weight=weights)

    assert value == pytest.approx(oracle(weights))
    assert slopes == pytest.approx(optimize.approx_fprime(weights, oracle, 1e-6), abs=1e-6)


def test_the_interval_of_auc_is_that_of_resampling_it_in_full():
    rng = np.random.default_rng(0)
    positive = rng.random(300) < 0.3
    scores = positive + rng.normal(size=300)
    auc = metric_named("roc_auc").accumulator
    [(value, slopes)] = linearised([auc], scores[:, None], positive[:, None], np.ones(300))
    counts = Bootstrap(300, 0).counts[:100]
    exact = [roc_auc_score(positive, scores, sample_weight=drawn) for drawn in counts]
    assert Statistic.to_first_order(value, slopes).resample(counts) == pytest.approx(exact, abs=0.012)


def test_greedy_selection_is_caruanas():
    predictions, labels = simulate(models=5, rows=200)
    models = np.array(list(predictions.values()))
    chosen, losses = [], []
    for _ in range(8):
        trials = [log_loss(labels, models[[*chosen, model]].mean(axis=0)) for model in range(5)]
        chosen.append(np.argmin(trials))
        losses.append(min(trials))
    best = chosen[: np.argmin(losses) + 1]
    errors = Errors(models[:, np.arange(200), labels], np.ones(200), are_residuals=False)
    assert greedy_weights(errors, steps=8) == pytest.approx(np.bincount(best, minlength=5) / len(best))


def test_performance_weights_are_inverse_losses_unless_a_model_is_perfect():
    residuals = np.array([[1.0, -1], [3, -3], [0, 0]])
    assert performance_weights(Errors(residuals[:2], np.ones(2), True)) == pytest.approx([0.75, 0.25])
    assert performance_weights(Errors(residuals, np.ones(2), True)) == pytest.approx([0, 0, 1])


def test_ridge_stacking_is_scikit_learns_at_the_penalty_of_least_gcv_error():
    predictions, labels = simulate("regression", models=12, rows=40)
    columns = np.array(list(predictions.values())).T
    scaled = (columns - columns.mean(axis=0)) / columns.std(axis=0)

    def gcv(penalty):
        hat = scaled @ np.linalg.solve(scaled.T @ scaled + penalty * np.eye(12), scaled.T) + 1 / 40
        return np.sum((labels - hat @ labels) ** 2) / (40 - np.trace(hat)) ** 2

    expected = Ridge(min(np.logspace(-3, 5, 33), key=gcv)).fit(scaled, labels).predict(scaled)
    sample = Sample(table_of(columns.T[..., None]), labels, np.ones(40), np.arange(40))
    assert ridge(least_squares(sample)).predict(sample.table.predictions)[:, 0] == pytest.approx(expected)
