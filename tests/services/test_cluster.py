"""The block map on a real Dask scheduler and worker processes."""

import os
import socket
import threading
import time
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.storage import cluster as dask_map
from corestack_cli.storage.blocks import map_ordered
from tests.services.servers import HOST, Cluster, wait_until
from tests.storage.builders import Surveyor, make_pool, read_predictions, snapshot, values

pytestmark = pytest.mark.services


@pytest.fixture
def doomed(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("doomed")) as running:
        yield running


def slow_process_id(index):
    time.sleep(0.05)
    return index, os.getpid()


def test_jobs_run_on_the_workers_and_come_back_in_order(cluster):
    found = list(map_ordered(slow_process_id, range(20), Runtime(scheduler=cluster.address), "Test", 0))
    assert [index for index, _ in found] == list(range(20))
    assert {process for _, process in found} == {worker.pid for worker in cluster.workers}


def refuse(job):
    raise InputError("a.csv has a NaN")


def test_a_workers_refusal_reaches_the_user_as_it_is(cluster):
    with pytest.raises(InputError, match=r"^a\.csv has a NaN$"):
        list(map_ordered(refuse, [0], Runtime(scheduler=cluster.address), "Test", 0))


def test_a_worker_of_another_release_is_refused(cluster, monkeypatch):
    monkeypatch.setattr(dask_map, "VERSION", "99")
    with pytest.raises(InputError, match="Install corestack 99"):
        list(map_ordered(abs, [0], Runtime(scheduler=cluster.address), "Test", 0))


def die_once(marker, block):
    if block.rows.start == 10 and not Path(marker).exists():
        Path(marker).touch()
        os._exit(1)
    return block.rows.start


def test_a_lost_worker_changes_nothing(doomed, tmp_path):
    survey = partial(die_once, tmp_path / "died")
    make_pool(tmp_path / "a/p.zarr", survey=survey, runtime=Runtime(scheduler=doomed.address))
    make_pool(tmp_path / "b/p.zarr")
    assert [worker.poll() for worker in doomed.workers].count(1) == 1
    assert snapshot(tmp_path / "a") == snapshot(tmp_path / "b")


def stall_in_the_last_block(block):
    time.sleep(60 * (block.rows.start == 20))
    return block.rows.start


@pytest.mark.parametrize(
    ("lost", "message"), [("workers", "has had no workers"), ("scheduler", "Lost the Dask")]
)
def test_a_lost_cluster_is_explained_and_the_run_resumes(doomed, tmp_path, monkeypatch, capfd, lost, message):
    monkeypatch.setattr(dask_map, "NO_WORKER_SECONDS", 1)
    monkeypatch.setattr(dask_map, "CONNECT_SECONDS", 3)

    def kill_after_two_blocks():
        wait_until(lambda: any(tmp_path.glob(".p.zarr.work/*/journal/*/1")), "two blocks")
        for process in doomed.workers if lost == "workers" else [doomed.scheduler]:
            process.kill()

    threading.Thread(target=kill_after_two_blocks).start()
    with pytest.raises(InputError, match=message):
        make_pool(
            tmp_path / "p.zarr", survey=stall_in_the_last_block, runtime=Runtime(scheduler=doomed.address)
        )
    assert "Traceback" not in capfd.readouterr().err
    resumed = Surveyor()
    make_pool(tmp_path / "p.zarr", survey=resumed)
    assert resumed.seen == [20]
    np.testing.assert_array_equal(read_predictions(tmp_path / "p.zarr"), values(0))


def test_a_scheduler_that_is_not_there_is_explained(monkeypatch):
    monkeypatch.setattr(dask_map, "CONNECT_SECONDS", 0.5)
    with socket.socket() as deaf:
        deaf.bind((HOST, 0))
        runtime = Runtime(scheduler=f"tcp://{HOST}:{deaf.getsockname()[1]}")
        with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
            list(map_ordered(abs, [0], runtime, "Test", 0))
