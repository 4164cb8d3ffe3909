"""The task and its classes, from the labels and the shapes of the predictions."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np

from corestack_cli.core import limits
from corestack_cli.core.arrays import Array, Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.scales import is_distribution, usable_rows
from corestack_cli.core.targets import Values
from corestack_cli.core.wording import listing
from corestack_cli.formats.numerals import looks_numeric
from corestack_cli.inputs.class_names import as_integers, in_class_order, positions_in
from corestack_cli.inputs.classes import ClassIndex, unmatched
from corestack_cli.inputs.guess.evidence import MOST_HARD_CLASSES, are_alike
from corestack_cli.inputs.guess.grouping import Predicted
from corestack_cli.inputs.plan import Names, Plan
from corestack_cli.inputs.raw_labels import RawLabels, tags_of
from corestack_cli.inputs.refusal import AdvisedError

_NUMBERS_FOR_EACH_SLIP = 20
_RARE = 0.02
_POSITIVE_FIRST = (("pos", "neg"), ("positive", "negative"), ("yes", "no"))
"""Whichever column comes first, the label 1 is the positive one."""


@dataclass(frozen=True)
class Shape:
    """The columns of one model."""

    file: str
    width: int
    headers: Names | None


def guess_target(
    truth: RawLabels | None, samples: Sequence[Array], is_alone: bool, task: str | None
) -> Predicted:
    """`samples` are of the likely predictions, a matrix for each file or array."""
    shown = max((sample.shape[1] for sample in samples if is_distribution(sample)), default=0)
    if truth is None:
        return Predicted(task or _task_without_labels(samples, shown, is_alone))
    if truth.is_matrix:
        return _target_of_columns(truth, task)
    numbers = truth.numbers
    is_continuous = task is None and numbers is not None and _is_continuous(numbers, samples, shown, is_alone)
    if task == "regression" or is_continuous:
        return Predicted("regression")
    values = truth.coded.values
    if not values:
        raise InputError(f"{truth.where} holds no labels.")
    words = [value for value in values if not looks_numeric(value)]
    if task is None and not shown and len(values) > _NUMBERS_FOR_EACH_SLIP * len(words) > 0:
        row = truth.first_row_of(words[0])
        raise InputError(f"{truth.where}, row {row}: {words[0][:60]!r} is not a number.")
    limits.at_most(len(values), limits.CLASSES, "classes", truth.where)
    tags, widths = set(chain(*tags_of(values))), {sample.shape[1] for sample in samples}
    # Spaces may be part of a class's name, so those need a column for each tag and no more.
    is_listed = any(re.search(r"[|;,\[]", value) for value in values) and len(tags) <= min(widths, default=0)
    lists_tags = not shown and 1 < len(tags) < len(values) and (is_listed or widths == {len(tags)})
    if task == "multilabel" or (task is None and lists_tags):
        return Predicted("multilabel", in_class_order(tags))
    names = _merged(values)
    if task == "binary" and len(names) > 2:
        raise InputError(
            f"{truth.where} has {len(names)} classes ({listing(names)}), so the task is not binary."
        )
    logits = (
        not is_alone
        and bool(samples)
        and all(sample.shape[1] > 2 and not are_alike(sample) for sample in samples)
    )
    return Predicted(task or ("multiclass" if len(names) > 2 or shown > 2 or logits else "binary"), names)


def _merged(values: Sequence[str]) -> tuple[str, ...]:
    """In class order, with one name for each class: `1` for `1.0`, and an accent however it is encoded."""
    numbers = as_integers(values)
    if numbers is None:
        names = {unicodedata.normalize("NFC", value).strip(): value for value in sorted(values)}
    else:
        pairs = zip(values, map(str, numbers), strict=True)
        names = {number: number if re.search(r"[.,]|\d[eE]", value) else value for value, number in pairs}
    return in_class_order(names.values())


def _is_continuous(numbers: Floats, samples: Sequence[Array], shown: int, is_alone: bool) -> bool:
    values = np.unique(numbers[~np.isnan(numbers)])
    if len(values) <= max(2, shown):
        return False
    if (values != np.round(values)).any():
        return True
    rows = [usable_rows(sample) for sample in samples]
    hard = len(values) <= MOST_HARD_CLASSES and all(np.isin(own, values).all() for own in rows)

    def are_classes(own: Floats) -> bool:
        width = own.shape[1]
        one_for_each = width == len(values) and not is_alone
        return width > 1 and (one_for_each or (2 * width >= len(values) and not are_alike(own)))

    return not (shown or hard or any(map(are_classes, rows)))


def _target_of_columns(truth: RawLabels, task: str | None) -> Predicted:
    flags = truth.numbers
    if flags is None or flags.ndim != 2:
        raise InputError(
            f"{truth.where} must hold one label a row, or zeros and ones in a column for each class."
        )
    names = truth.columns or tuple(map(str, range(flags.shape[1])))
    flags = flags[~np.isnan(flags).any(axis=1)]
    if task != "regression" and ((flags == 0) | (flags == 1)).all():
        one_hot = "binary" if len(names) == 2 else "multiclass"
        return Predicted(task or (one_hot if (flags.sum(axis=1) == 1).all() else "multilabel"), names)
    if task != "regression" and np.isin(flags, (-1, 0, 1)).all():
        raise InputError(
            f"{truth.where} has -1 among its zeros and ones. If that means unknown, replace it, or leave "
            "those rows out with `--ignore-label -1`."
        )
    if task != "regression" and ((flags >= 0) & (flags <= 1)).all():
        raise InputError(
            f"{truth.where} may hold soft labels. For classes, give zeros and ones. To blend the columns as "
            "numbers, give --task regression."
        )
    if task not in (None, "regression"):
        raise InputError(f"{truth.where} must hold only zeros and ones for --task {task}.")
    limits.at_most(len(names), limits.TARGETS, "targets", truth.where)
    return Predicted("regression", names)


def _task_without_labels(samples: Sequence[Array], shown: int, is_alone: bool) -> str:
    if shown:
        return "binary" if shown == 2 else "multiclass"
    rows = [usable_rows(sample) for sample in samples]
    chances = all(((own >= 0) & (own <= 1)).all() for own in rows)
    if all(own.shape[1] == 1 or (is_alone and are_alike(own)) for own in rows):
        return "binary" if chances else "regression"
    return "multilabel" if chances else "multiclass"


def with_classes(
    plan: Plan, predicted: Predicted, truth: RawLabels | None, shapes: Sequence[Shape], positive: str | None
) -> Plan:
    if plan.classes:
        return replace(plan, task=plan.task or predicted.task)
    if predicted.is_one_value:
        return replace(plan, task=predicted.task, classes=Values().names)
    limits.at_most(max(shape.width for shape in shapes), limits.CLASSES, "classes", shapes[0].file)
    names, values = _names_and_values(predicted, truth, shapes)
    task = "binary" if predicted.task == "multiclass" and len(names) == 2 else predicted.task
    if task == "binary" and len(names) != 2:
        where = truth.where if truth else shapes[0].file
        raise InputError(f"A binary pool needs two classes, but {where} has {listing(names)}.")
    plan = replace(plan, task=task, classes=names, label_values=values if values != names else ())
    if positive is None:
        return plan
    (index,) = ClassIndex.of(plan).indices_of([positive])
    if task != "binary" or index < 0:
        raise InputError(
            f"--positive {positive} needs a binary pool with that class. This one has {listing(names)}."
        )
    flipped = replace(plan, classes=names[::-1], label_values=plan.label_values[::-1], unnamed_columns=(1, 0))
    return plan if index else flipped


def _names_and_values(
    predicted: Predicted, truth: RawLabels | None, shapes: Sequence[Shape]
) -> tuple[Names, Names]:
    """The classes as the columns name them, and as the labels do."""
    seen = predicted.names
    wide = Counter((shape.width, shape.headers) for shape in shapes if shape.width > 1)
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
    if predicted.task == "multilabel" or (
        named and -1 not in positions_in(named, seen) and _are_rare(truth, named)
    ):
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
    worded = shape.headers if shape.headers and as_integers(values) is None else None
    positions = positions_in(values, worded or tuple(map(str, range(shape.width))))
    unknown = unmatched(values, positions) if max(positions) >= 0 else []
    cause = f"{len(seen)} class{'es' * (len(seen) > 1)} ({listing(seen)})"
    if unknown:
        cause = f"unknown label {listing(unknown)}, first in row {min(map(truth.first_row_of, unknown[:20]))}"
    named = f" ({listing(shape.headers)})" if shape.headers else ""
    return AdvisedError(
        f"{truth.where} has {cause}, but {shape.file} has {shape.width} classes{named}. If it lacks a class, "
        "name its columns for their classes.",
        ignore_label="--ignore-label leaves out the rows of one label.",
        label_col="--label-col names another label.",
    )


def _are_rare(truth: RawLabels, named: Names) -> bool:
    """Whether the labels that no column is named for could be classes that the models never met."""
    if as_integers(named) is None:
        return True
    # Columns 0, 1, 2 may as well be the first three of the labels 0 to 3, or the fault be in the labels.
    lacking = truth.coded.by_row((at < 0 for at in positions_in(truth.coded.values, named)), False)
    return as_integers(named) != [*range(len(named))] and bool(lacking.mean() < _RARE)
