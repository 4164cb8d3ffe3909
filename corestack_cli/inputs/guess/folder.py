"""What the names of a folder's files suggest, before their contents are looked at."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import get_args

from corestack_cli.core.errors import InputError
from corestack_cli.formats.table import FileTable
from corestack_cli.inputs import names
from corestack_cli.inputs.columns import find_columns
from corestack_cli.inputs.discover import InputFile, find_files, suffix_of
from corestack_cli.inputs.guess.arrays import KnownSizes, sample_arrays, sample_label_arrays
from corestack_cli.inputs.guess.rows import Given, rows_of_side, with_row_roles
from corestack_cli.inputs.guess.sample import FileSample, Kind, sample_file
from corestack_cli.inputs.naming import (
    STRONG_PREDICTION_WORDS,
    Side,
    fold_of,
    role_of,
    without_fold,
    words_of,
)
from corestack_cli.inputs.open_files import OpenFiles
from corestack_cli.inputs.plan import ROW_NUMBERS, Source

FORMATS = "CSV, TSV, Parquet, Feather, JSON, .npy, .npz, .safetensors, .pt or Zarr"

TABLES = {".csv", ".tsv", ".tab", ".parquet", ".pq", ".feather", ".ftr", ".arrow", ".arrows", ".ipc"}
TABLES |= {".jsonl", ".ndjson"}
_DATA = TABLES | {
    ".npy",
    ".npz",
    ".zarr",
    ".zip",
    ".gz",
    ".bz2",
    ".xz",
    ".zst",
    ".xlsx",
    ".xls",
    ".rds",
    ".mat",
}
_OBJECTS = {".pt", ".pth", ".pkl", ".pickle", ".joblib", ".h5", ".hdf5", ".safetensors"}
"""May hold predictions, or a trained model."""
_LOOSE = {".txt", ".dat", ".json"}
"""May hold predictions, or anything at all."""

_SIDE_WORDS = {"train", "oof", "val", "valid", "validation", "test", "all", "cv"}
_ID_WORDS = {"id", "ids", "index", "idx", "indices", "filenames"}
_FOLD_WORDS = {"fold", "folds", "kfold", "kfolds", "split", "splits", "assignment", "assignments"}
_OTHER_WORDS = {"model", "checkpoint", "ckpt", "weights", "state", "scaler", "encoder", "best", "last", "log"}
_OTHER_WORDS |= {"logs", "result", "results", "score", "scores", "summary", "report", "metrics", "config"}


@dataclass(frozen=True)
class Folder:
    data: Sequence[InputFile]
    templates: Sequence[InputFile]
    skipped: Mapping[InputFile, str]

    @cached_property
    def kinds(self) -> dict[InputFile, Kind]:
        """The files that are named for labels, folds or ids."""
        stems = Counter(file.parts[-1] for file in self.data)
        return {
            file: kind for file in self.data if len(self.data) > 1 and (kind := _kind_by_name(file, stems))
        }


def list_folder(sources: Sequence[str], apart: Collection[str | None] = ()) -> Folder:
    """`apart` are files that the user gave in another capacity, such as the labels."""
    given = {Path(path).resolve() for path in apart if path}
    found = [file for file in find_files(sources) if Path(file.path).resolve() not in given]
    templates = [file for file in found if is_template(file) and (not file.named or len(found) > 1)]
    skipped = dict.fromkeys(templates, "a template")
    for file in found:
        if not (file.named or suffix_of(file.path) in _DATA | _OBJECTS | _LOOSE or Path(file.path).is_dir()):
            skipped[file] = "not a format of predictions"
    return Folder([file for file in found if file not in skipped], templates, skipped)


def is_template(file: InputFile) -> bool:
    return {"sample", "submission"} <= set(words_of(file.parts[-1]))


def says_predictions(file: InputFile) -> bool:
    return not STRONG_PREDICTION_WORDS.isdisjoint(words_of(file.parts[-1]))


def _kind_by_name(file: InputFile, stems: Counter[str]) -> Kind | None:
    """What a file holds if it is named for no model. `stems` are those of the other files."""
    stem = without_fold(file.parts[-1])
    words, rank = set(words_of(stem)) - _SIDE_WORDS, names.label_rank(stem.lower().replace("oof", ""))
    # `lgb_labels` goes with `lgb_logits`, but `label_smoothing` is a model.
    has_twin = rank and any(
        names.owner_words(other) == names.owner_words(stem) for other in stems if not names.label_rank(other)
    )
    is_training_table = stem.lower() == "train" and stems[stem] == 1 and suffix_of(file.path) in TABLES
    if (rank and not names.owner_words(stem)) or rank > names.LABEL or has_twin or is_training_table:
        return "labels"
    if (
        rank
        and (role_of([stem]) == "train" or words_of(stem)[0] == "y")
        and not names.may_be_prediction(stem)
    ):
        return "labels"
    if words <= _ID_WORDS | _FOLD_WORDS and (words & _FOLD_WORDS or (words and "cv" in words_of(stem))):
        return "folds"
    return "ids" if words and words <= _ID_WORDS else None


def may_hold_a_model(file: InputFile, models: Collection[InputFile]) -> bool:
    """Whether a file that cannot be read is named as the models' files are, so that to skip it loses one."""
    stem, suffix = file.parts[-1], suffix_of(file.path)
    if names.is_blend(stem) or any(other.parts == file.parts for other in models):
        return False
    if suffix not in _LOOSE and says_predictions(file):
        return True
    is_named_alike = role_of([stem]) in {role_of(other.parts[-1:]) for other in models} or not models
    is_same_format = suffix in {suffix_of(other.path) for other in models}
    is_other = not _OTHER_WORDS.isdisjoint(words_of(stem)) and not (is_same_format and suffix in _DATA)
    return is_named_alike and not is_other and (suffix not in _LOOSE or is_same_format or not models)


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


def nearest(file: FileSample, companions: Sequence[FileSample]) -> FileSample | None:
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
        chosen = [nearest(file, usable) for file in files]
        if kind == "ids" or len({id(one) for one in chosen if one}) > 1:
            files = [
                replace(file, beside={**file.beside, kind: one}) if one else file
                for file, one in zip(files, chosen, strict=True)
            ]
    return list(files)
