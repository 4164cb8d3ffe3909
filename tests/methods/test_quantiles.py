"""The maths of quantile forecasts."""

import numpy as np
import pytest
from scipy import optimize, stats
from sklearn.metrics import mean_pinball_loss

from corestack_cli.methods.forward.quantiles import (
    QuantileLearners,
    linear_pool,
    median_of_present,
    trimmed_mean,
)
from corestack_cli.methods.quantiles.record import Forecasts, Record
from corestack_cli.methods.quantiles.rounds import Rounds, horizons_of
from corestack_cli.methods.quantiles.scores import is_covered, pinball
from corestack_cli.methods.quantiles.stacking import with_stacker

LEVELS = np.array([0.025, 0.1, 0.25, 0.5, 0.75, 0.9, 0.975])


def draw(seed, models=5, rows=40, levels=LEVELS):
    """Forecasts with gaps and ties, of which the first model has every row."""
    rng = np.random.default_rng(seed)
    values = np.sort(rng.normal(size=(models, rows, 1)) + rng.normal(size=(models, rows, len(levels)))).round(
        1
    )
    values[1:][rng.random((models - 1, rows)) < 0.3] = np.nan
    return values, rng.normal(size=rows), rng


def test_the_pinball_loss_agrees_with_scikit_learn_and_is_half_the_wis():
    values, labels, _ = draw(0)
    own, found = values[0], pinball(values[0], labels, LEVELS).mean()
    assert found == pytest.approx(
        np.mean([mean_pinball_loss(labels, own[:, at], alpha=level) for at, level in enumerate(LEVELS)])
    )
    total = np.abs(labels - own[:, 3]) / 2
    for at, alpha in enumerate(2 * LEVELS[:3]):
        low, high = own[:, at], own[:, -1 - at]
        total += alpha / 2 * (high - low) + np.maximum(low - labels, 0) + np.maximum(labels - high, 0)
    assert 2 * found == pytest.approx(total.mean() / 3.5)


def test_only_levels_that_mirror_each_other_make_an_interval():
    covered = is_covered(
        np.array([[0.0, 1, 2, 3, 4]] * 3), np.array([0.0, 3.5, 5]), np.array([0.05, 0.2, 0.3, 0.8, 0.95])
    )
    assert covered.tolist() == [[False, True], [False, True], [False, False]]


@pytest.mark.parametrize("seed", range(3))
def test_the_median_and_the_trimmed_mean_agree_with_numpy_and_scipy(seed):
    values, _, rng = draw(seed)
    assert median_of_present(values) == pytest.approx(np.nanmedian(values, axis=0))
    counts = np.array(
        [rng.multinomial(20, present / present.sum()) for present in ~np.isnan(values[..., 0].T)]
    )
    expected = [stats.trim_mean(values[:, row].repeat(own, axis=0), 0.1) for row, own in enumerate(counts)]
    assert trimmed_mean(values, counts.T / 20) == pytest.approx(np.array(expected))


def test_the_linear_pool_is_the_mixture_of_the_distributions():
    levels, means, spreads, shares = (
        np.arange(1, 200) / 200,
        np.array([0, 3.0]),
        np.array([1, 2.0]),
        np.array([0.3, 0.7]),
    )
    values = stats.norm.ppf(levels, means[:, None, None], spreads[:, None, None])
    expected = [
        optimize.brentq(lambda x, p=p: shares @ stats.norm.cdf(x, means, spreads) - p, -9, 19) for p in levels
    ]
    assert linear_pool(values, shares[:, None], levels)[0, 4:-4] == pytest.approx(expected[4:-4], abs=0.03)


@pytest.mark.parametrize("levels", [LEVELS, np.array([0.05, 0.5, 0.6]), np.array([0.9])])
@pytest.mark.parametrize("seed", range(4))
def test_the_learners_never_cross_stay_among_the_models_and_follow_their_units(seed, levels):
    values, _, rng = draw(seed, levels=levels)
    learners = QuantileLearners(3 * rng.normal(size=5), 1.0)
    outputs = learners.predict(values, levels)
    moved = QuantileLearners(learners.log_weights, 8.0).predict(8 * values - 100, levels)
    for name, output in outputs.items():
        assert (np.diff(output) > -1e-12).all()
        assert (np.nanmin(values, axis=(0, 2)) - 1e-12 < output.T).all()
        assert (np.nanmax(values, axis=(0, 2)) + 1e-12 > output.T).all()
        assert moved[name] == pytest.approx(8 * output - 100)
        assert QuantileLearners(np.zeros(1), 1.0).predict(values[:1], levels)[name] == pytest.approx(
            values[0]
        )


def test_a_forecast_a_million_times_too_large_changes_nothing_even_with_the_best_record():
    values = 50 + draw(0)[0]
    values[1] = values[0] + 0.5
    with_it = QuantileLearners(np.r_[np.zeros(5), 9], 1.0).predict(
        np.concatenate([values, 1e6 * values[:1]]), LEVELS
    )
    for name, output in QuantileLearners(np.zeros(5), 1.0).predict(values, LEVELS).items():
        assert with_it[name] == pytest.approx(output)


def test_the_record_by_a_dense_formula():
    values, labels, rng = draw(1, rows=60)
    rounds, weights, known = np.arange(60) // 10, rng.random(60) + 0.5, np.arange(60) < 40
    found = Record(Forecasts(values, LEVELS, labels, weights, rounds)).learners(known).log_weights
    median = np.nanmedian(values, axis=0)[:40]
    widths, counts = median[:, -2] - median[:, 1], weights[:40] * 2 ** ((rounds[:40] - 3) / 26)
    u = counts / np.sqrt(widths + np.median(widths) / 100)
    of_median = u * pinball(median, labels[:40], LEVELS)
    prior = weights[:40].sum() / 4 / 2 * of_median.sum() / counts.sum()
    for model, own in enumerate(u * pinball(values[:, :40], labels[:40], LEVELS)):
        ratio = (np.nansum(own) + prior * np.exp(0.2)) / (of_median[~np.isnan(own)].sum() + prior)
        assert found[model] == pytest.approx(-10 * np.log(ratio))


def test_the_stacker_mends_models_that_are_all_biased_and_too_narrow():
    rng = np.random.default_rng(0)
    mean = 5 * rng.normal(size=4000)
    labels, z = mean + rng.normal(size=4000), stats.norm.ppf(LEVELS)
    values = (mean + 0.5 + 0.2 * rng.normal(size=(3, 4000)))[..., None] + 0.5 * z
    rows = Forecasts(values, LEVELS, labels, np.ones(4000))
    learners = with_stacker(Record(rows).learners(np.arange(4000) < 2000), rows.take(np.arange(2000)), seed=0)
    output = learners.predict(values[:, 2000:], LEVELS)["stacker"]
    assert (output - mean[2000:, None]).mean(axis=0) == pytest.approx(z, abs=0.15)


@pytest.mark.parametrize(
    ("horizons", "gap", "waits"),
    [
        ((0, 1, 2), 1, (1, 2, 3)),  # A hub: the week of the round itself is still to be forecast.
        ((-1, 0, 1), 1, (1, 2, 3)),
        ((1, 2, 3), 1, (1, 2, 3)),  # A backtest: the cutoff itself is known.
        ((1, 2, 3), 3, (1, 1, 1)),
        ((4, 5, 6), 2, (2, 3, 3)),  # What lies between an origin and its first horizon is not known.
    ],
)
def test_a_label_is_known_from_the_first_round_after_it(horizons, gap, waits):
    origins = gap * np.arange(12.0).repeat(3)
    rounds = Rounds.of(origins, origins + np.tile(horizons, 12), None)
    assert (rounds.known_from - rounds.of_row)[:24].tolist() == list(waits) * 8
    assert horizons_of(origins, origins + np.tile(horizons, 12)).tolist() == [1, 2, 3] * 12


@pytest.mark.parametrize(("count", "wait", "blocks"), [(60, 4, 15), (27, 4, 10), (60, 1, 20), (6, 2, 6)])
def test_blocks_are_runs_of_whole_rounds(count, wait, blocks):
    rounds = np.arange(count).repeat(2)
    found = Rounds(rounds, rounds + wait).blocks(np.ones(2 * count, bool))
    assert found.max() + 1 == blocks
    assert (np.diff(found) >= 0).all()
    assert (found[::2] == found[1::2]).all()
