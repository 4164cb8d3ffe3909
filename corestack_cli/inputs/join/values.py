"""A model's values on the pool's scale and in its column order, converted as they are read."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.limits import check_magnitude
from corestack_cli.core.pool import PredictionSource
from corestack_cli.core.scales import Scale, to_probabilities
from corestack_cli.core.wording import rows_text
from corestack_cli.formats.lazy import LazyArray, spans_of

_SAMPLED_VALUES = 2**16
_SAMPLED_RUNS = 4


@dataclass(frozen=True)
class Converted:
    """`(N, C)` as a pool holds them. A row with no usable prediction is all NaN."""

    raw: LazyArray
    where: str
    task: str
    scale: Scale
    columns: Ints
    """The class of each raw column."""
    n_classes: int

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.raw.shape[0], self.n_classes)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(np.float64 if self.task == "regression" else np.float32)

    @property
    def _exclusive(self) -> bool:
        return self.task != "multilabel" and self.raw.shape[1] > 1

    def __getitem__(self, rows: slice, /) -> Array:
        raw = self.raw[rows]
        if not len(raw):
            return np.empty((0, self.n_classes), self.dtype)
        if self.task == "regression":
            with np.errstate(invalid="ignore", over="ignore"):
                numbers = np.where(np.isfinite(raw), raw, np.nan).astype(np.float64, copy=False)
            check_magnitude(numbers, self.where, rows.start or 0)
            return numbers
        if self.scale == "hard labels":
            return np.where(np.isnan(raw), np.nan, raw == np.arange(self.n_classes)).astype(np.float32)
        if (np.diff(self.columns) < 0).any():
            raw = raw[:, np.argsort(self.columns)]  # First, so that sums round alike in any column order.
        values = to_probabilities(raw, self.scale, self._exclusive)
        return self._arranged(self._row_by_row(raw, rows.start or 0) if values is None else values)

    def _arranged(self, values: Floats) -> Floats:
        if len(self.columns) == self.n_classes:
            return values.astype(np.float32, copy=False)
        arranged = np.zeros((len(values), self.n_classes), np.float32)
        if self.task == "binary" and len(self.columns) == 1:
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
class Origin:
    """How a model was read: its entry in the manifest, and in a sources YAML."""

    files: tuple[str, ...]
    part: str | None
    columns: tuple[str, ...]
    classes: tuple[str, ...]
    """The class of each column, unless they are all there in the usual order."""
    scale: Scale


@dataclass(frozen=True)
class Member:
    """One model's predictions, or one fold's of them."""

    name: str
    file: str
    values: LazyArray
    origin: Origin
    zero_rows: int = 0
    """How many rows it starts with that are all zero."""
    is_fold_mean: bool = False
    """Whether every one of its folds predicted every row, so that they were averaged."""


@dataclass(frozen=True)
class Members:
    """The `PredictionSource` of users' files."""

    members: Sequence[Member]
    kept: Ints | None = None
    """The rows that the pool has, in order; all if `None`."""
    advice: str = ""

    def read(self, models: Sequence[int], rows: slice) -> Floats:
        first = self.members[0].values
        wanted = None if self.kept is None else self.kept[rows]
        count = len(range(first.shape[0])[rows]) if wanted is None else len(wanted)
        dtype = np.float64 if self.members[0].origin.scale == "values" else np.float32
        block = np.empty((len(models), count, first.shape[1]), dtype)
        for values, model in zip(block, models, strict=True):
            member = self.members[model]
            values[...] = member.values[rows] if wanted is None else _take(member.values, wanted)
            if np.isnan(values[:, 0]).any():
                gaps = missing_rows(member.values)
                if self.kept is not None:
                    gaps &= np.isin(np.arange(len(gaps)), self.kept)
                raise gaps_error(member, gaps, self.advice)
        return block


@dataclass(frozen=True)
class FoldMeans:
    """Each model as the mean of its folds' predictions."""

    folds: PredictionSource
    of_model: Sequence[Sequence[int]]

    def read(self, models: Sequence[int], rows: slice) -> Floats:
        parts = (self.folds.read(self.of_model[model], rows) for model in models)
        return np.stack([part.mean(axis=0, dtype=np.float64).astype(part.dtype) for part in parts])


def sample_of(array: LazyArray) -> Array:
    """A few runs of rows from all over a matrix."""
    rows, run = array.shape[0], max(8, _SAMPLED_VALUES // (_SAMPLED_RUNS * array.shape[1]))
    if rows <= 4 * run * _SAMPLED_RUNS:
        return array[:]
    starts = np.linspace(0, rows - run, _SAMPLED_RUNS, dtype=int).tolist()
    return np.concatenate([array[at : at + run] for at in starts])


def leading_zero_rows(array: LazyArray) -> int:
    if (array[0:1] != 0).any():
        return 0
    for rows in spans_of(array):
        if (filled := (array[rows] != 0).any(axis=1)).any():
            return int(rows.start + filled.argmax())
    return array.shape[0]


def missing_rows(values: LazyArray) -> Bools:
    return np.concatenate([np.isnan(values[rows][:, 0]) for rows in spans_of(values)])


def gaps_error(member: Member, gaps: Bools, advice: str, first_id: str | None = None) -> InputError:
    first = f"row {gaps.argmax() + 1}" + (f" (id {first_id})" if first_id else "")
    return InputError(
        f"Model {member.name!r} ({member.file}) has NaN, infinity or no prediction in "
        f"{rows_text(int(gaps.sum()))}, first in {first}. {advice}".strip()
    )


def _take(values: LazyArray, rows: Ints) -> Array:
    """`values[rows]` for increasing rows, which may be far apart."""
    if not len(rows):
        return values[0:0]
    step = spans_of(values)[0].stop
    runs = np.split(rows, np.flatnonzero(np.diff(rows // step)) + 1)
    return np.concatenate([values[int(run[0]) : int(run[-1]) + 1][run - run[0]] for run in runs])
