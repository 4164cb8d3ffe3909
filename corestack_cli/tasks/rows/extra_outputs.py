"""The columns that an option of `predict` adds to the output."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from corestack_cli.core.arrays import Array, Floats
from corestack_cli.core.targets import Values
from corestack_cli.methods.conformal import IntervalCalibration, sets_of
from corestack_cli.methods.layout import Layout
from corestack_cli.methods.numerics.probabilities import entropy
from corestack_cli.methods.shift import disagreement

SET = "set"


class ExtraOutput(Protocol):
    @property
    def dtypes(self) -> dict[str, type[np.generic]]:
        """Its columns' names, in order, and their types in a table."""
        ...

    def columns(self, values: Floats, retained: Floats, read: Floats) -> dict[str, Array]:
        """Each `(n,)`, or `(n, C)` flags. From the blend's output, its models' and all that were read."""
        ...


@dataclass(frozen=True)
class Uncertainty:
    """The models' disagreement and, for probabilities, the entropy of the blend."""

    layout: Layout

    @property
    def dtypes(self) -> dict[str, type[np.generic]]:
        names = ["disagreement"] if isinstance(self.layout.target, Values) else ["entropy", "disagreement"]
        return dict.fromkeys(names, np.float32)

    def columns(self, values: Floats, retained: Floats, read: Floats) -> dict[str, Array]:
        layout, columns = self.layout, {}
        if "entropy" in self.dtypes:
            columns["entropy"] = entropy(layout.table(values[None]).predictions[0])
        columns["disagreement"] = disagreement(layout.table(read))
        return {name: layout.row_means(own) for name, own in columns.items()}


@dataclass(frozen=True)
class Sets:
    least: float
    factors: Floats

    @property
    def dtypes(self) -> dict[str, type[np.generic]]:
        return {SET: np.bool_}

    def columns(self, values: Floats, retained: Floats, read: Floats) -> dict[str, Array]:
        return {SET: sets_of(values, self.least, self.factors)}


@dataclass(frozen=True)
class Intervals:
    """`lower` and `upper`, after the target's name where there are several."""

    target: Values
    calibrations: Sequence[IntervalCalibration]
    reaches: Sequence[float]

    @property
    def dtypes(self) -> dict[str, type[np.generic]]:
        prefixes = [""] if self.target.is_scalar else [f"{name}_" for name in self.target.names]
        return {prefix + end: np.float64 for prefix in prefixes for end in ("lower", "upper")}

    def columns(self, values: Floats, retained: Floats, read: Floats) -> dict[str, Array]:
        ends = (
            end
            for at, own in enumerate(self.calibrations)
            for end in own.ends(values[:, at], retained[..., at], self.reaches[at])
        )
        return dict(zip(self.dtypes, ends, strict=True))
