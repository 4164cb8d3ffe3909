"""The learners of `--recipe auto` for real-valued targets, in a family for each metric."""

from dataclasses import replace
from functools import partial

from corestack_cli.methods.forward.regression import (
    Gated,
    Kernel,
    Linear,
    LogBasis,
    RegressionBasis,
    RelativeBasis,
    Simplex,
    Surface,
)
from corestack_cli.methods.learners.family import Family
from corestack_cli.methods.learners.regression.basis import fit_basis, fit_relative_basis
from corestack_cli.methods.learners.regression.learners import fit_learner
from corestack_cli.methods.learners.regression.shared import fit_shared

_LEARNERS = {"simplex": Simplex, "linear": Linear, "surface": Surface, "kernel": Kernel, "gated": Gated}
_SHARED = {"shared_simplex": Simplex, "shared_linear": Linear}


def _family(basis: type[RegressionBasis], seeks_median: bool = False) -> Family:
    fit = partial(fit_learner, seeks_median=seeks_median)
    learners = {name: (kind, partial(fit, kind)) for name, kind in _LEARNERS.items()}
    shared = {name: (kind, partial(fit_shared, kind)) for name, kind in _SHARED.items()}
    return Family((basis, partial(fit_basis, basis)), learners, shared)


REGRESSION = _family(RegressionBasis)
ABSOLUTE = _family(RegressionBasis, seeks_median=True)
LOGARITHMIC = _family(LogBasis)
RELATIVE = replace(ABSOLUTE, basis=(RelativeBasis, fit_relative_basis))
