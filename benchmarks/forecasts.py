"""Quantile forecasts: the speed of a season's hub, and the stacker of independent rows beside the pooling.

python -m benchmarks.forecasts [hub | stacker]
"""

import argparse
import json
import logging
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from scipy.stats import norm
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import mean_pinball_loss
from sklearn.model_selection import KFold
from sklearn.neighbors import NearestNeighbors

import corestack_cli as cs
from benchmarks.measure import corestack, fastest, import_zarr, print_table, verdict
from corestack_cli.core.arrays import Floats
from corestack_cli.methods.quantiles.record import Forecasts, Record

_HUB_LEVELS = np.array([0.01, 0.025, *np.arange(1, 20) / 20, 0.975, 0.99])
_MODELS, _ROUNDS, _PLACES, _HORIZONS = 44, 28, 52, 4
_BARE_READ = "import glob, sys, pyarrow.csv\nfor path in glob.glob(sys.argv[1]): pyarrow.csv.read_csv(path)"
_LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
_TEST_ROWS = 3000


def write_hub(hub: Path, rng: np.random.Generator) -> tuple[int, int]:
    """An epidemic, and models that each miss a fifth of the rounds. Gives the files and the lines."""
    weeks = np.arange(_ROUNDS + _HORIZONS)
    dates = (np.datetime64("2030-10-05") + 7 * weeks).astype(str)
    logs = rng.normal(3, 1, _PLACES) + 3 * np.exp(-(((weeks[:, None] - rng.normal(13, 2, _PLACES)) / 6) ** 2))
    logs += 0.1 * rng.normal(size=logs.shape).cumsum(axis=0)
    horizon, place, level = np.indices((_HORIZONS, _PLACES, len(_HUB_LEVELS))).reshape(3, -1)
    places, files = np.array([f"{number + 1:02}" for number in range(_PLACES)]), 0
    surprises = 0.15 * rng.normal(size=(_ROUNDS, _HORIZONS, _PLACES))
    for model in (f"team{number}-model" for number in range(_MODELS)):
        (folder := hub / "model-output" / model).mkdir(parents=True)
        noise, confidence = 0.15 * rng.lognormal(0, 0.5, 2)
        for week in np.flatnonzero(rng.random(_ROUNDS) < 0.8):
            errors = (surprises[week] + noise * rng.normal(size=(_HORIZONS, _PLACES)))[horizon, place]
            spread = np.hypot(0.1, confidence) * norm.ppf(_HUB_LEVELS)[level]
            columns = {
                "reference_date": dates[week].repeat(len(level)),
                "target": ["wk inc hosp"] * len(level),
                "horizon": horizon,
                "target_end_date": dates[week + horizon],
                "location": places[place],
                "output_type": ["quantile"] * len(level),
                "output_type_id": _HUB_LEVELS[level],
                "value": np.exp(logs[week + horizon, place] + np.sqrt(1 + horizon) * (errors + spread)).round(
                    2
                ),
            }
            options = pyarrow.csv.WriteOptions(quoting_style="none")
            pyarrow.csv.write_csv(pa.table(columns), folder / f"{dates[week]}-{model}.csv", options)
            files += 1
    truth = {
        "date": dates.repeat(_PLACES),
        "location": np.tile(places, len(weeks)),
        "value": np.exp(logs).round().ravel(),
    }
    pyarrow.csv.write_csv(pa.table(truth), hub / "truth.csv")
    return files, files * len(level)


def _hub() -> None:
    with tempfile.TemporaryDirectory() as folder:
        hub = Path(folder)
        files, lines = write_hub(hub, np.random.default_rng(0))
        bare, start = fastest(sys.executable, "-c", _BARE_READ, hub / "model-output/*/*.csv"), import_zarr()
        run = corestack("run", "model-output", "--labels", "truth.csv", "--json", cwd=hub)
    allowed, methods = 6 * bare.seconds + 25 * start.seconds, json.loads(run.stdout)["report"]["methods"]
    print(
        f"{lines:,} lines in {files:,} files. pyarrow reads them in {bare.seconds:.2f} s; "
        f"import zarr takes {start.seconds:.2f} s.\n"
    )
    print_table(
        ["files to report", "over 6 reads + 25 imports", "peak memory", "pinball over the median's"],
        [
            [
                f"{run.seconds:.1f} s",
                f"{run.seconds / allowed:.2f} ({verdict(run.seconds <= allowed)})",
                f"{run.peak_mb:.0f} MB ({verdict(run.peak_mb < 1000)})",
                f"{methods['blend']['pinball'] / methods['median']['pinball']:.3f}",
            ]
        ],
    )


def _quantile_models(x: Floats, y: Floats, new: Floats) -> dict[str, Floats]:
    """Boosted trees, two sizes of neighbourhood, and a line with its residuals' quantiles."""
    boosted = (
        HistGradientBoostingRegressor(
            loss="quantile", quantile=level, max_iter=40, learning_rate=0.2, max_depth=4
        )
        for level in _LEVELS
    )
    neighbours = y[NearestNeighbors(n_neighbors=40).fit(x).kneighbors(new)[1]]
    line = LinearRegression().fit(x, y)
    return {
        "boosted": np.sort(np.column_stack([model.fit(x, y).predict(new) for model in boosted])),
        "near_10": np.quantile(neighbours[:, :10], _LEVELS, axis=1).T,
        "near_40": np.quantile(neighbours, _LEVELS, axis=1).T,
        "linear": line.predict(new)[:, None] + np.quantile(y - line.predict(x), _LEVELS),
    }


def _losses(rows: int, seed: int) -> list[float]:
    """On test rows: of the blend, of its pooling alone, of the best model, and of the median."""
    x, mean = make_friedman1(rows + _TEST_ROWS, 6, random_state=seed)
    y = mean + (0.5 + 3 * x[:, 0]) * (np.random.default_rng(seed).gamma(3, size=len(x)) - 3) / 2
    test = _quantile_models(x[:rows], y[:rows], x[rows:])
    oof = {name: np.empty((rows, len(_LEVELS))) for name in test}
    for training, held_out in KFold().split(x[:rows]):
        for name, values in _quantile_models(x[training], y[training], x[held_out]).items():
            oof[name][held_out] = values
    blend, stacked = cs.ensemble(oof, y[:rows], quantiles=_LEVELS), np.array(list(test.values()))
    record = Record(Forecasts(np.array(list(oof.values())), _LEVELS, y[:rows], np.ones(rows)))
    pooled = np.mean(list(record.learners(np.ones(rows, bool)).predict(stacked, _LEVELS).values()), axis=0)
    return [
        float(
            np.mean(
                [
                    mean_pinball_loss(y[rows:], own, alpha=level)
                    for own, level in zip(values.T, _LEVELS, strict=True)
                ]
            )
        )
        for values in (blend.predict(test), pooled, test[blend.retained[0]], np.median(stacked, axis=0))
    ]


def _stacker(repeats: int) -> Iterator[list[object]]:
    for rows in (100, 500, 5000):
        losses = np.array([_losses(rows, seed) for seed in range(repeats)])
        yield [rows, *(f"{ratio:.3f}" for ratio in (losses[:, :3] / losses[:, 3:]).mean(axis=0))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=["hub", "stacker"])
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    logging.disable()
    if arguments.part != "stacker":
        _hub()
    if arguments.part != "hub":
        print_table(
            ["rows", "blend / median", "without the stacker", "best model"], _stacker(arguments.repeats)
        )


if __name__ == "__main__":
    main()
