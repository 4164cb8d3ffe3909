"""From a family for one regression target to the family for several."""

from collections.abc import Callable
from functools import partial
from types import GenericAlias
from typing import Any

from corestack_cli.methods.forward.several_targets import TargetBases, TargetFeatures, TargetLearners
from corestack_cli.methods.learners.family import Family, FitBasis, FitLearner, FitShared
from corestack_cli.methods.table import Sample


def for_several_targets(family: Family) -> Family:
    """Each target gets the learners that it would get alone, and then those that are fitted to them all."""
    kind, fit_basis = family.basis
    fits: dict[str, tuple[type, Callable[..., Any]]] = {
        **{name: (kind, partial(_fit_each, fit)) for name, (kind, fit) in family.learners.items()},
        **{name: (kind, partial(_fit_together, fit)) for name, (kind, fit) in family.shared.items()},
    }
    return Family(
        (_holding(TargetBases, kind), partial(_fit_bases, fit_basis)),
        {name: (_holding(TargetLearners, kind), fit) for name, (kind, fit) in fits.items()},
    )


def _holding(container: type, kind: type) -> Any:
    """`container[kind]`, by which the stored parameters are read back."""
    return GenericAlias(container, kind)


def _fit_bases(fit: FitBasis, sample: Sample, seed: int) -> TargetBases[Any]:
    return TargetBases(tuple(fit(own, seed) for _, own in sample.by_target()))


def _fit_each(fit: FitLearner, features: TargetFeatures, sample: Sample, seed: int) -> TargetLearners[Any]:
    return TargetLearners(tuple(fit(*part, seed) for part in _parts(features, sample)))


def _fit_together(
    fit: FitShared, features: TargetFeatures, sample: Sample, seed: int
) -> TargetLearners[Any] | None:
    learners = fit(_parts(features, sample))
    return TargetLearners(tuple(learners)) if learners else None


def _parts(features: TargetFeatures, sample: Sample) -> list[tuple[Any, Sample]]:
    return [(own, part) for (_, own), (_, part) in zip(features, sample.by_target(), strict=True)]
