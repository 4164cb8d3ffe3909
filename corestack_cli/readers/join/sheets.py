"""Reading a planned file in full: its ids, its facts about each row, and its models."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np

from corestack_cli.core.arrays import Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import track
from corestack_cli.readers import limits
from corestack_cli.readers.decode.cells import ArrayCells, Cells
from corestack_cli.readers.decode.formats import reading
from corestack_cli.readers.decode.lazy import Joined, LazyArray, Reshaped, Scratch, gather, split_columns
from corestack_cli.readers.decode.table import Arrays
from corestack_cli.readers.join.values import Converted, Member, Origin, leading_zero_rows, sample_of
from corestack_cli.readers.meaning.class_names import class_names
from corestack_cli.readers.meaning.files import Opened
from corestack_cli.readers.meaning.grouping import ModelColumns
from corestack_cli.readers.meaning.plan import Planned
from corestack_cli.readers.meaning.target import Classes, Truth
from corestack_cli.readers.scales import Scale, detect_scale
from corestack_cli.readers.wording import listing

_FACTS = ("fold", "repeat", "group", "weight", "model")
_MOST_THREADS = 4


@dataclass(frozen=True)
class Sheet:
    """Rows that came together."""

    file: str
    rows: int
    ids: Mapping[str, Cells]
    truth: Truth | None
    facts: Mapping[str, Cells]
    """By role: `fold`, `repeat`, `group`, `weight`."""
    members: tuple[Member, ...] = ()

    def take(self, rows: Ints) -> "Sheet":
        """These rows of everything but the members."""
        truth = self.truth and replace(self.truth, cells=self.truth.cells.take(rows))
        ids, facts = (
            {name: cells.take(rows) for name, cells in own.items()} for own in (self.ids, self.facts)
        )
        return Sheet(self.file, len(rows), ids, truth, facts)


def load_facts(opened: Opened, scratch: Scratch, ignored: str | None = None) -> Sheet:
    return _load(opened, [], [], scratch, ignored)[0]


@dataclass(frozen=True)
class Loader:
    classes: Classes
    scratch: Scratch
    ignored: str | None = None
    """The label of rows to leave out."""
    known_scales: Mapping[str, Scale] = field(default_factory=dict)
    """By model: that of its OOF file."""
    choose: Callable[[Sequence[str]], Sequence[str | None]] = list
    """Renames the models of a long table, with `None` for those not wanted."""

    def each(self, bundles: Sequence[Sequence[Planned]], threads: int) -> Iterator[list[Sheet]]:
        """The sheets of each bundle in turn, with a few more being read meanwhile."""
        tables = any(not isinstance(planned.opened.table, Arrays) for bundle in bundles for planned in bundle)
        threads = min(threads, _MOST_THREADS, len(bundles)) if tables else 1
        if threads == 1:
            yield from (
                track(map(self._bundle, bundles), "Reading", len(bundles))
                if tables
                else map(self._bundle, bundles)
            )
            return
        with ThreadPoolExecutor(threads) as executor:
            running = [executor.submit(self._bundle, bundle) for bundle in bundles[:threads]]
            for index in track(range(len(bundles)), "Reading", len(bundles)):
                sheets = running.pop(0).result()
                running += [
                    executor.submit(self._bundle, bundle) for bundle in bundles[index + threads :][:1]
                ]
                yield sheets

    def _bundle(self, bundle: Sequence[Planned]) -> list[Sheet]:
        return [sheet for planned in bundle for sheet in self._sheets(planned)]

    def _sheets(self, planned: Planned) -> list[Sheet]:
        opened = planned.opened
        hard = [model.columns[0] for model in planned.models if self._may_be_hard(planned, model)]
        groups = list(
            dict.fromkeys(model.columns for model in planned.models if model.columns[0] not in hard)
        )
        sheet, numbers, cells = _load(opened, groups, hard, self.scratch, self.ignored)
        arrays = dict(zip(groups, numbers, strict=True))
        split = {m.columns for m in planned.models if m.index is not None}
        apart = {columns: split_columns(arrays[columns], self.scratch) for columns in split}
        raw: list[tuple[LazyArray, Scale | None]] = [
            self._hard_labels(cells[m.columns[0]], f"{opened.path}, column {m.columns[0]!r}")
            if m.columns[0] in hard
            else (arrays[m.columns] if m.index is None else Reshaped(apart[m.columns][m.index], (1,)), None)
            for m in planned.models
        ]
        if "model" in sheet.facts:
            return self._long_sheets(planned, sheet, *raw[0])
        members = (self._member(planned, model, *own) for model, own in zip(planned.models, raw, strict=True))
        return [replace(sheet, members=tuple(members))]

    def _long_sheets(
        self, planned: Planned, sheet: Sheet, raw: LazyArray, scale: Scale | None
    ) -> list[Sheet]:
        path, source = planned.opened.path, planned.opened.input.source
        coded = sheet.facts["model"].coded()
        limits.at_most(len(coded.values), limits.MODELS, "models", path)
        if len(planned.models) > 1 or coded.codes.min() < 0:
            raise InputError(
                f"{path} has the column {planned.opened.roles.model!r}, so each row must name its model and hold "
                "one prediction. Choose that with --pred-col."
            )
        sheet = replace(sheet, facts={role: cells for role, cells in sheet.facts.items() if role != "model"})
        names: Sequence[str | None] = [planned.models[0].name + value for value in coded.values]
        if source is not None:
            if source.part not in coded.values and len(coded.values) > 1:
                raise InputError(f"{path} holds several models. Give `part`: one of {listing(coded.values)}.")
            names = [
                planned.opened.input.name if source.part in (value, None) else None for value in coded.values
            ]
        elif len(coded.values) == 1 and planned.models[0].name:
            names = [planned.opened.input.name]
        sheets = []
        for code, name in enumerate(self.choose([name or "" for name in names])):
            if name:
                rows = np.flatnonzero(coded.codes == code)
                model = replace(planned.models[0], name=name)
                member = self._member(planned, model, gather(raw, rows, self.scratch), scale)
                sheets.append(
                    replace(
                        sheet.take(rows),
                        members=(replace(member, origin=replace(member.origin, part=coded.values[code])),),
                    )
                )
        return sheets

    def _may_be_hard(self, planned: Planned, model: ModelColumns) -> bool:
        column = planned.opened.table.columns[model.columns[0]]
        lone = len(model.columns) == column.width == 1
        return lone and (
            not column.numeric or (column.discrete and self.classes.task in ("binary", "multiclass"))
        )

    def _hard_labels(self, cells: Cells, where: str) -> tuple[LazyArray, Scale | None]:
        """Class indices if every cell names a class; else the numbers as they are."""
        numbers = cells.numbers()
        if numbers is not None and (
            self.classes.task == "regression" or (numbers[np.isfinite(numbers)] % 1).any()
        ):
            return numbers[:, None], None
        coded = cells.coded()
        indices = self.classes.indices_of(coded.values, by_position=True)
        if min(indices, default=0) >= 0 and self.classes.task in ("binary", "multiclass"):
            return np.array([*indices, np.nan])[coded.codes][:, None], "hard labels"
        if numbers is not None and self.classes.task == "binary":
            return numbers[:, None], None
        strangers = [value for value, index in zip(coded.values, indices, strict=True) if index < 0]
        raise InputError(
            f"{where} holds {listing(strangers)}: neither probabilities nor classes. See --pred-col."
        )

    def _member(self, planned: Planned, model: ModelColumns, raw: LazyArray, scale: Scale | None) -> Member:
        opened, classes = planned.opened, self.classes
        where = (
            opened.path
            if len(planned.models) == 1 and not opened.roles.model
            else f"{opened.path} ({model.name})"
        )
        if raw.dtype.kind not in "fiub":
            raise InputError(f"{where} holds {raw.dtype} values, not numbers.")
        hard = scale == "hard labels"
        columns = np.arange(1) if hard else classes.columns_of(replace(planned.shape_of(model), file=where))
        stated = opened.input.source and opened.input.source.scale
        if classes.task == "regression":
            scale = "values"
        elif not hard:
            exclusive = classes.task != "multilabel" and raw.shape[1] > 1
            known = self.known_scales.get(model.name)
            scale = (
                stated
                if stated not in (None, "values", "hard labels")
                else detect_scale(sample_of(raw), exclusive, known)
            )
        if scale is None:
            sample = sample_of(raw)
            raise InputError(
                f"{where}: values from {np.nanmin(sample):.4g} to {np.nanmax(sample):.4g} are not "
                f"{self.known_scales.get(model.name, 'probabilities, percentages or logits')}. "
                "Save probabilities, or state the `scale` in a sources YAML."
            )
        values = Converted(raw, where, classes.task, scale, columns, len(classes.names))
        part = planned.parts[planned.models.index(model)] if model in planned.models else None
        zero_rows = 0 if hard else leading_zero_rows(raw)
        origin = Origin(
            (opened.input.file.shown,),
            model.columns if opened.table.named else (),
            model.classes or (),
            scale,
            part,
        )
        return Member(model.name, opened.path, values, origin, zero_rows)


def end_to_end(sheets: Sequence[Sheet]) -> Sheet:
    """The files of a model's folds as one sheet."""
    first, rest = sheets[0], sheets[1:]
    if not rest:
        return first
    if odd := next(
        (s for s in rest if (len(s.ids), s.truth is None) != (len(first.ids), first.truth is None)), None
    ):
        raise InputError(
            f"{first.file} and {odd.file} are folds of one model, but differ in their ids or labels."
        )
    ids = {
        name: cells.followed_by([[*s.ids.values()][at] for s in rest])
        for at, (name, cells) in enumerate(first.ids.items())
    }
    truth = first.truth and replace(
        first.truth, cells=first.truth.cells.followed_by([s.truth.cells for s in rest if s.truth])
    )
    roles = [role for role in first.facts if all(role in sheet.facts for sheet in rest)]
    facts = {role: first.facts[role].followed_by([sheet.facts[role] for sheet in rest]) for role in roles}
    file = f"{first.file} and {len(rest)} more"
    members = (
        replace(
            own[0],
            file=file,
            values=Joined([m.values for m in own]),
            origin=replace(own[0].origin, files=tuple(f for m in own for f in m.origin.files)),
        )
        for own in zip(*(sheet.members for sheet in sheets), strict=True)
    )
    return Sheet(file, sum(sheet.rows for sheet in sheets), ids, truth, facts, tuple(members))


def _load(
    opened: Opened,
    groups: Sequence[Sequence[str]],
    hard: Sequence[str],
    scratch: Scratch,
    ignored: str | None,
) -> tuple[Sheet, Sequence[LazyArray], Mapping[str, Cells]]:
    roles, table = opened.roles, opened.table
    facts = {role: name for role in _FACTS if (name := getattr(roles, role))}
    flags = [roles.labels] if len(roles.labels) > 1 else []
    wanted = list(dict.fromkeys([*roles.ids, *(() if flags else roles.labels), *facts.values(), *hard]))
    if wide := [name for name in (*roles.ids, *facts.values()) if table.columns[name].width > 1]:
        raise InputError(f"{opened.path}: {wide[0]!r} must hold one value for each row.")
    with reading(opened.path):
        loaded = table.load([*groups, *flags], wanted, scratch)
    rows = loaded.numbers[0].shape[0] if loaded.numbers else max(map(len, loaded.cells.values()), default=0)
    if not rows:
        raise InputError(f"{opened.path} has no rows.")
    truth = None
    if flags:
        columns = class_names(roles.labels, ()) if table.named else None
        truth = Truth(opened.path, ArrayCells(loaded.numbers[-1][:]), columns, ignored)
    elif roles.labels:
        where = f"{opened.path} (column {roles.labels[0]!r})" if len(table.columns) > 1 else opened.path
        truth = Truth(where, loaded.cells[roles.labels[0]], opened.classes, ignored)
    cells = {role: loaded.cells[name] for role, name in facts.items()}
    if opened.input.fold is not None and opened.input.name:
        cells.setdefault("fold", ArrayCells(np.full(rows, opened.input.fold)))
    sheet = Sheet(opened.path, rows, {name: loaded.cells[name] for name in roles.ids}, truth, cells)
    return sheet, loaded.numbers[: len(groups)], loaded.cells
