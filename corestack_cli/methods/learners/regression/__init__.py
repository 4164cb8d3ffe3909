"""The learners of `--recipe auto` for real-valued targets, in a family for each metric."""

from corestack_cli.methods.learners.family import Family
from corestack_cli.methods.learners.regression.basis import LogBasis, MedianBasis, RegressionBasis
from corestack_cli.methods.learners.regression.learners import Gated, Kernel, Linear, Simplex, Surface

_LEARNERS = {
    "simplex": Simplex,
    "linear": Linear,
    "surface": Surface,
    "kernel": Kernel,
    "gated": Gated,
}

REGRESSION = Family(RegressionBasis, _LEARNERS)
ABSOLUTE = Family(MedianBasis, _LEARNERS)
LOGARITHMIC = Family(LogBasis, _LEARNERS)
