"""Naming images after their files, and matching the names of two sides that spell them differently."""

import re
from collections.abc import Collection, Sequence
from itertools import product

from corestack_cli.core.errors import InputError
from corestack_cli.inputs.discover import InputFile, stem_of
from corestack_cli.inputs.maps.opening import SUFFIXES
from corestack_cli.inputs.names import label_rank
from corestack_cli.inputs.naming import fold_of, without_role, words_of

_MASK_WORDS = frozenset({"mask", "masks", "annotation", "annotations", "segmentation", "seg"})
# `train_7` and `val_7` are two images, so the name of a split stays.
_FIRST_WORD = re.compile(r"(?!train|val|test)[^\W\d_]+(?:[_.\- ]+|(?=\d))", re.IGNORECASE)
# nnU-Net numbers an image's first channel `_0000`.
_LAST_WORD = re.compile(r"[_.\- ]+(?:[^\W\d_][^\W_]*|0000)$")
_PADDING = re.compile(r"(?<!\d)0+(?=\d)")


def is_mask_name(name: str) -> bool:
    """As `masks`, `y_val` and `test_labels` are, and `mask2former` and `pred_masks` are not."""
    return label_rank("_".join("label" if word in _MASK_WORDS else word for word in words_of(name))) > 1


def mentions_masks(name: str) -> bool:
    return not {*_MASK_WORDS, "label", "labels"}.isdisjoint(words_of(name))


def image_id(name: str) -> str:
    """`a` for `images/a.png`, so that a file name and an id are the same thing."""
    if not name.lower().endswith((*SUFFIXES, ".jpg", ".jpeg")):
        return name
    return stem_of(re.split(r"[/\\]", name)[-1])


def stems_repeat(files: Sequence[InputFile]) -> bool:
    """Within a fold."""
    return len({(fold_of(file), file.parts[-1]) for file in files}) < len(files)


def ids_of(files: Sequence[InputFile]) -> list[str]:
    """Their stems, or `clip3_frame7` where stems repeat from folder to folder."""
    stems, paths = {file.parts[-1] for file in files}, {file.parts[-2:] for file in files}
    nested = stems_repeat(files) and len(paths) > len(stems)
    return ["_".join(file.parts[-2:]) if nested else file.parts[-1] for file in files]


def natural_order(name: str) -> list[str | int]:
    """Sorts `frame2` before `frame10`."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]


def positions_of(wanted: Sequence[str], ids: Sequence[str], where: str) -> list[int]:
    """Where each of `wanted` is among `ids`, allowing for the words that all of either side carry."""
    fewest_missing = list(wanted)
    for known, keys in product(_spellings(ids), _spellings(wanted)):
        position = {key: index for index, key in enumerate(known)}
        missing = [name for name, key in zip(wanted, keys, strict=True) if key not in position]
        if not missing:
            return [position[key] for key in keys]
        fewest_missing = min(fewest_missing, missing, key=len)
    raise InputError(
        f"{where} lacks {len(fewest_missing):,} of the {len(wanted):,} images, such as "
        f"{fewest_missing[0]!r}. Its own ids look like {ids[0]!r}."
    )


def are_among(names: Collection[str], ids: Sequence[str] | None) -> bool:
    """Whether these are names of images. `model_1` and `model_2` are not, just because `img_1` is."""
    if ids is None:
        return False
    names = sorted({without_role(name) or name for name in names})
    spellings = _spellings if len(names) == len(ids) else _less_last_words
    return any(set(own) <= set(known) for own, known in product(spellings(names), spellings(ids)))


def _spellings(ids: Sequence[str]) -> list[list[str]]:
    """As they are, less the words that all share, and unpadded, as long as they tell the images apart."""
    spellings = [shorter for names in _less_last_words(ids) for shorter in _less_first_words(names)]
    unpadded = [[_PADDING.sub("", name) for name in names] for names in spellings]
    spellings += [names for names in unpadded if names not in spellings]
    return [names for names in spellings if len(set(names)) == len(names)]


def _less_last_words(ids: Sequence[str]) -> list[list[str]]:
    spellings = [list(ids)]
    while (word := _LAST_WORD.search(spellings[-1][0])) and all(n.endswith(word[0]) for n in spellings[-1]):
        spellings.append([name.removesuffix(word[0]) for name in spellings[-1]])
    return spellings


def _less_first_words(ids: Sequence[str]) -> list[list[str]]:
    spellings = [list(ids)]
    while (word := _FIRST_WORD.match(spellings[-1][0])) and all(n.startswith(word[0]) for n in spellings[-1]):
        spellings.append([name.removeprefix(word[0]) for name in spellings[-1]])
    return spellings
