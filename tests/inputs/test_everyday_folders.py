"""Folders as a competitor or a forecaster fills them, day by day."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import corestack_cli as cs
from tests.support import simulate

TRAIN, TEST = slice(300), slice(300, None)
RUN = ("run", ".", "--test", ".", "--template", "sample_submission.csv", "--no-nested")


def save(name, rows, **columns):
    pd.DataFrame({"id": np.arange(400), **columns})[rows].to_csv(name, index=False)


def competition(task="binary"):
    models, labels = simulate(task, rows=400, models=3)
    if task == "regression":
        models, labels = {name: own + 20 for name, own in models.items()}, labels + 20
    features = dict(zip(("f0", "f1"), np.random.default_rng(1).normal(size=(2, 400)), strict=True))
    save("train.csv", TRAIN, **features, target=labels)
    save("test.csv", TEST, **features)
    save("sample_submission.csv", TEST, target=0.5)
    for name, own in models.items():
        save(f"oof_{name}.csv", TRAIN, target=own)
        save(f"sub_{name}.csv", TEST, target=own)
    return models, labels, features


def as_arrays(models, names):
    for name in names:
        for side, rows in (("oof", TRAIN), ("sub", TEST)):
            Path(f"{side}_{name}.csv").unlink()
            np.save(f"{side}_{name}.npy", models[name][rows])


@pytest.mark.parametrize("change", ["an array sorts first", "features beside oof", "checkpoints"])
def test_the_submission_is_that_of_the_tidy_folder(corestack, change):
    models, labels, features = competition()
    if change == "an array sorts first":
        as_arrays(models, ["m0"])
    elif change == "features beside oof":
        save("oof_m0.csv", TRAIN, **features, target=labels, oof=models["m0"])
    else:
        for fold in range(3):
            np.savez(f"m0_fold{fold}.npz", weight=np.eye(4), bias=np.zeros(4))
    corestack(*RUN)
    blend = cs.load("out/preds.blend.zarr")
    assert blend.manifest["oof"]["scores"] == pytest.approx(
        cs.ensemble({name: own[TRAIN] for name, own in models.items()}, labels[TRAIN]).manifest["oof"][
            "scores"
        ]
    )
    expected = blend.predict({name: own[TEST] for name, own in models.items()})
    assert pd.read_csv("out/predictions.csv")["target"].to_numpy() == pytest.approx(expected, abs=1e-6)


def test_predictions_with_no_ids_are_refused_where_the_template_and_the_test_table_differ_in_order(corestack):
    models, *_ = competition()
    as_arrays(models, models)
    corestack(*RUN)
    pd.read_csv("sample_submission.csv")[::-1].to_csv("sample_submission.csv", index=False)
    assert "test.csv lists the rows in another order" in corestack(*RUN, status=2).err


def test_one_models_test_file_saved_over_anothers_is_refused(corestack):
    models, *_ = competition()
    save("sub_m0.csv", TEST, target=models["m2"])
    assert "the very values of 'm0'" in corestack(*RUN, status=2).err


@pytest.mark.parametrize("task", ["binary", "regression"])
def test_a_fold_that_never_ran_is_refused_and_a_clipped_model_is_not(corestack, task):
    models, *_ = competition(task)
    save("oof_m1.csv", TRAIN, target=np.where(np.arange(400) % 3, models["m1"], 0))
    assert "'m1' (oof_m1.csv) is exactly 0 in 33%" in corestack("oof", ".", status=2).err
    save("oof_m1.csv", TRAIN, target=np.where(models["m1"] < np.quantile(models["m1"], 0.3), 0, models["m1"]))
    corestack("oof", ".")


@pytest.fixture
def shops():
    """A backtest of eight shops of very different sizes, and the week after it."""
    rng = np.random.default_rng(0)
    shop, day = np.repeat(np.arange(8), 49), np.tile(np.arange(49), 8)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(-1, 49), "D")
    level = 20.0 * (1 + shop) * (1 + 0.05 * np.sin(day))
    rows = pd.DataFrame(
        {"series": [f"shop_{at}" for at in shop], "origin": dates[day // 7 * 7], "date": dates[day + 1]}
    )
    models = {name: level + 2 * rng.normal(size=len(day)) for name in ("ets", "lgb", "ridge")}
    return rows, day < 42, level + 2 * rng.normal(size=len(day)), models


def test_a_slice_column_stays_part_of_the_key_and_new_rows_need_all_of_it(corestack, shops):
    rows, past, sales, models = shops
    rows.assign(y=sales, **models)[past].reset_index(drop=True).to_csv("backtest.csv")
    rows.assign(**models)[~past].reset_index(drop=True).to_csv("future.csv")
    corestack("run", "backtest.csv", "--test", "future.csv", "--slice-col", "series", "--no-nested")
    written = pd.read_csv("out/predictions.csv")
    assert written["series"].tolist() == rows["series"][~past].tolist()
    assert written["y"].to_numpy() == pytest.approx(sales[~past], abs=10)
    rows.assign(**models)[~past].drop(columns="series").to_csv("future.csv", index=False)
    assert "'series'" in corestack("predict", "out/preds.blend.zarr", "future.csv", status=2).err


def test_future_quantiles_in_another_order_than_their_ids_are_refused(corestack, shops):
    rows, past, sales, models = shops
    tables = {name: rows.assign(q10=own - 4, q50=own, q90=own + 4) for name, own in models.items()}
    for folder in ("backtest", "future"):
        Path(folder).mkdir()
    for name, table in tables.items():
        table.assign(y=sales)[past].to_csv(f"backtest/{name}.csv", index=False)
        table[~past][: 48 if name == "ets" else None].to_csv(f"future/{name}.csv", index=False)
    assert "'ets' lacks 8" in corestack("run", "backtest", "--test", "future").err
    turned = tables["lgb"][~past].copy()
    turned.iloc[:, 3:] = turned.iloc[::-1, 3:].to_numpy()
    turned.to_csv("future/lgb.csv", index=False)
    assert (
        "'lgb' are like the other models'"
        in corestack("predict", "out/preds.blend.zarr", "future", status=2).err
    )
