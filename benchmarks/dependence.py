"""How often groups and time order are found where they are, and where they are not.

python -m benchmarks.dependence [--seeds 100] [--rows 300 3000]
"""

import argparse
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter
from scipy.special import expit

from corestack_cli.core.arrays import Array, Floats
from corestack_cli.core.pool import Pool
from corestack_cli.formats.cells import ArrayCells
from corestack_cli.inputs.dependence import Dependence, find_dependence

Rng = np.random.Generator


@dataclass(frozen=True)
class Rows:
    seen: Floats
    """The part of the signal that the models know."""
    unseen: Floats
    columns: dict[str, Array]
    sorted_by_label: bool = False


@dataclass(frozen=True)
class _Models:
    values: Floats

    def read(self, models: Sequence[int], rows: slice) -> Floats:
        return self.values[list(models), rows]


def drift(rng: Rng, n: int, memory: float = 0.95) -> Floats:
    return np.asarray(lfilter([np.sqrt(1 - memory**2)], [1, -memory], rng.normal(size=n + 200))[200:])


def days(numbers: Array) -> Array:
    return np.asarray((np.datetime64("1950-01-01") + numbers).astype(str))


def patients(rng: Rng, n: int, size: int, shuffled: bool = False) -> Rows:
    of_row = rng.integers(n // size, size=n) if shuffled else np.arange(n) // size
    seen, unseen, born = rng.normal(size=(3, n))[:, of_row]
    columns = {"patient": of_row, "age": (50 + 15 * born).round(), "born": days((5000 * born).astype(int))}
    return Rows(seen, 2 * unseen, columns)


def series(rng: Rng, n: int, width: int, dated: bool = True) -> Rows:
    seen, unseen = (np.concatenate([drift(rng, n // width) for _ in range(width)]) for _ in range(2))
    step = np.arange(n) % (n // width)
    columns = {"day": days(step), "series": np.arange(n) // (n // width)} if dated else {}
    return Rows(seen, 2 * unseen, columns)


def feature(rng: Rng, n: int, values: int, effect: float, ordered: bool, dated: bool = False) -> Rows:
    """The models miss the feature's effect, which is curved if it is `ordered`."""
    column = rng.integers(values, size=n)
    effects = np.sin(np.linspace(0, 4, values)) * 2 if ordered else rng.normal(size=values)
    cells = days(column) if dated else column if ordered else np.char.add("v", column.astype(str))
    return Rows(rng.normal(size=n), effect * effects[column], {"feature": cells})


def plain(rng: Rng, n: int, features: int = 0, sorted_by_label: bool = False) -> Rows:
    columns = {f"x{k}": rng.integers(rng.choice([5, 30, 100, n]), size=n) for k in range(features)}
    return Rows(rng.normal(size=n), np.zeros(n), {**columns, "day": days(np.arange(n))}, sorted_by_label)


CASES: dict[str, tuple[Callable[[Rng, int], Rows], Dependence]] = {
    "patients of 3 rows": (lambda rng, n: patients(rng, n, 3), Dependence(group="patient")),
    "patients of 20 rows": (lambda rng, n: patients(rng, n, 20), Dependence(group="patient")),
    "patients, shuffled": (lambda rng, n: patients(rng, n, 10, True), Dependence(group="patient")),
    "a daily series": (lambda rng, n: series(rng, n, 1), Dependence(time="day")),
    "five daily series": (lambda rng, n: series(rng, n, 5), Dependence(time="day")),
    "a series with only a counting id": (lambda rng, n: series(rng, n, 1, False), Dependence(time="id")),
    "independent, 200 features": (lambda rng, n: plain(rng, n, 200), Dependence()),
    "sorted by label": (lambda rng, n: plain(rng, n, sorted_by_label=True), Dependence()),
    "a missed category of 6": (lambda rng, n: feature(rng, n, 6, 1, False), Dependence()),
    "a missed category of 30, weak": (lambda rng, n: feature(rng, n, 30, 0.25, False), Dependence()),
    "a missed category of 30, strong": (lambda rng, n: feature(rng, n, 30, 1, False), Dependence()),
    "a missed price": (lambda rng, n: feature(rng, n, 100, 1, True), Dependence()),
    "a missed birth date": (lambda rng, n: feature(rng, n, 20_000, 1, True, True), Dependence()),
}


def found_in(rows: Rows, task: str, rng: Rng) -> Dependence:
    n = len(rows.seen)
    views = rows.seen + 0.3 * rng.normal(size=(3, n))
    if task == "binary":
        labels = (rng.random(n) < expit(rows.seen + rows.unseen)).astype(np.int32)
        values, classes = np.stack([expit(-views), expit(views)], axis=2), ("0", "1")
    else:
        labels, values, classes = rows.seen + rows.unseen + rng.normal(size=n), views[..., None], ("value",)
    order = np.argsort(labels, kind="stable") if rows.sorted_by_label else np.arange(n)
    labels = labels[order]
    pool = Pool(task, ("a", "b", "c"), classes, n, _Models(values[:, order]), labels)
    bands = np.char.add("band ", np.floor(labels * 8).astype(str))
    columns = {"id": np.arange(n), "band": bands, "rounded": labels.round(1), **rows.columns}
    readers = {name: lambda cells=cells: ArrayCells.of(cells) for name, cells in columns.items()}
    return find_dependence(pool, readers, groups=True, time=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--rows", type=int, nargs="+", default=[300, 3000])
    arguments = parser.parse_args()
    settings = [(task, n) for task in ("regression", "binary") for n in arguments.rows]
    print("| right answers |", " | ".join(f"{task}, {n:,} rows" for task, n in settings), "|")
    for name, (make, truth) in CASES.items():
        shares = []
        for task, n in settings:
            rngs = map(np.random.default_rng, range(arguments.seeds))
            answers = [found_in(make(rng, n), task, rng) for rng in rngs]
            shares.append(np.mean([(one.group, one.time) == (truth.group, truth.time) for one in answers]))
        print(f"| {name} |", " | ".join(f"{share:.0%}" for share in shares), "|", flush=True)


if __name__ == "__main__":
    main()
