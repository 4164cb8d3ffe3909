"""Sets and intervals, a new balance of classes, and models that did not answer."""

import pickle
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.metrics import log_loss

import corestack_cli as cs
from corestack_cli.methods.conformal import conformal_limit
from tests.support import save_models, simulate

OOF, NEW = slice(1500), slice(1500, None)
CLASSES = np.array(["ant", "big cat", "o'possum"])


def side(models, rows):
    return {name: own[rows] for name, own in models.items()}


@pytest.fixture(scope="module")
def classes():
    models, labels = simulate(rows=7500)
    return (
        cs.ensemble(side(models, OOF), CLASSES[labels[OOF]], keep=list(models)),
        side(models, NEW),
        labels[NEW],
    )


@pytest.fixture(scope="module")
def values():
    """Errors are five times as large at one end as at the other."""
    rng = np.random.default_rng(0)
    truth = rng.uniform(10, 50, 7500)
    models = {f"m{k}": truth + 0.05 * truth * rng.normal(size=7500) for k in range(3)}
    labels = truth + 0.1 * truth * rng.normal(size=7500)
    return cs.ensemble(side(models, OOF), labels[OOF], keep=list(models)), side(models, NEW), labels[NEW]


def saved(blend, models):
    blend.save("blend.zarr")
    save_models("new", models)


@pytest.mark.parametrize(
    ("rows", "coverage", "rank"), [(19, 0.95, 19), (99, 0.9, 90), (100, 0.9, 91), (7, 0.5, 4)]
)
def test_the_limit_is_the_order_statistic_of_split_conformal(rows, coverage, rank):
    scores = np.random.default_rng(0).permutation(rows) + 1.0
    assert conformal_limit(scores, np.full(rows, 0.3), coverage) == rank
    with pytest.raises(cs.InputError, match="999 out-of-fold rows"):
        conformal_limit(scores, np.ones(rows), 0.999)


@pytest.mark.parametrize("coverage", [0.8, 0.95, 0.99])
def test_sets_hold_the_label_as_often_as_asked(classes, coverage):
    blend, models, labels = classes
    sets, likeliest = blend.predict_set(models, coverage), blend.predict(models).argmax(axis=1)
    assert (sets.dtype, sets.shape) == (bool, (6000, 3))
    assert sets[np.arange(6000), labels].mean() == pytest.approx(coverage, abs=0.02)
    assert sets[np.arange(6000), likeliest].all()
    assert np.array_equal(blend.predict_set(side(models, slice(5)), coverage), sets[:5])


def test_intervals_hold_the_label_where_errors_are_small_and_where_they_are_large(values):
    blend, models, labels = values
    lower, upper = blend.predict_interval(models, 0.9).T
    held, level = (lower <= labels) & (labels <= upper), blend.predict(models)
    for rows in (level < 20, level > 40):
        assert held[rows].mean() == pytest.approx(0.9, abs=0.035)
    assert (upper - lower)[level > 40].mean() > 2.3 * (upper - lower)[level < 20].mean()


def test_each_of_several_targets_gets_its_own_interval(values):
    _, models, labels = values
    both = {name: np.column_stack([own, -1000 * own[::-1]])[:2000] for name, own in models.items()}
    truth = np.column_stack([labels, -1000 * labels[::-1]])[:2000]
    ends = cs.ensemble(side(both, slice(600)), truth[:600]).predict_interval(
        side(both, slice(600, None)), 0.8
    )
    held = (ends[..., 0] <= truth[600:]) & (truth[600:] <= ends[..., 1])
    assert held.mean(axis=0) == pytest.approx([0.8, 0.8], abs=0.05)


def test_the_command_writes_the_same_sets_and_intervals(corestack, classes, values):
    blend, models, _ = classes
    saved(blend, models)
    for name, read in (("sets.csv", pd.read_csv), ("sets.parquet", pd.read_parquet)):
        corestack("predict", "blend.zarr", "new", "--coverage", 0.95, "-o", name)
        expected = [CLASSES[row].tolist() for row in blend.predict_set(models, 0.95)]
        assert [shlex.split(cell) for cell in read(name)["set"]] == expected
    assert ".csv" in corestack("predict", "blend.zarr", "new", "--coverage", 0.9, "-o", "a.npy", status=2).err
    assert "0.95" in corestack("predict", "blend.zarr", "new", "--coverage", 95, status=2).err
    blend, models, _ = values
    saved(blend, models)
    corestack("predict", "blend.zarr", "new/m[012].npy", "--coverage", 0.9, "-o", "ends.csv")
    found = pd.read_csv("ends.csv")[["lower", "upper"]].to_numpy()
    assert found == pytest.approx(blend.predict_interval(models, 0.9))
    with pytest.raises(cs.InputError, match="regression"):
        blend.predict_set(models, 0.9)


def skewed(labels):
    """Rows with the classes in the ratio 8 : 1 : 1."""
    return np.flatnonzero((labels == 0) | (np.arange(len(labels)) % 8 == 0))


def test_a_known_prior_is_bayes_rule(corestack, classes):
    blend, models, labels = classes
    saved(blend, models := side(models, rows := skewed(labels)))
    Path("prior.csv").write_text("class,count\no'possum,10\nant,80\nbig cat,10\n")
    corestack("predict", "blend.zarr", "new", "--prior", "prior.csv", "-o", "moved.npy")
    before = np.bincount(simulate(rows=7500)[1][OOF]) / 1500
    expected = blend.predict(models) * [0.8, 0.1, 0.1] / before
    assert np.load("moved.npy") == pytest.approx(expected / expected.sum(axis=1, keepdims=True), abs=0.01)
    prior = dict(zip(CLASSES, [8, 1, 1], strict=True))
    assert blend.predict(side(models, slice(3)), prior=prior) == pytest.approx(
        np.load("moved.npy")[:3], abs=1e-6
    )
    sets = blend.predict_set(models, 0.95, prior=prior)
    assert sets[np.arange(len(rows)), labels[rows]].mean() == pytest.approx(0.95, abs=0.02)
    with pytest.raises(cs.InputError, match="big cat"):
        blend.predict(models, prior={"ant": 1, "o'possum": 1})


def test_an_estimated_prior_finds_the_balance_and_leaves_the_old_one_alone(corestack, classes):
    blend, models, labels = classes
    saved(blend, side(models, rows := skewed(labels)))
    found = corestack("predict", "blend.zarr", "new", "--prior", "estimate", "-o", "p.npy", "--json").json
    assert list(found["predict"]["prior"].values()) == pytest.approx(
        np.bincount(labels[rows]) / len(rows), abs=0.05
    )
    assert log_loss(labels[rows], np.load("p.npy")) < 0.8 * log_loss(
        labels[rows], blend.predict(side(models, rows))
    )
    assert np.array_equal(blend.predict(models, prior="estimate"), blend.predict(models))


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_with_a_model_filled_in_the_loss_is_near_that_of_a_refit(task):
    models, labels = simulate(task, rows=4000)
    blend = cs.ensemble(side(models, OOF), labels[OOF], keep=list(models))
    del models["m0"]
    refit, new = cs.ensemble(side(models, OOF), labels[OOF], keep=list(models)), side(models, NEW)
    filled = blend.predict(new, fill_missing=True)
    loss = (lambda truth, own: np.std(truth - own)) if task == "regression" else log_loss
    assert loss(labels[NEW], filled) < 1.015 * loss(labels[NEW], refit.predict(new))
    assert blend.predict(side(new, slice(2)) | {"m0": None}, fill_missing=True) == pytest.approx(
        filled[:2], abs=1e-6
    )
    with pytest.raises(cs.InputError, match="m0"):
        blend.predict(new)


def test_missing_files_and_rows_are_filled_and_counted(corestack, values):
    blend, models, _ = values
    blend.save("blend.zarr")
    models, ids = side(models, slice(200)), np.arange(200)
    Path("new").mkdir()
    for name, rows in (("m0", ids >= 10), ("m1", ids < 195)):
        pd.DataFrame({"id": ids, "pred": models[name]})[rows].to_csv(f"new/{name}.csv", index=False)
    assert "--fill-missing" in corestack("predict", "blend.zarr", "new", "-o", "a.csv", status=2).err
    done = corestack("predict", "blend.zarr", "new", "-o", "a.csv", "--fill-missing", "--json")
    assert done.json["predict"]["filled"] == {"m0": 10, "m1": 5, "m2": 200}
    assert "10 of 'm0'" in done.err
    gaps = {"m0": np.where(ids >= 10, models["m0"], np.nan), "m1": np.where(ids < 195, models["m1"], np.nan)}
    found = pd.read_csv("a.csv").sort_values("id").iloc[:, 1].to_numpy()
    assert found == pytest.approx(blend.predict(gaps, fill_missing=True))
    assert found[:10] == pytest.approx(blend.predict({"m1": models["m1"][:10]}, fill_missing=True))
    with pytest.raises(cs.InputError, match="row 1,"):
        blend.predict({"m0": gaps["m0"]}, fill_missing=True)
    pd.DataFrame({"id": ids + 1000, "pred": models["m2"]}).to_csv("new/m2.csv", index=False)
    corestack("predict", "blend.zarr", "new", "-o", "b.csv", "--fill-missing", status=2)


def test_with_nothing_missing_the_option_changes_nothing(classes):
    blend, models, _ = classes
    assert np.array_equal(blend.predict(models, fill_missing=True), blend.predict(models))


def test_a_few_rows_get_what_the_reader_gives_them_in_any_form():
    models, labels = simulate(models=3)
    models |= {"m1": np.log(models["m1"]) + 3, "m2": 100 * models["m2"]}
    blend = pickle.loads(pickle.dumps(cs.ensemble(models, CLASSES[labels], keep=list(models))))
    whole, few = blend.predict(models), side(models, slice(4))
    as_probabilities = simulate(models=3)[0]
    for form in (
        few,
        {name: own.tolist() for name, own in few.items()},
        few | {"m0": pd.DataFrame(few["m0"][:, ::-1], columns=CLASSES[::-1])},
        few | {"m1": as_probabilities["m1"][:4], "m2": as_probabilities["m2"][:4]},
    ):
        assert blend.predict(form) == pytest.approx(whole[:4], abs=1e-6)
    chances, labels = simulate("binary", models=2)
    scores = {"m0": logit(chances["m0"]), "m1": (chances["m1"] > 0.5).astype(int)}
    blend = cs.ensemble(scores, labels, keep=list(scores))
    assert np.array_equal(blend.predict(side(scores, slice(50))), blend.predict(scores)[:50])


def test_a_file_of_empty_cells_is_missing_and_its_ids_are_no_predictions(corestack, values):
    blend, models, _ = values
    blend.save("blend.zarr")
    Path("new").mkdir()
    for name, own in (side(models, slice(10)) | {"m1": np.nan}).items():
        pd.DataFrame({"id": range(20, 30), "pred": own}).to_csv(f"new/{name}.csv", index=False)
    assert "m1.csv has no predictions" in corestack("predict", "blend.zarr", "new", status=2).err
    corestack("predict", "blend.zarr", "new", "--fill-missing", "-o", "filled.npy")
    for blank in (None, [None] * 10, np.full(10, np.nan)):
        expected = blend.predict(side(models, slice(10)) | {"m1": blank}, fill_missing=True)
        assert np.load("filled.npy") == pytest.approx(expected)


def test_options_that_would_mislead_are_refused(classes):
    blend, models, _ = classes
    for call, phrase in [
        (lambda: blend.predict_set(models, 0.9, fill_missing=True), "cover too little"),
        (lambda: blend.predict_set(models, None), "share between"),
        (
            lambda: blend.predict(models, prior=dict.fromkeys([*CLASSES, "zebra"], 1)),
            "class that the blend lacks",
        ),
        (lambda: blend.predict(models, prior="Estimate"), "'Estimate'"),
    ]:
        with pytest.raises(cs.InputError, match=phrase):
            call()
