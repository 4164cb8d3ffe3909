"""The gauge of a model's predictions: which column means which class, and which way is up."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from corestack_cli.core.arrays import Bools, Floats, Ints
from corestack_cli.core.targets import Classes, Multilabel, Target, Values

ColumnKind = Literal["binary", "classes", "labels", "values"]
"""Two columns that sum to 1; more that do; independent probabilities; one regression column."""


def scale_of(target: Target) -> ColumnKind:
    if isinstance(target, Values):
        return "values"
    if isinstance(target, Multilabel):
        return "labels"
    assert isinstance(target, Classes), "quantiles are checked by their middle level, as values"
    return "binary" if target.is_binary else "classes"


@dataclass(frozen=True)
class Gauge:
    """A signed permutation: class c is found in column `order[c]`, upside down if `negated[c]`."""

    order: tuple[int, ...]
    negated: tuple[bool, ...]

    @classmethod
    def of(cls, order: Ints, negated: Bools | bool = False) -> "Gauge":
        return cls(tuple(order.tolist()), tuple(np.broadcast_to(negated, len(order)).tolist()))

    @classmethod
    def identity(cls, columns: int) -> "Gauge":
        return cls.of(np.arange(columns))

    @classmethod
    def negation(cls, columns: int) -> "Gauge":
        return cls.of(np.arange(columns), negated=True)

    @property
    def moved(self) -> Ints:
        """The classes that are not in their own column."""
        return np.flatnonzero(np.array(self.order) != np.arange(len(self.order)))

    @property
    def is_identity(self) -> bool:
        return not any(self.negated) and not len(self.moved)

    def then(self, second: "Gauge") -> "Gauge":
        """The gauge that applies this one and then `second`."""
        picked = np.array(second.order)
        return Gauge.of(np.array(self.order)[picked], np.array(self.negated)[picked] ^ second.negated)

    def inverse(self) -> "Gauge":
        back = np.argsort(self.order)
        return Gauge.of(back, np.array(self.negated)[back])

    def apply(self, predictions: Floats, scale: ColumnKind) -> Floats:
        """The `(n, C)` predictions put right."""
        if len(self.moved):
            predictions = predictions[:, np.array(self.order)]
        if not any(self.negated):
            return predictions
        if scale == "binary":
            return predictions[:, np.array([1, 0])]
        if scale == "values":
            return -predictions
        if scale == "labels":
            return np.where(np.array(self.negated), 1 - predictions, predictions)
        # softmax(−z) is proportional to 1 / softmax(z).
        inverse = 1 / np.maximum(predictions.astype(np.float64), np.finfo(np.float32).tiny)
        mended: Floats = (inverse / inverse.sum(axis=1, keepdims=True)).astype(predictions.dtype)
        return mended
