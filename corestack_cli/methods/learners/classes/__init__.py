"""The learners of the `auto` recipe for classes, all fitted under the log loss."""

from corestack_cli.methods.forward.class_wise import ClassWise
from corestack_cli.methods.forward.classes import (
    ClassBasis,
    Corrected,
    Forecasts,
    PooledLogLinear,
    PooledMixture,
    RankAverage,
)
from corestack_cli.methods.forward.pooling import Candidates, Pooled
from corestack_cli.methods.learners.classes.class_wise import fit_class_wise
from corestack_cli.methods.learners.classes.correction import fit_correction
from corestack_cli.methods.learners.classes.pooling import fit_pooling, fit_tilts, informative_rows
from corestack_cli.methods.learners.classes.ranked import fit_rank_average
from corestack_cli.methods.learners.family import Family
from corestack_cli.methods.numerics.likelihood import Truth
from corestack_cli.methods.table import Sample


def _fit_basis(sample: Sample, seed: int) -> ClassBasis:
    class_tilts, some = fit_tilts(sample), informative_rows(sample, seed)
    candidates, truth = Candidates.of(some.table, class_tilts), Truth.of(some)
    pooling = fit_pooling(candidates, truth)
    correction = fit_correction(candidates, Pooled(candidates, pooling).consensus(), truth)
    return ClassBasis(class_tilts, pooling, correction)


# The basis already holds these three forecasts, so each learner keeps only its evidence.
def _mixture(features: Forecasts, sample: Sample, seed: int) -> PooledMixture:
    return PooledMixture(features.basis.pooling.mixture.evidence.log)


def _log_linear(features: Forecasts, sample: Sample, seed: int) -> PooledLogLinear:
    return PooledLogLinear(features.basis.pooling.log_linear.evidence.log)


def _corrected(features: Forecasts, sample: Sample, seed: int) -> Corrected:
    return Corrected(features.basis.evidence.log)


CLASSES = Family(
    (ClassBasis, _fit_basis),
    {
        "mixture": (PooledMixture, _mixture),
        "log_linear": (PooledLogLinear, _log_linear),
        "corrected": (Corrected, _corrected),
        "class_wise": (ClassWise, fit_class_wise),
    },
)

RANKED = Family(CLASSES.basis, {**CLASSES.learners, "rank_average": (RankAverage, fit_rank_average)})
"""For metrics that see only the order of the rows."""
