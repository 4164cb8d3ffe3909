"""The `oof` stage, and how `predict` and `run` follow what it understood."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.inputs.tabular.from_arrays import READER
from tests.inputs.forms import (
    ANIMALS,
    BINARY,
    BINARY_Y,
    FOLDS,
    IDS,
    MULTI,
    MULTI_Y,
    REGRESSION_Y,
    ROWS,
    at,
    by_class,
    in_memory,
    logit,
    refused,
    save_csv,
    save_npy,
    shuffled,
)
from tests.support import read_manifest, save_job


def save_awkward_job():
    save_csv("data/train.csv", {"key": IDS, "age": REGRESSION_Y, "label": ANIMALS[MULTI_Y]})
    save_csv("data/sample_submission.csv", {"key": IDS, "pet": ["cat"] * ROWS}, shuffled(5))
    for seed, (name, values) in enumerate(MULTI.items()):
        save_csv(f"data/oof_{name}.csv", {"key": IDS} | by_class(np.log(values) + seed), shuffled(seed))
        save_csv(
            f"data/sub_{name}.csv",
            {"key": IDS} | by_class(values[:, ::-1], names=ANIMALS[::-1]),
            shuffled(seed),
        )


def test_it_prints_what_it_understood_and_a_dry_run_writes_nothing(corestack):
    save_awkward_job()
    printed = corestack("oof", "data", "--dry-run").out
    facts = [
        "3 models, 120 rows, multiclass",
        "cat, dog, fox",
        "joined by id",
        "label of train.csv",
        "logits",
    ]
    assert all(fact in printed for fact in [*facts, "sample_submission.csv: a template"])
    assert [path.name for path in Path().iterdir()] == ["data"]


def test_run_and_the_single_stages_write_the_same_submission(corestack):
    save_awkward_job()
    template = ["--template", "data/sample_submission.csv"]
    corestack("run", "data", "--test", "data", *template, "-o", "out")
    written = Path("out/predictions.csv").read_text()
    assert corestack("predict", "out/preds.blend.zarr", "data", *template).out == written
    keys, pets = zip(*(line.split(",") for line in written.splitlines()[1:]), strict=True)
    assert list(keys) == IDS[shuffled(5)].tolist()
    assert (
        np.mean(np.array(pets) == ANIMALS[np.mean(list(MULTI.values()), axis=0).argmax(axis=1)][shuffled(5)])
        > 0.8
    )
    corestack("oof", *Path("data").glob("sub_*"), "-o", "test.zarr")
    assert corestack("predict", "out/preds.blend.zarr", "test.zarr", *template).out == written


def test_the_manifest_does_not_depend_on_where_or_in_what_order_the_files_are(corestack):
    save_job("here")
    shutil.copytree("here", "else/where")
    corestack("oof", "here/oof", "--labels", "here/labels.npy", "-o", "a.zarr")
    files = sorted(Path("else/where/oof").absolute().iterdir(), reverse=True)
    corestack("oof", *files, "--labels", "else/where/labels.npy", "-o", "b.zarr", "--jobs", 1)
    assert Path("a.yaml").read_bytes() == Path("b.yaml").read_bytes()


def test_renaming_a_models_folder_makes_the_pool_stale(corestack):
    np.savez(at("first/preds.npz"), pred=BINARY["m0"], y=BINARY_Y)
    corestack("oof", "first")
    assert corestack("oof", "first", "--json").json["up_to_date"]
    Path("first").rename("second")
    assert corestack("oof", "second", "--json").json["oof"]["models"] == ["second"]


def test_a_pool_is_copied_with_all_that_was_understood_and_can_take_another_model(corestack):
    save_awkward_job()
    corestack("oof", "data")
    corestack("oof", "preds.yaml", "-o", "copy.zarr")
    assert read_manifest("copy.yaml") == read_manifest("preds.yaml")
    save_npy("extra.npy", MULTI["m0"] ** 2 / (MULTI["m0"] ** 2).sum(axis=1, keepdims=True))
    grown = corestack("oof", "preds.zarr", "extra.npy", "-o", "grown.zarr", "--json").json["oof"]
    assert grown["models"] == ["extra", "m0", "m1", "m2"]
    assert grown["scores"]["m1"] == pytest.approx(read_manifest("preds.yaml")["oof"]["scores"]["m1"])


def test_arrays_in_memory_get_the_checks_and_conversions_that_files_do():
    arrays = BINARY | {"m1": logit(BINARY["m1"]).tolist()}
    reading = READER.read_oof(
        arrays, np.array(["no", "yes"], object)[BINARY_Y], {"folds": FOLDS}, OofSettings()
    )
    assert in_memory(reading).check(BINARY, BINARY_Y).pool.folds.tolist() == FOLDS.tolist()
    refused(
        "'m2'",
        "119",
        action=READER.read_oof,
        args=[BINARY | {"m2": BINARY["m2"][1:]}, BINARY_Y, {}, OofSettings()],
    )


def test_npy_files_are_read_without_pyarrow_or_zarr():
    save_job()
    script = "import sys, corestack_cli; corestack_cli.oof('oof', labels='labels.npy'); print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    ).stdout.split()
    assert "numpy" in loaded
    assert not {"pyarrow", "zarr", "pandas"} & set(loaded)
