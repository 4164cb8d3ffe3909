"""Stores on a real S3 server."""

import os
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
import zarr

from corestack_cli.core.errors import InputError
from corestack_cli.storage import lease
from corestack_cli.storage import s3 as s3_backend
from corestack_cli.storage.backend import backend_of
from tests.services.servers import BUCKET, HOST, Relay, s3_environment, use_only
from tests.storage.builders import DAMAGE, make_pool, read_predictions, snapshot, values

pytestmark = pytest.mark.services


def test_a_pool_is_written_replaced_and_read_by_zarr(s3, tmp_path):
    make_pool(f"{s3}/p.zarr", rows=45, folds=np.zeros(45, int))
    assert not make_pool(f"{s3}/p.zarr", seed=1).up_to_date
    assert make_pool(f"{s3}/p.zarr", seed=1).up_to_date
    make_pool(tmp_path / "p.zarr", seed=1)
    assert snapshot(s3) == snapshot(tmp_path)
    store = zarr.storage.ObjectStore(s3_backend.Bucket(s3).store, read_only=True)
    path = s3.removeprefix(f"s3://{BUCKET}/") + "/p.zarr/predictions"
    np.testing.assert_array_equal(zarr.open_array(store, path=path, mode="r")[:], values(1))


def test_a_name_may_hold_any_character(s3):
    pool = f"{s3}/a b+c%20#é[1]/p.zarr"
    make_pool(pool)
    make_pool(pool, seed=1)
    np.testing.assert_array_equal(read_predictions(pool), values(1))


@pytest.mark.parametrize("damage", DAMAGE)
def test_damage_is_refused_by_name_and_repaired(corestack, s3, damage):
    make_pool(f"{s3}/p.zarr")
    DAMAGE[damage](f"{s3}/p.zarr/predictions/c/1/1/0")
    assert "predictions/c/1/1/0" in corestack("info", f"{s3}/p.zarr", "--verify", status=2).err
    make_pool(f"{s3}/p.zarr")
    corestack("info", f"{s3}/p.yaml", "--verify")


def test_someone_elses_objects_are_kept(s3):
    backend_of(s3).write(f"{s3}/p.zarr/deep/notes.txt", b"mine")
    with pytest.raises(InputError, match="did not write it"):
        make_pool(f"{s3}/p.zarr", force=True)
    assert snapshot(s3) == {"p.zarr/deep/notes.txt": b"mine"}


def test_a_missing_bucket_is_not_a_missing_store(corestack, s3):
    assert "no such store" in corestack("info", f"{s3}/p.zarr", status=2).err
    assert "no such bucket" in corestack("info", "s3://typo/p.zarr", status=2).err
    with pytest.raises(InputError, match=r"no such bucket|denied"):
        make_pool("s3://typo/p.zarr")


def test_a_wrong_key_is_explained(corestack, s3, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "another-made-up-secret")
    error = corestack("info", f"{s3}/p.zarr", status=2).err
    assert "access was denied" in error
    assert "made-up" not in error


def test_of_writers_that_start_together_one_wins(s3, monkeypatch):
    monkeypatch.setattr(lease, "STALE_SECONDS", 3)
    refusals, all_refused = [], threading.Event()

    def write(seed):
        try:
            return make_pool(f"{s3}/p.zarr", seed, survey=lambda _: int(all_refused.wait(30))).store
        except InputError as error:
            refusals.append(str(error))
            if len(refusals) == 3:
                all_refused.set()

    with ThreadPoolExecutor(4) as threads:
        (winner,) = filter(None, threads.map(write, range(4)))
    assert all("Another corestack is writing" in refusal for refusal in refusals)
    np.testing.assert_array_equal(read_predictions(f"{s3}/p.zarr"), values(winner.manifest["oof"]["seed"]))


def test_a_file_that_is_replaced_under_a_download_is_refused(s3, monkeypatch):
    monkeypatch.setattr(s3_backend, "_PIECE_BYTES", 2)
    bucket = s3_backend.Bucket(s3)
    bucket.write(f"{s3}/a.csv", b"1234")
    pieces = bucket.stream(f"{s3}/a.csv")
    assert next(pieces) == b"12"
    bucket.write(f"{s3}/a.csv", b"5678")
    with pytest.raises(InputError, match=r"a\.csv changed while"):
        next(pieces)
    with pytest.raises(InputError, match="no such file"):
        list(bucket.stream(f"{s3}/b.csv"))


def test_parts_grow_with_the_file(s3, s3_server, tmp_path, monkeypatch):
    monkeypatch.setattr(s3_backend, "_MOST_PARTS", 2)
    data = np.random.default_rng(0).bytes(17 * 2**20 + 1)
    (tmp_path / "big").write_bytes(data)
    with Relay(s3_server.port) as relay:
        use_only(s3_environment(relay.port), monkeypatch)
        backend_of(s3).adopt(tmp_path / "big", f"{s3}/big")
        assert backend_of(s3).read(f"{s3}/big") == data
    assert sum("partNumber" in request for request in relay.requests) == 2


def test_the_proxy_that_the_environment_names_is_used(s3, s3_server, monkeypatch):
    with Relay(s3_server.port) as proxy:
        monkeypatch.setenv("AWS_PROXY_URL", f"http://{HOST}:{proxy.port}")
        assert backend_of(s3).read(f"{s3}/absent") is None
    assert proxy.requests == [f"GET http://{HOST}:{s3_server.port}/{s3.removeprefix('s3://')}/absent"]


@pytest.mark.parametrize(
    ("name", "slip", "message"),
    [
        ("AWS_ENDPOINT_URL", lambda url: url.removeprefix("http://"), "AWS_ENDPOINT_URL must start with"),
        ("AWS_ENDPOINT_URL", lambda url: f"{url} ", "AWS_ENDPOINT_URL must start with"),
        ("AWS_ENDPOINT_URL", lambda url: f'{url}"', "Check the AWS_* variables"),
        ("AWS_ACCESS_KEY_ID", lambda key: f"{key}\r", "AWS_ACCESS_KEY_ID holds a line break"),
        ("AWS_TIMEOUT", lambda _: "30", "as Duration"),
    ],
)
def test_a_mistyped_variable_is_explained(corestack, s3, monkeypatch, name, slip, message):
    monkeypatch.setenv(name, slip(os.environ.get(name)))
    assert message in corestack("info", f"{s3}/p.zarr", status=2).err


def test_the_servers_listen_on_loopback_only(s3_server, cluster):
    for process in (*s3_server.processes, *cluster.processes):
        connections = psutil.Process(process.pid).net_connections()
        assert {each.laddr.ip for each in connections if each.status == "LISTEN"} == {HOST}
