"""The first step of every task's pruning: drop the models that are too like a better one."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.settings.ensemble import PruneSettings
from corestack_cli.methods.pruning.redundancy import COPY_TAU, drop_redundant, elbow, similarity_matrix

Dropped = dict[int, dict[str, Any]]
"""By a model's index in the pool, its entry under `dropped` in the manifest."""


def rule_of(settings: PruneSettings) -> str:
    return settings.tau if settings.tau in ("auto", "elbow") else "fixed"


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
