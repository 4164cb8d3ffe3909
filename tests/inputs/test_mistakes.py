"""Everyday mistakes, each mended or refused and never passed over."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.metrics import log_loss

from corestack_cli.inputs.load import coverage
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
    ROWS,
    at,
    by_class,
    logit,
    read,
    read_new,
    refused,
    save_csv,
    save_npy,
    shuffled,
    understand,
)
from tests.support import read_manifest, save_job, save_models, simulate


def save_tables(folder="oof", models=BINARY, rows=None, **facts):
    for name, values in models.items():
        save_csv(f"{folder}/{name}.csv", {**facts, "pred": values}, (rows or {}).get(name, slice(None)))


@pytest.mark.parametrize("model", ["m0", "m2"])
def test_rows_in_another_order_are_joined_by_id(model):
    save_tables(rows={model: shuffled()}, id=IDS, y=BINARY_Y)
    save_tables("test", rows={model: shuffled()}, id=IDS)
    assert read().check(BINARY, BINARY_Y).ids == {"id": IDS.tolist()}
    assert read_new(understand()).check(BINARY).ids == {"id": IDS.tolist()}


def test_ids_that_are_numbers_in_one_file_and_padded_in_another():
    save_tables(id=np.arange(ROWS) * 1.0, rows={"m1": shuffled()})
    save_csv("train.csv", {"ID": [f"{row:03}" for row in range(ROWS)], "y": BINARY_Y})
    assert read(labels="train.csv").check(BINARY, BINARY_Y).ids["ID"][7] == "007"


def test_rows_in_another_order_without_ids_are_refused_by_their_labels():
    save_tables(rows={"m1": shuffled()}, y=BINARY_Y)
    refused("m1.csv", "another order")


def test_rows_in_another_order_without_ids_or_labels_are_refused_by_agreement():
    models, labels = simulate(rows=600)
    save_models("oof", models | {"m1": models["m1"][::-1]})
    save_npy("y.npy", labels)
    refused("m1.npy", "another order", labels="y.npy")


def test_class_columns_in_another_order_are_matched_by_name():
    for name, values in MULTI.items():
        step = -1 if name == "m1" else 1
        save_csv(
            f"oof/{name}.csv", {"y": ANIMALS[MULTI_Y]} | by_class(values[:, ::step], names=ANIMALS[::step])
        )
        save_csv(f"test/{name}.csv", by_class(values[:, ::-step], names=ANIMALS[::-step]))
    read().check(MULTI, MULTI_Y)
    read_new(understand()).check(MULTI)


def test_a_flipped_column_is_refused_and_mended_by_align():
    models, labels = simulate("binary", rows=600)
    save_models("oof", models | {"m1": 1 - models["m1"]})
    save_npy("y.npy", labels)
    refused("m1.npy", "--align", labels="y.npy")
    read(labels="y.npy", align=True).check(models, labels)


@pytest.mark.parametrize(
    ("before", "after"), [(np.asarray, logit), (logit, np.asarray), (np.asarray, lambda p: 100 * p)]
)
def test_a_test_file_on_another_scale_is_converted_with_a_note(before, after, caplog):
    save_tables(models=BINARY | {"m1": before(BINARY["m1"])}, y=BINARY_Y)
    save_tables("test", BINARY | {"m1": after(BINARY["m1"])})
    with caplog.at_level("INFO", "corestack_cli"):
        read_new(understand()).check(BINARY)
    assert "m1" in caplog.text
    assert "Converted" in caplog.text


def test_a_few_test_rows_keep_the_oof_scale_or_are_refused():
    save_tables(models={"m0": logit(BINARY["m0"]), "m1": BINARY["m1"]}, y=BINARY_Y)
    save_models("test", {"m0": np.array([0.5]), "m1": np.array([0.5])})
    read_new(understand()).check({"m0": np.array([0.622459]), "m1": np.array([0.5])})
    save_models("test", {"m1": np.array([2.5])})
    refused("m1.npy", "not probabilities", action=read_new, args=[understand()])


def test_only_the_retained_models_files_matter():
    save_tables(y=BINARY_Y)
    save_tables("test", {"m0": BINARY["m0"], "m1": BINARY["m1"] * np.nan, "stranger": BINARY["m2"][:9]})
    at("test/m2.npy").write_bytes(b"\x80\x04 broken")
    read_new(understand(), required=["m0"]).check({"m0": BINARY["m0"]})
    Path("test/m2.npy").unlink()
    refused("needs the model 'm2'", action=read_new, args=[understand()], required=["m0", "m2"])


def test_the_models_are_scored():
    models, labels = simulate("binary", rows=600)
    save_models("oof", models)
    save_npy("y.npy", labels)
    section = understand(labels="y.npy")
    assert section["warnings"] == []
    assert section["scores"]["m2"] == pytest.approx(log_loss(labels, models["m2"]), rel=1e-6)


def test_models_trained_on_other_folds_are_named():
    save_tables(y=BINARY_Y, fold=FOLDS)
    save_tables(models={"m1": BINARY["m1"]}, y=BINARY_Y, fold=2 - FOLDS)
    assert read().warnings == ""
    save_tables(models={"m0": BINARY["m0"]}, y=BINARY_Y, fold=FOLDS[shuffled()])
    assert read().warnings.startswith("'m0' was trained on different folds")


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize(
    ("models", "labels"), [(BINARY, BINARY_Y), (MULTI, MULTI_Y), (REGRESSION, REGRESSION_Y)]
)
def test_nan_or_infinity_in_one_model(models, labels, bad):
    broken = models["m1"].copy()
    broken[[4, 90]] = bad
    save_models("oof", models | {"m1": broken})
    save_npy("y.npy", labels)
    refused("'m1'", "2 rows", "row 5", "--on-missing", labels="y.npy")
    read(labels="y.npy", on_missing="drop-rows").check(models, labels, np.delete(np.arange(ROWS), [4, 90]))
    read(labels="y.npy", on_missing="drop-models").check(
        {name: models[name] for name in ("m0", "m2")}, labels
    )


def test_a_gap_in_a_pool_too_big_to_scan_is_refused_when_its_block_is_read(monkeypatch):
    monkeypatch.setattr(coverage, "may_have_gaps", lambda members: False)
    save_tables(models=BINARY | {"m1": np.where(IDS == "r050", np.nan, BINARY["m1"])}, y=BINARY_Y)
    refused("'m1'", "1 row", "row 51")


@pytest.mark.parametrize("model", ["m0", "m1"])
def test_a_model_that_lacks_rows(model):
    save_tables(rows={model: slice(5, None)}, id=IDS, y=BINARY_Y)
    refused(f"{model}.csv", "5 rows", "r000", "--on-missing")
    read(on_missing="drop-rows").check(BINARY, BINARY_Y, slice(5, None))
    assert model not in read(on_missing="drop-models").values


def test_wrong_shapes_and_unknown_labels_leave_nothing_behind(corestack):
    save_job()
    labels = np.load("labels.npy")
    np.save("short.npy", labels[:-3])
    np.save("unknown.npy", np.where(np.arange(300) == 8, 7, labels))
    assert "297" in corestack("oof", "oof", "--labels", "short.npy", status=2).err
    assert (
        "unknown label '7', first in row 9"
        in corestack("oof", "oof", "--labels", "unknown.npy", status=2).err
    )
    np.save("oof/m2.npy", np.full((300, 4), 0.25))
    assert "m2.npy has 4 columns" in corestack("oof", "oof", "--labels", "labels.npy", status=2).err
    assert not list(Path().glob("*preds*"))


def test_a_label_file_with_more_rows_than_were_held_out():
    save_csv("train.csv", {"id": IDS, "y": BINARY_Y})
    save_tables(rows=dict.fromkeys(BINARY, FOLDS == 1), id=IDS)
    read(labels="train.csv").check(BINARY, BINARY_Y, FOLDS == 1)


@pytest.mark.parametrize("filler", [np.nan, 0, "fold"])
@pytest.mark.parametrize(
    ("models", "labels"), [(BINARY, BINARY_Y), (MULTI, MULTI_Y), (REGRESSION, REGRESSION_Y)]
)
def test_a_time_split_is_fitted_on_the_covered_rows(models, labels, filler):
    for name, values in models.items():
        save_npy(
            f"oof/{name}.npy",
            np.concatenate([np.full_like(values[:30], 0 if filler == "fold" else filler), values[30:]]),
        )
    save_npy("y.npy", labels)
    save_csv("folds.csv", {"fold": np.arange(ROWS) // 30 - 1})
    found = read(labels="y.npy", folds="folds.csv" if filler == "fold" else None).check(
        models, labels, slice(30, None)
    )
    assert found.pool.time_ordered
    assert "30 rows" in found.understood["notes"][0]


def test_copies_of_an_id_are_averaged():
    twice = {name: np.r_[values - 1, values + 1] for name, values in REGRESSION.items()}
    save_tables(
        models=twice, id=np.tile(IDS, 2), y=np.tile(REGRESSION_Y, 2), fold=np.r_[FOLDS, FOLDS[shuffled()] + 3]
    )
    assert read().check(REGRESSION, REGRESSION_Y).pool.folds.tolist() == FOLDS.tolist()
    padded = np.r_[:ROWS, :3]
    save_tables("test", REGRESSION, rows={"m0": padded}, id=IDS)
    read_new(understand()).check(REGRESSION)


def test_repeats_without_ids_are_kept_in_one_fold():
    rows = np.r_[shuffled(1), shuffled(2)]
    save_tables(models=REGRESSION, rows=dict.fromkeys(REGRESSION, rows), y=REGRESSION_Y)
    found = read().check(REGRESSION, REGRESSION_Y, rows)
    assert "repeat 2 times" in found.warnings
    assert len(set(zip(rows, found.pool.groups, strict=True))) == ROWS


def test_labels_that_cycle_by_design_are_not_repeats():
    order = np.c_[np.flatnonzero(BINARY_Y == 0)[:40], np.flatnonzero(BINARY_Y == 1)[:40]].ravel()
    save_tables(rows=dict.fromkeys(BINARY, order), y=BINARY_Y)
    assert read().warnings == ""


def test_an_id_that_stands_for_several_rows_groups_them():
    save_tables(patient_id=np.arange(ROWS) // 4, y=BINARY_Y)
    assert read().check(BINARY, BINARY_Y).pool.groups.tolist() == (np.arange(ROWS) // 4).tolist()
    save_tables(rows={"m1": shuffled()}, patient_id=np.arange(ROWS) // 4, y=BINARY_Y)
    refused("m1.csv", "--id-col")


def test_constant_models_and_copies_are_said_at_once(corestack):
    save_tables(models=BINARY | {"twin": BINARY["m1"], "prior": np.full(ROWS, 0.5)}, y=BINARY_Y)
    printed = corestack("oof", "oof").out
    assert read_manifest("preds.yaml")["oof"]["remarks"] == {"prior": "constant", "twin": "a copy of m1"}
    assert "a copy of m1" in printed


def test_placeholder_labels_in_test_files_are_ignored_and_real_ones_are_read():
    save_tables(id=IDS, y=BINARY_Y)
    for labels in (np.full(ROWS, -1), np.zeros(ROWS, int), np.full(ROWS, np.nan)):
        save_tables("test", id=IDS, y=labels)
        assert read_new(understand()).check(BINARY).labels is None
    save_tables("test", id=IDS, y=BINARY_Y)
    read_new(understand()).check(BINARY, BINARY_Y)


def test_a_lone_test_file_of_another_model_is_refused():
    save_tables(y=BINARY_Y)
    save_tables("test", {"m1": BINARY["m1"]})
    refused("'m0'", action=read_new, args=[understand()], required=["m0"])


def test_ignored_labels_are_left_out():
    save_tables(y=np.where(FOLDS == 0, -100, BINARY_Y))
    read(ignore_label=-100).check(BINARY, BINARY_Y, FOLDS != 0)


def test_a_row_with_an_empty_fold_is_kept():
    save_tables(y=BINARY_Y, fold=["", *FOLDS[1:]])
    found = read().check(BINARY, BINARY_Y)
    assert (found.pool.folds, found.pool.time_ordered) == (None, False)
    assert "row 1 has none" in found.warnings
