"""Sorting files by their names: predictions, the labels, folds or ids beside them, and all the rest."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from corestack_cli.core.errors import InputError
from corestack_cli.inputs.auxiliary.sources_file import SourcesFile
from corestack_cli.inputs.decode.table import Arrays, FileTable
from corestack_cli.inputs.discover import InputFile, find_files, suffix_of
from corestack_cli.inputs.meaning import vocabulary
from corestack_cli.inputs.meaning.opened import Input
from corestack_cli.inputs.naming import (
    STRONG_PREDICTION_WORDS,
    Side,
    files_of_side,
    fold_of,
    model_names,
    role_of,
    without_fold,
    words_of,
)

Kind = Literal["label", "fold", "id"]
"""What a companion holds: a file with no predictions, but something about each row."""

_TABLES = {".csv", ".tsv", ".tab", ".parquet", ".pq", ".feather", ".arrow", ".jsonl", ".ndjson"}
_TABLES |= {".ipc", ".arrows", ".ftr"}
_DATA = _TABLES | {".npy", ".npz", ".zarr", ".zip", ".gz", ".bz2", ".xz", ".zst"}
_DATA |= {".xlsx", ".xls", ".rds", ".mat"}
_OBJECTS = {".pt", ".pth", ".pkl", ".pickle", ".joblib", ".h5", ".hdf5", ".safetensors", ".json"}
"""May hold predictions, or a trained model or its settings."""
_LOOSE = {".txt", ".dat", ".json"}
"""May hold predictions, or anything at all."""
_TRAINED = {"model", "checkpoint", "ckpt", "weights", "state", "scaler", "encoder", "vectorizer", "tokenizer"}
_TRAINED |= {"pipeline", "study", "optimizer", "best", "last", "epoch", "learner"}
_SUMMARIES = {"leaderboard", "importance", "importances", "confusion"}
_NOTES = {"log", "logs", "result", "results", "score", "scores", "summary", "report"}
_OTHER_DATA = {"x", "features", "embeddings", "classes", "thresholds", "costs", "readme", "requirements"}
_OTHER_DATA |= {"metrics", "history", "params", "config"}
"""Unless the name says more: `xgb_best_params` is a model."""
_SIDE_WORDS = {"train", "oof", "val", "valid", "validation", "test", "all", "cv"}
_ID_WORDS = {"id", "ids", "index", "idx", "indices", "filenames"}
_FOLD_WORDS = {"fold", "folds", "kfold", "kfolds", "split", "splits", "assignment", "assignments"}


@dataclass(frozen=True)
class Sorted:
    predictions: Sequence[InputFile] = ()
    companions: Mapping[InputFile, Kind] = field(default_factory=dict)
    skipped: dict[InputFile, str] = field(default_factory=dict)
    """With the reason."""
    label_faults: list[str] = field(default_factory=list)
    """Why any file that is named like labels could not be read."""


def sort_files(
    sources: Sequence[str], side: Side, apart: Collection[str | None], decode: Callable[[str], FileTable]
) -> Sorted:
    """`apart` are files that the user gave in another capacity, such as the labels."""
    given = {Path(path).resolve() for path in apart if path}
    found = [file for file in find_files(sources) if Path(file.path).resolve() not in given]
    folders: dict[tuple[str, ...], list[InputFile]] = {}
    for file in found:
        folders.setdefault(file.parts[:-1], []).append(file)
    reasons = ((file, _why_not_data(file, folders[file.parts[:-1]])) for file in found if not file.named)
    skipped = {file: why for file, why in reasons if why}
    rest = [file for file in found if file not in skipped]
    stems = Counter(file.parts[-1] for file in rest)
    named = {file: _companion_kind(file, folders[file.parts[:-1]], stems) for file in rest}
    among_models = any(not kind and role_of(file.parts[-1:]) != "test" for file, kind in named.items())
    kinds = {
        file: kind
        for file, kind in named.items()
        if kind and not _holds_predictions(file, kind, among_models, decode)
    }
    candidates = [file for file in rest if file not in kinds]
    predictions = files_of_side(candidates, side)
    other_side = "not out-of-fold, by name" if side == "oof" else "not of the test rows, by name"
    skipped |= dict.fromkeys(sorted(set(candidates) - set(predictions), key=lambda f: f.path), other_side)
    companions = _of_side(kinds, side, both_sides=len(predictions) < len(candidates))
    skipped |= {file: f"{kind}s of other rows" for file, kind in kinds.items() if file not in companions}
    return Sorted(predictions, companions, skipped)


def named_inputs(files: Sequence[InputFile], names: Sequence[str] | None = None) -> list[Input]:
    return list(map(Input, files, names or model_names(files), map(fold_of, files)))


def listed_inputs(sources: SourcesFile) -> list[Input]:
    together = {file.path: file for file in find_files(sources.files)}
    inputs = []
    for name, source in sources.models.items():
        files = [together.get(file.path, file) for path in source.files for file in find_files([path])]
        inputs += [Input(file, name, at if len(files) > 1 else None, source) for at, file in enumerate(files)]
    return inputs


def is_table(file: InputFile) -> bool:
    return suffix_of(file.path) in _TABLES


def is_template(file: InputFile) -> bool:
    return {"sample", "submission"} <= set(words_of(file.parts[-1]))


def may_be_anything(file: InputFile) -> bool:
    """Whether a failure to read it only shows that it holds no predictions."""
    stem = file.parts[-1]
    is_unmarked = role_of([stem]) == "plain" or not _NOTES.isdisjoint(words_of(stem))
    return not file.named and suffix_of(file.path) in _LOOSE and is_unmarked


def _why_not_data(file: InputFile, siblings: Sequence[InputFile]) -> str | None:
    suffix, stem = suffix_of(file.path), file.parts[-1]
    words = set(words_of(without_fold(stem)))
    if suffix not in _DATA | _OBJECTS | _LOOSE and not Path(file.path).is_dir():
        return "not a format of predictions"
    if is_template(file):
        return "a template"
    if words & STRONG_PREDICTION_WORDS:
        return None
    # A lone `x` may be a model, but `X_train` holds features.
    if words & _SUMMARIES or (words & _OTHER_DATA and words <= _OTHER_DATA | _SIDE_WORDS and words != {"x"}):
        return "not predictions, by name"
    if suffix not in _OBJECTS or role_of([stem]) != "plain" or vocabulary.label_rank(stem):
        return None
    data = [sibling for sibling in siblings if suffix_of(sibling.path) in _DATA]
    marked = any(role_of(sibling.parts[-1:]) != "plain" for sibling in siblings)
    if marked or (data and (suffix == ".json" or words & _TRAINED)):
        return "a trained model or its settings, by name"
    return None


def _companion_kind(file: InputFile, siblings: Sequence[InputFile], stems: Counter[str]) -> Kind | None:
    stem = without_fold(file.parts[-1])
    words = set(words_of(stem)) - _SIDE_WORDS
    if vocabulary.label_rank(stem) or (vocabulary.mentions_label(stem) and _has_twin(file, siblings)):
        return "label"
    if words <= _ID_WORDS | _FOLD_WORDS and (words & _FOLD_WORDS or (words and "cv" in words_of(stem))):
        return "fold"
    if words and words <= _ID_WORDS:
        return "id"
    is_training_set = stem.lower() == "train" and stems[stem] == 1 < stems.total()
    return "label" if is_training_set and is_table(file) else None


def _has_twin(file: InputFile, siblings: Sequence[InputFile]) -> bool:
    """As `lgb_labels.npy` has in `lgb_logits.npy`. `label_smoothing.npy` has none."""
    owner = vocabulary.owner_words(file.parts[-1])
    stems = (sibling.parts[-1] for sibling in siblings if not vocabulary.mentions_label(sibling.parts[-1]))
    return owner in map(vocabulary.owner_words, stems)


def _holds_predictions(
    file: InputFile, kind: Kind, among_models: bool, decode: Callable[[str], FileTable]
) -> bool:
    """As `oof_all_folds.csv` does, for all that its name suggests."""
    try:
        columns = decode(file.path).columns.values()
    except InputError:
        return False
    fractional = [column for column in columns if not column.discrete]
    if kind != "label" and fractional and not any(vocabulary.is_fold(column.name) for column in columns):
        return True
    if file.parts[-1].lower() == "train" and among_models:
        return any(vocabulary.is_surely_prediction(column.name) for column in fractional)
    return any(set(words_of(column.name)) & STRONG_PREDICTION_WORDS for column in fractional)


def _of_side(kinds: Mapping[InputFile, Kind], side: Side, both_sides: bool) -> dict[InputFile, Kind]:
    """Where there are predictions of `both_sides`, a plain `y` is of the OOF rows."""
    kept: set[InputFile] = set()
    for kind in set(kinds.values()):
        files = files_of_side([file for file in kinds if kinds[file] == kind], side)
        if side == "oof":
            kept.update(file for file in files if not both_sides or role_of(file.parts[-1:]) != "test")
            continue
        tests = [file for file in files if role_of(file.typed_parts) == "test"]
        kept.update(tests or (f for f in files if not both_sides and role_of(f.parts[-1:]) == "plain"))
    return {file: kind for file, kind in kinds.items() if file in kept}


def why_not_predictions(table: FileTable) -> str | None:
    """What a training run leaves beside its predictions, told by the content whatever the name."""
    if isinstance(table, Arrays):
        names = list(table.arrays)
        why, is_other = "a trained model", {"weight", "bias"} <= {re.split(r"[./]", n)[-1] for n in names}
        names = [name for name in names if "." not in name]  # A layer may be called `predict`.
    else:
        names = list(table.columns)
        counts_steps = any(name.lower() in ("epoch", "step") for name in names)
        why, is_other = "a training log", counts_steps and any("loss" in name.lower() for name in names)
    is_of_rows = (vocabulary.is_surely_prediction(name) or vocabulary.label_rank(name) for name in names)
    return why if is_other and not any(is_of_rows) else None
