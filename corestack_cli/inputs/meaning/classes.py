"""The pool's classes, and how labels and columns map onto them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corestack_cli.core import limits
from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing
from corestack_cli.inputs.meaning.class_names import as_integers, in_class_order, positions_in
from corestack_cli.inputs.meaning.grouping import Target
from corestack_cli.inputs.meaning.raw_labels import RawLabels, tags_of

Names = tuple[str, ...]

_POSITIVE_FIRST = (("pos", "neg"), ("positive", "negative"), ("yes", "no"))
"""Whichever column comes first, the label 1 is the positive one."""


@dataclass(frozen=True)
class Shape:
    """The columns of one model."""

    file: str
    width: int
    classes: Names | None


@dataclass(frozen=True)
class Classes:
    task: str
    names: Names
    label_values: Names
    """How the labels spell each class."""
    unnamed: tuple[int, ...]
    """The class of each column of a model whose columns have no names."""

    def encode(self, truth: RawLabels, by_position: bool = False) -> Floats:
        """Class indices, targets, or for multilabel `(N, C)` flags; NaN where a row has no label."""
        if self.task == "regression":
            if truth.numbers is None or truth.is_matrix:
                raise InputError(f"{truth.where}: regression needs one number for each row. See --label-col.")
            limits.check_magnitude(truth.numbers, truth.where)
            if 0 < np.abs(np.nan_to_num(truth.numbers)).max() < 1 / limits.MAGNITUDE:
                raise InputError(f"{truth.where}: every label is below {1 / limits.MAGNITUDE:g}, the limit.")
            return truth.numbers
        if truth.is_matrix:
            return self._from_flags(truth)
        if self.task == "multilabel":
            return self._from_tags(truth)
        values = truth.coded.values
        indices = self.indices_of(values, by_position)
        if unknown := _unmatched(values, indices):
            raise InputError(
                f"{truth.where}: unknown label {listing(unknown)}, first in row "
                f"{truth.first_row_of(unknown[0])}. The classes are {listing(self.label_values)}."
            )
        return np.array([*indices, np.nan])[truth.coded.codes]

    def indices_of(self, values: Sequence[str], by_position: bool = False) -> list[int]:
        """The class that each value spells, or -1. With `by_position`, it may be another encoding."""
        options = [positions_in(values, self.label_values), positions_in(values, self.names)]
        numbers, count = as_integers(values), len(self.names)
        if numbers is not None and (by_position or as_integers(self.label_values) is None):
            for first in (0, 1):
                options.append([self.unnamed[n - first] if 0 <= n - first < count else -1 for n in numbers])
        elif by_position and len(values) == count and as_integers(self.names) is not None:
            options.append([self.unnamed[at] for at in positions_in(values, in_class_order(values))])
        return next((option for option in options if -1 not in option), options[0])

    def columns_of(self, shape: Shape) -> Ints:
        """The class of each of a model's columns."""
        count, classes = len(self.names), shape.classes or ()
        lone = shape.width == 1 and self.task in ("binary", "regression")
        are_numbers = as_integers(classes) is not None
        indices = self.indices_of(classes, by_position=are_numbers and len(classes) == count)
        may_lack = self.task != "multilabel" and (shape.width > 1 or lone)
        if -1 not in indices and len(set(indices)) == shape.width and (shape.width == count or may_lack):
            return np.array(indices)
        if lone and not classes:
            return np.array([count - 1])
        if shape.width != count and not lone:
            raise self._width_error(shape)
        if lone or (not are_numbers and max(indices) >= 0):
            raise InputError(
                f"{shape.file} has a column for {listing(_unmatched(classes, indices) or classes)}, but the "
                f"classes are {listing(self.names)}."
            )
        return np.array(self.unnamed)

    def _width_error(self, shape: Shape) -> InputError:
        has = f"{shape.file} has {shape.width} column{'s' * (shape.width > 1)} of predictions"
        has += f" ({listing(shape.classes)})" if shape.classes else ""
        if self.task == "regression":
            return InputError(
                f"{has}, and several regression targets are not supported. See --pred-col and --task."
            )
        return InputError(
            f"{has}, but there are {len(self.names)} classes ({listing(self.label_values)}). If it lacks a "
            "class, name its columns for their classes. See also --pred-col and --task."
        )

    def _from_flags(self, truth: RawLabels) -> Floats:
        flags = truth.numbers
        if flags is None or flags.shape[1:] != (len(self.names),):
            raise InputError(
                f"{truth.where} must have a column of zeros and ones for each of {len(self.names)} classes."
            )
        flags = flags[:, np.argsort(self.columns_of(Shape(truth.where, flags.shape[1], truth.columns)))]
        labelled, several = ~np.isnan(flags).all(axis=1), self.task == "multilabel"
        sound = ((flags == 0) | (flags == 1)).all(axis=1) & (several or flags.sum(axis=1) == 1)
        if not sound[labelled].all():
            wanted = "only zeros and ones" if several else "a single 1 among zeros"
            row = np.argmax(labelled & ~sound) + 1
            raise InputError(f"{truth.where}, row {row}: {self.task} labels need {wanted}.")
        return flags.astype(np.float32) if several else np.where(labelled, flags.argmax(axis=1), np.nan)

    def _from_tags(self, truth: RawLabels) -> Floats:
        coded = truth.cells.coded()
        flags = np.zeros((len(coded.values) + 1, len(self.names)), np.float32)
        for row, (value, tags) in enumerate(zip(coded.values, tags_of(coded.values), strict=True)):
            indices = self.indices_of(tags)
            if -1 in indices:
                raise InputError(
                    f"{truth.where}: unknown label in {value!r}. The classes are {listing(self.names)}."
                )
            flags[row, indices] = 1
        return flags[coded.codes]


def settle_classes(
    target: Target, truth: RawLabels | None, shapes: Sequence[Shape], positive: str | None
) -> Classes:
    if target.task == "regression":
        return Classes(target.task, ("value",), ("value",), (0,))
    limits.at_most(max(shape.width for shape in shapes), limits.CLASSES, "classes", shapes[0].file)
    names, values = _names_and_values(target, truth, shapes)
    task = "binary" if target.task == "multiclass" and len(names) == 2 else target.task
    if task == "binary" and len(names) != 2:
        where = truth.where if truth else shapes[0].file
        raise InputError(f"A binary pool needs two classes, but {where} has {listing(names)}. See --task.")
    classes = Classes(task, names, values, tuple(range(len(names))))
    if positive is None:
        return classes
    (index,) = classes.indices_of([positive])
    if task != "binary" or index < 0:
        raise InputError(
            f"--positive {positive} needs a binary pool with that class. This one has {listing(names)}."
        )
    return classes if index else Classes(task, names[::-1], values[::-1], unnamed=(1, 0))


def _names_and_values(
    target: Target, truth: RawLabels | None, shapes: Sequence[Shape]
) -> tuple[Names, Names]:
    """The classes as the columns name them, and as the labels do."""
    seen = target.names
    wide = Counter((shape.width, shape.classes) for shape in shapes if shape.width > 1)
    # The fullest set of names in the order that most files give it; else the commonest width.
    width, named = max(
        wide, key=lambda key: (len(key[1] or ()), wide[key]), default=(max(2, len(seen)), None)
    )
    if truth is None:
        names = named or tuple(map(str, range(width)))
        return names, names
    if truth.is_matrix:
        names = named if named and truth.columns is None and len(named) == len(seen) else seen
        return names, names
    if named and -1 not in (found := positions_in(seen, named)):
        spelt = dict(zip(found, seen, strict=True))
        names = in_class_order(spelt.get(at, name) for at, name in enumerate(named))
        return names, names
    worded = named if named and as_integers(named) is None else None
    # A rare class may be one that no model was trained on.
    if target.task == "multilabel" or (worded and -1 not in positions_in(worded, seen)):
        return seen, seen
    if worded and tuple(name.lower() for name in worded) in _POSITIVE_FIRST:
        worded = worded[::-1]
    values = seen if len(seen) == width else _counted_from(seen, width)
    if values is None or (worded and max(positions_in(seen, worded)) >= 0):
        file = next((shape.file for shape in shapes if shape.width == width), shapes[0].file)
        raise _mismatch(truth, seen, Shape(file, width, named))
    return (worded if worded and as_integers(seen) is not None else values), values


def _counted_from(seen: Names, width: int) -> Names | None:
    """Labels that number the columns, some of which no row has."""
    numbers = as_integers(seen)
    if not numbers:
        return None
    first = 0 if max(numbers) < width else 1
    if min(numbers) < first or max(numbers) >= first + width:
        return None
    spelt = dict(zip(numbers, seen, strict=True))
    return tuple(spelt.get(number, str(number)) for number in range(first, first + width))


def _mismatch(truth: RawLabels, seen: Names, shape: Shape) -> InputError:
    values = truth.coded.values
    worded = shape.classes if shape.classes and as_integers(values) is None else None
    positions = positions_in(values, worded or tuple(map(str, range(shape.width))))
    unknown = _unmatched(values, positions) if max(positions) >= 0 else []
    cause = f"{len(seen)} class{'es' * (len(seen) > 1)} ({listing(seen)})"
    if unknown:
        cause = f"unknown label {listing(unknown)}, first in row {min(map(truth.first_row_of, unknown[:20]))}"
    named = f" ({listing(shape.classes)})" if shape.classes else ""
    return InputError(
        f"{truth.where} has {cause}, but {shape.file} has {shape.width} classes{named}. Name the columns "
        "for their classes, leave a label out with --ignore-label, or see --label-col and --task."
    )


def _unmatched(values: Sequence[str], positions: Sequence[int]) -> list[str]:
    return [value for value, position in zip(values, positions, strict=True) if position < 0]
