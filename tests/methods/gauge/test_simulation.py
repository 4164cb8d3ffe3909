import numpy as np
import pytest

from corestack_cli.methods.gauge.recovery import sparse_component, sparse_mean
from corestack_cli.methods.gauge.simulation import EXPERIMENTS, Setting, run_draws


def mean_scores(setting, draws):
    scores = run_draws(setting, range(draws), seed=0)
    return {method: np.mean([draw[method].correlation for draw in scores]) for method in setting.methods}


@pytest.mark.parametrize(("row", "oracle", "sync"), [(0, 0.095, 0.098), (2, 0.377, 0.378), (3, 0.680, 0.668)])
def test_table_4_of_the_paper_is_reproduced(row, oracle, sync):
    assert mean_scores(EXPERIMENTS["phase"][row], 40) == pytest.approx(
        {"oracle": oracle, "sync": sync}, abs=0.05
    )


def test_only_true_metadata_restores_the_signal():
    methods = ("oracle", "sync", "none", "random", "shuffled", "pca")
    scores = mean_scores(Setting(4, 0.1, 4, methods, shares_gauge=True), 8)
    assert scores["sync"] > max(scores["oracle"] - 0.03, 0.85)
    assert max(scores[method] for method in methods[2:]) < 0.2


def test_the_sparse_mean_keeps_the_largest_coordinates():
    total = np.array([1.0, -4, 0.5, 3])
    np.testing.assert_allclose(sparse_mean(total, 2), [0, -0.8, 0, 0.6])
    np.testing.assert_allclose(sparse_mean(total, 2, equal_weights=True), np.array([0, -1, 0, 1]) / 2**0.5)


@pytest.mark.parametrize("sources", [2, 50])
def test_the_sparse_component_is_the_leading_singular_vector(sources):
    sums, support = np.random.default_rng(0).normal(size=(sources, 3)), np.array([1, 4, 5])
    direction = sparse_component(sums, support, features=7)
    assert abs(direction[support] @ np.linalg.svd(sums)[2][0]) == pytest.approx(1)
    assert np.flatnonzero(direction).tolist() == [1, 4, 5]
