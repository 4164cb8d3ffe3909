"""A sheet: rows that came together, with their ids, their labels and any models' predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core.arrays import Bools, Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.formats.lazy import Joined, LazyArray, Scratch, average, gather, pieces_of
from corestack_cli.inputs.decode.cells import ArrayCells, ColumnCells
from corestack_cli.inputs.decode.formats import reading
from corestack_cli.inputs.decode.table import Loaded
from corestack_cli.inputs.join.values import Member
from corestack_cli.inputs.meaning.class_names import class_names
from corestack_cli.inputs.meaning.opened import Opened
from corestack_cli.inputs.meaning.raw_labels import RawLabels


@dataclass(frozen=True)
class Sheet:
    file: str
    rows: int
    ids: Mapping[str, ColumnCells]
    truth: RawLabels | None
    facts: Mapping[str, ColumnCells]
    """By role, such as `fold` or `weight`."""
    members: tuple[Member, ...] = ()
    by_fold: bool = False
    """Whether its rows are those of one fold's file after another."""
    note: str | None = None
    """What was done to it that the user should know."""

    def take(self, rows: Ints) -> "Sheet":
        """These rows of everything but the members."""
        return replace(
            self,
            rows=len(rows),
            ids={name: cells.take(rows) for name, cells in self.ids.items()},
            truth=self.truth and replace(self.truth, cells=self.truth.cells.take(rows)),
            facts={role: cells.take(rows) for role, cells in self.facts.items()},
            members=(),
        )

    def without(self, fact: str) -> "Sheet":
        return replace(self, facts={role: cells for role, cells in self.facts.items() if role != fact})

    def with_fold(self, folds: Ints) -> "Sheet":
        """Unless it has folds already."""
        return replace(self, facts={"fold": ArrayCells(folds), **self.facts})

    def beside(self, companion: "Sheet") -> "Sheet":
        if companion.rows != self.rows:
            raise InputError(
                f"{companion.file} has {companion.rows:,} rows, but {self.file} beside it has {self.rows:,}."
            )
        facts = {**companion.facts, **self.facts}
        return replace(self, ids=self.ids or companion.ids, truth=self.truth or companion.truth, facts=facts)


def load_facts(opened: Opened, scratch: Scratch, ignored: int | None = None) -> Sheet:
    return load_sheet(opened, [], [], scratch, ignored)[0]


def load_sheet(
    opened: Opened,
    numbers: Sequence[Sequence[str]],
    cells: Sequence[str],
    scratch: Scratch,
    ignored: int | None,
) -> tuple[Sheet, Loaded]:
    """The file's sheet, with no members yet, and these columns besides."""
    roles, table, facts = opened.roles, opened.table, opened.roles.facts
    if wide := [name for name in (*roles.ids, *facts.values()) if table.columns[name].width > 1]:
        raise InputError(f"{opened.path}: {wide[0]!r} must hold one value for each row.")
    are_words = not any(table.columns[name].numeric for name in roles.labels)
    flags, label = ([roles.labels], ()) if len(roles.labels) > 1 and not are_words else ([], roles.labels)
    with reading(opened.path):
        wanted = list(dict.fromkeys([*roles.ids, *label, *facts.values(), *cells]))
        loaded = table.load([*numbers, *flags], wanted, scratch)
    rows = loaded.numbers[0].shape[0] if loaded.numbers else max(map(len, loaded.cells.values()), default=0)
    if not rows:
        raise InputError(f"{opened.path} has no rows.")
    truth = None
    if len(roles.labels) > 1:
        matrix = loaded.numbers[-1][:] if flags else np.transpose([_truths(loaded.cells[n]) for n in label])
        if matrix.dtype.kind not in "fiub" or not all(table.columns[name].flags for name in label):
            raise InputError(f"{opened.path}: several columns of labels must hold zeros and ones.")
        columns = class_names(roles.labels, ()) if table.named else None
        truth = RawLabels(opened.path, ArrayCells(matrix), columns, ignored)
    elif label:
        where = f"{opened.path} (column {label[0]!r})" if len(table.columns) > 1 else opened.path
        truth = RawLabels(where, loaded.cells[label[0]], opened.classes, ignored)
    ids = {name: loaded.cells[name] for name in roles.ids}
    by_role = {role: loaded.cells[name] for role, name in facts.items()}
    return Sheet(opened.path, rows, ids, truth, by_role), loaded


def end_to_end(sheets: Sequence[Sheet]) -> Sheet:
    """The files of a model's folds as one sheet."""
    first, *rest = sheets
    if not rest:
        return first
    for sheet in rest:
        if (len(sheet.ids), _label_shape(sheet)) != (len(first.ids), _label_shape(first)):
            raise InputError(
                f"{first.file} and {sheet.file} are folds of one model, but differ in their ids or labels."
            )
    others = zip(*(sheet.ids.values() for sheet in rest), strict=True)
    ids = {name: cells.followed_by(own) for (name, cells), own in zip(first.ids.items(), others, strict=True)}
    labels = [sheet.truth.cells for sheet in rest if sheet.truth]
    truth = first.truth and replace(first.truth, cells=first.truth.cells.followed_by(labels))
    roles = [role for role in first.facts if all(role in sheet.facts for sheet in rest)]
    facts = {role: first.facts[role].followed_by([sheet.facts[role] for sheet in rest]) for role in roles}
    lengths = [sheet.rows for sheet in sheets]
    file = f"{first.file} and {len(rest)} more"
    members = tuple(_of_folds(own, file) for own in zip(*(sheet.members for sheet in sheets), strict=True))
    whole = Sheet(file, sum(lengths), ids, truth, facts, members, by_fold=True, note=first.note)
    return whole.with_fold(np.repeat(np.arange(len(sheets)), lengths))


def overlaid(sheets: Sequence[Sheet], scratch: Scratch) -> Sheet:
    """Files of a model's folds that each list every row: blank outside their fold, or else averaged."""
    first, whole = sheets[0], end_to_end(sheets)
    filled = np.stack([_filled_rows(sheet.members[0].values) for sheet in sheets])
    if filled.sum(axis=0).max() > 1:
        targets = np.tile(np.arange(first.rows), len(sheets))
        members = (
            replace(m, values=average(m.values, targets, first.rows, scratch), is_fold_mean=True)
            for m in whole.members
        )
        return replace(first, members=tuple(members))
    folds = filled.argmax(axis=0)
    rows = folds * first.rows + np.arange(first.rows)
    members = (replace(m, values=gather(m.values, rows, scratch), zero_rows=0) for m in whole.members)
    return replace(first, members=tuple(members)).with_fold(folds)


def _truths(cells: ColumnCells) -> Floats:
    """With NaN for anything but true and false."""
    coded = cells.coded()
    numbers = [{"false": 0, "true": 1}.get(value.strip().lower(), np.nan) for value in coded.values]
    return np.array([*numbers, np.nan])[coded.codes]


def _label_shape(sheet: Sheet) -> tuple[int, ...] | None:
    if sheet.truth is None:
        return None
    return cells.values.shape[1:] if isinstance(cells := sheet.truth.cells, ArrayCells) else ()


def _of_folds(members: Sequence[Member], file: str) -> Member:
    origin = replace(members[0].origin, files=tuple(path for m in members for path in m.origin.files))
    return replace(members[0], file=file, values=Joined([member.values for member in members]), origin=origin)


def _filled_rows(values: LazyArray) -> Bools:
    """Zeros that were saved as predictions are by now NaN, a last column of 0, or even odds."""
    blank = []
    for rows in pieces_of(values):
        even = (rows == rows[:, :1]).all(axis=1) & (rows.shape[1] > 1)
        blank.append(np.isnan(rows[:, 0]) | even | ((rows[:, -1] == 0) & (rows.shape[1] <= 2)))
    return ~np.concatenate(blank)
