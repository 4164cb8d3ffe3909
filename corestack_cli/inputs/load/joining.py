"""Laying every file of a plan onto the same rows."""

from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from corestack_cli.core import limits
from corestack_cli.core.arrays import Bools, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import rows_text
from corestack_cli.formats.cells import ColumnCells
from corestack_cli.formats.scratch import Scratch, average, gather
from corestack_cli.inputs.classes import ClassIndex
from corestack_cli.inputs.load.combining import load_models
from corestack_cli.inputs.load.facts import NO_FOLD, UNKNOWN_FOLD, fold_numbers
from corestack_cli.inputs.load.labels import Labels, RowMapping
from corestack_cli.inputs.load.loaded_file import LoadedFile, RowColumns, columns_at, load_row_file
from corestack_cli.inputs.load.values import ModelValues
from corestack_cli.inputs.open_files import OpenFiles
from corestack_cli.inputs.plan import ROW_NUMBERS, Plan
from corestack_cli.inputs.refusal import AdvisedError, RowOrderError

if TYPE_CHECKING:
    from corestack_cli.inputs.keys import Keys

SHARED = ""
"""In `JoinedRows.folds`, the folds that are no one model's."""

_FEW_ROWS = 0.002
"""Another order changes more of the labels than this share, unless a class is rarer still."""
_OTHER_IDS = "--id-col names other ids, and `--id-col none` joins by position."


def join(plan: Plan, files: OpenFiles, every_id: bool = False) -> "JoinedRows":
    """With `every_id`, the rows are those that any model has."""
    limits.at_most(len(plan.models), limits.MODELS, "models", "The pool")
    files.open_all({path: plan.of_file(path).csv for path in plan.paths})
    shared = [load_row_file(path, plan, files) for path in plan.shared_files]
    models = load_models(plan, files)
    leader = next(models)
    if shared and plan.rows_of is None:
        base = max(shared, key=lambda loaded: bool(loaded.ids))
        if base.ids.keys() & ROW_NUMBERS:
            base = replace(base, ids=dict(zip(leader[0].ids, base.ids.values(), strict=False)))
    else:
        base = _in_order(leader[0], plan, shared)

    joined = JoinedRows.of(base, plan, files.scratch)
    for loaded, _ in load_models(plan, files) if every_id else ():
        joined.add_ids(loaded)
    for loaded in shared:
        joined.add_shared(loaded)
    for loaded, combine in chain([leader], models):
        joined.add_models(loaded, are_folds=combine == "folds")
    return joined


def keys_of(loaded: LoadedFile) -> "Keys":
    """Loads pyarrow, which files with no ids do without."""
    from corestack_cli.inputs.keys import Keys

    return Keys({name: cells.text() for name, cells in loaded.ids.items()})


@dataclass
class JoinedRows:
    """Takes in files one at a time, so that no more than a few files' ids are ever in memory."""

    file: str
    rows: int
    keys: "Keys | None"
    labels: Labels
    scratch: Scratch
    drops_unknown_ids: bool
    id_groups: Ints | None = None
    """Numbers the ids, where an id stands for several different rows."""
    models: list[ModelValues] = field(default_factory=list)
    folds: dict[str, Ints] = field(default_factory=dict)
    """By model, or by `SHARED`."""
    row_columns: RowColumns = field(default_factory=dict)
    listed: Bools | None = None
    """The rows that some model's file has."""
    by_id: bool = True
    reordered: set[str] = field(default_factory=set)
    copies: int = 0
    unknown_ids: int = 0
    _last_folds: tuple[ColumnCells, Ints] | None = None

    @staticmethod
    def of(base: LoadedFile, plan: Plan, scratch: Scratch) -> "JoinedRows":
        keys = keys_of(base) if base.ids else None
        labels = Labels(ClassIndex.of(plan))
        joined = JoinedRows(base.file, base.rows, keys, labels, scratch, plan.on_missing != "refuse")
        if keys is None:
            return joined
        if (empty := keys.first_empty()) is not None:
            raise AdvisedError(f"{base.file}, row {empty + 1}: the id is empty. Mend it.", id_col=_OTHER_IDS)
        numbers, count = keys.numbered()
        if count < base.rows and plan.repeats == "group":
            return replace(joined, id_groups=numbers)
        return joined if count == base.rows else replace(joined, rows=count, keys=keys.distinct())

    @property
    def id_names(self) -> list[str]:
        return [] if self.keys is None else list(self.keys.columns)

    def id_at(self, row: int) -> str | None:
        return None if self.keys is None else self.keys.shown(row)

    def unlabelled(self) -> Bools:
        values = np.zeros(self.rows) if self.labels.values is None else self.labels.values
        return np.asarray(np.isnan(values).reshape(self.rows, -1).any(axis=1))

    def add_ids(self, loaded: LoadedFile) -> None:
        """Make room for its rows. A file that shares none is of another data set, and is refused later."""
        if self.keys is not None and loaded.ids and self.id_groups is None:
            theirs = keys_of(loaded).distinct()
            if 0 < len(new := np.flatnonzero(self.keys.find(theirs) < 0)) < len(theirs):
                self.keys, self.rows = self.keys.followed_by(theirs.take(new)), self.rows + len(new)

    def add_shared(self, loaded: LoadedFile) -> None:
        """Take labels or folds from a file of their own, in which one row may serve many."""
        if loaded.ids and self.keys is not None and not (theirs := keys_of(loaded)).same_as(self.keys):
            rows = theirs.find(self.keys.like(theirs))
            if (rows < 0).any():
                raise AdvisedError(
                    f"{loaded.file} lacks {rows_text(int((rows < 0).sum()))} that {self.file} has, such as "
                    f"id {self.id_at(int(rows.argmin()))}. Is it the right file?",
                    id_col=_OTHER_IDS,
                )
            self._require_one_label_an_id(loaded, theirs)
            loaded = loaded.take(rows)
        self._require_rows(loaded)
        self.by_id &= bool(loaded.ids) or loaded.labels is None
        self._add_row_columns(loaded, None, [SHARED])

    def add_models(self, loaded: LoadedFile, are_folds: bool) -> None:
        has_ids = bool(loaded.ids) and self.keys is not None
        self.by_id &= has_ids
        mapping = self._by_id(loaded) if has_ids else self._by_position(loaded, are_folds)
        self._add_row_columns(loaded, mapping, [model.name for model in loaded.models])
        present = np.ones(self.rows, bool) if mapping is None else mapping.sources >= 0
        self.listed = present if self.listed is None else self.listed | present
        if mapping is None:
            self.models += loaded.models
            return

        copies = mapping.copies
        self.copies = max(self.copies, copies)
        is_fold_mean = bool(copies) and _is_in_every_fold(loaded, mapping)
        if not are_folds and (np.diff(mapping.sources[present]) < 0).any():
            self.reordered.update(model.name for model in loaded.models)
        for model in loaded.models:
            if copies:
                values = average(model.values, mapping.targets, self.rows, self.scratch)
            else:
                values = gather(model.values, mapping.sources, self.scratch)
            self.models.append(replace(model, values=values, is_fold_mean=is_fold_mean))

    def _by_position(self, loaded: LoadedFile, are_folds: bool) -> RowMapping | None:
        """The fold file, if there is one, says where each fold's rows go, and which a time split omits."""
        folds = self.folds.get(SHARED)
        if folds is not None and are_folds:
            return RowMapping.of(_places_of_folds(loaded, folds), self.rows)
        if folds is not None and loaded.rows == np.count_nonzero(folds > NO_FOLD) < self.rows:
            return RowMapping.of(np.flatnonzero(folds > NO_FOLD), self.rows)
        self._require_rows(loaded)
        return None

    def _by_id(self, loaded: LoadedFile) -> RowMapping | None:
        """`None` when its rows are the pool's, in order."""
        assert self.keys is not None
        theirs = keys_of(loaded)
        if theirs.same_as(self.keys):
            return None
        if self.id_groups is not None:
            raise AdvisedError(
                f"The ids of {self.file} stand for several rows each, so {loaded.file}, which has other rows "
                "or another order, cannot be joined to it.",
                id_col="Name the whole key, with --id-col for each column.",
            )
        targets = self.keys.find(theirs)
        unknown = np.flatnonzero(targets < 0)
        if len(unknown) == loaded.rows or (len(unknown) and not self.drops_unknown_ids):
            keep = {"on_missing": "`--on-missing drop-rows` keeps the rows that all have."}
            raise AdvisedError(
                f"{loaded.file} has {rows_text(len(unknown))} that {self.file} lacks, such as id "
                f"{theirs.shown(unknown[0])} (row {unknown[0] + 1}).",
                **(keep if len(unknown) < loaded.rows else {}),
                id_col=_OTHER_IDS,
            )
        self.unknown_ids = max(self.unknown_ids, len(unknown))
        return RowMapping.of(targets, self.rows)

    def _require_rows(self, loaded: LoadedFile) -> None:
        if loaded.rows != self.rows:
            raise InputError(
                f"{loaded.file} has {rows_text(loaded.rows)}, but {self.file} has {self.rows:,}, and they "
                "share no ids to join by. All the files must be of the same rows of one data set: a glob "
                "can choose them."
            )

    def _require_one_label_an_id(self, loaded: LoadedFile, keys: "Keys") -> None:
        numbers, count = keys.numbered()
        if loaded.labels is not None and count < loaded.rows:
            labels = self.labels.classes.encode(loaded.labels)
            if self.labels.differ(labels, labels[RowMapping.of(numbers, count).sources][numbers]).any():
                raise AdvisedError(
                    f"{loaded.file} gives one id different labels.",
                    id_col="Name the whole key with --id-col.",
                )

    def _add_row_columns(self, loaded: LoadedFile, mapping: RowMapping | None, owners: list[str]) -> None:
        if loaded.labels is not None and (differing := self.labels.add(loaded.labels, mapping)) is not None:
            raise self._disagreement(loaded.labels.where, differing, mapping)
        if loaded.folds is not None:
            self.folds |= dict.fromkeys(owners, self._folds_of(loaded.folds, mapping))
        new = {name: read for name, read in loaded.row_columns.items() if name not in self.row_columns}
        placed = new if mapping is None or not new else columns_at(new, np.maximum(mapping.sources, 0))
        self.row_columns = {**self.row_columns, **placed}

    def _folds_of(self, cells: ColumnCells, mapping: RowMapping | None) -> Ints:
        """Models with the same folds share one array."""
        if mapping is None and self._last_folds and self._last_folds[0].same_as(cells):
            return self._last_folds[1]
        folds = fold_numbers(cells)
        if mapping is not None:
            folds = np.append(folds, np.int32(UNKNOWN_FOLD))[mapping.sources]
        folds = next((known for known in self.folds.values() if np.array_equal(known, folds)), folds)
        self._last_folds = (cells, folds) if mapping is None else None
        return folds

    def _disagreement(self, where: str, differing: Bools, mapping: RowMapping | None) -> InputError:
        row = int(differing.argmax())
        fact = (
            f"The labels of {where} differ from those of {self.labels.where} in {differing.sum():,} of "
            f"{rows_text(len(differing))}, first in row {row + 1}"
        )
        if not self.by_id and differing.mean() < _FEW_ROWS:
            return InputError(f"{fact}. The other rows agree, so one of these files has those labels wrong.")
        if not self.by_id:
            return RowOrderError(
                f"{fact}. The rows are in another order, and there are no ids to join them by. Save every "
                "model's rows in one order (without shuffling), or with an id column."
            )
        shown = self.id_at(row if mapping is None else int(mapping.targets[row]))
        return AdvisedError(
            f"{fact} (id {shown}). Either the ids do not name the same rows, or these are not the labels.",
            id_col="Name other ids with --id-col.",
            label_col="Name another label with --label-col.",
        )


def _in_order(leader: LoadedFile, plan: Plan, shared: list[LoadedFile]) -> LoadedFile:
    folds = next((loaded.folds for loaded in shared if loaded.folds is not None), None)
    if plan.order == "ids" and leader.ids:
        return leader.take(keys_of(leader).order())
    if plan.order == "folds" and folds is not None:
        return leader.take(np.argsort(_places_of_folds(leader, fold_numbers(folds))))
    return leader


def _places_of_folds(loaded: LoadedFile, folds: Ints) -> Ints:
    """For each row of a model's folds, its place among the rows of the fold file."""
    own = np.zeros(loaded.rows, int) if loaded.folds is None else fold_numbers(loaded.folds)
    rows = np.flatnonzero(folds > NO_FOLD)
    sizes, wanted = (np.bincount(numbers[numbers > NO_FOLD]).tolist() for numbers in (own, folds))
    if sizes != wanted or loaded.rows != len(rows):
        raise InputError(
            f"The folds of {loaded.file} have {sizes[:10]} rows, but those of the fold file have "
            f"{wanted[:10]}. Save ids with each fold's predictions."
        )
    places = np.empty(loaded.rows, np.intp)
    places[np.argsort(own, kind="stable")] = rows[np.argsort(folds[rows], kind="stable")]
    return places


def _is_in_every_fold(loaded: LoadedFile, mapping: RowMapping) -> bool:
    """Repeated cross-validation lists a row several times too, but in only some of the folds."""
    if loaded.folds is None:
        return False
    folds, rows = fold_numbers(loaded.folds).astype(np.int64), mapping.targets
    n_folds, n_rows = len(np.unique(folds)), len(np.unique(rows))
    return n_folds > 1 and len(np.unique(folds * (len(mapping.sources) + 1) + rows)) == n_folds * n_rows
