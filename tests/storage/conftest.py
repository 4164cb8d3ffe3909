import pytest
from obstore.store import MemoryStore

from corestack_cli.storage import lease, s3_requests


@pytest.fixture
def bucket(monkeypatch):
    """A folder at an `s3://` address that is served from memory."""
    served = MemoryStore()
    monkeypatch.setattr(s3_requests, "_connect", lambda *_: served)
    monkeypatch.setattr(lease, "STALE_SECONDS", 0.01)
    return "s3://bucket/folder"


@pytest.fixture(params=["disk", "bucket"])
def folder(request, tmp_path):
    return str(tmp_path) if request.param == "disk" else request.getfixturevalue("bucket")
