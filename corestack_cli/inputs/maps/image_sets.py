"""An array for each image: one model's maps, or the masks. Such sets are joined by image id."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from corestack_cli.core.errors import InputError
from corestack_cli.formats.array_files import unread_error
from corestack_cli.formats.cells import filled
from corestack_cli.formats.lazy import LazyArray, reshaped
from corestack_cli.formats.scratch import Scratch
from corestack_cli.formats.table import FileTable
from corestack_cli.inputs.discover import InputFile
from corestack_cli.inputs.maps.image_ids import ids_of, image_id, natural_order, positions_of
from corestack_cli.inputs.maps.opening import Plane, open_arrays
from corestack_cli.inputs.names import is_id
from corestack_cli.inputs.naming import Side, fold_of

_IMAGE_KEYS = frozenset({"images", "names", "files", "frames"})


@dataclass(frozen=True)
class ImageEntry:
    where: str
    """The file and the place in it, for messages."""
    open: Callable[[], LazyArray]
    fold: int | None = None


@dataclass(frozen=True)
class ImageSet:
    where: str
    images: Sequence[Sequence[ImageEntry]]
    """An image has several entries where several folds predicted it."""
    ids: Sequence[str] | None
    """Without them, images are joined by position."""


def images_of_stack(where: str, stack: LazyArray, table: FileTable) -> ImageSet:
    """One array of all the images. The `table` that holds it may have their ids too."""
    count = stack.shape[0]
    entries = [ImageEntry(f"{where}, image {index}", partial(Plane, stack, index)) for index in range(count)]
    ids_by_key = (column for key, column in table.columns.items() if _names_images(key))
    column = next((column for column in ids_by_key if column.shape == (count,)), None)
    if column is None:
        if unread := next(filter(_names_images, table.unread), None):
            raise unread_error(table, unread)
        return ImageSet(where, [[entry] for entry in entries], None)
    ids = filled(column.cells(), f"{where}, key {column.name!r}", "image id").texts()
    return _by_id(where, zip(map(image_id, ids), entries, strict=True))


def images_of_keys(where: str, arrays: Mapping[str, LazyArray]) -> ImageSet:
    """One file with a key for each image."""
    entries = (
        ImageEntry(f"{where}, key {key!r}", partial(_unbatched, array)) for key, array in arrays.items()
    )
    return _by_id(where, zip(map(image_id, arrays), entries, strict=True))


def images_of_files(
    where: str,
    files: Sequence[InputFile],
    choose: Callable[[FileTable], LazyArray],
    scratch: Scratch,
) -> ImageSet:
    """One file for each image, from which `choose` takes the array."""

    def opened(path: str) -> LazyArray:
        return _unbatched(choose(open_arrays(path, scratch)))

    entries = (ImageEntry(file.path, partial(opened, file.path), fold_of(file)) for file in files)
    return _by_id(where, sorted(zip(ids_of(files), entries, strict=True), key=_by_name))


def images_of_folds(model: str, parts: Sequence[tuple[int | None, ImageSet]], side: Side) -> ImageSet:
    """A file for each fold. Out of fold, only ids can say which images a fold has."""
    (_, first), *others = parts
    if not others:
        return first
    where, folds = f"{first.where} (and {len(others)} more)", {fold for fold, _ in parts} - {None}
    if len(folds) == len(parts) and all(image_set.ids is not None for _, image_set in parts):
        named = (
            (name, replace(entry, fold=fold))
            for fold, image_set in parts
            for name, entries in zip(image_set.ids or (), image_set.images, strict=True)
            for entry in entries
        )
        return _by_id(where, sorted(named, key=_by_name))
    if len(folds) == len(parts) and side == "test":
        by_image = zip(*(in_order(image_set, first) for _, image_set in parts), strict=True)
        return ImageSet(where, [[entry for own in image for entry in own] for image in by_image], first.ids)
    raise InputError(
        f"{first.where} and {others[0][1].where} both hold model {model!r}. Join them in one array, or save "
        "each fold as an .npz with its images' `ids`, so that images are matched by name."
    )


def in_order(
    image_set: ImageSet, leader: ImageSet, may_have_more: bool = False
) -> list[Sequence[ImageEntry]]:
    """The entries of `image_set` for each image of `leader`."""
    images = list(image_set.images)
    if image_set.ids is not None and leader.ids is not None:
        images = [images[index] for index in positions_of(leader.ids, image_set.ids, image_set.where)]
        if may_have_more:
            return images
    if len(image_set.images) != len(leader.images):
        raise InputError(
            f"{image_set.where} has {len(image_set.images):,} images, and {leader.where} has "
            f"{len(leader.images):,}. They must cover the same ones, in one file or folder for each model."
        )
    return images


def _names_images(key: str) -> bool:
    return is_id(key) or key in _IMAGE_KEYS


def _by_id(where: str, entries: Iterable[tuple[str, ImageEntry]]) -> ImageSet:
    grouped: dict[str, list[ImageEntry]] = {}
    for name, entry in entries:
        grouped.setdefault(name, []).append(entry)
    return ImageSet(where, list(grouped.values()), list(grouped))


def _by_name(named: tuple[str, ImageEntry]) -> list[str | int]:
    return natural_order(named[0])


def _unbatched(array: LazyArray) -> LazyArray:
    """Less the axis of a batch of one, or nnU-Net's depth of one."""
    if len(array.shape) != 4 or 1 not in array.shape[:2]:
        return array
    return Plane(array, 0) if array.shape[0] == 1 else reshaped(array, array.shape[2:])
