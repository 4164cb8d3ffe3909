"""Finding and opening the true masks."""

import re
from collections.abc import Mapping, Sequence
from functools import partial

from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.formats.lazy import LazyArray, Scratch
from corestack_cli.inputs.discover import InputFile, find_files, suffix_of
from corestack_cli.inputs.maps.album import Album, Entry, album_of_files, album_of_keys, album_of_stack
from corestack_cli.inputs.maps.image_ids import is_mask_name, mentions_masks
from corestack_cli.inputs.maps.pictures import IMAGE_SUFFIXES, SUFFIXES, numeric_pictures, open_arrays
from corestack_cli.inputs.maps.pixels import Channels, Picture

_NUMBERED = re.compile(r"(.*\d)(\D*)")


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
    return album_of_files(source, _without_companions(files), partial(_only_mask, key), scratch)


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


def _without_companions(files: Sequence[InputFile]) -> list[InputFile]:
    """Less `im7.tif` beside `im7_mask.tif`, and `7_gtFine_color.png` beside `7_gtFine_labelIds.png`."""
    names = {file: name for file in files if (name := _NUMBERED.fullmatch(file.parts[-1]))}
    masks = {file for file, name in names.items() if mentions_masks(name[2])}
    masked = {names[file][1] for file in masks}
    companions = {file for file, name in names.items() if name[1] in masked} - masks
    if companions:
        log.info("Skipped %s and its like, which lie beside masks.", min(file.path for file in companions))
    return [file for file in files if file not in companions]


def _masks_among(path: str, arrays: Mapping[str, LazyArray], key: str | None) -> dict[str, LazyArray]:
    masks = numeric_pictures(arrays)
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
