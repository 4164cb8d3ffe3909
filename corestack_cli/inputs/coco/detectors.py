"""Finding each detector's results among a user's files."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from corestack_cli.core import limits
from corestack_cli.core.arrays import Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.feedback import log
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.inputs.coco.raw_boxes import Id, IdColumn, RawAnnotations, RawBoxes, decode, key_of
from corestack_cli.inputs.discover import InputFile, find_files, stem_of
from corestack_cli.inputs.naming import Side, files_of_side, fold_of, match_names, words_of
from corestack_cli.storage.memory import require_memory

_HELD_PER_BYTE = 1.5
_DECODING_PER_BYTE = 4
_LAST_WORD = re.compile(r"(.+)[_.\- ]([^_.\- ]+)")


@dataclass(frozen=True)
class DecodedFiles:
    results: dict[InputFile, RawBoxes] = field(default_factory=dict)
    datasets: list[RawAnnotations] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """Why, by file."""


def json_files(sources: Sequence[str], side: Side, labels: str | None = None) -> list[InputFile]:
    files = find_files(sources, [".json", ".jsonl"])
    if labels is not None:
        files = [file for file in files if Path(file.path).resolve() != Path(labels).resolve()]
    return files_of_side(files, side)


def decode_all(files: Sequence[InputFile], runtime: Runtime) -> DecodedFiles:
    """JSON cannot be read in parts, so all the boxes are held at once."""
    sizes = [Path(file.path).stat().st_size for file in files if Path(file.path).is_file()]
    needed = _HELD_PER_BYTE * sum(sizes) + _DECODING_PER_BYTE * max(sizes, default=0)
    require_memory(runtime, int(needed), "Reading the COCO files")
    found = DecodedFiles()
    for file in files:
        content = decode(file.path)
        if isinstance(content, RawBoxes):
            found.results[file] = content
        elif isinstance(content, RawAnnotations):
            found.datasets.append(content)
        else:
            found.skipped[file.shown] = "neither COCO results nor annotations"
    return found


def decode_annotations(path: str) -> RawAnnotations:
    content = decode(path, as_annotations=True)
    if not isinstance(content, RawAnnotations):
        raise InputError(f'{path} is not a file of COCO annotations: an object with an "annotations" list.')
    return content


def by_file_name(results: RawBoxes, dataset: RawAnnotations) -> RawBoxes:
    """With the annotations' ids, where it names the images by their files, as Ultralytics does."""
    entries = [entry for entry in dataset.images if isinstance(entry.get("id"), Id)]
    keys = [key_of(image) for image in results.images.ids]
    if set(keys) <= set(map(key_of, dataset.image_ids)):
        return results
    named: dict[str, set[Id]] = {}
    for entry in entries:
        if isinstance(path := entry.get("file_name"), str):
            stem = stem_of(name := re.split(r"[/\\]", path)[-1])
            for alias in (path, name, stem, stem.lstrip("0") or "0" if stem.isdecimal() else stem):
                named.setdefault(alias, set()).add(entry["id"])
    if any(len(named.get(key, ())) != 1 for key in keys):
        return results
    log.info(f"{results.path}: its images are matched by file name.")
    return replace(results, images=IdColumn([next(iter(named[key])) for key in keys], results.images.codes))


def new_files(sources: Sequence[str], expected: Expected) -> dict[InputFile, str]:
    """The files that may hold test results, and the model that each would stand for."""
    files, models = json_files(sources, "test"), expected.oof.models_in_files
    # Where the files marked as test are enough, unmarked ones such as `x_meta.json` are the out-of-fold ones.
    marked = [file for file in files if "test" in words_of(file.parts[-1])]
    if marked and set(expected.required) <= set(names := renamed(match_names(marked, models), models)):
        return dict(zip(marked, names, strict=True))
    return dict(zip(files, renamed(match_names(files, models), models), strict=True))


def renamed(names: Sequence[str], models: Sequence[str]) -> list[str]:
    """Match new names to `models` that all end in one word for their split, such as `_meta` or `_val2017`."""
    parts = [_LAST_WORD.fullmatch(model) for model in models]
    if not all(parts) or len({part[2] for part in parts if part}) != 1:
        return list(names)
    by_stem = {part[1]: part[0] for part in parts if part and part[0] not in names}
    return [by_stem.get(name) or by_stem.get(_LAST_WORD.sub(r"\1", name), name) for name in names]


def by_model(results: Mapping[InputFile, RawBoxes], names: Sequence[str]) -> dict[str, RawBoxes]:
    """In name order. The files of one model's folds are joined."""
    files: dict[str, list[InputFile]] = {}
    for file, name in zip(results, names, strict=True):
        files.setdefault(name, []).append(file)
    limits.at_most(len(files), limits.MODELS, "detectors", "The pool")
    return {name: _joined(name, [results[file] for file in files[name]]) for name in sorted(files)}


def folds_by_image(results: Mapping[InputFile, RawBoxes]) -> dict[str, int]:
    """Each image's fold, when every file is named for one and they all agree. Else nothing."""
    folds: dict[str, int] = {}
    for file, raw in results.items():
        fold = fold_of(file)
        if fold is None or any(folds.setdefault(key_of(image), fold) != fold for image in raw.images.ids):
            return {}
    return folds


def _joined(name: str, parts: Sequence[RawBoxes]) -> RawBoxes:
    if len(parts) == 1:
        return parts[0]
    owners: dict[str, RawBoxes] = {}
    for part in parts:
        for image in part.images.ids:
            if (owner := owners.setdefault(key_of(image), part)) is not part:
                raise InputError(
                    f"{owner.path} and {part.path} both give boxes of {name!r} for image {image!r}. A "
                    "detector needs one set of boxes an image: keep one file, or fuse its folds' boxes first."
                )
    return RawBoxes(
        f"{parts[0].path} (and {len(parts) - 1} more)",
        _joined_column([part.images for part in parts]),
        _joined_column([part.categories for part in parts]),
        np.concatenate([part.bboxes for part in parts]),
        np.concatenate([part.scores for part in parts]),
    )


def _joined_column(columns: Sequence[IdColumn]) -> IdColumn:
    starts: Ints = np.cumsum([0, *(len(column.ids) for column in columns[:-1])])
    codes = np.concatenate([column.codes + start for column, start in zip(columns, starts, strict=True)])
    return IdColumn([identifier for column in columns for identifier in column.ids], codes)
