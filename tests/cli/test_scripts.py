"""The command as a script meets it."""

import os
import subprocess
import sys

import pytest

from tests.support import save_job


@pytest.mark.parametrize("option", ["-o", "--metric", "--against", "--html", "--keep"])
def test_an_unset_variable_does_not_pass_for_the_default(corestack, option):
    save_job(task="regression", rows=60)
    assert "empty" in corestack("run", "oof", "--labels", "labels.npy", option, "", status=2).err


@pytest.mark.parametrize("command", [("predict", "out/preds.blend.zarr", "test"), ("info", "out/preds.zarr")])
def test_a_closed_pipe_is_not_a_failed_gate(corestack, command):
    save_job(task="regression", rows=60)
    corestack("run", "oof", "--labels", "labels.npy")
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as closed:
        ended = subprocess.run(
            [sys.executable, "-m", "corestack_cli", *command],
            stdout=closed,
            stderr=subprocess.PIPE,
            check=False,
        )
    assert (ended.returncode, ended.stderr) == (141, b"")
