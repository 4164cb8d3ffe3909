"""What the names of a folder's files suggest, before their contents are looked at."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from corestack_cli.inputs import names
from corestack_cli.inputs.discover import InputFile, find_files, suffix_of
from corestack_cli.inputs.guess.sample import Kind
from corestack_cli.inputs.naming import (
    STRONG_PREDICTION_WORDS,
    role_of,
    without_fold,
    words_of,
)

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
