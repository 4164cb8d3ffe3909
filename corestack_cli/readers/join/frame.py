"""The pool's rows, and how each sheet's rows are laid onto them."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import Sliceable
from corestack_cli.readers.decode.cells import ArrayCells, Cells
from corestack_cli.readers.decode.lazy import Scratch, average, gather
from corestack_cli.readers.join.facts import fold_numbers
from corestack_cli.readers.join.sheets import Sheet
from corestack_cli.readers.join.values import Member
from corestack_cli.readers.meaning.target import Classes, Truth
from corestack_cli.readers.wording import rows_text

_FEW_COPIES = 0.1
_LABEL_TOLERANCE = 1e-4


class RowOrderError(InputError):
    """Files with no ids have labels that disagree."""


@dataclass(frozen=True)
class Placement:
    """Where a sheet's rows go."""

    targets: Ints
    """The frame's row for each of the sheet's, or -1."""
    sources: Ints
    """The sheet's first row for each of the frame's, or -1."""

    @staticmethod
    def of(targets: Ints, rows: int) -> "Placement":
        sources = np.full(rows + 1, -1, np.intp)
        sources[targets[::-1]] = np.arange(len(targets))[::-1]
        return Placement(targets, sources[:-1])

    @property
    def copies(self) -> int:
        return int(np.count_nonzero(self.targets >= 0) - np.count_nonzero(self.sources >= 0))


@dataclass
class Frame:
    """Gathers sheets one at a time, so that only one file's ids are ever in memory beside its own."""

    file: str
    rows: int
    ids: Mapping[str, Any]
    """pyarrow strings by column."""
    classes: Classes
    scratch: Scratch
    drops_strangers: bool = False
    """Whether rows with an id that the frame lacks are left out, not refused."""
    shared_ids: Ints | None = None
    """Numbers the ids, where an id stands for several different rows."""
    members: list[Member] = field(default_factory=list)
    labels: Floats | None = None
    facts: dict[str, Cells] = field(default_factory=dict)
    folds: dict[str, Ints] = field(default_factory=dict)
    """By model, or by "" for a file that is no model's."""
    listed: Bools | None = None
    """The rows that some model's file has, if any lacks some."""
    all_zero: Bools | None = None
    """The rows among the leading zeros of every model."""
    by_id: bool = True
    notes: Counter[str] = field(default_factory=Counter)
    _labels_from: Truth | None = None
    _last_truth: Truth | None = None
    _last_folds: tuple[Cells, Ints] | None = None

    @staticmethod
    def around(sheet: Sheet, classes: Classes, scratch: Scratch, merges: bool | None = None) -> "Frame":
        """The rows of `sheet`. `merges` says whether rows with one id are copies; by default it is judged."""
        if not sheet.ids:
            return Frame(sheet.file, sheet.rows, {}, classes, scratch)
        from corestack_cli.readers.join import keys

        ids = {name: cells.text() for name, cells in sheet.ids.items()}
        if (empty := keys.first_empty([*ids.values()])) is not None:
            raise InputError(f"{sheet.file}, row {empty + 1}: the id is empty. Mend it, or see --id-col.")
        numbers, count = keys.number_keys([*ids.values()])
        frame = Frame(sheet.file, sheet.rows, ids, classes, scratch)
        if count == sheet.rows:
            return frame
        firsts = Placement.of(numbers, count).sources
        if not (_are_copies(sheet, classes, numbers, firsts) if merges is None else merges):
            return replace(frame, shared_ids=numbers)
        return replace(
            frame, rows=count, ids={name: cells.take(firsts).text() for name, cells in sheet.ids.items()}
        )

    def id_columns(self, kept: Ints | None) -> dict[str, Sliceable]:
        if not self.ids:
            return {}
        from corestack_cli.readers.decode.arrow import to_arrow
        from corestack_cli.readers.join.keys import IdColumn

        return {
            name: IdColumn(text if kept is None else text.take(to_arrow(kept)))
            for name, text in self.ids.items()
        }

    def id_at(self, row: int) -> str | None:
        if not self.ids:
            return None
        from corestack_cli.readers.join.keys import shown_key

        return shown_key([*self.ids.values()], row)

    def add_models(self, sheet: Sheet, placement: Placement | None = None) -> None:
        placement = placement or self._place(sheet)
        sources = None if placement is None else placement.sources
        self._add_facts(sheet, placement, [member.name for member in sheet.members])
        listed = np.ones(self.rows, bool) if sources is None else sources >= 0
        self.listed = listed if self.listed is None else self.listed | listed
        for member in sheet.members:
            if self.all_zero is None or self.all_zero.any():
                zero = (np.arange(self.rows) if sources is None else sources) < member.zero_rows
                self.all_zero = zero if self.all_zero is None else self.all_zero & zero
            if placement is not None and placement.copies:
                member = replace(
                    member, values=average(member.values, placement.targets, self.rows, self.scratch)
                )
                self.notes["copies"] = max(self.notes["copies"], placement.copies)
            elif placement is not None:
                member = replace(member, values=gather(member.values, placement.sources, self.scratch))
            self.members.append(member)

    def add_facts(self, sheet: Sheet) -> None:
        """Take labels or folds from a file of their own, in which one row may serve many."""
        if sheet.ids and self.ids and not self._same_ids(sheet):
            from corestack_cli.readers.join import keys

            own = {name.casefold(): text for name, text in self.ids.items()}
            paired = [own[name.casefold()] for name in sheet.ids if name.casefold() in own] or [*own.values()]
            theirs = keys.texts_of([*sheet.ids.values()])
            rows = keys.find_keys(paired, theirs)
            if (rows < 0).any():
                raise InputError(
                    f"{sheet.file} lacks {rows_text(int((rows < 0).sum()))} that {self.file} has, such as id "
                    f"{self.id_at(int(rows.argmin()))}. Is it the right file? See also --id-col."
                )
            numbers, count = keys.number_keys(theirs)
            if count < sheet.rows and sheet.truth is not None:
                labels = self.classes.encode(sheet.truth)
                if self._differing(labels, labels[Placement.of(numbers, count).sources][numbers]).any():
                    raise InputError(
                        f"{sheet.file} gives one id different labels. Name the whole key with --id-col."
                    )
            sheet = sheet.take(rows)
        self._require_rows(sheet)
        self._add_facts(sheet, None, [""])

    def _same_ids(self, sheet: Sheet) -> bool:
        pairs = zip(sheet.ids.values(), self.ids.values(), strict=False)
        return len(sheet.ids) == len(self.ids) and all(cells.text().equals(text) for cells, text in pairs)

    def _require_rows(self, sheet: Sheet) -> None:
        if sheet.rows != self.rows:
            off_by_one = " If one of them has a header that is a number, name the column." * (
                abs(sheet.rows - self.rows) == 1
            )
            raise InputError(
                f"{sheet.file} has {rows_text(sheet.rows)}, but {self.file} has {self.rows:,}, and they share no "
                f"ids to join by. All files must be of the same rows.{off_by_one}"
            )

    def _place(self, sheet: Sheet) -> Placement | None:
        """`None` when the sheet's rows are the frame's, in order."""
        if not sheet.ids or not self.ids:
            self._require_rows(sheet)
            self.by_id = False
            return None
        if self._same_ids(sheet):
            return None
        from corestack_cli.readers.join import keys

        theirs = keys.texts_of([*sheet.ids.values()])
        if self.shared_ids is not None:
            raise InputError(
                f"The ids of {self.file} stand for several rows each, so {sheet.file}, which has other rows or "
                "another order, cannot be joined to it. Name the whole key, with --id-col for each column."
            )
        targets = keys.find_keys(theirs, [*self.ids.values()])
        strangers = targets < 0
        if strangers.any() and (strangers.all() or not self.drops_strangers):
            raise InputError(
                f"{sheet.file} has {rows_text(int(strangers.sum()))} that {self.file} lacks, such as id "
                f"{keys.shown_key(theirs, int(strangers.argmax()))} (row {strangers.argmax() + 1}). Check --id-col; "
                "`--id-col none` joins by position, and `oof --on-missing drop-rows` keeps the rows that all have."
            )
        self.notes["strangers"] = max(self.notes["strangers"], int(strangers.sum()))
        self.notes["reordered"] += len(sheet.members) * bool((np.diff(targets) < 0).any())
        return Placement.of(targets, self.rows)

    def _add_facts(self, sheet: Sheet, placement: Placement | None, owners: list[str]) -> None:
        if sheet.truth is not None:
            self._add_labels(sheet.truth, placement)
        for role, cells in sheet.facts.items():
            if role == "fold":
                self.folds |= dict.fromkeys(owners, self._folds_of(cells, placement))
            elif role not in self.facts:
                self.facts[role] = (
                    cells if placement is None else cells.take(np.maximum(placement.sources, 0))
                )

    def _folds_of(self, cells: Cells, placement: Placement | None) -> Ints:
        if placement is None and self._last_folds and self._last_folds[0].same_as(cells):
            return self._last_folds[1]
        folds = fold_numbers(cells)
        if placement is not None:
            folds = np.append(folds, np.array(-1, folds.dtype))[placement.sources]
        folds = next((known for known in self.folds.values() if np.array_equal(known, folds)), folds)
        self._last_folds = (cells, folds) if placement is None else None
        return folds

    def _add_labels(self, truth: Truth, placement: Placement | None) -> None:
        if placement is None and self._last_truth and self._last_truth.cells.same_as(truth.cells):
            return
        self._last_truth = truth if placement is None else None
        own = self.classes.encode(truth, by_position=self._labels_from is not None)
        if self.labels is None:
            self.labels = np.full((self.rows, *own.shape[1:]), np.nan, own.dtype)
            self._labels_from = replace(truth, cells=ArrayCells(np.empty(0)))
        targets = np.arange(self.rows) if placement is None else placement.targets
        if (gaps := np.isnan(self.labels)).any():
            placed = own if placement is None else np.concatenate([own, own[:1] * np.nan])[placement.sources]
            self.labels[gaps] = placed[gaps]
        differing = self._differing(own, self.labels[targets]) & (targets >= 0)
        if differing.any() and self._labels_from is not None:
            raise self._disagreement(truth, self._labels_from, differing, placement)

    def _differing(self, own: Floats, known: Floats) -> Bools:
        slack: Array | float = 0.0
        if self.classes.task == "regression":
            slack = _LABEL_TOLERANCE * (
                np.abs(own) + np.abs(own[~np.isnan(own)][:1000]).sum() / min(len(own), 1000)
            )
        differing: Bools = (np.abs(own - known) > slack).reshape(len(own), -1).any(axis=1)
        return differing

    def _disagreement(
        self, truth: Truth, first: Truth, differing: Bools, placement: Placement | None
    ) -> InputError:
        row = int(differing.argmax())
        count = f"in {differing.sum():,} of {rows_text(len(differing))}, first in row {row + 1}"
        if not self.ids or not self.by_id:
            return RowOrderError(
                f"The labels of {truth.where} differ from those of {first.where} {count}. The rows are in "
                "another order, and there are no ids to join them by. Save every model's rows in one order "
                "(without shuffling), or with an id column."
            )
        shown = self.id_at(row if placement is None else int(placement.targets[row]))
        return InputError(
            f"The labels of {truth.where} differ from those of {first.where} {count} (id {shown}). Either the ids "
            "do not name the same rows, or the labels are another column: see --id-col and --label-col."
        )


def _are_copies(sheet: Sheet, classes: Classes, numbers: Ints, firsts: Ints) -> bool:
    """Repeated CV copies every row and padding a few; ids that repeat unevenly are groups, like patients."""
    counts = np.bincount(numbers)
    if sheet.truth is not None:
        labels = classes.encode(sheet.truth)
        if not np.allclose(labels, labels[firsts][numbers], equal_nan=True):
            return False
    return bool(
        counts.min() == counts.max() or len(numbers) - len(counts) <= max(8, _FEW_COPIES * len(numbers))
    )
