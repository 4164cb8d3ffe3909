"""Choosing the models by how well they reproduce the blend of them all."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import Ridge

import corestack_cli as cs
from corestack_cli.methods.pruning.selection import Selection
from corestack_cli.methods.simple_stacker.subsets import Subsets
from corestack_cli.methods.simple_stacker.terms import terms_of
from tests.methods.samples import simulated
from tests.support import simulate

TASKS = ["multiclass", "regression"]


def retained(task, views, truth, rng, **options):
    """From `(K, n, C)` views of `(n, C)` true logits. Regression takes the first column."""
    if task == "regression":
        values, labels = views[..., 0], truth[:, 0] + rng.normal(size=len(truth))
    else:
        values, labels = softmax(views, axis=2), (truth + rng.gumbel(size=truth.shape)).argmax(axis=1)
    blend = cs.ensemble({f"m{k}": own for k, own in enumerate(values)}, labels, trust="*", **options)
    return {int(name[1:]) for name in blend.retained}


def problem(seed, n_models=7, width=2):
    """`(rows, terms)` with one term that is no model's, the aim, and their `Subsets`."""
    rng = np.random.default_rng(seed)
    terms = rng.normal(size=(200, 1)) + rng.normal(size=(200, n_models * width + 1))
    aim = terms @ rng.exponential(size=terms.shape[1]) + rng.normal(size=200)
    both = np.column_stack([terms, aim])
    return terms, aim, Subsets((both.T @ both)[None], n_models, width).with_ridge(2.0)


@pytest.mark.parametrize("seed", range(3))
def test_residuals_gains_and_losses_are_those_of_refitting_a_ridge(seed):
    terms, aim, subsets = problem(seed)

    def residual(models):
        own = terms[:, [*(2 * model + at for model in models for at in (0, 1)), -1]]
        ridge = Ridge(2.0, fit_intercept=False).fit(own, aim)
        return (np.square(aim - ridge.predict(own)).sum() + 2 * np.square(ridge.coef_).sum()) / 2

    models = [4, 1, 6]
    assert subsets.residuals(models) == pytest.approx([residual(models)])
    gains = [residual(models) - residual({*models, model}) for model in range(7)]
    assert subsets.gains(models) == pytest.approx(gains, abs=1e-3)
    losses = [residual({*models} - {model}) - residual(models) for model in models]
    assert subsets.losses(models) == pytest.approx(losses)


def test_the_residual_of_a_close_imitation_is_its_divergence():
    sample = simulated(models=6, rows=2000)
    terms = terms_of(sample)
    blend, models = terms.first_guess(range(6)), [0, 1, 2, 3]
    subsets = terms.subsets(blend, blend, np.arange(2000)).with_ridge(1e-6)
    imitation = terms.predict(models, subsets.coefficients(models), slice(None))
    assert subsets.residuals(models)[0] == pytest.approx((blend * np.log(blend / imitation)).sum(), rel=0.05)


@pytest.mark.parametrize("seed", range(12))
def test_a_budget_buys_nearly_the_best_set_that_an_exhaustive_search_finds(seed):
    subsets, costs = problem(seed)[2], np.random.default_rng(seed).uniform(0.1, 1, 7) ** 2
    selection = replace(Selection.of(subsets, np.zeros(1), (), range(7)), costs=costs, budget=costs.sum() / 3)
    found = selection.within_limits(int(costs.argmin()))[0]
    every = [list(own) for size in range(1, 8) for own in combinations(range(7), size)]
    best = min(subsets.residuals(own)[0] for own in every if costs[own].sum() <= costs.sum() / 3)
    assert costs[found].sum() <= costs.sum() / 3
    assert subsets.residuals(found)[0] <= 1.05 * best


@pytest.mark.parametrize("task", TASKS)
def test_of_200_near_copies_of_ten_models_each_model_stays_and_few_copies_do(task):
    rng = np.random.default_rng(0)
    truth = 1.5 * rng.normal(size=(3000, 2))
    originals = truth + 2 * rng.normal(size=(10, 3000, 2))
    views = np.repeat(originals, 20, axis=0) + 0.05 * rng.normal(size=(200, 3000, 2))
    kept = retained(task, views, truth, rng)
    assert len(kept) <= 15
    assert len({model // 20 for model in kept}) >= 9


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_weak_model_that_knows_something_new_outlasts_strong_ones_that_do_not(n_classes):
    rng = np.random.default_rng(1)
    common, rare, useless = rng.normal(size=(3, 4000, n_classes))
    views = np.stack([*(2 * common + 0.1 * rng.normal(size=(4, *rare.shape))), rare, useless])
    kept = retained("multiclass", views, 2 * common + rare, rng)
    assert len(kept) <= 3
    assert kept & {4, 5} == {4}


def test_a_wide_pool_keeps_the_many_models_that_are_worth_averaging():
    rng = np.random.default_rng(2)
    truth = rng.normal(size=(3000, 2))
    assert 20 <= len(retained("multiclass", truth + 1.5 * rng.normal(size=(90, 3000, 2)), truth, rng)) <= 64


@pytest.mark.parametrize("task", TASKS)
def test_a_small_pool_is_pruned_too(task):
    rng = np.random.default_rng(3)
    truth = 2 * rng.normal(size=(100, 2))
    assert (
        len(
            retained(
                task, truth + rng.normal(size=(100, 2)) + 0.3 * rng.normal(size=(30, 100, 2)), truth, rng
            )
        )
        < 10
    )


def test_a_model_in_other_units_does_not_stand_in_for_its_original():
    models, labels = simulate("regression", rows=600)
    assert "large" not in cs.ensemble(models | {"large": 1e3 * sum(models.values())}, labels).retained


@pytest.mark.parametrize("task", ["binary", *TASKS])
@pytest.mark.parametrize("seed", range(3))
def test_a_limit_that_binds_is_used(task, seed):
    models, labels = simulate(task, models=10, rows=500, seed=seed)
    assert len(cs.ensemble(models, labels).retained) > 4
    assert len(cs.ensemble(models, labels, max_models=4).retained) == 4
    assert len(cs.ensemble(models, labels, costs=dict.fromkeys(models, 2), budget=9).retained) == 4


def test_a_budget_takes_the_cheaper_of_two_copies():
    models, labels = simulate(rows=600)
    costs = dict.fromkeys([*models, "twin"], 1) | {"m0": 10}
    assert "twin" in cs.ensemble(models | {"twin": models["m0"]}, labels, costs=costs, budget=11).retained


def test_a_perfect_model_needs_no_other():
    models, labels = simulate("regression", rows=600)
    assert cs.ensemble(models | {"perfect": labels}, labels, trust="*").retained == ["perfect"]


def test_costs_without_a_budget_change_nothing():
    models, labels = simulate(models=8, rows=600)
    costs = dict(zip(models, np.geomspace(1000, 1, 8), strict=True))
    assert cs.ensemble(models, labels, costs=costs).retained == cs.ensemble(models, labels).retained


def test_the_curve_goes_through_the_retained_set_and_a_kept_model_stays_to_its_end():
    models, labels = simulate(models=8, rows=600)
    prune = cs.ensemble(models, labels, keep="m7", max_models=3).manifest["prune"]
    gone = [point["removed"] for point in prune["curve"][1:]]
    assert sorted(gone) == sorted(set(models) - {"m7"})
    assert set(gone[:5]) == set(prune["dropped"])


def test_the_metric_decides_which_single_model_is_best():
    labels = 5 * np.random.default_rng(3).normal(size=1000)
    models = {
        "blunders": labels + np.where(np.arange(1000) % 50, 0.0, 20.0),
        "noisy": labels + (-1) ** np.arange(1000),
    }
    assert cs.ensemble(models, labels, max_models=1, trust="*").retained == ["noisy"]
    assert cs.ensemble(models, labels, max_models=1, trust="*", metric="mae").retained == ["blunders"]
