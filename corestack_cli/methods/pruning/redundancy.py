"""S1: drop each model that is too like a better one."""

from collections.abc import Collection, Iterable

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.settings.ensemble import Estimator, Similarity
from corestack_cli.methods.numerics.moments import correlation_matrix
from corestack_cli.methods.pruning.cka import alignments, cka_matrix
from corestack_cli.methods.pruning.lsh import hashed_cka_matrix

COPY_TAU = 0.9999
"""Models more alike than this are copies."""

_LSH_MODELS = 200
_LSH_TAU = 0.999


def similarity_matrix(
    predictions: Floats,
    similarity: Similarity = "cka",
    estimator: Estimator = "block",
    lsh: bool | None = None,
    seed: int = 0,
    tau: float | None = None,
) -> Floats:
    """The `(K, K)` similarities, from 0 to 1, of `(K, n, C)` predictions.

    Given `tau`, CKA may hash: pairs well below it are then not compared, and get 0. By default it does so
    only to find the copies in a wide pool. At a lower `tau` most pairs of real models are candidates anyway.
    """
    if similarity == "pearson":
        return alignments(correlation_matrix(predictions))
    if lsh is None:
        lsh = tau is not None and tau >= _LSH_TAU and len(predictions) >= _LSH_MODELS
    if lsh and tau is not None:
        return hashed_cka_matrix(predictions, tau, estimator, seed)
    return cka_matrix(predictions, estimator, seed)


def elbow(matrix: Floats) -> float:
    """The τ in the middle of the largest gap in the sorted similarities, or `COPY_TAU` with no gap."""
    values = np.sort(matrix[np.triu_indices(len(matrix), 1)])
    gaps = np.diff(values)
    if len(gaps) == 0 or gaps.max() < 1 - COPY_TAU:
        return COPY_TAU
    return float(values[gaps.argmax()] + gaps.max() / 2)


def drop_redundant(
    matrix: Floats, order: Iterable[int], tau: float, keep: Collection[int] = ()
) -> dict[int, tuple[int, float]]:
    """Walk the models in `order`, best first, and drop each that is more like a retained one than `tau`.

    Gives each dropped model's most similar retained predecessor, and their similarity. Those in `keep` stay.
    """
    retained: list[int] = []
    dropped = {}
    for model in map(int, order):
        similarities = matrix[model, retained]
        if model not in keep and similarities.max(initial=-np.inf) > tau:
            dropped[model] = (retained[similarities.argmax()], float(similarities.max()))
        else:
            retained.append(model)
    return dropped
