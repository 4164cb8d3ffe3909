import re
from pathlib import Path

import numpy as np
import pytest

from tests.support import read_manifest, save_job

RUN = ("run", "oof", "--labels", "labels.npy", "--test", "test", "--recipe", "prototype")


def spoil(path):
    values = np.load(path)
    np.save(path, 1 - values if values.ndim == 1 else values[:, [1, 0, 2]])


@pytest.mark.parametrize(("task", "folder"), [("binary", "oof"), ("multiclass", "test")])
def test_align_restores_the_clean_result_and_without_it_the_file_is_refused(corestack, task, folder):
    save_job(task=task)
    corestack(*RUN, "-o", "clean")
    spoil(f"{folder}/m0.npy")

    refusal = corestack(*RUN, "-o", "mended", status=2).err
    assert "m0.npy" in refusal
    assert "--align" in refusal
    assert not Path("mended/predictions.csv").exists()

    for _fresh_then_up_to_date in range(2):
        finished = corestack(*RUN, "-o", "mended", "--align")
        assert len(re.findall(r"Mended.*: m0 ", finished.out + finished.err)) == 1
    clean, mended = (
        np.loadtxt(f"{out}/predictions.csv", delimiter=",", skiprows=1) for out in ("clean", "mended")
    )
    np.testing.assert_allclose(mended, clean, atol=1e-4)
    repairs = read_manifest("mended/preds.yaml")["oof"]["gauge"]["repairs"]
    assert [repair["model"] for repair in repairs] == (["m0"] if folder == "oof" else [])


def test_oof_says_each_repair_once(corestack):
    save_job(task="binary")
    spoil("oof/m0.npy")
    finished = corestack("oof", "oof", "--labels", "labels.npy", "--align")
    assert (finished.out + finished.err).count("is flipped") == 1


def test_a_fault_in_the_test_file_of_a_dropped_model_is_refused_too(corestack):
    save_job(task="binary")
    corestack(*RUN, "--max-models", "2", "--keep", "m0", "--keep", "m1", "-o", "out")
    spoil("test/m3.npy")
    predict = ("predict", "out/preds.blend.zarr", "test", "-o", "new.npy")
    assert "m3.npy" in corestack(*predict, status=2).err
    (repair,) = corestack(*predict, "--align", "--json").json["predict"]["gauge"]["repairs"]
    assert (repair["model"], repair["fault"]) == ("m3", "flipped")
