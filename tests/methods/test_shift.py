import numpy as np
import pytest
from scipy import optimize, special, stats

from corestack_cli.methods.numerics.probabilities import entropy
from corestack_cli.methods.shift import Fallback, Spread, disagreement, judge
from corestack_cli.methods.table import Sample
from tests.methods.samples import table_of


def test_disagreement_is_the_mean_divergence_from_the_mean():
    p = np.random.default_rng(0).dirichlet(np.ones(4), (3, 50))
    p[0, 0] = [1, 0, 0, 0]
    assert entropy(p) == pytest.approx(stats.entropy(p, axis=2))
    assert disagreement(table_of(p)) == pytest.approx(
        special.rel_entr(p, p.mean(axis=0)).sum(axis=2).mean(axis=0)
    )


def test_values_disagree_by_their_standard_deviation():
    assert disagreement(table_of(np.array([[[1e9 + 1]], [[1e9 + 5]]]))) == pytest.approx([2])


@pytest.mark.parametrize("width", [1, 10])
def test_copies_of_one_model_never_raise_shift(width):
    rng = np.random.default_rng(0)
    model = rng.dirichlet(np.ones(10), 400)[:, :width].astype(np.float32)
    rows = disagreement(table_of(np.stack([model] * 3)))
    assert not rows.any()
    assert not judge(Spread.of(rows[:200]), Spread.of(rows[200:])).shifted


def test_spreads_of_blocks_add_up():
    values = 1e6 + np.random.default_rng(0).normal(size=100)
    total = sum((Spread.of(block) for block in np.split(values, [0, 1, 40])), Spread())
    assert (total.count, total.mean, total.variance) == pytest.approx((100, values.mean(), values.var()))


@pytest.mark.parametrize("size", [1, 5, 20, 500])
def test_clean_batches_raise_no_alarm(size):
    rng = np.random.default_rng(0)
    reference = Spread.of(rng.exponential(size=2000))
    assert sum(judge(Spread.of(rng.exponential(size=size)), reference).shifted for _ in range(300)) <= 1


@pytest.mark.parametrize(("ratio", "hedge"), [(1.05, 0), (1.5, 0.4), (5, 1)])
def test_the_hedge_grows_with_the_ratio(ratio, hedge):
    verdict = judge(Spread(10_000, 0.2 * ratio, 0.04), Spread(10_000, 0.2, 0.04))
    assert (verdict.ratio, verdict.hedge, verdict.shifted) == (
        pytest.approx(ratio),
        pytest.approx(hedge),
        hedge > 0,
    )


@pytest.mark.parametrize("sharpness", [0.2, 3])
def test_the_fallback_finds_the_temperature_that_scipy_does(sharpness):
    rng = np.random.default_rng(0)
    logits = rng.normal(size=(500, 3))
    labels = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
    p = special.softmax(sharpness * logits, axis=1)

    def penalised(power):
        logs = special.log_softmax(power * np.log(p + 1e-6), axis=1)
        return -logs[np.arange(500), labels].sum() + 4 * (power - np.log(power))

    power = optimize.minimize_scalar(penalised, bounds=(0.01, 20)).x
    fallback = Fallback.fit(Sample(table_of(p[None]), labels, np.ones(500), np.arange(500)))
    assert fallback.predict(table_of(p[None])) == pytest.approx(
        special.softmax(power * np.log(p + 1e-6), axis=1), abs=1e-4
    )
