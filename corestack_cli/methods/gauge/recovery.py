"""Recovering a sparse direction u from samples x = g μ u + noise, where each source has its own sign g.

Both estimators need only sums of samples, so the samples can be read a block at a time.
"""

import numpy as np

from corestack_cli.core.arrays import Floats, Ints


def largest(scores: Floats, count: int) -> Ints:
    """The positions of the highest scores, in ascending order. The earlier one wins a tie."""
    return np.sort(np.argsort(-scores, kind="stable")[:count])


def sparse_mean(total: Floats, sparsity: int, equal_weights: bool = False) -> Floats:
    """The unit vector along the largest coordinates of the `(d,)` sum of aligned samples."""
    support = largest(np.abs(total), sparsity)
    return _unit(total[support], support, len(total), equal_weights)


def source_energy(sums: Floats) -> Floats:
    """`(d,)` diagonal of SᵀS for the `(sources, d)` sums S, which no sign can change."""
    energy: Floats = np.einsum("ld,ld->d", sums, sums)
    return energy


def sparse_component(sums: Floats, support: Ints, features: int, equal_weights: bool = False) -> Floats:
    """The leading eigenvector of SᵀS, for the `(sources, k)` sums of the features with the most energy.

    Its sign is free. The largest entry is made positive.
    """
    if len(sums) < len(support):
        leading = np.linalg.eigh(sums @ sums.T)[1][:, -1] @ sums
    else:
        leading = np.linalg.eigh(sums.T @ sums)[1][:, -1] * bool(sums.any())
    return _unit(leading * np.sign(leading[np.abs(leading).argmax()]), support, features, equal_weights)


def join_components(sums: Floats, sparsity: int) -> Floats:
    """The sum of the `(components, d)` sums, largest first, each turned to agree with those before it."""
    total = sums[0].copy()
    for part in sums[1:]:
        total += -part if part @ sparse_mean(total, sparsity) < 0 else part
    return np.asarray(total)


def aligned_amplitude(sizes: Ints, signs: Ints, true_signs: Ints) -> float:
    """A_q = |Σ s q g| / √n, for sources of s samples each. AlignedMass M_q is the mean of its square."""
    return float(abs((sizes * signs * true_signs).sum()) / np.sqrt(sizes.sum()))


def _unit(values: Floats, support: Ints, features: int, equal_weights: bool) -> Floats:
    """All zeros if the values are."""
    direction = np.zeros(features)
    direction[support] = np.sign(values) if equal_weights else values / (np.abs(values).max() or 1)
    return direction / (np.linalg.norm(direction) or 1)
