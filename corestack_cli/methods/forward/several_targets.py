"""Several regression targets: a basis for each, and for each a learner of every kind."""

from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.forward.learners import Basis, Learner
from corestack_cli.methods.numerics.operations import joined
from corestack_cli.methods.table import Table

B = TypeVar("B", bound=Basis)
L = TypeVar("L", bound=Learner)

TargetFeatures = list[tuple[Ints, Any]]
"""For each target, its rows of the table and their features."""


@dataclass(frozen=True)
class TargetBases(Generic[B]):
    bases: tuple[B, ...]

    def features(self, table: Table) -> TargetFeatures:
        parts = zip(self.bases, table.by_target(), strict=True)
        return [(rows, basis.features(own)) for basis, (rows, own) in parts]


@dataclass(frozen=True)
class TargetLearners(Generic[L]):
    learners: tuple[L, ...]

    @property
    def log_evidence(self) -> float | None:
        each = [learner.log_evidence for learner in self.learners]
        return None if None in each else sum(filter(None, each))

    def predict(self, features: TargetFeatures) -> Floats:
        parts = [learner.predict(own) for learner, (_, own) in zip(self.learners, features, strict=True)]
        return joined(parts)[np.argsort(np.concatenate([rows for rows, _ in features]))]
