"""Folders with predictions of several sets of rows, only one of which can be blended."""

import numpy as np
import pytest

from tests.inputs.forms import read, refused, save_csv, save_npy, understand
from tests.support import simulate

pytestmark = pytest.mark.usefixtures("corestack")

TRAINED, TESTED = slice(600), slice(600, None)
ENDS = {"median": 0.1, "lo-80": -1, "hi-80": 1}


def save_both_sides(models, labels, train_name, seen):
    """`seen` is how far the training rows' predictions are drawn towards their labels."""
    for name, values in models.items():
        flattered = (1 - seen) * values + seen * labels
        save_csv(f"oof/{train_name.format(name)}.csv", {"y_true": labels, "y_pred": flattered}, TRAINED)
        save_csv(f"oof/{name}_test.csv", {"y_true": labels, "y_pred": values}, TESTED)


@pytest.mark.parametrize("task", ["binary", "regression"])
@pytest.mark.parametrize("train_name", ["{}", "{}_train"])
def test_files_that_the_test_files_show_to_be_in_sample_are_skipped(task, train_name):
    models, labels = simulate(task, rows=1000)
    save_both_sides(models, labels, train_name, seen=0.6)
    read().check(models, labels, TESTED)
    assert "in-sample" in understand()["skipped"][f"{train_name.format('m0')}.csv"]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("task", ["binary", "regression"])
def test_files_with_the_error_of_their_test_files_are_out_of_fold(task, seed):
    models, labels = simulate(task, rows=640, seed=seed)
    save_both_sides(models, labels, "{}_train", seen=0)
    read().check(models, labels, TRAINED)


def test_files_that_are_called_out_of_fold_are_believed_though_the_test_rows_are_harder():
    models, labels = simulate("regression", rows=1000)
    save_both_sides(models, labels, "{}_oof", seen=0.6)
    read().check({name: 0.4 * values + 0.6 * labels for name, values in models.items()}, labels, TRAINED)


def test_each_side_may_have_a_label_file_of_its_own():
    models, labels = simulate("regression", rows=1000)
    for name, values in models.items():
        save_csv(f"oof/{name}.csv", {"x": 0.4 * values + 0.6 * labels}, TRAINED)
        save_csv(f"oof/{name}_test.csv", {"x": values}, TESTED)
    save_csv("oof/y.csv", {"x": labels}, TRAINED)
    save_csv("oof/y_test.csv", {"x": labels}, TESTED)
    read().check(models, labels, TESTED)


@pytest.mark.parametrize("future", ["future", "predictions"])
def test_a_forecast_of_the_future_does_not_hide_its_backtest(future):
    models, labels = simulate("regression", rows=1000)
    bounds = {f"{name}-{end}": values + step for name, values in models.items() for end, step in ENDS.items()}
    save_csv("oof/backtest.csv", {**models, **bounds, "y": labels}, TRAINED)
    save_csv(f"oof/{future}.csv", {**models, **bounds}, TESTED)
    read().check(models, labels, TRAINED)


def test_a_table_with_one_label_in_every_row_is_not_the_pool():
    models, labels = simulate("binary", rows=1000)
    save_csv("oof/results.csv", {"y_true": labels, **{f"{n}_prob": v for n, v in models.items()}}, TRAINED)
    kinds = np.where(labels, "spoofing", "unknown")
    save_csv("oof/kind_predictions.csv", {"y_true": ["unknown"] * 1000, "y_pred": kinds})
    read().check(models, labels, TRAINED)


def test_a_few_labels_at_odds_are_not_blamed_on_the_order_of_the_rows():
    models, labels = simulate("regression", rows=1000)
    for name, values in models.items():
        own = np.where((np.arange(1000) == 7) & (name == "m2"), 50, labels)
        save_csv(f"oof/{name}.csv", {"y_true": own, "y_pred": values})
    refused("in 1 of 1,000 rows, first in row 8", "The other rows agree")


def test_a_forecast_that_falls_as_the_labels_rise_is_not_taken_for_a_negated_one():
    models, labels = simulate("regression", rows=600)
    models = {name: 100 + values for name, values in models.items()} | {"contrary": 100 - models["m0"] / 2}
    save_csv("oof/all.csv", {"y_true": 100 + labels, **{f"{n}_pred": v for n, v in models.items()}})
    read().check(models, 100 + labels, atol=1e-4)


def test_zeros_for_the_folds_that_never_ran_are_named():
    models, labels = simulate("regression", rows=600)
    save_npy("y.npy", 100 + labels)
    for name, values in models.items():
        save_npy(f"oof/{name}.npy", np.where(np.arange(600) < 120, 100 + values, 0))
    refused("exactly 0 in 80% of the rows", labels="y.npy")
