"""The ways in which people arrange models in files, folders, columns and arrays."""

import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr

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
    csv_text,
    long_table,
    read,
    read_new,
    refused,
    save_csv,
    save_npy,
    understand,
)


def test_a_folder_for_each_model_with_labels_beside_each():
    for name, values in MULTI.items():
        save_npy(f"oof/{name}/eval/logits.npy", np.log(values) + 3)
        save_npy(f"oof/{name}/eval/targets.npy", MULTI_Y)
        at(f"oof/{name}/eval/model.pkl").write_bytes(b"\x80\x04 a trained model")
        at(f"oof/{name}/eval/config.json").write_text('{"layers": [0.5, 0.25]}')
        at(f"oof/{name}/train.log").write_text("loss 0.3")
    assert len(read().check(MULTI, MULTI_Y).understood["skipped"]) == 9


def test_labels_named_for_their_model():
    for name, values in MULTI.items():
        save_npy(f"oof/{name}_val_probs.npy", values)
        save_npy(f"oof/{name}_val_labels.npy", MULTI_Y)
    read().check(MULTI, MULTI_Y)


@pytest.mark.parametrize("pattern", ["{}", "oof_{}", "{}_prob", "pred_{}"])
def test_a_wide_table_of_binary_models(pattern):
    columns = {pattern.format(name): values for name, values in BINARY.items()}
    save_csv("all.csv", {"id": IDS, "y": BINARY_Y, **columns, "abs_error": abs(BINARY_Y - BINARY["m0"])})
    assert read("all.csv").check(BINARY, BINARY_Y).understood["unused_columns"] == ["abs_error"]


@pytest.mark.parametrize("pattern", ["{model}_{{}}", "{{}}_{model}", "prob_{model}_{{}}", "{model}.{{}}"])
@pytest.mark.parametrize("scale", [np.asarray, np.log, lambda p: 2 + np.log(p)])
def test_a_wide_table_of_models_and_classes(pattern, scale):
    columns = {"label": ANIMALS[MULTI_Y]}
    for name, values in MULTI.items():
        columns |= by_class(scale(values), pattern.format(model=name))
    save_csv("all.csv", columns)
    read("all.csv").check(MULTI, MULTI_Y)


def test_numbered_columns_are_models_unless_they_sum_to_one():
    save_csv("models.csv", {"y": BINARY_Y, "pred_0": BINARY["m0"], "pred_1": BINARY["m1"]})
    read("models.csv").check({"0": BINARY["m0"], "1": BINARY["m1"]}, BINARY_Y)
    save_csv("m0.csv", {"y": BINARY_Y, "pred_0": 1 - BINARY["m0"], "pred_1": BINARY["m0"]})
    read("m0.csv").check({"m0": BINARY["m0"]}, BINARY_Y)


def test_a_wide_regression_table_with_the_label_in_another_file():
    save_csv("all.csv", {"Id": IDS, "SalePrice": REGRESSION_Y, **REGRESSION})
    save_csv("train.csv", {"Id": IDS, "Area": REGRESSION_Y**2, "Street": IDS, "SalePrice": REGRESSION_Y})
    read("all.csv", labels="train.csv", label_col="SalePrice").check(REGRESSION, REGRESSION_Y)
    read("all.csv", labels="train.csv").check(REGRESSION, REGRESSION_Y)


def test_a_long_table_for_oof_and_for_test():
    order = np.random.default_rng(0).permutation(3 * ROWS)
    save_csv("train.csv", {"id": IDS, "label": ANIMALS[MULTI_Y]})
    save_csv("oof/long.csv", long_table(MULTI, id=IDS, fold=FOLDS), order)
    save_csv("test/long.csv", long_table(MULTI, id=IDS))
    read(labels="train.csv").check(MULTI, MULTI_Y)
    read_new(understand(labels="train.csv"), required=["m1"]).check(MULTI)


def test_an_npz_key_for_each_model_and_side():
    tests = {f"test_{name}": values[:50] for name, values in MULTI.items()}
    np.savez(
        "all.npz", **{f"oof_{n}": v for n, v in MULTI.items()}, **tests, y=MULTI_Y, seed=3, classes=ANIMALS
    )
    assert read("all.npz").check(MULTI, MULTI_Y).pool.classes == ("cat", "dog", "fox")
    read_new(understand("all.npz"), "all.npz").check(MULTI, rows=slice(50))


def test_an_npz_for_each_model_with_both_sides():
    for name, values in REGRESSION.items():
        np.savez_compressed(
            at(f"oof/{name}.npz"), oof=values, test=values[:50] + 1, y=REGRESSION_Y, cv_score=0.5
        )
    read().check(REGRESSION, REGRESSION_Y)
    found = read_new(understand(), "oof").check({n: v + 1 for n, v in REGRESSION.items()}, rows=slice(50))
    assert found.labels is None


@pytest.mark.parametrize(
    ("models", "labels", "axis"),
    [(MULTI, MULTI_Y, 0), (MULTI, MULTI_Y, 1), (MULTI, MULTI_Y, 2)]
    + [
        (models, labels, axis)
        for models, labels in ((BINARY, BINARY_Y), (REGRESSION, REGRESSION_Y))
        for axis in (0, 1)
    ],
)
def test_one_array_of_all_the_models(models, labels, axis):
    save_npy("oof.npy", np.stack(list(models.values()), axis))
    save_npy("test.npy", np.stack([values[:40] for values in models.values()], axis))
    save_npy("y.npy", labels)
    named = {f"model_{index}": values for index, values in enumerate(models.values())}
    read("oof.npy", labels="y.npy").check(named, labels)
    read_new(understand("oof.npy", labels="y.npy"), "test.npy").check(named, rows=slice(40))


def test_a_stack_with_its_names_labels_and_test_rows():
    stack = np.stack(list(BINARY.values()))
    np.savez(
        "pool.npz",
        task="binary",
        models=list(BINARY),
        oof=stack,
        y=BINARY_Y,
        fold=FOLDS,
        cost=np.ones(3),
        test=stack[:, :50],
        y_test=BINARY_Y[:50],
    )
    assert read("pool.npz").check(BINARY, BINARY_Y).pool.folds.tolist() == FOLDS.tolist()
    read_new(understand("pool.npz"), "pool.npz").check(BINARY, BINARY_Y, slice(50))


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("zipped", [False, True])
def test_a_strangers_zarr_group(version, zipped):
    group = zarr.open_group("theirs.zarr", mode="w", zarr_format=version)
    group.create_array("probs", data=np.stack(list(MULTI.values())), chunks=(2, 50, 2))
    group.create_array("labels", data=MULTI_Y)
    group.create_array("model", shape=(3,), dtype=str)[:] = np.array(list(MULTI))
    read(shutil.make_archive("theirs", "zip", ".", "theirs.zarr") if zipped else "theirs.zarr").check(
        MULTI, MULTI_Y
    )


@pytest.mark.parametrize(
    "pattern", ["oof/{}_fold{}.csv", "oof/{}/fold_{}/val.csv", "oof/fold{1}/{0}.csv", "oof/{}_{}.csv"]
)
def test_a_file_for_each_fold_is_joined(pattern):
    save_csv("train.csv", {"id": IDS, "target": BINARY_Y})
    for name, values in BINARY.items():
        for fold in range(3):
            save_csv(pattern.format(name, fold), {"id": IDS, "pred": values}, fold == FOLDS)
    assert read(labels="train.csv").check(BINARY, BINARY_Y).pool.folds.tolist() == FOLDS.tolist()


@pytest.mark.parametrize("padding", [None, 0, np.nan])
def test_folds_without_ids_go_where_the_fold_file_says(padding):
    save_csv("folds.csv", {"fold": FOLDS, "target": MULTI_Y})
    for name, values in MULTI.items():
        for fold in range(3):
            own = fold == FOLDS
            save_npy(
                f"oof/{name}_fold{fold}.npy",
                values[own] if padding is None else np.where(own[:, None], values, padding),
            )
    read(folds="folds.csv").check(MULTI, MULTI_Y)


def test_a_fold_that_lacks_a_class_is_filled_by_name():
    values = MULTI["m0"].copy()
    values[FOLDS == 0, 2] = 0
    values /= values.sum(axis=1, keepdims=True)
    for fold in range(3):
        columns = by_class(values, names=ANIMALS[: 3 if fold else 2])
        save_csv(f"oof/m0_fold{fold}.csv", {"id": IDS, **columns}, fold == FOLDS)
    save_csv("train.csv", {"id": IDS, "label": ANIMALS[MULTI_Y]})
    found = read(labels="train.csv").check({"m0": values}, MULTI_Y)
    assert "no column for 'fox'" in found.understood["notes"][0]


@pytest.mark.parametrize("form", ["files", "columns", "planes"])
def test_test_folds_are_averaged(form):
    save_npy("y.npy", REGRESSION_Y)
    for name, values in REGRESSION.items():
        save_npy(f"oof/{name}.npy", values)
        folds = {f"fold{fold}": values + fold for fold in range(3)}
        if form == "columns":
            save_csv(f"test/{name}.csv", folds)
        elif form == "planes":
            save_npy(f"test/{name}.npy", np.stack(list(folds.values())))
        for fold in folds if form == "files" else ():
            save_npy(f"test/{name}_{fold}.npy", folds[fold])
    read_new(understand(labels="y.npy")).check({name: values + 1 for name, values in REGRESSION.items()})


@pytest.mark.parametrize("test_name", ["sub_{}", "pred_{}", "{}_test", "test_preds_{}", "submission-{}"])
def test_oof_and_test_files_in_one_folder(test_name):
    save_csv("all/train.csv", {"id": IDS, "age": FOLDS, "target": BINARY_Y})
    save_csv("all/sample_submission.csv", {"id": IDS, "target": 0.5 + 0 * FOLDS}, slice(50))
    for name, values in zip(("1", "2", "10"), BINARY.values(), strict=True):
        save_csv(f"all/oof_{name}.csv", {"id": IDS, "oof": values})
        save_csv(f"all/{test_name.format(name)}.csv", {"id": IDS, "target": values}, slice(50))
    named = dict(zip(("1", "2", "10"), BINARY.values(), strict=True))
    read("all").check(named, BINARY_Y)
    read_new(understand("all"), "all").check(named, rows=slice(50))


def test_label_fold_and_leaderboard_files_are_never_models():
    for name, values in BINARY.items():
        save_npy(f"oof/{name}.npy", values)
    save_npy("oof/y_true.npy", BINARY_Y)
    save_npy("oof/folds.npy", FOLDS)
    save_csv("oof/results.csv", {"model": list(BINARY), "cv_score": [0.5, 0.4, 0.3]})
    save_csv("oof/feature_importance.csv", {"feature": IDS, "gain": REGRESSION_Y})
    at("oof/notes.txt").write_text("Tried three models.\nThe first is best.\n")
    found = read().check(BINARY, BINARY_Y)
    assert found.pool.folds.tolist() == FOLDS.tolist()
    assert set(found.understood["skipped"]) == {"results.csv", "feature_importance.csv", "notes.txt"}


def test_the_same_model_in_two_formats_is_read_once_but_two_models_of_one_name_are_refused():
    save_csv("oof/m0.csv", {"id": IDS, "y": BINARY_Y, "pred": BINARY["m0"]})
    save_npy("oof/m0.npy", BINARY["m0"])
    read().check({"m0": BINARY["m0"]}, BINARY_Y)
    save_npy("oof/m0.npy", BINARY["m1"])
    refused("m0.csv", "m0.npy", "'m0'")


def test_lists_inside_cells():
    save_csv("oof/m0.csv", {"y": MULTI_Y, "probs": [str(row) for row in MULTI["m0"].tolist()]})
    save_csv("oof/m1.csv", {"y": MULTI_Y, "probs": [str(row).replace(" ", "\n ", 1) for row in MULTI["m1"]]})
    pq.write_table(pa.table({"y": MULTI_Y, "probs": MULTI["m2"].tolist()}), "oof/m2.parquet")
    read().check(MULTI, MULTI_Y)


def test_predictions_of_two_data_sets_are_refused_by_their_row_counts():
    for name in MULTI:
        save_csv(f"oof/iris/{name}.csv", {"y": MULTI_Y, **by_class(MULTI[name], names="012")})
        save_csv(f"oof/spam/{name}.csv", {"y": BINARY_Y, "pred": BINARY[name]}, slice(80))
    refused("120", "80", "one data set")


def test_a_column_that_says_which_rows_were_held_out():
    sides = np.array(["train", "val", "test"])[FOLDS]
    for name, values in BINARY.items():
        save_csv(f"oof/{name}.csv", {"id": IDS, "split": sides, "y": BINARY_Y, "prob": values})
    assert "'val'" in read().check(BINARY, BINARY_Y, FOLDS == 1).understood["notes"][0]
    read_new(understand(), "oof").check(BINARY, BINARY_Y, FOLDS == 2)


@pytest.mark.parametrize("form", ["npy", "csv", "bare csv", "parquet"])
@pytest.mark.parametrize("filler", [np.nan, 0.0])
def test_a_time_split_whose_start_is_longer_than_the_rows_first_looked_at(form, filler):
    labels = np.tile(MULTI_Y, 14)[::-1]
    values = np.r_[np.full((13 * ROWS, 3), filler), MULTI["m0"][::-1]]
    columns = by_class(values, names="012")
    save_npy("y.npy", labels)
    if form == "npy":
        save_npy("oof/m0.npy", values)
    elif form == "parquet":
        pq.write_table(pa.table(columns), at("oof/m0.parquet"))
    else:
        columns = columns if form == "bare csv" else {"": np.arange(len(labels))} | columns
        at("oof/m0.csv").write_text(csv_text(columns).replace("nan", ""))
    assert read(labels="y.npy").check({"m0": MULTI["m0"][::-1]}, MULTI_Y[::-1]).pool.time_ordered


def test_a_wide_test_table_with_only_the_retained_columns():
    save_csv(
        "oof.csv", {"id": IDS, "y": BINARY_Y} | {f"oof_{name}": values for name, values in BINARY.items()}
    )
    for models in (["m2", "m0"], ["m1"]):
        save_csv("test.csv", {"id": IDS} | {f"pred_{name}": BINARY[name] for name in models})
        read_new(understand("oof.csv"), "test.csv", required=models).check({n: BINARY[n] for n in models})


def test_the_only_retained_model_is_still_named_by_its_folder():
    for name, values in BINARY.items():
        save_csv(
            f"runs/{name}/summary/oof_results.csv",
            {"model": [name.upper()] * ROWS, "y": BINARY_Y, "p": values},
        )
    save_csv("new/m1/summary/test_results.csv", {"model": ["M1"] * ROWS, "p": BINARY["m1"]})
    read_new(understand("runs"), "new", required=["m1"]).check({"m1": BINARY["m1"]})


@pytest.mark.parametrize(
    ("names", "positive"), [(["good", "bad"], "bad"), (["1", "0"], "0"), (["1", "2"], "2")]
)
@pytest.mark.parametrize("labels", [None, "train.csv"])
def test_a_pool_with_one_more_model_keeps_its_classes_and_its_test_files(corestack, names, positive, labels):
    save_csv("train.csv", {"id": IDS, "target": np.array(names)[BINARY_Y]})
    for name, values in BINARY.items():
        for folder in ("more" if name == "m2" else "oof", "test"):
            save_csv(f"{folder}/{name}.csv", {"id": IDS, "pred": values})
    corestack("oof", "oof", "--labels", "train.csv", "--positive", positive)
    assert read("preds.zarr", "more", labels=labels).check(BINARY, BINARY_Y).pool.classes == tuple(names)
    section = understand("preds.zarr", "more", labels=labels)
    assert section["columns"]["labels"] == ["target"]
    read_new(section).check(BINARY)
