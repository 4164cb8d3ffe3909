"""The sources YAML."""

from pathlib import Path

import numpy as np
import pytest

from tests.inputs.forms import (
    ANIMALS,
    BINARY,
    BINARY_Y,
    FOLDS,
    IDS,
    MULTI,
    MULTI_Y,
    REGRESSION,
    REGRESSION_Y,
    at,
    by_class,
    long_table,
    read,
    read_new,
    refused,
    save_csv,
    save_npy,
    understand,
)
from tests.support import read_manifest


def test_it_says_what_cannot_be_guessed():
    small_logits = 0.1 + BINARY["m1"] / 2
    save_csv("data/a.csv", {"key": IDS, "first": BINARY["m0"], "second": small_logits})
    save_npy("data/b.npy", 1 - BINARY["m2"])
    save_csv("data/answers.csv", {"key": IDS, "sex": FOLDS % 2, "died": np.array(["no", "yes"])[BINARY_Y]})
    at("data/sources.yaml").write_text(
        "labels: answers.csv\nlabel-col: died\nmodels:\n"
        "  no: {file: a.csv, columns: first}\n"
        "  1.10: {files: [a.csv], columns: [second], scale: logits}\n"
        "  other: {file: b.npy, classes: [no]}\n"
    )
    section = understand("data/sources.yaml")
    expected = {"no": BINARY["m0"], "1.10": 1 / (1 + np.exp(-small_logits)), "other": BINARY["m2"]}
    read("data/sources.yaml", labels="data/answers.csv", label_col="died").check(expected, BINARY_Y)
    assert section["columns"]["labels"] == ["died"]
    read_new(section, "data/sources.yaml").check(expected)


def folders():
    for name, values in MULTI.items():
        for fold in range(3):
            columns = {"id": IDS, "y": ANIMALS[MULTI_Y]} | by_class(
                np.log(values[:, ::-1]), "p_{}", ANIMALS[::-1]
            )
            save_csv(f"oof/{name}/fold{fold}.csv", columns, fold == FOLDS)


def stack():
    save_npy("oof/all.npy", np.stack(list(REGRESSION.values()), axis=1))
    save_npy("oof/y.npy", REGRESSION_Y)


def ids_for_each_fold():
    save_npy("oof/y.npy", BINARY_Y)
    for fold in range(3):
        save_npy(f"oof/val_idx_fold{fold}.npy", np.flatnonzero(fold == FOLDS))
        for name, values in BINARY.items():
            save_npy(f"oof/{name}_fold{fold}.npy", values[fold == FOLDS])


def ids_for_all():
    save_csv("oof/train.csv", {"id": IDS, "target": BINARY_Y}, slice(None, None, -1))
    save_csv("oof/ids.csv", {"id": IDS})
    for name, values in BINARY.items():
        save_npy(f"oof/{name}.npy", values)


def labels_for_each():
    for name, values in BINARY.items():
        save_npy(f"oof/{name}/probs.npy", values)
        save_npy(f"oof/{name}/labels.npy", BINARY_Y)


@pytest.mark.parametrize(
    "save",
    [
        ids_for_each_fold,
        ids_for_all,
        labels_for_each,
        folders,
        stack,
        lambda: save_csv("oof/wide.csv", {"y": BINARY_Y, **BINARY}),
        lambda: save_csv("oof/long.csv", long_table(MULTI, id=IDS, label=ANIMALS[MULTI_Y])),
        lambda: np.savez(
            at("oof/all.npz"), y=MULTI_Y, probs=np.stack(list(MULTI.values())), models=list(MULTI)
        ),
    ],
)
def test_the_one_that_a_dry_run_writes_gives_the_same_pool(corestack, save):
    save()
    Path("job").mkdir()
    corestack("oof", "oof", "--dry-run", "-o", "job/sources.yaml")
    assert not Path("preds.zarr").exists()
    assert len(read_manifest("job/sources.yaml")["models"]) == 3
    guessed, listed = understand(), understand("job/sources.yaml")
    assert all(guessed[key] == listed[key] for key in ("scores", "classes", "folds", "rows", "columns"))
    assert guessed["scores"]


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("labels: y.npy\n", "needs `models:`"),
        ("lables: y.npy\nmodels: {a: m0.npy}\n", "'lables'"),
        ("models: {a: {file: m0.npy, scale: odds}}\n", "model 'a'"),
        ("models: {a: m0.npy, a: m0.npy}\n", "cannot read this YAML"),
        ("models: {a: {file: m0.npy, ids: [m0.npy, m0.npy]}}\n", "one file of ids for each"),
        ("models: {a: gone.npy}\n", "gone.npy"),
        ("models: {a: {file: m0.npy, columns: pred}}\n", "no column 'pred'"),
        ("models: {a: {file: m0.npy, classes: [x, y, z]}}\n", "3 classes"),
        ("models: " + "[" * 500 + "]" * 500, "nested"),
        ("models: !!python/object/apply:os.getcwd []\n", "cannot read this YAML"),
    ],
)
def test_a_faulty_one_is_refused(text, phrase):
    save_npy("m0.npy", BINARY["m0"])
    at("sources.yaml").write_text(text)
    refused(phrase, action=understand, args=["sources.yaml"])
