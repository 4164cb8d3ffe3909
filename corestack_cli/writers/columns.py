"""The named, typed columns of a table of predictions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Array, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import Pool
from corestack_cli.core.targets import Classes, Multilabel, Values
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


@dataclass(frozen=True)
class TopColumn:
    """The likeliest classes in one cell, with spaces between."""

    name: str
    spellings: Sequence[str]
    count: int

    def __post_init__(self) -> None:
        if self.count > 1 and (spaced := [name for name in self.spellings if len(name.split()) > 1]):
            raise InputError(
                f"Classes such as {spaced[0]!r} have spaces, so a cell cannot list them with spaces between. "
                "Write .npy, or rename the classes."
            )

    def read(self, block: Predicted) -> Ints:
        return block.likeliest(self.count)


Column = IdColumn | NumberColumn | LabelColumn | TopColumn


def id_columns(pool: Pool) -> list[IdColumn]:
    names = ["id" if name.startswith("#") and len(pool.ids) == 1 else name for name in pool.ids]
    return [IdColumn(name, index) for index, name in enumerate(names)]


def default_columns(export: Export) -> list[Column]:
    """The ids, and then the target's outputs."""
    pool, hard = export.pool, export.settings.write == "labels"
    columns: list[Column] = [*id_columns(pool)]
    label = export.oof.columns.label or "prediction"
    if export.settings.top is not None:
        return [*columns, TopColumn(label, export.spellings, export.settings.top)]
    if hard and isinstance(pool.target, Classes):
        return [*columns, LabelColumn(label, export.spellings)]
    outputs = pool.target.outputs(label)
    if isinstance(pool.target, Values) and len(export.oof.columns.labels) == len(outputs) > 1:
        # The names of the targets leave out what they share, as `target_` in `target_1`.
        outputs = {name: index for index, name in enumerate(export.oof.columns.labels)}
    return columns + [target_column(name, export, index, hard) for name, index in outputs.items()]


def target_column(name: str, export: Export, index: int, hard: bool = False) -> Column:
    """One column of the predictions or, if `hard`, its grade or whether its class is chosen."""
    target = export.pool.target
    if not hard:
        return NumberColumn(name, target.dtype, lambda block: block.values[:, index])
    if isinstance(target, Multilabel):
        return NumberColumn(name, np.int8, lambda block: _decisions(block)[:, index])
    if isinstance(target, Values):
        dtype = np.float64 if any(grade % 1 for grade in export.grades) else np.int64
        return NumberColumn(name, dtype, lambda block: _decisions(block)[:, index])
    return LabelColumn(name, [str(int(other == index)) for other in range(len(target.names))])


def extra_column(name: str, dtype: type[np.number]) -> Column:
    return NumberColumn(name, dtype, lambda block: block.columns[name])


def _decisions(block: Predicted) -> Ints:
    assert block.decisions is not None, "a task without hard labels refuses --write"
    return block.decisions
