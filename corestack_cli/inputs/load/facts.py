"""Folds, groups, times, weights and slices as the pool holds them."""

import hashlib
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from corestack_cli.core import limits
from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import Pool, Slices
from corestack_cli.formats.cells import ColumnCells
from corestack_cli.formats.numerals import is_missing
from corestack_cli.inputs.class_names import class_key, in_class_order
from corestack_cli.inputs.naming import words_of
from corestack_cli.methods.folds import (
    BLENDER_FOLDS,
    consecutive,
    follows_time,
    latest_in_group,
    numbered_by_first,
    time_folds,
)

NO_FOLD = -1
"""Of the rows that a time split only trains on."""
UNKNOWN_FOLD = -2
FEWEST_GROUPS = 20


def fold_numbers(cells: ColumnCells) -> Ints:
    """Folds numbered from 0 in their natural order. A negative one is `NO_FOLD`, an empty one unknown."""
    coded = cells.coded()
    special = {"": UNKNOWN_FOLD, "-": NO_FOLD}
    keys = [
        "" if is_missing(value) else "-" if value.strip().startswith("-") else class_key(value)
        for value in coded.values
    ]
    ordered = sorted(set(keys) - set(special), key=lambda key: ([w.zfill(20) for w in words_of(key)], key))
    numbers = special | {key: index for index, key in enumerate(ordered)}
    return coded.by_row((numbers[key] for key in keys), UNKNOWN_FOLD, np.int32)


def usual_folds(by_model: Mapping[str, Ints], kept: Ints | slice) -> tuple[Ints | None, dict[str, Ints]]:
    """The folds of the fold file, or else of most models, and those of the models that differ."""
    if not by_model:
        return None, {}
    arrays = {id(folds): folds for folds in by_model.values()}
    distinct = {key: folds[kept] for key, folds in arrays.items()}
    partitions = {key: _partition(folds) if len(distinct) > 1 else b"" for key, folds in distinct.items()}
    keys = {name: id(folds) for name, folds in sorted(by_model.items())}
    votes = Counter(partitions[key] for key in keys.values())
    usual = keys.get("") or max(keys.values(), key=lambda key: votes[partitions[key]])
    odd = {name: distinct[key] for name, key in keys.items() if partitions[key] != partitions[usual]}
    return distinct[usual], odd


def usable_folds(folds: Ints | None) -> Ints | None:
    """`None` unless there are several, and every row is in one."""
    return folds if folds is not None and 0 <= folds.min() < folds.max() else None


def row_weights(cells: ColumnCells, kept: Ints | slice = slice(None)) -> Floats:
    numbers = cells.numbers()
    if numbers is None:
        raise InputError("The weights (--weight-col) must be numbers.")
    weights = numbers[kept]
    if not (sound := np.isfinite(weights) & (weights >= 0)).all():
        row = np.arange(len(numbers))[kept][sound.argmin()]
        raise InputError(
            f"The weights (--weight-col) must be 0 or more, but that of row {row + 1} is {numbers[row]}."
        )
    if not weights.any():
        raise InputError("The weights (--weight-col) are all zero.")
    return weights


def slices_of(cells: ColumnCells, column: str) -> Slices:
    coded = cells.coded()
    used, of_item = np.unique(coded.codes, return_inverse=True)
    limits.at_most(len(used), limits.SLICES, "values", f"--slice-col {column}")
    texts = ["" if code < 0 else coded.values[code] for code in used]
    names = (*in_class_order(filter(None, texts)), *([""] if "" in texts else []))
    return Slices(names, np.array(list(map(names.index, texts)), np.int32)[of_item])


def likely_copies(labels: Floats, passes: int) -> Ints | None:
    """Groups that keep together the copies of a row that has no id, if its label can show which they are."""
    runs = labels.reshape(passes, -1) if labels.ndim == 1 and not len(labels) % passes else None
    if runs is not None and (runs == runs[0]).all():
        return np.tile(np.arange(runs.shape[1], dtype=np.int32), passes)
    values, groups = np.unique(labels, return_inverse=True)
    return groups.astype(np.int32) if runs is not None and len(values) >= FEWEST_GROUPS else None


def _partition(folds: Ints) -> bytes:
    """The same for folds that part the rows alike, however they are numbered."""
    _, firsts, inverse = np.unique(folds, return_index=True, return_inverse=True)
    return hashlib.blake2b(firsts[inverse].tobytes()).digest()


def groups_of(cells: ColumnCells) -> Ints:
    """Numbered from 0. A row whose cell is empty is a group of its own."""
    codes = cells.coded().codes
    return numbered_by_first(np.where(codes < 0, -1 - np.arange(len(codes)), codes))


def with_time_order(pool: Pool, times: Array) -> Pool:
    """The pool's own folds stay if they follow the times."""
    if not np.ptp(times):
        raise InputError("Every row has the same time, so the rows cannot be put in time order.")
    if pool.groups is not None and not np.ptp(latest_in_group(times, pool.groups)):
        raise InputError(
            "Every group lasts until the latest time, so no cut in time keeps the groups whole. Give "
            "--group-col none to predict their later rows, or leave out --time-col to predict new groups."
        )
    folds = pool.folds
    if folds is None or not np.ptp(folds) or not follows_time(folds, times):
        folds = time_folds(times, BLENDER_FOLDS)
    return replace(pool, time_ordered=True, times=consecutive(times), folds=folds)
