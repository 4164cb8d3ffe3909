"""Folders with predictions of several sets of rows, only one of which can be blended."""

import numpy as np
import pytest

from tests.inputs.forms import read, refused, save_csv, save_npy, understand
from tests.support import simulate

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


def test_a_file_named_for_the_test_rows_joins_one_with_the_same_labels_whatever_their_ids():
    models, labels = simulate("regression", rows=300)
    days = np.arange("2024-01-01", 300, dtype="datetime64[D]").astype(str)
    wide = {f"pred_{name}": models[name] for name in ("m0", "m1", "m2")}
    save_csv("oof/test_predictions.csv", {"date": days, "actual": labels, **wide})
    zoned = np.char.add(days, " 00:00:00+00:00")
    save_csv("oof/m3_predictions.csv", {"date": zoned, "actual": labels, "pred": models["m3"]})
    read().check(models, labels)


def test_sorted_labels_do_not_make_the_test_rows_the_same_rows():
    models, labels = simulate("binary", rows=1000)
    negatives, positives = (np.flatnonzero(labels == label) for label in (0, 1))
    first, second = (np.r_[negatives[half], positives[half]] for half in (slice(200), slice(200, 400)))
    for name, values in models.items():
        save_csv(f"oof/{name}.csv", {"y_true": labels, "prob": values}, first)
        save_csv(f"oof/{name}_test.csv", {"y_true": labels, "prob": values}, second)
    read().check(models, labels, first)


def test_a_few_rows_of_another_task_are_no_rival_to_the_pool():
    models, labels = simulate("binary", rows=300)
    save_csv("oof/churn_predictions.csv", {"actual": labels, **{f"{n}_prob": v for n, v in models.items()}})
    forecasts, sales = simulate("regression", rows=6)
    for name, values in forecasts.items():
        save_csv(f"oof/{name}_predictions.csv", {"actual": sales, "predicted": values})
    read().check(models, labels)


def test_a_stray_table_with_the_labels_of_some_rows_is_not_the_label_file():
    models, labels = simulate("binary", rows=300)
    facts = {"id": np.arange(300) + 500, "label": labels}
    save_csv("oof/oof_predictions.csv", facts | {f"{n}_prob": v for n, v in models.items()})
    save_csv("oof/duplicates.csv", facts | {"cluster": np.arange(300) // 6}, slice(None, None, 3))
    read().check(models, labels)


def test_a_grid_of_settings_is_not_held_against_the_label_file():
    models, labels = simulate("regression", rows=300)
    ids = np.arange(300) + 500
    save_csv("train.csv", {"id": ids, "load": labels, "wind": np.random.default_rng(0).gamma(2, 9, 300)})
    save_csv("oof/rolling.csv", {"id": ids, **models})
    save_csv("oof/grid.csv", {"p": np.arange(50) % 5, "q": np.arange(50) // 5, "aic": np.linspace(1, 2, 50)})
    read(labels="train.csv").check(models, labels)


def test_weak_baselines_beside_the_models_are_models_too():
    models, labels = simulate("regression", rows=300)
    noise = np.random.default_rng(1).normal(size=300)
    models |= {"naive": np.round(np.roll(labels, 1)), "drift": 2 * noise}
    save_csv("oof/backtest.csv", {"y_true": labels, **models})
    read().check(models, labels)


def test_semicolons_in_the_text_of_most_rows_are_no_separator():
    _, labels = simulate("binary", rows=40)
    words = np.where(labels, "spam", "ham")
    notes = ["plain" if row % 5 == 0 else "short; rude" for row in range(40)]
    for name in ("a", "b"):
        save_csv(f"oof/{name}.csv", {"truth": words, "predicted": words, "note": notes})
    read().check({"a": labels, "b": labels}, labels)
