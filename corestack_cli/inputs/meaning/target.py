"""Guessing the task from the labels and the first rows of the predictions."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import chain

import numpy as np

from corestack_cli.core import limits
from corestack_cli.core.arrays import Array, Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.scales import is_distribution, usable_rows
from corestack_cli.core.wording import listing
from corestack_cli.inputs.decode.numerals import looks_numeric
from corestack_cli.inputs.meaning.class_names import as_integers, in_class_order
from corestack_cli.inputs.meaning.grouping import Target, are_alike
from corestack_cli.inputs.meaning.raw_labels import RawLabels, tags_of

_MOST_HARD_CLASSES = 200
_NUMBERS_FOR_EACH_SLIP = 20


def guess_target(truth: RawLabels | None, heads: Sequence[Array], alone: bool, task: str | None) -> Target:
    """`heads` are the first rows of each file's predictions; `alone` says that there is one file."""
    shown = max((head.shape[1] for head in heads if is_distribution(head)), default=0)
    if truth is None:
        return Target(task or _task_without_labels(heads, shown, alone))
    if truth.is_matrix:
        return _target_of_columns(truth, task)
    numbers = truth.numbers
    is_continuous = task is None and numbers is not None and _is_continuous(numbers, heads, shown, alone)
    if task == "regression" or is_continuous:
        return Target("regression")
    values = truth.coded.values
    if not values:
        raise InputError(f"{truth.where} holds no labels. See --labels and --label-col.")
    words = [value for value in values if not looks_numeric(value)]
    if task is None and not shown and len(values) > _NUMBERS_FOR_EACH_SLIP * len(words) > 0:
        row = truth.first_row_of(words[0])
        raise InputError(f"{truth.where}, row {row}: {words[0][:60]!r} is not a number.")
    limits.at_most(len(values), limits.CLASSES, "classes", truth.where)
    tags, widths = set(chain(*tags_of(values))), {head.shape[1] for head in heads}
    # Spaces may be part of a class's name, so those need a column for each tag and no more.
    is_listed = any(re.search(r"[|;,\[]", value) for value in values) and len(tags) <= min(widths, default=0)
    lists_tags = not shown and 1 < len(tags) < len(values) and (is_listed or widths == {len(tags)})
    if task == "multilabel" or (task is None and lists_tags):
        return Target("multilabel", in_class_order(tags))
    names = _merged(values)
    if task == "binary" and len(names) > 2:
        raise InputError(
            f"{truth.where} has {len(names)} classes ({listing(names)}), so the task is not binary."
        )
    logits = not alone and bool(heads) and all(head.shape[1] > 2 and not are_alike(head) for head in heads)
    return Target(task or ("multiclass" if len(names) > 2 or shown > 2 or logits else "binary"), names)


def _merged(values: Sequence[str]) -> tuple[str, ...]:
    """In class order, with one name for each class: `1` for `1.0`, and an accent however it is encoded."""
    numbers = as_integers(values)
    if numbers is None:
        names = {unicodedata.normalize("NFC", value).strip(): value for value in sorted(values)}
    else:
        pairs = zip(values, map(str, numbers), strict=True)
        names = {number: number if re.search(r"[.,]|\d[eE]", value) else value for value, number in pairs}
    return in_class_order(names.values())


def _is_continuous(numbers: Floats, heads: Sequence[Array], shown: int, alone: bool) -> bool:
    values = np.unique(numbers[~np.isnan(numbers)])
    if len(values) <= max(2, shown):
        return False
    if (values != np.round(values)).any():
        return True
    rows = [usable_rows(head) for head in heads]
    hard = len(values) <= _MOST_HARD_CLASSES and all(np.isin(own, values).all() for own in rows)

    def are_classes(own: Floats) -> bool:
        width = own.shape[1]
        one_for_each = width == len(values) and not alone
        return width > 1 and (one_for_each or (2 * width >= len(values) and not are_alike(own)))

    return not (shown or hard or any(map(are_classes, rows)))


def _target_of_columns(truth: RawLabels, task: str | None) -> Target:
    flags = truth.numbers
    if flags is None or flags.ndim != 2:
        raise InputError(
            f"{truth.where} must hold one label a row, or zeros and ones in a column for each class."
        )
    names = truth.columns or tuple(map(str, range(flags.shape[1])))
    flags = flags[~np.isnan(flags).any(axis=1)]
    if task != "regression" and ((flags == 0) | (flags == 1)).all():
        one_hot = "binary" if len(names) == 2 else "multiclass"
        return Target(task or (one_hot if (flags.sum(axis=1) == 1).all() else "multilabel"), names)
    if task != "regression" and np.isin(flags, (-1, 0, 1)).all():
        raise InputError(
            f"{truth.where} has -1 among its zeros and ones. If that means unknown, replace it, or leave "
            "those rows out with `--ignore-label -1`."
        )
    if task != "regression" and ((flags >= 0) & (flags <= 1)).all():
        raise InputError(
            f"{truth.where} holds soft labels. Give zeros and ones, or blend one column at a time with "
            "--task regression, --label-col and --pred-col."
        )
    raise InputError(
        f"{truth.where} has {len(names)} targets ({listing(names)}) that are not all 0 or 1, and several "
        "regression targets are not supported. Blend one at a time, chosen with --label-col and --pred-col."
    )


def _task_without_labels(heads: Sequence[Array], shown: int, alone: bool) -> str:
    if shown:
        return "binary" if shown == 2 else "multiclass"
    rows = [usable_rows(head) for head in heads]
    chances = all(((own >= 0) & (own <= 1)).all() for own in rows)
    if all(own.shape[1] == 1 or (alone and are_alike(own)) for own in rows):
        return "binary" if chances else "regression"
    return "multilabel" if chances else "multiclass"
