"""Which columns could be a model's predictions, by themselves or as its classes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.core.scales import distributions_in, is_distribution, usable_rows
from corestack_cli.formats.table import unnamed
from corestack_cli.inputs import names
from corestack_cli.inputs.class_names import SEPARATORS, as_integers, class_names, positions_in
from corestack_cli.inputs.columns import indexed
from corestack_cli.inputs.guess.evidence import are_alike, spell
from corestack_cli.inputs.guess.sample import ColumnSample, FileSample
from corestack_cli.inputs.naming import words_of
from corestack_cli.inputs.plan import Names

_BOUNDARY = re.compile(r"^|$|(?<=[_.\- :=/(\[])|(?=[_.\- :=/)\]])|(?<=[A-Za-z])(?=\d)")
_PROBABILITY_WORDS = frozenset({"p", "prob", "proba", "probability", "class"})
_MOST_CUTS = 7
"""From each end of a name."""


@dataclass(frozen=True)
class Predicted:
    """What is being predicted, as far as the labels show it. Nothing is known until they are found."""

    task: str = ""
    names: Names = ()
    """Of the labels' values, or of their columns."""

    @property
    def takes_one_column(self) -> bool:
        return self.task in ("", "binary") or self.is_one_value

    @property
    def is_one_value(self) -> bool:
        return self.task == "regression" and len(self.names) < 2


@dataclass(frozen=True, eq=False)
class Group:
    """The columns of one model in one table."""

    name: str
    columns: Names
    values: Array
    """`(n, width)` at the sampled rows."""
    headers: Names | None = None
    """What the columns' names call the class of each."""
    is_hard: bool = False
    is_evident: bool = False
    """Whether its values or its place show it to be a model, whatever its name."""
    confidence_in: str | None = None

    @property
    def width(self) -> int:
        return int(self.values.shape[1])

    @cached_property
    def is_marked(self) -> bool:
        """Whether it is plainly a prediction."""
        is_named_so = names.is_prediction(self.name) and not names.is_measure(self.name)
        return self.is_evident or (is_named_so and (self.name != "p" or self.has_fractions))

    @property
    def has_fractions(self) -> bool:
        return bool((np.nan_to_num(self.values) % 1).any())

    def at(self, part: FileSample) -> "Group":
        """The same columns in part of the table."""
        return replace(self, values=part.matrix(self.columns)) if part.where else self

    def is_in(self, part: FileSample) -> bool:
        return not part.where or any(part.columns[name].filled.size for name in self.columns)


def groups_in(
    file: FileSample, columns: Sequence[ColumnSample], predicted: Predicted, is_alone: bool = False
) -> list[Group]:
    """`is_alone` says that no other file holds predictions, which makes several models in this one likely."""
    groups = [
        group
        for c in columns
        if c.width > 1 and c.numeric
        for group in _in_cells(file, c, predicted, is_alone)
    ]
    single = [column for column in columns if column.width == 1]
    if not predicted.is_one_value:
        found = _class_groups(file, [c for c in single if c.numeric and c.filled.size], predicted)
        # Columns that are merely as many as the classes are a model only where nothing else is.
        is_last_resort = not any(group.is_evident for group in (*groups, *found))
        groups += [replace(group, is_evident=True) for group in found if group.is_evident or is_last_resort]
    taken = {name for group in groups for name in group.columns}
    lone = (_lone(file, column, predicted) for column in single if column.name not in taken)
    return in_file_order([*groups, *filter(None, lone)], file)


def in_file_order(groups: Sequence[Group], file: FileSample) -> list[Group]:
    place = {name: at for at, name in enumerate(file.columns)}
    return sorted(groups, key=lambda group: place.get(group.columns[0], 0))


def as_one_group(file: FileSample, columns: Sequence[str], predicted: Predicted, name: str = "") -> Group:
    if len(columns) == 1 and file.columns[columns[0]].width == 1:
        lone = _lone(file, file.columns[columns[0]], predicted)
        return lone or Group(
            name, tuple(columns), file.matrix(columns), is_hard=not file.columns[columns[0]].numeric
        )
    values = file.matrix(columns)
    headers = class_names(columns, predicted.names) if file.named and len(columns) > 1 else None
    listed = file.classes if file.classes and len(file.classes) == values.shape[1] else None
    return Group(name, tuple(columns), values, headers or listed, is_evident=True)


def _lone(file: FileSample, column: ColumnSample, predicted: Predicted) -> Group | None:
    is_hard = (
        column.discrete
        and predicted.task not in ("regression", "multilabel")
        and _spells_classes(column, predicted)
    )
    if not (is_hard or (column.numeric and predicted.takes_one_column)):
        return None
    headers = None if is_hard else _class_of_lone_column(column.name, predicted)
    name, values = file.planes.get(column.name, column.name), column.values[:, None]
    return Group(name, (column.name,), values, headers, is_hard, is_evident=column.name in file.planes)


def _spells_classes(column: ColumnSample, predicted: Predicted) -> bool:
    """But for a few cells of junk."""
    if not predicted.names:
        return not predicted.task or column.flags
    count, texts = len(predicted.names), spell(column.filled)
    spellings = (predicted.names, [str(n) for n in range(count)], [str(n + 1) for n in range(count)])
    return any(np.mean(np.array(positions_in(texts, known) or [-1]) >= 0) > 0.9 for known in spellings)


def _class_of_lone_column(column: str, predicted: Predicted) -> Names | None:
    """`no` for `prob_no`. A number counts only after a word for probability, as `pred_0` may be model 0."""
    if predicted.task != "binary":
        return None
    for start in (0, *(found.end() for found in re.finditer(r"[_.\- (=]|(?<=[a-z])(?=\d)", column))):
        name, lead = column[start:].rstrip(")"), words_of(column[:start])
        is_sure = as_integers([name]) is None or not _PROBABILITY_WORDS.isdisjoint(lead[-1:])
        if is_sure and (position := positions_in([name], predicted.names)[0]) >= 0:
            return (predicted.names[position],)
    return None


def _in_cells(file: FileSample, column: ColumnSample, predicted: Predicted, is_alone: bool) -> list[Group]:
    """An array in each row is the classes of one model, or one number from each of several."""
    values, name = column.values, file.planes.get(column.name, column.name)
    adds_up = is_distribution(values)
    may_be_models = predicted.is_one_value or (predicted.task == "binary" and not adds_up)
    is_plain = column.name in file.table.columns and len(column.column.shape) == 2
    if may_be_models and is_plain and (are_alike(values) or (is_alone and column.width > 2)):
        return [
            Group(
                unnamed(at), (indexed(column.name, slice(None), at),), values[:, at : at + 1], is_evident=True
            )
            for at in range(column.width)
        ]
    is_evident = adds_up or column.name in file.planes or column.width == len(predicted.names)
    listed = file.classes if file.classes and len(file.classes) == column.width else None
    return [Group(name, (column.name,), values, listed, is_evident=is_evident and not column.discrete)]


def _class_groups(file: FileSample, columns: Sequence[ColumnSample], predicted: Predicted) -> list[Group]:
    """The likeliest sets of columns that are the classes of a model, each column in one at most."""
    count = len(predicted.names)

    def likeliness(group: Group) -> tuple[bool, bool, bool, bool, bool, int]:
        is_named = bool(count) and min(positions_in(predicted.names, group.headers or ())) >= 0
        adds_up, is_whole = is_distribution(group.values), group.width == count
        return is_named and adds_up, is_named, adds_up, is_whole, bool(group.name), group.width

    if stacked := _side_by_side(file, [column.name for column in columns if not column.discrete]):
        return stacked
    found = (_as_classes(file, name, own, predicted) for name, own in _sets(file, columns, predicted))
    groups: list[Group] = []
    taken: set[str] = set()
    for group in sorted(filter(None, found), key=likeliness, reverse=True):
        if taken.isdisjoint(group.columns):
            taken.update(group.columns)
            groups.append(group)
    return groups


def _sets(
    file: FileSample, columns: Sequence[ColumnSample], predicted: Predicted
) -> Iterator[tuple[str, dict[str, str]]]:
    """Sets of columns, each with the class that its name gives it, and what is left of their names."""
    fractions = [c.name for c in columns if not c.discrete]
    with_zeros = [c.name for c in columns if not c.discrete or not c.filled.any()]
    chances = [c.name for c in columns if c.filled.min() >= 0 and c.filled.max() <= 1]
    every = [column.name for column in columns]
    # With no names, only their place tells them from the truth and the hard labels before them.
    later = [] if file.named else [every[start:] for start in (1, 2, 3)]
    sets = [fractions, with_zeros, chances, every, *later]
    sets += [[name for name in own if not names.is_measure(name)] for own in sets]
    for own in dict.fromkeys(tuple(own) for own in sets if len(own) > 1):
        yield "", dict(zip(own, class_names(own, predicted.names), strict=True))
    yield from _by_pattern(every, predicted) if file.named else ()


def _by_pattern(columns: Sequence[str], predicted: Predicted) -> Iterator[tuple[str, dict[str, str]]]:
    """Sets of columns whose names differ in one place, as `lgb_cat_prob` and `lgb_dog_prob` do."""
    patterns: dict[tuple[str, str], dict[str, str]] = {}
    for name in columns:
        cuts = sorted({found.start() for found in _BOUNDARY.finditer(name)})
        for start, end in combinations(sorted({*cuts[:_MOST_CUTS], *cuts[-_MOST_CUTS:]}), 2):
            if name[start:end].strip(SEPARATORS):
                patterns.setdefault((name[:start], name[end:]), {})[name] = name[start:end]

    seen: set[Names] = set()
    # The longest pattern first, so that `prob_` is not taken for part of each class.
    for ends, own in sorted(patterns.items(), key=lambda item: -len("".join(item[0]))):
        if len(own) < 2:
            continue
        places = dict(zip(own, positions_in(list(own.values()), predicted.names), strict=True))
        for subset in (
            [column for column in own if places[column] >= 0],
            [column for column in own if own[column].isdigit()],
            [column for column in own if not names.is_measure(own[column])],
            list(own),
        ):
            headers = {column: own[column] for column in subset}
            if len(subset) > 1 and (key := (*subset, *headers.values())) not in seen:
                seen.add(key)
                yield "_".join(filter(None, (end.strip(SEPARATORS) for end in ends))), headers


def _as_classes(file: FileSample, name: str, headers: dict[str, str], predicted: Predicted) -> Group | None:
    """They are classes if they add up as a distribution, or are named for every class and are unlike."""
    columns, called = tuple(headers), tuple(headers.values())
    values = file.matrix(columns)
    group = Group(name, columns, values, called if file.named else None, is_evident=True)
    if predicted.task != "regression" and is_distribution(values):
        _refuse_ranks(file, group)
        are_flags = all(file.columns[column].discrete for column in columns)
        return None if are_flags and not (predicted.names or names.is_prediction(name)) else group
    count = len(predicted.names) or len(columns)
    are_named = bool(predicted.names) and min(positions_in(predicted.names, called)) >= 0
    are_numbered = sorted(as_integers(called) or ()) in ([*range(count)], [*range(1, count + 1)])
    is_all = not name and predicted.task in ("multiclass", "multilabel", "regression")
    is_soft = not all(file.columns[column].discrete for column in columns)
    is_soft |= predicted.task in ("multilabel", "regression")
    if len(columns) != count or not (are_named or are_numbered or is_all) or not is_soft:
        return None
    if predicted.task != "regression":
        _refuse_ranks(file, group)
    are_models = predicted.takes_one_column and are_alike(values)
    return None if are_models else replace(group, is_evident=are_named or are_numbered)


def _side_by_side(file: FileSample, columns: Sequence[str]) -> list[Group]:
    """Several models' probabilities, in columns that are only numbered."""
    is_numbered = len(columns) >= 4 and (not file.named or as_integers(class_names(columns, ())) is not None)
    count = distributions_in(file.matrix(columns)) if is_numbered else 1
    parts = np.array_split(np.array(columns), count) if count > 1 else []
    return [
        Group(unnamed(at), tuple(own.tolist()), file.matrix(own.tolist()), is_evident=True)
        for at, own in enumerate(parts)
    ]


def _refuse_ranks(file: FileSample, group: Group) -> None:
    """Top-k output, such as timm's, has the largest probability first and says elsewhere whose it is."""
    rows = usable_rows(group.values)
    if as_integers(group.headers or "-") is None or len(rows) < 10 or (rows[:, 1:] > rows[:, :-1]).any():
        return
    others = [name for name in file.columns if name not in group.columns and re.search(r"[_\-]\d+$", name)]
    if len(others) >= group.width or (group.width > 2 and len(np.unique(rows[:, 0])) >= 50):
        raise InputError(
            f"{file.path}: {group.columns[0]}, {group.columns[1]} and so on fall in every row, so they are "
            "ranks (top-k output) and not classes. Save the probability of every class, in class order."
        )
