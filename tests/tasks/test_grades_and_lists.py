"""Grades from regression models, lists of the likeliest classes, and metrics with a best prediction."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from sklearn.metrics import cohen_kappa_score, mean_absolute_percentage_error, mean_poisson_deviance

import corestack_cli as cs
from tests.support import save_job, save_models, simulate


def side(models, rows):
    return {name: values[rows] for name, values in models.items()}


def graded(rows=1500, step=1):
    """Models of the mean grade, which rounding draws too far towards the middle."""
    rng = np.random.default_rng(0)
    level = rng.normal(size=rows)
    grades = 1 + np.searchsorted([-1.6, -0.4, 0.9, 2.0], level + 0.9 * rng.normal(size=rows))
    return {
        f"m{k}": step * (2.8 + 0.6 * (level + 0.4 * rng.normal(size=rows))) for k in range(3)
    }, step * grades


def kappa(truth, chosen):
    return cohen_kappa_score(truth, chosen, labels=range(1, 6), weights="quadratic")


def test_cut_points_beat_rounding_and_the_report_scores_them(corestack):
    models, grades = graded()
    save_models("oof", models, slice(500))
    save_models("test", models, slice(500, None))
    np.save("y.npy", grades[:500])
    np.save("test/y_test.npy", grades[500:])
    done = corestack(
        "run", "oof", "--labels", "y.npy", "--test", "test", "--metric", "qwk", "--write", "labels", "--json"
    ).json
    header, *lines = Path("out/predictions.csv").read_text().split()
    chosen = list(map(int, lines))
    assert (done["oof"]["task"], header) == ("regression", "prediction")
    assert done["report"]["methods"]["blend"]["quadratic_kappa"] == pytest.approx(kappa(grades[500:], chosen))
    values = cs.load("out/preds.blend.zarr").predict(side(models, slice(500, None)))
    assert kappa(grades[500:], chosen) > kappa(grades[500:], values.round().astype(int)) + 0.03
    assert chosen == (1 + np.searchsorted(done["blend"]["cut_points"]["value"], values)).tolist()

    corestack("predict", "out/preds.blend.zarr", "--oof", "--write", "labels", "-o", "held_out.parquet")
    held_out = pq.read_table("held_out.parquet")["prediction"].to_numpy()
    assert held_out.dtype == np.int64
    assert done["blend"]["score"] == pytest.approx(kappa(grades[:500], held_out))
    Path("sample.csv").write_text("id,score\n" + "".join(f"{row},3\n" for row in range(1000)))
    filled = corestack("predict", "out/preds.blend.zarr", "test", "--template", "sample.csv", "-o", "-").out
    assert filled.split()[1:] == [f"{row},{grade}" for row, grade in enumerate(chosen)]


def test_grades_need_not_be_whole_and_may_follow_time():
    models, grades = graded(400, step=0.5)
    chosen = cs.ensemble(models, grades, metric="qwk", time_ordered=True).predict(models, write="labels")
    assert set(chosen) == {0.5, 1, 1.5, 2, 2.5}


@pytest.mark.parametrize(
    ("metric", "message"),
    [
        ("qwk", "needs labels that are grades"),
        ("poisson", "0 or more"),
        ("mape", "some are 0"),
        ("map@3", "not one for"),
    ],
)
def test_labels_that_a_metric_cannot_score_are_refused(metric, message):
    models, labels = simulate("regression")
    with pytest.raises(cs.InputError, match=message):
        cs.ensemble(models, np.where(np.abs(labels) < 0.05, 0, labels), metric=metric)


def skewed(rows=3000):
    rng = np.random.default_rng(0)
    level = rng.normal(size=rows)
    models = {f"m{k}": np.exp(1 + 0.8 * level + 0.1 * rng.normal(size=rows)) for k in range(2)}
    return models, level, rng


def test_mape_is_aimed_at_and_not_the_mean():
    models, level, rng = skewed()
    labels = np.exp(1 + 0.8 * level) * rng.lognormal(-0.18, 0.6, len(level))
    found = cs.ensemble(side(models, slice(1000)), labels[:1000], metric="mape").predict(
        side(models, slice(1000, None))
    )
    # For a log-normal label it is exp(μ − σ²).
    best = np.exp(1 + 0.8 * level[1000:] - 0.18 - 0.36)
    assert mean_absolute_percentage_error(labels[1000:], found) < 1.05 * mean_absolute_percentage_error(
        labels[1000:], best
    )


def test_a_poisson_blend_of_models_that_go_below_zero_stays_above_it():
    _, level, rng = skewed()
    counts = rng.poisson(np.exp(1 + 0.8 * level))
    models = {name: 3.7 + 3 * level + 0.3 * rng.normal(size=len(level)) for name in "ab"}
    found = cs.ensemble(
        side(models, slice(1000)), counts[:1000], metric="poisson", task="regression"
    ).predict(models)
    assert mean_poisson_deviance(counts[1000:], found[1000:]) < 1.15 * mean_poisson_deviance(
        counts, np.exp(1 + 0.8 * level)
    )


@pytest.mark.parametrize(
    ("task", "metric"), [("binary", "gini"), ("regression", "gini"), ("regression", "spearman")]
)
def test_the_report_has_an_interval_for_a_metric_of_ranks(corestack, task, metric):
    save_job(task=task, rows=150, models=3)
    done = corestack("run", "oof", "--labels", "labels.npy", "--metric", metric, "--no-nested", "--json").json
    low, high = done["report"]["gain"]["interval"]
    assert done["report"]["methods"]["blend"][metric] == pytest.approx(done["blend"]["score"])
    assert low < done["report"]["gain"]["estimate"] < high < low + 0.2


def likeliest(probabilities, count):
    return [sorted(range(len(row)), key=lambda c: -row[c])[:count] for row in probabilities]


@pytest.mark.parametrize("classes", [5, 25])
def test_map_at_k_is_fitted_gated_and_written(corestack, classes):
    test, _ = save_job(classes=classes, rows=400, test_rows=40, models=2)
    options = ["--metric", "MAP@3", "--top", 3, "--require", "map@3>=0.3", "--json"]
    done = corestack("run", "oof", "--labels", "labels.npy", "--test", "test", *options).json
    blend = cs.load("out/preds.blend.zarr")
    expected = likeliest(blend.predict(test), 3)
    assert Path("out/predictions.csv").read_text().splitlines()[1:] == [
        " ".join(map(str, row)) for row in expected
    ]
    assert blend.predict(test, top=3).tolist() == expected
    corestack("predict", "out/preds.blend.zarr", "--oof", "--top", 3, "-o", "held_out.npy")
    hits = np.load("held_out.npy") == np.load("labels.npy")[:, None]
    assert done["report"]["methods"]["blend"]["map@3"] == pytest.approx((hits / [1, 2, 3]).sum(axis=1).mean())
    assert done["blend"]["score"] == pytest.approx(done["report"]["methods"]["blend"]["map@3"])


@pytest.fixture
def pets():
    """Saves a blend and test files with ids, and gives the classes of each row, the likeliest first."""

    def make(names):
        models, labels = simulate(rows=120, classes=4, models=2)
        Path("test").mkdir()
        for model, values in models.items():
            lines = [",".join(map(str, [row, *own])) for row, own in enumerate(values)]
            Path(f"test/{model}.csv").write_text("\n".join([",".join(["id", *names]), *lines]))
        blend = cs.ensemble(models, np.array(names)[labels])
        blend.save("blend.zarr")
        return np.array(names)[likeliest(blend.predict(models), 4)]

    return make


@pytest.mark.parametrize(("cell", "count"), [("ant bee", 2), ("0 1 2", 3), ("ant", 1), ("your answer", 1)])
def test_a_template_shows_how_many_classes_to_list(corestack, pets, cell, count):
    ranked = pets(["ant", "bee", "cat", "dog"])
    Path("sample.csv").write_text("id,pet\n" + "".join(f"{row},{cell}\n" for row in range(119, -1, -1)))
    lines = corestack("predict", "blend.zarr", "test", "--template", "sample.csv", "-o", "-").out.splitlines()
    assert lines[:0:-1] == [f"{row},{' '.join(own[:count])}" for row, own in enumerate(ranked)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--top", 2], "'big dog' have spaces"),
        (["--top", 5], "more than the 4 classes"),
        (["--top", 0], "1 or more"),
        (["--top", 2, "--write", "probabilities"], "Leave one out"),
        (["--top", 2, "-o", "out.zarr"], "with --top"),
    ],
)
def test_a_list_that_cannot_be_written_is_refused(corestack, pets, options, message):
    pets(["ant", "big dog", "cat", "eel"])
    assert message in corestack("predict", "blend.zarr", "test", *options, status=2).err


@pytest.mark.parametrize("metric", ["map@k", "map@0", "map@", "rmse@3"])
def test_map_needs_its_k(metric):
    with pytest.raises(cs.InputError, match="is not one for"):
        cs.ensemble(*simulate(rows=60), metric=metric)


def test_classes_that_start_with_true_and_a_template_of_text_ids():
    rng = np.random.default_rng(0)
    classes, truth = np.array(["False_a", "True_b", "True_c"]), rng.integers(3, size=200)
    ids = [f"r{row:x}" for row in range(200)]
    for name in ("one", "two"):
        chances = rng.dirichlet(np.ones(3), 200) + 0.3 * np.eye(3)[truth]
        columns = dict(zip(classes, chances.T / 1.3, strict=True))
        Path("oof").mkdir(exist_ok=True)
        pyarrow.csv.write_csv(pa.table({"id": ids} | columns), f"oof/{name}.csv")
    pyarrow.csv.write_csv(pa.table({"id": ids, "target": classes[truth]}), "train.csv")
    Path("template.csv").write_text("id,target\n" + "".join(f"{row},0 1 2\n" for row in ids))
    cs.run("oof", labels="train.csv", test="oof", template="template.csv")
    cells = pyarrow.csv.read_csv("out/predictions.csv")["target"].to_pylist()
    assert {tuple(sorted(cell.split())) for cell in cells} == {tuple(classes)}


def test_smape_keeps_the_zeros_that_the_models_agree_on():
    models, labels = simulate("regression", rows=600)
    sold = labels > 0
    models = {name: sold * np.exp(own / 3) for name, own in models.items()}
    blend = cs.ensemble(models, sold * np.exp(labels / 3), metric="smape")
    assert not blend.predict(models)[~sold].any()
    assert blend.manifest["blend"]["score"] < blend.manifest["fit"]["mean_score"] * 1.02
