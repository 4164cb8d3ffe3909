"""Which class each value of the masks stands for."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Array, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.core.images import pieces_by_image
from corestack_cli.core.pool import UNLABELLED
from corestack_cli.inputs.maps.pixels import ModelMaps, Picture

_USUAL_VOIDS = (255, -1, -100, 65535)
_SAMPLED_IMAGES = 32
_STRIP_PIXELS = 2**20
_LARGEST_VALUE = 2**31

Seen = Mapping[int, Sequence[str]]
"""Each value, and the masks that hold it."""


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


def legend_of(masks: Sequence[Picture], maps: ModelMaps, ignored: int | None) -> Legend:
    """Classes count from 0 or from 1; failing that, any C values are the classes."""
    seen, n_classes = _values_in(masks), maps.n_classes
    if seen and seen.keys() <= ({ignored} if ignored is not None else set(_USUAL_VOIDS)):
        raise InputError(f"Every pixel of the masks is {min(seen)}, which is ignored.")
    void = _usual_void(seen, n_classes) if ignored is None else ignored
    labels = seen.keys() - {void}
    first = int(bool(labels) and 0 not in labels and (n_classes in labels or _lies_one_above(masks, maps)))
    counted = range(first, first + n_classes)
    if labels <= set(counted):
        if void != ignored:
            log.info("Pixels of value %d are taken to have no class, as with --ignore-label %d.", void, void)
        return Legend(tuple(counted), void)
    values = sorted(seen.keys() - {ignored})
    if len(values) != n_classes or values[0] < 0:
        raise _stranger(seen, sorted(labels - set(counted)), counted)
    log.info("The mask values %s are taken for the classes, in that order.", ", ".join(map(str, values)))
    return Legend(tuple(values), ignored)


def _lies_one_above(masks: Sequence[Picture], maps: ModelMaps) -> bool:
    """Where the masks hold neither 0 nor C, only the likeliest channels show where they count from."""
    lead = 0
    for image in range(0, len(masks), max(1, len(masks) // _SAMPLED_IMAGES)):
        height, width = masks[image].size
        start, stop = height // 2 * width, (height // 2 + 1) * width
        line = np.empty((width, maps.n_classes), np.float32)
        maps.read_into(line, image, start, stop)
        values, likeliest = masks[image].pixels(start, stop)[:, 0], line.argmax(axis=1)
        lead += int(np.sum(values == likeliest + 1) - np.sum((values == likeliest) & (values > 0)))
    return lead > 0


def _usual_void(seen: Seen, n_classes: int) -> int | None:
    """None where it may as well be the foreground."""
    void = next((value for value in _USUAL_VOIDS if value in seen and not 0 <= value <= n_classes), None)
    if void is None or void < 0:
        return void
    # Some masks of 0 and 1, and the rest of 0 and 255.
    two_codings = seen.keys() == {0, 1, void} and n_classes == 2 and set(seen[1]).isdisjoint(seen[void])
    return None if two_codings or seen.keys() == {0, void} else void


def _stranger(seen: Seen, strangers: Sequence[int], counted: range) -> InputError:
    stranger = strangers[0]
    remedy = f"If it marks pixels without a class, give `oof` --ignore-label {stranger}."
    if len(strangers) > 1:
        remedy = (
            f"The masks hold {len(seen):,} values in all. Save one value for each class: threshold soft "
            "edges, and turn instance or raw ids into those that the models were trained on."
        )
    elif stranger == len(counted) and 0 in seen:
        remedy += " If 0 does and the classes count from 1, give --ignore-label 0."
    return InputError(
        f"{seen[stranger][0]} holds the value {stranger}, but the maps have {len(counted)} classes, from "
        f"{counted[0]} to {counted[-1]}. {remedy}"
    )


def _values_in(masks: Sequence[Picture]) -> Seen:
    seen: dict[int, list[str]] = {}
    for mask in masks:
        n_pixels = mask.size[0] * mask.size[1]
        for start in range(0, n_pixels, _STRIP_PIXELS):
            pixels = mask.pixels(start, min(start + _STRIP_PIXELS, n_pixels))[:, 0]
            # Masks come in runs, so few values are left to sort.
            for value in np.unique(pixels[np.append(True, pixels[1:] != pixels[:-1])]).tolist():
                if not (abs(value) < _LARGEST_VALUE and float(value).is_integer()):
                    raise InputError(f"{mask.where} holds {value:g}. A mask holds whole class numbers.")
                seen.setdefault(int(value), []).append(mask.where)
    return seen
