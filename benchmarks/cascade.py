"""A cascade beside the full blend, and beside `--budget` at the cascade's cost, on test rows.

python -m benchmarks.cascade [NAME ...]

The real pools are those of `benchmarks.trained_pools`, with the costs of the sample data's twelve models.
In the simulated ones, each model costs twice as much as the next worse, and the test has 20,000 rows.
"""

import argparse
import csv
import logging
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import yaml
from sklearn.metrics import log_loss

import corestack_cli as cs
from benchmarks.correlated_pools import Shape, write_models
from benchmarks.measure import print_table, verdict
from benchmarks.trained_pools import trained_pool
from corestack_cli.core.arrays import Array, Ints

_COSTS = Path(__file__).resolve().parent.parent / "sample_data" / "multiclass" / "costs.csv"
_TEST_ROWS = 20_000
_MOST_COST, _MOST_LOSS, _MOST_POINTS = 0.40, 0.04, 0.15


@dataclass(frozen=True)
class Job:
    """Its out-of-fold files are `oof/` and `oof_labels.npy` in the folder that made it."""

    test: Mapping[str, Array]
    labels: Array
    costs: Mapping[str, float]

    def scores(self, predicted: Array) -> tuple[float, float]:
        """The log loss, and the accuracy in points."""
        chances = np.column_stack([1 - predicted, predicted]) if predicted.ndim == 1 else predicted
        chances = chances / chances.sum(axis=1, keepdims=True, dtype=np.float64)
        loss = log_loss(self.labels, chances, labels=range(chances.shape[1]))
        return loss, 100 * float(np.mean(chances.argmax(axis=1) == self.labels))


def real(name: str, folder: Path) -> Job:
    pool = dict(np.load(trained_pool(name)))
    (folder / "oof").mkdir()
    for model, values in zip(pool["models"], pool["oof"], strict=True):
        np.save(folder / "oof" / f"{model}.npy", values)
    np.save(folder / "oof_labels.npy", pool["y"])
    _, *lines = csv.reader(_COSTS.read_text(encoding="utf-8").splitlines())
    test = dict(zip(pool["models"].tolist(), pool["test"], strict=True))
    return Job(test, pool["y_test"], {model: float(cost) for model, cost in lines})


def simulated(shape: Shape, folder: Path) -> Job:
    write_models(folder / "oof", shape, seed=0)
    labels = np.load(write_models(folder / "test", Shape(shape.models, _TEST_ROWS, shape.classes), seed=1))
    scores = cs.oof(folder / "oof", labels=folder / "oof_labels.npy", dry_run=True).sections.oof.scores
    worst_first = sorted(scores, key=scores.__getitem__, reverse=True)
    test = {name: np.load(folder / "test" / f"{name}.npy") for name in scores}
    return Job(test, labels, {name: 2.0**place for place, name in enumerate(worst_first)})


JOBS: Mapping[str, Callable[[Path], Job]] = {
    **{name: partial(real, name) for name in ("digits", "leaves", "ketchup", "cells", "mortgages")},
    **{str(shape): partial(simulated, shape) for shape in (Shape(12, 8000, 26), Shape(12, 8000, 2))},
}


def compare(job: Job, folder: Path) -> list[str]:
    (folder / "costs.yaml").write_text(yaml.safe_dump(dict(job.costs)), encoding="utf-8")
    pool = cs.oof(
        folder / "oof", folder / "preds.zarr", labels=folder / "oof_labels.npy", costs=folder / "costs.yaml"
    )
    spent: list[float] = []

    def blended(name: str, **limits: float) -> tuple[cs.Result, tuple[float, float]]:
        blend = cs.blend(cs.fit(cs.prune(pool, folder / f"{name}.pruned.zarr", **limits)))
        loaded = cs.load(blend)
        assert isinstance(loaded, cs.Blend)
        return blend, job.scores(loaded.predict(job.test))

    def run(model: str, rows: Ints) -> Array:
        spent.append(job.costs[model] * len(rows) / len(job.labels))
        return np.asarray(job.test[model][rows])

    blend, (full_loss, full_accuracy) = blended("full")
    cascade = cs.load(cs.cascade(blend))
    assert isinstance(cascade, cs.Cascade)
    loss, accuracy = job.scores(cascade.run({name: partial(run, name) for name in job.test}, len(job.labels)))
    share = sum(spent) / sum(job.costs[name] for name in cascade.order)
    _, (budget_loss, _) = blended("budget", budget=sum(spent))
    change, points = loss / full_loss - 1, accuracy - full_accuracy
    met = share <= _MOST_COST and change <= _MOST_LOSS and points >= -_MOST_POINTS
    return [
        f"{share:.2f}",
        f"{change:+.1%}",
        f"{points:+.2f}",
        f"{budget_loss / full_loss - 1:+.1%}",
        verdict(met),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(JOBS))
    logging.getLogger("corestack_cli").setLevel(logging.ERROR)
    rows = []
    for name in parser.parse_args().names or JOBS:
        with tempfile.TemporaryDirectory() as scratch:
            job = JOBS[name](Path(scratch))
            rows.append([name, f"{len(job.labels):,}", *compare(job, Path(scratch))])
    print_table(
        ["pool", "test rows", "cost", "log loss", "accuracy, points", "`--budget`'s log loss", ""], rows
    )


if __name__ == "__main__":
    main()
