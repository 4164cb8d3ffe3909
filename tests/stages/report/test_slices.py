"""The report's slices, and its sets and intervals."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import root_mean_squared_error

import corestack_cli as cs

REGIONS = np.array(["north", "south", "<b>west", ""])


def write(folder, rows, seed):
    """`local` is the worst model on the whole, and all but exact in the small region."""
    rng = np.random.default_rng(seed)
    region, y = rng.choice(REGIONS, rows, p=[0.5, 0.42, 0.075, 0.005]), 3 * rng.normal(size=rows)
    noises = {"a": 0.8, "b": 0.9, "local": np.where(region == "<b>west", 0.05, 2)}
    table = pd.DataFrame(
        {"id": np.arange(rows) + seed * 10_000, "region": region, "month": rng.integers(1, 4, rows)}
    )
    Path(folder).mkdir()
    for name, noise in noises.items():
        table[["id"]].assign(pred=y + noise * rng.normal(size=rows)).to_csv(
            f"{folder}/{name}.csv", index=False
        )
    table.assign(target=y).to_csv(f"{folder}_labels.csv", index=False)
    return table.assign(target=y)


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("slices"))
        table, test = write("oof", 1000, 0), write("test", 900, 1)
        result = cs.run("oof", labels="oof_labels.csv", slice_col=["region", "month"], nested=False)
    return folder, table, test, result.manifest["report"]


def test_each_slice_has_the_score_of_its_own_rows(job, monkeypatch):
    folder, table, _, report = job
    monkeypatch.chdir(folder)
    table = table.assign(
        blend=pd.read_csv(cs.predict("out/preds.blend.zarr", output="held.csv", oof=True))["target"]
    )
    slices = {(own["column"], own["value"]): own for own in report["out_of_fold"]["slices"]}
    assert len(slices) == 7
    for (column, value), own in slices.items():
        rows = table[table[column].astype(str) == value]
        assert own["items"] == len(rows)
        assert own["score"] == pytest.approx(root_mean_squared_error(rows["target"], rows["blend"]))
        assert (own["interval"] is None) == (len(rows) < 10)
    low, high = slices["region", "north"]["interval"]
    # The standard error of an RMSE of n normal errors is the RMSE over √(2 n).
    error = slices["region", "north"]["score"] / (2 * slices["region", "north"]["items"]) ** 0.5
    assert high - low == pytest.approx(2 * 1.96 * error, rel=0.2)
    behind = [
        (key, own["model"])
        for key, own in slices.items()
        if own["gain"] and own["gain"]["finding"] == "worse"
    ]
    assert behind == [(("region", "<b>west"), "local")]
    assert "region &lt;b&gt;west (local)" in Path("out/report.html").read_text()


def test_slices_change_no_fit(job, monkeypatch):
    folder, _, _, report = job
    monkeypatch.chdir(folder)
    plain = cs.run("oof", "plain", labels="oof_labels.csv", nested=False).manifest["report"]
    assert plain["methods"] == report["methods"]
    with pytest.raises(cs.InputError, match="--slice-col"):
        cs.report("plain/preds.blend.zarr", nested=False, require="worst_slice<1")


def test_a_gate_tests_the_worst_slice_on_the_test_rows_that_have_slices(job, monkeypatch, corestack):
    folder, _, test, _ = job
    monkeypatch.chdir(folder)
    corestack("oof", "test", "--labels", "test_labels.csv", "--slice-col", "region", "-o", "test.zarr")
    test = test.assign(blend=pd.read_csv(cs.predict("out/preds.blend.zarr", "test", "new.csv"))["target"])
    scores = test[test["region"] != ""].groupby("region")[["target", "blend"]]
    worst = max(root_mean_squared_error(rows["target"], rows["blend"]) for _, rows in scores)
    report = ("report", "out/preds.blend.zarr", "--test", "test.zarr", "-o", "tested.zarr", "--require")
    assert "on test" in corestack(*report, f"worst_slice<{worst + 1e-6}").out
    corestack(*report, f"worst_slice<{worst - 1e-6}", status=1)
    assert "<b>west" in corestack(*report, "slices_behind<1", status=1).err
    assert "<b>west" in corestack(*report, "worst_slice_gain>0", status=1).err

    covered = {own["level"]: own for own in corestack(*report, "rmse<9", "--json").json["covered"]}
    ends = pd.read_csv(cs.predict("out/preds.blend.zarr", "test", "ends.csv", coverage=0.9))
    assert covered[0.9]["coverage"] == pytest.approx(
        test["target"].between(ends["lower"], ends["upper"]).mean()
    )
    assert covered[0.9]["size"] == pytest.approx((ends["upper"] - ends["lower"]).mean())


def test_a_gate_on_slices_is_never_judged_on_other_rows_than_those_given(job, monkeypatch):
    monkeypatch.chdir(job[0])
    plain = cs.oof("test", "plain_test.zarr", labels="test_labels.csv")
    with pytest.raises(cs.InputError, match="none on plain_test"):
        cs.report("out/preds.blend.zarr", "unsliced.zarr", test=plain, require="worst_slice<9")


def test_a_column_that_cannot_be_sliced_by_is_refused(job, monkeypatch, corestack):
    monkeypatch.chdir(job[0])
    gather = ("oof", "oof", "--labels", "oof_labels.csv", "-o", "refused.zarr", "--slice-col")
    assert "more than 100 values" in corestack(*gather, "id", status=2).err
    assert "'region'" in corestack(*gather, "regoin", status=2).err
