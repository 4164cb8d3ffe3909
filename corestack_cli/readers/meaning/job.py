"""Opening a user's files, and saying what each is for."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.readers import limits
from corestack_cli.readers.decode.formats import decode, reading
from corestack_cli.readers.decode.lazy import Scratch
from corestack_cli.readers.decode.table import Arrays, Table
from corestack_cli.readers.discover import Found, suffix_of
from corestack_cli.readers.meaning import vocabulary
from corestack_cli.readers.meaning.files import (
    Folder,
    Input,
    Opened,
    is_summary,
    listed_inputs,
    may_be_anything,
    open_companion,
    open_input,
    sort_files,
)
from corestack_cli.readers.meaning.plan import with_roles
from corestack_cli.readers.meaning.roles import Hints, side_by_side
from corestack_cli.readers.meaning.sources import read_sources
from corestack_cli.readers.naming import Side, fold_of, model_names
from corestack_cli.readers.wording import listing

FORMATS = "CSV, TSV, Parquet, Feather, JSON, .npy, .npz, .safetensors, .pt or Zarr"


@dataclass(frozen=True)
class Job:
    files: Sequence[Opened]
    """Of predictions."""
    labels: Opened | None = None
    folds: Opened | None = None
    ids: Opened | None = None
    own: Mapping[str, Sequence[Opened]] = field(default_factory=dict)
    """By the path of a file of predictions: the files of labels or ids that are for it alone."""
    skipped: Mapping[str, str] = field(default_factory=dict)


def hints_of(settings: OofSettings) -> Hints:
    labels = [settings.label_col] if settings.label_col else []
    return Hints(
        settings.id_col,
        labels,
        settings.pred_col,
        settings.fold_col,
        settings.group_col,
        settings.weight_col,
        settings.model_col,
    )


def given_file(path: str) -> Found:
    if "://" not in path and not Path(path).exists():
        raise InputError(f"{path} does not exist.")
    return Found(path, Path(path).name, named=True)


def open_oof_job(sources: Sequence[str], settings: OofSettings, scratch: Scratch) -> Job:
    hints, listed = hints_of(settings), read_sources(sources)
    folder = (
        Folder([], {})
        if listed
        else sort_files(sources, "oof", [settings.labels, settings.folds, settings.costs])
    )
    given = {
        kind: open_companion(given_file(path), kind, "oof", hints, scratch)
        for kind, path in (("label", settings.labels), ("fold", settings.folds))
        if path is not None
    }
    inputs = (
        listed_inputs(listed)
        if listed
        else list(map(Input, folder.predictions, model_names(folder.predictions)))
    )
    found = open_companions(folder, "oof", hints, scratch)
    if (
        not hints.labels
        and (label := given.get("label") or next(iter(found["label"]), None))
        and label.table.named
    ):
        hints = replace(hints, labels=label.roles.labels if len(label.roles.labels) == 1 else ())
    skipped = dict(folder.skipped)
    known = [*given.values(), *found["label"][:1], *found["fold"][:1]]
    files = _open_all(inputs, hints, known, scratch, skipped)
    files = _with_predictions(files, given, found, skipped)
    if not files:
        reasons = "".join(f"\n  {file.path}: {why}" for file, why in list(skipped.items())[:8])
        raise InputError(
            f"Found no predictions in {', '.join(sources[:5])}. They may be {FORMATS}; see --pred-col.{reasons}"
        )
    if not listed and len(files) < len(inputs):
        names = model_names([file.input.file for file in files])
        files = [replace(f, input=replace(f.input, name=name)) for f, name in zip(files, names, strict=True)]
    return make_job(without_doubles(files, skipped), given, found, skipped)


def open_companions(folder: Folder, side: Side, hints: Hints, scratch: Scratch) -> dict[str, list[Opened]]:
    found: dict[str, list[Opened]] = {"label": [], "fold": [], "id": []}
    for file, kind in folder.companions.items():
        try:
            found[kind].append(open_companion(file, kind, side, hints, scratch))
        except InputError as error:
            folder.skipped[file] = str(error).replace(file.path, "it")
    return found


def make_job(
    files: Sequence[Opened],
    given: Mapping[str, Opened],
    found: Mapping[str, Sequence[Opened]],
    skipped: dict[Found, str],
) -> Job:
    """A lone file of labels, folds or ids serves all the models; several each serve those beside them."""
    shared, own = dict(given), dict[str, list[Opened]]()
    for kind, companions in found.items():
        companions = [
            c
            for c in companions
            if {"label": c.roles.labels or c.roles.spare, "fold": c.roles.fold, "id": c.roles.ids}[kind]
        ]
        owners = {file.path: _nearest(file, companions) for file in files} if len(companions) > 1 else {}
        used = list(filter(None, owners.values()))
        if len({companion.path for companion in used}) > 1:
            for path, companion in owners.items():
                own.setdefault(path, []).extend([companion] if companion else [])
        elif kind not in shared and (used := used or companions[:1]):
            if not owners or any(owners.values()):
                shared[kind] = used[0]
            elif kind == "label" and not any(file.roles.labels for file in files):
                raise InputError(
                    f"The labels could be in {listing(c.path for c in companions)}. Choose with --labels."
                )
        in_use = {
            opened.path for opened in (*shared.values(), *(c for listed in own.values() for c in listed))
        }
        skipped |= {c.input.file: f"{kind}s that are not needed" for c in found[kind] if c.path not in in_use}
    reasons = {file.shown: why for file, why in sorted(skipped.items(), key=lambda item: item[0].shown)}
    return Job(files, shared.get("label"), shared.get("fold"), shared.get("id"), own, reasons)


def without_doubles(files: Sequence[Opened], skipped: dict[Found, str]) -> list[Opened]:
    """One model may have several files only if they are its folds, or the same values in two formats."""
    kept: dict[tuple[str, object], Opened] = {}
    for index, file in enumerate(sorted(files, key=lambda file: not file.roles.ids)):
        first = kept.setdefault((file.input.name, -index - 1 if file.input.source else file.input.fold), file)
        if first is file:
            continue
        if not _same_values(first, file):
            raise InputError(
                f"{first.path} and {file.path} would both be the model {file.input.name!r}. Rename one, or list the "
                "files in a sources YAML."
            )
        skipped[file.input.file] = f"the same as {first.input.file.shown}"
    limits.at_most(len({name for name, _ in kept}), limits.MODELS, "models", "The input")
    return sorted(kept.values(), key=lambda file: (file.input.name, file.input.fold or 0))


def likely_rows(tables: Collection[Table], companions: Sequence[Opened], scratch: Scratch) -> set[int]:
    """Counts of rows that tell which way round an array is."""
    if not any(isinstance(t, Arrays) and any(len(a.shape) > 1 for a in t.arrays.values()) for t in tables):
        return set()
    counts = set()
    for companion in companions:
        column = next(iter(companion.table.columns.values()))
        with reading(companion.path):
            counts.add(
                column.rows or len(companion.table.load([], [column.name], scratch).cells[column.name])
            )
    return counts


def _open_all(
    inputs: Sequence[Input],
    hints: Hints,
    known: Sequence[Opened],
    scratch: Scratch,
    skipped: dict[Found, str],
) -> list[Opened]:
    limits.at_most(len({given.name for given in inputs}), limits.MODELS, "models", "The input")
    decoded = cache(partial(decode, scratch=scratch))
    tables = {}
    for given in inputs:
        try:
            tables[given] = decoded(given.file.path)
        except InputError:
            if not may_be_anything(given.file) or len(inputs) == 1:
                raise
            skipped[given.file] = "not a table"
    rows = likely_rows(tables.values(), known, scratch)
    return [open_input(given, table, "oof", hints, rows, scratch) for given, table in tables.items()]


def _with_predictions(
    files: Sequence[Opened],
    given: Mapping[str, Opened],
    found: dict[str, list[Opened]],
    skipped: dict[Found, str],
) -> list[Opened]:
    """A file with no fractions holds hard labels, or the true ones, or nothing of use."""
    kept = []
    bare = [file for file in files if not file.roles.predictions and file.roles.labels]
    for file in files:
        if file.roles.predictions and is_summary(file, files):
            skipped[file.input.file] = "a summary, by its few rows"
        elif file.roles.predictions:
            kept.append(file)
        elif bare == [file] and len(files) > 1 and "label" not in given and not found["label"]:
            found["label"].append(file)
        elif (hard := as_hard_labels(file)) is not None and not may_be_anything(file.input.file):
            kept.append(hard)
        elif file.roles.fold is not None and not file.roles.spare:
            found["fold"].append(file)
        elif (
            file.input.source
            or suffix_of(file.path) in (".npy", ".zarr")
            or any(map(vocabulary.is_prediction, file.table.columns))
        ):
            raise InputError(
                f"{file.path} has no column of predictions: it has {listing(file.table.columns)}, and no numbers that could be. See --pred-col."
            )
        else:
            skipped[file.input.file] = "no column of predictions"
    return kept


def as_hard_labels(file: Opened) -> Opened | None:
    """The file, with its only column of whole numbers or class names as its predictions."""
    roles, columns = file.roles, file.table.columns
    numeric = tuple(name for name in roles.spare if columns[name].numeric)
    if (
        roles.spare
        and (numeric == roles.spare or len(roles.spare) == 1)
        and (roles.labels or roles.ids or len(roles.spare) == len(columns))
    ):
        return with_roles(file, predictions=roles.spare, spare=())
    return (
        with_roles(file, predictions=roles.labels, labels=())
        if roles.labels and not roles.spare and roles.fold is None
        else None
    )


def _nearest(file: Opened, companions: Sequence[Opened]) -> Opened | None:
    """The one companion that is in the file's folder or above it, of its fold, and not another model's."""
    parts = file.input.file.parts

    def closeness(companion: Opened) -> tuple[int, int]:
        other = companion.input.file
        named = set(vocabulary.owner_words(other.parts[-1])) - {"fold", str(fold_of(other))}
        fits = other.parts[:-1] == parts[: len(other.parts) - 1] and fold_of(other) in (None, file.input.fold)
        fits = fits and named <= set(vocabulary.owner_words(parts[-1]))
        return (len(other.parts), len(named) + (fold_of(other) is not None)) if fits else (0, 0)

    first, second = sorted(companions, key=closeness, reverse=True)[:2]
    return first if closeness(first) > closeness(second) else None


def _same_values(first: Opened, second: Opened) -> bool:
    heads = [side_by_side(file.table, file.roles.predictions) for file in (first, second)]
    numeric = all(head.dtype.kind == "f" for head in heads)
    return numeric and heads[0].shape == heads[1].shape and np.allclose(*heads, atol=1e-5, equal_nan=True)
