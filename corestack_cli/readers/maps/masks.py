"""The true masks: finding them, and which class each of their values stands for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from corestack_cli.core.arrays import Array, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.core.images import pieces_by_image
from corestack_cli.core.pool import UNLABELLED
from corestack_cli.readers.decode.lazy import LazyArray, Scratch
from corestack_cli.readers.discover import find_files, suffix_of
from corestack_cli.readers.maps.album import (
    Album,
    Entry,
    album_of_files,
    album_of_keys,
    album_of_stack,
    is_mask_name,
)
from corestack_cli.readers.maps.pictures import IMAGE_SUFFIXES, SUFFIXES, open_arrays
from corestack_cli.readers.maps.pixels import Channels, Picture

_USUAL_VOIDS = (255, -1, -100, 65535)
_STRIP_PIXELS = 2**20
_LARGEST_VALUE = 2**31


@dataclass(frozen=True)
class Legend:
    values: tuple[int, ...]
    """The mask value of each class, ascending."""
    ignored: int | None


@dataclass(frozen=True)
class MaskLabels:
    pictures: Sequence[Picture]
    offsets: Ints
    legend: Legend

    def __getitem__(self, rows: slice, /) -> Array:
        values = np.array(self.legend.values)
        labels = np.empty(len(range(self.offsets[-1])[rows]), np.int16 if len(values) < 2**15 else np.int32)
        for image, start, stop, place in pieces_by_image(self.offsets, rows):
            pixels = self.pictures[image].pixels(start, stop)[:, 0].astype(np.int64)
            labels[place] = np.where(
                pixels == self.legend.ignored, UNLABELLED, np.searchsorted(values, pixels)
            )
        return labels


def find_masks(source: str, key: str | None, scratch: Scratch) -> Album:
    """One array of all the masks, one archive with a key for each, or a file for each."""
    files = find_files([source], SUFFIXES)
    if not files:
        raise InputError(f"--labels {source} holds no masks: no {', '.join(SUFFIXES)} file.")
    if len(files) == 1 and files[0].named and suffix_of(files[0].path) not in IMAGE_SUFFIXES:
        arrays = open_arrays(files[0].path, scratch)
        masks = _masks_among(source, arrays, key)
        if len(masks) > 1:
            return album_of_keys(source, masks)
        if len((stack := next(iter(masks.values()))).shape) > 2:
            return album_of_stack(source, stack, arrays)
    return album_of_files(source, files, partial(_only_mask, key), scratch)


def open_mask(entries: Sequence[Entry]) -> Picture:
    entry, *others = entries
    if others:
        raise InputError(
            f"{entry.where} and {others[0].where} are masks of one image. Give --labels only one."
        )
    array = entry.open()
    shape = array.shape
    if len(shape) != 2 and not (len(shape) == 3 and 1 in (shape[0], shape[2])):
        raise InputError(
            f"{entry.where} has the shape {shape}. A mask is (H, W) and holds class numbers; for one-hot "
            "masks, save their `argmax`."
        )
    channels: Channels = "none" if len(shape) == 2 else "last" if shape[2] == 1 else "first"
    return Picture(entry.where, array, channels)


def values_in(masks: Sequence[Picture]) -> dict[int, str]:
    """Every value that the masks hold, and where it is first seen."""
    seen: dict[int, str] = {}
    for mask in masks:
        n_pixels = mask.size[0] * mask.size[1]
        for start in range(0, n_pixels, _STRIP_PIXELS):
            pixels = mask.pixels(start, min(start + _STRIP_PIXELS, n_pixels))[:, 0]
            # Masks come in runs, so few values are left to sort.
            for value in np.unique(pixels[np.append(True, pixels[1:] != pixels[:-1])]).tolist():
                if not (abs(value) < _LARGEST_VALUE and float(value).is_integer()):
                    raise InputError(f"{mask.where} holds {value:g}. A mask holds whole class numbers.")
                seen.setdefault(int(value), mask.where)
    return seen


def guess_legend(seen: Mapping[int, str], n_classes: int, ignored: int | None) -> Legend:
    """Classes count from 0, or from 1 where the values reach C; a binary mask may be 0 and 255."""
    if n_classes == 2 and 255 in seen and ignored != 255 and seen.keys() - {ignored} <= {0, 255}:
        return Legend((0, 255), ignored)
    voids = [value for value in _USUAL_VOIDS if value in seen and not 0 <= value <= n_classes]
    if ignored is None and voids:
        ignored = voids[0]
        log.info(
            "Pixels of value %d are taken to have no class, as with --ignore-label %d.", ignored, ignored
        )
    labels = seen.keys() - {ignored}
    first = int(n_classes in labels and 0 not in labels)
    return Legend(tuple(range(first, first + n_classes)), ignored)


def check_legend(seen: Mapping[int, str], legend: Legend) -> None:
    strangers = sorted(seen.keys() - {*legend.values, legend.ignored})
    if not strangers:
        return
    stranger, values = strangers[0], legend.values
    remedy = f"If it marks pixels without a class, give `oof` --ignore-label {stranger}."
    if stranger == len(values) and 0 in seen:
        remedy += " If 0 does and the classes count from 1, give --ignore-label 0."
    raise InputError(
        f"{seen[stranger]} holds the value {stranger}, but the maps have {len(values)} classes, from "
        f"{values[0]} to {values[-1]}. {remedy}"
    )


def _masks_among(path: str, arrays: Mapping[str, LazyArray], key: str | None) -> dict[str, LazyArray]:
    masks = {
        name: array for name, array in arrays.items() if len(array.shape) > 1 and array.dtype.kind in "biuf"
    }
    if key is not None and key not in masks:
        raise InputError(f"--label-col {key}: {path} has no such masks, only {', '.join(masks) or 'none'}.")
    if not masks:
        raise InputError(f"{path} holds no masks, which are (N, H, W), or (H, W) in a file for each image.")
    named = [key] if key is not None else [name for name in masks if is_mask_name(name)]
    if len(named) > 1:
        raise InputError(f"{path} holds several masks: {', '.join(named)}. Name one with --label-col.")
    return {name: masks[name] for name in named} or masks


def _only_mask(key: str | None, path: str, arrays: Mapping[str, LazyArray]) -> LazyArray:
    masks = _masks_among(path, arrays, key)
    if len(masks) > 1:
        raise InputError(f"{path} holds several arrays: {', '.join(masks)}. Name the mask with --label-col.")
    return next(iter(masks.values()))
