"""Does the default report tell the truth? Many small pools, each judged again on fresh rows.

python -m benchmarks.honesty [--pools 100]
"""

import argparse
import logging
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from scipy.special import ndtr, softmax

import corestack_cli
from benchmarks.dependence import days, drift
from benchmarks.measure import print_table, verdict
from corestack_cli.core.arrays import Array, Floats

FRESH_ROWS = 20_000
PATIENT_ROWS, DAILY_MEMORY = 20, 0.98
WIDTHS = {"binary": 2, "multiclass": 3, "regression": 1}
LEAST_COVERED, MOST_FALSE_CLAIMS, LEAST_TRUE_CLAIMS = 90, 5, 90
"""In every 100 pools."""


@dataclass(frozen=True)
class Case:
    rows: int
    tasks: tuple[str, ...]
    """Taken in turn."""
    noise: tuple[float, ...]
    """Each model's. One without any is the true distribution, which no blend can beat."""
    tie: Literal["", "patients", "days"] = ""
    """What makes rows alike. The labels file shows it in a column, and no option names it."""

    @property
    def can_gain(self) -> bool:
        return 0 not in self.noise

    def __str__(self) -> str:
        kind = "a clear gain" if self.can_gain else "no blend can win"
        return f"{kind}, {len(self.noise)} × {self.rows}" + f", by {self.tie}" * bool(self.tie)


CASES = (
    Case(250, ("binary", "multiclass"), (0, *[1] * 59)),
    Case(300, tuple(WIDTHS), (0, 0.3, 0.6, 0.9)),
    Case(300, tuple(WIDTHS), (1.5, 1.6, 1.7, 1.8)),
    Case(1200, tuple(WIDTHS), (0, *[1.4] * 7), "patients"),
    Case(1000, tuple(WIDTHS), (0, *[1.4] * 7), "days"),
    Case(3000, tuple(WIDTHS), (1.5, 1.6, 1.7, 1.8), "days"),
)


@dataclass(frozen=True)
class Outcome:
    nested: bool
    claimed: bool
    covered: bool
    reported_gain: float
    fresh_gain: float


def tied_normal(case: Case, shape: tuple[int, int], rng: np.random.Generator) -> Floats:
    """Standard normal values, alike within a patient or on nearby days. Each fresh row is a new patient."""
    if case.tie == "days":
        return np.column_stack([drift(rng, shape[0], DAILY_MEMORY) for _ in range(shape[1])])
    values = rng.normal(size=shape)
    if case.tie == "patients":
        shared = rng.normal(size=shape)[np.arange(case.rows) // PATIENT_ROWS]
        values[: case.rows] = 0.1 * values[: case.rows] + np.sqrt(0.99) * shared
    return values


def save_labels(case: Case, labels: Array, path: Path) -> None:
    rows = np.arange(case.rows)
    ties = {"": {}, "patients": {"patient": rows // PATIENT_ROWS}, "days": {"day": days(rows)}}
    columns = {**ties[case.tie], "target": labels[rows]}
    path.write_text(
        "\n".join(",".join(map(str, row)) for row in (columns, *zip(*columns.values(), strict=True)))
    )


def simulate(case: Case, task: str, seed: int) -> tuple[dict[str, Floats], Array]:
    """Noisy views of the signal that the labels are drawn from."""
    rng = np.random.default_rng([seed, case.can_gain])
    normal = partial(tied_normal, case, (case.rows + FRESH_ROWS, WIDTHS[task]), rng)
    signal = 2 * normal()
    # Shrinking a view towards 0 makes it the expected signal, so that calibration alone gains little.
    views = [(signal + sd * normal()) * 4 / (4 + sd**2) for sd in case.noise]
    if task == "regression":
        labels = (signal + normal())[:, 0]
        return {f"m{k}": view[:, 0] for k, view in enumerate(views)}, labels
    gumbel = -np.log(-np.log(ndtr(normal()))) if case.tie else rng.gumbel(size=signal.shape)
    labels = (signal + gumbel).argmax(axis=1)
    return {f"m{k}": softmax(view, axis=1) for k, view in enumerate(views)}, labels


def loss(task: str, predicted: Floats, labels: Array) -> float:
    if task == "regression":
        return float(np.sqrt(np.mean((predicted - labels) ** 2)))
    if predicted.ndim == 1:
        predicted = np.column_stack([1 - predicted, predicted])
    return float(-np.log(predicted[np.arange(len(labels)), labels]).mean())


def judge(case: Case, seed: int) -> Outcome:
    task, rows = case.tasks[seed % len(case.tasks)], case.rows
    models, labels = simulate(case, task, seed)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "oof").mkdir()
        for name, values in models.items():
            np.save(folder / "oof" / f"{name}.npy", values[:rows])
        save_labels(case, labels, folder / "labels.csv")
        result = corestack_cli.run(folder / "oof", folder / "out", labels=folder / "labels.csv", jobs=1)
        report, blend = result.manifest["report"], corestack_cli.load(result.output)
    blended = blend.predict({name: models[name][rows:] for name in blend.retained})
    best_single = models[report["about"]["best_single"]["models"][0]][rows:]
    fresh_gain = loss(task, best_single, labels[rows:]) - loss(task, blended, labels[rows:])
    gain = report["gain"]
    covered = gain["interval"][0] <= fresh_gain <= gain["interval"][1]
    return Outcome(
        report["basis"] == "nested", gain["finding"] == "better", covered, gain["estimate"], fresh_gain
    )


def figures(case: Case, outcomes: list[Outcome]) -> list[tuple[str, ...]]:
    def percent(flags: list[bool]) -> float:
        return 100 * sum(flags) / len(flags)

    covered = percent([outcome.covered for outcome in outcomes])
    falsely = percent([outcome.claimed and outcome.fresh_gain <= 0 for outcome in outcomes])
    rightly = percent([outcome.claimed and outcome.fresh_gain > 0 for outcome in outcomes])
    reported, fresh = np.mean([(outcome.reported_gain, outcome.fresh_gain) for outcome in outcomes], axis=0)
    rows = [
        ("covers the fresh gain", covered, f"at least {LEAST_COVERED}%", verdict(covered >= LEAST_COVERED)),
        (
            "claims a gain falsely",
            falsely,
            f"at most {MOST_FALSE_CLAIMS}%",
            verdict(falsely <= MOST_FALSE_CLAIMS),
        ),
        ("nests", percent([outcome.nested for outcome in outcomes]), "", ""),
    ]
    if case.can_gain:
        target = f"at least {LEAST_TRUE_CLAIMS}%", verdict(rightly >= LEAST_TRUE_CLAIMS)
        rows.append(("claims a gain rightly", rightly, *target))
    return [
        *((str(case), figure, f"{value:.0f}%", target, met) for figure, value, target, met in rows),
        (str(case), "mean gain: reported, fresh", f"{reported:.4f}, {fresh:.4f}", "", ""),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--pools", type=int, default=100, help="pools for each case")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--only", default="", help="the cases whose name holds this text")
    options = parser.parse_args()
    rows = []
    logging.disable(logging.WARNING)  # Days that drift set off the warning of shift.
    with ProcessPoolExecutor(options.jobs) as workers:
        for case in (case for case in CASES if options.only in str(case)):
            rows += figures(case, list(workers.map(partial(judge, case), range(options.pools))))
    print(f"{options.pools} pools a case, of models × rows.\n")
    print_table(["case", "figure", "measured", "target", ""], rows)


if __name__ == "__main__":
    main()
