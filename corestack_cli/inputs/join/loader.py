"""Reading planned files in full, as sheets whose models are on the pool's scale."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from corestack_cli.core import limits
from corestack_cli.core.arrays import Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.scales import Scale, detect_scale, scale_of_new
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.wording import listing
from corestack_cli.formats.lazy import LazyArray, Scratch, gather, reshaped, split_columns
from corestack_cli.inputs.decode.cells import ColumnCells
from corestack_cli.inputs.decode.table import Arrays
from corestack_cli.inputs.join.sheets import Sheet, load_sheet
from corestack_cli.inputs.join.sides import rows_of_side
from corestack_cli.inputs.join.values import Converted, Member, Origin, leading_zero_rows, sample_of
from corestack_cli.inputs.meaning.classes import Classes
from corestack_cli.inputs.meaning.grouping import ModelColumns
from corestack_cli.inputs.meaning.plan import Planned
from corestack_cli.inputs.naming import Side
from corestack_cli.storage.blocks import map_ordered

_MOST_THREADS = 4


@dataclass(frozen=True)
class _Raw:
    """A model's numbers as the file has them."""

    model: ModelColumns
    values: LazyArray
    hard: bool = False
    """Whether they are class indices."""


@dataclass(frozen=True)
class Loader:
    classes: Classes
    side: Side
    scratch: Scratch
    ignored: int | None = None
    """The label of rows to leave out."""
    known_scales: Mapping[str, Scale] = field(default_factory=dict)
    """By model: that of its OOF file."""
    choose: Callable[[Sequence[str]], Sequence[str]] = list
    """Renames the models of a long table, with "" for those not wanted."""
    oof_rows: int = 0
    row_by_row: bool = False

    def each(self, bundles: Sequence[Sequence[Planned]], threads: int) -> Iterator[list[Sheet]]:
        """The sheets of each bundle of files in turn, with a few more being read meanwhile."""
        if all(isinstance(planned.opened.table, Arrays) for bundle in bundles for planned in bundle):
            return map(self._bundle, bundles)  # Arrays are read later, a block at a time.
        runtime = Runtime(jobs=min(threads, _MOST_THREADS))
        return map_ordered(self._bundle, bundles, runtime, "Reading the files", job_bytes=0)

    def _bundle(self, bundle: Sequence[Planned]) -> list[Sheet]:
        return [sheet for planned in bundle for sheet in self._sheets(planned)]

    def _sheets(self, planned: Planned) -> list[Sheet]:
        sheet, raws = self._load(planned)
        if chosen := rows_of_side(sheet, planned.opened.roles.side, self.side, self.oof_rows):
            rows, note = chosen[0], f"Only the rows {chosen[1]} were read."
            sheet, raws = replace(sheet.take(rows), note=note), [self._take(raw, rows) for raw in raws]
        if self.side == "test":
            sheet = sheet.without("fold")
        if "model" in sheet.facts:
            return self._long_sheets(planned, sheet, raws)
        return [replace(sheet, members=tuple(self._member(planned, raw) for raw in raws))]

    def _load(self, planned: Planned) -> tuple[Sheet, list[_Raw]]:
        hard = {model.columns[0] for model in planned.models if self._may_be_hard(planned, model)}
        chosen = [model.chosen for model in planned.models if model.chosen]
        groups = list(dict.fromkeys(m.columns for m in planned.models if m.columns[0] not in hard))
        cells = [*sorted(hard), *chosen]
        sheet, loaded = load_sheet(planned.opened, groups, cells, self.scratch, self.ignored)
        matrices = dict(zip(groups, loaded.numbers, strict=False))
        to_split = {model.columns for model in planned.models if model.index is not None}
        apart = {columns: split_columns(matrices[columns], self.scratch) for columns in to_split}

        def raw(model: ModelColumns) -> _Raw:
            where = f"{sheet.file}, column {model.chosen or model.columns[0]!r}"
            if model.columns[0] in hard:
                return self._from_cells(model, loaded.cells[model.columns[0]], where)
            if model.index is not None:
                return _Raw(model, reshaped(apart[model.columns][model.index], (1,)))
            if model.chosen is None:
                return _Raw(model, matrices[model.columns])
            labels = self._from_cells(model, loaded.cells[model.chosen], where).values[:]
            scores = matrices[model.columns][:]
            return _Raw(model, labels * scores + (1 - labels) * (1 - scores))

        return sheet, [raw(model) for model in planned.models]

    def _take(self, raw: _Raw, rows: Ints) -> _Raw:
        return replace(raw, values=gather(raw.values, rows, self.scratch))

    def _long_sheets(self, planned: Planned, sheet: Sheet, raws: Sequence[_Raw]) -> list[Sheet]:
        """A sheet for each value of the model column."""
        given, coded = planned.opened.input, sheet.facts["model"].coded()
        sheet = sheet.without("model")
        prefix = raws[0].model.name
        if len(coded.values) == 1 and (prefix or given.source or given.name in self.known_scales):
            # The column only repeats what the file's name says.
            if len(raws) == 1:
                raws = [replace(raws[0], model=replace(raws[0].model, name=given.name))]
            return [replace(sheet, members=tuple(self._member(planned, raw) for raw in raws))]
        limits.at_most(len(coded.values), limits.MODELS, "models", sheet.file)
        if len(raws) > 1 or coded.codes.min() < 0:
            raise InputError(
                f"{sheet.file} has the column {planned.opened.roles.model!r}, so each row must name its "
                "model and hold one prediction. Choose that with --pred-col."
            )
        names = [prefix + value for value in coded.values]
        if given.source is not None:
            if given.source.part not in coded.values:
                raise InputError(
                    f"{sheet.file} holds several models. Give `part`: one of {listing(coded.values)}."
                )
            names = [given.name if value == given.source.part else "" for value in coded.values]
        sheets = []
        for code, name in enumerate(self.choose(names)):
            if name:
                rows = np.flatnonzero(coded.codes == code)
                model = replace(raws[0].model, name=name, part=coded.values[code])
                raw = replace(self._take(raws[0], rows), model=model)
                sheets.append(replace(sheet.take(rows), members=(self._member(planned, raw),)))
        return sheets

    def _may_be_hard(self, planned: Planned, model: ModelColumns) -> bool:
        column = planned.opened.table.columns[model.columns[0]]
        has_classes = self.classes.task in ("binary", "multiclass")
        is_lone = len(model.columns) == column.width == 1
        # Scores stay scores in a batch where they happen to be whole numbers.
        were_scores = self.classes.task == "binary" and self.known_scales.get(model.name) not in (
            None,
            "hard labels",
        )
        return is_lone and (not column.numeric or (column.discrete and has_classes and not were_scores))

    def _from_cells(self, model: ModelColumns, cells: ColumnCells, where: str) -> _Raw:
        """Class indices if every cell names a class; else the numbers as they are."""
        numbers, task = cells.numbers(), self.classes.task
        if numbers is not None and (task == "regression" or (numbers[np.isfinite(numbers)] % 1).any()):
            return _Raw(model, numbers[:, None])
        coded = cells.coded()
        indices = self.classes.indices_of(coded.values, by_position=numbers is not None)
        if -1 not in indices and task in ("binary", "multiclass"):
            return _Raw(model, np.array([*indices, np.nan])[coded.codes][:, None], hard=True)
        if numbers is not None and task == "binary":
            return _Raw(model, numbers[:, None])
        strangers = [value for value, index in zip(coded.values, indices, strict=True) if index < 0]
        raise InputError(
            f"{where} holds {listing(strangers)}: neither predictions nor classes. See --pred-col."
        )

    def _member(self, planned: Planned, raw: _Raw) -> Member:
        opened, classes, model = planned.opened, self.classes, raw.model
        where = opened.path if model.part is None else f"{opened.path} ({model.name})"
        if raw.values.dtype.kind not in "fiub":
            raise InputError(f"{where} holds {raw.values.dtype} values, which cannot be predictions.")
        shape = replace(planned.shape_of(model), file=where)
        columns = np.array([len(classes.names) - 1]) if raw.hard else classes.columns_of(shape)
        scale = self._scale(planned, raw, where)
        usual = columns.tolist() in (list(classes.unnamed), [len(classes.names) - 1])
        origin = Origin(
            files=(opened.input.file.shown,),
            part=model.part,
            columns=model.columns if opened.table.named and model.part is None else (),
            classes=() if usual else tuple(classes.names[column] for column in columns),
            scale=scale,
        )
        values = Converted(raw.values, where, classes.task, scale, columns, len(classes.names))
        zero_rows = 0 if raw.hard else leading_zero_rows(raw.values)
        return Member(model.name, opened.path, values, origin, zero_rows)

    def _scale(self, planned: Planned, raw: _Raw, where: str) -> Scale:
        source, task = planned.opened.input.source, self.classes.task
        if task == "regression" or raw.hard:
            return "hard labels" if raw.hard else "values"
        if source is not None and source.scale is not None and source.scale not in ("values", "hard labels"):
            return source.scale
        sample, known = sample_of(raw.values), self.known_scales.get(raw.model.name)
        exclusive = task != "multilabel" and sample.shape[1] > 1
        scale = (
            scale_of_new(sample, exclusive, known, self.row_by_row)
            if known
            else detect_scale(sample, exclusive)
        )
        if scale is None:
            raise InputError(
                f"{where}: values from {np.nanmin(sample):.4g} to {np.nanmax(sample):.4g} are not "
                f"{known or 'probabilities, percentages or logits'}. Save probabilities, or state the "
                "`scale` in a sources YAML."
            )
        return scale
