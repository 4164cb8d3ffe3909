"""The pool's rows, and how each sheet's rows are laid onto them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import Sliceable
from corestack_cli.core.wording import rows_text
from corestack_cli.formats.lazy import Scratch, average, gather
from corestack_cli.inputs.decode.cells import ColumnCells
from corestack_cli.inputs.join.facts import NO_FOLD, UNKNOWN_FOLD, fold_numbers
from corestack_cli.inputs.join.labels import Labels, RowMapping
from corestack_cli.inputs.join.sheets import Sheet
from corestack_cli.inputs.join.values import Member, missing_rows
from corestack_cli.inputs.meaning.classes import Classes

if TYPE_CHECKING:
    from corestack_cli.inputs.join.keys import Keys

_FEW_COPIES = 0.1
_PADDED_ROWS = 8


class RowOrderError(InputError):
    """Files with no ids have labels that disagree."""


def keys_of(ids: Mapping[str, ColumnCells]) -> "Keys":
    """Loads pyarrow, which files with no ids do without."""
    from corestack_cli.inputs.join.keys import Keys

    return Keys({name: cells.text() for name, cells in ids.items()})


@dataclass
class Frame:
    """Gathers sheets one at a time, so that no more than a few files' ids are ever in memory."""

    file: str
    rows: int
    keys: "Keys | None"
    labels: Labels
    scratch: Scratch
    drops_strangers: bool = False
    """Whether rows with an id that the frame lacks are left out, not refused."""
    shared_ids: Ints | None = None
    """Numbers the ids, where an id stands for several different rows."""
    members: list[Member] = field(default_factory=list)
    facts: dict[str, ColumnCells] = field(default_factory=dict)
    folds: dict[str, Ints] = field(default_factory=dict)
    """By model, or by "" for a file that is no model's."""
    listed: Bools | None = None
    """The rows that some model's file has."""
    all_zero: Bools | None = None
    """The rows that are among the leading zeros of every model."""
    starts_late: bool = False
    """Whether the fold file has rows in no fold, as a time split does."""
    by_id: bool = True
    reordered: set[str] = field(default_factory=set)
    copies: int = 0
    strangers: int = 0
    notes: dict[str, None] = field(default_factory=dict)
    _last_folds: tuple[ColumnCells, Ints] | None = None

    @staticmethod
    def around(sheet: Sheet, classes: Classes, scratch: Scratch, merges: bool | None = None) -> "Frame":
        """The rows of `sheet`. `merges` says whether rows with one id are copies; by default it is judged."""
        keys = keys_of(sheet.ids) if sheet.ids else None
        frame = Frame(sheet.file, sheet.rows, keys, Labels(classes), scratch)
        if frame.keys is None:
            return frame
        if (empty := frame.keys.first_empty()) is not None:
            raise InputError(f"{sheet.file}, row {empty + 1}: the id is empty. Mend it, or see --id-col.")
        numbers, count = frame.keys.numbered()
        if count == sheet.rows:
            return frame
        if not (frame._are_copies(sheet, numbers) if merges is None else merges):
            return replace(frame, shared_ids=numbers)
        return replace(frame, rows=count, keys=frame.keys.distinct())

    @property
    def classes(self) -> Classes:
        return self.labels.classes

    @property
    def id_names(self) -> list[str]:
        return [] if self.keys is None else list(self.keys.columns)

    def id_at(self, row: int) -> str | None:
        return None if self.keys is None else self.keys.shown(row)

    def pool_ids(self, kept: Ints | None) -> Mapping[str, Sliceable]:
        return {} if self.keys is None else (self.keys if kept is None else self.keys.take(kept)).for_pool()

    def pool_labels(self, kept: Ints | slice) -> Array | None:
        kind = {"regression": np.float64, "multilabel": np.uint8}.get(self.classes.task, np.int32)
        return None if self.labels.values is None else self.labels.values[kept].astype(kind)

    def unlabelled(self) -> Bools:
        values = np.zeros(self.rows) if self.labels.values is None else self.labels.values
        return np.asarray(np.isnan(values).reshape(self.rows, -1).any(axis=1))

    def add_models(self, sheet: Sheet, placement: RowMapping | None = None) -> None:
        self.by_id &= bool(sheet.ids) and self.keys is not None
        placement = placement or self._place(sheet)
        self._add_facts(sheet, placement, [member.name for member in sheet.members])
        sources = np.arange(self.rows) if placement is None else placement.sources
        self.listed = sources >= 0 if self.listed is None else self.listed | (sources >= 0)
        zero = sources < min(member.zero_rows for member in sheet.members)
        self.all_zero = zero if self.all_zero is None else self.all_zero & zero
        copies = 0 if placement is None else placement.copies
        self.copies = max(self.copies, copies)
        is_fold_mean = bool(placement and copies and self._is_in_every_fold(sheet, placement))
        for member in sheet.members:
            values = member.values
            if placement is not None and copies:
                values = average(values, placement.targets, self.rows, self.scratch)
            elif placement is not None:
                values = gather(values, sources, self.scratch)
            self.members.append(
                replace(member, values=values, is_fold_mean=member.is_fold_mean or is_fold_mean)
            )

    def add_facts(self, sheet: Sheet) -> None:
        """Take labels or folds from a file of their own, in which one row may serve many."""
        if "fold" in sheet.facts:
            folds = fold_numbers(sheet.facts["fold"])
            self.starts_late |= bool((folds == NO_FOLD).any() and folds.max() > NO_FOLD)
        if sheet.ids and self.keys is not None and not (theirs := keys_of(sheet.ids)).same_as(self.keys):
            rows = theirs.find(self.keys.like(theirs))
            if (rows < 0).any():
                raise InputError(
                    f"{sheet.file} lacks {rows_text(int((rows < 0).sum()))} that {self.file} has, such as id "
                    f"{self.id_at(int(rows.argmin()))}. Is it the right file? See also --id-col."
                )
            if self._labels_differ_within(sheet, theirs.numbered()[0]):
                raise InputError(
                    f"{sheet.file} gives one id different labels. Name the whole key with --id-col."
                )
            sheet = sheet.take(rows)
        self._require_rows(sheet)
        self._add_facts(sheet, None, [""])

    def _is_in_every_fold(self, sheet: Sheet, placement: RowMapping) -> bool:
        """Repeated CV lists a row several times too, but in only some of the folds."""
        if "fold" not in sheet.facts:
            return False
        folds, rows = fold_numbers(sheet.facts["fold"]), placement.targets
        n_folds = len(np.unique(folds))
        return n_folds > 1 and len(np.unique(folds * np.int64(self.rows + 1) + rows)) == n_folds * len(
            np.unique(rows)
        )

    def _are_copies(self, sheet: Sheet, numbers: Ints) -> bool:
        """Repeated CV copies every row, and padding a few. Ids that repeat unevenly are groups."""
        counts = np.bincount(numbers)
        few = len(numbers) - len(counts) <= max(_PADDED_ROWS, _FEW_COPIES * len(numbers))
        return bool(few or counts.min() == counts.max()) and not self._labels_differ_within(sheet, numbers)

    def _labels_differ_within(self, sheet: Sheet, numbers: Ints) -> bool:
        count = int(numbers.max()) + 1
        if sheet.truth is None or count == sheet.rows:
            return False
        labels = self.classes.encode(sheet.truth)
        return bool(self.labels.differ(labels, labels[RowMapping.of(numbers, count).sources][numbers]).any())

    def _require_rows(self, sheet: Sheet) -> None:
        if sheet.rows != self.rows:
            raise InputError(
                f"{sheet.file} has {rows_text(sheet.rows)}, but {self.file} has {self.rows:,}, and they "
                "share no ids to join by. All the files must be of the same rows."
            )

    def _place(self, sheet: Sheet) -> RowMapping | None:
        """`None` when the sheet's rows are the frame's, in order."""
        if not sheet.ids or self.keys is None:
            # In a table with nothing but fractions, a blank row cannot be told from one of NaN until now.
            filled = ~missing_rows(sheet.members[0].values) if sheet.rows > self.rows else None
            if filled is not None and filled.sum() == self.rows:
                return RowMapping.of(np.where(filled, np.cumsum(filled) - 1, -1), self.rows)
            self._require_rows(sheet)
            return None
        theirs = keys_of(sheet.ids)
        if theirs.same_as(self.keys):
            return None
        if self.shared_ids is not None:
            raise InputError(
                f"The ids of {self.file} stand for several rows each, so {sheet.file}, which has other rows "
                "or another order, cannot be joined to it. Name the whole key, with --id-col for each "
                "column."
            )
        targets = self.keys.find(theirs)
        strangers = np.flatnonzero(targets < 0)
        if len(strangers) and (len(strangers) == sheet.rows or not self._may_drop(sheet, targets < 0)):
            raise InputError(
                f"{sheet.file} has {rows_text(len(strangers))} that {self.file} lacks, such as id "
                f"{theirs.shown(strangers[0])} (row {strangers[0] + 1}). For `oof`, --id-col names the ids, "
                "`--id-col none` joins by position, and `--on-missing drop-rows` keeps the rows that all "
                "have."
            )
        self.strangers = max(self.strangers, len(strangers))
        placement = RowMapping.of(targets, self.rows)
        is_shuffled = (np.diff(placement.sources[placement.sources >= 0]) < 0).any()
        if is_shuffled and len(sheet.members[0].origin.files) == 1:
            self.reordered.update(member.name for member in sheet.members)
        return placement

    def _may_drop(self, sheet: Sheet, strangers: Bools) -> bool:
        """Where the strangers are just the rows in no fold, they are the test rows."""
        folds = sheet.facts.get("fold")
        return self.drops_strangers or (
            folds is not None and np.array_equal(fold_numbers(folds) < 0, strangers)
        )

    def _add_facts(self, sheet: Sheet, placement: RowMapping | None, owners: list[str]) -> None:
        self.notes |= dict.fromkeys(filter(None, [sheet.note]))
        if sheet.truth is not None and (differing := self.labels.add(sheet.truth, placement)) is not None:
            raise self._disagreement(sheet.truth.where, differing, placement)
        for role, cells in sheet.facts.items():
            if role == "fold":
                self.folds |= dict.fromkeys(owners, self._folds_of(cells, placement))
            elif role not in self.facts:
                self.facts[role] = cells.take(np.maximum(placement.sources, 0)) if placement else cells

    def _folds_of(self, cells: ColumnCells, placement: RowMapping | None) -> Ints:
        """Models with the same folds share one array."""
        if placement is None and self._last_folds and self._last_folds[0].same_as(cells):
            return self._last_folds[1]
        folds = fold_numbers(cells)
        if placement is not None:
            folds = np.append(folds, np.int32(UNKNOWN_FOLD))[placement.sources]
        folds = next((known for known in self.folds.values() if np.array_equal(known, folds)), folds)
        self._last_folds = (cells, folds) if placement is None else None
        return folds

    def _disagreement(self, where: str, differing: Bools, placement: RowMapping | None) -> InputError:
        row = int(differing.argmax())
        fact = (
            f"The labels of {where} differ from those of {self.labels.where} in {differing.sum():,} of "
            f"{rows_text(len(differing))}, first in row {row + 1}"
        )
        if self.keys is None or not self.by_id:
            return RowOrderError(
                f"{fact}. The rows are in another order, and there are no ids to join them by. Save every "
                "model's rows in one order (without shuffling), or with an id column."
            )
        shown = self.id_at(row if placement is None else int(placement.targets[row]))
        return InputError(
            f"{fact} (id {shown}). Either the ids do not name the same rows, or the labels are another "
            "column: see --id-col and --label-col."
        )
