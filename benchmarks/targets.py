"""Several targets blended together beside one at a time, and each metric's own blend beside RMSE's.

python -m benchmarks.targets
"""

import argparse
import logging
from collections.abc import Callable, Iterator
from statistics import fmean

import numpy as np
from scipy.optimize import minimize
from sklearn import metrics
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsRegressor

import corestack_cli as cs
from benchmarks.measure import print_table
from corestack_cli.core.arrays import Floats

Models = dict[str, Floats]
Job = tuple[Models, Floats, Models, Floats]
"""Out-of-fold predictions and their labels, and then the test rows'."""

_TEST_ROWS = 3000
_TARGETS = 5


def _split(models: Models, labels: Floats) -> Job:
    early, late = slice(-_TEST_ROWS), slice(-_TEST_ROWS, None)
    oof, test = ({name: values[rows] for name, values in models.items()} for rows in (early, late))
    return oof, labels[early], test, labels[late]


def simulated(rng: np.random.Generator, rows: int, unlike: float) -> Job:
    """Eight models with correlated errors. A model's skill varies from target to target by `unlike`."""
    shape = (rows + _TEST_ROWS, _TARGETS)
    signal, units = 2 * rng.normal(size=shape), 10.0 ** rng.integers(-2, 4, _TARGETS)
    families = rng.normal(size=(3, *shape))
    sizes = np.exp(0.35 * rng.normal(size=(8, 1)) + unlike * rng.normal(size=(8, _TARGETS)))
    errors = 0.6 * (families[np.arange(8) % 3] + rng.normal(size=(8, *shape))) * sizes[:, None]
    models = {f"m{index}": units * (5 + signal + own) for index, own in enumerate(errors)}
    return _split(models, units * (5 + signal + 0.7 * rng.normal(size=shape)))


def trained(rng: np.random.Generator, rows: int) -> Job:
    """Six scikit-learn models of five functions of the same features, from linear to far from it."""
    x, curved = make_friedman1(rows + _TEST_ROWS, 6, random_state=int(rng.integers(2**31)))
    linear = 10 * x @ rng.normal(size=(6, _TARGETS))
    bends = np.linspace(0, 1, _TARGETS)
    y = (1 - bends) * linear + bends * curved[:, None] + rng.normal(size=linear.shape)
    learners = {
        "ridge": Ridge(0.1),
        "kernel": KernelRidge(0.05, kernel="rbf", gamma=0.7),
        "knn_5": KNeighborsRegressor(5),
        "knn_20": KNeighborsRegressor(20),
        "forest": RandomForestRegressor(30, min_samples_leaf=2, random_state=0),
        "extra_trees": ExtraTreesRegressor(30, random_state=0),
    }
    models = {
        name: np.vstack(
            [cross_val_predict(own, x[:rows], y[:rows]), own.fit(x[:rows], y[:rows]).predict(x[rows:])]
        )
        for name, own in learners.items()
    }
    return _split(models, y)


def together_over_apart(job: Job) -> tuple[float, float, float]:
    """The mean over the targets of the ratio of the test RMSEs, and how many models each way needs."""
    oof, labels, test, truth = job
    together = cs.ensemble(oof, labels, trust="*")
    apart, needed = [], set()
    for target in range(labels.shape[1]):
        own, new = ({name: values[:, target] for name, values in side.items()} for side in (oof, test))
        blend = cs.ensemble(own, labels[:, target], trust="*")
        apart.append(blend.predict(new))
        needed.update(blend.retained)
    ours, theirs = (
        metrics.root_mean_squared_error(truth, values, multioutput="raw_values")
        for values in (together.predict(test), np.column_stack(apart))
    )
    return float(np.mean(ours / theirs)), len(together.retained), len(needed)


def _several_targets(repeats: int) -> Iterator[list[object]]:
    cases: dict[str, Callable[[np.random.Generator, int], Job]] = {
        "simulated, alike": lambda rng, rows: simulated(rng, rows, 0),
        "simulated, unlike": lambda rng, rows: simulated(rng, rows, 0.5),
        "trained": trained,
    }
    for name, make in cases.items():
        for rows in (60, 300, 3000):
            found = [together_over_apart(make(np.random.default_rng(seed), rows)) for seed in range(repeats)]
            ratios, kept, needed = np.array(found).T
            error = ratios.std(ddof=1) / np.sqrt(repeats)
            yield [
                name,
                rows,
                f"{ratios.mean():.4f} ± {error:.4f}",
                f"{kept.mean():.1f}",
                f"{needed.mean():.1f}",
            ]


def skewed(rng: np.random.Generator, labels_of: Callable[[Floats], Floats]) -> Job:
    """Six models of the mean of a skewed target. One is linear, and so goes below zero."""
    level = rng.normal(size=2000 + _TEST_ROWS)
    models = {f"m{k}": np.exp(1 + 0.8 * level + 0.25 * rng.normal(size=len(level))) for k in range(5)}
    return _split(models | {"linear": 3.7 + 3 * level}, labels_of(np.exp(1 + 0.8 * level)))


def _smape(truth: Floats, values: Floats) -> float:
    return float(np.mean(2 * np.abs(truth - values) / (np.abs(truth) + np.abs(values))))


def _deviance(truth: Floats, values: Floats) -> float:
    return float(metrics.mean_poisson_deviance(truth, np.maximum(values, 1e-15)))


def _aimed(repeats: int) -> Iterator[list[object]]:
    """The oracle is the mean of the five sound models, times the factor that is best on the test rows."""
    for name, loss in (
        ("mape", metrics.mean_absolute_percentage_error),
        ("smape", _smape),
        ("poisson", _deviance),
    ):
        found = []
        for rng in map(np.random.default_rng, range(repeats)):
            noisy = (
                rng.poisson
                if name == "poisson"
                else lambda mean, rng=rng: mean * rng.lognormal(-0.18, 0.6, len(mean))
            )
            oof, labels, test, truth = skewed(rng, noisy)
            mean = np.mean([values for model, values in test.items() if model != "linear"], axis=0)
            best = min(loss(truth, factor * mean) for factor in np.linspace(0.3, 1.2, 91))
            blends = (cs.ensemble(oof, 1.0 * labels, metric=metric) for metric in (name, "rmse"))
            found.append([loss(truth, blend.predict(test)) / best for blend in blends])
        yield [name, *(f"{ratio:.3f}" for ratio in np.mean(found, axis=0))]


def _kappa(grades: Floats, values: Floats, cuts: Floats) -> float:
    return float(
        metrics.cohen_kappa_score(grades, np.searchsorted(np.sort(cuts), values), weights="quadratic")
    )


def _cut_points(repeats: int) -> Iterator[list[object]]:
    """Beside rounding, and beside a Nelder-Mead search over the cuts, which competitors commonly use."""
    for rows in (300, 3000):
        found = []
        for rng in map(np.random.default_rng, range(repeats)):
            level, halves = rng.normal(size=rows + _TEST_ROWS), np.arange(4) + 0.5
            grades = np.searchsorted([-1.6, -0.4, 0.9, 2.0], level + 0.8 * rng.normal(size=len(level)))
            models = {f"m{k}": 1.8 + 0.65 * (level + 0.4 * rng.normal(size=len(level))) for k in range(4)}
            oof, labels, test, truth = _split(models, grades)
            blend = cs.ensemble(oof, labels, metric="qwk")
            seen, new = blend.predict(oof), blend.predict(test)
            searched = minimize(
                lambda cuts, y=labels, p=seen: -_kappa(y, p, cuts), halves, method="Nelder-Mead"
            ).x
            ours = _kappa(truth, blend.predict(test, write="labels"), halves)
            found.append([ours, _kappa(truth, new, searched), _kappa(truth, new, halves)])
        yield [rows, *(f"{fmean(column):.4f}" for column in zip(*found, strict=True))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=10)
    repeats = parser.parse_args().repeats
    logging.disable()
    print_table(
        ["pool", "rows", "RMSE together / apart", "models together", "apart"], _several_targets(repeats)
    )
    print_table(["metric", "its blend / oracle", "RMSE's blend / oracle"], _aimed(repeats))
    print_table(["rows", "kappa of the cut points", "of a search", "of rounding"], _cut_points(repeats))


if __name__ == "__main__":
    main()
