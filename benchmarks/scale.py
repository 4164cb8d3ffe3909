"""Time and memory on large pools, each beside its baseline in the same run, with the default recipe.

python -m benchmarks.scale                   # every case at full size: 25 GB of disk, and 8 GB for AutoGluon
python -m benchmarks.scale binary wide       # some cases
python -m benchmarks.scale --scale 0.1       # a tenth of the rows; the targets are for the full size
python -m benchmarks.scale --greedy-rows 0.1 # fit AutoGluon on a tenth of the rows, and extrapolate its time

"A read" is one checksummed read of the pool by zarr-python, from the page cache, without Python's start-up.
Our commands are timed as whole processes. AutoGluon's time is that of its selection alone, arrays in memory.
"""

import argparse
import json
import re
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np
import zarr

from benchmarks.correlated_pools import Shape, write_models
from benchmarks.measure import Usage, corestack, import_zarr, measure, print_table, total, verdict
from benchmarks.peers_env import peers_python
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.pruning.redundancy import similarity_matrix
from corestack_cli.storage.blocks import map_pool
from corestack_cli.storage.pools import load_pool
from corestack_cli.storage.store import open_store

IMAGENET = Shape(14, 50_000, 1000)
BINARY = Shape(100, 1_000_000, 2)
WIDE = Shape(1000, 20_000, 2)
MANY_CLASSES = Shape(14, 5000, 10_000)

_STAGES = {
    "oof": ("oof", "--labels", "oof_labels.npy", "-o", "preds.zarr"),
    "prune": ("preds.zarr",),
    "fit": ("preds.pruned.zarr",),
    "blend": ("preds.fit.zarr",),
    "predict": ("preds.blend.zarr", "test", "-o", "blended.npy"),
    "report": ("preds.blend.zarr",),
}
_FITTING = ("prune", "fit", "blend")
_MOST_MB = 1000
_MOST_GROWTH = 1.3
_TAU = 0.85

Row = tuple[str, str, str, str]
"""What was measured, the figure, the target and the verdict."""


@dataclass(frozen=True)
class Greedy:
    seconds: float
    models: int
    loss: float
    note: str


class Job:
    """One pool and what has been measured on it. Each thing is made when it is first asked for."""

    def __init__(self, folder: Path, shape: Shape, greedy_rows: float) -> None:
        self.folder, self.shape, self._greedy_rows = folder, shape, greedy_rows
        self._usages: dict[str, Usage] = {}

    def stage(self, name: str) -> Usage:
        if name not in self._usages:
            order = list(_STAGES)
            if name == "oof":
                self._models("oof")
            else:
                self.stage(order[min(order.index(name) - 1, order.index("blend"))])
            if name == "predict":
                self._models("test")
            usage = self._usages[name] = corestack(name, *_STAGES[name], "--force", cwd=self.folder)
            figures = f"{usage.seconds:.2f} s, {usage.cpu_seconds:.2f} CPU s, {usage.peak_mb:.0f} MB"
            print(f"{self.shape}: {name}: {figures}", file=sys.stderr)
        return self._usages[name]

    def stages(self, *names: str) -> Usage:
        return total([self.stage(name) for name in names or _STAGES])

    def with_least_memory(self, name: str) -> tuple[list[int], float]:
        """Give a stage what it asks for until it runs. Returns the asks and the peak, in MB."""
        self.stage(name)
        asked = [1]
        while True:
            try:
                usage = corestack(
                    name, *_STAGES[name], "--force", "--memory", f"{asked[-1]}MB", cwd=self.folder
                )
                return asked[1:] or asked, usage.peak_mb
            except SystemExit as failure:
                if (enough := re.search(r"Give --memory (\d+)MB", str(failure))) is None:
                    raise
                asked.append(int(enough[1]))

    @cached_property
    def store(self) -> str:
        self.stage("oof")
        return str(self.folder / "preds.zarr")

    @cached_property
    def read_seconds(self) -> float:
        array = zarr.open_array(f"{self.store}/predictions", mode="r")
        step = array.chunks[1]
        return _best_of_three(
            lambda: [array[:, row : row + step].shape for row in range(0, array.shape[1], step)]
        )

    @cached_property
    def own_read_seconds(self) -> float:
        pool = load_pool(open_store(self.store))
        return _best_of_three(lambda: list(map_pool(lambda block: None, pool, Runtime(), "Reading")))

    @cached_property
    def greedy(self) -> Greedy:
        self._models("oof")
        self._models("test")
        rows = round(self.shape.rows * self._greedy_rows)
        script = Path(__file__).with_name("greedy.py").resolve()
        found = json.loads(measure(peers_python(), "-P", script, self.folder, rows).stdout.splitlines()[-1])
        note = "" if rows == self.shape.rows else f", from {rows:,} rows"
        return Greedy(
            found["seconds"] * self.shape.rows / rows, found["models"], self.loss("greedy.npy"), note
        )

    def loss(self, name: str) -> float:
        labels, predicted = np.load(self.folder / "test_labels.npy"), np.load(self.folder / name, "r")
        if predicted.ndim == 1:
            predicted = np.column_stack([1 - predicted, predicted])
        return -float(
            np.log(np.maximum(predicted[np.arange(len(labels)), labels], 1e-15), dtype=float).mean()
        )

    def _models(self, side: str) -> None:
        if not (self.folder / f"{side}_labels.npy").exists():
            write_models(self.folder / side, self.shape, seed=["oof", "test"].index(side))


Jobs = Callable[[Shape], Job]


def imagenet(jobs: Jobs) -> Iterator[Row]:
    job = jobs(IMAGENET)
    read = job.read_seconds
    yield f"{job.shape}: a read", f"{read:.2f} s (corestack's own: {job.own_read_seconds:.2f} s)", "", ""
    for names, most in ((_FITTING, 8), (("predict",), 6), (("report",), 20)):
        seconds = job.stages(*names).seconds
        figure = f"{seconds / read:.1f} reads ({seconds:.1f} s)"
        yield f"{job.shape}: {', '.join(names)}", figure, f"≤ {most}", verdict(seconds <= most * read)
    yield _memory(job)
    yield from _against_greedy(job, speed_up=10)


def ten_retained(jobs: Jobs) -> Iterator[Row]:
    """Pruning keeps fewer than ten of these models, so ten are named."""
    job = jobs(IMAGENET)
    read, keep = job.read_seconds, [f"--keep=m{model:04}" for model in range(10)]
    stages = (
        ("prune", "preds.zarr", *keep, "-o", "ten.pruned.zarr"),
        ("fit", "ten.pruned.zarr"),
        ("blend", "ten.fit.zarr"),
    )
    usage = total([corestack(*stage, "--force", cwd=job.folder) for stage in stages])
    retained = len(open_store(str(job.folder / "ten.blend.zarr")).manifest["prune"]["retained"])
    what, reads = f"{job.shape}, {retained} retained: {', '.join(_FITTING)}", usage.seconds / read
    yield what, f"{reads:.1f} reads ({usage.seconds:.1f} s)", "≤ 8", verdict(reads <= 8)
    yield what, f"{usage.peak_mb:.0f} MB", "< 600", verdict(usage.peak_mb < 600)


def binary(jobs: Jobs) -> Iterator[Row]:
    yield _memory(jobs(BINARY))
    yield from _against_greedy(jobs(BINARY), speed_up=1)


def wide(jobs: Jobs) -> Iterator[Row]:
    job = jobs(WIDE)
    seconds = job.stage("prune").seconds
    ratio = seconds / import_zarr().seconds
    yield (
        f"{job.shape}: prune",
        f"{ratio:.0f} × `import zarr` ({seconds:.1f} s)",
        "≤ 150",
        verdict(ratio <= 150),
    )
    yield _memory(job, "prune")
    predictions = load_pool(open_store(job.store)).predictions.read(range(job.shape.models), slice(4096))
    every, hashed = (
        np.triu(similarity_matrix(predictions, lsh=lsh, tau=_TAU), 1) > _TAU for lsh in (False, True)
    )
    recall = hashed[every].mean()
    figure = f"{recall:.2%} of {every.sum():,}"
    yield f"{job.shape}: pairs over τ = {_TAU} that LSH finds", figure, "≥ 99%", verdict(recall >= 0.99)


def rows(jobs: Jobs) -> Iterator[Row]:
    for shape in (IMAGENET, BINARY):
        small, large = jobs(replace(shape, rows=shape.rows // 10)), jobs(shape)
        for names in (_FITTING, ("predict",), ("report",), ()):
            few, many = small.stages(*names), large.stages(*names)
            slower, larger = many.seconds / few.seconds, many.peak_bytes / few.peak_bytes
            what = f"{large.shape} over a tenth of its rows: {', '.join(names) or 'all six stages'}"
            yield what, f"{slower:.1f} × the time", "≤ 11", verdict(slower <= 11)
            figure = f"{larger:.2f} × the memory ({many.peak_mb:.0f} over {few.peak_mb:.0f} MB)"
            yield what, figure, f"≤ {_MOST_GROWTH}", verdict(larger <= _MOST_GROWTH)


def classes(jobs: Jobs) -> Iterator[Row]:
    job = jobs(MANY_CLASSES)
    yield f"{job.shape}: {', '.join(_FITTING)}", f"{job.stages(*_FITTING).seconds:.1f} s", "", ""
    yield _memory(job)


def memory(jobs: Jobs) -> Iterator[Row]:
    for job in (jobs(IMAGENET), jobs(BINARY)):
        for name in _STAGES:
            asked, peak_mb = job.with_least_memory(name)
            figure = f"{peak_mb:.0f} MB, after asking for {', '.join(map(str, asked))}"
            yield (
                f"{job.shape}: {name} with the least --memory",
                figure,
                f"≤ {asked[-1]}",
                verdict(peak_mb <= asked[-1]),
            )


CASES = {case.__name__: case for case in (imagenet, ten_retained, binary, wide, rows, classes, memory)}


def _memory(job: Job, *names: str) -> Row:
    peak, name = max((job.stage(name).peak_mb, name) for name in names or _STAGES)
    return f"{job.shape}: peak memory", f"{peak:.0f} MB ({name})", f"< {_MOST_MB}", verdict(peak < _MOST_MB)


def _against_greedy(job: Job, speed_up: float) -> Iterator[Row]:
    job.stage("predict")
    seconds, loss, greedy = job.stages(*_FITTING).seconds, job.loss("blended.npy"), job.greedy
    ratio = greedy.seconds / seconds
    figure = f"{ratio:.1f} × ({seconds:.1f} s against {greedy.seconds:.0f} s{greedy.note})"
    yield f"{job.shape}: speed-up on AutoGluon", figure, f"≥ {speed_up}", verdict(ratio >= speed_up)
    retained = len(open_store(str(job.folder / "preds.blend.zarr")).manifest["prune"]["retained"])
    figure = f"{loss:.4f} with {retained} models against {greedy.loss:.4f} with {greedy.models}{greedy.note}"
    yield f"{job.shape}: test log loss beside AutoGluon's", figure, "lower", verdict(loss < greedy.loss)


def _best_of_three(work: Callable[[], object]) -> float:
    return min(timeit.repeat(work, number=1, repeat=3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--scale", type=float, default=1.0, help="share of each case's rows")
    parser.add_argument(
        "--greedy-rows", type=float, default=1.0, help="share of the rows that AutoGluon fits on"
    )
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="keep the pools here, and use them again")
    options = parser.parse_args()
    if unknown := set(options.cases) - set(CASES):
        parser.error(f"no case {min(unknown)}: choose from {', '.join(CASES)}")

    with tempfile.TemporaryDirectory() as scratch:

        @cache
        def jobs(shape: Shape) -> Job:
            shape = replace(shape, rows=round(shape.rows * options.scale))
            folder = (
                options.keep or Path(scratch)
            ).resolve() / f"{shape.models}x{shape.rows}x{shape.classes}"
            return Job(folder, shape, options.greedy_rows)

        table = [row for name in options.cases or CASES for row in CASES[name](jobs)]
    print_table(["models × rows × classes", "measured", "target", ""], table)


if __name__ == "__main__":
    main()
