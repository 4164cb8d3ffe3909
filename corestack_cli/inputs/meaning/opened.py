"""A file once it is decoded and its columns have roles."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing
from corestack_cli.formats.lazy import Scratch
from corestack_cli.inputs.auxiliary.sources_file import ModelSource
from corestack_cli.inputs.decode.formats import reading
from corestack_cli.inputs.decode.table import Column, FileTable
from corestack_cli.inputs.discover import InputFile
from corestack_cli.inputs.meaning import vocabulary
from corestack_cli.inputs.meaning.arrays import unpack
from corestack_cli.inputs.meaning.columns import find_columns
from corestack_cli.inputs.meaning.roles import Hints, Roles, assign_roles
from corestack_cli.inputs.naming import Side


@dataclass(frozen=True)
class Input:
    """A file, and what is known of it before it is opened."""

    file: InputFile
    name: str = ""
    """Of its model, if it holds one."""
    fold: int | None = None
    source: ModelSource | None = None
    """Its entry in a sources YAML."""


@dataclass(frozen=True, eq=False)
class Opened:
    input: Input
    table: FileTable
    roles: Roles
    classes: tuple[str, ...] | None = None
    """Of an array's columns, if the file lists them."""
    stacked: bool = False
    """Whether its models are the planes of one array."""

    @property
    def path(self) -> str:
        return self.table.path

    @property
    def first_column(self) -> Column:
        return next(iter(self.table.columns.values()))

    @property
    def rows_seen(self) -> int:
        """All its rows, or the fewest that it can have where only reading it would tell."""
        return self.first_column.rows or len(self.first_column.head)

    def with_roles(self, **changes: Any) -> "Opened":
        return replace(self, roles=replace(self.roles, **changes))

    def without_predictions(self, names: Collection[str]) -> "Opened":
        return self.with_roles(predictions=tuple(n for n in self.roles.predictions if n not in names))

    def with_input(self, **changes: Any) -> "Opened":
        return replace(self, input=replace(self.input, **changes))

    def rows_shared_with(self, other: "Opened") -> tuple[Ints, Ints]:
        """Where the same rows are in the heads of the two: by id if both have them, else by position."""
        by_id = other is not self and len(self.roles.ids) == len(other.roles.ids) > 0
        own, theirs = self._head_keys(by_id), other._head_keys(by_id)
        pairs = np.array([(row, theirs[key]) for key, row in own.items() if key in theirs], np.intp)
        return pairs.reshape(-1, 2)[:, 0], pairs.reshape(-1, 2)[:, 1]

    def _head_keys(self, by_id: bool) -> dict[object, int]:
        count = len(self.first_column.head)
        if by_id:
            ids = (self.table.columns[name].head.ravel()[:count].tolist() for name in self.roles.ids)
            return {key: row for row, key in enumerate(zip(*ids, strict=False))}
        # The second half of a head may be from the end of the file.
        return {row: row for row in range(count if self.first_column.rows == count else (count + 1) // 2)}

    def count_rows(self, scratch: Scratch) -> int:
        """Reads the file, if its format does not say."""
        column = self.first_column
        with reading(self.path):
            return column.rows or len(self.table.load([], [column.name], scratch).cells[column.name])


def open_input(
    given: Input, table: FileTable, side: Side, hints: Hints, rows: Collection[int], scratch: Scratch
) -> Opened:
    """`rows` are the likely counts of rows, which tell which way round an array is."""
    unpacked = unpack(table, side, rows, scratch)
    table = unpacked.table
    if given.source is not None and given.source.columns:
        if missing := [name for name in given.source.columns if not find_columns(table, [name])]:
            raise InputError(
                f"{table.path} has no column {listing(missing)}. It has {listing(table.columns)}."
            )
        hints = replace(hints, predictions=given.source.columns)
    elif unpacked.stacked and not find_columns(table, hints.predictions):
        hints = replace(hints, predictions=unpacked.stacked)
    return Opened(given, table, assign_roles(table, hints), unpacked.classes, bool(unpacked.stacked))


def as_hard_labels(file: Opened) -> Opened | None:
    """A file with no fractions, with its whole numbers or class names taken as its predictions."""
    roles, columns = file.roles, file.table.columns
    if not roles.spare:
        is_truth = any(map(vocabulary.says_true, roles.labels))
        is_submission = roles.labels and roles.fold is None and not is_truth
        return file.with_roles(predictions=roles.labels, labels=()) if is_submission else None
    alike = len(roles.spare) == 1 or all(columns[name].numeric for name in roles.spare)
    explained = roles.labels or roles.ids or roles.row_number or len(roles.spare) == len(columns)
    return file.with_roles(predictions=roles.spare, spare=()) if alike and explained else None
