"""Predictions that are put right as they are read."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.pool import Pool, PredictionSource, items_at
from corestack_cli.methods.alignment.consensus import Fault
from corestack_cli.methods.alignment.gauges import ColumnKind, scale_of


@dataclass(frozen=True)
class Repaired:
    source: PredictionSource
    scale: ColumnKind
    faults: Sequence[Fault]
    """A whole model's fault comes before those of its folds, which override it."""
    folds: Mapping[int, Ints]
    """Each item's fold, for the models that have a faulty fold."""
    offsets: Ints | None

    def read(self, models: Sequence[int], rows: slice) -> Floats:
        given = self.source.read(models, rows)
        faults = [fault for fault in self.faults if fault.model in models]
        mended = given.copy() if faults else given
        for fault in faults:
            position = list(models).index(fault.model)
            chosen = slice(None) if fault.fold is None else self._folds_of(fault.model, rows) == fault.fold
            mended[position, chosen] = fault.gauge.apply(given[position, chosen], self.scale)
        return mended

    def _folds_of(self, model: int, rows: slice) -> Ints:
        if self.offsets is None:
            return self.folds[model][rows]
        return self.folds[model][items_at(self.offsets, slice(*rows.indices(int(self.offsets[-1]))))]


def repaired(pool: Pool, faults: Sequence[Fault], folds: Sequence[Ints | None]) -> Pool:
    if not faults:
        return pool
    needed = {f.model: own for f in faults if f.fold is not None and (own := folds[f.model]) is not None}
    return replace(
        pool, predictions=Repaired(pool.predictions, scale_of(pool.target), faults, needed, pool.offsets)
    )
