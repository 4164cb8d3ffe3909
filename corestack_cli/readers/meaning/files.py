"""Which files hold predictions, which hold labels, folds or ids, and which are something else."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from corestack_cli.core.errors import InputError
from corestack_cli.readers.decode.formats import decode
from corestack_cli.readers.decode.lazy import Scratch
from corestack_cli.readers.decode.table import HEAD_ROWS, Arrays, Table
from corestack_cli.readers.discover import Found, find_files, is_zarr, suffix_of
from corestack_cli.readers.meaning import vocabulary
from corestack_cli.readers.meaning.arrays import unpack
from corestack_cli.readers.meaning.roles import Hints, Roles, assign_roles, find_columns, side_by_side
from corestack_cli.readers.meaning.sources import ModelSource, Sources
from corestack_cli.readers.naming import (
    PREDICTION_WORDS,
    Side,
    files_of_side,
    fold_of,
    role_of,
    without_fold,
    words_of,
)
from corestack_cli.readers.scales import is_distribution
from corestack_cli.readers.wording import listing

_DATA = {".csv", ".tsv", ".tab", ".parquet", ".pq", ".feather", ".arrow", ".npy", ".npz", ".safetensors"}
_DATA |= {".zarr", ".zip", ".gz", ".bz2", ".xz", ".zst", ".jsonl", ".ndjson", ".xlsx", ".xls", ".rds", ".mat"}
_OBJECTS = {".pt", ".pth", ".pkl", ".pickle", ".joblib", ".h5", ".hdf5", ".safetensors"}
"""May hold predictions, or a trained model."""
_LOOSE = {".txt", ".dat", ".json"}
"""May hold predictions, or anything at all."""
_TRAINED = {"model", "checkpoint", "ckpt", "weights", "state", "scaler", "encoder", "vectorizer", "tokenizer"}
_TRAINED |= {"pipeline", "study", "optimizer", "params", "config", "best", "last", "epoch", "learner"}
_SUMMARIES = {"leaderboard", "metrics", "importance", "importances", "history", "params", "config", "costs"}
_SUMMARIES |= {"confusion", "readme", "requirements", "features", "embeddings", "classes", "thresholds"}
_SIDE_WORDS = {"train", "oof", "val", "valid", "validation", "test", "all", "cv", "id", "ids", "index", "idx"}
_FOLD_WORDS = {"fold", "folds", "kfold", "kfolds", "split", "splits", "assignment", "assignments"}


@dataclass(frozen=True)
class Input:
    """A file, and what is known of it before it is opened."""

    file: Found
    name: str = ""
    source: ModelSource | None = None

    @property
    def fold(self) -> int | None:
        return fold_of(self.file)


@dataclass(frozen=True)
class Opened:
    input: Input
    table: Table
    roles: Roles
    classes: tuple[str, ...] | None = None
    """Of an array's columns, if the file lists them."""
    stacked: bool = False
    """Whether its models are the planes of one array."""

    @property
    def path(self) -> str:
        return self.table.path


@dataclass(frozen=True)
class Folder:
    """The files that a user named, sorted by their names alone."""

    predictions: list[Found]
    companions: dict[Found, str]
    """Files named as if they held a `label`, a `fold` or an `id` for each row."""
    skipped: dict[Found, str] = field(default_factory=dict)
    """With the reason."""


def sort_files(sources: Sequence[str], side: Side, apart: Collection[str | None]) -> Folder:
    """`apart` are files that the user gave in another capacity, such as the labels."""
    given = {Path(path).resolve() for path in apart if path}
    found = [file for file in find_files(sources) if Path(file.path).resolve() not in given]
    skipped = {file: why for file in found if not file.named and (why := _why_not_data(file, found))}
    rest = [file for file in found if file not in skipped]
    kinds = {file: kind for file in rest if (kind := _companion_kind(file, rest))}
    candidates = [file for file in rest if file not in kinds]
    predictions = files_of_side(candidates, side)
    other_side = "test predictions" if side == "oof" else "not test predictions"
    skipped |= dict.fromkeys(set(candidates) - set(predictions), other_side)
    companions = _of_side(kinds, side, split=len(predictions) < len(candidates))
    skipped |= {file: f"{kinds[file]}s of other rows" for file in kinds if file not in companions}
    return Folder(predictions, companions, skipped)


def listed_inputs(sources: Sources) -> list[Input]:
    files = {file.path: file for file in find_files(sources.files)}
    return [
        Input(files.get(file.path, file), name, source)
        for name, source in sources.models.items()
        for file in find_files(source.files)
    ]


def open_input(
    given: Input, table: Table, side: Side, hints: Hints, rows: Collection[int], scratch: Scratch
) -> Opened:
    unpacked = unpack(table, side, rows, scratch)
    if given.source is not None and given.source.columns:
        if missing := [name for name in given.source.columns if not find_columns(unpacked.table, [name])]:
            raise InputError(
                f"{table.path} has no column {listing(missing)}. It has {listing(unpacked.table.columns)}."
            )
        hints = replace(hints, predictions=given.source.columns)
    elif unpacked.stacked and not find_columns(unpacked.table, hints.predictions):
        hints = replace(hints, predictions=unpacked.stacked)
    return Opened(
        given, unpacked.table, assign_roles(unpacked.table, hints), unpacked.classes, bool(unpacked.stacked)
    )


def open_companion(file: Found, kind: str, side: Side, hints: Hints, scratch: Scratch) -> Opened:
    """A file of labels, folds or ids. Its only column is what its name says, whatever the column's name."""
    table = decode(file.path, scratch)
    if isinstance(table, Arrays):
        table = _facts_only(table, side, hints)
    roles = assign_roles(table, hints, labels_only=True)
    only = next(iter(table.columns)) if len(table.columns) == 1 else None
    spare = only or (roles.spare[0] if len(roles.spare) == 1 else None)
    if only is not None:
        roles = Roles()
    if kind == "id" and not roles.ids and spare:
        roles = replace(roles, ids=(spare,))
    elif kind == "fold" and roles.fold is None:
        roles = replace(roles, fold=spare)
    elif kind == "label" and not roles.labels and spare and (only or not hints.labels):
        roles = replace(roles, labels=(spare,))
    return Opened(Input(file), table, roles)


def is_summary(opened: Opened, others: Sequence[Opened]) -> bool:
    """Whether it is a short table about the models, such as a leaderboard, and not one of them."""
    table = opened.table
    if not table.named or opened.input.fold is not None or opened.input.source or len(others) < 2:
        return False
    words = {word for name in opened.roles.predictions for word in words_of(name)}
    rows = _head_length(opened)
    longer = [other for other in others if _head_length(other) > 2 * rows]
    alike = any(set(other.roles.predictions) == set(opened.roles.predictions) for other in longer)
    predicts = words & PREDICTION_WORDS - {"score", "scores", "oof"} or _is_distribution(opened)
    return rows < HEAD_ROWS // 2 and bool(longer) and not alike and not predicts


def may_be_anything(file: Found) -> bool:
    """Whether a failure to read it only shows that it holds no predictions."""
    return not file.named and suffix_of(file.path) in _LOOSE and role_of(file.parts[-1:]) == "plain"


def _is_distribution(opened: Opened) -> bool:
    names = opened.roles.predictions
    numeric = names and all(opened.table.columns[name].numeric for name in names)
    return bool(numeric) and is_distribution(side_by_side(opened.table, names))


def _head_length(opened: Opened) -> int:
    column = next(iter(opened.table.columns.values()))
    return column.rows or len(column.head)


def _why_not_data(file: Found, found: Sequence[Found]) -> str | None:
    suffix, words = suffix_of(file.path), set(words_of(file.parts[-1]))
    says_so = bool(words & (PREDICTION_WORDS - {"score", "scores"}))
    if suffix not in _DATA | _OBJECTS | _LOOSE and not is_zarr(Path(file.path)):
        return "not a format of predictions"
    if {"sample", "submission"} <= words:
        return "a template"
    if (
        (words & _SUMMARIES and not says_so and len(words - _SUMMARIES) < 2)
        or words == {"x", "train"}
        or words == {"x", "test"}
    ):
        return "not predictions, by its name"
    if suffix in _OBJECTS | {".json"} and not says_so:
        beside = [
            o for o in found if o.parts[:-1] == file.parts[:-1] and suffix_of(o.path) in _DATA - _OBJECTS
        ]
        if (
            beside
            and (
                suffix == ".json" or words & _TRAINED or any(role_of(o.parts[-1:]) != "plain" for o in beside)
            )
            and role_of(file.parts[-1:]) == "plain"
            and not vocabulary.label_rank(file.parts[-1])
        ):
            return "a trained model or its settings, by its name"
    return None


def _companion_kind(file: Found, files: Sequence[Found]) -> str | None:
    stem = without_fold(file.parts[-1])
    words = set(words_of(stem))
    if vocabulary.label_rank(stem) or (vocabulary.mentions_label(stem) and _has_twin(file, files)):
        return "label"
    if words <= _SIDE_WORDS | _FOLD_WORDS and (words & _FOLD_WORDS or {"cv", "id"} <= words):
        return "fold"
    if words <= _SIDE_WORDS and words & {"id", "ids", "index", "idx"}:
        return "id"
    lone_table = words == {"train"} and Counter(other.parts[-1] for other in files)[file.parts[-1]] == 1
    return (
        "label"
        if lone_table and len(files) > 1 and suffix_of(file.path) in (".csv", ".tsv", ".parquet")
        else None
    )


def _has_twin(file: Found, files: Sequence[Found]) -> bool:
    """As `lgb_labels.npy` has in `lgb_logits.npy`."""
    own = vocabulary.owner_words(file.parts[-1])
    return any(
        other.parts[:-1] == file.parts[:-1]
        and vocabulary.owner_words(other.parts[-1]) == own
        and not vocabulary.mentions_label(other.parts[-1])
        for other in files
    )


def _of_side(kinds: dict[Found, str], side: Side, split: bool) -> dict[Found, str]:
    """`split` says that the predictions are of both sides, so that a plain `y` is of the OOF rows."""
    kept = {}
    for kind in set(kinds.values()):
        files = [file for file in kinds if kinds[file] == kind]
        roles = {file: role_of(file.parts[-1:]) for file in files}
        own = files_of_side(files, side)
        if side == "test":
            tests = [file for file in own if role_of(file.parts[-3:]) == "test"]
            own = tests or [file for file in own if not split and roles[file] not in ("oof", "train")]
        elif split:
            own = [file for file in own if roles[file] != "test"]
        kept |= dict.fromkeys(own, kind)
    return dict(sorted(kept.items(), key=lambda item: item[0].path))


def _facts_only(table: Arrays, side: Side, hints: Hints) -> Arrays:
    """The arrays as long as the labels are, where a file also holds others."""
    named = find_columns(table, [*hints.labels, hints.fold])
    ranked = sorted(
        table.arrays,
        key=lambda n: (
            vocabulary.label_rank(n) == 0,
            (role_of([n]) == "test") != (side == "test"),
            -vocabulary.label_rank(n),
        ),
    )
    if not ranked or not all(table.arrays[(*named, *ranked)[0]].shape):
        raise InputError(f"{table.path} holds no values.")
    rows = table.arrays[(*named, *ranked)[0]].shape[0]
    return replace(
        table, arrays={name: table.arrays[name] for name in ranked if table.arrays[name].shape[0] == rows}
    )
