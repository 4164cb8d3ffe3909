"""A blend of quantile forecasts, in the layout that its models' files had."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from corestack_cli.core.errors import InputError
from corestack_cli.core.manifest import ForecastLayout
from corestack_cli.core.targets import Quantiles
from corestack_cli.core.wording import listing
from corestack_cli.formats.arrow import strings, to_arrow
from corestack_cli.inputs.forecasts.headers import level_columns
from corestack_cli.inputs.forecasts.long_tables import QUANTILE
from corestack_cli.writers.columns import Column, IdColumn, id_columns, target_column
from corestack_cli.writers.table_layout import TableLayout
from corestack_cli.writers.writer import Export


def forecast_layout(export: Export, layout: ForecastLayout) -> TableLayout:
    ids, levels = id_columns(export.pool), export.pool.classes
    if layout.level is None:
        by_level = [
            target_column(name, export, levels.index(level)) for name, level in layout.headers.items()
        ]
        return TableLayout([*ids, *by_level])
    named = {column.name: column for column in ids}
    own = [
        name for name in layout.columns if name in (layout.level, layout.value, layout.output_type, *named)
    ]
    in_order = dict.fromkeys([*(name for name in named if name not in own), *own])
    return _LineForEachLevel(
        [named.get(name) or target_column(name, export, 0) for name in in_order], layout=layout
    )


def level_columns_of(export: Export, names: Sequence[str], path: str) -> list[Column]:
    """For a template's headers."""
    levels = {name: level for group in level_columns(names) for name, level in group.levels.items()}
    spelt, known = Quantiles.at(levels.get(name, 0) for name in names).names, export.pool.classes
    if unknown := [name for name, level in zip(names, spelt, strict=True) if level not in known]:
        raise InputError(
            f"The template {path} has the column {unknown[0]!r}, which names none of the "
            f"levels {listing(known, 25)}."
        )
    return [target_column(name, export, known.index(level)) for name, level in zip(names, spelt, strict=True)]


@dataclass(frozen=True, kw_only=True)
class _LineForEachLevel(TableLayout):
    layout: ForecastLayout

    def batches(self, export: Export) -> Iterator[list[Any]]:
        levels, start = Quantiles(export.pool.classes).levels, 0
        for block in export.blocks:
            count = len(block.values)
            ids = self.ids_of(export.pool, slice(start, start + count))
            start += count
            rows = to_arrow(np.arange(count).repeat(len(levels)))
            cells = {
                self.layout.level: to_arrow(np.tile(levels, count)),
                self.layout.value: to_arrow(block.values.ravel()),
                self.layout.output_type: strings([QUANTILE]).take(to_arrow(np.zeros(len(rows), np.int8))),
            }
            yield [
                ids[one.index].take(rows) if isinstance(one, IdColumn) else cells[one.name]
                for one in self.columns
            ]
