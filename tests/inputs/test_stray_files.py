"""Choosing among a folder's sets of rows, and passing over what belongs to none."""

from pathlib import Path

import numpy as np
import pytest

from tests.inputs.forms import (
    BINARY,
    BINARY_Y,
    REGRESSION,
    REGRESSION_Y,
    ROWS,
    read,
    read_new,
    refused,
    save_csv,
    understand,
)
from tests.support import save_job, simulate


def save_other_rows(path, models, rows):
    predictions, labels = simulate("binary", models=models, rows=rows, seed=5)
    save_csv(path, {"target": labels} | {f"pred_{name}": values for name, values in predictions.items()})


@pytest.mark.parametrize("rows", [60, 400])
@pytest.mark.parametrize("name", ["a_pilot.csv", "z_pilot.csv"])
def test_the_set_with_most_models_wins_whatever_its_length_and_place(name, rows):
    save_csv("oof/main.csv", {"target": BINARY_Y} | {f"pred_{n}": values for n, values in BINARY.items()})
    save_other_rows(f"oof/{name}", 1, rows)
    assert list(read().check(BINARY, BINARY_Y).understood["skipped"]) == [name]


def test_rows_called_out_of_fold_win_over_a_set_with_more_models():
    save_csv("runs/m0_oof.csv", {"target": BINARY_Y, "pred": BINARY["m0"]})
    save_other_rows("runs/benchmark.csv", 4, 300)
    assert list(read("runs").check({"m0": BINARY["m0"]}, BINARY_Y).understood["skipped"]) == ["benchmark.csv"]


def test_two_sets_that_are_as_good_are_refused_until_a_glob_chooses():
    save_csv("oof/spring.csv", {"target": BINARY_Y} | {f"pred_{n}": values for n, values in BINARY.items()})
    save_other_rows("oof/autumn.csv", 3, 300)
    refused("spring.csv", "autumn.csv", "glob")
    read("oof/spr*").check(BINARY, BINARY_Y)


@pytest.mark.parametrize("rows", [12, ROWS, 500])
@pytest.mark.parametrize("name", ["attributions.csv", "vocabulary.csv"])
def test_a_table_of_other_things_is_skipped(name, rows):
    save_csv("oof/oof.csv", {"target": BINARY_Y, **BINARY})
    gain, cover = np.random.default_rng(0).random((2, rows))
    save_csv(f"oof/{name}", {"term": [f"word{row}" for row in range(rows)], "gain": gain, "cover": cover})
    assert list(read().check(BINARY, BINARY_Y).understood["skipped"]) == [name]


@pytest.mark.parametrize("on_missing", ["refuse", "drop-rows"])
def test_unlabelled_later_rows_are_skipped_and_serve_as_the_test_rows(on_missing):
    later, _ = simulate("regression", models=3, rows=90, seed=5)
    save_csv("oof/history.csv", {"id": np.arange(ROWS), "y": REGRESSION_Y, **REGRESSION})
    save_csv("oof/ahead.csv", {"id": ROWS + np.arange(90), **later})
    assert list(read(on_missing=on_missing).check(REGRESSION, REGRESSION_Y).understood["skipped"]) == [
        "ahead.csv"
    ]
    read_new(understand(), "oof/ahead.csv").check(later)


def test_an_earlier_run_is_skipped_though_a_note_was_left_in_it(corestack):
    save_job(task="binary", models=2, rows=100, test_rows=60)
    models = {path.stem: np.load(path) for path in Path("oof").iterdir()}
    corestack("run", "oof", "--labels", "labels.npy", "--test", "test", "--no-nested", "-o", "oof/monday")
    Path("oof/monday/todo.txt").write_text("Try more seeds.\n")
    read(labels="labels.npy").check(models, np.load("labels.npy"))
