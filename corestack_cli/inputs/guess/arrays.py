"""A file of arrays as a table: which are names, which are test rows, and which axis is which."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core import limits
from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.core.scales import distributions_in, is_distribution
from corestack_cli.formats.array_files import unread_error
from corestack_cli.formats.table import Column, FileTable, unnamed
from corestack_cli.inputs import names
from corestack_cli.inputs.columns import indexed
from corestack_cli.inputs.discover import InputFile
from corestack_cli.inputs.guess.sample import FileSample, sample_file, values_at
from corestack_cli.inputs.naming import Side, role_of
from corestack_cli.inputs.open_files import OpenFiles
from corestack_cli.inputs.plan import Names
from corestack_cli.inputs.refusal import AdvisedError
from corestack_cli.inputs.sampling import spread_rows

_CLASS_KEYS = ("class", "classes", "class_names", "classnames", "class_labels", "label_names", "target_names")
_MODEL_KEYS = ("model", "models", "model_names")
_MODEL_AXES = (*_MODEL_KEYS, "member", "learner")
_LAYER = re.compile(r"\.(weight|bias)")
"""In the keys of a trained model."""
_ALL = slice(None)
_FEWEST_ROWS_OF_A_MODEL = 50


@dataclass(frozen=True)
class KnownSizes:
    """What the other files say of the lengths of an array's axes."""

    rows: Collection[int] = ()
    labels: int = 0
    """How many labels each row has, for multilabel."""


def sample_arrays(
    file: InputFile, table: FileTable, files: OpenFiles, side: Side, known: KnownSizes
) -> FileSample:
    arrays = _usable(table, side)
    classes, models = (_take_names(arrays, keys) for keys in (_CLASS_KEYS, _MODEL_KEYS))
    arrays = _of_side(arrays, side, known.rows)
    labels = [array for name, array in arrays.items() if names.label_rank(name)]
    known = replace(known, rows={*known.rows, *(array.shape[0] for array in labels if len(array.shape) < 3)})

    parts: list[str] = []
    planes: dict[str, str] = {}
    for name, array in arrays.items():
        own = [name] if array in labels or array.numbers is None else _parts(array, table, models, known)
        parts += own
        if len(own) > 1 and _are_models(own, table, files):
            is_listed = models is not None and len(models) == len(own)
            called = models if models and is_listed else [unnamed(at) for at in range(len(own))]
            planes |= zip(own, called, strict=True)
    columns = [files.column(table, name) for name in parts]
    sample = sample_file(file, table, _of_one_length(columns, known.rows, table.path), files)
    return replace(sample, classes=classes, planes=planes)


def sample_label_arrays(
    file: InputFile, table: FileTable, files: OpenFiles, side: Side, stated: Names
) -> FileSample:
    """The arrays that are as long as the likeliest labels of this side."""

    def unlikeliness(array: Column) -> tuple[bool, bool, bool, int]:
        rank, is_test = names.label_rank(array.name), role_of([array.name]) == "test"
        return array.name not in stated, not rank, is_test != (side == "test"), -rank

    arrays = sorted((array for array in table.columns.values() if all(array.shape)), key=unlikeliness)
    if not arrays:
        raise InputError(f"{table.path} holds no values.")
    is_test = role_of([arrays[0].name]) == "test"
    alike = [
        a for a in arrays if a.shape[0] == arrays[0].shape[0] and (role_of([a.name]) == "test") == is_test
    ]
    return sample_file(file, table, alike, files)


def _usable(table: FileTable, side: Side) -> dict[str, Column]:
    """The arrays that could say something of each row. One that was not read matters only if it is missed."""
    unread = [key for key in table.unread if side == "oof" or not names.label_rank(key)]
    for has_role in (names.is_prediction, names.label_rank, names.is_id):
        if not any(map(has_role, table.columns)) and (key := next(filter(has_role, unread), None)):
            raise unread_error(table, key)
    arrays = {
        name: array
        for name, array in table.columns.items()
        if all(array.shape)
        and (array.numbers is not None or math.prod(array.shape[1:]) == 1)
        and not _LAYER.search(name)
    }
    if not arrays:
        raise InputError(f"{table.path} holds no real numbers that could be predictions.")
    return arrays


def _take_names(arrays: dict[str, Column], keys: Collection[str]) -> Names | None:
    """Removes the array that names the places along another's axis."""
    sizes = {2} | {size for array in arrays.values() if len(array.shape) > 1 for size in array.shape}
    for name, array in arrays.items():
        if (
            names.spelt(name) in keys
            and array.shape[1:] == ()
            and array.shape[0] in sizes
            and len(arrays) > 1
        ):
            coded = array.cells().coded()
            if len(coded.values) == array.shape[0]:
                del arrays[name]
                return tuple(coded.texts())
    return None


def _of_side(arrays: Mapping[str, Column], side: Side, rows: Collection[int]) -> dict[str, Column]:
    """Where a file has both OOF and test arrays, those of one side. A plain `y` is of the OOF rows."""
    roles = {name: role_of(name.split("/")) for name in arrays}
    predictions = [n for n, a in arrays.items() if _holds_fractions(a) and not names.label_rank(n)]
    held_out = {arrays[name].shape[0] for name in predictions if roles[name] == "oof"}
    if not any(roles[name] == "test" for name in predictions):
        # Beside the OOF rows, one array of another length is of the test rows.
        lengths = held_out or (set(rows) if side == "oof" else {arrays[n].shape[0] for n in predictions[:1]})
        odd = [name for name in predictions if arrays[name].shape[0] not in lengths]
        if len(predictions) == 2 and len(odd) == 1 and "score" not in odd[0].lower():
            roles[odd[0]] = "test"
    sides = {roles[name] for name in predictions}
    if side == "oof":
        unwanted = {"test"} if sides - {"test"} else set()
        unwanted |= {"train"} if any(roles[n] == "oof" and names.label_rank(n) for n in arrays) else set()
    else:
        has_test_labels = any(roles[name] == "test" and names.label_rank(name) for name in arrays)
        is_mixed = ("test" in sides and len(sides) > 1) or has_test_labels
        unwanted = {"oof", "train"} if "test" in sides else set()
        roles |= {n: "oof" for n in arrays if is_mixed and roles[n] == "plain" and names.label_rank(n)}
        roles |= {n: "oof" for n in predictions if len(predictions) == 2 and is_mixed and roles[n] != "test"}
    return {name: array for name, array in arrays.items() if roles[name] not in unwanted}


def _holds_fractions(array: Column) -> bool:
    return array.numbers is not None and array.numbers.dtype.kind == "f" and array.shape != (1,)


def _parts(array: Column, table: FileTable, models: Names | None, known: KnownSizes) -> list[str]:
    """The names of the columns that one array of numbers stands for."""
    name, shape = array.name, array.shape
    if len(shape) > 3:
        if len(table.columns) > 1 and not names.is_prediction(name):
            return []
        raise AdvisedError(
            f"{table.path} has the shape {shape}. Predictions are (row, class) or (model, row, class).",
            task="For images, give --task segmentation.",
        )
    if len(shape) == 3 and shape[0] == known.labels and shape[2] == 2 and models is None:
        # scikit-learn's list of (absent, present) for each label.
        return [indexed(name, _ALL, _ALL, 1) + ".T"]
    if (axis := _model_axis(array, models, known.rows)) is not None:
        limits.at_most(shape[axis], limits.MODELS, "models", table.path)
        return [indexed(name, *[_ALL] * axis, at) for at in range(shape[axis])]
    if len(shape) == 2 and len(table.columns) == 1 and _holds_fractions(array):
        spans = _spans(_look(array))
        return [indexed(name, _ALL, span) for span in spans] if spans else [name]
    return [name]


def _model_axis(array: Column, models: Names | None, rows: Collection[int]) -> int | None:
    shape = array.shape
    if named := [axis for axis, name in enumerate(array.axes) if name.lower() in _MODEL_AXES]:
        return named[0]
    if len(shape) < 3:
        is_transposed = len(shape) == 2 and shape[1] in rows and shape[0] not in rows
        is_listed = len(shape) == 2 and models is not None and len(models) == shape[0] != shape[1]
        return 0 if is_transposed or is_listed else None
    if (models is not None and shape[0] == len(models)) or shape[1] in rows:
        return 0
    if shape[0] not in rows and shape[0] <= shape[1]:
        return 0
    if 1 in shape[1:]:
        return None
    look = _look(array).reshape(-1, *shape[1:])
    return 2 if is_distribution(look[:, :, 0]) and not is_distribution(look[:, 0]) else 1


def _look(array: Column) -> Array:
    rows = spread_rows(array.shape[0], int(np.prod(array.shape[1:])))
    return values_at(array, rows).reshape(len(rows), -1)


@np.errstate(invalid="ignore")
def _spans(look: Array) -> list[slice]:
    """Where a matrix is several models' probabilities side by side, or one's beside ids or labels."""
    width = look.shape[1]
    if width >= 4 and (count := distributions_in(look)) > 1:
        return [slice(start, start + width // count) for start in range(0, width, width // count)]
    for edge, rest in ((slice(0, 1), slice(1, width)), (slice(width - 1, width), slice(0, width - 1))):
        column = look[:, edge]
        # A masked logit is whole too, but negative.
        is_whole = width > 1 and (column == column.round()).all() and column.min() >= 0 and np.ptp(column) > 0
        is_score = width == 2 and (look[:, rest] % 1 > 0).mean() > 0.5
        if is_whole and (is_score or is_distribution(look[:, rest])) and not is_distribution(look):
            return [edge, rest]
    return []


def _are_models(parts: list[str], table: FileTable, files: OpenFiles) -> bool:
    """And not labels beside predictions."""
    if len(parts) > 2:
        return True
    one, other = (_look(files.column(table, name)) for name in parts)
    with np.errstate(invalid="ignore"):
        return one.shape == other.shape and (one % 1 > 0).any() == (other % 1 > 0).any()


def _of_one_length(columns: list[Column], rows: Collection[int], path: str) -> list[Column]:
    """Less the settings and scores that were saved with them."""
    fractions = [column for column in columns if _holds_fractions(column)]
    likely = [column for column in fractions if names.is_prediction(column.name)] or fractions or columns
    if not likely:
        raise InputError(f"{path} holds no array with a row of predictions for each item.")
    lengths = Counter(column.shape[0] for column in likely)
    count = max(lengths, key=lambda length: (length in rows, length > 1, lengths[length], length))
    kept = [column for column in columns if column.shape[0] == count]
    for column in likely:
        is_like_a_model = column.shape[1:] == likely[0].shape[1:] and role_of([column.name]) == "plain"
        if is_like_a_model and _FEWEST_ROWS_OF_A_MODEL < count < 2 * column.shape[0] and column not in kept:
            raise InputError(
                f"{path}: {column.name!r} has {column.shape[0]:,} rows, but the rest have {count:,}."
            )
    return kept
