"""PNG, TIFF, BMP and GIF images."""

import warnings
from pathlib import Path

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.formats.scratch import RowBuffer, Scratch
from corestack_cli.formats.table import FileTable, table_of_arrays, unnamed

_FORMATS = ("PNG", "TIFF", "BMP", "GIF")


def open_image(path: str, scratch: Scratch) -> FileTable:
    """`(H, W)` greys or indices into a palette, or `(H, W, 3)` colours.

    It is decoded at once, as an image cannot be read a strip at a time.
    """
    from PIL import Image

    try:
        with warnings.catch_warnings(action="ignore"), Image.open(Path(path), formats=_FORMATS) as image:
            pages, bands, values = getattr(image, "is_animated", False), image.getbands(), np.asarray(image)
    except Exception as error:  # Pillow's decoders fail in many ways, also on images past its size limit.
        raise InputError(f"{path} is not a readable PNG, TIFF, BMP or GIF image: {error}") from None
    if pages:
        raise InputError(f"{path} has several pages. Save one image a file, or the volume as a .npy array.")
    if bands[-1] == "A" and len(bands) > 1:
        values = _without_alpha(values, path)
    if values.ndim == 3 and (values == values[..., :1]).all():
        values = values[..., 0]
    if values.dtype == bool:  # Pillow's true is the byte 255, which other code may read as a number.
        values = (values.view(np.uint8) > 0).view(np.uint8)
    buffer = RowBuffer(scratch, values.shape[1:], values.dtype)
    buffer.append(values)
    return table_of_arrays(path, {unnamed(0): buffer.finish()}, named=False)


def _without_alpha(values: Array, path: str) -> Array:
    colours, hidden = values[..., :-1], values[..., -1] == 0
    if hidden.any():
        codes = colours @ 256 ** np.arange(colours.shape[2])
        if np.isin(codes[~hidden], codes[hidden]).any():
            raise InputError(
                f"{path} has pixels that differ only in being transparent, which is not read. Save its alpha "
                "channel as a grey image, or give each class a colour."
            )
    return colours
