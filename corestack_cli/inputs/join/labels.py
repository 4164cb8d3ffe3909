"""The labels of a frame's rows, which every file that has any must agree on."""

from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Bools, Floats, Ints
from corestack_cli.inputs.decode.cells import ColumnCells
from corestack_cli.inputs.meaning.classes import Classes
from corestack_cli.inputs.meaning.raw_labels import RawLabels

_TOLERANCE = 1e-4
"""Of a regression target, relative to its size: files round differently."""


@dataclass(frozen=True)
class RowMapping:
    """Where a sheet's rows go in a frame."""

    targets: Ints
    """The frame's row for each of the sheet's, or -1."""
    sources: Ints
    """The sheet's first row for each of the frame's, or -1."""

    @staticmethod
    def of(targets: Ints, rows: int) -> "RowMapping":
        sources = np.full(rows + 1, -1, np.intp)
        sources[targets[::-1]] = np.arange(len(targets))[::-1]
        return RowMapping(targets, sources[:-1])

    @property
    def copies(self) -> int:
        return int(np.count_nonzero(self.targets >= 0) - np.count_nonzero(self.sources >= 0))


@dataclass
class Labels:
    classes: Classes
    values: Floats | None = None
    """As `Classes.encode` gives them."""
    where: str = ""
    """The first file to give any."""
    _last: ColumnCells | None = None

    def add(self, truth: RawLabels, placement: RowMapping | None) -> Bools | None:
        """Fill the rows that have no label yet. Returns the sheet's rows that disagree, if any do."""
        if placement is None and self._last is not None and self._last.same_as(truth.cells):
            return None
        self._last = truth.cells if placement is None else None
        own = self.classes.encode(truth, by_position=self.values is not None)
        if self.values is None or np.isnan(self.values).any():
            placed = own if placement is None else np.concatenate([own, own[:1] * np.nan])[placement.sources]
            known = placed if self.values is None else self.values
            self.values = np.where(np.isnan(known), placed, known)
            self.where = self.where or truth.where
        differing = self.differ(own, self.values if placement is None else self.values[placement.targets])
        if placement is not None:
            differing &= placement.targets >= 0
        return differing if differing.any() else None

    def differ(self, own: Floats, other: Floats) -> Bools:
        """Row by row. A missing label differs from nothing."""
        if self.classes.task == "regression":
            sizes = np.abs(np.nan_to_num(own))
            return np.asarray(np.abs(own - other) > _TOLERANCE * (sizes + sizes.mean()))
        return np.asarray((np.abs(own - other) > 0).reshape(len(own), -1).any(axis=1))
