"""When a row of a cascade may stop."""

from itertools import product

import numpy as np
import pytest

from corestack_cli.methods.stopping import StageOutputs


def outputs_of(seed, rows=60):
    rng = np.random.default_rng(seed)
    doubts = (rng.random(rows) * rng.uniform(0.5, 1, (3, rows))).round(2) / 2
    divergences = doubts * rng.exponential(size=(3, rows)) * [[1], [0.3], [0]]
    return StageOutputs(doubts, divergences, rng.uniform(0.5, 2, rows), np.array([0.1, 0.4, 1.0]))


def cost_and_divergence(outputs, first, second):
    stops = np.where(outputs.doubts[0] < first, 0, np.where(outputs.doubts[1] < second, 1, 2))
    reached = (outputs.costs[stops], outputs.divergences[stops, np.arange(len(stops))])
    return np.average(reached, axis=1, weights=outputs.weights)


@pytest.mark.parametrize("seed", range(8))
def test_no_thresholds_on_a_grid_cost_much_less_for_as_little_divergence(seed):
    outputs = outputs_of(seed)
    cost, divergence = cost_and_divergence(outputs, *outputs.thresholds(0.04)[:2])
    grid = (cost_and_divergence(outputs, *pair) for pair in product(np.arange(0, 0.51, 0.005), repeat=2))
    assert 0.01 < divergence <= 0.04
    assert cost <= 1.05 * min(own for own, lost in grid if lost <= divergence + 1e-12)


def test_with_no_tolerance_nothing_is_lost():
    outputs = outputs_of(0)
    assert cost_and_divergence(outputs, *outputs.thresholds(0.0)[:2])[1] == 0
