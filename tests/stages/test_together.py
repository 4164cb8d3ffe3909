"""Every task with every recipe, groups, weights, --align, --nested and --like: done, or refused at once."""

from pathlib import Path

import numpy as np
import pytest

from tests import detectors as boxes
from tests.support import read_manifest, save_models, simulate

ITEMS, NEW_ITEMS = 60, 20
TASKS = ["binary", "multiclass", "regression", "multilabel", "segmentation", "detection"]
DETECTORS = {name: boxes.TRIO[name] for name in "ab"}
TOGETHER = ("--folds", "rows.csv", "--group-col", "patient", "--weight-col", "weight", "--align")


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    """Plots and resampled AP take most of a tiny run, and have tests of their own."""
    monkeypatch.setattr("corestack_cli.render.report.page.render_html", lambda _: "")
    for name in ("_RESAMPLES", "_FEWEST_RESAMPLES"):
        monkeypatch.setattr(f"corestack_cli.reporting.detection.evaluator.{name}", 20)


def save_task(task):
    """Write `oof/` and `test/`. Returns the options that gather them, with all that the task can take."""
    if task == "detection":
        for folder, seed in (("oof", 1), ("test", 2)):
            labels, results = boxes.simulate(DETECTORS, images=12, classes=2, seed=seed)
            for index, image in enumerate(labels["images"]):
                image.update(patient=index // 2, fold=index // 2 % 3)
            boxes.save_split(folder, labels, results)
        return "--labels", "oof.json", "--fold-col", "fold", "--group-col", "patient"
    shape = {"multilabel": (2,), "segmentation": (3, 3)}.get(task, ())
    simulated = {"multilabel": "binary", "segmentation": "multiclass"}.get(task, task)
    models, labels = simulate(simulated, models=3, rows=(ITEMS + NEW_ITEMS) * int(np.prod(shape)))
    models = {name: values.reshape(-1, *shape, *values.shape[1:]) for name, values in models.items()}
    save_models("oof", models, slice(ITEMS))
    save_models("test", models, slice(ITEMS, None))
    np.save("labels.npy", labels.reshape(-1, *shape)[:ITEMS])
    rows = (f"{item // 2 % 2},p{item // 2},{1 + item % 3}\n" for item in range(ITEMS))
    Path("rows.csv").write_text("fold,patient,weight\n" + "".join(rows))
    return "--labels", "labels.npy", *TOGETHER


@pytest.mark.parametrize("recipe", ["auto", "paper", "prototype"])
@pytest.mark.parametrize("task", TASKS)
def test_the_features_work_together_and_like_repeats_them(corestack, task, recipe):
    gathering = save_task(task)
    nesting = "--no-nested" if recipe == "paper" else "--nested"  # Its gate is slow to fit 36 times.
    done = corestack("run", "oof", *gathering, "--test", "test", "--recipe", recipe, nesting, "--json").json
    assert (done["oof"]["task"], done["fit"]["recipe"]) == (task, recipe)
    assert read_manifest("out/preds.report.yaml")["report"]["settings"]["nested"] == (recipe != "paper")
    assert np.isfinite(done["report"]["gain"]["interval"]).all()
    assert Path(done["outputs"]["predict"]).stat().st_size

    files = gathering[: 2 if task == "detection" else 4]
    like = ("--like", "out/preds.blend.yaml", "--test", "test", nesting, "--json")
    assert corestack("run", "oof", *files, *like).json["up_to_date"]


@pytest.mark.parametrize(
    ("task", "options"),
    [
        ("detection", ["--align"]),
        ("detection", ["--weight-col", "patient"]),
        ("detection", ["--template", "oof.json"]),
        ("detection", ["--write", "labels"]),
        ("detection", ["--on-shift", "hedge"]),
        ("detection", ["--ablation"]),
        ("segmentation", ["--template", "rows.csv"]),
        ("multilabel", ["--class-counts", "rows.csv"]),
        ("segmentation", ["--raw-text"]),
        ("detection", ["--raw-text"]),
        ("regression", ["--write", "labels"]),
        ("regression", ["--ood", "test"]),
        ("regression", ["--require", "accuracy>0.9"]),
    ],
)
def test_what_a_task_lacks_is_refused_before_any_fitting(corestack, task, options):
    assert options[0] in corestack("run", "oof", *save_task(task), "--test", "test", *options, status=2).err
    assert not Path("out/.preds.pruned.zarr.work").exists()
