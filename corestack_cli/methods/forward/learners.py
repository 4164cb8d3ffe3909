"""A fitted family of learners: one basis, whose features all its learners share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.numerics.operations import joined, pieces
from corestack_cli.methods.table import Table

_CANDIDATES_AT_ONCE = 2**16


class Basis(Protocol):
    """What the learners of a family have in common, such as temperatures or the gate."""

    def features(self, table: Table) -> Any:
        """A row's features depend on that row alone."""
        ...


@runtime_checkable
class KnowsTail(Protocol):
    """A basis that can tell apart the classes which a shortlist sums in its last candidate."""

    def tail_logits(self, predictions: Floats) -> Floats:
        """`(n, C)` from whole rows, `(K, n, C)`."""
        ...


class Learner(Protocol):
    @property
    def log_evidence(self) -> float | None:
        """The Laplace log evidence on the rows it was fitted on, if it has one."""
        ...

    def predict(self, features: Any) -> Floats:
        """`(n, m)` probabilities, or `(n, 1)` values."""
        ...


@dataclass(frozen=True)
class FittedFamily:
    basis: Basis
    learners: Mapping[str, Learner]

    def only(self, names: Iterable[str]) -> "FittedFamily":
        return FittedFamily(self.basis, {name: self.learners[name] for name in names})

    def predict(self, table: Table) -> dict[str, Floats]:
        """Features are many times the size of their table, so they are made for a few rows at a time."""
        _, n_rows, width = table.predictions.shape
        step = max(1, _CANDIDATES_AT_ONCE // width)
        parts = [self._predict(table.take(rows)) for rows in pieces(n_rows, step)]
        return {name: joined([part[name] for part in parts]) for name in self.learners}

    def _predict(self, table: Table) -> dict[str, Floats]:
        features = self.basis.features(table)
        return {
            name: own.predict(features).astype(np.float64, copy=False) for name, own in self.learners.items()
        }
