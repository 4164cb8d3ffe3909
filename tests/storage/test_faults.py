"""Kills, interrupts, full disks and rivals."""

import errno
import os
import signal
import time
from contextvars import Context
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from corestack_cli.core.errors import InputError
from corestack_cli.storage import lease
from corestack_cli.storage.backend import backend_of
from corestack_cli.storage.files import produce_file
from corestack_cli.storage.store import open_store
from tests.storage.builders import DAMAGE, BlockRecorder, make_pool, read_predictions, snapshot, values
from tests.storage.kills import in_a_child, needs_fork, remains_of_kills


def which_pool(address):
    """The seed of the whole pool that is there, or `None` if it does not open."""
    try:
        seed = open_store(address).manifest["oof"]["seed"]
    except InputError:
        return None
    np.testing.assert_array_equal(read_predictions(address), values(seed, rows=15))
    return seed


@needs_fork
@pytest.mark.parametrize("before", [None, 0], ids=["first run", "second run"])
def test_a_kill_at_every_step_of_a_commit(folder, before):
    make_pool(f"{folder}/undisturbed/p.zarr", seed=1, rows=15)
    undisturbed, found = snapshot(f"{folder}/undisturbed"), []
    if before is not None:
        make_pool(f"{folder}/out/p.zarr", seed=before, rows=15)
    for left in remains_of_kills(f"{folder}/out", lambda: make_pool(f"{folder}/out/p.zarr", seed=1, rows=15)):
        found.append(which_pool(f"{left}/p.zarr"))
        make_pool(f"{left}/p.zarr", seed=1, rows=15)
        assert snapshot(left) == undisturbed, left
    old, new = found.count(before), found.count(1)
    assert found == [before] * old + [1] * new
    assert min(old, new) > 5


@needs_fork
@pytest.mark.parametrize("kind", ["file", "folder"])
def test_a_kill_at_every_step_of_an_export(folder, kind):
    def export(parent, text):
        def build(path, journal):
            if kind == "folder":
                path.mkdir()
                path /= f"{text}.png"
            path.write_text(text)
            return {"text": text}

        return produce_file(f"{parent}/out", text, build, force=False)[0]

    export(f"{folder}/undisturbed", "new")
    export(f"{folder}/out", "old")
    remains = remains_of_kills(f"{folder}/out", lambda: export(f"{folder}/out", "new"))
    for left in remains:
        if kind == "file":
            assert snapshot(left)["out"] in (b"old", b"new")
        assert export(left, "new") == {"text": "new"}
        assert snapshot(left) == snapshot(f"{folder}/undisturbed"), left
    assert len(remains) >= 3


@needs_fork
def test_a_lock_on_a_disk_ends_with_its_process(tmp_path):
    def run():
        make_pool(tmp_path / "p.zarr", survey=lambda _: os.kill(os.getpid(), signal.SIGKILL))

    assert in_a_child(run) == -signal.SIGKILL
    make_pool(tmp_path / "p.zarr")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["p.yaml", "p.zarr"]


def interrupt(address, **options):
    with pytest.raises(KeyboardInterrupt):
        make_pool(address, survey=BlockRecorder(20, KeyboardInterrupt()), **options)


def test_an_interrupted_pool_resumes(folder):
    interrupt(f"{folder}/a/p.zarr")
    with pytest.raises(InputError, match="is unfinished"):
        open_store(f"{folder}/a/p.zarr")
    survey = BlockRecorder()
    make_pool(f"{folder}/a/p.zarr", survey=survey)
    make_pool(f"{folder}/b/p.zarr")
    assert survey.seen == [20]
    assert snapshot(f"{folder}/a") == snapshot(f"{folder}/b")


def test_the_work_of_other_inputs_is_not_resumed(folder):
    interrupt(f"{folder}/p.zarr")
    make_pool(f"{folder}/p.zarr", seed=1)
    np.testing.assert_array_equal(read_predictions(f"{folder}/p.zarr"), values(1))
    assert backend_of(folder).children(folder) == ["p.yaml", "p.zarr"]


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("lost", ["draft/predictions/c/1/0/0", "draft/labels/c/0", "journal/*/0"])
def test_a_block_that_did_not_reach_the_disk_is_redone(tmp_path, damage, lost):
    interrupt(tmp_path / "p.zarr")
    DAMAGE[damage](str(next(tmp_path.glob(f".p.zarr.work/*/{lost}"))))
    survey = BlockRecorder()
    make_pool(tmp_path / "p.zarr", survey=survey)
    assert survey.seen == [0, 20]
    np.testing.assert_array_equal(read_predictions(tmp_path / "p.zarr"), values(0))


@needs_fork
def test_a_write_that_the_system_refuses_keeps_the_last_output(tmp_path):
    import resource

    make_pool(tmp_path / "p.zarr")
    before = snapshot(tmp_path)

    def run():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        with pytest.raises(InputError, match=r"Cannot write .*p\.zarr.*Free some space"):
            make_pool(tmp_path / "p.zarr", seed=1)

    assert in_a_child(run) == 0
    assert snapshot(tmp_path) == before


def test_a_full_disk_under_a_writer_names_the_output(tmp_path):
    def build(path, journal):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    (tmp_path / "out.csv").write_text("good")
    with pytest.raises(InputError, match=r"Cannot write .*out\.csv: No space left on device"):
        produce_file(str(tmp_path / "out.csv"), 0, build, force=False)
    assert snapshot(tmp_path) == {"out.csv": b"good"}


def test_a_second_writer_is_refused(folder, live_locks):
    pool = f"{folder}/p.zarr"

    def rival(block):
        if block.rows.start == 10:
            with pytest.raises(InputError, match=r"Another corestack is writing .*p\.zarr"):
                make_pool(pool, seed=1)
        return 0

    make_pool(pool, survey=rival)
    np.testing.assert_array_equal(read_predictions(pool), values(0))


def test_a_stale_lock_is_taken_over(folder):
    backend_of(folder).write(f"{folder}/.p.zarr.work/lock", b"a writer that died")
    make_pool(f"{folder}/p.zarr")
    assert backend_of(folder).children(folder) == ["p.yaml", "p.zarr"]


def test_a_stalled_writer_that_lost_its_lock_commits_nothing(bucket, monkeypatch):
    monkeypatch.setattr(lease._Lease, "renew_until", lambda *_: None)
    pool = f"{bucket}/p.zarr"

    def overtaken(block):
        if block.rows.start == 10:
            Context().run(make_pool, pool, seed=1)
            an_hour_on = time.time() + 3600
            monkeypatch.setattr(lease.time, "time", lambda: an_hour_on)
        return 0

    with pytest.raises(InputError, match="took over"):
        make_pool(pool, survey=overtaken)
    np.testing.assert_array_equal(read_predictions(pool), values(1))


def test_a_folder_that_cannot_be_made_is_explained(tmp_path):
    Path(tmp_path, "file").touch()
    with pytest.raises(InputError, match=r"Cannot write .*p\.zarr"):
        make_pool(tmp_path / "file/p.zarr")


def test_an_input_that_changes_under_a_run_is_refused(tmp_path):
    source = tmp_path / "a.csv"
    source.write_text("half")

    def build(path, journal):
        path.write_text(source.read_text())
        source.write_text("half and the rest")
        return {}

    with pytest.raises(InputError, match=r"a\.csv changed while"):
        produce_file(str(tmp_path / "out.csv"), 0, build, False, [str(source)])
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("source", ["test", "test/*"])
def test_an_array_that_is_saved_again_under_a_run_is_refused_and_a_log_is_not(tmp_path, source):
    (tmp_path / "test").mkdir()
    for name in ("a.npy", "train.log"):
        (tmp_path / "test" / name).write_text("old")

    def export_while_writing(name):
        def build(path, journal):
            path.write_text("blended")
            (tmp_path / "test" / name).write_text("newer")
            return {}

        produce_file(str(tmp_path / "out.csv"), name, build, False, [str(tmp_path / source)])

    export_while_writing("train.log")
    with pytest.raises(InputError, match=r"a\.npy changed while"):
        export_while_writing("a.npy")


def test_a_file_system_without_locks_is_written_with_a_warning(tmp_path, monkeypatch, caplog):
    def flock(descriptor, operation):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)
    make_pool(tmp_path / "p.zarr")
    np.testing.assert_array_equal(read_predictions(tmp_path / "p.zarr"), values(0))
    assert "has no locks" in caplog.text


@pytest.mark.parametrize("lucky_calls", [0, 1])
def test_a_writer_that_arrives_as_another_leaves_is_told_so(tmp_path, monkeypatch, lucky_calls):
    work, mkdir, calls = tmp_path / ".p.zarr.work", os.mkdir, count()
    work.mkdir()

    def mkdir_as_the_holder_leaves(path, *arguments):
        try:
            mkdir(path, *arguments)
        finally:
            if Path(path) == work and next(calls) == lucky_calls:
                work.rmdir()

    monkeypatch.setattr(os, "mkdir", mkdir_as_the_holder_leaves)
    with pytest.raises(InputError, match="Another corestack is writing"):
        make_pool(f"{tmp_path}/p.zarr")


def test_a_file_in_the_place_of_the_lock_is_no_other_writer(tmp_path):
    (tmp_path / ".p.zarr.work").touch()
    with pytest.raises(InputError, match="File exists"):
        make_pool(f"{tmp_path}/p.zarr")
