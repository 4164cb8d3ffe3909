"""The learners of `--recipe auto` for real-valued targets, in a family for each metric."""

from corestack_cli.methods.learners.family import Family
from corestack_cli.methods.learners.regression.basis import Basis, LogBasis, MedianBasis
from corestack_cli.methods.learners.regression.learners import (
    Gated,
    Kernel,
    Linear,
    Simplex,
    Surface,
    WeightedKernel,
)

_LEARNERS = {
    "simplex": Simplex,
    "linear": Linear,
    "surface": Surface,
    "kernel": Kernel,
    "weighted_kernel": WeightedKernel,
    "gated": Gated,
}

REGRESSION = Family(Basis, _LEARNERS)
ABSOLUTE = Family(MedianBasis, _LEARNERS)
LOGARITHMIC = Family(LogBasis, _LEARNERS)
