"""Columns whose role only their values can tell."""

import numpy as np
import pytest

from tests.inputs.forms import (
    ANIMALS,
    BINARY,
    BINARY_Y,
    FOLDS,
    IDS,
    MULTI,
    MULTI_Y,
    REGRESSION,
    REGRESSION_Y,
    ROWS,
    at,
    by_class,
    read,
    read_new,
    refused,
    save_csv,
    shuffled,
    understand,
)

NOISE = np.random.default_rng(3).normal(size=(3, ROWS))


def prefixed(prefix, models):
    return {prefix + name: values for name, values in models.items()}


def test_a_constant_column_named_like_a_key_is_no_id():
    for seed, (name, values) in enumerate(REGRESSION.items()):
        columns = {"study_id": np.full(ROWS, "pilot"), "idx": np.arange(ROWS), "y_true": REGRESSION_Y}
        save_csv(f"oof/{name}.csv", columns | {"pred": values}, shuffled(seed))
    found = read().check(REGRESSION, REGRESSION_Y, shuffled(0))
    assert "study_id" not in found.ids
    assert found.pool.groups is None


def test_an_index_that_only_starts_as_a_count_still_names_the_rows():
    save_csv("train.csv", {"target": BINARY_Y})
    order = np.r_[:70, 70 + np.argsort(FOLDS[70:], kind="stable")]
    for name, values in BINARY.items():
        save_csv(f"oof/{name}.csv", {"": np.arange(ROWS), "pred": values}, order)
    read(labels="train.csv").check(BINARY, BINARY_Y)


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_the_label_of_a_wide_table_is_the_column_that_the_models_follow(task):
    models, labels = (BINARY, BINARY_Y) if task == "binary" else (REGRESSION, REGRESSION_Y)
    others = {"farm": ANIMALS[FOLDS], "irrigated": NOISE[0] > 0, "plot": np.where(NOISE[1] > 0, 10, 25)}
    save_csv("oof/all.csv", others | {"harvest": labels} | prefixed("pred_", models))
    read().check(models, labels)


def test_a_label_named_as_true_beside_models_with_no_telling_names():
    models = dict(zip(("Arima 7", "Arima 28", "Theta"), REGRESSION.values(), strict=True))
    save_csv("oof/all.csv", models | {"Measured load": REGRESSION_Y})
    read().check(models, REGRESSION_Y)


@pytest.mark.parametrize("name", ["weight", "time", "loss", "error"])
def test_a_label_may_be_named_like_a_measure(name):
    save_csv("train.csv", {"id": IDS, "quote": REGRESSION_Y + 3 * NOISE[0], name: REGRESSION_Y})
    for model, values in REGRESSION.items():
        save_csv(f"oof/{model}.csv", {"id": IDS, "pred": values})
    read(labels="train.csv").check(REGRESSION, REGRESSION_Y)


def test_hard_labels_beside_probabilities_are_no_class_and_no_model():
    for name, values in MULTI.items():
        hard = {"pred_top": values.argmax(axis=1), "pred_smoothed": np.where(NOISE[0] > 1, 0, MULTI_Y)}
        save_csv(f"oof/{name}.csv", {"target": MULTI_Y} | hard | by_class(values, "prob_{}", range(3)))
    read().check(MULTI, MULTI_Y)


def test_each_models_decision_in_a_wide_table_is_no_further_model():
    columns = {"target": BINARY_Y}
    for cut, (name, values) in zip((0.3, 0.5, 0.8), BINARY.items(), strict=True):
        columns |= {f"{name}_prediction": (values > cut) * 1, f"{name}_probability": values}
    save_csv("oof/all.csv", columns)
    read().check(BINARY, BINARY_Y)


def test_a_label_with_its_confidence_is_a_probability_in_test_files_too():
    for name, p in BINARY.items():
        pair = {"predicted": np.where(p > 0.5, "spam", "ham"), "confidence": np.maximum(p, 1 - p)}
        save_csv(f"oof/{name}.csv", {"truth": np.where(BINARY_Y, "spam", "ham")} | pair)
        save_csv(f"test/{name}.csv", pair, slice(80))
    read().check(BINARY, BINARY_Y)
    read_new(understand()).check(BINARY, rows=slice(80))


def test_the_first_class_is_positive_if_every_model_gives_its_chance():
    for name, values in BINARY.items():
        save_csv(f"oof/{name}.csv", {"target": np.where(BINARY_Y, "fraud", "genuine"), "pred": values})
        save_csv(f"test/{name}.csv", {"pred": values}, slice(80))
    assert read().check(BINARY, BINARY_Y).pool.classes == ("genuine", "fraud")
    read_new(understand()).check(BINARY, rows=slice(80))


def test_one_model_that_gives_the_first_class_is_refused_as_flipped():
    for name, values in (BINARY | {"m0": 1 - BINARY["m0"]}).items():
        save_csv(f"oof/{name}.csv", {"target": np.where(BINARY_Y, "spam", "ham"), "pred": values})
    refused("m0", "--align")


@pytest.mark.parametrize(
    "bounds",
    [("{}_q10", "{}_q90"), ("{}_lower", "{}_upper"), ("{}_q0.05", "{}_q0.95")],
)
def test_quantiles_and_intervals_beside_point_forecasts_are_no_models(bounds):
    columns = {"y": REGRESSION_Y}
    for spread, (name, values) in zip(1 + abs(NOISE) / 2, REGRESSION.items(), strict=True):
        columns |= {
            bounds[0].format(name): values - spread,
            name: values,
            bounds[1].format(name): values + spread,
        }
    save_csv("oof/all.csv", columns)
    read().check(REGRESSION, REGRESSION_Y)


def test_a_few_words_among_predictions_are_refused_with_their_column():
    answers = (BINARY["m2"] > 0.5).astype(int).astype(str).astype(object)
    answers[[11, 95]] = "Sorry", "unsure"
    save_csv(
        "oof/all.csv",
        {"target": BINARY_Y, "m0_prob": BINARY["m0"], "m1_prob": BINARY["m1"], "chat_pred": answers},
    )
    refused("chat")


def test_numbered_classes_that_no_model_has_get_no_probability():
    labels = np.r_[4, 5, MULTI_Y[2:] + 1]
    save_csv("train.csv", {"id": IDS, "target": labels})
    for name, values in MULTI.items():
        save_csv(f"oof/{name}.csv", {"id": IDS} | by_class(values, names="123"))
    padded = {name: np.pad(values, [(0, 0), (0, 2)]) for name, values in MULTI.items()}
    assert read(labels="train.csv").check(padded, labels - 1).pool.classes == tuple("12345")


def test_naming_one_of_two_targets_leaves_out_the_models_of_the_other():
    columns = {"true_rain": REGRESSION_Y, "true_wind": REGRESSION_Y + NOISE[0]}
    winds = {name: values + NOISE[0] for name, values in REGRESSION.items()}
    save_csv("oof/all.csv", columns | prefixed("pred_rain_", REGRESSION) | prefixed("pred_wind_", winds))
    assert read().pool.classes == ("rain", "wind")
    read(label_col="true_wind").check(prefixed("wind_", winds), columns["true_wind"])


def test_rows_listed_again_for_each_target_are_refused_until_a_sources_file_chooses():
    columns = {"id": np.tile(IDS, 2), "endpoint": np.repeat(["rain", "wind"], ROWS)}
    columns |= {
        "y_true": np.r_[REGRESSION_Y, NOISE[0]],
        "y_pred": np.r_[REGRESSION["m0"], NOISE[0] + NOISE[1]],
    }
    save_csv("oof/m0.csv", columns)
    refused("several targets", "'rain', 'wind'", "where: {endpoint: ...}")
    at("sources.yaml").write_text("models:\n  m0: {file: oof/m0.csv, where: {endpoint: rain}}\n")
    read("sources.yaml").check({"m0": REGRESSION["m0"]}, REGRESSION_Y)


def test_a_column_that_a_sources_file_does_not_name_leaves_out_no_rows():
    sides = np.where(FOLDS, "train", "valid")
    save_csv("m0.csv", {"id": IDS, "first_split": sides, "k": FOLDS, "y": BINARY_Y, "p": BINARY["m0"]})
    at("sources.yaml").write_text(
        "task: binary\nid_col: id\nlabel_col: y\nfold_col: k\n"
        "models:\n  m0: {file: m0.csv, columns: [p], scale: probabilities}\n"
    )
    read("sources.yaml").check({"m0": BINARY["m0"]}, BINARY_Y)


def test_the_test_table_may_be_long_where_the_oof_table_is_wide():
    save_csv("oof/all.csv", {"id": IDS, "target": REGRESSION_Y} | prefixed("pred_", REGRESSION))
    stacked = np.concatenate(list(REGRESSION.values()))
    columns = {"id": np.tile(np.arange(ROWS), 3), "model": np.repeat(list(REGRESSION), ROWS), "pred": stacked}
    save_csv("test/all.csv", columns | {"pred_rounded": stacked.round(), "pred_note": np.full(3 * ROWS, "")})
    read_new(understand()).check(REGRESSION)
