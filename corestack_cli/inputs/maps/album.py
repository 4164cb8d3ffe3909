"""An album is a picture for each image: one model's maps, or the masks. Albums are joined by image id."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from corestack_cli.core.errors import InputError
from corestack_cli.formats.lazy import LazyArray, Scratch, reshaped
from corestack_cli.inputs.decode.cells import ArrayCells
from corestack_cli.inputs.discover import InputFile
from corestack_cli.inputs.maps.image_ids import ids_of, image_id, natural_order, positions_of
from corestack_cli.inputs.maps.pictures import Plane, open_arrays
from corestack_cli.inputs.meaning.vocabulary import is_id
from corestack_cli.inputs.naming import Side, fold_of

_IMAGE_KEYS = frozenset({"images", "names", "files", "frames"})


@dataclass(frozen=True)
class Entry:
    where: str
    """The file and the place in it, for messages."""
    open: Callable[[], LazyArray]
    fold: int | None = None


@dataclass(frozen=True)
class Album:
    where: str
    images: Sequence[Sequence[Entry]]
    """An image has several entries where several folds predicted it."""
    ids: Sequence[str] | None
    """Without them, images are joined by position."""


def album_of_stack(where: str, stack: LazyArray, beside: Mapping[str, LazyArray]) -> Album:
    """One array of all the images. An array of ids may lie `beside` it in its file."""
    count = stack.shape[0]
    images = [[Entry(f"{where}, image {index}", partial(Plane, stack, index))] for index in range(count)]
    keys = [key for key in beside if beside[key].shape == (count,) and (is_id(key) or key in _IMAGE_KEYS)]
    if not keys:
        return Album(where, images, None)
    ids = [image_id(text) for text in ArrayCells.of(beside[keys[0]][:]).coded().texts()]
    if not all(ids):
        raise InputError(f"{where}: {keys[0]!r} has an empty image id.")
    return _by_id(where, zip(ids, (entry for (entry,) in images), strict=True))


def album_of_keys(where: str, arrays: Mapping[str, LazyArray]) -> Album:
    """One file with a key for each image."""
    entries = (Entry(f"{where}, key {key!r}", partial(_unbatched, array)) for key, array in arrays.items())
    return _by_id(where, zip(map(image_id, arrays), entries, strict=True))


def album_of_files(
    where: str,
    files: Sequence[InputFile],
    choose: Callable[[str, Mapping[str, LazyArray]], LazyArray],
    scratch: Scratch,
) -> Album:
    """One file for each image, from which `choose` takes the array."""

    def opened(path: str) -> LazyArray:
        return _unbatched(choose(path, open_arrays(path, scratch)))

    entries = (Entry(file.path, partial(opened, file.path), fold_of(file)) for file in files)
    return _by_id(where, sorted(zip(ids_of(files), entries, strict=True), key=_by_name))


def album_of_folds(model: str, parts: Sequence[tuple[int | None, Album]], side: Side) -> Album:
    """A file for each fold. Out of fold, only ids can say which images a fold has."""
    (_, first), *others = parts
    if not others:
        return first
    where, folds = f"{first.where} (and {len(others)} more)", {fold for fold, _ in parts} - {None}
    if len(folds) == len(parts) and all(album.ids is not None for _, album in parts):
        named = (
            (name, replace(entry, fold=fold))
            for fold, album in parts
            for name, entries in zip(album.ids or (), album.images, strict=True)
            for entry in entries
        )
        return _by_id(where, sorted(named, key=_by_name))
    if len(folds) == len(parts) and side == "test":
        by_image = zip(*(in_order(album, first) for _, album in parts), strict=True)
        return Album(where, [[entry for own in image for entry in own] for image in by_image], first.ids)
    raise InputError(
        f"{first.where} and {others[0][1].where} both hold model {model!r}. Join them in one array, or save "
        "each fold as an .npz with its images' `ids`, so that images are matched by name."
    )


def in_order(album: Album, leader: Album, may_have_more: bool = False) -> list[Sequence[Entry]]:
    """The entries of `album` for each image of `leader`."""
    images = list(album.images)
    if album.ids is not None and leader.ids is not None:
        images = [images[index] for index in positions_of(leader.ids, album.ids, album.where)]
        if may_have_more:
            return images
    if len(album.images) != len(leader.images):
        raise InputError(
            f"{album.where} has {len(album.images):,} images, and {leader.where} has {len(leader.images):,}. "
            "They must cover the same ones, in one file or one folder for each model."
        )
    return images


def _by_id(where: str, entries: Iterable[tuple[str, Entry]]) -> Album:
    grouped: dict[str, list[Entry]] = {}
    for name, entry in entries:
        grouped.setdefault(name, []).append(entry)
    return Album(where, list(grouped.values()), list(grouped))


def _by_name(named: tuple[str, Entry]) -> list[str | int]:
    return natural_order(named[0])


def _unbatched(array: LazyArray) -> LazyArray:
    """Less the axis of a batch of one, or nnU-Net's depth of one."""
    if len(array.shape) != 4 or 1 not in array.shape[:2]:
        return array
    return Plane(array, 0) if array.shape[0] == 1 else reshaped(array, array.shape[2:])
