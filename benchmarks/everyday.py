"""Time and memory on pools of everyday size, as multiples of `python -c "import zarr"` in the same run.

python -m benchmarks.everyday

Each command is the fastest of three runs.
"""

import tempfile
from pathlib import Path

from benchmarks.correlated_pools import Shape, write_models
from benchmarks.measure import CORESTACK, Usage, fastest, import_zarr, print_table, total, verdict

SAMPLE = Path(__file__).resolve().parent.parent / "sample_data" / "multiclass"
POOL = Shape(15, 7800, 26)
_MOST_MB = 1000


def _fastest(folder: Path, *arguments: object) -> Usage:
    return fastest(*CORESTACK, *arguments, "--force", cwd=folder)


def demo(folder: Path) -> Usage:
    files = (SAMPLE / "oof", "--labels", SAMPLE / "train.csv", "--test", SAMPLE / "test")
    return _fastest(folder, "run", *files)


def stages(folder: Path) -> Usage:
    for seed, side in enumerate(("oof", "test")):
        write_models(folder / side, POOL, seed)
    commands = (
        ("oof", "oof", "--labels", "oof_labels.npy"),
        ("prune", "preds.zarr"),
        ("fit", "preds.pruned.zarr"),
        ("blend", "preds.fit.zarr"),
        ("predict", "preds.blend.zarr", "test", "-o", "blended.npy"),
    )
    return total([_fastest(folder, *command) for command in commands])


def report(folder: Path) -> Usage:
    return _fastest(folder, "report", "preds.blend.zarr", "--html", "report.html")


def main() -> None:
    unit = import_zarr().seconds
    cases = (
        ("`make demo`'s run", demo, 15),
        (f"{POOL}: oof to predict", stages, 100),
        (f"{POOL}: report", report, 25),
    )
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for label, case, most in cases:
            usage = case(Path(folder))
            ratio = usage.seconds / unit
            met = ratio <= most and usage.peak_mb < _MOST_MB
            rows.append(
                (
                    label,
                    f"{ratio:.1f} ({usage.seconds:.1f} s)",
                    f"≤ {most}",
                    f"{usage.peak_mb:.0f}",
                    verdict(met),
                )
            )
    print_table(["case", "× `import zarr`", "target", "peak MB", ""], rows)


if __name__ == "__main__":
    main()
