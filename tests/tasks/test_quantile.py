"""Quantile forecasts, from the files to the report."""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

import corestack_cli as cs
from tests.forecasters import (
    DATES,
    EVERY_ROW,
    LEVELS,
    MODELS,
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

BLEND = "out/preds.blend.zarr"
WITH_GAPS = MODELS | {
    "gbm": np.where(WEEK[:, None] < 4, np.nan, MODELS["gbm"]),
    "naive": np.where(WEEK[:, None] % 3 == 0, np.nan, MODELS["naive"]),
}


def held_out(blend=BLEND):
    cs.predict(blend, output="held_out.npy", oof=True)
    return np.load("held_out.npy")


def fitted(sources, **options):
    return cs.blend(cs.fit(cs.prune(cs.oof(sources, **options))))


def test_a_hub_goes_to_a_report_that_agrees_with_its_forecasts(corestack):
    write_hub(WITH_GAPS, TRUTH[:-3])
    options = ["--labels", "hub/target-data/admissions.csv", "--markdown", "report.md", "--json"]
    done = corestack("run", "hub/model-output", *options).json
    report, known = done["report"], np.array([week + ahead < len(TRUTH) - 3 for week, _, ahead in ROWS])
    blended, median = held_out()[known], np.nanmedian(list(WITH_GAPS.values()), axis=0)[known]
    assert report["items"] == known.sum() < len(Y)
    assert report["methods"]["median"]["pinball"] == pytest.approx(loss(median, Y[known]))
    assert report["methods"]["blend"]["pinball"] == pytest.approx(loss(blended, Y[known]))
    assert report["methods"]["blend"]["wis"] == pytest.approx(2 * done["blend"]["score"])
    assert loss(blended, Y[known]) < loss(median, Y[known])
    assert report["out_of_fold"]["units"] == 10

    inside = (blended[:, [1, 0]] <= Y[known, None]) & (Y[known, None] <= blended[:, [3, 4]])
    assert report["coverage"]["intervals"] == [0.5, 0.9]
    assert report["methods"]["blend"]["coverage_gap"] == pytest.approx(
        np.abs(inside.mean(axis=0) - [0.5, 0.9]).mean()
    )
    for ahead, shares in report["coverage"]["by_horizon"].items():
        assert shares == pytest.approx(inside[np.array(ROWS)[known, 2] == int(ahead)].mean(axis=0))
    assert list(report["coverage"]["by_horizon"]) == ["0", "1", "2"]
    assert "the 90% interval held" in Path("out/report.html").read_text()
    assert "### Coverage" in Path("report.md").read_text()


@pytest.mark.parametrize("week", [2, 7])
def test_a_round_is_fitted_only_on_what_was_known_by_then(week):
    write_hub(WITH_GAPS)
    before = held_out(fitted("hub"))
    write_truth(TRUTH + 15 * (np.arange(len(TRUTH)) >= week)[:, None], "hub/target-data/admissions.csv")
    after = held_out(fitted("hub"))
    assert (after[week >= WEEK] == before[week >= WEEK]).all()
    assert (after[week + 1 == WEEK] != before[week + 1 == WEEK]).any()


def test_a_new_round_comes_back_as_a_hub_file_whoever_takes_part(corestack):
    write_hub(WITH_GAPS)
    blend, rows = fitted("hub").output, np.flatnonzero(WEEK == 11)
    for name, own in (("ets", rows[:6]), ("gbm", rows), ("newcomer", rows)):
        write(f"new/{name}/{DATES[11]}-{name}.csv", hub_lines(MODELS.get(name, MODELS["naive"]), own))
    said = corestack("predict", blend, "new", "-o", "ensemble.csv").err
    assert "Skipped 'newcomer'" in said
    assert "No forecasts of 'theta', 'naive'" in said
    lines, expected = read("ensemble.csv"), read(f"new/gbm/{DATES[11]}-gbm.csv")
    assert [[*(line | {"value": 0}).items()] for line in lines] == [
        [*(line | {"value": 0}).items()] for line in expected
    ]
    values = np.array([line["value"] for line in lines], float).reshape(-1, 5)
    assert values[6:] == pytest.approx(MODELS["gbm"][rows[6:]])
    assert (np.diff(values) >= 0).all()
    corestack("predict", blend, "new", "-o", "ensemble.parquet")
    assert pq.read_table("ensemble.parquet")["value"].to_numpy() == pytest.approx(values.ravel())
    write(f"new/ets/{DATES[11]}-ets.csv", hub_lines(MODELS["ets"] / 100, rows))
    assert "times the size of the other models'" in corestack("predict", blend, "new", status=2).err


def test_a_backtest_gives_the_future_in_its_own_layout_or_a_templates(corestack):
    write("cv.csv", backtest_lines(rows=range(132)))
    write("future.csv", backtest_lines(rows=range(143, 131, -1), labels=None))
    corestack("run", "cv.csv", "--test", "future.csv")
    lines = read("out/predictions.csv")
    assert list(lines[0]) == [
        "unique_id",
        "ds",
        "blend",
        "blend-lo-90",
        "blend-lo-50",
        "blend-hi-50",
        "blend-hi-90",
    ]
    values = cs.load(BLEND).predict({name: own[:131:-1] for name, own in MODELS.items()})
    assert np.array([list(line.values())[2:] for line in lines], float) == pytest.approx(
        values[:, [2, 0, 1, 3, 4]]
    )
    write(
        "sample.csv",
        [{"unique_id": line["unique_id"], "ds": line["ds"], "p95": 0, "p5": 0} for line in lines[::-1]],
    )
    corestack("predict", BLEND, "future.csv", "--template", "sample.csv", "-o", "filled.csv")
    assert [float(line["p5"]) for line in read("filled.csv")] == pytest.approx(values[::-1, 0])


def test_a_model_a_million_times_too_large_and_a_copy_do_no_harm():
    write("cv.csv", backtest_lines())
    plain = loss(held_out(fitted("cv.csv")))
    write("cv.csv", backtest_lines(MODELS | {"huge": 1e6 * MODELS["ets"], "twin": MODELS["naive"]}))
    blend = fitted("cv.csv")
    assert loss(held_out(blend)) == pytest.approx(plain, rel=0.005)
    assert blend.manifest["prune"]["dropped"] == {"twin": {"reason": "a copy of naive"}}


def test_the_order_of_the_rows_changes_no_forecast():
    order = np.random.default_rng(0).permutation(len(Y))
    write("cv.csv", backtest_lines())
    plain = held_out(fitted("cv.csv"))
    write("cv.csv", backtest_lines(rows=order))
    assert (held_out(fitted("cv.csv")) == plain[order]).all()


def test_weights_gates_like_and_against(corestack):
    weights = 1 + np.arange(len(Y)) % 4
    write("cv.csv", [line | {"w": own} for line, own in zip(backtest_lines(), weights, strict=True)])
    report = corestack("run", "cv.csv", "--weight-col", "w", "--require", "wis<=20", "--json").json["report"]
    assert report["methods"]["blend"]["pinball"] == pytest.approx(loss(held_out(), weights=weights))
    again = corestack(
        "run", "cv.csv", "--like", "out/preds.blend.yaml", "--against", BLEND, "-o", "again", "--json"
    ).json
    assert (
        again["report"]["against"]["new"]
        == again["report"]["against"]["old"]
        == report["methods"]["blend"]["pinball"]
    )
    assert (
        "coverage_gap <= 0.001"
        in corestack("report", BLEND, "--require", "coverage_gap<=0.001", status=1).out
    )


def test_later_rounds_serve_as_a_test_pool():
    write("early.csv", backtest_lines(rows=range(96)))
    write("late.csv", backtest_lines({name: MODELS[name] for name in ("gbm", "naive")}, range(96, 144)))
    blend = fitted("early.csv")
    expected = loss(cs.load(blend).predict({name: MODELS[name][96:] for name in ("gbm", "naive")}), Y[96:])
    for test in ("late.csv", cs.oof("late.csv", "late.zarr")):
        assert cs.report(blend, test=test).manifest["report"]["methods"]["blend"]["pinball"] == pytest.approx(
            expected
        )


def test_a_limit_keeps_models_that_forecast_every_row_and_is_nested(corestack):
    halves = {
        "early": np.where(WEEK[:, None] < 6, MODELS["ets"], np.nan),
        "late": np.where(WEEK[:, None] < 6, np.nan, MODELS["gbm"]),
    }
    write("cv.csv", backtest_lines(halves | {"naive": MODELS["naive"]}))
    done = corestack("run", "cv.csv", "--max-models", 1, "--json").json
    assert (done["prune"]["retained"], done["report"]["basis"]) == (["naive"], "nested")
    refusal = corestack("prune", "out/preds.zarr", "--drop", "naive", "--max-models", 1, status=2).err
    assert "72 rows would have no forecast" in refusal


def test_one_round_is_not_fitted_on_itself(corestack):
    write("cv.csv", [line | {"cutoff": 0, "unique_id": row} for row, line in enumerate(backtest_lines())])
    corestack("run", "cv.csv")
    before = held_out()
    write("cv.csv", [line | {"y": float(line["y"]) + 9} for line in read("cv.csv")])
    corestack("run", "cv.csv")
    assert (held_out() == before).all()


def test_independent_rows_get_a_stacker_that_is_held_out_by_group(corestack):
    narrow = {name: (values + 3 * values[:, 2:3]) / 4 for name, values in MODELS.items()}
    save_models("oof", narrow)
    write("train.csv", [{"patient": row // 4, "y": Y[row]} for row in EVERY_ROW])
    options = [
        "--labels",
        "train.csv",
        "--quantiles",
        ",".join(map(str, LEVELS)),
        "--group-col",
        "patient",
        "--json",
    ]
    done = corestack("run", "oof", *options).json
    assert done["blend"]["weights"]["stacker"] > 0.5
    assert done["blend"]["score"] == pytest.approx(loss(held_out()))
    assert done["report"]["comparisons"]["median"]["estimate"] > 0
    assert done["report"]["out_of_fold"]["units"] == 36
    in_memory = cs.ensemble(narrow, Y, quantiles=LEVELS, groups=np.arange(len(Y)) // 4)
    assert in_memory.predict(narrow) == pytest.approx(cs.load(BLEND).predict(narrow))
    assert in_memory.predict({name: values[:1] for name, values in narrow.items()}) == pytest.approx(
        in_memory.predict(narrow)[:1]
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--metric", "rmse"], "read point forecasts with --task regression"),
        (["--recipe", "paper"], "--recipe does not apply to quantile"),
        (["--tau", "0.9"], "--tau does not apply to quantile"),
        (["--method", "laplace"], "does not apply to quantile"),
        (["--ablation"], "--ablation does not apply to quantile"),
        (["--test", "cv.csv", "--uncertainty"], "--uncertainty does not apply to quantile"),
        (["--require", "rmse<1"], "does not measure rmse"),
    ],
)
def test_what_quantiles_lack_is_refused(corestack, options, message):
    write("cv.csv", backtest_lines())
    assert message in corestack("run", "cv.csv", *options, status=2).err
