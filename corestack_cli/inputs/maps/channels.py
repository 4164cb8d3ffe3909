"""Working out which axis of a model's maps holds the classes, and the scale of their values."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

import numpy as np

from corestack_cli.core import limits
from corestack_cli.core.arrays import Array
from corestack_cli.core.conversion import Scale
from corestack_cli.core.errors import InputError
from corestack_cli.core.manifest import ModelSource
from corestack_cli.core.scales import detect_scale, is_distribution, scale_of_new
from corestack_cli.inputs.maps.image_arrays import Channels, ImageArray, ModelMaps
from corestack_cli.inputs.maps.image_sets import ImageEntry

_SAMPLED_IMAGES = 8
_SAMPLED_VALUES = 2**14
_HALF_A_BYTE = 128


@dataclass(frozen=True)
class Constraints:
    sizes: Sequence[tuple[int, ...]] | None = None
    """Each image's height and width, from the masks or from another model."""
    sized_by: str = ""
    n_classes: int | None = None
    oof: ModelSource = field(default_factory=ModelSource)
    """How the same model's out-of-fold maps were read."""


def model_maps(where: str, images: Sequence[Sequence[ImageEntry]], constraints: Constraints) -> ModelMaps:
    opened = [[(entry.where, entry.open()) for entry in entries] for entries in images]
    readings, faults = {}, []
    if len(shape := opened[0][0][1].shape) > 3:
        raise InputError(
            f"{opened[0][0][0]} has the shape {shape}. An image's map is (H, W, C), (C, H, W) or (H, W); "
            "save a volume as its slices."
        )
    axes: tuple[Channels, ...] = ("last", "first") if len(shape) == 3 else ("none",)
    # Where both fail, the complaint about the shorter axis is the one that makes sense.
    for channels in sorted(axes, key=lambda axis: ImageArray(*opened[0][0], axis).n_channels):
        arrays = [[ImageArray(*each, channels) for each in image] for image in opened]
        if fault := _fault(arrays, constraints):
            faults.append(fault)
        else:
            readings[channels] = arrays
    if not readings:
        raise InputError(faults[0])
    arrays = readings[_likeliest(where, readings, constraints)]
    limits.at_most(arrays[0][0].n_channels, limits.CLASSES, "classes", where)
    return _scaled(where, arrays, constraints.oof)


def _fault(images: Sequence[Sequence[ImageArray]], constraints: Constraints) -> str | None:
    """Why the maps cannot be read this way."""
    first = images[0][0]
    for index, arrays in enumerate(images):
        size = arrays[0].size if constraints.sizes is None else constraints.sizes[index]
        for array in arrays:
            shape = array.values.shape
            if len(shape) != (2 if array.channels == "none" else 3) or array.n_channels != first.n_channels:
                return (
                    f"{array.where} has the shape {shape}, and {first.where} has {first.values.shape}. An "
                    "image's map is (H, W, C), (C, H, W) or (H, W), with the same C throughout."
                )
            if array.size != size or not all(shape):
                return (
                    f"{array.where} has the shape {shape}, but the image is {size[0]} × {size[1]} pixels "
                    f"in {constraints.sized_by or arrays[0].where}. Resize the maps before saving them."
                )
    if constraints.n_classes not in (None, max(first.n_channels, 2)):
        shape = first.values.shape
        return f"{first.where} has the shape {shape}, but there are {constraints.n_classes} classes."
    return None


def _likeliest(
    where: str, readings: Mapping[Channels, Sequence[Sequence[ImageArray]]], constraints: Constraints
) -> Channels:
    """Of two axes that both fit: the one that sums to 1, else as it was out of fold, else the shorter."""
    (shorter, arrays), *others = readings.items()
    if not others:
        return shorter
    summing = [axis for axis, images in readings.items() if is_distribution(_sample(images))]
    if len(summing) == 1:
        return summing[0]
    if (known := constraints.oof.channels) in readings:
        return next(axis for axis in readings if axis == known)
    if arrays[0][0].n_channels == others[0][1][0][0].n_channels:
        raise InputError(
            f"{where} has maps of shape {arrays[0][0].values.shape}, whose classes could be first or last. "
            "Save probabilities, whose sums show it."
        )
    return shorter


def _scaled(where: str, images: Sequence[Sequence[ImageArray]], oof: ModelSource) -> ModelMaps:
    sample, exclusive = _sample(images), images[0][0].n_channels > 1
    if not exclusive and (full_scale := _full_scale(where, images, sample, oof)):
        return ModelMaps(images, "probabilities", full_scale)
    before = cast(Scale | None, oof.scale)
    scale = (
        scale_of_new(sample, exclusive, before, row_by_row=False)
        if before
        else detect_scale(sample, exclusive)
    )
    if scale is None:
        raise InputError(
            f"{where} has values from {np.nanmin(sample):.4g} to {np.nanmax(sample):.4g}, whose scale cannot "
            "be told. Save probabilities or logits."
        )
    # Cut to 8 bits, the probabilities of many classes no longer have one sum.
    return ModelMaps(images, "unnormalised" if scale == "logits" and sample.dtype.kind == "u" else scale)


def _full_scale(
    where: str, images: Sequence[Sequence[ImageArray]], sample: Array, oof: ModelSource
) -> int | None:
    """Of one channel that is a mask of 0 and 1, or holds probabilities in 8 or 16 bits."""
    highest, before = sample.max(), oof.full_scale
    if sample.dtype.kind == "f":
        whole = highest > 1 and (sample == sample.round()).all()
        if not (sample.min() >= 0 and highest <= 255 and (whole or highest >= _HALF_A_BYTE)):
            return None
    # Small objects may all lie outside the sample.
    for array, *_ in images:
        if highest < _HALF_A_BYTE:
            highest = max(highest, array.values[:].max())
    if before > 1 and highest == 1 and len(images) >= _SAMPLED_IMAGES:
        raise InputError(
            f"{where} holds only 0 and 1, but out of fold its values ran to {before}. Save it on that scale, "
            "or as probabilities in floats."
        )
    if before > 1 and highest <= before:
        return 255 if sample.dtype.itemsize == 1 else before
    if highest <= 1:
        return 1
    if highest < _HALF_A_BYTE:
        raise InputError(
            f"{where} holds class numbers, not probabilities. Save a map with a channel for each class: a "
            "blend needs to know how sure each model is."
        )
    return 255 if highest <= 255 else 65535


def _sample(images: Sequence[Sequence[ImageArray]]) -> Array:
    """Pixels from across the middle of a few images, where objects tend to be."""
    strips = []
    for index in np.unique(np.linspace(0, len(images) - 1, _SAMPLED_IMAGES).astype(int)):
        array = images[index][0]
        height, width = array.size
        reach = max(_SAMPLED_VALUES // array.n_channels, width)
        middle = height * width // 2
        strips.append(array.pixels(max(middle - reach, 0), min(middle + reach, height * width)))
    return np.concatenate(strips)
