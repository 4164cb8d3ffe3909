"""How one array lies in Zarr format 3: its metadata, its chunk keys and its chunks' bytes.

Only what corestack writes is covered: a regular grid, UTF-8 text or little-endian numbers
(these with or without Blosc), and a CRC-32C last. Tests hold it to the `zarr` package.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import google_crc32c
import numpy as np
from numpy.typing import DTypeLike

from corestack_cli.core.arrays import Array

METADATA = "zarr.json"
MARK = {"written_by": "corestack"}
TEXT = "string"
CHECKSUM_BYTES = 4

_BLOSC_LEVEL = 1


@dataclass(frozen=True)
class ArrayLayout:
    shape: tuple[int, ...]
    chunks: tuple[int, ...]
    data_type: str
    dims: tuple[str, ...]
    compressed: bool = False

    def __post_init__(self) -> None:
        if not 0 < len(self.shape) == len(self.chunks) == len(self.dims) or min(self.chunks) < 1:
            raise ValueError(f"{self.dims} and chunks {self.chunks} do not fit the shape {self.shape}")

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.dtype(object) if self.data_type == TEXT else np.dtype(self.data_type).newbyteorder("<")

    @property
    def is_raw(self) -> bool:
        """Whether a chunk's bytes are those of the array in memory."""
        return self.data_type != TEXT and not self.compressed

    @property
    def chunk_bytes(self) -> int:
        return math.prod(self.chunks) * self.dtype.itemsize

    @property
    def grid(self) -> tuple[int, ...]:
        return tuple(-(-size // chunk) for size, chunk in zip(self.shape, self.chunks, strict=True))

    @property
    def fill(self) -> str | bool | int:
        return {TEXT: "", "bool": False}.get(self.data_type, 0)  # type: ignore[return-value]

    def cells(self) -> Iterator[tuple[int, ...]]:
        """The grid position of every chunk, in C order."""
        return product(*map(range, self.grid))

    def metadata(self) -> dict[str, Any]:
        codecs: list[dict[str, Any]] = [
            {"name": "vlen-utf8", "configuration": {}}
            if self.data_type == TEXT
            else {"name": "bytes", "configuration": {"endian": "little"}}
        ]
        if self.compressed:
            blosc = {"cname": "zstd", "clevel": _BLOSC_LEVEL, "shuffle": "shuffle", "blocksize": 0}
            codecs.append({"name": "blosc", "configuration": {**blosc, "typesize": self.dtype.itemsize}})
        return {
            "zarr_format": 3,
            "node_type": "array",
            "attributes": MARK,
            "shape": list(self.shape),
            "data_type": self.data_type,
            "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": list(self.chunks)}},
            "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
            "fill_value": self.fill,
            "codecs": [*codecs, {"name": "crc32c"}],
            "dimension_names": list(self.dims),
        }

    def encode(self, chunk: Array) -> Array:
        """The bytes of a whole chunk, less the checksum."""
        if self.data_type == TEXT:
            from numcodecs import VLenUTF8

            return np.frombuffer(VLenUTF8().encode(chunk.astype(object).ravel()), np.uint8)
        values = np.ascontiguousarray(chunk, self.dtype).ravel()
        if self.compressed:
            return np.frombuffer(_blosc().encode(values), np.uint8)
        return values.view(np.uint8)

    def decode(self, payload: Array) -> Array:
        """Undo `encode`, as a flat array."""
        if self.data_type == TEXT:
            from numcodecs import VLenUTF8

            return np.asarray(VLenUTF8().decode(payload))
        return np.frombuffer(_blosc().decode(payload) if self.compressed else payload, self.dtype)


def data_type_of(dtype: DTypeLike) -> str:
    kind = np.dtype(dtype)
    if kind.kind not in "OUTbiuf":
        raise ValueError(f"cannot store an array of {kind}")
    return TEXT if kind.kind in "OUT" else kind.name


def chunk_key(cell: tuple[int, ...]) -> str:
    return "/".join(["c", *map(str, cell)])


def checksum(payload: Array | bytes) -> bytes:
    value: int = google_crc32c.value(payload)
    return value.to_bytes(CHECKSUM_BYTES, "little")


def _blosc() -> Any:
    from numcodecs import Blosc, blosc

    # Blosc's own threads write their pieces in the order they finish, which changes the bytes.
    blosc.use_threads = False
    return Blosc("zstd", _BLOSC_LEVEL, Blosc.SHUFFLE)
