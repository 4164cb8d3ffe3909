"""From users' files to a set of images for each model, whether a file holds a model or an image."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from corestack_cli.core import limits
from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.core.wording import listing
from corestack_cli.formats.array_files import unread_error
from corestack_cli.formats.lazy import LazyArray
from corestack_cli.formats.scratch import Scratch
from corestack_cli.formats.table import FileTable
from corestack_cli.inputs.discover import InputFile, absolute, find_files, suffix_of
from corestack_cli.inputs.maps.image_ids import are_among, ids_of, is_mask_name, stems_repeat
from corestack_cli.inputs.maps.image_sets import (
    ImageSet,
    images_of_files,
    images_of_folds,
    images_of_keys,
    images_of_stack,
)
from corestack_cli.inputs.maps.opening import (
    IMAGE_SUFFIXES,
    SUFFIXES,
    dimensions_in,
    numeric_arrays,
    open_arrays,
)
from corestack_cli.inputs.naming import Side, files_of_side, fold_of, match_names, without_role


@dataclass(frozen=True)
class Search:
    """What is known before the files are opened."""

    side: Side
    keys: Collection[str] = ()
    """The arrays to take from a file that has several."""
    models: Sequence[str] = ()
    """For new maps: the models to read, by their out-of-fold names."""
    mask_ids: Sequence[str] | None = None
    binary: bool | None = None


def map_files(sources: Sequence[str], others: Sequence[str] = ()) -> list[InputFile]:
    """The files that may hold maps, less those of `others`, such as the masks."""
    files = find_files(sources, SUFFIXES)
    taken = {Path(file.path).resolve() for file in find_files(others, SUFFIXES)}
    # An archive may hold both the maps and the masks.
    files = [f for f in files if Path(f.path).resolve() not in taken or (f.named and _is_archive(f))]
    files = [file for file in files if suffix_of(file.path) in SUFFIXES or Path(file.path).is_dir()]
    # Beside or above arrays, images are previews, plots or masks.
    arrays = {file for file in files if suffix_of(file.path) not in IMAGE_SUFFIXES}
    folders = {file.parts[:depth] for file in arrays for depth in range(len(file.parts))}
    return [file for file in files if file in arrays or file.parts[:-1] not in folders]


def names_recur(files: Sequence[InputFile]) -> bool:
    """Whether several folders hold the same several names, as they do with a file for each image."""
    stems = Counter(stem for file in files if without_role(stem := file.parts[-1]) and not is_mask_name(stem))
    return sum(count > 1 for count in stems.values()) > 1


def find_image_sets(files: Sequence[InputFile], search: Search, scratch: Scratch) -> dict[str, ImageSet]:
    """By model, in name order."""
    read = _by_folder if _file_is_an_image(files, search) else _by_file
    image_sets = read(files, search, scratch)
    limits.at_most(len(image_sets), limits.MODELS, "models", files[0].path)
    return dict(sorted(image_sets.items()))


def _file_is_an_image(files: Sequence[InputFile], search: Search) -> bool:
    arrays = [file for file in files if suffix_of(file.path) not in IMAGE_SUFFIXES] or files
    own = [file for file in arrays if without_role(file.parts[-1]) and not is_mask_name(file.parts[-1])]
    if not own:
        return False
    if names_recur(own) or suffix_of(own[0].path) in IMAGE_SUFFIXES:
        return True
    if search.models:
        stems = {without_role(file.parts[-1]) for file in own}
        by_folder = not stems & {*search.models} and len({file.parts[:-1] for file in own}) == len(own)
        if not by_folder:
            return not set(match_names(own, search.models)) & {*search.models}
    siblings = {file.parts[-1] for file in own if file.parts[:-1] == own[0].parts[:-1]}
    if are_among(siblings, search.mask_ids):
        return True
    # With three dimensions a file is one image's classes, unless it can be a stack of binary maps.
    dimensions = max(dimensions_in(own[0].path).values(), default=0)
    return not _is_archive(own[0]) and (dimensions == 2 or (dimensions == 3 and search.binary is False))


def _is_archive(file: InputFile) -> bool:
    return suffix_of(file.path) not in (".npy", *IMAGE_SUFFIXES)


def _by_file(files: Sequence[InputFile], search: Search, scratch: Scratch) -> dict[str, ImageSet]:
    files = [file for file in files if suffix_of(file.path) not in IMAGE_SUFFIXES] or files
    files = files_of_side(_without_masks(files, lambda file: file.parts[-1]), search.side)
    parts: dict[str, list[tuple[int | None, ImageSet]]] = {}
    for file, name in zip(files, match_names(files, search.models), strict=True):
        if search.models and name not in search.models and not _is_archive(file):
            continue
        for model, image_set in _image_sets_in(file, name, search, scratch).items():
            parts.setdefault(model, []).append((fold_of(file), image_set))
    return {model: images_of_folds(model, own, search.side) for model, own in parts.items()}


def _image_sets_in(file: InputFile, name: str, search: Search, scratch: Scratch) -> dict[str, ImageSet]:
    table = open_arrays(file.path, scratch)
    maps = _maps_among(table, search.keys)
    for key in table.unread:
        log.info("Skipped: %s", unread_error(table, key))
    dimensions = {len(array.shape) for array in maps.values()}
    if not maps or (len(maps) == 1 and dimensions == {2}):
        if file.named:
            raise _no_maps(table)
        log.info("Skipped %s, which holds no maps.", file.path)
        return {}
    if max(dimensions) > 4:
        raise _no_maps(table)
    if len(maps) == 1 and not (dimensions == {3} and search.binary is False and _is_archive(file)):
        return {name: images_of_stack(file.path, next(iter(maps.values())), table)}
    stacks = all(len(array.shape) == 4 and array.shape[0] > 1 for array in maps.values())
    if (
        not stacks
        and not {*map(without_role, maps)} & {*search.models}
        and not _are_binary_models(maps, search)
    ):
        return {name: images_of_keys(file.path, maps)}
    keys = files_of_side([InputFile(f"{key}.npy", key, named=True) for key in maps], search.side)
    return {
        model: images_of_stack(f"{file.path}, key {key.shown!r}", maps[key.shown], table)
        for key, model in zip(keys, match_names(keys, search.models), strict=True)
    }


def _are_binary_models(maps: Mapping[str, LazyArray], search: Search) -> bool:
    """Keys that name images hold digits, or are the masks' ids."""
    shapes = {array.shape for array in maps.values()}
    if search.binary is False or len(shapes) > 1 or len(shapes.pop()) != 3:
        return False
    if search.mask_ids is not None:
        return not are_among(maps, search.mask_ids)
    return not all(any(map(str.isdigit, key)) for key in maps)


def _by_folder(files: Sequence[InputFile], search: Search, scratch: Scratch) -> dict[str, ImageSet]:
    """A model is the highest folder that holds each image once, so its images may lie in subfolders."""
    folders: dict[Path, list[InputFile]] = {}
    for file in files:
        folders.setdefault(Path(absolute(Path(file.path))).parent, []).append(file)
    wanted = _without_masks([_stand_in(folder) for folder in folders], lambda file: file.parts[-2])
    parents = [Path(file.path).parent for file in files_of_side(wanted, search.side)]
    top, deepest = len(Path(os.path.commonpath(parents)).parts), max(len(path.parts) for path in parents)
    alone = top == deepest or (top > 0 and parents[0].parts[top - 1] in search.models)
    for depth in range(top if alone else top + 1, deepest + 1):
        owners = [_stand_in(Path(*parent.parts[:depth])) for parent in parents]
        distinct = list(dict.fromkeys(owners))
        name_of = dict(zip(distinct, match_names(distinct, search.models), strict=True))
        by_model: dict[str, list[InputFile]] = {}
        for parent, owner in zip(parents, owners, strict=True):
            by_model.setdefault(name_of[owner], []).extend(folders[parent])
        if all(_is_one_model(model, own, search) for model, own in by_model.items()):
            break
    choose = partial(_only_map, search.keys)
    return {
        model: images_of_files(
            os.path.commonpath([Path(f.path).parent for f in own]) or ".", own, choose, scratch
        )
        for model, own in by_model.items()
    }


def _stand_in(folder: Path) -> InputFile:
    """A file that is named as a model after its folder."""
    return InputFile(str(folder / "pred.npy"), folder.name, named=False)


def _is_one_model(name: str, files: Sequence[InputFile], search: Search) -> bool:
    """Stems repeat in a folder of several models, but also in one model's clips or volumes."""
    if not stems_repeat(files):
        return True
    nested = ids_of(files)
    return len(set(nested)) > len({file.parts[-1] for file in files}) and (
        name in search.models or are_among(nested, search.mask_ids)
    )


def _without_masks(files: Sequence[InputFile], name_of: Callable[[InputFile], str]) -> list[InputFile]:
    maps = [file for file in files if not is_mask_name(name_of(file))] or list(files)
    for skipped in sorted({name_of(file) for file in set(files) - set(maps)}):
        log.info("Skipped %s, which is named like masks.", skipped)
    return maps


def _maps_among(table: FileTable, keys: Collection[str]) -> dict[str, LazyArray]:
    maps = numeric_arrays(table)
    if unread := next((key for key in keys if key in table.unread), None):
        raise unread_error(table, unread)
    chosen = {key: array for key, array in maps.items() if key in keys}
    return chosen or {key: array for key, array in maps.items() if not is_mask_name(key)} or maps


def _only_map(keys: Collection[str], table: FileTable) -> LazyArray:
    maps = _maps_among(table, keys)
    if not maps:
        raise _no_maps(table)
    if len(maps) > 1:
        named = sum(key in keys for key in maps)
        advice = (
            f"--pred-col names {named} of them, not one" if keys else "Name the map with `oof --pred-col`"
        )
        raise InputError(f"{table.path} holds several arrays: {listing(maps)}. {advice}.")
    (values,) = maps.values()
    if suffix_of(table.path) in IMAGE_SUFFIXES and len(values.shape) > 2:
        raise InputError(
            f"{table.path} is in colour, which says nothing of how sure a model is. Save probabilities, as "
            "an array or, for one class, a grey image."
        )
    return values


def _no_maps(table: FileTable) -> InputError:
    if table.unread:
        return unread_error(table, next(iter(table.unread)))
    shapes = listing([str(column.shape) for column in table.columns.values()])
    return InputError(
        f"{table.path} holds no maps, only arrays of shape {shapes}. A model's maps are (N, H, W, C), "
        "(N, C, H, W) or, for one class, (N, H, W); in a file for each image they have no N."
    )
