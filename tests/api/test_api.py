"""The Python functions do what the commands do."""

from pathlib import Path

import numpy as np
import pytest

import corestack_cli as cs
from tests.support import save_job, simulate


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_functions_notebook_and_serving_agree_with_the_command(corestack, task):
    test, _ = save_job(task=task)
    corestack("run", "oof", "--labels", "labels.npy", "--max-models", "3", "-o", "out")
    corestack("predict", "out/preds.blend.zarr", "test", "-o", "typed.npy")
    expected = np.load("typed.npy")

    blended = cs.blend(cs.fit(cs.prune(cs.oof(Path("oof"), labels=Path("labels.npy")), max_models=3)))
    assert Path("preds.blend.yaml").read_bytes() == Path("out/preds.blend.yaml").read_bytes()
    assert np.array_equal(np.load(cs.predict(blended, "test", "called.npy")), expected)
    assert np.array_equal(cs.load("preds.blend.yaml").predict(test), expected)

    oof = {path.stem: np.load(path) for path in Path("oof").iterdir()}
    assert np.array_equal(cs.ensemble(oof, np.load("labels.npy"), max_models=3).predict(test), expected)


def test_a_notebooks_blend_is_saved_for_the_command(corestack):
    test, _ = save_job()
    oof = {path.stem: np.load(path) for path in Path("oof").iterdir()}
    blend = cs.ensemble(
        oof, np.load("labels.npy"), tau=0.99, keep="m3", costs=dict.fromkeys(oof, 1), budget=2
    )
    blend.save("mine.zarr")
    corestack("predict", "mine.zarr", "test", "-o", "typed.npy")
    assert np.array_equal(np.load("typed.npy"), blend.predict(test))
    assert (len(blend.retained), "m3" in blend.retained) == (2, True)
    assert "in memory" in corestack("report", "mine.zarr", status=2).err


def test_serving_one_row_gives_what_it_gets_in_a_batch():
    predictions, labels = simulate()
    blend = cs.ensemble(predictions, np.array(["ant", "bee", "cat"])[labels])
    batch = blend.predict(predictions)
    alone = blend.predict({name: predictions[name][7:8] for name in blend.retained})
    assert alone == pytest.approx(batch[7:8], abs=1e-6)
    assert blend.predict(predictions, write="labels").tolist() == [
        blend.classes[c] for c in batch.argmax(axis=1)
    ]


def test_serving_refuses_what_the_command_refuses():
    predictions, labels = simulate()
    blend = cs.ensemble(predictions, labels)
    first = blend.retained[0]
    for broken in (np.full((300, 3), np.nan), predictions[first][:, :2], predictions[first][:5]):
        with pytest.raises(cs.InputError, match=first):
            blend.predict(predictions | {first: broken})
    with pytest.raises(cs.InputError, match=first):
        blend.predict({name: values for name, values in predictions.items() if name != first})


def test_run_returns_every_section_and_raises_for_a_gate():
    save_job()
    result = cs.run("oof", labels="labels.npy", test="test")
    assert list(result.manifest) == ["format", "oof", "prune", "fit", "blend", "predict", "report"]
    assert cs.report(result).manifest["report"]["gain"] == result.manifest["report"]["gain"]
    with pytest.raises(cs.GateError, match="log_loss"):
        cs.run("oof", labels="labels.npy", require="log_loss<=0.001")


def test_wrong_options_are_refused_by_name():
    predictions, labels = simulate(rows=30)
    with pytest.raises(TypeError, match="max_model"):
        cs.ensemble(predictions, labels, max_model=2)
    with pytest.raises(cs.InputError, match="recipe"):
        cs.ensemble(predictions, labels, recipe="best")


def test_keywords_that_would_do_nothing_for_arrays_are_refused():
    predictions, labels = simulate("regression", models=2, rows=60)
    with pytest.raises(TypeError, match="unknown option 'group_col'"):
        cs.ensemble(predictions, labels, group_col="patient")
    with pytest.raises(cs.InputError, match="does not apply to regression"):
        cs.ensemble(predictions, labels).predict(predictions, write="labels")
