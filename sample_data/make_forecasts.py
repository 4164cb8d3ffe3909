"""Simulate monthly sales, and save a backtest of five simple forecasters in the layout of Nixtla."""

from collections.abc import Callable, Iterator

import numpy as np
from make_samples import FOLDER, write_csv
from numpy.typing import NDArray

Series = NDArray[np.float64]

SHOPS, MONTHS, HORIZON, CUTOFFS = 12, 96, 3, 14
INTERVALS = {"-lo-95": 0.025, "-lo-80": 0.1, "": 0.5, "-hi-80": 0.9, "-hi-95": 0.975}
MODELS: dict[str, Callable[[Series, int], float]] = {
    "Naive": lambda past, ahead: past[-1],
    "SeasonalNaive": lambda past, ahead: past[ahead - 13],
    "SeasonalDrift": lambda past, ahead: past[ahead - 13] * past[-2:].sum() / past[-14:-12].sum(),
    "SeasonalIndex": lambda past, ahead: past[-12:].mean() * past[ahead - 13 :: -12].mean() / past.mean(),
    "WindowAverage": lambda past, ahead: past[-6:].mean(),
}


def forecasts(past: Series, ahead: int) -> Iterator[str]:
    """Each model's point forecast, times the quantiles of its own errors over the last two years."""
    for model in MODELS.values():
        ratios = [
            past[at + ahead - 1] / model(past[:at], ahead) for at in range(len(past) - 26, len(past) - 2)
        ]
        quantiles = np.quantile(ratios, list(INTERVALS.values()), method="weibull")
        yield from (f"{value:.1f}" for value in model(past, ahead) * quantiles)


def main() -> None:
    rng, months = np.random.default_rng(0), np.arange(MONTHS)
    season = rng.uniform(0.05, 0.3, (SHOPS, 1)) * np.sin(
        2 * np.pi * months / 12 + rng.uniform(0, 6, (SHOPS, 1))
    )
    level = rng.normal(5, 0.5, (SHOPS, 1)) + rng.normal(0, 0.04, (SHOPS, MONTHS)).cumsum(axis=1)
    sales = np.exp(level + season + rng.normal(0, 0.06, level.shape)).round()
    dates = (np.datetime64("2018-01") + np.arange(MONTHS + HORIZON)).astype("datetime64[D]")
    columns, steps = [model + end for model in MODELS for end in INTERVALS], range(1, HORIZON + 1)
    backtest = (
        [
            f"shop_{shop}",
            dates[end + ahead - 1],
            dates[end - 1],
            int(own[end + ahead - 1]),
            *forecasts(own[:end], ahead),
        ]
        for shop, own in enumerate(sales, 1)
        for end in range(MONTHS - HORIZON * CUTOFFS, MONTHS, HORIZON)
        for ahead in steps
    )
    future = (
        [f"shop_{shop}", dates[MONTHS + ahead - 1], *forecasts(own, ahead)]
        for shop, own in enumerate(sales, 1)
        for ahead in steps
    )
    write_csv(FOLDER / "forecasts" / "backtest.csv", ["unique_id", "ds", "cutoff", "y", *columns], backtest)
    write_csv(FOLDER / "forecasts" / "future.csv", ["unique_id", "ds", *columns], future)


if __name__ == "__main__":
    main()
