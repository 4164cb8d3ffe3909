import csv
import io
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

from tests.support import save_job, save_models


@pytest.fixture
def blended(corestack):
    """A blend, with clean rows in `test`; in `shifted` its best model has lost its way."""
    clean, labels = save_job(rows=600, test_rows=600, classes=4)
    noise = 5 * np.random.default_rng(1).normal(size=(600, 4))
    shifted = clean | {"m0": special.softmax(np.log(clean["m0"]) + noise, axis=1)}
    save_models("shifted", shifted)
    corestack("oof", "oof", "--labels", "labels.npy", "-o", "p.zarr")
    corestack("fit", "p.zarr")
    corestack("blend", "p.fit.zarr")
    return clean, labels


def predict(corestack, files, *options, status=0):
    return corestack("predict", "p.blend.zarr", files, "-o", "out.npy", *options, status=status)


def test_clean_rows_pass_every_mode_unchanged(corestack, blended):
    outputs = []
    for mode in ("warn", "hedge", "fail"):
        assert "Shift" not in predict(corestack, "test", "--on-shift", mode).err
        outputs.append(np.load("out.npy"))
    assert np.ptp(outputs, axis=0).max() == 0


def test_shift_is_warned_of_again_when_the_output_is_up_to_date(corestack, blended):
    assert all("--on-shift hedge" in " ".join(predict(corestack, "shifted").err.split()) for _ in range(2))


def test_the_gate_writes_nothing(corestack, blended):
    assert "Shift" in predict(corestack, "shifted", "--on-shift", "fail", status=1).err
    assert not Path("out.npy").exists()


def test_hedging_lowers_the_loss_on_shifted_rows(corestack, blended):
    _, labels = blended
    losses = {}
    for mode in ("warn", "hedge"):
        predict(corestack, "shifted", "--on-shift", mode)
        probabilities = np.load("out.npy")
        assert probabilities.sum(axis=1) == pytest.approx(1, abs=1e-5)
        losses[mode] = -np.log(probabilities[np.arange(len(labels)), labels]).mean()
    assert losses["hedge"] < 0.95 * losses["warn"]


def test_a_reference_takes_the_place_of_the_out_of_fold_rows(corestack, blended):
    predict(corestack, "shifted", "--on-shift", "fail", "--reference", "shifted")
    predict(corestack, "shifted", "--on-shift", "fail", "--reference", "test", status=1)


def test_uncertainty_columns_follow_their_definitions(corestack, blended):
    models = np.array(list(blended[0].values()))
    header, *rows = csv.reader(io.StringIO(corestack("predict", "p.blend.zarr", "test", "--uncertainty").out))
    table = np.array(rows, dtype=float)
    assert header[-2:] == ["entropy", "disagreement"]
    assert table[:, -2] == pytest.approx(stats.entropy(table[:, -6:-2], axis=1), abs=1e-4)
    divergences = special.rel_entr(models, models.mean(axis=0)).sum(axis=2)
    assert table[:, -1] == pytest.approx(divergences.mean(axis=0), abs=1e-4)
