"""A family of learners: one fitted basis, whose features all its learners share.

A fitted basis or learner is a frozen dataclass of arrays and numbers, stored by its field names.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, Self, TypeVar, runtime_checkable

from corestack_cli.core.arrays import Floats
from corestack_cli.core.records import pack, unpack
from corestack_cli.methods.table import Sample, Table

Features_co = TypeVar("Features_co", covariant=True)
Features_contra = TypeVar("Features_contra", contravariant=True)


class Basis(Protocol[Features_co]):
    """What the learners of a family have in common, such as temperatures or the gate."""

    @classmethod
    def fit(cls, sample: Sample, seed: int) -> Self: ...

    def features(self, table: Table) -> Features_co:
        """A row's features depend on that row alone."""
        ...


@runtime_checkable
class KnowsTail(Protocol):
    """A basis that can tell apart the classes which a shortlist sums in its last candidate."""

    def tail_logits(self, predictions: Floats) -> Floats:
        """`(n, C)` from whole rows, `(K, n, C)`."""
        ...


class Learner(Protocol[Features_contra]):
    @property
    def log_evidence(self) -> float | None:
        """The Laplace log evidence on the rows it was fitted on, if it has one."""
        ...

    @classmethod
    def fit(cls, features: Features_contra, sample: Sample, seed: int) -> Self | None:
        """`None` when the learner does not suit a table of this width."""
        ...

    def predict(self, features: Features_contra) -> Floats:
        """`(n, m)` probabilities, or `(n, 1)` values."""
        ...


@dataclass(frozen=True)
class FittedFamily:
    basis: Basis[Any]
    learners: Mapping[str, Learner[Any]]

    def predict(self, table: Table, names: Iterable[str] | None = None) -> dict[str, Floats]:
        features = self.basis.features(table)
        wanted = self.learners if names is None else names
        return {name: self.learners[name].predict(features) for name in wanted}

    def pack(self) -> bytes:
        return pack((pack(self.basis), {name: pack(learner) for name, learner in self.learners.items()}))


@dataclass(frozen=True)
class Family:
    basis: type[Basis[Any]]
    learners: Mapping[str, type[Learner[Any]]]
    """The simplest first."""

    def fit(self, sample: Sample, seed: int) -> FittedFamily:
        basis = self.basis.fit(sample, seed)
        features = basis.features(sample.table)
        fitted = {name: kind.fit(features, sample, seed) for name, kind in self.learners.items()}
        return FittedFamily(basis, {name: learner for name, learner in fitted.items() if learner is not None})

    def unpack(self, packed: bytes) -> FittedFamily:
        basis, learners = unpack(packed, tuple[bytes, dict[str, bytes]])
        return FittedFamily(
            unpack(basis, self.basis),
            {name: unpack(learner, self.learners[name]) for name, learner in learners.items()},
        )
