"""Telling maps from tables by a glance at their files, when no --task is given."""

from collections.abc import Sequence

from corestack_cli.inputs.discover import find_files, suffix_of
from corestack_cli.inputs.maps.image_ids import is_mask_name
from corestack_cli.inputs.maps.models import map_files, names_recur
from corestack_cli.inputs.maps.opening import IMAGE_SUFFIXES, SUFFIXES, dimensions_in


def look_like_maps(sources: Sequence[str], labels: str | None) -> bool:
    """By the masks, by maps of four dimensions, or by folders of like-named maps."""
    mask_files = [] if labels is None else find_files([labels], SUFFIXES)
    masks = {}
    if mask_files:
        masks = dimensions_in(mask_files[0].path)
        if max(masks.values(), default=0) < 2:
            return False
        if suffix_of(mask_files[0].path) in IMAGE_SUFFIXES or not mask_files[0].named:
            return True
    files = [file for file in map_files(sources) if suffix_of(file.path) not in IMAGE_SUFFIXES]
    if not files:
        return False
    dimensions = max(dimensions_in(files[0].path).values(), default=0)
    stacked = any(n > 2 and (len(masks) == 1 or is_mask_name(key)) for key, n in masks.items())
    keyed = len(masks) > 2 and set(masks.values()) == {2} and dimensions == 3
    # Three dimensions alone may be a table for each model, as (K, N, C).
    if stacked or keyed or dimensions > 3:
        return True
    # A table's labels are never a folder, so this one has masks in a format that is not read.
    unread_masks = labels is not None and not mask_files
    return names_recur(files) and dimensions >= (2 if unread_masks else 3)
