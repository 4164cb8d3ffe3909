import secrets

import pytest

from corestack_cli.storage import lease, s3_requests
from tests.services.servers import BUCKET, Cluster, Relay, S3Server, s3_environment, use_only


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch):
    """An empty folder in the bucket."""
    use_only(s3_server.environment, monkeypatch)
    return f"s3://{BUCKET}/{secrets.token_hex(4)}"


@pytest.fixture
def relay(s3, s3_server, monkeypatch):
    """Stands between the tests and the S3 server. All waits are a tenth of their real length."""
    monkeypatch.setattr(lease, "STALE_SECONDS", lease.STALE_SECONDS / 10)
    monkeypatch.setattr(s3_requests, "WAITS", tuple(wait / 10 for wait in s3_requests.WAITS))
    with Relay(s3_server.port) as running:
        use_only(s3_environment(running.port), monkeypatch)
        yield running


@pytest.fixture(scope="session")
def cluster(s3_server, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("dask"), s3_server.environment) as running:
        yield running
