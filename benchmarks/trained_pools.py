"""Pools of real models' predictions: the sample data's twelve models, trained on public data."""

import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import datasets
from threadpoolctl import threadpool_limits

from benchmarks.measure import measure
from benchmarks.peers_env import peers_python
from corestack_cli.core.arrays import Array
from sample_data.make_samples import Split, train_models

_CACHE = Path(__file__).resolve().parent.parent / "build" / "pools"
_TEST_SHARE = 0.5


@dataclass(frozen=True)
class Source:
    task: str
    load: Callable[[], tuple[Array, Array]]


def _from_r(name: str, target: str, *dropped: str) -> tuple[Array, Array]:
    """`dropped` are the columns that name a row or give its target away."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "table.npz"
        measure(peers_python(), Path(__file__).with_name("r_table.py"), path, name, target, *dropped)
        with np.load(path) as table:
            return table["features"], table["labels"]


def _r_source(task: str, *table: str) -> Source:
    return Source(task, partial(_from_r, *table))


SOURCES = {
    "cancer": Source("binary", partial(datasets.load_breast_cancer, return_X_y=True)),
    "cells": _r_source("binary", "modeldata/cells", "class", "case"),
    "mortgages": _r_source("binary", "AER/HMDA", "deny"),
    "opinions": _r_source("binary", "carData/CES11", "abortion", "id"),
    "smoking": _r_source("binary", "openintro/smoking", "smoke", "amt_weekends", "amt_weekdays", "type"),
    "digits": Source("multiclass", partial(datasets.load_digits, return_X_y=True)),
    "leaves": _r_source("multiclass", "modeldata/leaf_id_flavia", "species"),
    "ketchup": _r_source("multiclass", "Ecdat/Catsup", "choice", "id"),
    "occupations": _r_source("multiclass", "Ecdat/Males", "occupation", "nr"),
    "votes": _r_source("multiclass", "carData/BEPS", "vote"),
    "diabetes": Source("regression", partial(datasets.load_diabetes, return_X_y=True)),
    "cars": _r_source("regression", "modeldata/car_prices", "Price"),
    "concrete": _r_source("regression", "modeldata/concrete", "compressive_strength"),
    "houses": _r_source("regression", "modeldata/Sacramento", "price", "zip"),
    "wages": _r_source("regression", "ISLR/Wage", "wage", "logwage"),
}


def trained_pool(name: str) -> Path:
    """The pool's `.npz` file, under `build/`, where it stays for the next run."""
    path, source = _CACHE / f"{name}.npz", SOURCES[name]
    if path.exists():
        return path
    features, labels = source.load()
    if source.task != "regression":
        labels = np.unique(labels, return_inverse=True)[1]
    split = Split.of(source.task, labels, _TEST_SHARE)
    with threadpool_limits(1):
        models = dict(train_models(source.task, features, labels, split))
    arrays: dict[str, Any] = {
        "task": source.task,
        "models": list(models),
        "oof": np.stack([model.oof.squeeze() for model in models.values()]),
        "y": labels[split.train],
        "test": np.stack([model.test.squeeze() for model in models.values()]),
        "y_test": labels[split.test],
    }
    _CACHE.mkdir(parents=True, exist_ok=True)
    np.savez(unfinished := path.with_suffix(".part.npz"), **arrays)
    return unfinished.replace(path)
