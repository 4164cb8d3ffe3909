"""Cascades, from a blend to predictions in Python and in a shell."""

import csv
import shutil
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import log_loss

import corestack_cli as cs
from tests.support import SAMPLES, run_corestack, save_job, save_models

COSTS = {"large": 30, "medium": 6, "small": 1}
OOF, NEW = slice(2500), slice(2500, None)


def simulate(classes):
    """Logits. The dearer a model, the better."""
    rng = np.random.default_rng(0)
    signal = 6 * rng.normal(size=(4000, classes))
    noises = zip(COSTS, (1.4, 1.6, 1.9), strict=True)
    views = {name: signal + noise * rng.normal(size=signal.shape) for name, noise in noises}
    return views, (signal + rng.gumbel(size=signal.shape)).argmax(axis=1)


@pytest.fixture(scope="module", params=[2, 3, 25])
def fitted(request, tmp_path_factory):
    views, labels = simulate(request.param)
    models = {name: softmax(own, axis=1)[:, 1] if request.param == 2 else own for name, own in views.items()}
    with chdir(folder := tmp_path_factory.mktemp("cascade")):
        save_models("oof", models, OOF)
        np.save("labels.npy", labels[OOF])
        Path("costs.yaml").write_text(str(COSTS))
        cs.blend(cs.fit(cs.oof("oof", "preds.zarr", labels="labels.npy", costs="costs.yaml")))
        run_corestack("cascade", "preds.blend.zarr", "--jobs", "1")
    return folder, {name: own[NEW] for name, own in models.items()}, labels[NEW]


@pytest.fixture
def job(fitted):
    shutil.copytree(fitted[0], ".", dirs_exist_ok=True)
    return fitted[1:]


def run(models):
    asked = {}

    def function(name):
        return lambda rows: models[name][asked.setdefault(name, rows)]

    return cs.load("preds.cascade.zarr").run({name: function(name) for name in models}, 1500), asked


def pending():
    with Path("pending.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_it_costs_less_for_about_the_same_loss_and_as_much_as_it_says(job):
    models, labels = job
    values, asked = run(models)
    full, said = (
        cs.load("preds.blend.zarr").predict(models),
        cs.load("preds.cascade.zarr").manifest["cascade"],
    )
    cost = sum(COSTS[name] * len(rows) for name, rows in asked.items()) / 1500
    assert list(asked) == ["small", "medium", "large"]
    assert set(asked["large"]) <= set(asked["medium"])
    assert cost == pytest.approx(said["cascade"]["cost"], rel=0.15)
    assert cost < 0.7 * said["blend"]["cost"] == pytest.approx(0.7 * 37)
    assert log_loss(labels, values) < 1.06 * log_loss(labels, full)
    np.testing.assert_allclose(values[asked["large"]], full[asked["large"]], atol=1e-5)


def test_run_gives_what_predict_does_from_whole_files(job, corestack):
    save_models("new", job[0])
    corestack("predict", "preds.cascade.zarr", "new", "-o", "all.npy")
    np.testing.assert_allclose(np.load("all.npy"), run(job[0])[0], atol=1e-6)


@pytest.mark.parametrize("has_ids", [False, True])
def test_a_shell_loop_runs_each_model_on_its_pending_rows(job, corestack, has_ids):
    models, (expected, asked) = job[0], run(job[0])
    Path("new").mkdir()
    Path("pending.csv").touch()
    for name, rows in asked.items():
        corestack("predict", "preds.cascade.zarr", "new", "-o", "out.npy", "--pending", "pending.csv")
        lines = pending()
        assert not Path("out.npy").exists()
        assert {line["model"] for line in lines} == {name}
        assert [line["row"] for line in lines] == ([""] if name == "small" else list(map(str, rows)))
        if not has_ids:
            np.save(f"new/{name}.npy", models[name][rows])
            continue
        assert name == "small" or [line["id"] for line in lines] == [f"r{row}" for row in rows]
        listed = rows if name == "small" else rows[::-1]
        values = models[name][listed].reshape(len(rows), -1)
        with Path(f"new/{name}.csv").open("w", newline="") as file:
            header = ["id", *(["pred"] if values.shape[1] == 1 else range(values.shape[1]))]
            csv.writer(file).writerows(
                [header, *([f"r{r}", *own] for r, own in zip(listed, values, strict=True))]
            )
    corestack("predict", "preds.cascade.zarr", "new", "-o", "out.npy", "--pending", "pending.csv")
    assert not Path("pending.csv").exists()
    np.testing.assert_allclose(np.load("out.npy"), expected, atol=1e-6)


def test_a_pending_file_is_never_read_as_predictions(job, corestack):
    save_models("new", {name: job[0][name] for name in ("small", "large")})
    predict = ("predict", "preds.cascade.zarr", "new", "-o", "out.npy")
    for _ in range(2):
        assert (
            corestack(*predict, "--pending", "new/pending.csv", "--json").json["pending"]["model"] == "medium"
        )
    corestack(*predict, status=2)
    assert not Path("out.npy").exists()


def test_slips_are_refused_and_lose_nothing(job, corestack):
    models, predict = job[0], ("predict", "preds.cascade.zarr", "new", "-o", "out.npy")
    save_models("new", {"small": models["small"]})
    assert "needs the model 'medium'" in corestack(*predict, status=2).err
    Path("mine.csv").write_text("mine")
    assert "no list of pending rows" in corestack(*predict, "--pending", "mine.csv", status=2).err
    assert Path("mine.csv").read_text() == "mine"
    assert "unlike a cascade" in corestack(*predict, "--uncertainty", status=2).err
    save_models("new", {"medium": models["medium"][:7]})
    assert "'medium' has 7 rows" in corestack(*predict, status=2).err
    with pytest.raises(cs.InputError, match="'medium' was asked for"):
        cs.load("preds.cascade.zarr").run({n: lambda _, own=own: own for n, own in models.items()}, 1500)


def test_it_is_the_same_for_any_jobs_and_a_lower_tolerance_costs_more(job):
    first = cs.cascade("preds.blend.zarr")
    assert first.up_to_date
    assert cs.cascade("preds.blend.zarr", "two.zarr", jobs=2).manifest == first.manifest
    strict = cs.cascade("preds.blend.zarr", "strict.zarr", tolerance=0.003)
    assert strict.manifest["cascade"]["cascade"]["cost"] > first.manifest["cascade"]["cascade"]["cost"]


def test_regression_is_refused(corestack):
    save_job(task="regression")
    cs.run("oof", labels="labels.npy")
    assert "does not apply to regression" in corestack("cascade", "out/preds.blend.zarr", status=2).err


def test_the_measured_loss_is_within_the_tolerance_where_the_expected_one_understates_it():
    sample = SAMPLES / "multiclass"
    blend = cs.blend(cs.fit(cs.prune(cs.oof(sample / "oof", labels=sample / "train.csv"))))
    found = cs.cascade(blend).manifest["cascade"]
    assert found["cascade"]["log_loss"] <= 1.03 * found["blend"]["log_loss"]
    assert found["cascade"]["cost"] < 0.6 * found["blend"]["cost"]
