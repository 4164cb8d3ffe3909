"""Fitting the correction. Each group of its terms has a Gaussian prior whose width the evidence sets."""

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.forward.classes import Correction, correction_terms
from corestack_cli.methods.forward.pooling import Candidates
from corestack_cli.methods.numerics.likelihood import Truth
from corestack_cli.methods.numerics.newton import Prior, minimise

_FIRST_PRECISION = 10.0
_LEAST_SPREAD = 1e-4


def fit_correction(candidates: Candidates, consensus: Floats, truth: Truth) -> Correction:
    sizes = [len(group) for group in correction_terms(candidates.first_row, consensus[:, :1])]
    terms = np.empty((sum(sizes), *consensus.shape), np.float32)
    parts, groups = np.split(terms, np.cumsum(sizes)[:-1]), correction_terms(candidates, consensus)
    for part in parts:
        part[:] = next(groups)
    base = np.exp(consensus)
    scales = [_standardise(part, base) for part in parts]
    posterior = minimise(
        truth.linear(terms, consensus),
        Prior.gaussian([_FIRST_PRECISION] * len(terms)),
        groups=np.repeat(np.arange(len(sizes)), sizes),
    )
    coefficients = np.split(posterior.mode * np.repeat(scales, sizes), np.cumsum(sizes)[:-1])
    return Correction(tuple(coefficients), posterior.evidence)


def _standardise(group: Floats, base: Floats) -> float:
    """Centre and scale in place, to unit variance among each row's likely candidates. Gives the scale."""
    group -= np.einsum("fmn,mn->fn", group, base)[:, None]
    spread = float(np.sqrt(np.einsum("fmn,fmn->mn", group, group).ravel() @ base.ravel() / group[:, 0].size))
    scale = 1 / spread if spread > _LEAST_SPREAD else 0.0
    group *= scale
    return scale
