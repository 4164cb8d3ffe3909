"""What `prune` keeps, under each of its options."""

from pathlib import Path

import numpy as np
import pytest

from tests.support import save_job, save_models, simulate


@pytest.fixture
def prune(corestack):
    predictions, labels = simulate(rows=600, models=5)
    save_models("oof", predictions | {"twin": predictions["m0"]})
    np.save("labels.npy", labels)
    Path("costs.csv").write_text("model,cost\nm0,10\ntwin,10\nm1,4\nm2,2\nm3,1\nm4,1\n")
    corestack("oof", "oof", "--labels", "labels.npy", "--costs", "costs.csv", "-o", "preds.zarr")
    return lambda *options: corestack("prune", "preds.zarr", "--json", *options).json["prune"]


def test_of_two_copies_the_first_by_name_stays(prune):
    assert prune()["dropped"]["twin"]["like"] == "m0"


def test_without_a_budget_no_model_is_said_to_go_for_its_cost(prune, corestack):
    np.save("oof/noise.npy", np.random.default_rng(0).dirichlet([300] * 3, 600))
    Path("costs.csv").write_text(Path("costs.csv").read_text() + "noise,1\n")
    corestack("oof", "oof", "--labels", "labels.npy", "--costs", "costs.csv", "-o", "preds.zarr")
    assert prune()["dropped"]["noise"] == {"reason": "adds too little to the others"}


def test_an_explicit_tau_is_obeyed_and_its_cost_is_told(prune, corestack):
    pruned = prune("--tau", "0.05")
    assert pruned["retained"] == [pruned["best_single"]]
    assert pruned["beside_auto"]["score"] > pruned["beside_auto"]["auto_score"]
    assert "--tau auto" in corestack("prune", "preds.zarr", "--tau", "0.05").out
    assert len(prune("--tau", "1")["retained"]) == 6


def test_the_elbow_falls_between_the_copies_and_the_rest(prune):
    pruned = prune("--tau", "elbow")
    assert (pruned["rule"], list(pruned["dropped"])) == ("elbow", ["twin"])
    assert 0.5 < pruned["tau"] < 1


def test_keep_and_drop_outrank_everything(prune):
    assert sorted(prune("--keep", "m4", "--keep", "twin", "--max-models", "2")["retained"]) == ["m4", "twin"]
    assert prune("--drop", "m0")["dropped"]["m0"] == {"reason": "named by --drop"}


@pytest.mark.parametrize("budget", [1, 3, 6, 15])
def test_the_budget_holds(prune, budget):
    costs = {"m0": 10, "twin": 10, "m1": 4, "m2": 2, "m3": 1, "m4": 1}
    pruned = prune("--budget", budget)
    assert 0 < sum(costs[name] for name in pruned["retained"]) <= budget
    assert sorted([*pruned["retained"], *pruned["dropped"]]) == sorted(costs)


def test_a_budget_that_buys_nothing_is_refused(prune, corestack):
    assert "cheapest model costs 1" in corestack("prune", "preds.zarr", "--budget", "0.5", status=2).err


def test_prune_lists_a_model_that_the_pool_left_out(corestack):
    save_job(rows=60)
    corestack("oof", "oof", "--labels", "labels.npy", "--drop", "m3")
    assert "m3" in corestack("prune", "preds.zarr").out
