"""The block map on a real Dask scheduler and worker processes."""

import os
import signal
import socket
import threading
import time
from contextlib import suppress
from functools import partial
from pathlib import Path

import distributed
import numpy as np
import pytest

from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.storage import cluster as dask_map
from corestack_cli.storage.blocks import map_ordered
from corestack_cli.storage.errors import UnavailableError
from tests.services.servers import HOST, Cluster, Relay, wait_until
from tests.storage.builders import BlockRecorder, make_pool, read_predictions, snapshot, values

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


def test_a_worker_of_another_release_that_joins_late_is_refused(cluster, monkeypatch):
    results = map_ordered(abs, range(20), Runtime(scheduler=cluster.address), "Test", 0)
    assert next(results) == 0
    monkeypatch.setattr(dask_map, "VERSION", "99")
    with pytest.raises(InputError, match="Install corestack 99"):
        list(results)


def set_paused(dask_worker, paused):
    dask_worker.memory_manager.memory_pause_fraction = 1e-9 if paused else 0.8


def pause_own_worker():
    set_paused(worker := distributed.get_worker(), True)
    wait_until(lambda: worker.status.name == "paused", "the pause")


@pytest.fixture
def client(cluster, monkeypatch):
    """Leaves the cluster running as it was."""
    monkeypatch.setattr(dask_map, "STALL_SECONDS", 1.5)
    with distributed.Client(cluster.address, set_as_default=False) as client:
        yield client
        client.run(set_paused, paused=False)
        client.run_on_scheduler(set_stealing, stealing=True)
        wait_until(lambda: len(client.sync(client.scheduler.ncores_running)) == 2, "the workers")


async def set_stealing(dask_scheduler, stealing):
    extension = dask_scheduler.extensions["stealing"]
    await (extension.start() if stealing else extension.stop())


def test_a_paused_cluster_is_explained(cluster, client):
    client.run(set_paused, paused=True)
    wait_until(lambda: not client.sync(client.scheduler.ncores_running), "the pause")
    with pytest.raises(UnavailableError, match=r"paused workers.*--memory-limit"):
        list(map_ordered(abs, [0], Runtime(scheduler=cluster.address), "Test", 0))


def pause_once(marker, job):
    with suppress(FileExistsError):
        marker.touch(exist_ok=False)
        pause_own_worker()


def test_a_job_that_is_left_with_a_paused_worker_is_explained(cluster, client, tmp_path):
    # Dask moves such a job only at times.
    client.run_on_scheduler(set_stealing, stealing=False)
    job = partial(pause_once, tmp_path / "paused")
    with pytest.raises(UnavailableError, match="paused workers"):
        list(map_ordered(job, range(4), Runtime(scheduler=cluster.address), "Test", 0))


def pause_and_work(seconds):
    pause_own_worker()
    time.sleep(seconds)
    return "done"


def test_a_paused_worker_may_finish_its_job(cluster, client):
    assert list(map_ordered(pause_and_work, [3], Runtime(scheduler=cluster.address), "Test", 0)) == ["done"]


@pytest.mark.parametrize("frozen", ["scheduler", "worker"])
def test_a_process_that_stops_answering_is_explained(cluster, monkeypatch, frozen):
    monkeypatch.setattr(dask_map, "STALL_SECONDS", 1)
    monkeypatch.setattr(dask_map, "CONNECT_SECONDS", 2)

    def jobs():
        cluster.scheduler.send_signal(signal.SIGSTOP)
        yield 0

    if frozen == "worker":
        cluster.workers[0].send_signal(signal.SIGSTOP)
    try:
        with pytest.raises(UnavailableError, match="has stopped answering"):
            list(dask_map.map_on_cluster(abs, jobs(), cluster.address))
    finally:
        for process in cluster.processes:
            process.send_signal(signal.SIGCONT)


def test_a_scheduler_that_is_lost_between_two_jobs_is_explained(cluster, monkeypatch):
    monkeypatch.setattr(dask_map, "CONNECT_SECONDS", 1)
    clients, connect = [], distributed.Client
    monkeypatch.setattr(distributed, "Client", lambda *a, **k: clients.append(connect(*a, **k)) or clients[0])
    with Relay(int(cluster.address.rpartition(":")[2])) as relay:

        def jobs():
            yield 0
            relay.up = False
            wait_until(lambda: clients[0].status == "closed", "the client to give up")
            yield 1

        with pytest.raises(UnavailableError, match="Lost the Dask scheduler"):
            list(dask_map.map_on_cluster(abs, jobs(), f"tcp://{HOST}:{relay.port}"))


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
    monkeypatch.setattr(dask_map, "STALL_SECONDS", 2)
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
    resumed = BlockRecorder()
    make_pool(tmp_path / "p.zarr", survey=resumed)
    assert resumed.seen == [20]
    np.testing.assert_array_equal(read_predictions(tmp_path / "p.zarr"), values(0))


@pytest.mark.parametrize("scheme", ["tcp", "tls"])
def test_a_scheduler_that_is_not_there_is_explained(monkeypatch, scheme):
    monkeypatch.setattr(dask_map, "CONNECT_SECONDS", 0.5)
    with socket.socket() as deaf:
        deaf.bind((HOST, 0))
        runtime = Runtime(scheduler=f"{scheme}://{HOST}:{deaf.getsockname()[1]}")
        with pytest.raises(InputError, match="Cannot reach a Dask scheduler"):
            list(map_ordered(abs, [0], runtime, "Test", 0))
