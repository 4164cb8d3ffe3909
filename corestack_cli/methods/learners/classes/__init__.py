"""The learners of the `auto` recipe for classes, all fitted under the log loss."""

from corestack_cli.methods.learners.classes.basis import ClassBasis
from corestack_cli.methods.learners.classes.class_wise import ClassWise
from corestack_cli.methods.learners.classes.plain import (
    Corrected,
    PooledLogLinear,
    PooledMixture,
)
from corestack_cli.methods.learners.classes.ranked import RankAverage
from corestack_cli.methods.learners.family import Family

CLASSES = Family(
    ClassBasis,
    {
        "mixture": PooledMixture,
        "log_linear": PooledLogLinear,
        "corrected": Corrected,
        "class_wise": ClassWise,
    },
)

RANKED = Family(ClassBasis, {**CLASSES.learners, "rank_average": RankAverage})
"""For metrics that see only the order of the rows."""
