"""AutoGluon's greedy selection of 25, then its temperature scaling. Runs in the peers' environment.

python benchmarks/greedy.py FOLDER ROWS    # fits on the first ROWS of FOLDER/oof, and predicts FOLDER/test
"""

import json
import sys
import time
from pathlib import Path

import numpy as np
from autogluon.core.calibrate.temperature_scaling import apply_temperature_scaling, tune_temperature_scaling
from autogluon.core.metrics import get_metric
from autogluon.core.models.greedy_ensemble.ensemble_selection import EnsembleSelection
from numpy.typing import NDArray

_SMALLEST_PROBABILITY = 1e-15


def blended(files: list[Path], weights: NDArray[np.float64], rows: int | None) -> NDArray[np.float32]:
    used = [(float(weight), file) for weight, file in zip(weights, files, strict=True) if weight]
    mean = sum(weight * np.load(file, "r")[:rows] for weight, file in used)
    # AutoGluon gives up on a temperature when it meets an exact zero.
    return np.maximum(np.column_stack([1 - mean, mean]) if mean.ndim == 1 else mean, _SMALLEST_PROBABILITY)


def main(folder: Path, rows: int) -> None:
    oof_files, test_files = (sorted((folder / side).iterdir()) for side in ("oof", "test"))
    labels = np.load(folder / "oof_labels.npy")[:rows]
    oof = [np.array(np.load(file, "r")[:rows]) for file in oof_files]
    task = "binary" if oof[0].ndim == 1 else "multiclass"
    selection = EnsembleSelection(25, task, get_metric("log_loss", task))
    start = time.perf_counter()
    selection.fit(oof, labels)
    seconds = time.perf_counter() - start
    del oof

    temperature = tune_temperature_scaling(blended(oof_files, selection.weights_, rows), labels) or 1.0
    test = apply_temperature_scaling(blended(test_files, selection.weights_, None), temperature, "multiclass")
    np.save(folder / "greedy.npy", test[:, 1] if task == "binary" else test)
    print(json.dumps({"seconds": seconds, "models": int(np.count_nonzero(selection.weights_))}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
