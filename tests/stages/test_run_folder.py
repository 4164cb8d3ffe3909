"""The folder of a run holds one blend, with its own predictions, whatever fails."""

from contextvars import Context
from dataclasses import replace
from pathlib import Path

import pytest

from corestack_cli.pipeline import steps
from corestack_cli.stages import predict
from tests.stages.test_together import quickly  # noqa: F401 (a fixture)
from tests.storage.builders import snapshot
from tests.storage.conftest import bucket  # noqa: F401 (a fixture)
from tests.support import save_job

RUN = ("run", "oof", "--labels", "labels.npy")
TESTED = (*RUN, "--test", "test")
IMPOSSIBLE = ("--require", "rmse<0")


@pytest.fixture(autouse=True)
def job():
    save_job(task="regression", models=2, rows=60, test_rows=30)


def results(folder):
    """All that can be seen, but for what a failed gate is meant to change."""
    seen = snapshot(folder).items()
    return {name: data for name, data in seen if not name.startswith((".", "report.", "preds.report.yaml"))}


def forbid_fitting(monkeypatch):
    for step in ("prune", "fit", "blend"):
        monkeypatch.delattr(steps, step)


@pytest.mark.parametrize("backend", ["disk", "bucket"])
def test_a_failed_run_leaves_the_last_good_results(corestack, request, monkeypatch, backend):
    out = "out" if backend == "disk" else request.getfixturevalue("bucket")
    corestack(*TESTED, "-o", out)
    good = results(out)
    save_job(task="regression", models=2, rows=60, test_rows=30, seed=1)
    corestack(*TESTED, "-o", "undisturbed")
    corestack(*RUN, "--test", "labels.npy", "-o", out, status=2)
    assert results(out) == good

    forbid_fitting(monkeypatch)
    failed = corestack(*TESTED, "-o", out, *IMPOSSIBLE, "--markdown", "why.md", status=1)
    assert results(out) == good
    assert "Predictions:" not in failed.err
    assert "preds.report.yaml" not in snapshot(out)
    assert "fail" in Path("why.md").read_text("utf-8").lower()
    assert Path("why.md").stat().st_mtime < Path("labels.npy").stat().st_mtime

    passed = corestack(*TESTED, "-o", out, "--markdown", "why.md", "--json").json
    assert (passed["up_to_date"], passed["outputs"]["blend"]) == (False, f"{out}/preds.blend.zarr")
    assert snapshot(out) == snapshot("undisturbed")
    assert Path("why.md").stat().st_mtime >= Path("labels.npy").stat().st_mtime


def test_a_failed_first_run_leaves_only_its_report(corestack, monkeypatch):
    run = ("run", ".", "--labels", "labels.npy", "--test", "test")
    Path("test_labels.npy").unlink()
    corestack(*run, *IMPOSSIBLE, status=1)
    assert [path.name for path in Path("out").glob("[!.]*")] == ["report.html"]
    assert "failed" in corestack("predict", "out/preds.blend.zarr", "test", status=2).err
    # Nor is that report taken for a new input.
    forbid_fitting(monkeypatch)
    corestack(*run[:-2])
    assert not list(Path("out").glob(".*.work"))


def test_a_report_that_cannot_be_written_fails_the_run_but_hides_no_gate(corestack):
    unwritable = ("--markdown", "labels.npy/why.md")
    corestack(*TESTED, *unwritable, status=2)
    assert not Path("out/predictions.csv").exists()
    assert "why.md" in corestack(*TESTED, *unwritable, *IMPOSSIBLE, status=1).err


def test_predictions_go_with_their_blend(corestack):
    def predictions():
        return sorted(path.name for path in Path("out").glob("*predictions*"))

    corestack(*TESTED)
    for name in ("predictions.parquet", "predictions.zarr", "submission.csv"):
        corestack("predict", "out/preds.blend.zarr", "test", "-o", f"out/{name}")
    Path("out/predictions.npy").write_text("mine")
    before = predictions()
    corestack(*RUN)
    assert predictions() == before
    # The run itself then finds its blend up to date.
    corestack("blend", "out/preds.fit.zarr", "--method", "uniform")
    assert "Removed out/predictions.csv" in corestack(*RUN, "--method", "uniform").err
    assert predictions() == ["predictions.npy"]
    assert Path("out/submission.csv").exists()


def test_edited_predictions_are_neither_removed_nor_left_beside_another_blend(corestack):
    corestack(*TESTED)
    Path("out/predictions.csv").write_text("clipped by hand")
    before = results("out")
    corestack(*RUN)
    assert "from an earlier blend" in corestack(*RUN, "--method", "uniform", status=2).err
    assert results("out") == before


def test_new_predictions_keep_the_link_and_the_permissions_of_the_old(corestack):
    Path("out").mkdir()
    Path("served.csv").touch(0o600)
    Path("out/predictions.csv").symlink_to("../served.csv")
    corestack(*TESTED)
    first = Path("served.csv").read_text()
    corestack(*TESTED, "--method", "uniform")
    assert Path("out/predictions.csv").read_text() == Path("served.csv").read_text() != first
    assert Path("served.csv").stat().st_mode & 0o777 == 0o600


def test_a_second_run_into_the_folder_is_refused(corestack, monkeypatch):
    fit, rivals = steps.fit, []

    def with_a_rival(*arguments):
        rivals.append(Context().run(corestack, *RUN, "--seed", "1", status=2))
        return fit(*arguments)

    monkeypatch.setattr(steps, "fit", with_a_rival)
    corestack(*RUN)
    assert "Another corestack is writing out" in rivals[0].err


def test_no_gate_is_judged_out_of_fold_because_the_test_labels_are_unusable(corestack, monkeypatch):
    def faulty(*arguments, run=predict.run):
        result = run(*arguments)
        section = result.manifest["predict"] | {"label_fault": "Row 3 is blank."}
        return replace(result, manifest=result.manifest | {"predict": section})

    monkeypatch.setattr(predict, "run", faulty)
    assert "out of fold. Row 3 is blank." in corestack(*TESTED, "-o", "old").err
    for gate in (("--require", "rmse>0"), ("--against", "old/preds.blend.zarr")):
        assert "Row 3 is blank." in corestack(*TESTED, *gate, status=2).err
