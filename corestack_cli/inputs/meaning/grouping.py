"""Whether several columns of predictions are the classes of one model, or many models."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.core.scales import distributions_in, is_distribution, usable_rows
from corestack_cli.inputs.decode.table import FileTable, unnamed
from corestack_cli.inputs.meaning.class_names import as_integers, class_names, positions_in
from corestack_cli.inputs.meaning.columns import side_by_side
from corestack_cli.inputs.naming import words_of

_SEPARATOR = re.compile(r"[_.\- :/]")
_MOST_WORDS = 3


@dataclass(frozen=True)
class Target:
    """What is being predicted, as far as the labels show it."""

    task: str
    names: tuple[str, ...] = ()
    """Of the labels' values, or of their columns."""


@dataclass(frozen=True)
class ModelColumns:
    """Where one model is in a table."""

    name: str
    columns: tuple[str, ...]
    classes: tuple[str, ...] | None = None
    """The class of each column, if their names say."""
    index: int | None = None
    """Its place along the second axis of an array that holds several models."""
    part: str | None = None
    """What a file of several models calls it."""
    chosen: str | None = None
    """The column of hard labels, where its one column is the probability of whichever label that is."""


def split_models(table: FileTable, columns: Sequence[str], target: Target, alone: bool) -> list[ModelColumns]:
    """`alone` says that no other file holds predictions, which makes several models in this one likely."""
    if any(table.columns[name].width > 1 for name in columns):
        return [model for name in columns for model in _in_cells(table, name, target, alone)]
    each = [ModelColumns(name, (name,)) for name in columns]
    if target.task == "regression":
        return each
    if len(columns) == 1:
        return [ModelColumns(columns[0], tuple(columns), _class_of_lone_column(columns[0], target))]
    if not all(table.columns[name].numeric for name in columns):
        return each
    head = side_by_side(table, columns)
    classes = class_names(columns, target.names) if table.named else None
    _refuse_ranks(table, columns, head, classes or ())
    one = [ModelColumns("", tuple(columns), classes)]
    if is_distribution(head):
        return one
    if grid := _grid(table, columns, target):
        return grid
    if (count := distributions_in(head)) > 1 and as_integers(classes or "0") is not None:
        width = len(columns) // count
        return [ModelColumns(unnamed(at), tuple(columns[at * width :][:width])) for at in range(count)]
    if target.task == "binary":
        return one if len(columns) == 2 and _is_pair(head, classes, target, alone) else each
    if target.task == "multiclass" and all(table.columns[name].discrete for name in columns):
        return one if head.min() < 0 or len(set(head.sum(axis=1))) == 1 else each
    return [_named_for_classes(columns, target) or one[0]]


def are_alike(head: Array) -> bool:
    """Whether the columns rise and fall together, as models of one target do and classes do not."""
    rows = usable_rows(head)
    with np.errstate(all="ignore"):
        rows = rows[:, rows.std(axis=0) > 0] if len(rows) > 2 else rows[:, :0]
        others = rows.sum(axis=1, keepdims=True) - rows
        agreement = [np.corrcoef(rows[:, at], others[:, at])[0, 1] for at in range(min(50, rows.shape[1]))]
    return len(agreement) > 1 and bool(np.median(agreement) > 0.3)


def _in_cells(table: FileTable, name: str, target: Target, alone: bool) -> list[ModelColumns]:
    width = table.columns[name].width
    head = side_by_side(table, [name])
    many_models = target.task == "regression" or (target.task == "binary" and not is_distribution(head))
    if width > 1 and many_models and alone and (width > 2 or target.task == "regression" or are_alike(head)):
        return [ModelColumns(f"#{index + 1}", (name,), index=index) for index in range(width)]
    return [ModelColumns(name, (name,))]


def _class_of_lone_column(column: str, target: Target) -> tuple[str] | None:
    """`no` for `prob_no`. A number counts only after a word for probability, as `pred_0` may be model 0."""
    if target.task != "binary":
        return None
    for start in (0, *(found.end() for found in re.finditer(r"[_.\- (=]|(?<=[a-z])(?=\d)", column))):
        name = column[start:].rstrip(")")
        lead = words_of(column[:start])
        sure = as_integers([name]) is None or {"p", "prob", "proba", "probability", "class"} & set(lead)
        if sure and (position := positions_in([name], target.names)[0]) >= 0:
            return (target.names[position],)
    return None


def _is_pair(head: Array, classes: Sequence[str] | None, target: Target, alone: bool) -> bool:
    by_class = not classes or -1 not in positions_in(classes, target.names) or as_integers(classes) == [0, 1]
    return by_class and not (are_alike(head) and alone)


def _named_for_classes(columns: Sequence[str], target: Target) -> ModelColumns | None:
    """Where a column is named for each class and others lie beside them, just those."""
    groups = _by_class_name(columns, target, at_end=True)
    whole = [own for own in groups.values() if len(own) == len(target.names) < len(columns)]
    if len(whole) != 1 or len(groups) > 1 or as_integers(target.names) is not None:
        return None
    return ModelColumns("", tuple(whole[0].values()), tuple(whole[0]))


def _grid(table: FileTable, columns: Sequence[str], target: Target) -> list[ModelColumns]:
    """Models of columns named `<model>_<class>` or `<class>_<model>`, if all the columns are."""
    for groups in _splits(columns, target):
        if len(groups) < 2 or sum(map(len, groups.values())) < len(columns):
            continue
        models = [
            ModelColumns(name, tuple(own.values()), class_names(list(own), target.names))
            for name, own in groups.items()
        ]
        if all(_is_model(table, model, target) for model in models):
            return models
    return []


def _is_model(table: FileTable, model: ModelColumns, target: Target) -> bool:
    if len(model.columns) < 2:
        return False
    head = side_by_side(table, model.columns)
    if (sums_to_one := is_distribution(head)) or len(model.columns) != len(target.names):
        return sums_to_one
    classes = model.classes or ()
    fitting = min(positions_in(classes, target.names)) >= 0 or as_integers(classes) == [*range(len(classes))]
    return fitting and (target.task != "binary" or not are_alike(head))


_Groups = dict[str, dict[str, str]]
"""By model, then by class: the column."""


def _splits(columns: Sequence[str], target: Target) -> Iterator[_Groups]:
    for at_end in (True, False):
        yield _by_class_name(columns, target, at_end)
    for count, at_end in product(range(_MOST_WORDS), (True, False)):
        yield _grouped(
            (column, *cut) for column in columns for cut in _cuts(column, at_end)[count : count + 1]
        )


def _cuts(column: str, at_end: bool) -> list[tuple[str, str]]:
    """Each way to read the name as (model, class), the shortest class first."""
    pairs = [(column[: found.start()], column[found.end() :]) for found in _SEPARATOR.finditer(column)]
    return pairs[::-1] if at_end else [(model, name) for name, model in pairs]


def _grouped(cuts: Iterable[tuple[str, str, str]]) -> _Groups:
    groups: _Groups = {}
    for column, model, name in cuts:
        groups.setdefault(model, {})[name] = column
    return groups


def _by_class_name(columns: Sequence[str], target: Target, at_end: bool) -> _Groups:
    cuts = [(column, *cut) for column in columns for cut in [*_cuts(column, at_end), ("", column)]]
    positions = positions_in([name for _, _, name in cuts], target.names)
    longest = {cut[0]: cut for cut, at in zip(cuts, positions, strict=True) if at >= 0}
    return _grouped(longest.values())


def _refuse_ranks(table: FileTable, columns: Sequence[str], head: Array, classes: Sequence[str]) -> None:
    """Top-k output, such as timm's, has the largest probability first and says elsewhere whose it is."""
    rows = usable_rows(head)
    if as_integers(classes or "-") is None or not len(rows) or (rows[:, 1:] > rows[:, :-1]).any():
        return
    others = [name for name in table.columns if name not in columns and re.search(r"[_\-]\d+$", name)]
    if len(others) >= len(columns) or (len(columns) > 2 and len(np.unique(rows[:, 0])) >= 50):
        raise InputError(
            f"{table.path}: {columns[0]}, {columns[1]} and so on fall in every row, so they are ranks "
            "(top-k output) and not classes. Save the probability of every class, in class order."
        )
