"""The task and its classes, from the labels and the shape of the predictions."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.readers import limits
from corestack_cli.readers.decode.cells import Cells, Coded, number_text
from corestack_cli.readers.decode.numerals import is_missing
from corestack_cli.readers.meaning.class_names import as_integers, class_key, in_class_order, positions_in
from corestack_cli.readers.meaning.grouping import Target, are_alike
from corestack_cli.readers.scales import is_distribution, usable_rows
from corestack_cli.readers.wording import listing

_MOST_HARD_CLASSES = 200


@dataclass(frozen=True)
class Truth:
    """The labels as they came."""

    where: str
    cells: Cells
    columns: tuple[str, ...] | None = None
    """The class of each column, when there are several and they have names."""
    ignored: str | None = None


@dataclass(frozen=True)
class Shape:
    """The columns of one model."""

    file: str
    width: int
    classes: tuple[str, ...] | None


@dataclass(frozen=True)
class Classes:
    """The pool's columns."""

    task: str
    names: tuple[str, ...]
    label_values: tuple[str, ...]
    """How the labels spell each class."""
    unnamed: tuple[int, ...]
    """The class of each column of a model whose columns have no names."""

    def encode(self, truth: Truth, by_position: bool = False) -> Floats:
        """Class indices, targets, or for multilabel `(N, C)` flags; NaN where a row has no label."""
        numbers = truth.cells.numbers() if self.task == "regression" or _is_matrix(truth.cells) else None
        if self.task == "regression":
            if numbers is None or numbers.ndim > 1:
                raise InputError(
                    f"{truth.where}: regression needs one number for each row. Give --label-col."
                )
            return np.where(np.isfinite(numbers), numbers, np.nan)
        if numbers is not None:
            return self._from_flags(numbers, truth)
        if self.task == "multilabel":
            return self._from_lists(truth)
        coded = _coded(truth)
        indices = self.indices_of(coded.values, by_position)
        if min(indices, default=0) < 0:
            row = int(np.flatnonzero(np.array([*indices, 0])[coded.codes] < 0)[0])
            unknown = [value for value, index in zip(coded.values, indices, strict=True) if index < 0]
            raise InputError(
                f"{truth.where}: unknown label {listing(unknown)}, first in row {row + 1}. "
                f"The classes are {listing(self.label_values)}."
            )
        return np.array([*indices, np.nan])[coded.codes]

    def indices_of(self, values: Sequence[str], by_position: bool) -> list[int]:
        """The class that each value spells, or -1. With `by_position`, `0` may mean the first."""
        options = [positions_in(values, self.label_values), positions_in(values, self.names)]
        numbers = as_integers(values)
        if numbers is not None and (by_position or as_integers(self.label_values) is None):
            for first in (0, 1):
                options.append(
                    [self.unnamed[n - first] if 0 <= n - first < len(self.names) else -1 for n in numbers]
                )
        elif by_position and len(values) == len(self.names) and as_integers(self.names) is not None:
            options.append([self.unnamed[at] for at in positions_in(values, in_class_order(values))])
        return next((option for option in options if min(option, default=0) >= 0), options[0])

    def columns_of(self, shape: Shape) -> Ints:
        """The class of each of a model's columns."""
        count = len(self.names)
        if shape.width == 1 and self.task in ("binary", "regression"):
            return np.array(positions_in(shape.classes, self.names) if shape.classes else [count - 1])
        named = self._named_columns(shape.classes) if shape.classes else None
        if named is not None and (shape.width == count or self.task != "multilabel"):
            return np.array(named)
        if shape.width != count:
            wanted = "one, as several regression targets are not supported" if count == 1 else f"{count}"
            raise InputError(
                f"{shape.file} has {shape.width} column{'s' * (shape.width > 1)} of predictions"
                f"{f' ({listing(shape.classes)})' if shape.classes else ''}, but this {self.task} pool needs "
                f"{wanted}. If it lacks a class, name its columns for their classes; else see --pred-col, --task."
            )
        if (
            shape.classes
            and as_integers(shape.classes) is None
            and max(positions_in(shape.classes, self.names)) >= 0
        ):
            strangers = [
                n
                for n, at in zip(shape.classes, positions_in(shape.classes, self.names), strict=True)
                if at < 0
            ]
            raise InputError(
                f"{shape.file} has a column for {listing(strangers)}, but the classes are {listing(self.names)}."
            )
        return np.array(self.unnamed)

    def _named_columns(self, classes: Sequence[str]) -> list[int] | None:
        indices = self.indices_of(
            classes, by_position=as_integers(classes) is not None and len(classes) == len(self.names)
        )
        return indices if min(indices) >= 0 and len(set(indices)) == len(indices) else None

    def _from_flags(self, flags: Floats, truth: Truth) -> Floats:
        if flags.ndim != 2 or flags.shape[1] != len(self.names):
            raise InputError(
                f"{truth.where} has the shape {flags.shape}, but there are {len(self.names)} classes."
            )
        flags = flags[:, np.argsort(self.columns_of(Shape(truth.where, flags.shape[1], truth.columns)))]
        labelled = ~np.isnan(flags).all(axis=1)
        sound = ((flags == 0) | (flags == 1)).all(axis=1) & (
            self.task == "multilabel" or flags.sum(axis=1) == 1
        )
        if not sound[labelled].all():
            wanted = "only zeros and ones" if self.task == "multilabel" else "a single 1 among zeros"
            raise InputError(
                f"{truth.where}, row {np.argmax(labelled & ~sound) + 1}: {self.task} labels need {wanted}."
            )
        return (
            flags.astype(np.float32)
            if self.task == "multilabel"
            else np.where(labelled, flags.argmax(axis=1), np.nan)
        )

    def _from_lists(self, truth: Truth) -> Floats:
        coded = truth.cells.coded()
        flags = np.zeros((len(coded.values) + 1, len(self.names)), np.float32)
        for row, value in enumerate(coded.values):
            indices = self.indices_of(tags_of(value), by_position=False)
            if min(indices, default=0) < 0:
                raise InputError(
                    f"{truth.where}: unknown label in {value!r}. The classes are {listing(self.names)}."
                )
            flags[row, indices] = 1
        return flags[coded.codes]


def tags_of(cell: str) -> list[str]:
    """The labels of a cell such as `cat|dog`, `['cat', 'dog']` or `3 17`."""
    bare = cell.strip("[](){} ")
    separator = next((mark for mark in "|;," if mark in bare), None)
    return [tag.strip(" '\"") for tag in bare.split(separator) if tag.strip()]


def guess_target(truth: Truth | None, heads: Sequence[Array], alone: bool, task: str | None) -> Target:
    """`heads` are the first rows of each file's predictions; `alone` says that there is one file."""
    heads = [head for head in heads if head.dtype.kind == "f"]
    if truth is None:
        return Target(task or _task_without_labels(heads, alone))
    if _is_matrix(truth.cells):
        return _target_of_columns(truth, task)
    numbers = truth.cells.numbers()
    shown = max((head.shape[1] for head in heads if is_distribution(head)), default=0)
    if task is None and numbers is not None and _is_continuous(numbers, heads, shown, alone):
        task = "regression"
    if task == "regression":
        return Target(task)
    values = _coded(truth).values
    limits.at_most(len(values), limits.CLASSES, "classes", truth.where)
    tags = in_class_order({tag for value in values for tag in tags_of(value)}) if numbers is None else values
    listed = (
        not shown and len(tags) < len(values) and all(head.shape[1] == len(tags) for head in heads) and heads
    )
    if task == "multilabel" or (task is None and listed):
        return Target("multilabel", in_class_order(tags))
    names = _merged(values)
    wide = shown > 2 or (
        not alone
        and bool(heads)
        and min(head.shape[1] for head in heads) > 2
        and not any(map(are_alike, heads))
    )
    if task == "binary" and len(names) > 2:
        raise InputError(
            f"{truth.where} has {len(names)} classes ({listing(names)}), so the task is not binary."
        )
    return Target(task or ("multiclass" if len(names) > 2 or wide else "binary"), names)


def settle_classes(
    target: Target, truth: Truth | None, shapes: Sequence[Shape], positive: str | None
) -> Classes:
    if target.task == "regression":
        return Classes(target.task, ("value",), ("value",), (0,))
    names, values = _names_and_values(target, truth, shapes)
    limits.at_most(len(names), limits.CLASSES, "classes", shapes[0].file)
    task = "binary" if target.task == "multiclass" and len(names) == 2 else target.task
    if task == "binary" and len(names) != 2:
        raise InputError(
            f"A binary pool needs two classes, but {truth.where if truth else shapes[0].file} has {listing(names)}. "
            "Check --label-col and --task."
        )
    classes = Classes(task, names, values, tuple(range(len(names))))
    if positive is None:
        return classes
    index = classes.indices_of([positive], by_position=False)[0]
    if task != "binary" or index < 0:
        raise InputError(
            f"--positive {positive} needs a binary pool with that class. This one has {listing(names)}."
        )
    return (
        classes if index else replace(classes, names=names[::-1], label_values=values[::-1], unnamed=(1, 0))
    )


def _names_and_values(
    target: Target, truth: Truth | None, shapes: Sequence[Shape]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    seen = target.names
    wide = [shape for shape in shapes if shape.width > 1]
    width = Counter(shape.width for shape in wide).most_common(1)[0][0] if wide else max(2, len(seen))
    orders = Counter(shape.classes for shape in wide if shape.classes)
    # The fullest set of names, in the order that most files give it.
    named = max(orders, key=lambda names: (len(names), orders[names]), default=None)
    counted = tuple(map(str, range(len(named) if named else width)))
    if truth is None:
        return (named or counted,) * 2
    if _is_matrix(truth.cells) or target.task == "multilabel":
        by_position = named and len(named) == len(seen) and truth.columns is None and _is_matrix(truth.cells)
        covers = named and not _is_matrix(truth.cells) and min(positions_in(seen, named)) >= 0
        return (named if named and (by_position or covers) else seen,) * 2
    if named and min(found := positions_in(seen, named), default=0) >= 0:
        spelt = dict(zip(found, seen, strict=True))
        return (in_class_order(spelt.get(at, name) for at, name in enumerate(named)),) * 2
    has_words = named is not None and as_integers(named) is None
    values = seen if len(seen) == len(counted) else _counted_from(seen, len(counted))
    if values is None or (
        has_words and as_integers(seen) is None and max(positions_in(seen, named or ())) >= 0
    ):
        if named and len(seen) > len(named) and min(positions_in(named, seen)) >= 0:
            return seen, seen  # A rare class that no model was trained on.
        raise _mismatch(truth, seen, wide[0] if wide else shapes[0], named, len(counted))
    return (named if named and has_words and as_integers(seen) is not None else values), values


def _counted_from(seen: Sequence[str], width: int) -> tuple[str, ...] | None:
    """Labels that number the columns, some of which no row has."""
    numbers = as_integers(seen)
    if not numbers or len(seen) > width:
        return None
    first = 0 if max(numbers) < width else 1
    if min(numbers) < first or max(numbers) >= first + width:
        return None
    spelt = dict(zip(numbers, seen, strict=True))
    return tuple(spelt.get(number, str(number)) for number in range(first, first + width))


def _mismatch(
    truth: Truth, seen: Sequence[str], shape: Shape, named: Sequence[str] | None, width: int
) -> InputError:
    numbers = as_integers(seen)
    if named and (numbers is None or as_integers(named) is not None) and max(positions_in(seen, named)) >= 0:
        unknown = [value for value, at in zip(seen, positions_in(seen, named), strict=True) if at < 0]
    else:
        unknown = [value for value, n in zip(seen, numbers or (), strict=False) if not 0 <= n < width]
    coded = _coded(truth)
    rows = np.flatnonzero(np.isin(coded.codes, positions_in(unknown, coded.values)) & (coded.codes >= 0))
    cause = (
        f"unknown label {listing(unknown)}, first in row {rows[0] + 1}"
        if len(rows)
        else f"{len(seen)} classes ({listing(seen)})"
    )
    return InputError(
        f"{truth.where} has {cause}, but {shape.file} has {width} classes{f' ({listing(named)})' if named else ''}. "
        "Name the columns for their classes, leave a label out with --ignore-label, or see --label-col and --task."
    )


def _is_matrix(cells: Cells) -> bool:
    return getattr(getattr(cells, "values", None), "ndim", 1) > 1


def _coded(truth: Truth) -> Coded:
    """With -1 for no label. Among text `None` and `NA` may be classes, but among numbers they are gaps."""
    coded = truth.cells.coded()
    present = [value for value in coded.values if not is_missing(value)]
    gaps = is_missing if as_integers(present) is not None else lambda value: value in ("nan", "NaN", "<NA>")
    kept = [value for value in coded.values if not gaps(value) and class_key(value) != truth.ignored]
    if len(kept) == len(coded.values):
        return coded
    position = {value: index for index, value in enumerate(kept)}
    return Coded(
        tuple(kept), np.array([*(position.get(value, -1) for value in coded.values), -1])[coded.codes]
    )


def _merged(values: Sequence[str]) -> tuple[str, ...]:
    """In class order, with one name for numbers that are spelt in two ways."""
    numbers = as_integers(values)
    if numbers is None:
        return in_class_order(values)
    plain = (
        number_text(n) if "." in v or "," in v or "e+" in v else v
        for v, n in zip(values, numbers, strict=True)
    )
    return in_class_order(dict(zip(numbers, plain, strict=True)).values())


def _is_continuous(numbers: Floats, heads: Sequence[Array], shown: int, alone: bool) -> bool:
    values = np.unique(numbers[np.isfinite(numbers)])
    if len(values) <= max(2, shown):
        return False
    if (values != np.round(values)).any():
        return True
    if shown:
        return False
    rows = [usable_rows(head) for head in heads]
    hard = [bool(np.isin(own, values).all()) for own in rows]
    if all(hard) and len(values) <= _MOST_HARD_CLASSES:
        return False
    return not any(
        own.shape[1] > 1
        and (
            (own.shape[1] == len(values) and not alone)
            or (2 * own.shape[1] >= len(values) and not are_alike(own))
        )
        for own in rows
    )


def _target_of_columns(truth: Truth, task: str | None) -> Target:
    flags = truth.cells.numbers()
    if flags is None or flags.ndim != 2:
        raise InputError(
            f"{truth.where} must hold one label a row, or a column of zeros and ones for each class."
        )
    names = truth.columns or tuple(map(str, range(flags.shape[1])))
    flags = flags[np.isfinite(flags).all(axis=1)]
    if task == "regression" or not ((flags == 0) | (flags == 1)).all():
        if task != "regression" and is_distribution(flags):
            raise InputError(f"{truth.where} holds soft labels. Give each row's true class.")
        raise InputError(
            f"{truth.where} has {len(names)} targets ({listing(names)}), and several regression targets are "
            "not supported. Blend one at a time, chosen with --label-col and --pred-col."
        )
    one_hot = bool((flags.sum(axis=1) == 1).all())
    return Target(
        task or ("multilabel" if not one_hot else "binary" if len(names) == 2 else "multiclass"), names
    )


def _task_without_labels(heads: Sequence[Array], alone: bool) -> str:
    shown = max((head.shape[1] for head in heads if is_distribution(head)), default=0)
    if shown:
        return "binary" if shown == 2 else "multiclass"
    rows = [usable_rows(head) for head in heads]
    chances = all(((own >= 0) & (own <= 1)).all() for own in rows)
    if all(own.shape[1] == 1 or (alone and are_alike(own)) for own in rows):
        return "binary" if chances else "regression"
    return "multilabel" if chances else "multiclass"
