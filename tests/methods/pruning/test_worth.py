from itertools import combinations

import numpy as np
import pytest
from scipy.special import softmax

from corestack_cli.methods.pruning.worth import prune_by_worth, subset_loss
from corestack_cli.methods.pruning.worth.probes import probe_of
from tests.methods.samples import sample_of, simulated

TASKS = ["multiclass", "regression"]


def pool_of(task, views, truth, rng):
    """From `(K, n, 2)` views of `(n, 2)` true logits. Regression takes the first column."""
    if task == "regression":
        return sample_of(views[..., 0], truth[:, 0] + rng.normal(size=len(truth)))
    return sample_of(softmax(views, axis=2), (truth + rng.gumbel(size=truth.shape)).argmax(axis=1))


@pytest.mark.parametrize("task", TASKS)
def test_of_200_near_copies_of_ten_models_each_model_stays_and_few_copies_do(task):
    rng = np.random.default_rng(0)
    truth = 1.5 * rng.normal(size=(3000, 2))
    originals = truth + 2 * rng.normal(size=(10, 3000, 2))
    views = np.repeat(originals, 20, axis=0) + 0.03 * rng.normal(size=(200, 3000, 2))
    retained = np.array(prune_by_worth(pool_of(task, views, truth, rng)).retained)
    assert len(retained) <= 30
    assert len(set(retained // 20)) >= 9


@pytest.mark.parametrize(("n_classes", "most"), [(2, 3), (3, 2)])
def test_a_weak_model_that_knows_something_new_outlasts_strong_ones_that_do_not(n_classes, most):
    rng = np.random.default_rng(1)
    common, rare, useless = rng.normal(size=(3, 4000, n_classes))
    views = np.stack([*(2 * common + 0.1 * rng.normal(size=(4, *rare.shape))), rare, useless])
    retained = prune_by_worth(pool_of("multiclass", views, 2 * common + rare, rng)).retained
    assert len(retained) <= most
    assert 4 in retained
    assert 5 not in retained


def test_two_classes_keep_the_models_whose_mixture_drew_the_labels():
    rng = np.random.default_rng(5)
    forecasts = softmax(rng.normal(size=(1500, 2)) + rng.normal(size=(12, 1500, 2)), axis=2)
    labels = (rng.random(1500) < forecasts[:3, :, 1].mean(axis=0)).astype(int)
    sample = sample_of(forecasts, labels)
    assert set(probe_of(sample).leaders) >= {0, 1, 2}
    assert set(probe_of(sample).leaders) <= set(prune_by_worth(sample).retained)


def test_a_wide_pool_keeps_the_many_models_that_are_worth_averaging():
    rng = np.random.default_rng(2)
    truth = rng.normal(size=(3000, 2))
    sample = pool_of("multiclass", truth + 1.5 * rng.normal(size=(90, 3000, 2)), truth, rng)
    assert 25 <= len(prune_by_worth(sample).retained) <= 45


@pytest.mark.parametrize("task", TASKS)
def test_few_rows_remove_nothing_unless_a_limit_asks(task):
    sample = simulated(task, models=8, rows=100)
    assert len(prune_by_worth(sample).retained) == 8
    assert len(prune_by_worth(sample, max_models=3).retained) <= 3


def test_nearly_separable_rows_are_too_few_errors_to_prune_by():
    rng = np.random.default_rng(4)
    truth = 30 * rng.normal(size=(400, 2))
    sample = pool_of("multiclass", truth + rng.normal(size=(8, 400, 2)), truth, rng)
    assert len(prune_by_worth(sample).retained) == 8


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("seed", range(4))
def test_a_budget_buys_nearly_the_best_set_that_an_exhaustive_search_finds(task, seed):
    sample = simulated(task, models=7, rows=1000, seed=seed)
    costs = np.random.default_rng(seed).uniform(0.1, 1, 7) * np.linspace(5, 1, 7)
    budget = costs.max()
    worth = prune_by_worth(sample, costs=costs, budget=budget)
    subsets = [list(models) for size in range(1, 8) for models in combinations(range(7), size)]
    best = min(subset_loss(sample, models) for models in subsets if costs[models].sum() <= budget)
    assert costs[list(worth.retained)].sum() <= budget
    assert subset_loss(sample, worth.retained) <= 1.02 * best
    gone = [model for model, _ in worth.steps]
    assert sorted([*gone[: 7 - len(worth.retained)], *worth.retained]) == list(range(7))


@pytest.mark.parametrize("task", TASKS)
def test_costs_without_a_budget_change_nothing(task):
    sample = simulated(task, models=8, rows=600)
    assert prune_by_worth(sample, costs=np.geomspace(1000, 1, 8)) == prune_by_worth(sample)


def test_a_kept_model_stays_under_any_limit():
    sample = simulated(models=8, rows=600)
    assert prune_by_worth(sample, keep=[7], max_models=1).retained == (7,)
    assert prune_by_worth(sample, keep=[7], max_models=2).retained[1:] == (7,)


def test_the_metric_decides_which_single_model_is_best():
    labels = np.random.default_rng(3).normal(size=1000)
    blunders = np.where(np.arange(1000) % 50, 0.0, 20.0)
    sample = sample_of([labels + blunders, labels + 1], labels)

    def absolute_error(values):
        return np.abs(values[:, 0] - labels).mean()

    assert prune_by_worth(sample, max_models=1).retained == (1,)
    assert prune_by_worth(sample, max_models=1, loss=absolute_error).retained == (0,)
