"""S4: the Laplace evidence of a learner, and the blend weights that follow from it (equation 7)."""

import math
from collections.abc import Sequence

import numpy as np

from corestack_cli.core.arrays import Floats


def log_evidence(log_likelihood: float, log_prior: float, hessian: Floats) -> float:
    """`log p(y | ŵ) + log p(ŵ) + (d/2) log 2π − ½ log det H`, with H = −∇² log p(y, w).

    The paper drops the constant, without which learners of different size d cannot be compared.
    """
    log_determinant = float(np.linalg.slogdet(hessian).logabsdet)
    return log_likelihood + log_prior + (len(hessian) * math.log(2 * math.pi) - log_determinant) / 2


def laplace_weights(log_evidences: Sequence[float] | Floats) -> Floats:
    """Weights in proportion to the evidence."""
    logs = np.asarray(log_evidences, np.float64)
    weights = np.exp(logs - logs.max())
    return np.asarray(weights / weights.sum())


def inverse_loss_weights(losses: Sequence[float] | Floats) -> Floats:
    """Weights in proportion to 1 / loss. Those without any loss share all the weight."""
    sizes = np.asarray(losses, np.float64)
    weights = sizes.min() / sizes if sizes.min() > 0 else (sizes <= 0).astype(np.float64)
    return np.asarray(weights / weights.sum())
