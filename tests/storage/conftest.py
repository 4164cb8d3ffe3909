import time
from types import SimpleNamespace

import pytest
from obstore.store import MemoryStore

from corestack_cli.storage import lease, s3_requests


@pytest.fixture
def bucket(monkeypatch):
    """A folder at an `s3://` address that is served from memory, where any lock is stale at once."""
    served = MemoryStore()
    monkeypatch.setattr(s3_requests, "_connect", lambda *_: served)
    impatient = SimpleNamespace(time=time.time, monotonic=time.monotonic, sleep=lambda _: None)
    monkeypatch.setattr(lease, "time", impatient)
    return "s3://bucket/folder"


@pytest.fixture
def live_locks(folder, monkeypatch):
    """A writer waits long enough to see that the holder of a lock is alive."""
    monkeypatch.setattr(lease, "time", time)
    monkeypatch.setattr(lease, "STALE_SECONDS", 1)


@pytest.fixture(params=["disk", "bucket"])
def folder(request, tmp_path):
    return str(tmp_path) if request.param == "disk" else request.getfixturevalue("bucket")
