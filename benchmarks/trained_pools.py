"""Pools of real models' predictions: the sample data's twelve models, trained on nine data sets."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from sklearn import datasets
from threadpoolctl import threadpool_limits

from corestack_cli.core.arrays import Array
from sample_data.make_samples import Split, train_models

_CACHE = Path(__file__).resolve().parent.parent / "build" / "pools"
_classes = partial(datasets.make_classification, n_features=16, n_informative=8, random_state=0)


@dataclass(frozen=True)
class Source:
    task: str
    load: Callable[[], tuple[Array, Array]]
    test_share: float = 0.6
    """Generated rows are free, and more of them make the test loss steadier."""


SOURCES = {
    "cancer": Source("binary", partial(datasets.load_breast_cancer, return_X_y=True), 0.4),
    "hastie": Source("binary", partial(datasets.make_hastie_10_2, n_samples=4000, random_state=0)),
    "rare": Source("binary", partial(_classes, 5000, weights=[0.95], flip_y=0.02)),
    "digits": Source("multiclass", partial(datasets.load_digits, return_X_y=True), 0.5),
    "clusters": Source("multiclass", partial(_classes, 4000, n_classes=4, flip_y=0.05)),
    "long_tail": Source(
        "multiclass", partial(_classes, 4000, n_classes=8, weights=0.36 * 0.65 ** np.arange(7))
    ),
    "diabetes": Source("regression", partial(datasets.load_diabetes, return_X_y=True), 0.4),
    "friedman1": Source("regression", partial(datasets.make_friedman1, 3000, noise=1, random_state=0)),
    "friedman3": Source("regression", partial(datasets.make_friedman3, 3000, noise=0.1, random_state=0)),
}


def trained_pool(name: str) -> Path:
    """The pool's `.npz` file, under `build/`, where it stays for the next run."""
    path, source = _CACHE / f"{name}.npz", SOURCES[name]
    if path.exists():
        return path
    features, labels = source.load()
    if source.task != "regression":
        labels = np.unique(labels, return_inverse=True)[1]
    split = Split.of(source.task, labels, source.test_share)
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
