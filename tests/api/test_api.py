"""The Python functions do what the commands do."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import corestack_cli as cs
from tests.support import save_job, simulate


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
    with pytest.raises(cs.InputError, match="needs cut points"):
        cs.ensemble(predictions, labels).predict(predictions, write="labels")


def test_data_frames_serve_and_are_never_paired_against_their_index():
    predictions, labels = simulate("binary", rows=100)
    frame = pd.DataFrame(predictions)
    blend = cs.ensemble(frame, pd.Series(labels), keep=frame.columns[:2])
    expected = cs.ensemble(predictions, labels, keep=["m0", "m1"]).predict(predictions)
    assert np.array_equal(blend.predict(frame), expected)
    few = {name: column[:3] for name, column in frame.items()}
    with pytest.raises(cs.InputError, match="another order"):
        blend.predict(few | {"m1": few["m1"][::-1]})
    with pytest.raises(cs.InputError, match="Two models"):
        blend.predict(frame.rename(columns={"m3": "m0"}))


def test_a_masked_value_is_missing():
    predictions, labels = simulate("regression", models=2, rows=60)
    mask = np.arange(60) == 7
    with pytest.raises(cs.InputError, match="NaN"):
        cs.ensemble(predictions | {"m0": np.ma.array(predictions["m0"], mask=mask)}, labels)
    hidden = cs.ensemble(predictions, np.ma.array(labels, mask=mask), on_missing="drop-rows")
    absent = cs.ensemble(predictions, np.where(mask, np.nan, labels), on_missing="drop-rows")
    assert hidden.manifest == absent.manifest


def test_truth_values_come_back_as_such():
    predictions, labels = simulate("binary", rows=100)
    blend = cs.ensemble(predictions, labels == 1)
    decided = blend.predict(predictions, write="labels")
    assert decided.dtype == bool
    assert np.array_equal(decided, blend.predict(predictions) > 0.5)


def test_keywords_take_what_python_callers_write():
    predictions, labels = simulate("regression", models=3, rows=60)
    blend = cs.ensemble(dict(enumerate(predictions.values())), labels, drop=0, keep=np.arange(1, 3), lsh=None)
    assert sorted(blend.retained) == ["1", "2"]
    save_job(task="regression", rows=60)
    trusted = (name for name in ["m0"])
    result = cs.run(Path("oof").glob("*"), labels="labels.npy", test="test", trust=trusted, estimator=None)
    assert result.manifest["predict"]["settings"]["trust"] == ["m0"]


def test_arguments_of_the_wrong_kind_are_told_the_right_one():
    predictions, labels = simulate("regression", models=2, rows=60)
    for call, phrase in [
        (lambda: cs.ensemble(list(predictions.values()), labels), "{name: array}"),
        (lambda: cs.ensemble(predictions, labels, costs=[1, 2]), "{name: cost}"),
        (lambda: cs.ensemble(predictions, labels, costs={"m0": "1", "m1": 1}), "'m0'"),
        (lambda: cs.oof(predictions), "ensemble"),
        (lambda: cs.oof("oof", labels=labels), "one name or path"),
    ]:
        with pytest.raises(cs.InputError, match=phrase):
            call()


@pytest.mark.parametrize("options", [{}, {"quantiles": "0.1,0.5,0.9"}])
def test_a_blend_of_no_models_is_refused(options):
    with pytest.raises(cs.InputError, match="at least one model"):
        cs.ensemble({}, np.arange(20.0), **options)
