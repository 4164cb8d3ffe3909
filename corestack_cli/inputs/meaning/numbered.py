"""Files such as `lgb_0` and `lgb_1`, which may be two models or the folds of one."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from itertools import chain

from corestack_cli.inputs.meaning.opened import Input, Opened

_NUMBERED = re.compile(r"(?:(.+)[_.\- /])?(?:f|k|cv|part)?(\d{1,3})", re.IGNORECASE)
_GLANCE_ROWS = 200


def numbered_folds(files: Sequence[Opened], rows: Collection[int]) -> list[Opened]:
    """They are folds if they plainly hold different rows. `rows` are the likely counts of all the rows."""
    by_input = {file.input: file for file in files}
    families = {
        name: {by_input[given]: number for given, number in family.items()}
        for name, family in _families(by_input).items()
        if len(family) > 1
    }
    by_labels = _labels_go_by_number(families.values())
    renamed = {
        file: file.with_input(name=name, fold=fold)
        for name, family in families.items()
        if by_labels or _hold_different_rows(list(family), rows)
        for file, fold in family.items()
    }
    return [renamed.get(file, file) for file in files]


def numbered_new_folds(inputs: Sequence[Input], models: Collection[str]) -> list[Input]:
    """They are folds if they count from 0 or 1, and the blend has a model `lgb` that no file is named for."""
    unfound = set(models) - {given.name for given in inputs}
    renamed = {
        given: replace(given, name=name, fold=fold)
        for name, family in _families(inputs).items()
        if name in unfound and _counts_up(family.values()) and not any(one.name in models for one in family)
        for given, fold in family.items()
    }
    return [renamed.get(given, given) for given in inputs]


def _families(inputs: Iterable[Input]) -> dict[str, dict[Input, int]]:
    families: dict[str, dict[Input, int]] = {}
    for given in inputs:
        if given.fold is None and (numbered := _NUMBERED.fullmatch(given.name)):
            families.setdefault(numbered[1] or "model", {})[given] = int(numbered[2])
    return families


def _counts_up(numbers: Collection[int]) -> bool:
    first = min(numbers)
    return len(numbers) > 1 and first < 2 and sorted(numbers) == [*range(first, first + len(numbers))]


def _labels_go_by_number(families: Collection[dict[Opened, int]]) -> bool:
    """Whether files with no ids have the labels of their number, the same in each of several families."""
    if len(families) < 2 or any(file.roles.ids or not file.roles.labels for file in chain(*families)):
        return False
    first, *others = (
        {n: file.table.columns[file.roles.labels[0]].head[:_GLANCE_ROWS].tobytes() for file, n in own.items()}
        for own in families
    )
    return len(set(first.values())) == len(first) and all(other == first for other in others)


def _hold_different_rows(files: Sequence[Opened], rows: Collection[int]) -> bool:
    if not all(len(file.roles.ids) == 1 for file in files):
        return all(file.first_column.rows for file in files) and sum(file.rows_seen for file in files) in rows
    columns = [file.table.columns[file.roles.ids[0]] for file in files]
    # The first rows of shuffled files differ by chance, but not those of sorted or short ones.
    telling = all(c.rows == len(c.head) or (c.head[1:] >= c.head[:-1]).all() for c in columns)
    ids = [set(column.head.tolist()) for column in columns]
    return telling and len(set(chain(*ids))) == sum(map(len, ids))
