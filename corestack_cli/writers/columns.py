"""The named, typed columns of a table of predictions."""

import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import Pool
from corestack_cli.core.targets import Classes, Multilabel, Values
from corestack_cli.writers.writer import Export, Predicted

_NEEDS_QUOTES = re.compile(r"""[\s'"\\]|^$""")


@dataclass(frozen=True)
class IdColumn:
    name: str
    index: int
    """Among the table's id columns."""


@dataclass(frozen=True)
class NumberColumn:
    name: str
    dtype: type[np.generic]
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


@dataclass(frozen=True)
class SetColumn:
    """Some classes in one cell, with spaces between. One with a space or a quote is quoted, as in a shell."""

    name: str
    classes: Sequence[str]

    @property
    def spellings(self) -> list[str]:
        return [shlex.quote(text) if _NEEDS_QUOTES.search(text) else text for text in self.classes]

    def read(self, block: Predicted) -> Bools:
        return block.columns[self.name]


Column = IdColumn | NumberColumn | LabelColumn | TopColumn | SetColumn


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


def extra_columns(export: Export) -> list[Column]:
    return [
        SetColumn(name, export.spellings)
        if dtype is np.bool_
        else NumberColumn(name, dtype, partial(_extra, name))
        for name, dtype in export.extra_columns.items()
    ]


def _extra(name: str, block: Predicted) -> Array:
    return block.columns[name]


def _decisions(block: Predicted) -> Ints:
    assert block.decisions is not None, "a task without hard labels refuses --write"
    return block.decisions
