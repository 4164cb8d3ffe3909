"""Running again does only what has changed, and gives the same bytes."""

import os
import shutil
import subprocess
import time
from contextlib import chdir
from pathlib import Path

import numpy as np
import pytest

from corestack_cli.pipeline import steps
from tests.support import SAMPLES, read_manifest, run_corestack, save_job

RUN = ["run", "oof", "--labels", "labels.npy", "--test", "test", "-o", "out"]


def contents(folder):
    files = [path for path in Path(folder).rglob("*") if path.is_file() and not path.name.endswith("lock")]
    return {path.relative_to(folder): path.read_bytes() for path in files}


def recomputed(finished):
    stages = finished.out.partition("\n\n")[0].splitlines()
    return [line.split()[0] for line in stages if line[0] != " " and "up to date" not in line]


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    with chdir(folder := tmp_path_factory.mktemp("first")):
        save_job()
        assert len(recomputed(run_corestack(*RUN, "--jobs", "1"))) == 6
    return folder


@pytest.fixture
def has_run(first_run, tmp_path):
    """The test's folder holds a job and its run."""
    shutil.copytree(first_run, tmp_path, dirs_exist_ok=True)


def test_a_second_run_computes_nothing(corestack, has_run, monkeypatch):
    for step in ("prune", "fit", "blend"):
        monkeypatch.delattr(steps, step)
    again = corestack(*RUN)
    assert (recomputed(again), again.out.count("up to date")) == ([], 6)


def test_a_change_recomputes_what_follows_it(corestack, has_run):
    assert recomputed(corestack(*RUN, "--method", "uniform")) == ["blend", "predict", "report"]
    np.save("test/m0.npy", np.load("test/m0.npy").astype(np.float16))
    assert recomputed(corestack(*RUN, "--method", "uniform")) == ["predict"]
    np.save("oof/m0.npy", np.load("oof/m0.npy").astype(np.float16))
    assert len(recomputed(corestack(*RUN, "--method", "uniform"))) == 6


@pytest.mark.parametrize("recipe", [[], ["--recipe", "paper"]], ids=["auto", "paper"])
def test_a_forced_run_elsewhere_on_other_threads_gives_the_same_bytes(
    corestack, has_run, monkeypatch, recipe
):
    corestack(*RUN, *recipe, "--jobs", "1")
    first = contents("out")
    shutil.copytree(".", "there")
    monkeypatch.chdir("there")
    assert len(recomputed(corestack(*RUN, *recipe, "--force", "--jobs", "3"))) == 6
    assert contents("out") == first


def test_the_order_of_the_files_changes_nothing(corestack, has_run):
    files = sorted(Path("oof").iterdir(), reverse=True)
    corestack("run", *files, "--labels", "labels.npy", "--test", "test", "-o", "reversed")
    assert Path("reversed/predictions.csv").read_bytes() == Path("out/predictions.csv").read_bytes()


def test_a_changed_pool_is_not_fitted_on_with_a_stale_selection(corestack, has_run):
    Path("oof/m3.npy").unlink()
    corestack("oof", "oof", "--labels", "labels.npy", "-o", "out/preds.zarr")
    for stage, store in [("fit", "pruned"), ("blend", "fit"), ("report", "blend")]:
        assert "has changed" in corestack(stage, f"out/preds.{store}.zarr", status=2).err
    corestack("predict", "out/preds.blend.zarr", "test", "-o", "still.npy")


def test_a_moved_folder_still_works(corestack, has_run):
    Path("out").rename("moved")
    assert corestack("fit", "moved/preds.pruned.zarr", "--json").json["up_to_date"]
    corestack("report", "moved/preds.blend.zarr", "--force")


def test_like_repeats_a_manifest_on_a_new_dump(corestack):
    save_job("old")
    save_job("new", seed=1)
    settings = [
        "--recipe",
        "prototype",
        "--tau",
        "0.97",
        "--drop",
        "m1",
        "--method",
        "uniform",
        "--seed",
        "4",
    ]
    corestack("run", "old/oof", "--labels", "old/labels.npy", "-o", "old/out", *settings)
    corestack("run", "new/oof", "--labels", "new/labels.npy", "-o", "typed", *settings)
    corestack("oof", "new/oof", "--labels", "new/labels.npy", "-o", "new.zarr")
    corestack("run", "new.zarr", "--like", "old/out/preds.blend.yaml", "-o", "alike")
    alike, typed = (read_manifest(f"{folder}/preds.blend.yaml") for folder in ("alike", "typed"))
    assert all(alike[stage] == typed[stage] for stage in ("prune", "fit", "blend"))

    corestack("run", "new.zarr", "--like", "old/out/preds.blend.yaml", "--tau", "0.5", "-o", "alike")
    prune = read_manifest("alike/preds.blend.yaml")["prune"]
    assert (prune["tau"], prune["recipe"]) == (0.5, "prototype")


@pytest.mark.skipif(shutil.which("make") is None, reason="needs make")
def test_the_example_makefile_rebuilds_only_what_is_stale(corestack, tmp_path):
    shutil.copytree(SAMPLES / "binary", tmp_path / "binary")
    shutil.copy(SAMPLES / "Makefile", tmp_path)

    def make():
        """Make chooses the commands, and they run in this process, which spares their start-up."""
        printed = subprocess.check_output(
            ["make", "TASK=binary", "CORESTACK=corestack", "--dry-run"], text=True
        )
        commands = [line.split()[1:] for line in printed.splitlines() if line.startswith("corestack ")]
        for command in commands:
            corestack(*command)
        return [command[0] for command in commands]

    assert make() == ["oof", "prune", "fit", "blend", "predict", "report"]
    assert make() == []
    os.utime(next((tmp_path / "binary/test").iterdir()), (time.time(), time.time()))
    assert make() == ["predict"]
    assert make() == []
    (tmp_path / "out/binary/preds.blend.yaml").unlink()
    assert make() == ["blend", "predict", "report"]
    assert make() == []
