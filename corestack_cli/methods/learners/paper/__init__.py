"""The published learners: least squares on one-hot targets, over the predictions and their aggregators."""

from corestack_cli.methods.learners.family import Family
from corestack_cli.methods.learners.paper.basis import BASES
from corestack_cli.methods.learners.paper.linear import ElasticNet, Lasso, Ridge


def paper_family(*, gated: bool, spectral: bool) -> Family:
    """With the gate or the six fixed aggregators, and with λ* or a cross-validated λ."""
    return Family(BASES[gated, spectral], {"ridge": Ridge, "lasso": Lasso, "elastic_net": ElasticNet})


PAPER = paper_family(gated=True, spectral=True)
PROTOTYPE = paper_family(gated=False, spectral=False)
