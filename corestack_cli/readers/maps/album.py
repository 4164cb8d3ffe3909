"""An album is a picture for each image: one model's maps, or the masks. Albums are joined by image id."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product

from corestack_cli.core.errors import InputError
from corestack_cli.readers.decode.cells import ArrayCells
from corestack_cli.readers.decode.lazy import LazyArray, Scratch
from corestack_cli.readers.discover import Found, stem_of
from corestack_cli.readers.maps.pictures import SUFFIXES, Plane, open_arrays
from corestack_cli.readers.meaning.vocabulary import is_id, label_rank
from corestack_cli.readers.naming import PREDICTION_WORDS, fold_of, words_of

_MASK_WORDS = frozenset({"mask", "masks", "annotation", "annotations", "segmentation", "seg"})
_PREFIX = re.compile(
    rf"^(?:{'|'.join(sorted(_MASK_WORDS | PREDICTION_WORDS))}|label|gt)[_.\- ]+", re.IGNORECASE
)
_LAST_WORD = re.compile(r"[_.\- ]+[^\W\d_][^\W_]*$")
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


def is_mask_name(name: str) -> bool:
    """As `masks`, `y_val` and `test_labels` are, and `mask2former` and `pred_masks` are not."""
    words = words_of(name)
    return label_rank("_".join("label" if word in _MASK_WORDS else word for word in words)) > 1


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
    files: Sequence[Found],
    choose: Callable[[str, Mapping[str, LazyArray]], LazyArray],
    scratch: Scratch,
) -> Album:
    """One file for each image, from which `choose` takes the array."""

    def opened(path: str) -> LazyArray:
        return _unbatched(choose(path, open_arrays(path, scratch)))

    files = sorted(files, key=lambda file: _by_number(file.parts[-1]))
    entries = (Entry(file.path, partial(opened, file.path), fold_of(file)) for file in files)
    return _by_id(where, zip((file.parts[-1] for file in files), entries, strict=True))


def image_id(name: str) -> str:
    """`a` for `images/a.png`, so that a file name and an id are the same thing."""
    if not name.lower().endswith((*SUFFIXES, ".jpg", ".jpeg")):
        return name
    return stem_of(re.split(r"[/\\]", name)[-1])


def positions_of(wanted: Sequence[str], ids: Sequence[str], where: str) -> list[int]:
    """Where each of `wanted` is among `ids`, allowing for the words that all of either side carry."""
    fewest_missing = list(wanted)
    for keys, known in product(_spellings(wanted), _spellings(ids)):
        position = {key: index for index, key in enumerate(known)}
        missing = [name for name, key in zip(wanted, keys, strict=True) if key not in position]
        if len(position) == len(known) and len(set(keys)) == len(keys):
            if not missing:
                return [position[key] for key in keys]
            fewest_missing = min(fewest_missing, missing, key=len)
    raise InputError(
        f"{where} lacks {len(fewest_missing):,} of the {len(wanted):,} images, such as "
        f"{fewest_missing[0]!r}. Its own ids look like {ids[0]!r}."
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
            "They must cover the same ones."
        )
    return images


def _by_id(where: str, entries: Iterable[tuple[str, Entry]]) -> Album:
    grouped: dict[str, list[Entry]] = {}
    for name, entry in entries:
        grouped.setdefault(name, []).append(entry)
    return Album(where, list(grouped.values()), list(grouped))


def _by_number(name: str) -> list[str | int]:
    """Sorts `frame2` before `frame10`."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]


def _unbatched(array: LazyArray) -> LazyArray:
    return Plane(array, 0) if len(array.shape) == 4 and array.shape[0] == 1 else array


def _spellings(ids: Sequence[str]) -> list[list[str]]:
    """As they are, and then without a leading `mask_` and the trailing words that all of them share."""
    spellings = [list(ids), [_PREFIX.sub("", name) for name in ids]]
    while (last := _LAST_WORD.search(spellings[-1][0])) and all(n.endswith(last[0]) for n in spellings[-1]):
        spellings.append([name.removesuffix(last[0]) for name in spellings[-1]])
    return spellings
