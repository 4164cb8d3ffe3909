"""The conditional logit: a softmax over each row's candidates.

Arrays here are float32 and laid out `(..., m, n)`, candidates before rows, so that a sum over a few
candidates is a few long vector additions. NumPy is ten times slower along a short last axis.
"""

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.numerics.probabilities import FLOOR, softmax

CANDIDATES = -2
"""The axis that a softmax runs along."""


def by_candidate(predictions: Floats) -> Floats:
    """`(..., n, m)` to this module's `(..., m, n)`."""
    return predictions.swapaxes(-1, -2).astype(np.float32, order="C", copy=False)


def by_row(logits: Floats) -> Floats:
    """`(m, n)` logits to `(n, m)` probabilities. Of two in float64, to keep the order of those near 1."""
    return softmax(logits.astype(np.float64 if len(logits) == 2 else np.float32, copy=False), CANDIDATES).T


def floored_log(probabilities: Floats) -> Floats:
    logs: Floats = probabilities + FLOOR
    return np.log(logs, out=logs)


def combine(coefficients: Floats, features: Floats) -> Floats:
    """Σ_f coefficient_f × feature_f, from `(F,)` and `(F, m, n)`."""
    if len(features) == 1:  # BLAS is slow at this.
        return features.reshape(features.shape[1:]) * features.dtype.type(coefficients[0])
    flat = coefficients.astype(features.dtype) @ features.reshape(len(features), -1)
    return flat.reshape(features.shape[1:])
