"""Does `report --nested` tell the truth? Many small pools, each judged again on fresh rows.

python -m benchmarks.honesty [--pools 100]
"""

import argparse
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from scipy.special import softmax

import corestack_cli
from benchmarks.measure import print_table, verdict
from corestack_cli.core.arrays import Array, Floats

ROWS, FRESH_ROWS, MODELS = 300, 20_000, 4
WIDTHS = {"binary": 2, "multiclass": 3, "regression": 1}


@dataclass(frozen=True)
class Outcome:
    claimed: bool
    covered: bool
    reported_gain: float
    fresh_gain: float


def simulate(task: str, can_gain: bool, seed: int) -> tuple[dict[str, Floats], Array]:
    """Noisy views of the signal that the labels are drawn from.

    Unless `can_gain`, the first view has no noise: it is the true distribution, which nothing can beat.
    """
    rng = np.random.default_rng([seed, can_gain])
    signal = 2 * rng.normal(size=(ROWS + FRESH_ROWS, WIDTHS[task]))
    noise = np.linspace(1.5, 1.8, MODELS) if can_gain else np.linspace(0, 0.9, MODELS)
    # Shrinking a view towards 0 makes it the expected signal, so that calibration alone gains little.
    views = [(signal + sd * rng.normal(size=signal.shape)) * 4 / (4 + sd**2) for sd in noise]
    if task == "regression":
        labels = signal[:, 0] + rng.normal(size=len(signal))
        return {f"m{k}": view[:, 0] for k, view in enumerate(views)}, labels
    labels = (signal + rng.gumbel(size=signal.shape)).argmax(axis=1)
    return {f"m{k}": softmax(view, axis=1) for k, view in enumerate(views)}, labels


def loss(task: str, predicted: Floats, labels: Array) -> float:
    if task == "regression":
        return float(np.sqrt(np.mean((predicted - labels) ** 2)))
    if predicted.ndim == 1:
        predicted = np.column_stack([1 - predicted, predicted])
    return float(-np.log(predicted[np.arange(len(labels)), labels]).mean())


def judge(can_gain: bool, seed: int) -> Outcome:
    task = list(WIDTHS)[seed % len(WIDTHS)]
    models, labels = simulate(task, can_gain, seed)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "oof").mkdir()
        for name, values in models.items():
            np.save(folder / "oof" / f"{name}.npy", values[:ROWS])
        np.save(folder / "labels.npy", labels[:ROWS])
        result = corestack_cli.oof(
            folder / "oof", folder / "preds.zarr", labels=folder / "labels.npy", jobs=1
        )
        for stage in (corestack_cli.prune, corestack_cli.fit, corestack_cli.blend):
            result = stage(result.output, jobs=1)
        report = corestack_cli.report(result.output, nested=True, jobs=1).manifest["report"]
        fresh = {name: values[ROWS:] for name, values in models.items()}
        blended = corestack_cli.load(result.output).predict(fresh)
    best_single = fresh[report["about"]["best_single"]["models"][0]]
    fresh_gain = loss(task, best_single, labels[ROWS:]) - loss(task, blended, labels[ROWS:])
    gain = report["gain"]
    low, high = gain["interval"]
    return Outcome(gain["finding"] == "better", low <= fresh_gain <= high, gain["estimate"], fresh_gain)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pools", type=int, default=100, help="pools for each case")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    options = parser.parse_args()
    pools, rows = options.pools, []
    with ProcessPoolExecutor(options.jobs) as workers:
        for case, can_gain in (("no blend can win", False), ("a clear gain", True)):
            outcomes = list(workers.map(partial(judge, can_gain), range(pools)))
            claimed = 100 * sum(outcome.claimed for outcome in outcomes) / pools
            covered = 100 * sum(outcome.covered for outcome in outcomes) / pools
            target, met = ("at least 90%", claimed >= 90) if can_gain else ("at most 7%", claimed <= 7)
            gains = np.mean([(outcome.reported_gain, outcome.fresh_gain) for outcome in outcomes], axis=0)
            rows += [
                (case, "claims a gain", f"{claimed:.0f}%", target, verdict(met)),
                (case, "covers the fresh gain", f"{covered:.0f}%", "at least 85%", verdict(covered >= 85)),
                (case, "mean gain: reported, fresh", f"{gains[0]:.4f}, {gains[1]:.4f}", "", ""),
            ]
    print(f"{pools} pools a case, of {MODELS} models and {ROWS} rows: {', '.join(WIDTHS)} in turn.\n")
    print_table(["case", "figure", "measured", "target", ""], rows)


if __name__ == "__main__":
    main()
