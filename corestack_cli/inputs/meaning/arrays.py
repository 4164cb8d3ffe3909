"""Making a table of a file of arrays: which are names, which are test rows, and which axis is the model."""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from operator import itemgetter, methodcaller

import numpy as np

from corestack_cli.core import limits
from corestack_cli.core.errors import InputError
from corestack_cli.core.scales import distributions_in, is_distribution
from corestack_cli.formats.lazy import LazyArray, Scratch, mapped, plane, reshaped, split_columns
from corestack_cli.inputs.decode.cells import ArrayCells
from corestack_cli.inputs.decode.table import Arrays, FileTable, unnamed
from corestack_cli.inputs.meaning import vocabulary
from corestack_cli.inputs.naming import Side, role_of
from corestack_cli.storage.store import is_store

_CLASS_KEYS = ("class", "classes", "class_names", "classnames", "class_labels", "label_names", "target_names")
_MODEL_KEYS = ("model", "models", "model_names")
_GLANCE = 50


@dataclass(frozen=True)
class Unpacked:
    table: FileTable
    classes: tuple[str, ...] | None = None
    stacked: tuple[str, ...] = ()
    """The columns that were the planes of one array."""


def unpack(table: FileTable, side: Side, rows: Collection[int], scratch: Scratch) -> Unpacked:
    """Leave only arrays with the same rows along their first axis. `rows` are the likely counts of rows."""
    if not isinstance(table, Arrays):
        return Unpacked(table)
    arrays = {name: array for name, array in table.arrays.items() if all(array.shape)}
    if not arrays:
        raise InputError(f"{table.path} holds no values.")
    sizes = {size for array in arrays.values() if len(array.shape) > 1 for size in array.shape}
    classes, models = (_take_names(arrays, keys, sizes) for keys in (_CLASS_KEYS, _MODEL_KEYS))
    if classes and "labels" in arrays and _holds_indices(arrays["labels"], table.path):
        arrays["labels"] = mapped(arrays["labels"], np.array([*classes, ""]).take)
    arrays = _of_side(arrays, side)
    rows = {*rows, *(a.shape[0] for n, a in arrays.items() if len(a.shape) == 1 and vocabulary.label_rank(n))}
    axes = {name: _model_axis(a, table.axes.get(name, ()), models, rows) for name, a in arrays.items()}
    stacks = {name: at for name, at in axes.items() if at is not None and not vocabulary.label_rank(name)}
    if not stacks and len(arrays) == 1 and (split := _split_rows(*arrays.values())) is not None:
        arrays, stacks = dict.fromkeys(arrays, split), dict.fromkeys(arrays, 1)
    elif not stacks and not table.named and len(arrays) == 1:
        arrays = _with_edge_apart(*arrays.values()) or arrays
    planes: dict[str, LazyArray] = {}
    if stacks:
        name = max(stacks, key=vocabulary.is_prediction)
        planes = _planes(arrays[name], stacks[name], models, table.path, scratch)
    arrays = {name: array for name, array in arrays.items() if name not in stacks} | planes
    lengths = Counter(array.shape[0] for array in (planes or _likely_predictions(arrays)).values())
    count = max(lengths, key=lambda length: (length in rows, length > 1, lengths[length], length))
    for name, array in arrays.items():
        if array.shape[0] != count and _is_cut_short(name, array, table):
            raise InputError(
                f"{table.path}: {name!r} has {array.shape[0]:,} rows, but the rest have {count:,}."
            )
    kept = {name: array for name, array in arrays.items() if array.shape[0] == count}
    return Unpacked(Arrays(table.path, kept, table.named), classes, tuple(planes))


def _holds_indices(labels: LazyArray, path: str) -> bool:
    """The labels of a pool that corestack wrote count its classes, whatever those are called."""
    return len(labels.shape) == 1 and labels.dtype.kind == "i" and is_store(path)


def _split_rows(array: LazyArray) -> LazyArray | None:
    """`(row, model, class)`, if the array is several models' probabilities side by side."""
    is_wide = len(array.shape) == 2 and array.shape[1] >= 4 and array.dtype.kind == "f"
    count = distributions_in(array[:_GLANCE]) if is_wide else 1
    return reshaped(array, (count, array.shape[1] // count)) if count > 1 else None


@np.errstate(invalid="ignore")
def _with_edge_apart(array: LazyArray) -> dict[str, LazyArray]:
    """A column of ids or labels, and the probabilities that it was stacked beside, if the array is that."""
    if len(array.shape) != 2 or array.shape[1] < 2 or array.dtype.kind != "f":
        return {}
    head = array[:_GLANCE]
    for edge, rest in ((slice(1), slice(1, None)), (slice(-1, None), slice(-1))):
        # A masked logit is whole too, but negative.
        column = head[:, edge]
        is_whole = (column == column.round()).all() and column.min() >= 0 and column.any()
        is_score = head.shape[1] == 2 and len(np.unique(column)) > 1 and (head[:, rest] % 1 > 0).mean() > 0.5
        if is_whole and (is_score or is_distribution(head[:, rest])) and not is_distribution(head):
            return {
                unnamed(at): mapped(array, itemgetter(np.s_[:, own])) for at, own in enumerate((edge, rest))
            }
    return {}


def _is_cut_short(name: str, array: LazyArray, table: Arrays) -> bool:
    """Whether an array of another length is a fault, and not just something else that was saved."""
    kind = array.shape[1:], array.dtype
    twins = [other.shape[0] for other in table.arrays.values() if (other.shape[1:], other.dtype) == kind]
    is_one_of_several = array.dtype.kind == "f" and len(twins) > 1 and role_of([name]) == "plain"
    return is_one_of_several and 2 * array.shape[0] > max(twins) > _GLANCE


def _take_names(
    arrays: dict[str, LazyArray], keys: Collection[str], sizes: Collection[int]
) -> tuple[str, ...] | None:
    for name, array in arrays.items():
        if vocabulary.spelt(name) in keys and len(array.shape) == 1 and array.shape[0] <= limits.CLASSES:
            coded = ArrayCells.of(array[:]).coded()
            distinct = len(coded.values) == array.shape[0]
            if distinct and len(arrays) > 1 and (array.shape[0] in sizes or array.shape[0] == 2):
                del arrays[name]
                return tuple(coded.texts())
    return None


def _of_side(arrays: dict[str, LazyArray], side: Side) -> dict[str, LazyArray]:
    """Where a file has both OOF and test arrays, those of one side. A plain `y` is of the OOF rows."""
    roles = {name: role_of(name.split("/")) for name in arrays}
    labels = {name for name in arrays if vocabulary.label_rank(name)}
    if "test" not in roles.values():
        roles |= _roles_by_length(arrays, roles)
    predicted = {roles[name] for name, a in arrays.items() if name not in labels and math.prod(a.shape) > 1}
    both = "test" in predicted and len(predicted) > 1
    if side == "test":
        unwanted = {name for name in arrays if roles[name] in ("oof", "train") and "test" in predicted}
        if (both and unwanted) or any(roles[name] == "test" for name in labels):
            unwanted |= {name for name in labels if roles[name] != "test"}
    else:
        floats = (name for name, array in arrays.items() if array.dtype.kind == "f" and array.shape[0] > 1)
        has_oof = any(roles[name] != "test" for name in floats if name not in labels)
        unwanted = {name for name in arrays if roles[name] == "test" and has_oof}
        if any(roles[name] == "oof" for name in labels):
            unwanted |= {name for name in arrays if roles[name] == "train"}
    return {name: array for name, array in arrays.items() if name not in unwanted}


def _roles_by_length(arrays: Mapping[str, LazyArray], roles: Mapping[str, str]) -> dict[str, str]:
    """Beside `oof`, a `pred` of another length is of the test rows, as in `np.savez(path, oof, pred)`."""
    if list(arrays) == ["arr_0", "arr_1"]:
        roles = {"arr_0": "oof", "arr_1": "pred"}
    floats = {name: array for name, array in arrays.items() if array.dtype.kind == "f"}
    oof = {name: "oof" for name in floats if roles[name] == "oof"}
    lengths = {1, *(floats[name].shape[0] for name in oof)}
    odd = (name for name, array in floats.items() if array.shape[0] not in lengths)
    tests = [name for name in odd if roles[name] == "pred" and "score" not in name.lower()]
    return oof | dict.fromkeys(tests, "test") if oof and tests else {}


def _likely_predictions(arrays: Mapping[str, LazyArray]) -> Mapping[str, LazyArray]:
    fractional = {name: array for name, array in arrays.items() if array.dtype.kind == "f"}
    named = {name: array for name, array in fractional.items() if vocabulary.is_prediction(name)}
    return named or fractional or arrays


def _model_axis(
    array: LazyArray, axes: tuple[str, ...], models: tuple[str, ...] | None, rows: Collection[int]
) -> int | None:
    shape = array.shape
    named = [axis for axis, name in enumerate(axes) if name.lower() in (*_MODEL_KEYS, "member", "learner")]
    if len(shape) < 2 or array.dtype.kind not in "fiub":
        return None
    if named:
        return named[0]
    if len(shape) == 2:
        transposed = shape[1] in rows and shape[0] not in rows
        return 0 if transposed or (models is not None and len(models) == shape[0] != shape[1]) else None
    if models is not None and shape[0] == len(models):
        return 0
    if shape[1] in rows or (shape[0] not in rows and shape[0] <= shape[1]):
        return 0
    if 1 in shape[1:]:
        return None
    head = array[:_GLANCE]
    return 2 if head.ndim == 3 and is_distribution(head[:, :, 0]) and not is_distribution(head[:, 0]) else 1


def _planes(
    array: LazyArray, axis: int, models: tuple[str, ...] | None, path: str, scratch: Scratch
) -> dict[str, LazyArray]:
    if len(array.shape) > 3:
        raise InputError(
            f"{path} has the shape {array.shape}. Predictions are (row, class) or (model, row, class); for "
            "images, give --task segmentation."
        )
    count = array.shape[axis]
    limits.at_most(count, limits.MODELS, "models", path)
    if axis == 0:
        planes = [plane(array, index) for index in range(count)]
    else:
        planes = split_columns(array if axis == 1 else mapped(array, methodcaller("swapaxes", 1, 2)), scratch)
    names = models if models is not None and len(models) == count else map(unnamed, range(count))
    return {n: reshaped(a, ()) if a.shape[1:] == (1,) else a for n, a in zip(names, planes, strict=True)}
