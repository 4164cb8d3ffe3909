"""Pools and blends for the report's tests, made through the command line."""

import csv
from pathlib import Path

import numpy as np

from corestack_cli.pipeline.stores import OpenBlend
from tests.support import run_corestack

ROWS = 240
OOF, TEST = slice(ROWS), slice(ROWS, None)
QUICKLY = ("--recipe", "prototype", "--tau", 1)
"""For a blend of every model whose learners do not matter to the test."""


def make_pool(address, predictions, labels, rows=slice(None), ids=None, options=(), **columns):
    """From CSV files where there are `ids`, with `columns` beside the labels; else from arrays."""
    folder = Path(address).with_suffix(".files")
    (folder / "models").mkdir(parents=True)
    for name, values in predictions.items():
        if ids is None:
            np.save(folder / "models" / f"{name}.npy", values[rows])
        else:
            table = values[rows].reshape(len(ids), -1)
            headers = ["pred"] if values.ndim == 1 else [f"p{c}" for c in range(table.shape[1])]
            write_csv(folder / "models" / f"{name}.csv", id=ids, **dict(zip(headers, table.T, strict=True)))
    if labels is not None and ids is None:
        np.save(folder / "labels.npy", labels[rows])
        options = [*options, "--labels", folder / "labels.npy"]
    elif labels is not None:
        write_csv(folder / "labels.csv", id=ids, label=labels[rows], **columns)
        options = [*options, "--labels", folder / "labels.csv", "--label-col", "label"]
    run_corestack("oof", folder / "models", "-o", address, *options)
    return str(address)


def make_blend(pool, *prune_options):
    stem = pool.removesuffix(".zarr")
    run_corestack("prune", pool, *prune_options)
    run_corestack("fit", f"{stem}.pruned.zarr")
    run_corestack("blend", f"{stem}.fit.zarr")
    return f"{stem}.blend.zarr"


def folds_of(blend):
    return OpenBlend.at(blend).predictor.folds


def write_csv(path, /, **columns):
    with Path(path).open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([list(columns), *zip(*columns.values(), strict=True)])
