"""Test loss of each recipe beside the real peers, on pools that this benchmark trains.

    python -m benchmarks.peers [--quick] [--pools FOLDER] [NAME ...]

AutoGluon is its greedy ensemble selection of 100 steps, with its temperature scaling for classes.
probmetrics is its recommended calibrator on that ensemble. scikit-learn is the default last step of its
stackers. A further pool is an .npz file with `task`, `models`, `oof`, `y`, `test` and `y_test`; predictions
are (K, N, C), or (K, N) for binary and regression, and classes are numbered from 0.
"""

import argparse
import tempfile
from collections.abc import Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import yaml
from sklearn.metrics import root_mean_squared_error

from benchmarks.measure import corestack, measure, print_table
from benchmarks.peers_env import peers_python
from benchmarks.trained_pools import SOURCES, trained_pool
from corestack_cli.core.arrays import Array, Floats

TASKS = ("binary", "multiclass", "regression")
RECIPES = ("auto", "paper", "prototype")
REFERENCE = "AutoGluon"
METHODS = (*RECIPES, "probmetrics", "scikit-learn", "mean", "best single")
QUICK = ("cancer", "diabetes")


@dataclass(frozen=True)
class Contest:
    """A pool with `(K, N, C)` predictions, and the folder that holds it as users' files."""

    folder: Path
    task: str
    oof: Floats
    labels: Array
    test: Floats
    test_labels: Array

    @classmethod
    def stage(cls, path: Path, scratch: Path) -> Self:
        pool, folder = dict(np.load(path)), scratch / path.stem
        for side in ("oof", "test"):
            (folder / side).mkdir(parents=True)
            for model, values in zip(pool["models"], pool[side], strict=True):
                np.save(folder / side / f"{model}.npy", values)
        np.save(folder / "labels.npy", pool["y"])
        task = str(pool["task"])
        oof, test = (np.stack([_columns(task, model) for model in pool[side]]) for side in ("oof", "test"))
        np.savez(folder / "pool.npz", task=task, oof=oof, y=pool["y"], test=test)
        return cls(folder, task, oof, pool["y"], test, pool["y_test"])

    def loss(self, predicted: Floats, labels: Array) -> float:
        if self.task == "regression":
            return float(root_mean_squared_error(labels, predicted))
        return float(-np.log(np.maximum(predicted[np.arange(len(labels)), labels], 1e-15)).mean())


@dataclass(frozen=True)
class Score:
    loss: float
    share_kept: float


def score_methods(contest: Contest) -> dict[str, Score]:
    """The peers have written their predictions by now."""
    folder, n_models = contest.folder, len(contest.oof)
    best = np.argmin([contest.loss(model, contest.labels) for model in contest.oof])
    entries = {"mean": (contest.test.mean(axis=0), n_models), "best single": (contest.test[best], 1)}
    with np.load(folder / "peers.npz") as peers:
        entries.update(
            zip(peers["names"], zip(peers["predictions"], peers["used"], strict=True), strict=True)
        )
    corestack("oof", "oof", "--labels", "labels.npy", "-o", "preds.zarr", cwd=folder)
    for recipe in RECIPES:
        corestack("prune", "preds.zarr", "--recipe", recipe, "-o", f"{recipe}.pruned.zarr", cwd=folder)
        corestack("fit", f"{recipe}.pruned.zarr", cwd=folder)
        corestack("blend", f"{recipe}.fit.zarr", cwd=folder)
        corestack("predict", f"{recipe}.blend.zarr", "test", "-o", f"{recipe}.npy", cwd=folder)
        retained = yaml.safe_load((folder / f"{recipe}.blend.yaml").read_text())["prune"]["retained"]
        entries[recipe] = (_columns(contest.task, np.load(folder / f"{recipe}.npy")), len(retained))
    return {
        name: Score(contest.loss(predicted, contest.test_labels), used / n_models)
        for name, (predicted, used) in entries.items()
    }


def print_scores(contests: Sequence[Contest], scores: Sequence[Mapping[str, Score]]) -> None:
    rows = [
        [
            contest.folder.name,
            "×".join(map(str, contest.oof.shape)),
            f"{of[REFERENCE].loss:.4f}",
            *_changes([of]),
        ]
        for contest, of in zip(contests, scores, strict=True)
    ]
    for task in TASKS:
        if of_task := [of for contest, of in zip(contests, scores, strict=True) if contest.task == task]:
            rows.append([f"**{task}**", "", "", *_changes(of_task)])
    kept = ([of[name].share_kept for of in scores if name in of] for name in (REFERENCE, *METHODS))
    rows.append(["**models kept**", "", *(f"{np.mean(shares):.0%}" if shares else "" for shares in kept)])
    print(f"Test log loss or RMSE of {REFERENCE}, and each method's change from it. Negative is better.\n")
    print_table(["pool", "K×N×C", REFERENCE, *METHODS], rows)


def _changes(scores: Sequence[Mapping[str, Score]]) -> list[str]:
    """Geometric means over the pools."""
    ratios = ([of[name].loss / of[REFERENCE].loss for of in scores if name in of] for name in METHODS)
    return [f"{np.expm1(np.log(each).mean()):+.1%}" if each else "" for each in ratios]


def _columns(task: str, predictions: Floats) -> Floats:
    values = predictions.astype(np.float64).reshape(len(predictions), -1)
    if task == "regression":
        return values
    return np.hstack([1 - values, values]) if values.shape[1] == 1 else values / values.sum(axis=1)[:, None]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help="only the pools of these names")
    parser.add_argument("--quick", action="store_true", help="only the two smallest pools")
    parser.add_argument("--pools", type=Path, metavar="FOLDER", help="further pools, as .npz files")
    options = parser.parse_args()
    found = sorted(options.pools.glob("*.npz")) if options.pools else []
    further = {path.stem: path for path in found if np.load(path)["task"] in TASKS}
    names = options.names or (QUICK if options.quick else [*(SOURCES | further)])
    if unknown := set(names) - {*SOURCES, *further}:
        parser.error(f"no pool is named {', '.join(sorted(unknown))}")

    python = peers_python()
    with tempfile.TemporaryDirectory() as scratch, ProcessPoolExecutor(2) as workers:
        own = workers.map(trained_pool, [name for name in names if name not in further])
        paths = [*own, *(further[name] for name in names if name in further)]
        contests = [Contest.stage(path, Path(scratch)) for path in paths]
        measure(python, Path(__file__).with_name("peer_blenders.py"), *(each.folder for each in contests))
        print_scores(contests, list(workers.map(score_methods, contests)))


if __name__ == "__main__":
    main()
