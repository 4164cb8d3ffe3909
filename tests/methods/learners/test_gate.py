import numpy as np
import pytest
from scipy import stats

from corestack_cli.methods.forward.aggregators import CLASS_AGGREGATORS, aggregate
from corestack_cli.methods.learners.paper.gate import MAX_PARAMETERS, GateCells, GatedRegression, fit_gate
from corestack_cli.methods.numerics.adam import Schedule, hold_out, minimise


@pytest.mark.parametrize("models", [1, 2, 5, 8])
def test_aggregators_are_equation_3(models):
    p = np.random.default_rng(models).dirichlet([0.5] * 3, (models, 20))
    p[-1, 0] = [1, 0, 0]
    mean, std, spread = p.mean(axis=0), p.std(axis=0), np.ptp(p, axis=0)
    entropy, kl = stats.entropy(mean, axis=1)[:, None], stats.entropy(p[-1], mean, axis=1)[:, None]
    median, low, high = np.quantile(p, [0.5, 0.25, 0.75], axis=0)
    expected = [mean, std, median, spread, low, high, entropy, mean * std, mean**2, spread * std, std**2, kl]
    found = aggregate(p, CLASS_AGGREGATORS, best=models - 1)
    assert found == pytest.approx(np.stack(np.broadcast_arrays(*expected)), abs=1e-9)


def test_gradients_match_finite_differences():
    rng = np.random.default_rng(0)
    cells = GateCells(rng.normal(size=(30, 3)), rng.normal(size=(30, 4)), rng.normal(size=30), rng.random(30))
    parameters = [rng.normal(size=shape) for shape in [(3, 5), 5, (5, 4), 4, 3, 4, 1]]
    model = GatedRegression.of(parameters)
    for parameter, gradient in zip(parameters, model.gradients(cells), strict=True):
        for index in np.ndindex(parameter.shape):
            parameter[index] += 1e-6
            above = model.loss(cells)
            parameter[index] -= 2e-6
            below = model.loss(cells)
            parameter[index] += 1e-6
            assert gradient[index] == pytest.approx((above - below) / 2e-6, abs=1e-7)


def test_a_wide_pool_gets_a_narrow_gate():
    rng = np.random.default_rng(0)
    predictions, aggregators = rng.normal(size=(1000, 4, 1)), rng.normal(size=(10, 4, 1))
    gate = fit_gate(predictions, aggregators, predictions[0], np.ones(4), np.zeros(4, int), seed=0)
    assert MAX_PARAMETERS / 2 < gate.network.size <= MAX_PARAMETERS


def test_groups_are_held_out_whole():
    groups = np.random.default_rng(0).integers(20, size=500)
    training, held = hold_out(groups, np.random.default_rng(1))
    assert sorted([*training, *held]) == list(range(500))
    assert len(set(groups[held])) == 4
    assert not set(groups[held]) & set(groups[training])


def test_adam_moves_at_its_rate_and_returns_the_best_held_out_point():
    steps = []

    def constant_slope(parameters, batch):
        steps.append(batch)
        return [np.array([-7.0])]

    (best,) = minimise(
        [np.zeros(1)],
        constant_slope,
        lambda parameters: abs(parameters[0][0] - 0.1),
        np.arange(3),
        Schedule(rate=1e-3, check_every=50, patience=2),
        np.random.default_rng(0),
    )
    assert best == pytest.approx([0.1])
    assert len(steps) == 200
