"""Reading an image's array as rows of pixels, whichever axis holds their channels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.core.conversion import Scale, to_probabilities
from corestack_cli.core.errors import InputError
from corestack_cli.core.images import pieces_by_image
from corestack_cli.formats.lazy import LazyArray, plane

Channels = Literal["last", "first", "none"]

_STRIP_VALUES = 2**20


@dataclass(frozen=True)
class ImageArray:
    where: str
    values: LazyArray
    channels: Channels

    @property
    def size(self) -> tuple[int, ...]:
        """Height and width."""
        return self.values.shape[1:] if self.channels == "first" else self.values.shape[:2]

    @property
    def n_channels(self) -> int:
        return {"last": self.values.shape[-1], "first": self.values.shape[0], "none": 1}[self.channels]

    def strips(self) -> list[tuple[int, int]]:
        """The starts and stops of runs of pixels that are small enough to read at once."""
        n_pixels, step = math.prod(self.size), max(1, _STRIP_VALUES // self.n_channels)
        return [(start, min(start + step, n_pixels)) for start in range(0, n_pixels, step)]

    def pixels(self, start: int, stop: int) -> Array:
        """`(stop − start, channels)`, counting along the lines from the top. Reads only those lines."""
        height, width = self.size
        top, bottom = start // width, -(-stop // width)
        if self.channels != "first":
            lines = self.values[top:bottom].reshape(-1, self.n_channels)
        elif 2 * (bottom - top) > height:
            lines = self.values[:][:, top:bottom].reshape(self.n_channels, -1).T
        else:
            lines = np.stack([plane(self.values, c)[top:bottom].ravel() for c in range(self.n_channels)]).T
        return lines[start - top * width : stop - top * width]


@dataclass(frozen=True)
class ModelMaps:
    images: Sequence[Sequence[ImageArray]]
    """The arrays of an image are averaged."""
    scale: Scale
    full_scale: int = 1
    """What stands for certainty: 255 in an 8-bit image."""

    @property
    def n_classes(self) -> int:
        return max(self.images[0][0].n_channels, 2)

    def read(self, image: int, start: int, stop: int) -> Floats:
        probabilities = np.empty((stop - start, self.n_classes), np.float32)
        self.read_into(probabilities, image, start, stop)
        return probabilities

    def read_into(self, out: Floats, image: int, start: int, stop: int) -> None:
        first, *others = self.images[image]
        columns = out[:, 1:] if first.n_channels == 1 else out
        columns[:] = self._probabilities(first, start, stop)
        for array in others:
            columns += self._probabilities(array, start, stop)
        if others:
            columns /= 1 + len(others)
        if first.n_channels == 1:
            out[:, 0] = 1 - out[:, 1]

    def _probabilities(self, array: ImageArray, start: int, stop: int) -> Floats:
        values = array.pixels(start, stop)
        values = values if self.full_scale == 1 else values / self.full_scale
        probabilities = to_probabilities(values, self.scale, exclusive=array.n_channels > 1)
        if probabilities is not None:
            return probabilities
        blank = ~values.any(axis=1) & (array.n_channels > 1 and self.scale != "logits")
        faults = {"NaN or infinity": ~np.isfinite(values).all(axis=1), "no probability for any class": blank}
        for fault, pixels in faults.items():
            if pixels.any():
                line, column = divmod(start + int(pixels.argmax()), array.size[1])
                raise InputError(f"{array.where} has {fault}, first at line {line}, column {column}.")
        raise InputError(
            f"{array.where} does not hold {self.scale} throughout, as the model's other maps do: its "
            f"values run from {values.min():.4g} to {values.max():.4g}. Save every pixel on one scale."
        )


@dataclass(frozen=True)
class MapPredictions:
    models: Sequence[ModelMaps]
    offsets: Ints
    n_classes: int

    def read(self, models: Sequence[int], rows: slice) -> Floats:
        block = np.empty((len(models), len(range(self.offsets[-1])[rows]), self.n_classes), np.float32)
        for image, start, stop, place in pieces_by_image(self.offsets, rows):
            for out, model in zip(block, models, strict=True):
                self.models[model].read_into(out[place], image, start, stop)
        return block
