"""Opening files as samples, and pairing predictions with the files of their labels, folds or ids."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import get_args

from corestack_cli.core.errors import InputError
from corestack_cli.formats.table import FileTable
from corestack_cli.inputs import names
from corestack_cli.inputs.columns import find_columns
from corestack_cli.inputs.discover import InputFile
from corestack_cli.inputs.guess.arrays import KnownSizes, sample_arrays, sample_label_arrays
from corestack_cli.inputs.guess.rows import Given, rows_of_side, with_row_roles
from corestack_cli.inputs.guess.sample import FileSample, Kind, sample_file
from corestack_cli.inputs.naming import (
    Side,
    fold_of,
    role_of,
    without_fold,
)
from corestack_cli.inputs.open_files import OpenFiles
from corestack_cli.inputs.plan import ROW_NUMBERS, Source


def open_sample(
    file: InputFile,
    files: OpenFiles,
    side: Side,
    given: Given,
    known: KnownSizes,
    stated: Source | None = None,
) -> FileSample:
    table = files.table(file.path, given.of(file.path).csv)
    if stated and stated.columns:
        sample = _with_stated_columns(file, table, files, stated)
    elif table.of_arrays:
        sample = sample_arrays(file, table, files, side, known)
    else:
        sample = sample_file(file, table, list(table.columns.values()), files)
    if not sample.n_rows:
        raise InputError(f"{file.path} has no rows.")
    sample = with_row_roles(replace(sample, stated=stated, fold=fold_of(file)), given)
    return sample.only_where(
        stated.where if stated and (stated.where or stated.columns) else rows_of_side(sample, side)
    )


def open_companion(file: InputFile, files: OpenFiles, side: Side, given: Given) -> FileSample:
    """A file of labels, folds or ids, with all its rows."""
    table = files.table(file.path, given.of(file.path).csv)
    if table.of_arrays:
        sample = sample_label_arrays(file, table, files, side, given.plan.label_col or ())
    else:
        sample = sample_file(file, table, list(table.columns.values()), files)
    sample = with_row_roles(replace(sample, fold=fold_of(file)), given)
    row_numbers = tuple(name for name in given.of(file.path).id_col or () if name in ROW_NUMBERS)
    return sample.with_roles(ids=row_numbers or sample.roles.ids, models=(), repeats=(), predictions=())


def open_stated(name: str, given: Given, files: OpenFiles, side: Side, known: KnownSizes) -> list[FileSample]:
    """The sources of a model in a sources YAML."""
    sources, samples = given.plan.models[name].sources, []
    for number, source in enumerate(sources):
        beside: dict[Kind, FileSample] = {}
        for kind in get_args(Kind):
            if path := getattr(source, kind):
                companion = as_companion(open_companion(named_file(path), files, side, given), kind)
                if companion is None:
                    raise InputError(
                        f"Which column of {path} holds the {kind} of {name!r}? Name it under `files`."
                    )
                beside[kind] = companion
        sample = open_sample(named_file(source.file), files, side, given, known, source)
        samples.append(replace(sample, model=name, fold=number if len(sources) > 1 else None, beside=beside))
    return samples


def named_file(path: str) -> InputFile:
    return InputFile(path, Path(path).name, named=True)


def open_companions(
    named: Mapping[InputFile, Kind],
    files: OpenFiles,
    side: Side,
    given: Given,
    faults: dict[InputFile, InputError],
) -> dict[InputFile, tuple[Kind, FileSample]]:
    """The files that are named for labels, folds or ids, less those that hold predictions all the same."""
    kinds: dict[InputFile, tuple[Kind, FileSample]] = {}
    for file, kind in named.items():
        try:
            sample = open_companion(file, files, side, given)
        except InputError as error:
            faults[file] = error
            continue
        fractions = [column.name for column in sample.free if not column.discrete]
        is_of_rows = kind == "labels" or sample.roles.fold
        if not any(map(names.is_surely_prediction, fractions)) and (is_of_rows or not fractions):
            kinds[file] = kind, sample
    return kinds


def _with_stated_columns(file: InputFile, table: FileTable, files: OpenFiles, stated: Source) -> FileSample:
    called = [own for name in stated.columns for own in find_columns(table.columns, [name]) or [name]]
    columns = {name: files.column(table, name) for name in called}
    rows = columns[called[0]].shape[0]
    others = {name: column for name, column in table.columns.items() if column.shape[0] == rows}
    return sample_file(file, table, list((others | columns).values()), files)


def as_companion(file: FileSample, kind: Kind) -> FileSample | None:
    """With the column that a file of ids or folds is about, if it has one. Its only column is that."""
    free = [column for column in file.free if column.width == 1]
    if kind == "folds":
        rest = [c.name for c in free if c.discrete and not (names.is_id(c.name) and len(file.columns) > 1)]
        fold = file.roles.fold or tuple(rest if len(rest) == 1 else ())
        return file.with_roles(fold=fold) if fold else None
    if kind == "ids":
        named = [c.name for c in free if c.discrete and (names.is_id(c.name) or len(file.columns) == 1)]
        return file.with_roles(ids=file.roles.ids or tuple(named[:1])) if file.roles.ids or named else None
    ranked = sorted((column.name for column in file.free), key=names.label_rank, reverse=True)
    is_clear = len(ranked) == 1 or (ranked and names.label_rank(ranked[0]) > names.label_rank(ranked[1]))
    return file.with_roles(labels=(ranked[0],)) if is_clear else None


def _nearest(file: FileSample, companions: Sequence[FileSample]) -> FileSample | None:
    """The one companion of as many rows that is in the file's folder or above, and no other model's."""
    parts, owner = file.file.parts, set(names.owner_words(file.stem))

    def closeness(companion: FileSample) -> tuple[int, int, bool]:
        other, named = companion.file.parts, set(names.owner_words(without_fold(companion.stem)))
        is_above = other[:-1] == parts[: len(other) - 1] and companion.fold in (None, file.fold)
        if not (is_above and named <= owner and companion.n_rows == file.n_rows):
            return 0, 0, False
        is_of_side = role_of([companion.stem]) == role_of([file.stem])
        return len(other), len(named) + (companion.fold is not None), is_of_side

    scores = [closeness(companion) for companion in companions]
    best = max(scores, default=(0, 0, False))
    return companions[scores.index(best)] if best[0] and scores.count(best) == 1 else None


def with_companions(
    files: Sequence[FileSample], found: Mapping[Kind, Sequence[FileSample]]
) -> list[FileSample]:
    """Labels and folds that are the same file for every model are shared, and go with none."""
    for kind, companions in found.items():
        usable = [own for file in companions if (own := as_companion(file, kind))]
        chosen = [_nearest(file, usable) for file in files]
        if kind == "ids" or len({id(one) for one in chosen if one}) > 1:
            files = [
                replace(file, beside={**file.beside, kind: one}) if one else file
                for file, one in zip(files, chosen, strict=True)
            ]
    return list(files)
