"""Which class each code of the masks stands for."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.core.images import pieces_by_image
from corestack_cli.core.pool import UNLABELLED
from corestack_cli.inputs.maps.image_arrays import ModelMaps
from corestack_cli.inputs.maps.mask_codes import NO_CHANNEL, Mask
from corestack_cli.inputs.maps.predicted_classes import predicted_classes, probabilities_by_code

_USUAL_VOIDS = (255, -1, -100, 65535)
_SAMPLED_IMAGES = 32

Seen = Mapping[int, Sequence[int]]
"""Each code, and the images whose masks hold it."""


@dataclass(frozen=True)
class MaskClasses:
    values: tuple[int, ...]
    """The number that names each class, and that `predict` writes for it."""
    ignored: int | None
    class_of: Mapping[int, int] = field(default_factory=dict)
    """By code. A pixel of any other code has no class."""
    notes: tuple[str, ...] = ()

    def labels(self, codes: Ints) -> Ints:
        known, classes = self._lookup
        places = np.searchsorted(known, codes).clip(max=len(known) - 1)
        return np.where(known[places] == codes, classes[places], UNLABELLED)

    @cached_property
    def _lookup(self) -> Ints:
        return np.array(sorted(self.class_of.items())).T.copy()


@dataclass(frozen=True)
class MaskLabels:
    masks: Sequence[Mask]
    offsets: Ints
    classes: MaskClasses

    def __getitem__(self, rows: slice, /) -> Array:
        dtype = np.int16 if len(self.classes.values) < 2**15 else np.int32
        labels = np.empty(len(range(self.offsets[-1])[rows]), dtype)
        for image, start, stop, place in pieces_by_image(self.offsets, rows):
            labels[place] = self.classes.labels(self.masks[image].codes(start, stop))
        return labels


def mask_classes(masks: Sequence[Mask], models: Sequence[ModelMaps], ignored: int | None) -> MaskClasses:
    n_classes = models[0].n_classes
    if not masks:
        return MaskClasses(tuple(range(n_classes)), ignored)
    seen = _codes_in(masks, n_classes)
    if seen.keys() <= ({ignored} if ignored is not None else set(_USUAL_VOIDS)):
        raise InputError(f"Every pixel of the masks is {min(seen)}, which is ignored.")
    if masks[0].coding == "numbers":
        values, void = _numbered_classes(masks, seen, models[0], ignored)
        return MaskClasses(values, void, {value: at for at, value in enumerate(values) if value != void})
    labelled = {code: images for code, images in seen.items() if code != ignored}
    read = _colour_classes if masks[0].coding == "colours" else _one_hot_classes
    class_of, note = read(masks, labelled, models, ignored)
    return MaskClasses(tuple(range(n_classes)), ignored, class_of, (note,))


def _codes_in(masks: Sequence[Mask], n_classes: int) -> Seen:
    seen: dict[int, list[int]] = {}
    for image, mask in enumerate(masks):
        own: set[int] = set()
        for strip in mask.array.strips():
            codes = mask.codes(*strip)
            # Masks come in runs, so few codes are left to sort.
            own.update(np.unique(codes[np.append(True, codes[1:] != codes[:-1])]).tolist())
        for code in own:
            seen.setdefault(code, []).append(image)
        if mask.coding == "colours" and len(seen) > n_classes + 1:
            raise InputError(
                f"The masks hold {len(seen):,} colours up to {mask.array.where}, but the maps have "
                f"{n_classes} classes. Save one colour for each class, with no smoothing of edges."
            )
    return seen


def _colour_classes(
    masks: Sequence[Mask], seen: Seen, models: Sequence[ModelMaps], ignored: int | None
) -> tuple[dict[int, int], str]:
    """Colours have no order, so the maps say which class each is."""
    by_colour = probabilities_by_code(masks, seen, models)
    class_of = predicted_classes(by_colour)
    if unmatched := sorted(seen.keys() - class_of.keys()):
        colour = unmatched[0]
        raise InputError(
            f"{masks[seen[colour][0]].array.where} holds the colour #{colour:06x}, for which the maps "
            "predict no class of its own. Save the masks as grey or palette images of class numbers."
            + "".join(
                f" {_void_advice(f'#{void:06x}', void, ignored)}" for void in _voids(unmatched, by_colour)
            )
        )
    pairs = ", ".join(
        f"#{colour:06x} is {class_of[colour]}" for colour in sorted(seen, key=class_of.__getitem__)
    )
    return class_of, f"Each colour of the masks is the class that the maps predict there: {pairs}."


def _voids(unmatched: Sequence[int], by_colour: Mapping[int, Floats]) -> Iterator[int]:
    """The colours without which all the others have a class. A void along a class's edges may hide it."""
    for void in unmatched:
        others = {colour: means for colour, means in by_colour.items() if colour != void}
        if others and len(predicted_classes(others)) == len(others):
            yield void


def _one_hot_classes(
    masks: Sequence[Mask], seen: Seen, models: Sequence[ModelMaps], ignored: int | None
) -> tuple[dict[int, int], str]:
    first, n_classes = masks[0].array, models[0].n_classes
    channels = seen.keys() - {NO_CHANNEL}
    if first.n_channels == n_classes and channels:
        if NO_CHANNEL in seen and ignored is None:
            raise InputError(
                f"{masks[seen[NO_CHANNEL][0]].array.where} has pixels with no channel set. If they have no "
                f"class, give --ignore-label={NO_CHANNEL}. If they are the background of classes that are "
                "predicted apart, blend each class as a binary mask of its own."
            )
        return {channel: channel for channel in channels}, "The masks are one-hot."
    if first.n_channels == n_classes - 1:
        background = predicted_classes(probabilities_by_code(masks, seen, models)).get(NO_CHANNEL)
        if background is not None:
            class_of = {channel: channel + (channel >= background) for channel in channels}
            note = f"The masks are one-hot. Where no channel is set, the maps predict class {background}."
            return class_of | {NO_CHANNEL: background}, note
    raise InputError(
        f"{first.where} is one-hot with {first.n_channels} channels, of which the masks use {len(channels)}, "
        f"but the maps have {n_classes} classes. Give each class a channel, in the order of the maps."
    )


def _numbered_classes(
    masks: Sequence[Mask], seen: Seen, maps: ModelMaps, ignored: int | None
) -> tuple[tuple[int, ...], int | None]:
    """The classes' values and the void. Classes count from 0 or 1; failing that, any C values will do."""
    n_classes = maps.n_classes
    void = _usual_void(seen, n_classes) if ignored is None else ignored
    labels = seen.keys() - {void}
    first = int(0 not in labels and (n_classes in labels or _lies_one_above(masks, maps)))
    counted = range(first, first + n_classes)
    if labels <= set(counted):
        if void != ignored:
            log.info("Pixels of value %d are taken to have no class, as with --ignore-label %d.", void, void)
        return tuple(counted), void
    values = sorted(seen.keys() - {ignored})
    if len(values) != n_classes or values[0] < 0:
        raise _not_classes(masks, seen, sorted(labels - set(counted)), counted, ignored)
    log.info("The mask values %s are taken for the classes, in that order.", ", ".join(map(str, values)))
    return tuple(values), ignored


def _lies_one_above(masks: Sequence[Mask], maps: ModelMaps) -> bool:
    """Where the masks hold neither 0 nor C, only the likeliest channels show where they count from."""
    lead = 0
    for image in range(0, len(masks), max(1, len(masks) // _SAMPLED_IMAGES)):
        height, width = masks[image].array.size
        start, stop = height // 2 * width, (height // 2 + 1) * width
        values, likeliest = masks[image].codes(start, stop), maps.read(image, start, stop).argmax(axis=1)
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


def _not_classes(
    masks: Sequence[Mask], seen: Seen, values: Sequence[int], counted: range, ignored: int | None
) -> InputError:
    value = values[0]
    remedy = _void_advice("it", value, ignored)
    if len(values) > 1:
        remedy = (
            f"The masks hold {len(seen):,} values in all. Save one value for each class: threshold soft "
            "edges, and turn instance or raw ids into those that the models were trained on."
        )
    elif value == len(counted) and 0 in seen and ignored is None:
        remedy += " If 0 does and the classes count from 1, give --ignore-label 0."
    return InputError(
        f"{masks[seen[value][0]].array.where} holds the value {value}, but the maps have {len(counted)} "
        f"classes, from {counted[0]} to {counted[-1]}. {remedy}"
    )


def _void_advice(name: str, code: int, ignored: int | None) -> str:
    remedy = (
        f"give `oof` --ignore-label {code}" if ignored is None else f"save those as the ignored {ignored}"
    )
    return f"If {name} marks pixels without a class, {remedy}."
