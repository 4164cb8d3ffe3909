"""The peers' side of `benchmarks.peers`. It runs in their environment, and never sees a test label.

python peer_blenders.py FOLDER...    # reads FOLDER/pool.npz and writes FOLDER/peers.npz
"""

import sys
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from autogluon.core.calibrate.temperature_scaling import apply_temperature_scaling, tune_temperature_scaling
from autogluon.core.metrics import get_metric
from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection
from numpy.typing import NDArray
from probmetrics.calibrators import get_calibrator
from sklearn.linear_model import LogisticRegression, RidgeCV

Array = NDArray[Any]
_SMALLEST_PROBABILITY = 1e-15


def greedy_weights(task: str, oof: Array, labels: Array) -> Array:
    metric = get_metric("root_mean_squared_error" if task == "regression" else "log_loss", task)
    selection = EnsembleSelection(100, task, metric, random_state=np.random.RandomState(0))
    selection.fit(list(oof if task == "multiclass" else oof[..., -1]), labels)
    return np.asarray(selection.weights_)


def side_by_side(predictions: Array) -> Array:
    """The features of scikit-learn's stackers, which drop the negative class of a binary task."""
    return np.hstack(predictions[..., 1:] if predictions.shape[2] == 2 else predictions)


def blend(task: str, oof: Array, labels: Array, test: Array) -> Iterator[tuple[str, Array, int]]:
    """Each peer's name, its test predictions, and how many models it needs."""
    weights = greedy_weights(task, oof, labels)
    used = int(np.count_nonzero(weights))
    greedy_oof, greedy_test = np.tensordot(weights, oof, 1), np.tensordot(weights, test, 1)
    if task == "regression":
        yield "AutoGluon", greedy_test, used
        stacker = RidgeCV().fit(side_by_side(oof), labels)
        yield "scikit-learn", stacker.predict(side_by_side(test))[:, None], len(oof)
        return
    # AutoGluon gives up on a temperature when it meets an exact zero.
    greedy_oof, greedy_test = (np.maximum(each, _SMALLEST_PROBABILITY) for each in (greedy_oof, greedy_test))
    temperature = tune_temperature_scaling(greedy_oof, labels) or 1.0
    yield "AutoGluon", apply_temperature_scaling(greedy_test, temperature, "multiclass"), used
    stacker = LogisticRegression(max_iter=1000).fit(side_by_side(oof), labels)
    predicted = np.zeros_like(greedy_test)
    predicted[:, stacker.classes_] = stacker.predict_proba(side_by_side(test))
    yield "scikit-learn", predicted, len(oof)
    calibrator = get_calibrator("logistic").fit(greedy_oof, labels)
    yield "probmetrics", calibrator.predict_proba(greedy_test), used


def main() -> None:
    warnings.simplefilter("ignore")
    for folder in map(Path, sys.argv[1:]):
        with np.load(folder / "pool.npz") as pool:
            names, predictions, used = zip(
                *blend(str(pool["task"]), pool["oof"], pool["y"], pool["test"]), strict=True
            )
        np.savez(folder / "peers.npz", names=names, predictions=predictions, used=used)


if __name__ == "__main__":
    main()
