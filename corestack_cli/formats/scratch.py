"""Scratch space, and the arrays that are rewritten into it in bounded memory."""

import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np

from corestack_cli.core.arrays import Array, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.formats.lazy import FileArray, LazyArray, pieces_of, spans_of

_GATHER_BYTES = 64 * 2**20
_HELD_BYTES = 32 * 2**20


class Scratch:
    """Holds decoded values: the first few megabytes in memory, the rest in temporary files."""

    def __init__(self, held_bytes: float = _HELD_BYTES) -> None:
        self._room = held_bytes
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._files = 0
        self._lock = threading.Lock()

    def claim(self, size: int) -> bool:
        """Whether `size` more bytes may stay in memory."""
        with self._lock:
            self._room -= size
            return self._room >= 0

    def new_file(self) -> Path:
        with self._lock:
            self._folder = self._folder or tempfile.TemporaryDirectory(
                prefix="corestack-",
                ignore_cleanup_errors=True,  # Windows cannot remove a file that is still open.
            )
            self._files += 1
            return Path(self._folder.name, str(self._files))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._folder is not None:
            self._folder.cleanup()


class RowBuffer:
    """Collects rows, and gives them back as one array."""

    def __init__(self, scratch: Scratch, row_shape: tuple[int, ...], dtype: np.dtype[Any] | type) -> None:
        self._scratch, self._row_shape, self._dtype = scratch, row_shape, np.dtype(dtype)
        self._held: list[Array] = []
        self._path: Path | None = None
        self._rows = 0

    def __len__(self) -> int:
        return self._rows

    def append(self, rows: Array) -> None:
        self.extend([rows])

    def extend(self, batches: Sequence[Array]) -> None:
        added = [np.ascontiguousarray(rows, self._dtype) for rows in batches]
        self._held += added
        self._rows += sum(map(len, added))
        if self._path is None and self._scratch.claim(sum(rows.nbytes for rows in added)):
            return
        self._path = self._path or self._scratch.new_file()
        try:
            with self._path.open("ab") as file:
                file.writelines(held.reshape(-1).view(np.uint8).data for held in self._held)
        except OSError as error:
            raise InputError(
                f"Cannot write scratch data to {self._path.parent}: {error.strerror}. "
                "Set TMPDIR to a folder with more room."
            ) from None
        self._held.clear()

    def finish(self) -> LazyArray:
        shape = (self._rows, *self._row_shape)
        if self._path is not None:
            return FileArray(str(self._path), 0, shape, self._dtype)
        return np.concatenate(self._held) if self._held else np.empty(shape, self._dtype)


def gather(array: LazyArray, rows: Ints, scratch: Scratch) -> LazyArray:
    """`array[rows]` of a matrix in bounded memory, with NaN where `rows` is negative."""
    dtype, width = np.result_type(array.dtype, np.float32), array.shape[1]
    buffer = RowBuffer(scratch, (width,), dtype)
    step = max(1, _GATHER_BYTES // (8 * width))
    for start in range(0, len(rows), step):
        wanted = rows[start : start + step]
        values = np.full((len(wanted), width), np.nan, dtype)
        for span in spans_of(array, _GATHER_BYTES // 2):
            inside = np.flatnonzero((wanted >= span.start) & (wanted < span.stop))
            if len(inside):
                values[inside] = array[span].take(wanted[inside] - span.start, axis=0)
        buffer.append(values)
    return buffer.finish()


def average(array: LazyArray, targets: Ints, n_targets: int, scratch: Scratch) -> LazyArray:
    """Row i of the result is the mean of the rows of a matrix whose target is i, or NaN if there are none."""
    width = array.shape[1]
    buffer = RowBuffer(scratch, (width,), np.float64)
    counts = np.bincount(targets[targets >= 0], minlength=n_targets)
    step = max(1, _GATHER_BYTES // (8 * width))
    for start in range(0, n_targets, step):
        copies = counts[start : start + step, None]
        sums = np.zeros((len(copies), width))
        with np.errstate(invalid="ignore", over="ignore"):
            for span in spans_of(array):
                inside = (targets[span] >= start) & (targets[span] < start + step)
                if inside.any():
                    np.add.at(sums, targets[span][inside] - start, array[span][inside])
            buffer.append(sums / copies)
    return buffer.finish()


def split_columns(array: LazyArray, scratch: Scratch) -> list[LazyArray]:
    """`array[:, i]` for every i, in one pass."""
    buffers = [RowBuffer(scratch, array.shape[2:], array.dtype) for _ in range(array.shape[1])]
    for piece in pieces_of(array):
        for index, buffer in enumerate(buffers):
            buffer.append(piece[:, index])
    return [buffer.finish() for buffer in buffers]
