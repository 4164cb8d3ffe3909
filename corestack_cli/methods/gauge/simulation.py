"""The paper's synthetic experiments: sources of s samples x = g μ u + noise, with u sparse."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import ceil, e, log, sqrt

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.gauge.recovery import (
    aligned_amplitude,
    largest,
    source_energy,
    sparse_component,
    sparse_mean,
)
from corestack_cli.methods.gauge.sync import Edges, synchronise

FEATURES = 1000
SPARSITY = 20
EDGES_A_SOURCE = 5
WRONG_EDGES = 0.1


@dataclass(frozen=True)
class Setting:
    strength: float
    """ρ = n μ² / (k log(ed/k)): the samples, in units of what a sparse mean needs."""
    signal: float
    """μ²."""
    source_size: int
    methods: tuple[str, ...]
    shares_gauge: bool = False
    """Whether every draw is a new task for the same sources and metadata."""

    @property
    def sources(self) -> int:
        return ceil(self.strength * SPARSITY * log(e * FEATURES / SPARSITY) / self.signal / self.source_size)


EXPERIMENTS: Mapping[str, Sequence[Setting]] = {
    # This μ² gives the sample sizes of the paper's Table 4.
    "phase": [Setting(strength, 0.1019, 2, ("oracle", "sync")) for strength in (0.25, 0.5, 1, 2, 4, 8)],
    "micro": [Setting(4, 0.02, size, ("oracle", "sync", "pca")) for size in (1, 2, 4, 8, 16, 32)],
    "reuse": [
        Setting(4, 0.02, 8, ("oracle", "sync", "none", "random", "shuffled", "pca"), shares_gauge=True)
    ],
}


@dataclass(frozen=True)
class Score:
    correlation: float
    """|⟨û, u⟩|."""
    f1: float
    """The share of u's support that was found."""
    aligned_mass: float | None
    """A_q² / n. Sparse PCA aligns nothing."""


def noisy_edges(true_signs: Ints, count: int, wrong: float, rng: np.random.Generator) -> Edges:
    """Edges between random pairs of sources, each with the wrong sign at the rate `wrong`."""
    sources = len(true_signs)
    first = rng.integers(sources, size=count)
    second = (first + rng.integers(1, sources, size=count)) % sources
    errors = np.where(rng.random(count) < wrong, -1.0, 1.0)
    return Edges(sources, first, second, true_signs[first] * true_signs[second] * errors)


def calibrate(method: str, true_signs: Ints, rng: np.random.Generator) -> Ints:
    """The signs that one kind of metadata leads to. `shuffled` is filed under the wrong sources."""
    if method == "oracle":
        return true_signs
    if method == "none":
        return np.ones_like(true_signs)
    described = rng.permutation(true_signs) if method == "shuffled" else true_signs
    wrong = 0.5 if method == "random" else WRONG_EDGES
    return synchronise(noisy_edges(described, EDGES_A_SOURCE * len(true_signs), wrong, rng)).signs


def run_draws(setting: Setting, draws: Sequence[int], seed: int) -> list[dict[str, Score]]:
    """Each method's score in each of the numbered draws."""
    scores, signs = [], None
    for draw in draws:
        rng = np.random.default_rng([seed, setting.sources, draw])
        if signs is None or not setting.shares_gauge:
            signs = _draw_signs(setting, np.random.default_rng(seed) if setting.shares_gauge else rng)
        scores.append(_run_task(setting, signs, rng))
    return scores


def _draw_signs(setting: Setting, rng: np.random.Generator) -> dict[str, Ints]:
    true_signs = rng.choice((-1, 1), setting.sources)
    return {method: calibrate(method, true_signs, rng) for method in setting.methods if method != "pca"}


def _run_task(setting: Setting, signs: Mapping[str, Ints], rng: np.random.Generator) -> dict[str, Score]:
    """Sums of normal samples are normal, so the sums that the estimators need are drawn directly."""
    direction = np.zeros(FEATURES)
    direction[rng.choice(FEATURES, SPARSITY, replace=False)] = rng.choice((-1, 1), SPARSITY) / sqrt(SPARSITY)
    mean, true_signs = sqrt(setting.signal) * direction, signs["oracle"]
    sizes = np.full(setting.sources, setting.source_size)
    noise = rng.standard_normal(FEATURES)
    scores = {}
    for method, found in signs.items():
        amplitude = aligned_amplitude(sizes, found, true_signs)
        estimate = sparse_mean(amplitude * mean + noise, SPARSITY, equal_weights=True)
        scores[method] = _score(estimate, direction, amplitude**2 / float(sizes.sum()))
    if "pca" in setting.methods:
        sums = rng.standard_normal((setting.sources, FEATURES), dtype=np.float32)
        sums[:, direction != 0] += sqrt(setting.source_size) * np.outer(true_signs, mean[direction != 0])
        support = largest(source_energy(sums), SPARSITY)
        scores["pca"] = _score(sparse_component(sums[:, support], support, FEATURES), direction, None)
    return scores


def _score(estimate: Floats, direction: Floats, aligned_mass: float | None) -> Score:
    found = np.count_nonzero(estimate * direction)
    return Score(abs(float(estimate @ direction)), float(found / SPARSITY), aligned_mass)
