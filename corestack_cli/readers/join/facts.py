"""Folds, groups and weights as the pool holds them."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.readers.decode.cells import Cells
from corestack_cli.readers.decode.numerals import is_missing
from corestack_cli.readers.meaning.class_names import as_integers, class_key
from corestack_cli.readers.naming import words_of
from corestack_cli.readers.wording import listing

NO_FOLD = -1
_MOST_REPEATS = 100


def fold_numbers(cells: Cells) -> Ints:
    """Folds numbered from 0 in their natural order, with `NO_FOLD` for a negative or empty one."""
    coded = cells.coded()
    keys = [class_key(value) for value in coded.values]
    real = {
        key
        for key, value in zip(keys, coded.values, strict=True)
        if not is_missing(value) and (as_integers([value]) or [0])[0] >= 0
    }
    ordered = sorted(real, key=lambda key: ([word.zfill(20) for word in words_of(key)], key))
    position = {key: index for index, key in enumerate(ordered)}
    return np.array([*(position.get(key, NO_FOLD) for key in keys), NO_FOLD], np.int32)[coded.codes]


def usual_folds(
    by_model: Mapping[str, Ints], kept: Ints | slice
) -> tuple[Ints | None, dict[str, Ints], str | None]:
    """The folds of the fold file or of most models, those of the models that differ, and a warning."""
    if not by_model:
        return None, {}, None
    distinct = {id(folds): folds[kept] for folds in by_model.values()}
    partitions = {key: _partition(folds) for key, folds in distinct.items()}
    votes = Counter(partitions[id(folds)] for folds in by_model.values())
    owner = (
        ""
        if "" in by_model
        else max(sorted(by_model), key=lambda name: votes[partitions[id(by_model[name])]])
    )
    usual = id(by_model[owner])
    odd = {
        name: distinct[id(folds)]
        for name, folds in sorted(by_model.items())
        if partitions[id(folds)] != partitions[usual]
    }
    warning = (
        f"{listing(odd, 12)} {'was' if len(odd) == 1 else 'were'} trained on different folds from "
        f"{'those of the fold file' if owner == '' else repr(owner)}. Stacking across different folds leaks a little, "
        "so the cross-fitted scores may flatter the blend. `corestack folds` writes one set for all to share."
    )
    return distinct[usual], odd, warning if odd else None


def group_numbers(cells: Cells) -> Ints:
    """A row with no group is a group of its own."""
    codes = cells.coded().codes
    own = np.where(codes < 0, codes.max(initial=0) + np.cumsum(codes < 0), codes)
    _, firsts, inverse = np.unique(own, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(firsts)).astype(np.int32)[inverse]


def row_weights(cells: Cells, column: str | None) -> Floats:
    weights = cells.numbers()
    if weights is None:
        raise InputError(f"--weight-col {column}: the weights must be numbers.")
    if not (sound := np.isfinite(weights) & (weights >= 0)).all():
        raise InputError(
            f"--weight-col {column}: the weight in row {sound.argmin() + 1} is {weights[sound.argmin()]}, not 0 or more."
        )
    if not weights.any():
        raise InputError(f"--weight-col {column}: every weight is 0.")
    return weights


def repeated_rows(labels: Floats, repeats: Cells | None, continuous: bool) -> tuple[int, Ints | None]:
    """How many times repeated CV without ids lists each row, and groups that keep the copies together."""
    stated = 1 if repeats is None else len(repeats.coded().values)
    if labels.ndim > 1:
        return stated, None
    for count in range(min(_MOST_REPEATS, len(labels) // 20), 1, -1):
        if len(labels) % count:
            continue
        runs = labels.reshape(count, -1)
        if (runs[0] == runs[1]).all() and (runs == runs[0]).all() and _is_irregular(runs[0]):
            return count, np.tile(np.arange(runs.shape[1], dtype=np.int32), count)
        if (
            continuous
            and np.isclose(runs[0].sum(), runs[1].sum())
            and (np.sort(runs) == np.sort(runs[0])).all()
        ):
            values, groups = np.unique(labels, return_inverse=True)
            if len(values) >= 20:
                # Copies of a row share its target, so rows of one target stay in one fold.
                return count, groups.astype(np.int32)
    return stated, None


def _is_irregular(labels: Floats) -> bool:
    """Sorted or cyclic labels can repeat by design; a haphazard run repeats only because its rows do."""
    changes = np.count_nonzero(np.diff(labels))
    cyclic = any(
        (labels[period:] == labels[:-period]).all() for period in range(1, min(len(labels) // 2, 64) + 1)
    )
    return changes > 2 * len(np.unique(labels)) or (
        changes > 20 and not cyclic and (np.diff(labels) < 0).sum() > 5
    )


def _partition(folds: Ints) -> bytes:
    """The same for folds that part the rows alike, however they are numbered."""
    present = np.flatnonzero(np.bincount(folds + 1))
    firsts = np.zeros(present.max() + 1, np.int64)
    firsts[folds[::-1] + 1] = np.arange(len(folds))[::-1]
    return firsts[folds + 1].tobytes()
