"""Which rows go together: labels with no ids, OOF and test rows in one file, and tables in parts."""

from itertools import product

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.inputs.forms import (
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
    save_npy,
    shuffled,
    understand,
)

NUMBERS = np.arange(ROWS)
JOBS = [(BINARY, BINARY_Y), (MULTI, MULTI_Y), (REGRESSION, REGRESSION_Y)]


def columns_of(values):
    return by_class(values, "p{}", range(3)) if values.ndim > 1 else {"pred": values}


@pytest.mark.parametrize(("models", "labels"), JOBS)
@pytest.mark.parametrize("ids", [NUMBERS, NUMBERS + 1, IDS])
def test_labels_with_no_ids_follow_the_sorted_ids(models, labels, ids):
    for seed, (name, values) in enumerate(models.items()):
        save_csv(f"oof/{name}.csv", {"id": ids} | columns_of(values), shuffled(seed // 2))
    save_npy("oof/y.npy", labels)
    assert read().check(models, labels).ids == {"id": list(map(str, ids))}


def test_labels_with_no_ids_follow_the_file_that_predicts_them():
    for name, values in BINARY.items():
        rows = slice(None) if name == "m2" else shuffled(2)
        save_csv(f"oof/{name}.csv", {"id": shuffled(), "pred": values}, rows)
    save_npy("oof/y.npy", BINARY_Y)
    read().check(BINARY, BINARY_Y)


def test_labels_with_no_ids_follow_a_file_of_row_numbers():
    for name, values in BINARY.items():
        save_npy(f"oof/{name}.npy", values[shuffled()])
    save_npy("oof/val_idx.npy", shuffled())
    save_npy("oof/y.npy", BINARY_Y)
    found = read()
    found.check(BINARY, BINARY_Y, np.array(found.ids["#1"], int))


def test_a_lone_column_of_labels_is_not_the_ids_of_files_with_no_header():
    for name, values in REGRESSION.items():
        save_csv(f"oof/{name}.csv", {"id": NUMBERS, "pred": values}, header=False)
    save_npy("oof/y.npy", REGRESSION_Y)
    read().check(REGRESSION, REGRESSION_Y)


@pytest.mark.parametrize("is_sorted", [True, False])
def test_labels_with_no_ids_beside_a_fold_file_and_a_file_for_each_fold(is_sorted):
    rows = shuffled() if is_sorted else NUMBERS
    ids = {"shop_id": NUMBERS // 12, "item_id": NUMBERS % 12} if is_sorted else {"id": IDS[shuffled()]}
    for (name, values), fold in product(BINARY.items(), range(3)):
        save_csv(f"oof/{name}_fold{fold}.csv", ids | {"pred": values}, rows[FOLDS[rows] == fold])
    save_npy("oof/y.npy", BINARY_Y)
    save_npy("oof/folds.npy", FOLDS)
    assert not read().check(BINARY, BINARY_Y).warnings


def test_labels_with_no_ids_that_fit_in_neither_order_are_refused():
    for name, values in BINARY.items():
        save_csv(f"oof/{name}.csv", {"id": NUMBERS, "pred": values}, shuffled())
    save_npy("oof/y.npy", BINARY_Y[shuffled(2)])
    refused("y.npy has no ids", "--id-col none")


IS_OOF = NUMBERS % 3 > 0
SOME_LABELS = np.where(IS_OOF, BINARY_Y.astype(str), "")


@pytest.mark.parametrize(
    "marks",
    [
        {"target": SOME_LABELS},
        {"target": SOME_LABELS, "is_train": IS_OOF},
        {"target": BINARY_Y * IS_OOF, "isTest": 1 - IS_OOF},
        {"target": BINARY_Y, "is_train": 1 * IS_OOF, "fold": np.where(IS_OOF, NUMBERS % 2, -1)},
        *(
            {"target": SOME_LABELS, "fold": np.where(IS_OOF, FOLDS.astype(str), none)}
            for none in ("", "-1", "test")
        ),
    ],
)
def test_one_file_of_oof_and_test_rows(marks):
    for name, values in BINARY.items():
        save_csv(f"oof/{name}.csv", {"id": IDS, "pred": values} | marks)
    read().check(BINARY, BINARY_Y, IS_OOF)
    assert read_new(understand(), "oof").check(BINARY, rows=~IS_OOF).ids == {"id": list(IDS[~IS_OOF])}


def test_rows_in_no_fold_that_the_label_file_lacks_are_the_test_rows():
    for name, values in BINARY.items():
        save_csv(f"oof/{name}.csv", {"id": IDS, "pred": values, "fold": np.where(IS_OOF, FOLDS, -1)})
    save_csv("oof/train.csv", {"id": IDS, "target": BINARY_Y}, IS_OOF)
    read().check(BINARY, BINARY_Y, IS_OOF)
    read_new(understand(), "oof").check(BINARY, rows=~IS_OOF)


def test_test_rows_that_lack_a_label_here_and_there_are_all_read():
    for name, values in BINARY.items():
        save_csv(f"oof/{name}.csv", {"id": IDS, "pred": values, "target": BINARY_Y})
        save_csv(f"test/{name}.csv", {"id": IDS, "pred": values, "target": SOME_LABELS})
    read_new(understand()).check(BINARY)


@pytest.mark.parametrize("part", ["part-{:05}-3f2a-c000.snappy.parquet", "part.{}.parquet", "{}.part"])
def test_a_folder_of_parts_is_one_table(part):
    for name, values in BINARY.items():
        for number, rows in enumerate([NUMBERS[:0], *np.array_split(NUMBERS, 11)]):
            path, columns = at(f"oof/{name}/{part.format(number)}"), {"y": BINARY_Y, "pred": values}
            if path.suffix == ".part":
                save_csv(path, columns, rows)
            else:
                pq.write_table(pa.table(columns).take(rows), path)
        at(f"oof/{name}/_SUCCESS").touch()
    assert read().check(BINARY, BINARY_Y).pool.folds is None
    read_new(understand(), "oof").check(BINARY)
    read("oof/m1").check({"m1": BINARY["m1"]}, BINARY_Y)
