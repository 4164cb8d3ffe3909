"""A blend in production: its speed on one row, its exports, and the options of `predict`.

python -m benchmarks.serving [--pools FOLDER] [--only NAME] [CASE ...]

The pools are those of `benchmarks.trained_pools`, or the .npz files that `benchmarks.peers` takes.
"""

import argparse
import logging
import runpy
import tempfile
import timeit
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

import corestack_cli as cs
from benchmarks.measure import measure, print_table
from benchmarks.peers_env import peers_python
from benchmarks.trained_pools import SOURCES, trained_pool
from corestack_cli.core.arrays import Array

_SET_LEVEL, _INTERVAL_LEVEL = 0.95, 0.9
_BATCHES, _BATCH_ROWS = 100, 500

Row = Sequence[object]


@dataclass(frozen=True)
class Pool:
    name: str
    arrays: Mapping[str, Array]
    scratch: Path

    @property
    def is_regression(self) -> bool:
        return str(self.arrays["task"]) == "regression"

    def side(self, name: str, rows: Any = slice(None)) -> dict[str, Array]:
        return dict(zip(self.arrays["models"].tolist(), self.arrays[name][:, rows].astype("f4"), strict=True))

    @cached_property
    def blend(self) -> cs.Blend:
        return cs.ensemble(self.side("oof"), self.arrays["y"])

    def retained(self, rows: Any = slice(None)) -> dict[str, Array]:
        return {name: own for name, own in self.side("test", rows).items() if name in self.blend.retained}

    def exported(self, blend: cs.Blend) -> tuple[Callable[..., Array], onnxruntime.InferenceSession]:
        blend.save(store := self.scratch / "blend.zarr")
        python, onnx = (cs.export(store, self.scratch / f"blend.{end}").output for end in ("py", "onnx"))
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        return runpy.run_path(str(python))["predict"], onnxruntime.InferenceSession(onnx, options)

    def loss(self, predicted: Array, labels: Array) -> float:
        if self.is_regression:
            return float(np.sqrt(np.mean((predicted - labels) ** 2)))
        return float(
            -np.log(np.maximum(self.columns(predicted)[np.arange(len(labels)), labels], 1e-15)).mean()
        )

    def columns(self, predicted: Array) -> Array:
        if predicted.ndim == 2:
            return predicted
        return predicted[:, None] if self.is_regression else np.column_stack([1 - predicted, predicted])


def speed(pool: Pool) -> Iterator[Row]:
    """One row: LogisticRegression's `predict_proba` on the same models, and the others' times over it."""
    features, labels = np.column_stack(list(pool.retained().values())), pool.arrays["y_test"]
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        peer = LogisticRegression().fit(
            features, labels > np.median(labels) if pool.is_regression else labels
        )
    (python, session), row = pool.exported(pool.blend), pool.retained(slice(1))
    calls = [
        lambda: peer.predict_proba(features[:1]),
        lambda: pool.blend.predict(row),
        lambda: python(row),
        lambda: session.run(["predictions"], row),
    ]
    # By turns, so that a slow spell of the machine falls on all alike.
    base, *others = np.min(
        [[timeit.timeit(call, number=50) / 50 for call in calls] for _ in range(20)], axis=0
    )
    yield len(row), f"{1e6 * base:.0f}", *(f"{seconds / base:.1f}" for seconds in others)


def exports(pool: Pool) -> Iterator[Row]:
    """The largest difference from `Blend.predict` on the test rows, relative for regression."""
    differences = []
    for recipe in ("auto", "weights", "paper", "prototype"):
        blend = cs.ensemble(pool.side("oof"), pool.arrays["y"], recipe=recipe)
        test = {name: own for name, own in pool.side("test").items() if name in blend.retained}
        (python, session), expected = pool.exported(blend), blend.predict(test)
        errors = np.array([python(test), session.run(["predictions"], test)[0]]) - expected
        differences.append(
            np.abs(errors / (expected if pool.is_regression else 1)).reshape(2, -1).max(axis=1)
        )
    yield [f"{difference:.1e}" for difference in np.max(differences, axis=0)]


def coverage(pool: Pool, level: float | None = None) -> Iterator[Row]:
    """Coverage and size: a set's classes, or an interval's score. MAPIE has the best single model."""
    level, labels = level or (_INTERVAL_LEVEL if pool.is_regression else _SET_LEVEL), pool.arrays["y_test"]
    best = min(pool.side("oof").items(), key=lambda named: pool.loss(named[1], pool.arrays["y"]))[0]
    oof, test = (pool.columns(pool.side(side)[best]).astype("f8") for side in ("oof", "test"))
    np.savez(source := pool.scratch / "best.npz", oof=oof, y=pool.arrays["y"], test=test)
    output = pool.scratch / "mapie.npz"
    measure(peers_python(), Path(__file__).with_name("mapie_peer.py"), source, output, level)
    predict = pool.blend.predict_interval if pool.is_regression else pool.blend.predict_set
    cells: list[object] = [level]
    for found in (predict(pool.retained(), level), np.load(output)["found"]):
        if pool.is_regression:
            misses = np.maximum(found[:, 0] - labels, 0) + np.maximum(labels - found[:, 1], 0)
            held, sizes = misses == 0, found[:, 1] - found[:, 0] + 2 * misses / (1 - level)
        else:
            held, sizes = found[np.arange(len(labels)), labels], found.sum(axis=1)
        cells += [
            f"{held.mean():.3f}",
            f"{sizes.mean():,.4g}" if sizes.mean() < 1000 else f"{sizes.mean():,.0f}",
        ]
    yield cells


def prior(pool: Pool) -> Iterator[Row]:
    """Of 100 batches of test rows as they are, and 100 resampled to a random balance: how many it acts on."""
    if pool.is_regression:
        return
    rng, labels, cells = np.random.default_rng(0), pool.arrays["y_test"], []
    counts = np.bincount(labels)
    for is_skewed in (False, True):
        ratios = []
        for _ in range(_BATCHES):
            chances = (rng.dirichlet(np.ones(len(counts))) / np.maximum(counts, 1))[labels]
            size = min(_BATCH_ROWS, len(labels) // 2)
            rows = rng.choice(len(labels), size, is_skewed, chances / chances.sum() if is_skewed else None)
            moved, plain = (pool.blend.predict(pool.retained(rows), prior=own) for own in ("estimate", None))
            ratios.append(pool.loss(moved, labels[rows]) / pool.loss(plain, labels[rows]))
        cells += [f"{np.count_nonzero(np.array(ratios) != 1)}", f"{np.mean(ratios):.3f}"]
    yield cells


def missing(pool: Pool) -> Iterator[Row]:
    """With each retained model missing in turn: the loss beside that of a refit on the rest of the pool."""
    changes, labels = [], pool.arrays["y_test"]
    for name in pool.blend.retained if len(pool.blend.retained) > 1 else ():
        oof, test = ({k: own for k, own in pool.side(side).items() if k != name} for side in ("oof", "test"))
        refitted = pool.loss(cs.ensemble(oof, pool.arrays["y"]).predict(test), labels)
        changes.append(pool.loss(pool.blend.predict(test, fill_missing=True), labels) / refitted - 1)
    if changes:
        yield len(changes), f"{np.mean(changes):+.1%}", f"{max(changes):+.1%}"


CASES: Mapping[str, tuple[Callable[..., Iterator[Row]], Sequence[str]]] = {
    "speed": (speed, ["models", "LogisticRegression, µs", "`Blend.predict`", "`.py`", "`.onnx`"]),
    "exports": (exports, ["`.py`", "`.onnx`"]),
    "coverage": (coverage, ["level", "held", "size", "MAPIE: held", "size"]),
    "prior": (prior, ["as they are: acted", "loss ratio", "resampled: acted", "loss ratio"]),
    "missing": (missing, ["models", "mean", "worst"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--pools", type=Path, metavar="FOLDER")
    parser.add_argument("--only", action="append", metavar="NAME", help="a pool; repeat for more")
    parser.add_argument("--level", type=float, help="of the case `coverage`")
    options = parser.parse_args()
    logging.getLogger("corestack_cli").setLevel(logging.ERROR)
    names = options.only or (
        [path.stem for path in sorted(options.pools.glob("*.npz"))] if options.pools else SOURCES
    )
    with tempfile.TemporaryDirectory() as scratch:
        paths = {
            name: options.pools / f"{name}.npz" if options.pools else trained_pool(name) for name in names
        }
        pools = [Pool(name, dict(np.load(path)), Path(scratch)) for name, path in paths.items()]
        for name in options.cases or CASES:
            case, headers = CASES[name]
            level = [options.level] if case is coverage else []
            print(case.__doc__)
            print_table(
                ["pool", *headers], [[pool.name, *row] for pool in pools for row in case(pool, *level)]
            )


if __name__ == "__main__":
    main()
