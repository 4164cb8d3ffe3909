"""Several regression targets, from the files to the report."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest
from sklearn.metrics import cohen_kappa_score, r2_score, root_mean_squared_error

import corestack_cli as cs
from tests.support import save_models

NAMES = ["rain", "wind", "heat"]
OOF, TEST = slice(150), slice(150, None)


def simulate(rows=250, units=(1, 100, 0.01), seed=0):
    """`m0` is the best model of the first target, `m1` of the second and `m2` of the third."""
    rng = np.random.default_rng(seed)
    signal = 3 * rng.normal(size=(rows, 3)) + [0, 20, -20]
    models = {
        f"m{k}": units * (signal + (1.6 - np.eye(3)[k]) * rng.normal(size=signal.shape)) for k in range(3)
    }
    return models, units * (signal + 0.5 * rng.normal(size=signal.shape))


MODELS, Y = simulate()


def side(rows, models=MODELS):
    return {name: values[rows] for name, values in models.items()}


def save(path, rows, **columns):
    Path(path).parent.mkdir(exist_ok=True)
    pyarrow.csv.write_csv(
        pa.table({"id": np.arange(250)[rows]} | {n: v[rows] for n, v in columns.items()}), path
    )


def named(values, pattern="{}", order=(0, 1, 2)):
    return {pattern.format(NAMES[at]): values[:, at] for at in order}


def check_pool(oof):
    assert (oof["task"], oof["classes"]) == ("regression", NAMES)
    assert oof["scores"] == pytest.approx(
        {n: root_mean_squared_error(Y[OOF], v[OOF]) for n, v in MODELS.items()}
    )


@pytest.mark.parametrize("pattern", ["{}", "pred_{}", "{}_oof"])
@pytest.mark.parametrize("option", [[], ["--label-col", "rain,wind,heat"]])
def test_columns_are_paired_by_name(corestack, pattern, option):
    save("train.csv", OOF, altitude=np.sin(Y[:, 0]), **named(Y))
    for turn, (name, values) in enumerate(MODELS.items()):
        save(f"oof/{name}.csv", OOF, **named(values, pattern, np.roll(range(3), turn)))
    oof = corestack("oof", "oof", "--labels", "train.csv", *option, "--json").json["oof"]
    check_pool(oof)


@pytest.mark.parametrize(("label", "option"), [("true_{}", []), ("{}", ["--label-col", "rain,wind,heat"])])
def test_one_table_holds_the_labels_and_every_model(corestack, label, option):
    columns = {n: v for name, values in MODELS.items() for n, v in named(values, f"pred_{name}_{{}}").items()}
    save("oof/all.csv", OOF, **named(Y, label), **columns)
    check_pool(corestack("oof", "oof", *option, "--json").json["oof"])


def test_features_copied_beside_the_predictions_are_no_targets(corestack):
    features = {"rain": Y[:, 1], "wind": Y[:, 2]}
    save("train.csv", OOF, **features, target=Y[:, 0])
    save("oof/all.csv", OOF, **features, lgb=MODELS["m0"][:, 0], xgb=MODELS["m1"][:, 0])
    oof = corestack("oof", "oof", "--labels", "train.csv", "--json").json["oof"]
    assert (oof["columns"]["labels"], oof["models"]) == (["target"], ["lgb", "xgb"])


def test_a_run_fills_a_template_and_reports_each_target(corestack):
    weights = 1 + np.arange(250) % 3
    save("train.csv", OOF, **named(Y), w=weights, site=np.arange(250) // 5)
    for name, values in MODELS.items():
        save(f"oof/{name}.csv", OOF, **named(values))
        save(f"test/{name}.csv", TEST, **named(values, order=(2, 0, 1)))
    save("sample_submission.csv", slice(None, 149, -1), **named(0 * Y, order=(1, 2, 0)))
    options = ["--weight-col", "w", "--group-col", "site", "--metric", "r2", "--require", "r2>=0.8", "--json"]
    done = corestack(
        "run",
        "oof",
        "--labels",
        "train.csv",
        "--test",
        "test",
        "--template",
        "sample_submission.csv",
        *options,
    ).json
    written = pyarrow.csv.read_csv("out/predictions.csv")
    assert written.column_names == ["id", "wind", "heat", "rain"]
    blended = np.column_stack([written[name] for name in NAMES])[::-1]
    assert blended == pytest.approx(cs.load("out/preds.blend.zarr").predict(side(TEST)))
    errors = [
        root_mean_squared_error(Y[TEST], v, multioutput="raw_values") for v in (blended, *side(TEST).values())
    ]
    assert (errors[0] < 1.05 * np.min(errors[1:], axis=0)).all()

    corestack("predict", "out/preds.blend.zarr", "--oof", "-o", "held_out.npy")
    expected = r2_score(Y[OOF], np.load("held_out.npy"), sample_weight=weights[OOF], multioutput="raw_values")
    rows = done["report"]["tables"]["by_target"]["rows"]
    assert [rows[name]["blend"] for name in NAMES] == pytest.approx(expected)
    assert done["report"]["methods"]["blend"]["r2"] == pytest.approx(expected.mean())
    assert done["blend"]["score"] == pytest.approx(expected.mean())


@pytest.mark.parametrize("recipe", ["auto", "prototype"])
def test_the_units_of_one_target_change_no_other(recipe):
    units = np.array([1, 2.0**20, 2.0**-20])
    scaled = {name: units * values for name, values in MODELS.items()}
    plain = cs.ensemble(side(OOF), Y[OOF], recipe=recipe).predict(side(TEST))
    found = cs.ensemble(side(OOF, scaled), units * Y[OOF], recipe=recipe).predict(side(TEST, scaled))
    assert found / units == pytest.approx(plain, rel=1e-6)


def test_a_few_rows_borrow_strength_from_the_other_targets():
    rng = np.random.default_rng(0)
    truth = 3 * rng.normal(size=(1030, 8))
    models = {f"m{k}": truth + (0.6 + 0.3 * k) * rng.normal(size=truth.shape) for k in range(5)}
    labels, few, rest = truth + rng.normal(size=truth.shape), slice(30), slice(30, None)
    together = cs.ensemble(side(few, models), labels[few]).predict(side(rest, models))
    apart = [
        cs.ensemble(side((few, at), models), labels[few, at]).predict(side((rest, at), models))
        for at in range(8)
    ]
    assert root_mean_squared_error(truth[rest], together) < root_mean_squared_error(
        truth[rest], np.transpose(apart)
    )


def test_a_model_that_only_the_smallest_target_needs_is_kept():
    rng = np.random.default_rng(1)
    units, truth = np.array([1e3, 1e3, 1e-3]), 3 * rng.normal(size=(400, 3))
    models = {f"m{k}": units * (truth + rng.normal(size=truth.shape)) for k in range(7)}
    models["special"] = units * (truth + [2.5, 2.5, 0.2] * rng.normal(size=truth.shape))
    assert "special" in cs.ensemble(models, units * (truth + 0.3 * rng.normal(size=truth.shape))).retained


def test_a_target_that_no_model_predicts_is_no_fault():
    labels = np.column_stack([Y[:, :2], np.random.default_rng(0).permutation(Y[:, 2])])
    assert cs.ensemble(MODELS, labels).predict(MODELS).shape == (250, 3)


def test_arrays_with_their_targets_in_another_order_are_refused(corestack):
    save_models("oof", side(OOF))
    np.save("y.npy", Y[OOF])
    blend = cs.blend(cs.fit(cs.oof("oof", labels="y.npy"))).output
    save_models("test", side(TEST) | {"m1": MODELS["m1"][TEST, [1, 2, 0]]})
    assert (
        "'m1' (test/m1.npy) seems to have its targets in the order '1', '2', '0'"
        in corestack("predict", blend, "test", status=2).err
    )
    save_models("test", {name: values[TEST, ::-1] for name, values in MODELS.items()})
    assert "in the order '2', '1', '0'" in corestack("predict", blend, "test", status=2).err
    with pytest.raises(cs.InputError, match=r"'m2'.*in the order '0', '2', '1'"):
        cs.ensemble(MODELS | {"m2": MODELS["m2"][:, [0, 2, 1]]}, Y)


def test_a_naive_forecast_of_several_horizons_is_in_order():
    rng = np.random.default_rng(0)
    last = 10 * rng.normal(size=(300, 1))
    steps = rng.normal(size=(300, 6))
    labels = last + steps.cumsum(axis=1)
    models = {
        "naive": np.tile(last, 6),
        "drift": last + 0.3 * (steps + rng.normal(size=(300, 6))).cumsum(axis=1),
    }
    assert cs.ensemble(models, labels).predict(models, on_shift="fail").shape == (300, 6)


@pytest.mark.parametrize(
    ("models", "labels", "options", "message"),
    [
        (
            MODELS | {"m1": MODELS["m1"][:, :2]},
            Y,
            {},
            "2 columns of predictions, but the labels have the targets",
        ),
        (MODELS | {"m1": np.where(np.eye(250, 3, 2), np.nan, MODELS["m1"])}, Y, {}, "NaN, infinity"),
        (MODELS, np.where(np.eye(250, 3, 2), -999, Y), {}, "The target '2' is -999"),
        (MODELS, Y * [1, 1, 50], {}, "for the target '2' must be in other units"),
        (MODELS, Y, {"align": True}, "--align does not apply to several targets"),
    ],
)
def test_a_fault_in_one_target_is_named(models, labels, options, message):
    with pytest.raises(cs.InputError, match=message):
        cs.ensemble(models, labels, **options)


def test_a_pool_of_several_targets_takes_one_more_model():
    save("train.csv", OOF, **named(Y))
    for name, values in MODELS.items():
        save(f"{'late' if name == 'm2' else 'oof'}/{name}.csv", OOF, **named(values))
    pool = cs.oof("oof", "early.zarr", labels="train.csv")
    check_pool(cs.oof([pool, "late"], "all.zarr").manifest["oof"])


def test_each_target_has_cut_points_of_its_own():
    models, labels = simulate(rows=600, units=np.ones(3))
    grades = np.clip(np.round((labels - [0, 20, -20]) / [2, 3, 4] + 2), 0, 4)
    models = {name: 0.8 * (values - [0, 20, -20]) / [2, 3, 4] + 2 for name, values in models.items()}
    blend = cs.ensemble(side(slice(300), models), grades[:300], metric="qwk")
    chosen = blend.predict(side(slice(300, None), models), write="labels")
    assert (
        min(
            cohen_kappa_score(*pair, weights="quadratic")
            for pair in zip(grades[300:].T, chosen.T, strict=True)
        )
        > 0.8
    )
    assert np.shape(list(blend.manifest["blend"]["cut_points"].values())) == (3, 4)


def headed(values, headers):
    return dict(zip(headers.split(), values.T, strict=True))


@pytest.mark.parametrize(
    ("labels", "predictions"), [("h1 h2 h3", "pred_h1 pred_h2 pred_h3"), ("d_14 d_15 d_16", "F1 F2 F3")]
)
def test_numbered_targets_keep_their_headers(corestack, labels, predictions):
    save("train.csv", OOF, **headed(Y, labels))
    for name, values in MODELS.items():
        save(f"oof/{name}.csv", OOF, **headed(values, predictions))
        save(f"test/{name}.csv", TEST, **headed(values, predictions))
    corestack("run", "oof", "--labels", "train.csv", "--test", "test")
    written = pyarrow.csv.read_csv("out/predictions.csv")
    assert written.column_names == ["id", *labels.split()]
    assert r2_score(Y[TEST], np.column_stack(written.columns[1:])) > 0.9


def test_numbered_features_are_not_the_targets_of_logits():
    centred = (Y - Y.mean(axis=0)) / Y.std(axis=0)
    save("train.csv", OOF, target=centred.argmax(axis=1), **headed(centred, "0 1 2"))
    for name, values in MODELS.items():
        save(f"oof/{name}.csv", OOF, **headed((values - Y.mean(axis=0)) / Y.std(axis=0), "0 1 2"))
    assert cs.oof("oof", labels="train.csv").manifest["oof"]["task"] == "multiclass"


def test_labels_beside_their_predictions_need_no_option():
    for name, values in MODELS.items():
        save(f"oof/{name}.csv", OOF, **named(Y), **named(values, "pred_{}"))
    check_pool(cs.oof("oof").manifest["oof"])


def test_label_col_may_be_repeated_and_one_leaves_the_other_targets_out(corestack):
    save("train.csv", OOF, **named(Y))
    for name, values in MODELS.items():
        save(f"oof/{name}.csv", OOF, **named(values))
    options = [word for name in NAMES for word in ("--label-col", name)]
    check_pool(corestack("oof", "oof", "--labels", "train.csv", *options, "--json").json["oof"])
    scores = cs.oof("oof", labels="train.csv", label_col="rain", trust="*").manifest["oof"]["scores"]
    assert scores == pytest.approx(
        {n: root_mean_squared_error(Y[OOF, 0], v[OOF, 0]) for n, v in MODELS.items()}
    )


def test_test_labels_under_the_name_of_the_oof_predictions_are_not_blended():
    save("train.csv", OOF, **named(Y))
    for name, values in MODELS.items():
        save(f"oof/{name}.csv", OOF, **named(values))
        save(f"test/{name}.csv", TEST, **named(Y), **named(values, "pred_{}"))
    blend = cs.run("oof", labels="train.csv", test="test")
    written = np.column_stack(pyarrow.csv.read_csv("out/predictions.csv").columns[1:])
    np.testing.assert_allclose(written, cs.load(blend).predict(side(TEST)))


@pytest.mark.parametrize("column", range(3))
def test_a_fault_in_any_one_target_is_refused(column):
    def with_column(values, changed):
        return np.where(np.arange(3) == column, changed, values)

    with pytest.raises(cs.InputError, match=f"target '{column}' may have leaked"):
        cs.ensemble(
            side(OOF, MODELS | {"m1": with_column(MODELS["m1"], Y + (MODELS["m1"] - Y) / 50)}), Y[OOF]
        )
    cs.ensemble(side(OOF), Y[OOF], keep=list(MODELS)).save("blend.zarr")
    save_models("test", side(TEST, MODELS | {"m1": with_column(MODELS["m1"], 5 * MODELS["m1"])}))
    with pytest.raises(cs.InputError, match=f"'m1'.* for the target '{column}' seems to hold"):
        cs.predict("blend.zarr", "test")


def test_a_template_in_another_order_than_unpaired_columns_is_refused():
    cs.ensemble(side(OOF), Y[OOF]).save("blend.zarr")
    for name, values in MODELS.items():
        save(f"test/{name}.csv", TEST, **named(values))
    save("template.csv", TEST, **named(0 * Y, order=(1, 0, 2)))
    with pytest.raises(cs.InputError, match="knows its columns only by place"):
        cs.predict("blend.zarr", "test", template="template.csv")
