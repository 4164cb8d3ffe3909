"""Small functions of probabilities and logits that several methods share."""

import numpy as np

from corestack_cli.core.arrays import Floats

FLOOR = 1e-6
"""Keeps a probability that is fitted on away from zero, since real files hold exact zeros."""

LOWEST_LOGIT = -40.0
"""Below this, float32 products become subnormal numbers, which are very slow."""

_PRIOR_ROWS = 4
_NEWTON_STEPS = 30


def softmax(logits: Floats, axis: int, out: Floats | None = None) -> Floats:
    """No logit counts as more than 40 below the largest."""
    shifted = _shifted(logits, axis, out)
    np.exp(shifted, out=shifted)
    shifted /= shifted.sum(axis=axis, keepdims=True)
    return shifted


def log_softmax(logits: Floats, axis: int) -> Floats:
    shifted = _shifted(logits, axis)
    shifted -= np.log(np.exp(shifted).sum(axis=axis, keepdims=True))
    return shifted


def inverse_temperature(margins: Floats, weights: Floats) -> float:
    """The b that maximises the log likelihood of `softmax(b margins)` plus `4 (log b − b)`.

    `margins` are `(n, C)` log-probabilities less that of the true class. The steps are Newton's, in `log b`.
    """
    power = 1.0
    for _ in range(_NEWTON_STEPS):
        tempered = softmax(power * margins, axis=1)
        first, second = (tempered * margins).sum(axis=1), (tempered * margins**2).sum(axis=1)
        slope = power * (weights @ first + _PRIOR_ROWS) - _PRIOR_ROWS
        curvature = power**2 * (weights @ (second - first**2)) + _PRIOR_ROWS + max(slope, 0)
        power *= np.exp(-np.clip(slope / curvature, -0.5, 0.5))
        if abs(slope) < 1e-6 * curvature:
            break
    return float(power)


def entropy(probabilities: Floats) -> Floats:
    """`−Σ_c p_c log p_c` over the last axis, in nats."""
    logs = np.maximum(probabilities, np.finfo(probabilities.dtype).tiny)
    np.log(logs, out=logs)
    return 0 - np.asarray(np.einsum("...c,...c->...", probabilities, logs), dtype=np.float64)


def renormalised(values: Floats) -> Floats:
    """The `(n, C)` outputs of a least-squares fit as probabilities, in place."""
    np.maximum(values, FLOOR, out=values)
    values /= values.sum(axis=1, keepdims=True)
    return values


def two_columns(probabilities: Floats) -> Floats:
    """`(...)` chances of an event as the `(..., 2)` classes of a binary problem."""
    return np.concatenate([1 - probabilities[..., None], probabilities[..., None]], axis=-1)


def are_hard(probabilities: Floats) -> bool:
    """Whether they are all 0 or 1."""
    return bool(((probabilities == 0) | (probabilities == 1)).all())


def _shifted(logits: Floats, axis: int, out: Floats | None = None) -> Floats:
    shifted: Floats = np.subtract(logits, logits.max(axis=axis, keepdims=True), out=out)
    return np.maximum(shifted, LOWEST_LOGIT, out=shifted)
