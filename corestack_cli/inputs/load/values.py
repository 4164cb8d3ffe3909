"""A model's values on the pool's scale and in its column order, converted as they are read."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Floats, Ints
from corestack_cli.core.conversion import Scale, to_probabilities
from corestack_cli.core.errors import InputError
from corestack_cli.core.limits import check_magnitude
from corestack_cli.core.pool import PredictionSource
from corestack_cli.core.targets import Classes, Target, Values
from corestack_cli.core.wording import rows_text
from corestack_cli.formats.lazy import LazyArray, spans_of, take


@dataclass(frozen=True)
class Converted:
    """`(N, C)` as a pool holds them. A row with no usable prediction is all NaN."""

    raw: LazyArray
    where: str
    target: Target
    scale: Scale
    columns: Ints
    """The class of each raw column."""

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.raw.shape[0], len(self.target.names))

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(self.target.dtype)

    @property
    def _exclusive(self) -> bool:
        return isinstance(self.target, Classes) and self.raw.shape[1] > 1

    def __getitem__(self, rows: slice, /) -> Array:
        raw, width = self.raw[rows], self.shape[1]
        if not len(raw):
            return np.empty((0, width), self.dtype)
        if isinstance(self.target, Values):
            with np.errstate(invalid="ignore", over="ignore"):
                is_whole = np.isfinite(raw).all(axis=1, keepdims=True)
                ordered = raw[:, np.argsort(self.columns)]
                numbers = np.where(is_whole, ordered, np.nan).astype(self.dtype, copy=False)
            check_magnitude(numbers, self.where, rows.start or 0)
            return numbers
        if self.scale == "hard labels":
            return np.where(np.isnan(raw), np.nan, raw == np.arange(width)).astype(self.dtype)
        if (np.diff(self.columns) < 0).any():
            raw = raw[:, np.argsort(self.columns)]  # First, so that sums round alike in any column order.
        values = to_probabilities(raw, self.scale, self._exclusive)
        return self._arranged(self._row_by_row(raw, rows.start or 0) if values is None else values)

    def _arranged(self, values: Floats) -> Floats:
        if len(self.columns) == self.shape[1]:
            return values.astype(self.dtype, copy=False)
        arranged = np.zeros((len(values), self.shape[1]), self.dtype)
        if len(self.columns) == 1:
            arranged[:, self.columns[0]] = values[:, 0]
            arranged[:, 1 - self.columns[0]] = 1 - values[:, 0]
        else:
            arranged[:, np.sort(self.columns)] = values
            arranged[np.isnan(values[:, 0])] = np.nan
        return arranged

    def _row_by_row(self, raw: Array, start: int) -> Floats:
        """Mark the rows that hold no prediction, and refuse any that is off the scale."""
        finite = np.isfinite(raw)
        if self.scale == "log-probabilities" or (self.scale == "logits" and self._exclusive):
            present = (finite | (raw < 0)).all(axis=1) & (finite.any(axis=1) | (not self._exclusive))
        else:
            present = finite.all(axis=1)
        if self._exclusive and self.scale != "logits":
            present &= (raw != 0).any(axis=1)
        values = np.full(raw.shape, np.nan)
        rows = np.flatnonzero(present)
        convert = partial(to_probabilities, scale=self.scale, exclusive=self._exclusive)
        converted = convert(raw[rows]) if len(rows) else values[rows]
        if converted is None:
            row = rows[bisect_left(range(len(rows)), True, key=lambda n: convert(raw[rows[: n + 1]]) is None)]
            shown = ", ".join(f"{value:.4g}" for value in raw[row, :8])
            raise InputError(
                f"{self.where} holds {self.scale}, but row {start + row + 1} does not: {shown}. "
                "Mend the file, or state its `scale` in a sources YAML."
            )
        values[rows] = converted
        return values


@dataclass(frozen=True)
class ModelValues:
    """One model's predictions, or one fold's of them."""

    name: str
    file: str
    values: LazyArray
    scale: Scale
    junk: str = ""
    """Names the first cell that held no prediction, but something else."""
    is_fold_mean: bool = False
    """Whether every one of its folds predicted every row, so that they were averaged."""


@dataclass(frozen=True)
class FilePredictions:
    """The `PredictionSource` of users' files."""

    models: Sequence[ModelValues]
    target: Target
    kept: Ints | None
    """The rows that the pool has, in order; all if `None`."""
    advice: str | None
    """What to do about a gap. With none, a gap is no fault, and is read as NaN."""

    def read(self, models: Sequence[int], rows: slice) -> Floats:
        n_rows, width = self.models[0].values.shape
        wanted = None if self.kept is None else self.kept[rows]
        count = len(range(n_rows)[rows] if wanted is None else wanted)
        block = np.empty((len(models), count, width), self.target.dtype)
        for values, model in zip(block, (self.models[index] for index in models), strict=True):
            values[...] = model.values[rows] if wanted is None else take(model.values, wanted)
            if self.advice is not None and np.isnan(values[:, 0]).any():
                gaps = missing_rows(model.values)
                if self.kept is not None:
                    gaps &= np.isin(np.arange(len(gaps)), self.kept)
                raise gaps_error(model, gaps, self.advice)
        return block


@dataclass(frozen=True)
class FoldMeans:
    """Each model as the mean of its folds' predictions."""

    folds: PredictionSource
    of_model: Sequence[Sequence[int]]

    def read(self, models: Sequence[int], rows: slice) -> Floats:
        parts = (self.folds.read(self.of_model[model], rows) for model in models)
        return np.stack([part.mean(axis=0, dtype=np.float64).astype(part.dtype) for part in parts])


def missing_rows(values: LazyArray) -> Bools:
    return np.concatenate([np.isnan(values[rows][:, 0]) for rows in spans_of(values)])


def are_blank(values: Floats) -> Bools:
    """The rows that were saved as NaN or as zeros. Converted, zeros are NaN, a last 0, or even odds."""
    is_even = (values == values[:, :1]).all(axis=1) & (values.shape[1] > 1)
    return np.asarray(np.isnan(values[:, 0]) | is_even | ((values[:, -1] == 0) & (values.shape[1] <= 2)))


def gaps_error(model: ModelValues, gaps: Bools, advice: str, first_id: str | None = None) -> InputError:
    first = f"row {gaps.argmax() + 1}" + (f" (id {first_id})" if first_id else "")
    cause = (
        f"Model {model.name!r} ({model.file}) has NaN, infinity or no prediction in "
        f"{rows_text(int(gaps.sum()))}, first in {first}."
    )
    return InputError(" ".join(filter(None, (cause, model.junk, advice))))
