"""An exported blend gives what the command gives, without corestack."""

import json
import pickle
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument
from scipy.special import logit

import corestack_cli as cs
from corestack_cli.exporting import translations
from tests.support import SAMPLES, save_models, simulate

ROWS = 240


def pool(kind):
    rows, rng = ROWS + 60, np.random.default_rng(1)
    if kind in ("binary", "multiclass", "regression"):
        return simulate(kind, rows=rows, models=3)
    if kind == "many_classes":
        models, labels = simulate(rows=rows, classes=24, models=3)
        # Rounded, as people save them, and so with ties at the edge of the shortlist.
        return {name: own.round(2) for name, own in models.items()}, np.r_[np.arange(24), labels[24:]]
    if kind == "multilabel":
        parts = [simulate("binary", rows=rows, models=3, seed=seed) for seed in range(3)]
        models = {name: np.column_stack([own[name] for own, _ in parts]) for name in parts[0][0]}
        return models, np.column_stack([labels for _, labels in parts])
    models, labels = simulate("regression", rows=rows, models=3)
    if kind == "targets":
        units = np.array([1, 1000])
        models = {name: np.column_stack([own, own[::-1]]) * units for name, own in models.items()}
        return models, np.column_stack([labels, labels[::-1]]) * units
    if kind == "positive":
        return {name: np.exp(own / 3) for name, own in models.items()}, np.exp(labels / 3)
    if kind == "grades":
        return models, labels.round().clip(-2, 2)
    models = {name: own[:, None] + np.array([-1.2, 0, 1.2]) for name, own in models.items()}
    models["m1"][rng.uniform(size=rows) < 0.2] = np.nan
    return models, labels


def fitted(models, labels, **options):
    """The new rows in float32, after saving them and fitting on the others."""
    save_models("oof", models, slice(ROWS))
    new = {name: own[ROWS:].astype(np.float32) for name, own in models.items()}
    save_models("new", new)
    np.save("labels.npy", labels[:ROWS])
    gathering = {name: options.pop(name) for name in ("task", "quantiles", "align") if name in options}
    cs.blend(cs.fit(cs.oof("oof", labels="labels.npy", **gathering), **options))
    return new


def by_the_command(**options):
    return np.load(cs.predict("preds.blend.zarr", "new", "expected.npy", **options))


def exported():
    python, onnx = (cs.export("preds.blend.zarr", f"blend.{suffix}").output for suffix in ("py", "onnx"))
    return runpy.run_path(python), onnxruntime.InferenceSession(onnx)


KINDS = ["binary", "multiclass", "many_classes", "multilabel", "regression", "targets"]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {"recipe": recipe}) for kind in KINDS for recipe in ("auto", "weights", "paper")),
        ("multiclass", {"recipe": "prototype"}),
        ("binary", {"metric": "roc_auc"}),
        ("binary", {"metric": "f1"}),
        ("multiclass", {"metric": "qwk"}),
        ("multilabel", {"metric": "f1"}),
        ("positive", {"metric": "rmsle"}),
        ("positive", {"metric": "smape"}),
        ("positive", {"metric": "poisson"}),
        ("grades", {"metric": "qwk", "task": "regression"}),
        ("quantiles", {"quantiles": "0.1,0.5,0.9"}),
    ],
    ids=str,
)
def test_both_files_give_what_predict_writes(kind, options):
    new = fitted(*pool(kind), **options)
    module, session = exported()
    expected = by_the_command()
    tolerance = {"rtol": 1e-5, "atol": 1e-5, "strict": True}
    np.testing.assert_allclose(module["predict"](new), expected, **tolerance)
    for rows in (slice(None), slice(7, 8), slice(0)):
        found = session.run(["predictions"], {name: own[rows] for name, own in new.items()})[0]
        np.testing.assert_allclose(found, expected[rows], **tolerance)
    if len(session.get_outputs()) == 2:
        labels = by_the_command(write="labels")
        assert np.array_equal(module["predict"](new, write="labels"), labels)
        assert np.array_equal(session.run(["labels"], new)[0], labels)
    else:
        assert kind in ("regression", "targets", "positive", "quantiles")


def test_each_model_is_taken_on_its_own_scale_and_in_its_own_shape():
    models, labels = simulate("binary", rows=ROWS + 60, models=6)
    chances = list(models.values())
    models = {
        "margin": logit(chances[0]),
        "percent": 100 * chances[1],
        "both": np.column_stack([1 - chances[2], chances[2]]),
        "second": np.log(np.column_stack([1 - chances[3], chances[3]])),
        "third": np.column_stack([-logit(chances[4]), logit(chances[4])]) / 2,
        "hard": (chances[5] > 0.5).astype(int),
    }
    new = fitted(models, np.array(["no", "yes"])[labels])
    module, session = exported()
    assert {own.name: (own.type, own.shape[1:]) for own in session.get_inputs()} == {
        name: ("tensor(float)", list(own.shape[1:])) for name, own in models.items()
    }
    values, hard = session.run(None, new)
    assert values == pytest.approx(by_the_command(), abs=1e-5)
    assert hard.tolist() == np.where(values > 0.5, "yes", "no").tolist()
    spelt = new | {"hard": np.where(new["hard"], "yes", "no"), "both": new["both"][:, 1]}
    assert module["predict"](spelt) == pytest.approx(values, abs=1e-5)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"]) == ["no", "yes"]


def test_columns_in_another_order_and_repairs_are_carried():
    models, labels = simulate(rows=ROWS + 60)
    models["m1"] = models["m1"][:, [1, 2, 0]]
    for side, rows in (("oof", slice(ROWS)), ("new", slice(ROWS, None))):
        save_models(side, {name: models[name] for name in ("m0", "m1", "m2")}, rows)
        pd.DataFrame(models["m3"][rows, ::-1], columns=list("cba")).to_csv(f"{side}/m3.csv", index=False)
    np.save("labels.npy", np.array(list("abc"))[labels[:ROWS]])
    cs.blend(cs.fit(cs.oof("oof", labels="labels.npy", align=True)))
    module, session = exported()
    new = {name: own[ROWS:].astype(np.float32) for name, own in models.items()}
    new["m3"] = new["m3"][:, ::-1].copy()
    assert module["MODELS"]["m3"]["columns"] == ("c", "b", "a")
    for found in (module["predict"](new), session.run(None, new)[0]):
        assert found == pytest.approx(by_the_command(align=True), abs=1e-5)


def test_the_python_file_runs_where_only_numpy_is_installed(tmp_path):
    new = fitted(*pool("multiclass"))
    cs.export("preds.blend.zarr")
    (only := tmp_path / "site").mkdir()
    for folder in Path(np.__file__).parent.parent.glob("numpy*"):
        (only / folder.name).symlink_to(folder)
    Path("new.pickle").write_bytes(pickle.dumps(new))
    script = (
        "import sys; sys.path += ['.', 'site']; import importlib.util, pickle, numpy, blend; "
        "assert not importlib.util.find_spec('corestack_cli'); "
        "numpy.save('found.npy', blend.predict(pickle.load(open('new.pickle', 'rb'))))"
    )
    subprocess.run([sys.executable, "-I", "-S", "-c", script], check=True)
    assert np.load("found.npy") == pytest.approx(by_the_command(), abs=1e-6)


def test_names_stay_text():
    names = ["a\"\"\"'''; raise SystemExit #", "b\\", "{0} ü", "/Add_1"]
    models, labels = simulate()
    models = {name: own.astype(np.float32) for name, own in zip(names, models.values(), strict=True)}
    blend = cs.ensemble(models, np.array(['x"""', "y'", "{z}"])[labels], keep=names)
    blend.save("preds.blend.zarr")
    module, session = exported()
    assert (sorted(module["MODELS"]), list(module["CLASSES"])) == (sorted(names), blend.classes)
    assert np.array_equal(session.run(["labels"], models)[0], blend.predict(models, write="labels"))


def test_bad_input_is_refused_with_the_models_name():
    models, labels = pool("multiclass")
    new = fitted(models | {"m2": np.log(models["m2"]) + 5}, labels)
    module, session = exported()
    with_nan = new["m1"].copy()
    with_nan[3] = np.nan
    for name, bad in [("m1", with_nan), ("m0", 100 * new["m0"]), ("m2", new["m1"]), ("m0", new["m0"][:, :2])]:
        with pytest.raises(ValueError, match=name):
            module["predict"](new | {name: bad})
        with pytest.raises(InvalidArgument, match=name):
            session.run(None, new | {name: bad})
    with pytest.raises(ValueError, match="m1"):
        module["predict"]({name: own for name, own in new.items() if name != "m1"})
    for bad in (pd.DataFrame(new["m1"]).iloc[:, ::-1], np.ma.masked_greater(new["m1"], 0.5)):
        with pytest.raises(ValueError, match="'m1' must be a plain array"):
            module["predict"](new | {"m1": bad})
    with pytest.raises(ValueError, match="as many"):
        module["predict"](new | {"m1": new["m1"][:1]})


def test_a_file_that_is_not_the_blend_is_never_left(corestack, monkeypatch):
    fitted(*pool("multiclass"))
    monkeypatch.setitem(translations.TRANSLATIONS, np.log, translations.TRANSLATIONS[np.sqrt])
    assert "differs" in corestack("export", "preds.blend.zarr", "-o", "blend.onnx", status=3).err
    assert not Path("blend.onnx").exists()


def test_what_cannot_be_exported_is_refused_and_nothing_is_lost(corestack):
    models, labels = pool("regression")
    cs.ensemble({"predictions": models["m0"]}, labels).save("preds.blend.zarr")
    assert "'predictions'" in corestack("export", "preds.blend.zarr", "-o", "b.onnx", status=2).err
    assert ".py or .onnx" in corestack("export", "preds.blend.zarr", "-o", "b.pkl", status=2).err
    Path("train.py").write_text("print('mine')")
    corestack("export", "preds.blend.zarr", "-o", "train.py", status=2)
    assert Path("train.py").read_text() == "print('mine')"
    assert "values" in corestack("export", "preds.blend.zarr").out
    assert cs.export("preds.blend.zarr").up_to_date


def test_a_blend_of_images_is_refused(corestack):
    maps = SAMPLES / "segmentation"
    cs.blend(cs.fit(cs.oof(maps / "oof/qda.npy", labels=maps / "masks"), recipe="weights"))
    assert "segmentation" in corestack("export", "preds.blend.zarr", status=2).err


def test_a_positive_class_that_sorts_first_keeps_the_files_order_of_columns():
    models, labels = simulate("binary", rows=ROWS + 60, models=2)
    arrays = {name: np.column_stack([1 - own, own]).astype(np.float32) for name, own in models.items()}
    for side, rows in (("oof", slice(ROWS)), ("new", slice(ROWS, None))):
        Path(side).mkdir()
        for name, own in arrays.items():
            pd.DataFrame(own[rows], columns=["stay", "churn"]).to_csv(f"{side}/{name}.csv", index=False)
    np.save("labels.npy", np.array(["stay", "churn"])[labels[:ROWS]])
    blend = cs.load(cs.blend(cs.fit(cs.oof("oof", labels="labels.npy", positive="churn"))))
    new, (module, session) = {name: own[ROWS:] for name, own in arrays.items()}, exported()
    assert np.corrcoef(by_the_command(), models["m0"][ROWS:])[0, 1] > 0.8
    by_the_reader = blend.predict(new, on_shift="hedge")
    for found in (blend.predict(new), by_the_reader, module["predict"](new), session.run(None, new)[0]):
        assert found == pytest.approx(by_the_command(), abs=1e-5)


@pytest.mark.parametrize(("first", "first_given"), [(0, 0), (0, 1), (20_000_001, 20_000_001)])
def test_hard_labels_keep_the_numbers_that_they_had_whatever_the_batch(first, first_given):
    models, labels = simulate(models=2)
    models["m1"] = models["m1"].argmax(axis=1) + first_given
    blend = cs.ensemble(models, labels + first, keep=list(models))
    blend.save("preds.blend.zarr")
    whole, exported_predict = (
        blend.predict(models),
        runpy.run_path(cs.export("preds.blend.zarr").output)["predict"],
    )
    rows = np.flatnonzero(models["m1"] == first_given + 1)[:3]
    few = {name: own[rows] for name, own in models.items()}
    for found in (blend.predict(few), blend.predict(few, on_shift="hedge"), exported_predict(few)):
        assert found == pytest.approx(whole[rows], abs=1e-6)
    with pytest.raises(cs.InputError, match="m1"):
        blend.predict(few | {"m1": first_given + np.array([1, 3, 1])})
