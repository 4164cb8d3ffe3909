"""Reading each pixel of a mask as one whole number, whether masks hold class numbers, colours or channels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from corestack_cli.core.arrays import Array, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.formats.lazy import LazyArray
from corestack_cli.inputs.maps.image_arrays import Channels, ImageArray
from corestack_cli.inputs.maps.image_sets import ImageEntry

Coding = Literal["numbers", "colours", "one-hot"]
NO_CHANNEL = -1
"""The code of a one-hot pixel with no channel set."""

_LARGEST_NUMBER = 2**31
_COLOUR_CHANNELS = (3, 4)
_BYTE_PLACES = np.array([0x010000, 0x000100, 0x000001])
_FORMS = "A mask is (H, W) class numbers, colours from 0 to 255, or one-hot with a channel for each class."


@dataclass(frozen=True)
class Mask:
    array: ImageArray
    coding: Coding

    def codes(self, start: int, stop: int) -> Ints:
        """Each pixel's number, its colour as 0xRRGGBB, or its channel."""
        pixels = self.array.pixels(start, stop)
        if self.coding == "one-hot":
            return self._channels_set(pixels, start)
        values = pixels[:, :3] if self.coding == "colours" else pixels[:, 0]
        if values.dtype != np.uint8:
            low, high = (0, 256) if self.coding == "colours" else (-_LARGEST_NUMBER, _LARGEST_NUMBER)
            numbers = values.astype(np.float64)
            if (odd := ~((numbers >= low) & (numbers < high) & (numbers == numbers.round()))).any():
                raise InputError(f"{self.array.where} holds {numbers[odd][0]:g}. {_FORMS}")
        codes = values.astype(np.int64)
        # Among colours, one channel is a grey.
        return codes if self.coding == "numbers" else (codes * _BYTE_PLACES).sum(axis=1)

    def _channels_set(self, pixels: Array, start: int) -> Ints:
        counts = np.count_nonzero(pixels, axis=1)
        if (counts > 1).any():
            line, column = divmod(start + int((counts > 1).argmax()), self.array.size[1])
            raise InputError(
                f"{self.array.where} has the shape {self.array.values.shape}, and several channels are set "
                f"at line {line}, column {column}. {_FORMS} Blend classes that overlap as separate binary "
                "masks, and save a volume as its slices."
            )
        return np.where(counts > 0, (pixels != 0).argmax(axis=1), NO_CHANNEL)


def open_masks(images: Sequence[Sequence[ImageEntry]]) -> list[Mask]:
    """All have one coding and, where they have several channels, one axis for them."""
    opened = [_only_array(entries) for entries in images]
    layered = (values for _, values in opened if _lone_channel(values.shape) is None)
    axis: Channels = next(map(_channel_axis, layered), "last")
    arrays = [ImageArray(where, values, _lone_channel(values.shape) or axis) for where, values in opened]
    coding = _coding(arrays)
    return [Mask(array, coding) for array in arrays]


def _only_array(entries: Sequence[ImageEntry]) -> tuple[str, LazyArray]:
    entry, *others = entries
    if others:
        raise InputError(f"{entry.where} and {others[0].where} are masks of one image. Keep only one.")
    values = entry.open()
    if len(values.shape) > 3:
        raise InputError(f"{entry.where} has the shape {values.shape}. {_FORMS} Save a volume as its slices.")
    return entry.where, values


def _lone_channel(shape: tuple[int, ...]) -> Channels | None:
    if len(shape) == 2:
        return "none"
    return "last" if shape[2] == 1 else "first" if shape[0] == 1 else None


def _channel_axis(mask: LazyArray) -> Channels:
    """The only one along which the mask is one-hot, else that of an image's colours, else the shorter."""
    values = mask[:]
    first, last = (bool((np.count_nonzero(values, axis) <= 1).all()) for axis in (0, 2))
    if first != last:
        return "first" if first else "last"
    return "last" if mask.shape[2] in _COLOUR_CHANNELS or mask.shape[2] <= mask.shape[0] else "first"


def _coding(arrays: Sequence[ImageArray]) -> Coding:
    layered = [array for array in arrays if array.n_channels > 1]
    if all(array.n_channels in _COLOUR_CHANNELS for array in layered):
        if all((pixels[:, :3] == pixels[:, :1]).all() for pixels in _pixels_of(layered)):
            return "numbers"
        if any((pixels[:, :3] > 1).any() for pixels in _pixels_of(layered)):
            return "colours"
    if odd := next((array for array in arrays if array.n_channels != layered[0].n_channels), None):
        raise InputError(
            f"{odd.where} has the shape {odd.values.shape}, and {layered[0].where} has "
            f"{layered[0].values.shape}. Save all the masks in one form."
        )
    return "one-hot"


def _pixels_of(arrays: Sequence[ImageArray]) -> Iterator[Array]:
    return (array.pixels(*strip) for array in arrays for strip in array.strips())
