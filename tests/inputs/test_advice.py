"""A refusal advises only options that were not given, and that mend it."""

import numpy as np
import pytest

from corestack_cli.core.errors import InputError
from tests.inputs.forms import (
    BINARY,
    BINARY_Y,
    FOLDS,
    IDS,
    MULTI,
    MULTI_Y,
    ROWS,
    read,
    refused,
    save_csv,
    save_npy,
    shuffled,
)


def save_tables(models=BINARY, **facts):
    for name, values in models.items():
        save_csv(f"oof/{name}.csv", facts | {"pred": values})


def two_possible_labels():
    save_tables(id=IDS)
    save_csv("train.csv", {"id": IDS, "sold": BINARY_Y, "viewed": BINARY["m0"].round()})
    return {"labels": "train.csv"}, (BINARY, BINARY_Y)


def two_possible_folds():
    save_tables(target=BINARY_Y)
    save_csv("deals.csv", {"first": FOLDS, "second": FOLDS[shuffled()]})
    return {"folds": "deals.csv"}, (BINARY, BINARY_Y)


def ids_that_differ_between_files():
    for name, values in BINARY.items():
        save_csv(
            f"oof/{name}.csv", {"id": np.char.add(name, IDS), "n": IDS, "target": BINARY_Y, "pred": values}
        )
    return {}, (BINARY, BINARY_Y)


def a_label_that_is_no_class():
    labels = np.where(np.arange(ROWS) % 30 == 7, 255, MULTI_Y)
    save_npy("y.npy", labels)
    for name, values in MULTI.items():
        save_npy(f"oof/{name}.npy", values)
    return {"labels": "y.npy"}, (MULTI, MULTI_Y, labels != 255)


def a_gap_in_each_model():
    gaps, rows = dict(zip(BINARY, (20, 50, 80), strict=True)), np.arange(ROWS)
    save_tables(
        {n: np.where(rows == gaps[n], np.nan, values) for n, values in BINARY.items()}, target=BINARY_Y
    )
    return {}, (BINARY, BINARY_Y, np.delete(rows, list(gaps.values())))


def rows_that_one_file_alone_has():
    for name, values in BINARY.items():
        save_csv(
            f"oof/{name}.csv",
            {"id": IDS, "target": BINARY_Y, "pred": values},
            slice(None if name == "m1" else 110),
        )
    return {}, (BINARY, BINARY_Y, slice(110))


def a_flipped_model():
    save_tables(BINARY | {"m1": 1 - BINARY["m1"]}, target=BINARY_Y)
    return {}, (BINARY, BINARY_Y)


def no_predictions():
    save_csv("oof/notes.csv", {"id": IDS, "target": BINARY_Y, "note": np.char.add("seen ", IDS)})
    return {}, None


@pytest.mark.parametrize(
    ("save", "setting", "value"),
    [
        (two_possible_labels, "label_col", "sold"),
        (two_possible_folds, "fold_col", "first"),
        (ids_that_differ_between_files, "id_col", ("n",)),
        (a_label_that_is_no_class, "ignore_label", 255),
        (a_gap_in_each_model, "on_missing", "drop-rows"),
        (rows_that_one_file_alone_has, "on_missing", "drop-rows"),
        (a_flipped_model, "align", True),
    ],
)
def test_following_the_advice_gives_the_right_pool(save, setting, value):
    given, expected = save()
    refused("--" + setting.replace("_", "-"), **given)
    read(**given, **{setting: value}).check(*expected)


@pytest.mark.parametrize(
    ("save", "setting", "value", "advice"),
    [
        (ids_that_differ_between_files, "id_col", ("id",), "--id-col"),
        (a_label_that_is_no_class, "ignore_label", 99, "--ignore-label"),
        (a_gap_in_each_model, "on_missing", "drop-models", "drop-models"),
        (no_predictions, "pred_col", ("note",), "--pred-col"),
    ],
)
def test_an_option_that_was_given_and_did_not_help_is_not_advised(save, setting, value, advice):
    given, _ = save()
    refused(advice, **given)
    with pytest.raises(InputError) as caught:
        read(**given, **{setting: value})
    assert advice not in str(caught.value)
