"""What only all the files together can settle: the ids that they share, and a label with no telling name."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from corestack_cli.core.errors import InputError
from corestack_cli.readers.meaning import vocabulary
from corestack_cli.readers.meaning.class_names import class_names, positions_in
from corestack_cli.readers.meaning.columns import find_columns
from corestack_cli.readers.meaning.companions import Job
from corestack_cli.readers.meaning.opened import Opened
from corestack_cli.readers.meaning.roles import NO_IDS, Hints
from corestack_cli.readers.naming import words_of
from corestack_cli.readers.wording import listing

_COUNTER_ROWS = 10
_MOST_DISTINCT_TEXT = 0.9


def agree_on_oof(job: Job, hints: Hints) -> Job:
    _require_columns(job, hints)
    job = agree_on_keys(replace(job, files=_without_shared_columns(job.files)), hints)
    labels, folds, files = job.labels, job.folds, job.files
    if folds is not None and folds.roles.fold is None:
        raise InputError(
            f"Which column of {folds.path} is the fold? Name it with --fold-col: it has "
            f"{listing(folds.table.columns)}."
        )
    if labels is not None and folds is not None:
        labels, folds = labels.with_roles(fold=None), folds.with_roles(labels=())
    if labels is not None:
        files = [_with_label_named(file, labels) for file in files]
    elif not any(file.roles.labels for file in chain(files, filter(None, [folds]), *job.own.values())):
        files = _with_unnamed_label(files)
    _require_one_data_set(files)
    return replace(job, files=files, labels=labels, folds=folds)


def agree_on_keys(job: Job, hints: Hints) -> Job:
    """Give all the files the same id columns, and the label file its label."""
    files = _with_shared_ids(job.files, hints)
    labels, folds = (file and _keyed_like(file, files) for file in (job.labels, job.folds))
    if labels is not None and not labels.roles.labels:
        labels = labels.with_roles(labels=_label_columns(labels, files[0]))
    return replace(job, files=files, labels=labels, folds=folds)


def _require_columns(job: Job, hints: Hints) -> None:
    predictions = [file.table for file in job.files]
    everything = [*(file.table for file in (job.labels, job.folds) if file is not None), *predictions]
    options = {
        "--label-col": hints.labels,
        "--id-col": [name for name in hints.ids if name != NO_IDS],
        "--pred-col": hints.predictions,
        "--fold-col": [hints.fold],
        "--group-col": [hints.group],
        "--weight-col": [hints.weight],
        "--model-col": [hints.model],
    }
    for option, names in options.items():
        tables = predictions if option == "--pred-col" else everything
        for name in filter(None, names):
            if not any(find_columns(table, [name]) for table in tables):
                has = "; ".join(f"{table.path} has {listing(table.columns, 12)}" for table in tables[:2])
                raise InputError(f"{option} {name}: no file has that column. {has}.")


def _require_one_data_set(files: Sequence[Opened]) -> None:
    """Said before anything else, since files of two data sets differ in their classes and labels too."""
    whole = [f for f in files if f.input.fold is None and not (f.roles.ids or f.roles.model or f.roles.side)]
    short = min(
        (file for file in whole if file.first_column.rows), key=lambda file: file.rows_seen, default=None
    )
    long = max(whole, key=lambda file: file.rows_seen, default=None)
    if short is not None and long is not None and long.rows_seen > short.rows_seen:
        count = f"{'' if long.first_column.rows else 'at least '}{long.rows_seen:,}"
        raise InputError(
            f"{short.path} has {short.rows_seen:,} rows, but {long.path} has {count}, and there are no "
            "ids to join them by. All the files must be of the same rows of one data set: a glob can "
            "choose them."
        )


def _with_shared_ids(files: Sequence[Opened], hints: Hints) -> list[Opened]:
    """The id columns that all files with ids have. Failing any, an index that is not a mere count."""
    keyed = [file for file in files if file.roles.ids]
    if not keyed:
        if NO_IDS in hints.ids or not any(map(_points_at_rows, files)):
            return [file.with_roles(row_number=None) for file in files]
        return [file.with_roles(ids=tuple(filter(None, [file.roles.row_number]))) for file in files]
    shared = [name for name in keyed[0].roles.ids if all(find_columns(file.table, [name]) for file in keyed)]
    if not shared and any(len(file.roles.ids) > 1 for file in keyed):
        has = "; ".join(f"{file.path} has {listing(file.roles.ids)}" for file in keyed[:3])
        raise InputError(
            f"The files share no id column: {has}. Name it with --id-col, or join by position with "
            "`--id-col none`."
        )

    def ids_of(file: Opened) -> tuple[str, ...]:
        own = find_columns(file.table, shared)
        return own if shared and len(own) == len(shared) else file.roles.ids

    return [file.with_roles(ids=ids_of(file), row_number=None) for file in files]


def _points_at_rows(file: Opened) -> bool:
    if file.roles.row_number is None:
        return False
    head = file.table.columns[file.roles.row_number].head[:_COUNTER_ROWS]
    return not (head[0] in (0, 1) and (np.diff(head) == 1).all())


def _keyed_like(companion: Opened, files: Sequence[Opened]) -> Opened:
    """The companion with the id columns of the predictions, where it has them."""
    model = next((file.roles for file in files if file.roles.ids), None)
    own = companion.roles
    if model is None:
        return companion
    if model.row_number is not None:
        return companion.with_roles(ids=tuple(filter(None, [own.row_number])))
    shared = find_columns(companion.table, model.ids)
    # A lone id may go by another name in each file.
    renamed = own.ids if len(own.ids) == len(model.ids) == 1 else ()
    return companion.with_roles(ids=shared or renamed, spare=tuple(n for n in own.spare if n not in shared))


def _without_shared_columns(files: Sequence[Opened]) -> Sequence[Opened]:
    """A column with the same name and values in every file is a fact about the rows, not a prediction."""
    if len(files) < 2 or any(file.input.source for file in files):
        return files
    first = files[0]
    unmarked = [name for name in first.roles.predictions if not vocabulary.is_surely_prediction(name)]
    shared = [
        name for name in unmarked if first.table.columns[name].distinct > 1 and _same_in_all(files, name)
    ]
    left = [tuple(name for name in file.roles.predictions if name not in shared) for file in files]
    if not all(left):
        return files
    return [
        file.with_roles(predictions=own, spare=(*file.roles.spare, *shared))
        for file, own in zip(files, left, strict=True)
    ]


def _with_label_named(file: Opened, labels: Opened) -> Opened:
    """Beside other predictions, a column named as the label file's label is that label."""
    named = find_columns(file.table, labels.roles.labels) if len(labels.roles.labels) == 1 else ()
    others = tuple(name for name in file.roles.predictions if name not in named)
    if (
        named
        and others
        and labels.table.named
        and file.table.columns[others[0]].width == 1
        and not file.input.source
    ):
        return file.with_roles(predictions=others, labels=named)
    return file


def _with_unnamed_label(files: Sequence[Opened]) -> list[Opened]:
    """Take for the label the one column that is left over in every file."""
    first = files[0]
    spare = [
        first.table.columns[n] for n in first.roles.spare if all(n in file.roles.spare for file in files)
    ]
    words = [set(words_of(name)) for name in first.roles.predictions]
    echoed = [c for c in spare if first.table.named and all(set(words_of(c.name)) <= own for own in words)]
    agreed = [column for column in spare if len(files) > 1 and _same_in_all(files, column.name)]
    possible = agreed or [column for column in spare if column.discrete]
    possible = [c for c in possible if c.numeric or c.distinct < _MOST_DISTINCT_TEXT * len(c.head)]
    varied = [column for column in possible if column.distinct > 1 or column.rows != len(column.head)]
    likely = [column.name for column in echoed or [c for c in varied if c.distinct > 1] or varied]
    if len(likely) > 1 and first.table.named:
        raise InputError(
            f"{first.path}: the label could be {listing(likely)}. Name it with --label-col, or give --labels."
        )
    return [file.with_roles(labels=tuple(likely[:1])) for file in files]


def _label_columns(labels: Opened, model: Opened) -> tuple[str, ...]:
    """The columns of a label file that names none of them as the label."""
    columns, spare, predicted = labels.table.columns, labels.roles.spare, model.roles.predictions
    width = sum(model.table.columns[name].width for name in predicted)
    if len(predicted) > 1 and min(matched := positions_in(class_names(predicted, spare), spare)) >= 0:
        return tuple(spare[index] for index in sorted(set(matched)))
    flags = tuple(name for name in spare if columns[name].flags)
    echoed = tuple(n for n in spare if any(set(words_of(n)) <= set(words_of(own)) for own in predicted))
    if labels.table.named and len(echoed) == 1:
        return echoed
    if len(flags) > 1 and len(flags) in (width, len(spare)):
        return flags
    if len(spare) == 1 or (len(spare) == width and all(columns[name].numeric for name in spare)):
        return spare
    raise InputError(
        f"Which column of {labels.path} is the label? Name it with --label-col: it has "
        f"{listing(columns, 12)}."
    )


def _same_in_all(files: Sequence[Opened], name: str) -> bool:
    if not all(name in file.table.columns for file in files):
        return False
    heads = [file.table.columns[name].head for file in files]
    rows, numeric = (min(map(len, heads)) + 1) // 2, all(head.dtype.kind == "f" for head in heads)
    return all(np.array_equal(head[:rows], heads[0][:rows], equal_nan=numeric) for head in heads)
