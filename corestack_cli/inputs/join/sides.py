"""Telling the out-of-fold rows from the test rows, in a file that holds both."""

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Ints
from corestack_cli.core.wording import listing
from corestack_cli.inputs.join.facts import NO_FOLD, fold_numbers
from corestack_cli.inputs.join.sheets import Sheet
from corestack_cli.inputs.meaning.class_names import class_key
from corestack_cli.inputs.meaning.vocabulary import side_flag
from corestack_cli.inputs.naming import Side, role_of


def rows_of_side(sheet: Sheet, column: str | None, side: Side, oof_rows: int) -> tuple[Ints, str] | None:
    """The rows that are wanted and what marks them, unless all are. `column` says train, val or test."""
    if column is not None:
        coded = sheet.facts["side"].coded()
        roles = np.array([*(_role(value, column) for value in coded.values), ""])
        wanted = "test" if side == "test" else _out_of_fold(sheet, roles[coded.codes])
        if len(set(roles[:-1])) < 2 or wanted not in roles:
            return None
        values = listing(np.compress(roles[:-1] == wanted, coded.values))
        return np.flatnonzero(roles[coded.codes] == wanted), f"whose {column!r} is {values}"
    if side == "oof":
        return None
    unlabelled, unfolded = _unlabelled(sheet), _unfolded(sheet)
    # The start of a time split is in no fold either, but it has labels.
    if not (unlabelled.all() or unfolded.all()) and (both := unlabelled & unfolded).any():
        return np.flatnonzero(both), "with no fold and no label"
    for rest, mark in ((unlabelled, "with no label"), (unfolded, "in no fold")):
        trained = sheet.rows - int(rest.sum())
        if 0 < trained < sheet.rows and oof_rows and trained % oof_rows == 0 and not _has_labels(sheet, rest):
            return np.flatnonzero(rest), mark
    return None


def _role(value: str, column: str) -> str:
    if (flagged := side_flag(column)) is None:
        return role_of([value])
    return flagged if class_key(value) == "1" else "train" if flagged == "test" else "test"


def _out_of_fold(sheet: Sheet, roles: Array) -> str:
    """Test rows with labels were held out, unless it is the training rows that have folds."""
    if "oof" in roles or "train" not in roles:
        return "oof" if "oof" in roles else "test"
    tests, unfolded = roles == "test", _unfolded(sheet)
    only_train_has_folds = unfolded[tests].all() and not unfolded.all()
    return "test" if _has_labels(sheet, tests) and not only_train_has_folds else "train"


def _has_labels(sheet: Sheet, rows: Bools) -> bool:
    """One value in every row is a placeholder."""
    truth = sheet.take(np.flatnonzero(rows)).truth
    return truth is not None and len(truth.coded.values) > 1


def _unlabelled(sheet: Sheet) -> Bools:
    if sheet.truth is None:
        return np.ones(sheet.rows, bool)
    empty = sheet.truth.coded.codes < 0 if sheet.truth.numbers is None else np.isnan(sheet.truth.numbers)
    return np.asarray(empty.reshape(sheet.rows, -1).all(axis=1))


def _unfolded(sheet: Sheet) -> Bools:
    return (
        fold_numbers(sheet.facts["fold"]) <= NO_FOLD if "fold" in sheet.facts else np.ones(sheet.rows, bool)
    )
