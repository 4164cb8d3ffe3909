"""The command as a script meets it."""

import os
import subprocess
import sys
from pathlib import Path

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


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs Linux")
@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("run oof --labels labels.npy >&- 2>&-", 0),
        ("run oof --labels labels.npy --require 'rmse<0' --markdown /dev/stdout >/dev/full 2>&1", 1),
        ("predict out/preds.blend.zarr test >&-", 2),
        ("--version >/dev/full", 2),
        ("run 2>/dev/full", 2),
        ("run oof -o '' 2>&-", 2),
    ],
)
def test_a_stream_that_cannot_be_written_leaves_the_status_true(corestack, line, status):
    save_job(task="regression", models=2, rows=60)
    if "preds.blend" in line:
        corestack("run", "oof", "--labels", "labels.npy")
    ended = subprocess.run(f"{sys.executable} -m corestack_cli {line}", shell=True, check=False)
    assert ended.returncode == status
