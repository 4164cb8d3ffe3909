"""Gauges: the speed of `gauge sync`, and the paper's Tables 2 to 5 beside ours.

python -m benchmarks.gauge [speed|tables] [--scale 0.1]
"""

import argparse
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.csv
from sklearn.datasets import load_breast_cancer, load_digits

from benchmarks.measure import CORESTACK, fastest, import_zarr, print_table, verdict
from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.settings.gauge import Experiment, SimulateSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.gauge.recovery import aligned_amplitude, sparse_mean
from corestack_cli.methods.gauge.simulation import calibrate, noisy_edges
from corestack_cli.render.gauge import METHOD_LABELS
from corestack_cli.stages.gauge.simulate import simulate
from corestack_cli.storage.gauge_file import load_gauge

# Xiang and Zhou, "Can Metadata Fix the Gauge?". Correlations, or for Table 3 accuracies.
TABLE_2 = {"oracle": 0.928, "sync": 0.928, "none": 0.018, "random": 0.020, "shuffled": 0.022, "pca": 0.040}
TABLE_3 = {
    "digits": {"oracle": 0.968, "sync": 0.968, "noisy": 0.874, "none": 0.500, "random": 0.525},
    "breast cancer": {"oracle": 0.933, "sync": 0.932, "noisy": 0.851, "none": 0.501, "random": 0.556},
}
TABLE_4 = {
    "oracle": [0.095, 0.192, 0.377, 0.680, 0.913, 0.997],
    "sync": [0.098, 0.220, 0.378, 0.668, 0.900, 0.995],
}
TABLE_5 = {
    "oracle": [0.955, 0.960, 0.962, 0.958, 0.950, 0.957],
    "sync": [0.962, 0.960, 0.963, 0.950, 0.953, 0.952],
    "pca": [0.031, 0.022, 0.032, 0.045, 0.084, 0.194],
}
LABELS = METHOD_LABELS | {"noisy": "Known signs, 10% wrong"}


def speed(scale: float) -> None:
    baseline, rows, seconds = import_zarr().seconds, [], []
    for sources in (round(100_000 * scale), round(1_000_000 * scale)):
        rng = np.random.default_rng(0)
        signs = rng.choice((-1, 1), sources)
        edges = noisy_edges(signs, 5 * sources, 0.1, rng)
        columns = {"source_a": edges.first, "source_b": edges.second, "sign": edges.weights.astype(int)}
        with tempfile.TemporaryDirectory() as folder:
            table, gauge = Path(folder, "edges.csv"), Path(folder, "gauge.yaml")
            pyarrow.csv.write_csv(pa.table(columns), table)
            usage = fastest(*CORESTACK, "gauge", "sync", table, "-o", gauge, "--force", repeats=2)
            found = load_gauge(str(gauge))["signs"]
        # The one free sign goes the better way, and a source without an edge counts as wrong.
        alike = sum(sign == signs[int(source)] for source, sign in found.items())
        right = max(alike, len(found) - alike) / sources
        against, ratio, target = ("`import zarr`", usage.seconds / baseline, 15)
        if seconds:
            against, ratio, target = ("a tenth as many", usage.seconds / seconds[0], 12)
        seconds.append(usage.seconds)
        timing = [f"{usage.seconds:.1f}", f"{usage.peak_mb:.0f}", f"{ratio:.1f}x {against}", f"{target}x"]
        rows.append([f"{sources:,}", f"{right:.2%}", *timing, verdict(ratio <= target and right >= 0.99)])
    print_table(["sources", "signs right", "seconds", "peak MB", "ratio", "target", ""], rows)


def table_2() -> None:
    (setting,) = _simulated("reuse", 32)
    scores = setting["methods"]
    rows = [[LABELS[m], _estimate(scores[m]), f"{paper:.3f}"] for m, paper in TABLE_2.items()]
    print_table(["Table 2", "correlation", "paper"], rows)
    print_pattern({method: score["correlation"] for method, score in scores.items()}, chance=0.02)


def table_3(seeds: int) -> None:
    digits, cancer = load_digits(), load_breast_cancer()
    pair = np.isin(digits.target, (3, 8))
    tasks = {
        "digits": (digits.data[pair], digits.target[pair] == 3),
        "breast cancer": (cancer.data, cancer.target),
    }
    for name, (features, positive) in tasks.items():
        draws = [real_feature_draw(features, np.where(positive, 1, -1), seed) for seed in range(seeds)]
        means = {method: np.mean([draw[method] for draw in draws], axis=0) for method in draws[0]}
        rows = [
            [LABELS[method], f"{accuracy:.3f}", _figure(TABLE_3[name].get(method)), f"{mass:.3f}"]
            for method, (accuracy, mass) in means.items()
        ]
        print_table([f"Table 3, {name}", "accuracy", "paper", "AlignedMass / n"], rows)
        print_pattern({method: accuracy for method, (accuracy, _) in means.items()}, chance=0.5)


def real_feature_draw(features: Floats, labels: Ints, seed: int) -> dict[str, tuple[float, float]]:
    """Accuracy and AlignedMass / n. Sources have four samples and a random sign, and half are held out."""
    rng = np.random.default_rng(seed)
    sources = rng.permutation(len(labels)) // 4
    sizes, train = np.bincount(sources), sources % 2 == 0
    deviations = features[train].std(axis=0)
    standard = (features - features[train].mean(axis=0)) / np.where(deviations > 0, deviations, np.inf)
    true_signs = rng.choice((-1, 1), len(sizes))
    found = {m: calibrate(m, true_signs, rng) for m in ("oracle", "sync", "none", "random", "shuffled")}
    found["noisy"] = true_signs * np.where(rng.random(len(sizes)) < 0.1, -1, 1)
    scores = {}
    for method, signs in found.items():
        aligned = standard * (true_signs * signs)[sources, None]
        direction = sparse_mean(labels[train] @ aligned[train], sparsity=10)
        accuracy = np.mean(np.sign(aligned[~train] @ direction) == labels[~train])
        scores[method] = float(accuracy), aligned_amplitude(sizes, signs, true_signs) ** 2 / len(labels)
    return scores


def table_4(seeds: int) -> None:
    settings = _simulated("phase", seeds)
    print_beside("Table 4, ρ", "strength", settings, TABLE_4)
    gap = max(
        abs(setting["methods"][method]["correlation"] - figure)
        for method, figures in TABLE_4.items()
        for setting, figure in zip(settings, figures, strict=True)
    )
    print(f"Largest difference over {seeds} seeds: {gap:.3f}, target 0.05: {verdict(gap <= 0.05)}\n")


def table_5(seeds: int) -> None:
    settings = _simulated("micro", seeds)
    print_beside("Table 5, s", "source_size", settings, TABLE_5)
    oracle, sync, pca = (np.array([row["methods"][m]["correlation"] for row in settings]) for m in TABLE_5)
    gap, lead = np.abs(oracle - sync).max(), (sync - pca).min()
    print(
        f"Within {gap:.3f} of the oracle and {lead:.2f} ahead of PCA: {verdict(gap <= 0.03 and lead > 0.5)}\n"
    )


def print_beside(title: str, key: str, settings: list[Any], paper: dict[str, list[float]]) -> None:
    header = [title, *(cell for method in paper for cell in (LABELS[method], "paper"))]
    rows = [
        [
            f"{setting[key]:g}",
            *(cell for m in paper for cell in (_estimate(setting["methods"][m]), f"{paper[m][row]:.3f}")),
        ]
        for row, setting in enumerate(settings)
    ]
    print_table(header, rows)


def print_pattern(scores: dict[str, float], chance: float) -> None:
    gap = abs(scores["oracle"] - scores["sync"])
    luck = max(abs(scores[method] - chance) for method in ("none", "random", "shuffled"))
    print(f"Within {gap:.3f} of the oracle; the rest within {luck:.3f} of chance: ", end="")
    print(verdict(gap <= 0.03 and luck <= 0.06), end="\n\n")


def _simulated(experiment: Experiment, seeds: int) -> Any:
    return simulate(SimulateSettings(experiment=experiment, seeds=seeds), Runtime())["experiments"][
        experiment
    ]


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.3f}"


def _estimate(score: dict[str, float]) -> str:
    return f"{score['correlation']:.3f} ± {score['standard_error']:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["speed", "tables"])
    parser.add_argument("--scale", type=float, default=1.0, help="share of the full sizes and seeds")
    arguments = parser.parse_args()
    if arguments.part != "tables":
        speed(arguments.scale)
    if arguments.part != "speed":
        many, few = (max(2, round(seeds * arguments.scale)) for seeds in (200, 30))
        table_2()
        table_3(few)
        table_4(many)
        table_5(few)


if __name__ == "__main__":
    main()
