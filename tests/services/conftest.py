import secrets

import pytest

from tests.services.servers import BUCKET, Cluster, S3Server, use_only


@pytest.fixture(scope="session")
def s3_server(tmp_path_factory):
    with S3Server(tmp_path_factory.mktemp("s3")) as server:
        yield server


@pytest.fixture
def s3(s3_server, monkeypatch):
    """An empty folder in the bucket."""
    use_only(s3_server.environment, monkeypatch)
    return f"s3://{BUCKET}/{secrets.token_hex(4)}"


@pytest.fixture(scope="session")
def cluster(s3_server, tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("dask"), s3_server.environment) as running:
        yield running
