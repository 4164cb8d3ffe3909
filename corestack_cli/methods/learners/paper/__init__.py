"""The published learners: least squares on one-hot targets, over the predictions and their aggregators."""

from functools import partial

from corestack_cli.methods.forward.paper import LinearHead, PaperBasis
from corestack_cli.methods.learners.family import Family
from corestack_cli.methods.learners.paper.basis import fit_basis
from corestack_cli.methods.learners.paper.linear import fit_head

L1_SHARES = {"ridge": 0.0, "lasso": 1.0, "elastic_net": 0.5}


def paper_family(*, gated: bool, spectral: bool) -> Family:
    """With the gate or the six fixed aggregators, and with λ* or a cross-validated λ."""
    heads = {name: (LinearHead, partial(fit_head, l1_share=share)) for name, share in L1_SHARES.items()}
    return Family((PaperBasis, partial(fit_basis, gated=gated, spectral=spectral)), heads)


PAPER = paper_family(gated=True, spectral=True)
PROTOTYPE = paper_family(gated=False, spectral=False)
