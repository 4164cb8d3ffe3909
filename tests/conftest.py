import pytest

from tests.support import run_corestack


@pytest.fixture
def corestack(tmp_path, monkeypatch):
    """Run the command in this process, inside an empty folder."""
    monkeypatch.chdir(tmp_path)
    return run_corestack
