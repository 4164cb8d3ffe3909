"""However an input is named, a change to it is noticed and no output replaces it."""

import sys
from pathlib import Path

import numpy as np
import pytest

from corestack_cli.inputs.discover import find_files
from tests.support import read_manifest, save_job


@pytest.fixture
def blend(corestack):
    save_job(task="binary", models=2, rows=100, test_rows=60)
    corestack("oof", "oof", "--labels", "labels.npy")
    for stage, store in (("prune", "preds"), ("fit", "preds.pruned"), ("blend", "preds.fit")):
        corestack(stage, f"{store}.zarr")
    Path("test.yaml").write_text("models:\n  m0: test/m0.npy\n  m1: test/m1.npy\n")
    return "preds.blend.zarr"


def test_predict_notices_a_change_to_the_files_of_a_sources_file(corestack, blend):
    corestack("predict", blend, "test.yaml", "-o", "out.npy")
    before = np.load("out.npy")
    for path in Path("test").iterdir():
        np.save(path, np.load(path)[::-1])
    corestack("predict", blend, "test.yaml", "-o", "out.npy")
    np.testing.assert_allclose(np.load("out.npy"), before[::-1], atol=1e-6)


def test_predict_never_replaces_an_input(corestack, blend):
    before = Path("test/m0.npy").read_bytes()
    for source in ("test.yaml", "test/*.npy", "te*", "test"):
        assert "input" in corestack("predict", blend, source, "-o", "test/m0.npy", status=2).err
    assert Path("test/m0.npy").read_bytes() == before


@pytest.mark.skipif(sys.platform != "linux", reason="other systems allow only names that are text")
def test_file_names_that_are_not_utf8(corestack):
    save_job(task="binary", models=2, rows=100)
    Path("oof/m1.npy").rename("oof/caf\udce9.npy")
    Path("oof/r\udce9sum\udce9.doc").touch()
    corestack("oof", "oof", "--labels", "labels.npy")
    assert read_manifest("preds.yaml")["oof"]["models"] == ["caf\\udce9", "m0"]


def test_an_archive_of_nothing_is_refused(corestack):
    np.savez("empty.npz")
    assert "holds no values" in corestack("folds", "empty.npz", "-o", "folds.csv", status=2).err


def test_a_run_inside_its_own_sources_is_no_source(corestack):
    save_job(task="binary", models=2, rows=100, test_rows=60)
    corestack("run", "oof", "--labels", "labels.npy", "--test", "test", "-o", "oof/out")
    assert [file.shown for file in find_files(["oof"])] == ["m0.npy", "m1.npy"]
    assert "p to date" in corestack("oof", "oof", "--labels", "labels.npy", "-o", "oof/out/preds.zarr").err

    np.save("oof/out/m2.npy", np.load("oof/m0.npy"))
    assert "out/m2.npy" in [file.shown for file in find_files(["oof"])]
