"""What only all the files together can settle: the ids that they share, and then their label."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing
from corestack_cli.inputs.meaning.columns import find_columns
from corestack_cli.inputs.meaning.companions import Job
from corestack_cli.inputs.meaning.label_choice import (
    with_evident_label,
    with_label_columns,
    with_label_named,
    with_unnamed_label,
    without_shared_columns,
)
from corestack_cli.inputs.meaning.opened import Opened
from corestack_cli.inputs.meaning.roles import NO_IDS, Hints

_COUNTER_ROWS = 10


def agree_on_oof(job: Job, hints: Hints) -> Job:
    _require_columns(job, hints)
    job = with_shared_keys(replace(job, files=without_shared_columns(job.files)), hints)
    if job.labels is not None and not job.label_is_settled:
        job = replace(job, labels=with_evident_label(job.labels, job.files[0]))
    job = with_label_columns(job)
    labels, folds, files = job.labels, job.folds, job.files
    if folds is not None and folds.roles.fold is None:
        raise InputError(
            f"Which column of {folds.path} is the fold? Name it with --fold-col: it has "
            f"{listing(folds.table.columns)}."
        )
    if labels is not None and folds is not None:
        labels, folds = labels.with_roles(fold=None), folds.with_roles(labels=())
    if labels is not None:
        files = [with_label_named(file, labels) for file in files]
    elif not any(file.roles.labels for file in chain(files, filter(None, [folds]), *job.own.values())):
        files = with_unnamed_label(files)
    _require_one_data_set(files)
    return replace(job, files=files, labels=labels, folds=folds)


def with_shared_keys(job: Job, hints: Hints) -> Job:
    """Give all the files the same id columns."""
    files = _with_shared_ids(job.files, hints)
    labels, folds = (file and _keyed_like(file, files) for file in (job.labels, job.folds))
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
    short = min((f for f in whole if f.first_column.rows), key=lambda file: file.rows_seen, default=None)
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
    # Where the columns have no names, `#1` may be one file's ids and another's labels.
    shared = tuple(n for n in find_columns(companion.table, model.ids) if n not in (*own.labels, own.fold))
    # A lone id may go by another name in each file.
    renamed = own.ids if len(own.ids) == len(model.ids) == 1 else ()
    return companion.with_roles(ids=shared or renamed, spare=tuple(n for n in own.spare if n not in shared))
