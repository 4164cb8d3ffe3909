"""Finding and opening the true masks."""

import re
from collections.abc import Sequence
from functools import partial

from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.core.wording import listing
from corestack_cli.formats.array_files import unread_error
from corestack_cli.formats.lazy import LazyArray
from corestack_cli.formats.scratch import Scratch
from corestack_cli.formats.table import FileTable
from corestack_cli.inputs.discover import InputFile, find_files, suffix_of
from corestack_cli.inputs.maps.image_ids import is_mask_name, mentions_masks
from corestack_cli.inputs.maps.image_sets import ImageSet, images_of_files, images_of_keys, images_of_stack
from corestack_cli.inputs.maps.opening import IMAGE_SUFFIXES, SUFFIXES, numeric_arrays, open_arrays

_NUMBERED = re.compile(r"(.*\d)(\D*)")


def find_masks(source: str, key: str | None, scratch: Scratch) -> ImageSet:
    """One array of all the masks, one archive with a key for each, or a file for each."""
    files = find_files([source], SUFFIXES)
    if not files:
        raise InputError(f"--labels {source} holds no masks: no {', '.join(SUFFIXES)} file.")
    if len(files) == 1 and files[0].named and suffix_of(files[0].path) not in IMAGE_SUFFIXES:
        table = open_arrays(files[0].path, scratch)
        masks = _masks_among(table, key)
        if len(masks) > 1:
            return images_of_keys(source, masks)
        if len((stack := next(iter(masks.values()))).shape) > 2:
            return images_of_stack(source, stack, table)
    return images_of_files(source, _without_companions(files), partial(_only_mask, key), scratch)


def _without_companions(files: Sequence[InputFile]) -> list[InputFile]:
    """Less `im7.tif` beside `im7_mask.tif`, and `7_gtFine_color.png` beside `7_gtFine_labelIds.png`."""
    names = {file: name for file in files if (name := _NUMBERED.fullmatch(file.parts[-1]))}
    masks = {file for file, name in names.items() if mentions_masks(name[2])}
    masked = {names[file][1] for file in masks}
    companions = {file for file, name in names.items() if name[1] in masked} - masks
    if companions:
        log.info("Skipped %s and its like, which lie beside masks.", min(file.path for file in companions))
    return [file for file in files if file not in companions]


def _masks_among(table: FileTable, key: str | None) -> dict[str, LazyArray]:
    path, masks = table.path, numeric_arrays(table)
    if unread := next((name for name in table.unread if name == key or not masks), None):
        raise unread_error(table, unread)
    if key is not None and key not in masks:
        raise InputError(f"--label-col {key}: {path} has no such masks, only {', '.join(masks) or 'none'}.")
    if not masks:
        raise InputError(f"{path} holds no masks, which are (N, H, W), or (H, W) in a file for each image.")
    named = [key] if key is not None else [name for name in masks if is_mask_name(name)]
    if len(named) > 1:
        raise InputError(f"{path} holds several masks: {', '.join(named)}. Name one with --label-col.")
    return {name: masks[name] for name in named} or masks


def _only_mask(key: str | None, table: FileTable) -> LazyArray:
    masks = _masks_among(table, key)
    if len(masks) > 1:
        raise InputError(
            f"{table.path} holds several arrays: {listing(masks)}. Name the mask with --label-col."
        )
    return next(iter(masks.values()))
