"""Reading quantile forecasts, however they were saved."""

import gzip
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

import corestack_cli as cs
from corestack_cli.inputs.forecasts.headers import level_columns
from corestack_cli.storage.pools import load_pool
from corestack_cli.storage.store import open_store
from tests.forecasters import (
    DATES,
    EVERY_ROW,
    LEVELS,
    MODELS,
    PLACES,
    ROWS,
    TRUTH,
    WEEK,
    Y,
    backtest_lines,
    hub_lines,
    loss,
    read,
    write,
    write_hub,
    write_truth,
)
from tests.support import save_models


def check(sources, models=MODELS, truth=Y, **options):
    """The pool holds exactly these forecasts and labels, in this order."""
    result = cs.oof(sources, force=True, **options)
    pool = load_pool(open_store(result.output))
    assert (pool.task, pool.models, pool.classes) == ("quantile", tuple(models), tuple(map(str, LEVELS)))
    np.testing.assert_allclose(
        pool.predictions.read(range(len(models)), slice(0, pool.n_rows)), list(models.values())
    )
    np.testing.assert_allclose(pool.labels[0 : pool.n_rows], truth)
    return result.manifest["oof"]


def refused(message, sources, **options):
    with pytest.raises(cs.InputError, match=message):
        cs.oof(sources, **options)


def wide(values, headers, rows=EVERY_ROW, **columns):
    return [
        {n: own[row] for n, own in columns.items()} | dict(zip(headers, values[row], strict=True))
        for row in rows
    ]


Q = ["q05", "q25", "q50", "q75", "q95"]


@pytest.mark.parametrize(
    ("headers", "levels"),
    [
        ("q05 q50 q95", [0.05, 0.5, 0.95]),
        ("q5 q50 q95", [0.05, 0.5, 0.95]),
        ("Q005 Q050 Q095", [0.05, 0.5, 0.95]),
        ("q025 q500 q975", [0.025, 0.5, 0.975]),
        ("q025 q25 q50 q975", [0.025, 0.25, 0.5, 0.975]),
        ("q01 q05 q09", [0.1, 0.5, 0.9]),
        ("q2.5 median q97.5", [0.025, 0.5, 0.975]),
        ("p90 p10", [0.9, 0.1]),
        ("q90 q95 q99", [0.9, 0.95, 0.99]),
        ("0.1 0.9", [0.1, 0.9]),
        ("0.5% 50% 97.5%", [0.005, 0.5, 0.975]),
        ("q5 q50 q975", [0.05, 0.5, 0.975]),
        ("p2_5 p50 p97_5", [0.025, 0.5, 0.975]),
        ("5% 95%", [0.05, 0.95]),
        ("quantile_0_1 quantile_0_9", [0.1, 0.9]),
        ("q10_lgb q90_lgb", [0.1, 0.9]),
        ("NHITS_ql0.1 NHITS_ql0.9", [0.1, 0.9]),
        ("TimeGPT-q-10 TimeGPT-q-90", [0.1, 0.9]),
        ("ETS ETS-lo-99.5 ETS-hi-80", [0.5, 0.0025, 0.9]),
        ("q1 q2 q3", []),
        ("p0 p5 p9", []),
        ("prop10 prop90", []),
    ],
)
def test_the_levels_that_headers_give(headers, levels):
    assert [level for group in level_columns(headers.split()) for level in group.levels.values()] == levels


def test_a_file_for_each_model_is_joined_by_id_and_scored():
    order = np.random.default_rng(0).permutation(len(Y))
    for name, values in MODELS.items():
        rows = EVERY_ROW if name == "ets" else order
        write(
            f"oof/oof_{name}.csv", wide(values[:, ::-1], Q[::-1], rows, id=EVERY_ROW, fold=WEEK % 4, target=Y)
        )
        write(f"oof/test_{name}.csv", wide(values, Q, range(5), id=range(900, 905)))
    oof = check("oof")
    assert oof["scores"] == pytest.approx({name: loss(values) for name, values in MODELS.items()})
    assert (oof["folds"], oof["time_ordered"]) == (4, False)


def test_a_model_may_come_as_a_file_for_each_fold():
    for name, values in MODELS.items():
        for fold, rows in enumerate(np.split(np.arange(len(Y)), 3)):
            write(f"oof/{name}_fold{fold}.csv", wide(values, Q, rows, id=EVERY_ROW))
    write("oof/train.csv", [{"id": row, "q25": 1, "q75": 2, "target": Y[row]} for row in reversed(EVERY_ROW)])
    check("oof")


def test_one_table_has_several_models_side_by_side_or_one_below_another():
    headers = [f"{name}_{level}" for name in MODELS for level in Q]
    write("wide.csv", wide(np.hstack(list(MODELS.values())), headers, y_true=Y))
    write(
        "tall.csv",
        [line for name, values in MODELS.items() for line in wide(values, Q, model=[name] * len(Y), y=Y)],
    )
    lines = [
        {"model": name, "id": row, "quantile_level": level, "predicted": values[row, at], "observed": Y[row]}
        for name, values in MODELS.items()
        for row in EVERY_ROW
        for at, level in enumerate(LEVELS)
    ]
    write("long.csv", lines)
    for path in ("wide.csv", "tall.csv", "long.csv"):
        check(path)


def test_autogluon_forecasts_with_their_training_table():
    rows = [row for row in EVERY_ROW if ROWS[row][2] == 0]
    keys = {
        "item_id": [PLACES[place] for _, place, _ in ROWS],
        "timestamp": [f"{DATES[week]} 00:00:00" for week in WEEK],
    }
    for name, values in MODELS.items():
        write(f"oof/{name}.csv", wide(values, list(map(str, LEVELS)), rows, **keys, mean=values[:, 2]))
    write(
        "train.csv",
        [{"item_id": PLACES[p], "timestamp": DATES[w], "target": y} for (w, p), y in np.ndenumerate(TRUTH)],
    )
    assert (
        check("oof", {name: values[rows] for name, values in MODELS.items()}, Y[rows], labels="train.csv")[
            "rounds"
        ]
        == 12
    )


def test_a_backtest_in_any_format_beside_its_future():
    write("a/cv.csv", backtest_lines(), delimiter=";")
    write("a/forecast.csv", backtest_lines(rows=range(12), labels=None))
    assert check("a")["skipped"] == {"forecast.csv": "forecasts of the future"}
    Path("cv.csv.gz").write_bytes(gzip.compress(Path("a/cv.csv").read_bytes()))
    pq.write_table(pa.Table.from_pylist(backtest_lines()), "cv.parquet")
    for path in ("cv.csv.gz", "cv.parquet"):
        assert check(path)["columns"]["time"] == "cutoff"
    points = cs.oof("cv.parquet", task="regression", dry_run=True).manifest["oof"]
    assert (points["task"], points["models"]) == ("regression", list(MODELS))


@pytest.mark.parametrize(("labels", "is_scored"), [(Y + 1, True), (0 * Y, False)])
def test_a_future_whose_labels_are_placeholders_is_not_scored(corestack, labels, is_scored):
    write("cv.csv", backtest_lines())
    write(
        "future.csv",
        [line | {"unique_id": f"new {line['unique_id']}"} for line in backtest_lines(labels=labels)],
    )
    assert ("Scored on the test" in corestack("run", "cv.csv", "--test", "future.csv").out) == is_scored


def test_arrays_need_their_levels():
    save_models("oof", MODELS)
    np.save("y.npy", Y)
    refused("rise in nearly every row.*--quantiles", "oof", labels="y.npy")
    check("oof", labels="y.npy", quantiles=LEVELS)
    np.savez("all.npz", y=Y, **MODELS)
    check("all.npz", quantiles="0.95,0.75,0.5,0.25,0.05")
    refused("no array of rows with a column for each of 2 levels", "oof", labels="y.npy", quantiles="0.1,0.9")
    refused("distinct levels within 0 and 1", "oof", quantiles="5,50,95")
    np.save("oof/gbm.npy", np.random.default_rng(0).permutation(MODELS["gbm"]))
    refused("'gbm'.*another order", "oof", labels="y.npy", quantiles=LEVELS)
    np.save("oof/gbm.npy", MODELS["gbm"][1:])
    refused("no ids join them", "oof", labels="y.npy", quantiles=LEVELS)


@pytest.mark.parametrize("headers", [["q25", "q50", "q75"], ["ridge_0.1", "ridge_0.5", "ridge_0.9"]])
def test_columns_that_only_look_like_levels_are_not(headers):
    points = np.column_stack([values[:, 2] for values in MODELS.values()])
    write("oof.csv", wide(points, [*headers, "pred"], y=Y))
    assert cs.oof("oof.csv", dry_run=True).manifest["oof"]["task"] == "regression"


def test_a_hub_as_teams_really_write_it():
    models = {name: values.copy() for name, values in MODELS.items()}
    models["gbm"][WEEK < 3] = models["naive"][::5] = np.nan
    write_hub(models, TRUTH[:-4])
    path = f"hub/model-output/theta/{DATES[4]}-theta.csv"
    lines = [
        line | {"location": line["location"].lstrip("0"), "horizon": line["horizon"] + ".0"}
        for line in read(path)
    ]
    lines += [lines[0] | {"output_type": "pmf", "output_type_id": "large_increase"}]
    lines += [lines[0] | {"target": "peak flu", "horizon": "NA", "target_end_date": "NA"}]
    write(path, [dict(reversed(line.items())) for line in lines[::-1]], delimiter=";")
    path = Path(f"hub/model-output/naive/{DATES[5]}-naive.csv")
    options = pyarrow.csv.ConvertOptions(
        column_types={"location": pa.string(), "output_type_id": pa.float32()}
    )
    pq.write_table(pyarrow.csv.read_csv(path, convert_options=options), path.with_suffix(".parquet"))
    path.unlink()
    labels = np.where([week + ahead < len(TRUTH) - 4 for week, _, ahead in ROWS], Y, np.nan)
    oof = check("hub/model-output", models, labels, labels="hub/target-data/admissions.csv")
    assert oof["notes"] == [
        "Skipped the output types that are not quantiles: 'pmf'.",
        "Read the target 'wk inc flu', and skipped 'peak flu'. --hub-target chooses.",
        "There is no label yet for 24 rows, which are blended but not scored.",
    ]
    assert oof["remarks"]["gbm"] == "forecasts 108 of the rows"
    check("hub", models, labels)


def test_a_hub_target_is_chosen_and_gets_the_latest_version_of_its_own_truth():
    for name, values in MODELS.items():
        write(f"hub/{name}.csv", hub_lines(3 * values, EVERY_ROW) + hub_lines(values, EVERY_ROW, "rate"))
    lines = [
        {
            "as_of": version,
            "target_end_date": DATES[w],
            "target": target,
            "location": PLACES[p],
            "observation": y * factor,
        }
        for version, target, factor in (
            ("2030-09-01", "rate", 1),
            ("2030-08-01", "rate", 0.9),
            ("2030-09-01", "wk inc flu", 3),
        )
        for (w, p), y in np.ndenumerate(TRUTH)
    ]
    write("truth.csv", lines)
    check("hub", labels="truth.csv", hub_target="rate")
    refused("targets are 'wk inc flu', 'rate'", "hub", labels="truth.csv", hub_target="deaths")


def test_a_forecast_that_lacks_a_level_is_missing_and_one_that_crosses_is_sorted():
    saved = MODELS | {
        "gbm": MODELS["gbm"][:, [0, 2, 1, 3, 4]],
        "naive": np.where(np.eye(len(Y), 5), np.nan, MODELS["naive"]),
    }
    write("cv.csv", backtest_lines(saved))
    oof = check(
        "cv.csv", MODELS | {"naive": np.where(np.arange(len(Y))[:, None] < 5, np.nan, MODELS["naive"])}
    )
    assert oof["notes"] == ["5 forecasts of 'naive' lack some level, and count as missing."]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda lines: lines + lines[:1], "level 0.05 twice for reference_date"),
        (
            lambda lines: [line | {"output_type_id": 100 * line["output_type_id"]} for line in lines],
            "no level between",
        ),
        (lambda lines: [lines[0] | {"value": "oops"}, *lines[1:]], "row 1 has 'oops'"),
        (
            lambda lines: [line | {"location": "x" + line["location"]} for line in lines],
            "No other model forecasts any row",
        ),
        (
            lambda lines: [line | {"output_type_id": line["output_type_id"] / 3} for line in lines],
            "share too few",
        ),
        (
            lambda lines: [{k: v for k, v in line.items() if k != "reference_date"} for line in lines],
            "which b.csv lacks",
        ),
    ],
)
def test_a_fault_in_a_long_table_is_named(change, message):
    write("a.csv", hub_lines(MODELS["ets"], EVERY_ROW))
    write("b.csv", change(hub_lines(MODELS["gbm"], EVERY_ROW)))
    write_truth(TRUTH, "truth.csv")
    refused(message, ["a.csv", "b.csv"], labels="truth.csv")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda line: line | {"date": line["date"].replace("-", "/")},
            "No row of truth.csv is one that was forecast",
        ),
        (lambda line: {"state" if k == "location" else k: v for k, v in line.items()}, "several labels for"),
        (lambda line: {"week" if k == "date" else k: v for k, v in line.items()}, "shares only 'location'"),
        (
            lambda line: {"cases" if k == "value" else k: v for k, v in line.items()},
            "could be 'cases', 'rate'",
        ),
        (lambda line: line | {"value": line["rate"]}, "other units than the labels"),
    ],
)
def test_labels_that_do_not_fit_are_refused(change, message):
    for name, values in MODELS.items():
        write(f"hub/{name}.csv", hub_lines(values, EVERY_ROW))
    write_truth(TRUTH, "truth.csv")
    write("truth.csv", list(map(change, read("truth.csv"))))
    refused(message, "hub", labels="truth.csv")


def test_a_resubmission_and_labels_at_odds_are_refused():
    write("oof/a.csv", backtest_lines({"ets": MODELS["ets"]}))
    write("oof/b.csv", backtest_lines({"gbm": MODELS["gbm"]}, labels=Y + (WEEK == 3)))
    refused("where another row or file has", "oof")
    write("oof/b.csv", backtest_lines({"ets": MODELS["gbm"]}))
    refused("'ets' forecasts unique_id '01', ds '1', cutoff '0' more than once", "oof")


@pytest.mark.parametrize(
    "options", [{"group_col": "unique_id"}, {"align": True}, {"positive": "1"}, {"on_missing": "drop-rows"}]
)
def test_options_that_cannot_apply_are_refused(options):
    write("cv.csv", backtest_lines())
    refused("does not apply", "cv.csv", **options)


QS = ["q05", "q25", "q50", "q75", "q95"]
_, PLACE, AHEAD = np.array(ROWS).T
SERIES, MADE, DUE = np.array(PLACES)[PLACE], DATES[WEEK], DATES[WEEK + AHEAD + 1]


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"cutoff": MADE, "ds": DUE}, {"time_col": "ds"}),
        ({"issue_time": MADE, "valid_time": DUE}, {}),
        ({"cutoff": MADE, "month": DUE}, {}),
        ({"id": EVERY_ROW, "cutoff": MADE, "ds": DUE}, {}),
        ({"origin": np.array(["JFK", "LHR", "SFO", "CDG"])[PLACE], "cutoff": MADE, "ds": DUE}, {}),
        ({"ds": DUE, "h": AHEAD + 1}, {}),
        ({"ds": DUE, "fold": WEEK}, {}),
    ],
)
def test_a_label_is_known_at_its_time_however_the_rounds_are_given(columns, options):
    for name, values in MODELS.items():
        write(f"oof/{name}.csv", wide(values, QS, series=SERIES, **columns, y=Y))
    pool = load_pool(open_store(cs.oof("oof", **options).output))
    np.testing.assert_array_equal(pool.folds, WEEK)
    np.testing.assert_array_equal(pool.known_from, np.minimum(WEEK + AHEAD + 1, WEEK.max() + 1))


def test_a_file_for_each_window_is_a_round():
    for name, values in MODELS.items():
        for week in range(4):
            lines = wide(values, QS, np.flatnonzero(week == WEEK), item_id=SERIES, timestamp=DUE, y=Y)
            write(f"oof/{name}_window{week}.csv", lines)
    early = WEEK < 4
    assert check("oof", {name: values[early] for name, values in MODELS.items()}, Y[early])["rounds"] == 4


def test_a_model_that_spells_its_ids_in_its_own_way_is_refused():
    for name, values in MODELS.items():
        horizon = AHEAD + (name == "gbm")
        write(f"oof/{name}.csv", wide(values, QS, series=SERIES, cutoff=MADE, ds=DUE, h=horizon, y=Y))
    refused("No other model forecasts any row of 'gbm'", "oof")


def test_features_that_are_quantiles_leave_a_regression():
    for name, values in MODELS.items():
        lags = [f"lag_{level}" for level in QS]
        write(f"oof/{name}.csv", wide(np.roll(values, 1, axis=0), lags, id=EVERY_ROW, y=Y, pred=values[:, 2]))
    assert cs.oof("oof").manifest["oof"]["task"] == "regression"


def test_levels_are_never_read_as_models_of_the_mean():
    for name, values in MODELS.items():
        write(
            f"columns/{name}.csv", wide(values[:, ::2], ["pred_5", "pred_50", "pred_95"], id=EVERY_ROW, y=Y)
        )
        for at, level in enumerate(QS):
            write(f"files/{name}_{level}.csv", wide(values[:, at : at + 1], ["pred"], id=EVERY_ROW, y=Y))
    for folder in ("columns", "files"):
        refused("rise in nearly every row", folder)


def test_a_row_that_no_array_forecasts_is_refused():
    gap = np.where(np.arange(len(Y)) == 3, np.nan, 1)[:, None]
    with pytest.raises(cs.InputError, match="No model has a whole forecast for 1 row, such as row 4"):
        cs.ensemble({name: gap * values for name, values in MODELS.items()}, Y, quantiles=LEVELS)


def test_a_short_backtest_does_not_condemn_the_blend():
    models = {"ets": MODELS["ets"], "poor": MODELS["naive"] + 60}
    write("oof/cv.csv", backtest_lines(models, np.flatnonzero(WEEK < 2)))
    report = cs.run("oof", trust="*").manifest["report"]
    assert report["gain"]["estimate"] < 0
    assert report["verdict"].startswith("Too few rounds to judge")
    assert report["recommendation"]["method"] == "blend"
