"""Simulated quantile forecasts, and the tables that people save them in."""

import csv
from itertools import product
from pathlib import Path

import numpy as np
from scipy.stats import norm
from sklearn.metrics import mean_pinball_loss

LEVELS = [0.05, 0.25, 0.5, 0.75, 0.95]
PLACES, ROUNDS, HORIZONS = ("01", "06", "25", "US"), 12, 3
DATES = (np.datetime64("2030-01-05") + 7 * np.arange(ROUNDS + HORIZONS)).astype(str)
ROWS = list(product(range(ROUNDS), range(len(PLACES)), range(HORIZONS)))
"""Each row's round, place and horizon."""

_rng = np.random.default_rng(0)
TRUTH = (100 * np.arange(1, 5) + 20 * _rng.normal(size=(len(DATES), len(PLACES))).cumsum(axis=0)).round()
Y = np.array([TRUTH[week + ahead, place] for week, place, ahead in ROWS])
_shared = 10 * _rng.normal(size=len(Y))
MODELS = {
    name: ((Y + _shared + noise * _rng.normal(size=len(Y)))[:, None] + (10 + noise) * norm.ppf(LEVELS)).round(
        3
    )
    for name, noise in (("ets", 6), ("gbm", 8), ("naive", 14), ("theta", 10))
}
WEEK, EVERY_ROW = np.array(ROWS)[:, 0], range(len(ROWS))


def loss(values, labels=Y, weights=None):
    each = (
        mean_pinball_loss(labels, own, alpha=a, sample_weight=weights)
        for own, a in zip(values.T, LEVELS, strict=True)
    )
    return np.mean(list(each))


def write(path, lines, **options):
    """`lines` are dicts with the same keys."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with Path(path).open("w", newline="") as file:
        writer = csv.DictWriter(file, list(lines[0]), **options)
        writer.writeheader()
        writer.writerows(lines)


def read(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


def hub_lines(values, rows, target="wk inc flu"):
    return [
        {
            "reference_date": DATES[week],
            "target": target,
            "horizon": ahead,
            "target_end_date": DATES[week + ahead],
            "location": PLACES[place],
            "output_type": "quantile",
            "output_type_id": level,
            "value": value,
        }
        for row in rows
        for week, place, ahead in [ROWS[row]]
        for level, value in zip(LEVELS, values[row], strict=True)
        if not np.isnan(value)
    ]


def write_hub(models=MODELS, truth=TRUTH, folder="hub"):
    for (name, values), week in product(models.items(), range(ROUNDS)):
        if lines := hub_lines(values, np.flatnonzero(week == WEEK)):
            write(f"{folder}/model-output/{name}/{DATES[week]}-{name}.csv", lines)
    write_truth(truth, f"{folder}/target-data/admissions.csv")


def write_truth(truth, path):
    lines = [
        {"date": DATES[week], "location": PLACES[place], "value": value, "rate": value / 7}
        for (week, place), value in np.ndenumerate(truth)
    ]
    write(path, lines)


def backtest_lines(models=MODELS, rows=EVERY_ROW, labels=Y):
    """As Nixtla's libraries write them. The cutoff is the week before the first horizon."""
    ends = {"": 2, "-lo-90": 0, "-lo-50": 1, "-hi-50": 3, "-hi-90": 4}
    return [
        {"unique_id": PLACES[place], "ds": week + ahead + 1}
        | ({} if labels is None else {"cutoff": week, "y": labels[row]})
        | {name + end: values[row, at] for name, values in models.items() for end, at in ends.items()}
        for row in rows
        for week, place, ahead in [ROWS[row]]
    ]
