"""A competition's folder, whose training table has features, and a label that may be called anything."""

from pathlib import Path

import numpy as np
import pytest

from tests.inputs.forms import (
    BINARY,
    BINARY_Y,
    FOLDS,
    IDS,
    REGRESSION,
    REGRESSION_Y,
    ROWS,
    read,
    read_new,
    refused,
    save_csv,
    save_npy,
    understand,
)
from tests.support import simulate

NOISE = np.random.default_rng(0).random(ROWS)
LABELS = {
    "Exited": (BINARY, BINARY_Y),
    "correct": (BINARY, BINARY_Y),
    "Listening_Time": (REGRESSION, REGRESSION_Y),
    "FloodProbability": (REGRESSION, REGRESSION_Y),
    "Weight": (REGRESSION, REGRESSION_Y),
}
MISLEADING = {"y": NOISE, "Class": FOLDS % 2, "default_prob": NOISE}


def save_folder(label, clue, features):
    models, labels = LABELS[label]
    save_csv("train.csv", {"id": IDS, "age": FOLDS, **features, label: labels})
    if clue == "template":
        save_csv("sample_submission.csv", {"id": IDS, label: 0 * FOLDS})
    if clue == "test table":
        save_csv("test.csv", {"id": IDS, "age": FOLDS, **features})
    for name, values in models.items():
        save_csv(f"oof_{name}.csv", {"id": IDS, label if clue == "prediction" else "pred": values})
        if clue == "submissions":
            save_csv(f"sub_{name}.csv", {"id": IDS, label: values})
    return models, labels


@pytest.mark.parametrize("clue", ["template", "test table", "submissions", "prediction"])
@pytest.mark.parametrize("label", LABELS)
@pytest.mark.parametrize("features", [{}, MISLEADING], ids=["plain", "misleading"])
def test_the_other_files_name_the_label(label, clue, features):
    models, labels = save_folder(label, clue, features)
    assert read(".").check(models, labels).understood["columns"]["labels"] == [label]


@pytest.mark.parametrize("label", LABELS)
def test_submissions_name_their_prediction_as_the_label(label):
    models, _ = save_folder(label, "submissions", MISLEADING)
    assert read_new(understand("."), ".").check(models).labels is None


def test_with_no_clue_a_coordinate_is_not_the_label():
    models, labels = save_folder("Exited", None, {"x": NOISE, "y": NOISE, "z": NOISE})
    read(".").check(models, labels)


def test_a_label_file_may_hold_predictions_too():
    save_csv("first.csv", {"id": IDS, "y": BINARY_Y, "pred": BINARY["m0"]})
    save_csv("oof/m1.csv", {"id": IDS, "pred": BINARY["m1"]})
    read(labels="first.csv").check({"m1": BINARY["m1"]}, BINARY_Y)


def test_arrays_take_the_label_that_the_template_names():
    save_csv("train.csv", {"id": IDS, "age": FOLDS, "Exited": BINARY_Y})
    save_csv("sampleSubmission.csv", {"id": IDS, "Exited": 0 * FOLDS})
    for name, values in BINARY.items():
        save_npy(f"oof_{name}.npy", values)
    read(".").check(BINARY, BINARY_Y)


@pytest.mark.parametrize(("label", "template"), [("loss", True), ("exam_score", False)])
def test_a_label_named_like_a_result_beside_the_predictions(label, template):
    if template:
        save_csv("sample_submission.csv", {"id": IDS, label: 0 * FOLDS})
    for name, values in REGRESSION.items():
        save_csv(f"oof_{name}.csv", {"id": IDS, label: REGRESSION_Y, "oof_pred": values})
    read(".").check(REGRESSION, REGRESSION_Y)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("log.txt", "fold 0 auc 0.81\nfold 1 auc 0.82\nfold 2 auc 0.83\n"),
        ("train_log.txt", "Training started\nEarly stopping\n"),
        ("oof_scores.txt", "m0: 0.81\nm1: 0.83\n"),
        ("cv_scores.txt", "0.81\n0.83\n0.82\n"),
        ("cv_results.json", '{"m0": 0.81, "m1": 0.83}'),
    ],
)
def test_logs_and_scores_among_the_predictions_are_skipped(name, text):
    models, labels = save_folder("Exited", "template", {})
    Path(name).write_text(text)
    assert name in read(".").check(models, labels).understood["skipped"]


def test_a_text_file_of_predictions_that_is_cut_short_is_no_log():
    save_npy("y.npy", BINARY_Y)
    for name, values in BINARY.items():
        np.savetxt(f"{name}.txt", values[: 5 if name == "m1" else None])
    refused("m1.txt has 5 rows", args=["."])


def save_prices(folder, convert):
    for name, values in REGRESSION.items():
        save_npy(f"{folder}/{name}.npy", convert(values / 4 + 10))


@pytest.mark.parametrize(
    "convert", [np.expm1, lambda logs: np.expm1(10.1 + (logs - 10) / 50)], ids=["prices", "weak models"]
)
def test_predictions_of_a_logarithm_beside_plain_labels(convert):
    save_npy("y.npy", np.expm1(REGRESSION_Y / 4 + 10))
    save_prices("oof", convert)
    assert read(labels="y.npy").warnings == ""
    save_npy("oof/logged.npy", REGRESSION["m0"] / 4 + 10)
    assert "'logged' (logged.npy), which may be in other units" in read(labels="y.npy").warnings
    save_prices("oof", np.asarray)
    refused("other units", labels="y.npy")


def test_notes_and_warnings_do_not_say_where_the_files_were(tmp_path):
    models, labels = simulate("regression", rows=600)
    models |= {"reversed": models["m0"][::-1], "cents": 100 * models["m1"] + 500}
    ids = np.arange(600)
    save_csv("train.csv", {"id": ids, "target": labels})
    for name, values in models.items():
        save_csv(f"oof_{name}.csv", {"id": ids, "pred": values}, slice(550))
    section = understand(str(tmp_path))
    assert all(name in str(section["warnings"]) for name in ("oof_reversed.csv", "oof_cents.csv"))
    assert "of train.csv" in str(section["notes"])
    assert section == understand(".")
