"""An S3 server that drops requests, leaves them hanging, or is slow."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextvars import Context

import numpy as np
import pytest

from corestack_cli.core.errors import InputError
from corestack_cli.storage import lease, s3_requests
from corestack_cli.storage import s3 as s3_backend
from corestack_cli.storage.backend import backend_of
from corestack_cli.storage.errors import OutageError
from tests.services.servers import wait_until
from tests.storage.builders import BlockRecorder, make_pool, read_predictions, snapshot, values

pytestmark = pytest.mark.services


def test_a_short_outage_is_waited_out(s3, relay):
    def survey(block):
        if block.rows.start == 10:
            relay.up = False
            threading.Timer(0.7, setattr, (relay, "up", True)).start()
        return 0

    make_pool(f"{s3}/p.zarr", survey=survey)
    assert relay.dropped
    np.testing.assert_array_equal(read_predictions(f"{s3}/p.zarr"), values(0))


def test_a_long_outage_keeps_the_old_output_and_the_finished_blocks(s3, relay):
    def survey(block):
        relay.up = block.rows.start < 20
        return block.rows.start

    make_pool(f"{s3}/p.zarr")
    with pytest.raises(InputError, match=r"p\.zarr.*S3 is not serving it.*run the command again"):
        make_pool(f"{s3}/p.zarr", seed=1, survey=survey)
    relay.up = True
    np.testing.assert_array_equal(read_predictions(f"{s3}/p.zarr"), values(0))
    resumed = BlockRecorder()
    make_pool(f"{s3}/p.zarr", seed=1, survey=resumed)
    assert resumed.seen == [20]
    np.testing.assert_array_equal(read_predictions(f"{s3}/p.zarr"), values(1))
    assert backend_of(s3).children(s3) == ["p.yaml", "p.zarr"]


@pytest.mark.parametrize(
    "request_line",
    [
        "PUT .*/lock",
        "GET .*/lock",
        "PUT .*/draft/labels/c/0",
        r"PUT .*/p\.zarr/zarr",
        "list-type",
        "POST .*delete",
    ],
)
def test_a_request_that_hangs_is_repeated(s3, relay, tmp_path, request_line):
    relay.hang(request_line, times=1)
    make_pool(f"{s3}/p.zarr", rows=5)
    make_pool(tmp_path / "p.zarr", rows=5)
    assert relay.hung
    assert snapshot(s3) == snapshot(tmp_path)


def test_a_part_that_hangs_is_repeated_alone(s3, relay, tmp_path, monkeypatch):
    monkeypatch.setattr(s3_requests, "BYTES_PER_WAIT", 2 * 2**20)
    data = np.random.default_rng(0).bytes(9 * 2**20)
    (tmp_path / "big").write_bytes(data)
    relay.hang("partNumber=2", times=1)
    backend_of(s3).adopt(tmp_path / "big", f"{s3}/big")
    assert backend_of(s3).read(f"{s3}/big") == data
    assert sum("partNumber=2" in request for request in relay.requests) > 1
    assert sum("?uploads" in request for request in relay.requests) == 1


def test_a_silent_server_is_given_up_after_one_try_of_a_large_upload(s3, relay):
    relay.hang(".")
    with pytest.raises(OutageError, match=r"Cannot write .*chunk.*set AWS_TIMEOUT"):
        backend_of(s3).write(f"{s3}/chunk", bytes(2**20))
    assert sum(request.startswith("PUT") for request in relay.requests) == 1


def test_a_slow_transfer_may_outlast_every_wait(s3, relay, monkeypatch):
    monkeypatch.setattr(s3_requests, "WAITS", (0.1, 0.2, 0.4))
    data = np.random.default_rng(0).bytes(4 * 2**20)
    relay.bytes_per_second = len(data)
    backend_of(s3).write(f"{s3}/chunk", data)
    assert backend_of(s3).read(f"{s3}/chunk") == data


def test_aws_timeout_replaces_our_waits(s3, relay, monkeypatch):
    monkeypatch.setenv("AWS_TIMEOUT", "1min")
    monkeypatch.setattr(s3_requests, "WAITS", (0.01, 0.02))
    relay.hang("GET")
    threading.Timer(0.3, relay.release.set).start()
    assert backend_of(s3).read(f"{s3}/absent") is None
    assert len(relay.requests) == 1


def take_lock(s3):
    with backend_of(s3).lock(f"{s3}/work/lock", "out"):
        pass


def test_a_renewal_that_hangs_does_not_cost_the_lock(s3, relay, monkeypatch):
    monkeypatch.setenv("AWS_TIMEOUT", "1min")
    with backend_of(s3).lock(f"{s3}/work/lock", "out"):
        relay.hang("PUT", times=1)
        wait_until(lambda: relay.hung, "a renewal")
        with pytest.raises(InputError, match="Another corestack is writing"):
            Context().run(take_lock, s3)
    assert snapshot(s3) == {}


@pytest.fixture
def unrenewed(relay, monkeypatch):
    """Locks go stale, as if their holders were cut off."""
    monkeypatch.setattr(lease._Lease, "renew_until", lambda *_: None)
    monkeypatch.setattr(lease, "STALE_SECONDS", 0.5)
    monkeypatch.setenv("AWS_TIMEOUT", "1min")


def overtake(relay, request_line, write):
    """Hold up `write(0)` at a request, until `write(1)` has taken over and ended."""
    relay.hang(request_line, times=1)
    with ThreadPoolExecutor(1) as thread:
        stalled = thread.submit(write, 0)
        try:
            wait_until(lambda: relay.hung, "the first writer")
            write(1)
        finally:
            relay.release.set()
    with pytest.raises(InputError, match="took over"):
        stalled.result()


@pytest.mark.usefixtures("unrenewed")
@pytest.mark.parametrize("request_line", ["PUT .*/committed", "list-type.*draft(/|%2F)(&|$)"])
def test_a_writer_that_is_overtaken_in_its_commit_changes_nothing(s3, relay, request_line):
    overtake(relay, request_line, lambda seed: make_pool(f"{s3}/p.zarr", seed))
    np.testing.assert_array_equal(read_predictions(f"{s3}/p.zarr"), values(1))
    assert make_pool(f"{s3}/p.zarr", seed=1).up_to_date


@pytest.mark.usefixtures("unrenewed")
@pytest.mark.parametrize(
    ("size", "largest_copy", "request_line"),
    [
        (1, 2**30, r"PUT \S*(out|lock\.\w+)$"),
        (9 * 2**20, 2**30, "POST .*uploadId"),
        (9 * 2**20, 0, "uploads"),
    ],
    ids=["one put", "parts", "too large to copy"],
)
def test_an_upload_that_outlasts_its_lock_changes_nothing(
    s3, relay, tmp_path, monkeypatch, size, largest_copy, request_line
):
    monkeypatch.setattr(s3_backend, "_LARGEST_COPY", largest_copy)

    def write(byte):
        (file := tmp_path / str(byte)).write_bytes(bytes([byte]) * size)
        with backend_of(s3).lock(f"{s3}/work/lock", "out"):
            backend_of(s3).adopt(file, f"{s3}/out")

    overtake(relay, request_line, write)
    assert backend_of(s3).read(f"{s3}/out") == b"\1" * size


def test_a_server_too_slow_for_a_lock_is_refused(s3, relay, monkeypatch):
    monkeypatch.setattr(lease, "STALE_SECONDS", 0.1)
    monkeypatch.setattr(lease, "_CATCH_UP_SECONDS", 0.1)
    relay.bytes_per_second = 10_000
    with (
        pytest.raises(OutageError, match="too slowly to keep out locked"),
        backend_of(s3).lock(f"{s3}/lock", "out"),
    ):
        backend_of(s3).write(f"{s3}/out", b"late")
    assert not backend_of(s3).is_file(f"{s3}/out")
