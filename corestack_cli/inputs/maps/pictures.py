"""Opening a file of maps or masks. A *picture* is the array of one image, in two or three dimensions."""

import warnings
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.formats.lazy import LazyArray, RowBuffer, Scratch, plane
from corestack_cli.inputs.decode.formats import decode
from corestack_cli.inputs.decode.npy import member_header
from corestack_cli.inputs.decode.table import Arrays
from corestack_cli.inputs.discover import suffix_of

IMAGE_SUFFIXES = (".png", ".tif", ".tiff", ".bmp", ".gif")
ARRAY_SUFFIXES = (".npy", ".npz", ".pt", ".pth", ".safetensors", ".zarr")
SUFFIXES = IMAGE_SUFFIXES + ARRAY_SUFFIXES

_IMAGE_FORMATS = ("PNG", "TIFF", "BMP", "GIF")


@dataclass(frozen=True)
class Plane:
    """`array[index]`, taken only when it is read."""

    array: LazyArray
    index: int

    @property
    def shape(self) -> tuple[int, ...]:
        return self.array.shape[1:]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.array.dtype

    def __getitem__(self, rows: slice, /) -> Array:
        return plane(self.array, self.index)[rows]

    def plane(self, index: int) -> LazyArray:
        return plane(plane(self.array, self.index), index)


def open_arrays(path: str, scratch: Scratch) -> Mapping[str, LazyArray]:
    """The arrays of a file, by key."""
    if suffix_of(path) in IMAGE_SUFFIXES:
        return {"": _open_image(path, scratch)}
    table = decode(path, scratch)
    if not isinstance(table, Arrays):
        raise InputError(f"{path} is a table. Maps and masks must be arrays, or images such as PNG files.")
    return table.arrays


def numeric_pictures(arrays: Mapping[str, LazyArray]) -> dict[str, LazyArray]:
    """The arrays that may be maps or masks."""
    return {
        key: array for key, array in arrays.items() if len(array.shape) > 1 and array.dtype.kind in "biuf"
    }


def dimensions_in(path: str) -> dict[str, int]:
    """Of each array in a file, from their headers where that is possible. Nothing if it cannot be told."""
    suffix, scratch = suffix_of(path), Scratch()
    try:
        if suffix == ".npz":
            with zipfile.ZipFile(path) as archive:
                return {
                    member.filename.removesuffix(".npy"): len(member_header(archive, member, path).shape)
                    for member in archive.infolist()
                }
        if suffix not in ARRAY_SUFFIXES:
            return {"": 2} if suffix in IMAGE_SUFFIXES else {}
        return {key: len(array.shape) for key, array in open_arrays(path, scratch).items()}
    except Exception:  # Whoever goes on to read the file says what is wrong with it.
        return {}
    finally:
        scratch.close()


def _open_image(path: str, scratch: Scratch) -> LazyArray:
    """A palette image gives its indices. Decoded once, as an image cannot be read a strip at a time."""
    from PIL import Image

    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(Path(path), formats=_IMAGE_FORMATS) as image,
        ):
            pages, values = getattr(image, "is_animated", False), np.asarray(image)
            colours = 1 if image.mode == "LA" else 3
    except Exception as error:  # Pillow's decoders fail in many ways, also on images past its size limit.
        raise InputError(f"{path} is not a readable PNG, TIFF, BMP or GIF image: {error}") from None
    if pages:
        raise InputError(f"{path} has several pages. Save one image a file, or the volume as a .npy array.")
    if values.ndim == 3:
        if (values[..., :colours] != values[..., :1]).any():
            raise InputError(f"{path} is in colour. Save one value a pixel, as a grey or a palette image.")
        values = values[..., 0]
    # Pillow's booleans hold the byte 255, which other code may read as a number.
    buffer = RowBuffer(scratch, values.shape[1:], np.uint8 if values.dtype == bool else values.dtype)
    buffer.append(values.view(np.uint8) > 0 if values.dtype == bool else values)
    return buffer.finish()
