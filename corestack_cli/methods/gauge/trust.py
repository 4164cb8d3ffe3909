"""How far synchronised signs can be trusted."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.sparse import triu

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.gauge.sync import Edges, Synchronised, synchronise

Verdict = Literal["informative", "random", "unverifiable"]

_LOG_SIGNIFICANCE = np.log(0.01)
_DOUBTFUL_ODDS = 19
_EDGES_TO_RANDOMISE = 50_000


@dataclass(frozen=True)
class Trust:
    violated: float
    """The share of the edges' weight that the signs contradict."""
    verdict: Verdict
    """Only cycles can expose a wrong edge, so a graph with few of them is unverifiable."""
    doubtful: Ints
    """The sources whose sign has more than one chance in 20 of being wrong, given their neighbours'."""


def assess(edges: Edges, found: Synchronised, seed: int = 0) -> Trust:
    violated = _violated(edges, found.signs)
    typical = np.abs(edges.weights).mean() if len(edges.weights) else 0
    margins = found.signs * (found.adjacency @ found.signs) / (typical or 1)
    # An edge that is wrong with probability p multiplies the odds by (1 − p) / p.
    wrong = max(violated, 1e-3)
    log_odds = margins * np.log((1 - wrong) / min(wrong, 0.5) + 1e-12)
    doubtful = np.flatnonzero(log_odds < np.log(_DOUBTFUL_ODDS))
    return Trust(violated, _verdict(found, seed), doubtful)


def _violated(edges: Edges, signs: Ints) -> float:
    met = edges.weights * (signs[edges.first] * signs[edges.second])
    return float(abs(met[met < 0].sum()) / (np.abs(met).sum() or 1))


def _verdict(found: Synchronised, seed: int) -> Verdict:
    """Whether random signs on the same graph could be satisfied as well.

    Repeated edges count as one, since listing an edge from both ends is no new evidence.
    """
    pairs = triu(found.adjacency, format="coo")
    edges = Edges(len(found.signs), pairs.row, pairs.col, pairs.data)
    free_signs = edges.sources - int(found.components.max()) - 1
    if (len(edges.weights) - free_signs) * np.log(0.5) > _LOG_SIGNIFICANCE:
        return "unverifiable"
    violated = _violated(edges, found.signs)
    if not violated or free_signs * np.log(2) + _log_chance(edges.weights, violated) < _LOG_SIGNIFICANCE:
        return "informative"
    return "informative" if _beats_randomised(edges, violated, seed) else "random"


def _log_chance(weights: Floats, violated: float) -> float:
    """Chernoff's bound on random edges fitting one given set of signs so well: Σ log cosh tw − t Σ wqq."""
    sizes = np.abs(weights) / np.sqrt(np.mean(weights**2))
    fit = 1 - 2 * violated
    tilt = np.arctanh(np.clip(fit, 0, 0.999))
    return float((np.logaddexp(tilt * sizes, -tilt * sizes) - np.log(2) - tilt * fit * sizes).sum())


def _beats_randomised(edges: Edges, violated: float, seed: int) -> bool:
    """The bound is loose on sparse or unevenly weighted graphs, so there we randomise the signs and see."""
    rng, count = np.random.default_rng(seed), len(edges.weights)
    by_chance = []
    for _ in range(int(np.clip(_EDGES_TO_RANDOMISE // count, 1, 30))):
        randomised = replace(edges, weights=edges.weights * rng.choice((-1, 1), count))
        by_chance.append(_violated(randomised, synchronise(randomised, seed=seed).signs))
    effective_edges = np.abs(edges.weights).sum() ** 2 / (edges.weights**2).sum()
    least_deviation = 0.5 * np.sqrt(np.mean(by_chance) / effective_edges) if len(by_chance) < 10 else 0
    return bool(violated < np.mean(by_chance) - 3 * max(np.std(by_chance), least_deviation))
