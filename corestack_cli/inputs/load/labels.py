"""The labels of a pool's rows, which every file that has any must agree on."""

from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Bools, Floats, Ints
from corestack_cli.core.targets import Values
from corestack_cli.formats.cells import ColumnCells
from corestack_cli.inputs.classes import ClassIndex
from corestack_cli.inputs.raw_labels import RawLabels

_TOLERANCE = 1e-4
"""Of a regression target, relative to its size: files round differently."""


@dataclass(frozen=True)
class RowMapping:
    """Where a file's rows go in the pool."""

    targets: Ints
    """The pool's row for each of the file's, or -1."""
    sources: Ints
    """The file's first row for each of the pool's, or -1."""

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
    classes: ClassIndex
    values: Floats | None = None
    """As `ClassIndex.encode` gives them."""
    where: str = ""
    """The first file to give any."""
    _last: ColumnCells | None = None

    def add(self, truth: RawLabels, mapping: RowMapping | None) -> Bools | None:
        """Fill the rows that have no label yet. Returns the file's rows that disagree, if any do."""
        if mapping is None and self._last is not None and self._last.same_as(truth.cells):
            return None
        self._last = truth.cells if mapping is None else None
        own = self.classes.encode(truth, by_position=self.values is not None)
        if self.values is None or np.isnan(self.values).any():
            placed = own if mapping is None else np.concatenate([own, own[:1] * np.nan])[mapping.sources]
            known = placed if self.values is None else self.values
            self.values = np.where(np.isnan(known), placed, known)
            self.where = self.where or truth.where
        differing = self.differ(own, self.values if mapping is None else self.values[mapping.targets])
        if mapping is not None:
            differing &= mapping.targets >= 0
        return differing if differing.any() else None

    def differ(self, own: Floats, other: Floats) -> Bools:
        """Row by row. A missing label differs from nothing."""
        sizes = np.abs(np.nan_to_num(own))
        slack = _TOLERANCE * (sizes + sizes.mean(axis=0)) if isinstance(self.classes.target, Values) else 0
        return np.asarray((np.abs(own - other) > slack).reshape(len(own), -1).any(axis=1))
