"""What every task's pruning shares: dropping models that are too like a better one, and the summary."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.pool import Pool
from corestack_cli.core.settings.ensemble import PruneSettings
from corestack_cli.methods.pruning.redundancy import COPY_TAU, drop_redundant, elbow, similarity_matrix
from corestack_cli.tasks.limits import Limits

Dropped = dict[int, dict[str, Any]]
"""By a model's index in the pool, its entry under `dropped` in the manifest."""


@dataclass(frozen=True)
class Choice:
    """Models are indices into the pool."""

    tau: float
    retained: Sequence[int]
    dropped: Dropped = field(default_factory=dict)
    curve: list[dict[str, Any]] = field(default_factory=list)


def choose_models(
    pool: Pool,
    limits: Limits,
    tau: str,
    choose: Callable[[str], Choice],
    score: Callable[[Sequence[int]], float],
    rank: Callable[[int], Any],
    baselines: dict[str, Any],
) -> dict[str, Any]:
    """The manifest's summary. `choose` takes a `--tau`, and `score` a set of models. `rank` sorts them."""
    rule = tau if tau in ("auto", "elbow") else "fixed"
    keeps_all, beside = len(limits.keep) == len(pool.models), {}
    choice = Choice(1.0, limits.keep) if keeps_all else choose(tau)
    if rule != "auto" and not keeps_all:
        # What the user's τ cost.
        auto = choose("auto").retained
        compared = {"score": score(choice.retained), "auto_score": score(auto), "auto_models": len(auto)}
        beside = {"beside_auto": compared}
    dropped = {model: {"reason": why} for model, why in limits.excluded.items()} | choice.dropped
    return {
        "rule": rule,
        "tau": choice.tau,
        **beside,
        "retained": [pool.models[model] for model in sorted(choice.retained, key=rank)],
        "dropped": {pool.models[model]: dropped[model] for model in sorted(dropped, key=rank)},
        **baselines,
        "curve": choice.curve,
    }


def too_alike(
    predictions: Floats,
    candidates: Sequence[int],
    best_first: Sequence[int],
    keep: Sequence[int],
    names: Sequence[str],
    settings: PruneSettings,
) -> tuple[float, Dropped]:
    """The τ that the settings come to, and the models that it drops.

    `predictions` are the `(K, n, C)` rows of the `candidates`. Models are indices into the pool's `names`.
    """
    rule, similarity = str(settings.tau), settings.similarity or "cka"
    tau = None if rule == "elbow" else COPY_TAU if rule == "auto" else float(rule)
    matrix: Floats = np.eye(len(candidates))
    if predictions.shape[1] > 1:
        matrix = similarity_matrix(
            predictions, similarity, settings.estimator, settings.lsh, settings.seed or 0, tau
        )
    tau = elbow(matrix) if tau is None else tau
    alike = drop_redundant(matrix, map(candidates.index, best_first), tau, set(map(candidates.index, keep)))
    measure = "CKA" if similarity == "cka" else "correlation"
    return tau, {
        candidates[model]: {
            "reason": f"{measure} {value:.4f} with {names[candidates[keeper]]}",
            "like": names[candidates[keeper]],
            "similarity": value,
        }
        for model, (keeper, value) in alike.items()
    }
