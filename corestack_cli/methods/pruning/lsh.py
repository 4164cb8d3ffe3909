"""CKA for wide pools: hashing finds the models that may be alike, and only those are compared.

CKA is the cosine of two centred kernels, so the signs of their random projections (SimHash; Charikar, 2002)
agree with the probability `1 − arccos(CKA) / π`. Models that agree on a whole band of signs share a bucket.
"""

import math

import numpy as np

from corestack_cli.core.arrays import Bools, Floats, Ints
from corestack_cli.core.settings.ensemble import Estimator
from corestack_cli.methods.pruning.cka import centred_kernels, cka_matrix, random_blocks

_BITS = 2048
_BANDS = 128
_MISS_RATE = 1e-3
_HASHED_SHARE = 8
"""One block in so many is hashed."""
_ANGLE_MARGIN = 1.5
"""How much wider the angle between two kernels may look on the hashed blocks than on all of them."""


def hashed_cka_matrix(predictions: Floats, tau: float, estimator: Estimator, seed: int) -> Floats:
    """`cka_matrix`, with 0 for pairs that hashing puts well below `tau`."""
    matrix = np.eye(len(predictions))
    for models in _components(candidate_pairs(predictions, tau, seed)):
        if len(models) > 1:
            matrix[np.ix_(models, models)] = cka_matrix(predictions, estimator, seed, models.tolist())
    return matrix


def candidate_pairs(predictions: Floats, tau: float, seed: int) -> Bools:
    """A `(K, K)` mask that holds nearly every pair whose CKA exceeds `tau`."""
    rng = np.random.default_rng(seed)
    blocks = random_blocks(predictions, rng)
    candidates = np.zeros((len(predictions), len(predictions)), bool)
    if len(blocks) == 1:
        return ~candidates
    signs = _signs(predictions, blocks[: max(len(blocks) // _HASHED_SHARE, 2)], rng)
    agreement = 1 - min(_ANGLE_MARGIN * math.acos(min(tau, 1 - 1e-6)) / math.pi, 0.5)
    # The longest band with which a pair at tau still shares a bucket in some band, but for the miss rate.
    band_bits = min(int(math.log(1 - _MISS_RATE ** (1 / _BANDS)) / math.log(agreement)), _BITS)
    for _ in range(_BANDS):
        band = np.packbits(signs[:, rng.choice(_BITS, band_bits, replace=False)], axis=1)
        keys = np.ascontiguousarray(band).view(f"V{band.shape[1]}").ravel()
        buckets = np.unique(keys, return_inverse=True)[1]
        candidates |= buckets[:, None] == buckets
    # Unlike models share a bucket by chance, and would chain all the buckets together.
    least_agreement = agreement - 4 * math.sqrt(agreement * (1 - agreement) / _BITS)
    for model, row in enumerate(candidates):
        row[row] = (signs[row] == signs[model]).mean(axis=1) >= least_agreement
    return candidates


def _signs(predictions: Floats, blocks: list[Ints], rng: np.random.Generator) -> Bools:
    """`(K, bits)`. Each bit sums its own share of a kernel's entries with random signs, in one pass."""
    sketches = np.zeros((len(predictions), _BITS), np.float32)
    for kernels in centred_kernels(list(predictions), blocks):
        kernels *= rng.choice(np.array([-1, 1], np.float32), kernels.shape[1])
        for start in range(0, kernels.shape[1], _BITS):
            piece = kernels[:, start : start + _BITS]
            sketches[:, rng.permutation(_BITS)[: piece.shape[1]]] += piece
    # One entry of a kernel can dwarf the rest of its bit, so mix the bits before taking signs.
    return np.asarray(sketches @ rng.standard_normal((_BITS, _BITS), np.float32) > 0)


def _components(linked: Bools) -> list[Ints]:
    """The sets of models that chains of links join."""
    unseen = np.ones(len(linked), bool)
    components: list[Ints] = []
    while unseen.any():
        members = frontier = np.arange(len(linked)) == unseen.argmax()
        while frontier.any():
            frontier = linked[frontier].any(axis=0) & ~members
            members = members | frontier
        unseen &= ~members
        components.append(np.flatnonzero(members))
    return components
