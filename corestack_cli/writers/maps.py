"""Blended segmentation maps or label masks, written a block at a time."""

import re
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.core.images import IMAGE_SIZES, pieces_by_image
from corestack_cli.core.pool import Pool
from corestack_cli.writers.npy import write_pieces
from corestack_cli.writers.writer import Export, Writer

_UNSAFE_NAME = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^\.')


@dataclass(frozen=True)
class _Maps:
    """What to write of an export: probabilities, or each class's value in the masks."""

    export: Export
    as_masks: bool

    @property
    def mask_values(self) -> Array:
        values = np.array(self.export.pool.classes, np.int64)
        return values.astype(np.min_scalar_type(values.max()))

    @property
    def dtype(self) -> np.dtype[np.generic]:
        return self.mask_values.dtype if self.as_masks else np.dtype(np.float32)

    @property
    def shapes(self) -> list[tuple[int, ...]]:
        pool = self.export.pool
        channels = () if self.as_masks else (len(pool.classes),)
        return [(*size, *channels) for size in pool.extras[IMAGE_SIZES].tolist()]

    def blocks(self) -> Iterator[Array]:
        values = self.mask_values
        for block in self.export.blocks:
            yield values[block.decisions] if self.as_masks else np.ascontiguousarray(block.values, self.dtype)

    def images(self) -> Iterator[tuple[str, tuple[int, ...], Iterator[Array]]]:
        """Each image's name and shape, and its pixels in pieces."""
        names, shapes = _names(self.export.pool), self.shapes
        for image, own in groupby(self._pieces(), itemgetter(0)):
            yield names[image], shapes[image], map(itemgetter(1), own)

    def _pieces(self) -> Iterator[tuple[int, Array]]:
        offsets, first = self.export.pool.offsets, 0
        assert offsets is not None
        for block in self.blocks():
            for image, _, _, place in pieces_by_image(offsets, slice(first, first + len(block))):
                yield image, block[place]
            first += len(block)


def write_stack(export: Export, path: Path) -> None:
    """`(N, H, W, C)` probabilities, or `(N, H, W)` masks."""
    maps = _Maps(export, export.settings.write == "labels")
    shapes = set(maps.shapes)
    if len(shapes) > 1:
        raise InputError(
            "The images differ in size, so they are not one array. Give -o a folder or an .npz file."
        )
    with path.open("wb") as file:
        write_pieces(file, (export.pool.n_items, *shapes.pop()), maps.dtype, maps.blocks())


def write_archive(export: Export, path: Path) -> None:
    """A key for each image."""
    maps = _Maps(export, export.settings.write == "labels")
    with zipfile.ZipFile(path, "w") as archive:
        for name, shape, pieces in maps.images():
            # A member made from its `ZipInfo` has no time of writing, so the bytes repeat.
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as file:
                write_pieces(file, shape, maps.dtype, pieces)


def write_folder(export: Export, path: Path) -> None:
    """A PNG mask for each image, or its probabilities as `.npy`."""
    from PIL import Image

    maps = _Maps(export, export.settings.write != "probabilities")
    _check_file_names(_names(export.pool))
    if maps.as_masks and maps.dtype.itemsize > 2:
        raise InputError("A PNG file holds at most 65,536 classes. Give -o a name that ends in .npz.")
    path.mkdir()
    for name, shape, pieces in maps.images():
        if maps.as_masks:
            Image.fromarray(np.concatenate(list(pieces)).reshape(shape)).save(path / f"{name}.png")
        else:
            with (path / f"{name}.npy").open("wb") as file:
                write_pieces(file, shape, maps.dtype, pieces)


def _names(pool: Pool) -> list[str]:
    """Images without ids are numbered from 0, padded so that they sort."""
    for ids in pool.ids.values():
        return list(map(str, ids[0 : pool.n_items]))
    return [str(index).zfill(len(str(pool.n_items - 1))) for index in range(pool.n_items)]


def _check_file_names(names: Iterable[str]) -> None:
    seen = set()
    for name in names:
        if _UNSAFE_NAME.search(name) or name.casefold() in seen:
            raise InputError(
                f"The image id {name!r} is not a safe and distinct file name. Give -o an .npz file."
            )
        seen.add(name.casefold())


WRITERS: Mapping[str, Writer] = {".npy": write_stack, ".npz": write_archive, "": write_folder}
