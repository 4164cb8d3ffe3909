"""The named, typed columns of a table of predictions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Array, Ints
from corestack_cli.core.targets import Classes, Multilabel, Target
from corestack_cli.writers.writer import Export, Predicted


@dataclass(frozen=True)
class IdColumn:
    name: str
    index: int
    """Among the table's id columns."""


@dataclass(frozen=True)
class NumberColumn:
    name: str
    dtype: type[np.number]
    read: Callable[[Predicted], Array]


@dataclass(frozen=True)
class LabelColumn:
    """The chosen class."""

    name: str
    spellings: Sequence[str]
    """Of each class."""

    def read(self, block: Predicted) -> Ints:
        return _decisions(block)


Column = IdColumn | NumberColumn | LabelColumn


def default_columns(export: Export) -> list[Column]:
    """The ids, and then the target's outputs."""
    pool, hard = export.pool, export.settings.write == "labels"
    ids = ["id" if name.startswith("#") and len(pool.ids) == 1 else name for name in pool.ids]
    columns: list[Column] = [IdColumn(name, index) for index, name in enumerate(ids)]
    label = export.oof.columns.label or "prediction"
    if hard and isinstance(pool.target, Classes):
        return [*columns, LabelColumn(label, export.spellings)]
    outputs = pool.target.outputs(label)
    return columns + [target_column(name, pool.target, index, hard) for name, index in outputs.items()]


def target_column(name: str, target: Target, index: int, hard: bool = False) -> Column:
    """One column of the predictions or, if `hard`, whether its class is chosen."""
    if not hard:
        return NumberColumn(name, target.dtype, lambda block: block.values[:, index])
    if isinstance(target, Multilabel):
        return NumberColumn(name, np.int8, lambda block: _decisions(block)[:, index])
    return LabelColumn(name, [str(int(other == index)) for other in range(len(target.names))])


def extra_column(name: str, dtype: type[np.number]) -> Column:
    return NumberColumn(name, dtype, lambda block: block.columns[name])


def _decisions(block: Predicted) -> Ints:
    assert block.decisions is not None, "a task without hard labels refuses --write"
    return block.decisions
