"""The promises of storage, kept by the real stages."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import xarray
import zarr

from corestack_cli.core import pool
from corestack_cli.storage.journal import Entries
from corestack_cli.storage.store import open_store
from tests.storage.builders import DAMAGE, run_stages, snapshot
from tests.support import run_corestack, save_job


@pytest.fixture(scope="module", autouse=True)
def small_blocks():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(pool, "_CHUNK_BYTES", 1000)
        yield


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    folder = tmp_path_factory.mktemp("job")
    save_job(folder)
    run_stages(folder, folder / "out", "--jobs", 1)
    return folder


@pytest.fixture
def out(job):
    shutil.copytree(job / "out", "out")
    return Path("out")


def test_threads_and_a_bucket_give_the_same_bytes(job, bucket):
    run_stages(job, bucket, "--jobs", 3, "--memory", "100GB")
    assert snapshot(bucket) == snapshot(job / "out")


def test_zarr_and_xarray_read_every_array_of_every_store(job):
    stores = [open_store(str(path)) for path in (job / "out").glob("*.zarr")]
    assert {store.kind for store in stores} == {"pool", "pruned", "fit", "blend", "predictions", "report"}
    for store in stores:
        group = zarr.open_group(store.address, mode="r")
        dataset = xarray.open_zarr(store.address, consolidated=False, chunks=None)
        assert set(group.array_keys()) == set(dataset.variables) == set(store.record.arrays)
        for name in store.record.arrays:
            np.testing.assert_array_equal(group[name][:], store.read(name))
            np.testing.assert_array_equal(dataset[name].values, store.read(name))


READERS_OF_THE_POOL = [
    ("prune", "out/preds.zarr", "--force"),
    ("fit", "out/preds.pruned.zarr", "--force"),
    ("predict", "out/preds.blend.zarr", "out/preds.zarr"),
    ("predict", "out/preds.blend.zarr", "--oof"),
    ("report", "out/preds.blend.zarr", "--force"),
]


@pytest.mark.parametrize("damage", DAMAGE)
def test_every_stage_refuses_a_damaged_pool_and_oof_mends_it(job, out, damage):
    DAMAGE[damage]("out/preds.zarr/predictions/c/0/2/0")
    for command in READERS_OF_THE_POOL:
        assert "preds.zarr is damaged: the chunk predictions/c/0/2/0" in run_corestack(*command, status=2).err
    run_corestack("oof", job / "oof", "--labels", job / "labels.npy", "-o", "out/preds.zarr")
    assert snapshot(out) == snapshot(job / "out")


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize(("store", "stage"), [("pruned", "fit"), ("fit", "blend"), ("blend", "report")])
def test_every_stage_refuses_a_damaged_input(out, damage, store, stage):
    DAMAGE[damage](f"out/preds.{store}.zarr/state/c/0")
    error = run_corestack(stage, f"out/preds.{store}.zarr", "--force", status=2).err
    assert f"preds.{store}.zarr is damaged: the chunk state/c/0" in error


def test_every_stage_refuses_a_changed_pool(out):
    save_job(seed=1)
    run_corestack("oof", "oof", "--labels", "labels.npy", "-o", "out/preds.zarr")
    for store, stage in [("pruned", "fit"), ("fit", "blend"), ("blend", "report")]:
        assert "preds.zarr has changed since" in run_corestack(stage, f"out/preds.{store}.zarr", status=2).err


def test_a_blend_needs_no_pool(job, out):
    shutil.rmtree("out/preds.zarr")
    assert run_corestack("blend", "out/preds.fit.zarr", "--json").json["up_to_date"]
    assert "preds.zarr (missing)" in run_corestack("info", "out/preds.blend.zarr", "--verify").out


def test_info_describes_every_store(job):
    for path in (job / "out").glob("*.zarr"):
        assert "m0, m1, m2, m3" in run_corestack("info", path, "--verify").out


@pytest.mark.parametrize("output", ["preds.zarr", "blended.csv", "blended.zarr"])
def test_ctrl_c_is_quiet_and_only_unfinished_blocks_are_redone(job, out, monkeypatch, output):
    oof = ("oof", job / "oof", "--labels", job / "labels.npy")
    command = oof if output == "preds.zarr" else ("predict", "out/preds.blend.zarr", job / "test")
    computed, add = [], Entries.add

    def add_until_ctrl_c(entries, index, value):
        add(entries, index, value)
        computed.append(index)
        if computed == [0, 1]:
            # Not the signal itself, which a background job ignores.
            raise KeyboardInterrupt

    monkeypatch.setattr(Entries, "add", add_until_ctrl_c)
    assert "Traceback" not in run_corestack(*command, "-o", out / output, "--force", status=130).err
    assert snapshot(job / "out").items() <= snapshot(out).items()
    assert "resuming, with 2 of" in run_corestack(*command, "-o", out / output, "--force").err
    assert computed == ([0, 1, 2, 3] if command is oof else [0, 1, 2])
    assert snapshot(out) == snapshot(job / "out")


@pytest.mark.parametrize(
    "command",
    [*READERS_OF_THE_POOL, ("blend", "out/preds.fit.zarr", "--force")],
    ids=lambda command: command[0],
)
def test_too_little_memory_is_refused_with_what_is_needed(job, out, command):
    assert "Give --memory" in run_corestack(*command, "--memory", "10MB", status=2).err
    assert snapshot(out) == snapshot(job / "out")
