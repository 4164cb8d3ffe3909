import gc
from dataclasses import replace
from functools import cache
from unittest import mock

import pytest
import typer.main

from corestack_cli.methods.learners.paper import gate
from corestack_cli.reporting.rows import evaluator
from tests.support import run_corestack


def pytest_collection_finish():
    """The collector need not keep searching the libraries and the tests themselves."""
    gc.freeze()


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def corestack():
    """Run the command in this process."""
    return run_corestack


@pytest.fixture(scope="session", autouse=True)
def without_repeated_work():
    """Hundreds of tests start the command or make a report, and these would take a third of their time."""
    gather_evidence = evaluator.gather_evidence

    def with_a_briefly_trained_gate(*arguments):
        with mock.patch.object(gate, "_SCHEDULE", replace(gate._SCHEDULE, max_steps=20, check_every=10)):
            return gather_evidence(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(evaluator, "gather_evidence", with_a_briefly_trained_gate)
        patch.setattr(typer.main, "get_command", cache(typer.main.get_command))
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
        yield
