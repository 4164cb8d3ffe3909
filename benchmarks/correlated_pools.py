"""Simulated classifiers of any size, written a few rows at a time as one `.npy` file for each model.

The models err as real ones do. All miss a part of the truth, those of one family share their mistakes, and
each has its own noise, class biases and miscalibration. Rows differ in difficulty, a model is now and then
confidently wrong, and some labels are noise. The noise is in the logits, which suits a blend in log space.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

Floats = NDArray[np.float32]

_CELLS_AT_ONCE = 2**18
_LOOK_ALIKES = 4
_WRONG_LABELS = 0.02
_BLUNDERS = 0.02


@dataclass(frozen=True)
class Shape:
    models: int
    rows: int
    classes: int

    def __str__(self) -> str:
        return f"{self.models:,} × {self.rows:,} × {self.classes:,}"


def write_models(folder: Path, shape: Shape, seed: int) -> Path:
    """Write the models' files, and return that of the labels. Another seed gives the same models new rows."""
    folder.mkdir(parents=True)
    zoo, rng = _Zoo(shape), np.random.default_rng([1, seed])
    paths = [folder / f"m{model:04}.npy" for model in range(shape.models)]
    stored_shape = (shape.rows,) if shape.classes == 2 else (shape.rows, shape.classes)
    labels = []
    for path in paths:
        with path.open("wb") as file:
            npy.write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": stored_shape})
    step = max(1, _CELLS_AT_ONCE // shape.classes)
    for start in range(0, shape.rows, step):
        truth = _true_logits(min(step, shape.rows - start), shape.classes, rng)
        labels.append(_draw_labels(truth, rng))
        for path, predictions in zip(paths, zoo.predict(truth, rng), strict=True):
            with path.open("ab") as file:
                file.write((predictions[:, 1] if shape.classes == 2 else predictions).tobytes())
    labels_path = folder.with_name(f"{folder.name}_labels.npy")
    np.save(labels_path, np.concatenate(labels))
    return labels_path


class _Zoo:
    def __init__(self, shape: Shape) -> None:
        rng, count = np.random.default_rng(0), shape.models
        self.families = round(math.sqrt(count))
        self.family = np.arange(count) % self.families
        self.family_noise = rng.uniform(0.5, 1.0, self.families).tolist()
        self.own_noise = np.exp(rng.uniform(np.log(0.15), np.log(1.2), count)).tolist()
        self.sharpness = rng.uniform(0.7, 1.3, count).tolist()
        self.bias = 0.2 * _normal((count, shape.classes), rng)

    def predict(self, truth: Floats, rng: np.random.Generator) -> Iterator[Floats]:
        rows, classes = truth.shape
        # With few classes the margins are small, and so is the noise of a model that anyone would keep.
        difficulty = min(1, 0.6 * math.log(classes)) * np.exp(0.4 * _normal((rows, 1), rng))
        seen = truth + 0.6 * difficulty * _normal(truth.shape, rng)
        views = [seen + noise * difficulty * _normal(truth.shape, rng) for noise in self.family_noise]
        for model, family in enumerate(self.family):
            logits = views[family] + self.own_noise[model] * difficulty * _normal(truth.shape, rng)
            blunders = np.flatnonzero(rng.random(rows) < _BLUNDERS)
            logits[blunders, rng.integers(classes, size=len(blunders))] += 1.5 * math.log(classes) + 2
            yield _softmax(self.sharpness[model] * (logits + self.bias[model]))


def _true_logits(rows: int, classes: int, rng: np.random.Generator) -> Floats:
    """One class stands out by a varying margin, and its neighbours look like it."""
    logits = _normal((rows, classes), rng)
    main, margin = (
        rng.integers(classes, size=rows),
        math.log(classes) + rng.gamma(3, 0.3 * math.log(classes), rows),
    )
    logits[np.arange(rows), main] += margin
    for offset in range(1, min(_LOOK_ALIKES, classes - 1)):
        logits[np.arange(rows), (main + offset) % classes] += margin * rng.uniform(0.2, 0.9, rows)
    return logits


def _draw_labels(logits: Floats, rng: np.random.Generator) -> NDArray[np.int64]:
    rows, classes = logits.shape
    drawn = (_softmax(logits).cumsum(axis=1)[:, :-1] < rng.random((rows, 1))).sum(axis=1)
    return np.where(rng.random(rows) < _WRONG_LABELS, rng.integers(classes, size=rows), drawn)


def _normal(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    return rng.standard_normal(shape, np.float32)


def _softmax(logits: Floats) -> Floats:
    if logits.shape[1] == 2:
        # The same, without NumPy's slow reductions along a short axis.
        return 1 / (1 + np.exp(logits[:, ::-1] - logits))
    odds = np.exp(logits - logits.max(axis=1, keepdims=True))
    return odds / odds.sum(axis=1, keepdims=True)
