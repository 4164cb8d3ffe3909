"""Choosing a label that has no telling name, by comparing the opened files."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing
from corestack_cli.inputs.meaning import vocabulary
from corestack_cli.inputs.meaning.class_names import class_names, positions_in
from corestack_cli.inputs.meaning.columns import find_columns, side_by_side
from corestack_cli.inputs.meaning.companions import Job
from corestack_cli.inputs.meaning.label_evidence import evident_label, weigh_columns
from corestack_cli.inputs.meaning.opened import Opened
from corestack_cli.inputs.naming import words_of

_MOST_DISTINCT_TEXT = 0.9
_FEWEST_SHARED_ROWS = 8


def with_label_columns(job: Job) -> Job:
    if job.labels is None or job.labels.roles.labels:
        return job
    if columns := _label_columns(job.labels, job.files[0]):
        return replace(job, labels=job.labels.with_roles(labels=columns))
    raise InputError(
        f"Which column of {job.labels.path} is the label? Name it with --label-col: it has "
        f"{listing(job.labels.table.columns, 12)}."
    )


def with_evident_label(labels: Opened, model: Opened) -> Opened:
    """In a training table a feature may be called `y` or `class`, and the label anything."""
    roles, named = labels.roles, next(iter(labels.roles.labels), None)
    settled = vocabulary.is_surely_label(named) if named else _label_columns(labels, model)
    if settled or not roles.spare:
        return labels
    in_order = (name for name in labels.table.columns if name in (named, *roles.spare))
    names = [name for name in in_order if not vocabulary.is_surely_prediction(name)]
    weighed = weigh_columns(labels, names, model)
    fitting = [name for name, evidence in weighed.items() if evidence.fits]
    if named is not None and (not fitting or (named in weighed and not weighed[named].explained <= 0)):
        return labels
    if evident := evident_label(weighed):
        return labels.with_roles(labels=(evident,))
    if named is not None:
        raise _ambiguous(labels, [named, *fitting])
    return labels


def without_shared_columns(files: Sequence[Opened]) -> Sequence[Opened]:
    """A column with the same name and values in every file is a fact about the rows, not a prediction."""
    if len(files) < 2 or any(file.input.source for file in files):
        return files
    first = files[0]
    unmarked = [name for name in first.roles.predictions if not vocabulary.is_surely_prediction(name)]
    shared = [n for n in unmarked if first.table.columns[n].distinct > 1 and _same_in_all(files, n)]
    left = [file.without_predictions(shared).with_roles(spare=(*file.roles.spare, *shared)) for file in files]
    return left if all(file.roles.predictions for file in left) else files


def with_label_named(file: Opened, labels: Opened) -> Opened:
    """Beside other predictions, a column named as the label file's label is that label."""
    named = find_columns(file.table, labels.roles.labels) if len(labels.roles.labels) == 1 else ()
    rest = file.without_predictions(named).with_roles(labels=named)
    is_beside = any(file.table.columns[name].width == 1 for name in rest.roles.predictions[:1])
    return rest if named and is_beside and labels.table.named and not file.input.source else file


def with_unnamed_label(files: Sequence[Opened]) -> list[Opened]:
    """Take for the label the one column that is left over in every file."""
    if label := _called_true(files):
        return [file.without_predictions([label]).with_roles(labels=(label,)) for file in files]
    first = files[0]
    spare = [first.table.columns[n] for n in first.roles.spare if all(n in f.roles.spare for f in files)]
    words = [set(words_of(name)) for name in first.roles.predictions]
    echoed = [c for c in spare if first.table.named and all(set(words_of(c.name)) <= own for own in words)]
    agreed = [column for column in spare if len(files) > 1 and _same_in_all(files, column.name)]
    possible = agreed or [column for column in spare if column.discrete]
    possible = [c for c in possible if c.numeric or c.distinct < _MOST_DISTINCT_TEXT * len(c.head)]
    varied = [column for column in possible if column.distinct > 1 or column.rows != len(column.head)]
    likely = [column.name for column in echoed or [c for c in varied if c.distinct > 1] or varied]
    if len(likely) > 1 and first.table.named:
        if (evident := evident_label(weigh_columns(first, likely, first))) is None:
            raise _ambiguous(first, likely, ", or give --labels")
        likely = [evident]
    return [file.with_roles(labels=tuple(likely[:1])) for file in files]


def _ambiguous(file: Opened, names: Sequence[str], advice: str = "") -> InputError:
    return InputError(f"{file.path}: the label could be {listing(names)}. Name it with --label-col{advice}.")


def _called_true(files: Sequence[Opened]) -> str | None:
    """The one column of every file with a name such as `actual_price` or `true_score`."""
    roles = files[0].roles
    names = [name for name in (*roles.spare, *roles.predictions) if vocabulary.says_true(name)]
    usable = all(set(names) <= set(f.table.columns) and set(f.roles.predictions) - set(names) for f in files)
    return names[0] if len(names) == 1 and usable else None


def _label_columns(labels: Opened, model: Opened) -> tuple[str, ...]:
    """For a label file that names no column as the label: those that the predictions' names point to."""
    columns, spare, predicted = labels.table.columns, labels.roles.spare, model.roles.predictions
    width = sum(model.table.columns[name].width for name in predicted)
    if len(predicted) > 1 and min(matched := positions_in(class_names(predicted, spare), spare)) >= 0:
        return tuple(spare[index] for index in sorted(set(matched)))
    flags = tuple(name for name in spare if columns[name].flags)
    echoed = tuple(n for n in spare if any(set(words_of(n)) <= set(words_of(own)) for own in predicted))
    if labels.table.named and len(echoed) == 1:
        return echoed
    if len(flags) > 1 and len(flags) in (width, len(spare)):
        head = np.strings.lower(side_by_side(labels.table, flags).astype(str))
        is_one_hot = (np.isin(head, ("1.0", "true")).sum(axis=1) == 1).all()
        return flags if width > 1 or is_one_hot else ()
    if len(spare) == 1 or (len(spare) == width and all(columns[name].numeric for name in spare)):
        return spare
    return ()


def _same_in_all(files: Sequence[Opened], name: str) -> bool:
    if not all(name in file.table.columns for file in files):
        return False
    first = files[0].table.columns[name]
    for file in files[1:]:
        other, (rows, other_rows) = file.table.columns[name], files[0].rows_shared_with(file)
        if len(rows) < min(_FEWEST_SHARED_ROWS, len(first.head) // 2) or first.numeric != other.numeric:
            return False
        if not np.array_equal(first.head[rows], other.head[other_rows], equal_nan=first.numeric):
            return False
    return True
