"""How a family of learners is fitted and stored. What it then computes is in `methods/forward`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from corestack_cli.core.records import pack, unpack
from corestack_cli.methods.forward.learners import Basis, FittedFamily, Learner
from corestack_cli.methods.table import Sample

FitBasis = Callable[[Sample, int], Basis]
"""From the rows and a seed."""
FitLearner = Callable[[Any, Sample, int], Learner | None]
"""From the basis's features, the rows and a seed. `None` when the learner does not suit the table."""
FitShared = Callable[[Sequence[tuple[Any, Sample]]], Sequence[Learner]]
"""From the features and the rows of each regression target to a learner for each, or to none."""


@dataclass(frozen=True)
class Family:
    """Each part is the dataclass of its parameters, with the function that fits them."""

    basis: tuple[type[Basis], FitBasis]
    learners: Mapping[str, tuple[type[Learner], FitLearner]]
    """The simplest first."""
    shared: Mapping[str, tuple[type[Learner], FitShared]] = field(default_factory=dict)
    """Further learners for several regression targets, by which they borrow strength from each other."""

    def fit(self, sample: Sample, seed: int) -> FittedFamily:
        _, fit_basis = self.basis
        basis = fit_basis(sample, seed)
        features = basis.features(sample.table)
        fitted = {name: fit(features, sample, seed) for name, (_, fit) in self.learners.items()}
        return FittedFamily(basis, {name: learner for name, learner in fitted.items() if learner is not None})

    @staticmethod
    def pack(fitted: FittedFamily) -> bytes:
        return pack((pack(fitted.basis), {name: pack(learner) for name, learner in fitted.learners.items()}))

    def unpack(self, packed: bytes) -> FittedFamily:
        basis, learners = unpack(packed, tuple[bytes, dict[str, bytes]])
        return FittedFamily(
            unpack(basis, self.basis[0]),
            {name: unpack(learner, self.learners[name][0]) for name, learner in learners.items()},
        )
