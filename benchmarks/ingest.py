"""How fast `oof` takes files in, beside a bare read or write of the same data in the same run.

python -m benchmarks.ingest              # full size: 8 GB of disk
python -m benchmarks.ingest csv npy      # some cases
python -m benchmarks.ingest --scale 0.1  # a tenth of the rows; the targets are for the full size

Both sides are whole processes on a warm page cache, and the faster of two runs. The bare read is
`pyarrow.csv.read_csv` of each file, on all cores. The bare write loads each `.npy` file and stores it
with zarr-python in chunks of 4 MiB, uncompressed, with CRC32C.
"""

import argparse
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from scipy.special import expit

from benchmarks.correlated_pools import Shape, write_models
from benchmarks.measure import Usage, corestack, measure, print_table, verdict

_MOST_MB = 600
_CSV_MODELS, _CSV_ROWS = 40, 1_000_000
_BARE_READ = """
import pathlib, pyarrow.csv
for path in sorted(pathlib.Path("oof").iterdir()):
    pyarrow.csv.read_csv(path)
"""
_BARE_WRITE = """
import pathlib, numpy, zarr
paths = sorted(pathlib.Path("oof").iterdir())
shape = numpy.load(paths[0], mmap_mode="r").shape
array = zarr.create_array(
    "out.zarr", shape=(len(paths), *shape), chunks=(1, 2**20 // shape[1], shape[1]), dtype="float32",
    compressors=zarr.codecs.Crc32cCodec(),
)
for index, path in enumerate(paths):
    array[index] = numpy.load(path)
"""


@dataclass(frozen=True)
class Case:
    title: str
    write: Callable[[Path, float], None]
    labels: str
    baseline: str
    target: float | None


def write_tables(folder: Path, scale: float, text_ids: bool, shuffled: bool) -> None:
    """Each file has `id, target, pred`, with predictions in full as pandas writes them."""
    rng, rows = np.random.default_rng(0), int(_CSV_ROWS * scale)
    signal = 2 * rng.normal(size=rows)
    ids = pa.array(
        [f"{number:012x}" for number in rng.choice(2**48, rows, replace=False)] if text_ids else range(rows)
    )
    table = pa.table({"id": ids, "target": (signal + rng.logistic(size=rows) > 0).astype(np.int8)})
    options = pyarrow.csv.WriteOptions(quoting_style="none")
    pyarrow.csv.write_csv(table, folder / "train.csv", options)
    (folder / "oof").mkdir()
    for model in range(_CSV_MODELS):
        own = table.append_column("pred", pa.array(expit(signal + rng.normal(size=rows))))
        pyarrow.csv.write_csv(
            own.take(rng.permutation(rows)) if shuffled else own, folder / f"oof/m{model}.csv", options
        )


def write_arrays(folder: Path, scale: float) -> None:
    write_models(folder / "oof", Shape(14, int(50_000 * scale), 1000), seed=0)


def _tables(title: str, target: float | None, text_ids: bool = False, shuffled: bool = False) -> Case:
    write = partial(write_tables, text_ids=text_ids, shuffled=shuffled)
    return Case(f"40 CSV files, {title}", write, "train.csv", _BARE_READ, target)


CASES = {
    "csv": _tables("whole-number ids", 3),
    "csv-text": _tables("text ids", 3, text_ids=True),
    "csv-shuffled": _tables("whole-number ids, each in its own order", None, shuffled=True),
    "csv-text-shuffled": _tables("text ids, each in its own order", None, text_ids=True, shuffled=True),
    "npy": Case("14 .npy files of 1,000 classes", write_arrays, "oof_labels.npy", _BARE_WRITE, 2.5),
}


def _faster_of_two(run: Callable[[], Usage], folder: Path) -> Usage:
    usages = []
    for _ in range(2):
        usages.append(run())
        shutil.rmtree(folder / "out.zarr", ignore_errors=True)
    return min(usages, key=lambda usage: usage.seconds)


def run_case(case: Case, scale: float) -> list[object]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        case.write(folder, scale)
        size = sum(path.stat().st_size for path in (folder / "oof").iterdir())
        bare = _faster_of_two(lambda: measure(sys.executable, "-c", case.baseline, cwd=folder), folder)
        ours = _faster_of_two(
            lambda: corestack("oof", "oof", "--labels", case.labels, "-o", "out.zarr", cwd=folder), folder
        )
    ratio = ours.seconds / bare.seconds
    return [
        case.title,
        f"{size / 1e9:.2f} GB",
        f"{ours.seconds:.1f} s",
        f"{bare.seconds:.1f} s",
        f"{ratio:.2f}x",
        f"{ours.cpu_seconds / bare.cpu_seconds:.2f}x",
        "none" if case.target is None else f"{case.target}x {verdict(ratio <= case.target)}",
        f"{ours.peak_mb:.0f} MB, {verdict(ours.peak_mb < _MOST_MB)}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    parser.add_argument("--scale", type=float, default=1.0)
    arguments = parser.parse_args()
    rows = [run_case(CASES[name], arguments.scale) for name in arguments.cases or CASES]
    print_table(
        ["input", "size", "oof", "bare", "ratio", "CPU ratio", "target", f"peak, under {_MOST_MB} MB"], rows
    )


if __name__ == "__main__":
    main()
