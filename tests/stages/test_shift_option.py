import csv
import io
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

import corestack_cli as cs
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
    assert all("was moved" in " ".join(predict(corestack, "shifted").err.split()) for _ in range(2))


def test_the_gate_writes_nothing(corestack, blended):
    assert "Shift" in predict(corestack, "shifted", "--on-shift", "fail", status=1).err
    assert not Path("out.npy").exists()


def test_the_default_hedges_and_lowers_the_loss_on_shifted_rows(corestack, blended):
    _, labels = blended
    losses = {}
    for mode, options in (("warn", ["--on-shift", "warn"]), ("default", [])):
        predict(corestack, "shifted", *options)
        probabilities = np.load("out.npy")
        assert probabilities.sum(axis=1) == pytest.approx(1, abs=1e-5)
        losses[mode] = -np.log(probabilities[np.arange(len(labels)), labels]).mean()
    assert losses["default"] < 0.95 * losses["warn"]


@pytest.mark.parametrize("options", [[], ["--on-shift", "warn"]], ids=["hedged", "plain"])
def test_the_report_scores_what_predict_writes(corestack, blended, options):
    _, labels = blended
    predict(corestack, "shifted", *options)
    written = -np.log(np.load("out.npy")[np.arange(len(labels)), labels]).mean()
    corestack("oof", "shifted", "--labels", "test_labels.npy", "-o", "shifted.zarr")
    report = corestack("report", "p.blend.zarr", "--test", "shifted.zarr", "--json", *options).json
    assert report["methods"]["blend"]["log_loss"] == pytest.approx(written, rel=1e-5)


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


def harder_positives(task, share, seed, rows=3000):
    """The models disagree far more on the positive class, so a batch rich in it looks shifted."""
    rng = np.random.default_rng(seed)
    labels = (rng.random((rows, 3 if task == "multilabel" else 1)) < share).astype(int)
    signal = 3 * (labels - 0.5) + 3**0.5 * rng.normal(size=labels.shape) + special.logit(0.2)
    noises = (0.2 + 0.8 * labels) * rng.normal(size=(4, *labels.shape))
    return {
        f"m{k}": special.expit(signal + noise).squeeze() for k, noise in enumerate(noises)
    }, labels.squeeze()


@pytest.mark.parametrize("task", ["binary", "multilabel"])
def test_a_changed_class_balance_is_named_and_not_hedged(corestack, task):
    blend = cs.ensemble(*harder_positives(task, 0.2, seed=0, rows=1500), task=task)
    blend.save("p.blend.zarr")
    for share in (0.03, 0.7):
        batch, _ = harder_positives(task, share, seed=1)
        save_models("new", batch)
        shift = predict(corestack, "new", "--on-shift", "fail", "--json").json["predict"]["shift"]
        assert (shift["shifted"], shift["hedge"]) == (False, 0)
        assert (shift["balance"]["before"], shift["balance"]["now"]) == pytest.approx((0.2, share), abs=0.07)
        assert "class balance has changed" in " ".join(predict(corestack, "new").out.split())
        np.testing.assert_allclose(np.load("out.npy"), blend.predict(batch), atol=1e-6)
    save_models("new", harder_positives(task, 0.2, seed=2)[0])
    assert "No sign of shift" in predict(corestack, "new").out


def test_a_batch_of_large_values_is_no_shift_where_errors_grow_with_the_value(corestack):
    rng = np.random.default_rng(0)
    target = rng.lognormal(size=3000)
    models = {f"m{k}": target * rng.lognormal(0, 0.2, 3000) for k in range(4)}
    cs.ensemble({name: own[:1000] for name, own in models.items()}, target[:1000]).save("p.blend.zarr")
    save_models("large", models, 1000 + np.flatnonzero(target[1000:] > 1))
    assert not predict(corestack, "large", "--json").json["predict"]["shift"]["shifted"]
