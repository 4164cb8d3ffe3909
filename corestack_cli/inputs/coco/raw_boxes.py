"""From the bytes of a COCO file to arrays. Masks, keypoints and other keys are passed over."""

import gzip
import json
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from corestack_cli.core import limits
from corestack_cli.core.arrays import Bools, Floats, Ints
from corestack_cli.core.errors import InputError

T = TypeVar("T")
Id = int | float | str

MOST_BYTES = 2**31
LARGEST_COORDINATE = 1e7
_LARGEST_SCORE = 1e30
_GLANCE_BYTES = 2**16
_SECOND_LINE = re.compile(rb'\s*\{[^\n]*"bbox"[^\n]*\}\s*\n\s*\{')


class _ScoredBox(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float, float, float, float]
    score: float


class _Annotation(msgspec.Struct, gc=False):
    image_id: Id
    category_id: Id
    bbox: tuple[float, float, float, float]
    iscrowd: bool | float | None = None
    score: float | None = None


class _Category(msgspec.Struct):
    id: Id
    name: str | int | None = None


class _AnnotationFile(msgspec.Struct):
    annotations: list[_Annotation]
    images: list[dict[str, Any]] | None = None
    categories: list[_Category] | None = None


@dataclass(frozen=True)
class IdColumn:
    """Ids, each given once, and which of them every box has."""

    ids: list[Id]
    codes: Ints

    def take(self, boxes: Bools | slice) -> "IdColumn":
        """Without the ids that none of these boxes has."""
        used, codes = np.unique(self.codes[boxes], return_inverse=True)
        return IdColumn([self.ids[index] for index in used], codes)


@dataclass(frozen=True)
class RawBoxes:
    """A file's boxes in its own order."""

    path: str
    images: IdColumn
    categories: IdColumn
    bboxes: Floats
    scores: Floats


@dataclass(frozen=True)
class RawAnnotations:
    """A file of annotations."""

    raw: RawBoxes
    crowd: Bools
    images: list[dict[str, Any]]
    categories: list[tuple[Id, str]]
    """Each one's id and name."""

    @property
    def image_ids(self) -> list[Id]:
        return [entry["id"] for entry in self.images if isinstance(entry.get("id"), Id)]

    def take(self, boxes: Bools) -> "RawAnnotations":
        own = self.raw
        columns = own.images.take(boxes), own.categories.take(boxes)
        raw = RawBoxes(own.path, *columns, own.bboxes[boxes], own.scores[boxes])
        return replace(self, raw=raw, crowd=self.crowd[boxes])


def key_of(identifier: Id) -> str:
    """What ids are matched by, so that 7, 7.0 and "7" are one image, and "007" another."""
    whole = isinstance(identifier, float) and identifier.is_integer()
    return str(int(identifier) if whole else identifier)


def looks_like_coco(path: str) -> bool:
    try:
        start = _read(path, _GLANCE_BYTES)
    except InputError:
        return False
    return b'"bbox"' in start and b'"image_id"' in start


def decode(path: str, *, as_annotations: bool = False) -> RawBoxes | RawAnnotations | None:
    """Results, annotations, or `None` for other JSON. Annotations that all have scores are results."""
    data = _read(path, MOST_BYTES + 1)
    limits.at_most(len(data), MOST_BYTES, "bytes of JSON", path)
    if not data or data.isspace():
        raise InputError(f"{path} is empty.")
    if not re.match(rb"\s*[\[{]", data):
        pointer = data.startswith(b"version https://git-lfs")
        raise InputError(f"{path} is {'a Git LFS pointer. Run `git lfs pull`' if pointer else 'not JSON'}.")
    if re.match(rb"\s*\[", data) or b'"annotations"' not in data:
        boxes = None if as_annotations else _list_of_boxes(data, path)
        if boxes is None:
            return None
        results = _parse(boxes, list[_ScoredBox], path)
        return _raw_boxes(path, results, np.fromiter(map(attrgetter("score"), results), float, len(results)))
    dataset = _parse(data, _AnnotationFile, path)
    annotations = dataset.annotations
    if annotations and not as_annotations and all(box.score is not None for box in annotations):
        return _raw_boxes(path, annotations, np.array([box.score for box in annotations]))
    categories = [(each.id, str(each.name or each.id)) for each in dataset.categories or []]
    crowd = np.array([bool(box.iscrowd) for box in annotations], bool)
    return RawAnnotations(
        _raw_boxes(path, annotations, np.ones(len(crowd))), crowd, dataset.images or [], categories
    )


def _list_of_boxes(data: bytes, path: str) -> bytes | None:
    """The file's list of results: all of it, its lines, or the one list under a key such as `predictions`."""
    if re.match(rb"\s*\[", data):
        return data if b'"image_id"' in data or b'"bbox"' in data or re.match(rb"\s*\[\s*\]", data) else None
    if not (b'"image_id"' in data and b'"bbox"' in data):
        return None
    if _SECOND_LINE.match(data):
        return b"[%s]" % b",".join(line for line in data.splitlines() if line.strip())
    lists = [
        each for each in map(bytes, _parse(data, dict[str, msgspec.Raw], path).values()) if b'"bbox"' in each
    ]
    return lists[0] if len(lists) == 1 else data


def _read(path: str, most: int) -> bytes:
    try:
        size = Path(path).stat().st_size
        if most > MOST_BYTES:
            limits.at_most(size, MOST_BYTES, "bytes of JSON", path)
        with Path(path).open("rb") as file:
            if file.peek(2)[:2] != b"\x1f\x8b":
                return _as_utf8(file.read(min(size, most)))
            with gzip.open(file) as unpacked:
                data = unpacked.read(
                    min(most, max(limits.FREELY_UNPACKED_BYTES, limits.EXPANSION * size) + 1)
                )
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None
    limits.check_unpacked(len(data), size, path)
    return _as_utf8(data)


def _as_utf8(data: bytes) -> bytes:
    """PowerShell redirects text as UTF-16. UTF-8 is not copied, as a file may have gigabytes."""
    encoding = json.detect_encoding(data)
    return data if encoding == "utf-8" else data.decode(encoding, "replace").encode()


def _parse(data: bytes, kind: type[T], path: str) -> T:
    try:
        # Not strictly, as `default=str` writes NumPy's numbers as text.
        return msgspec.json.decode(data, type=kind, strict=False)
    except msgspec.ValidationError as error:
        raise InputError(
            f"{path} is not in COCO's format: {error}. Each box needs an image_id, a category_id and a bbox "
            "of [x, y, width, height], and in results a score."
        ) from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        if found := re.search(rb"[:,\[]\s*-?(NaN|Infinity)\s*[,\]}]", data):
            raise InputError(
                f"{path} holds {found[1].decode()} at byte {found.start(1):,}, where a finite number belongs."
            ) from None
        raise InputError(f"{path} is not valid JSON: {error}.") from None


def _raw_boxes(path: str, boxes: Sequence[_ScoredBox] | Sequence[_Annotation], scores: Floats) -> RawBoxes:
    numbers = chain.from_iterable(map(attrgetter("bbox"), boxes))
    bboxes = np.fromiter(numbers, float, 4 * len(boxes)).reshape(-1, 4)
    for values, largest, what in (
        (bboxes, LARGEST_COORDINATE, "coordinate"),
        (scores, _LARGEST_SCORE, "score"),
    ):
        if not (within := np.abs(values) <= largest).all():
            place = np.argwhere(~within)[0, 0]
            raise InputError(
                f"{path}: box {place + 1:,} has a {what} beyond ±{largest:g}, which is the limit."
            )
    return RawBoxes(path, _column(boxes, "image_id"), _column(boxes, "category_id"), bboxes, scores)


def _column(boxes: Sequence[object], field: str) -> IdColumn:
    values = list(map(attrgetter(field), boxes))
    code_of = {value: code for code, value in enumerate(dict.fromkeys(values))}
    return IdColumn(list(code_of), np.fromiter(map(code_of.__getitem__, values), np.int64, len(values)))
