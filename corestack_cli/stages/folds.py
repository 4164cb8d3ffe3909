"""`folds`: a training table in, a fold for each of its rows out."""

from dataclasses import replace
from pathlib import PurePath

import numpy as np

from corestack_cli.core.arrays import Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.core.pool import inverse_order, rank_ids
from corestack_cli.core.settings.folds import FoldsSettings
from corestack_cli.inputs.training_table import TrainingTable, read_training_table
from corestack_cli.methods.folds import (
    grouped_folds,
    numbered_by_first,
    stratified_folds,
    stratified_grouped_folds,
    time_folds,
)
from corestack_cli.stages.result import Result
from corestack_cli.storage.backend import backend_of
from corestack_cli.storage.devices import is_device
from corestack_cli.storage.files import replace_file
from corestack_cli.writers.folds import folds_csv

DEFAULT_OUTPUT = "folds.csv"
_HEADER_BYTES = 4096
_TURNING_OFF = {"group": "--group-col none", "time": "--no-time-ordered"}


def run(source: str, output: str | None, settings: FoldsSettings) -> Result:
    """A file of the user's is replaced only if they name it, and it is a fold file too."""
    is_named, output = output is not None, output or DEFAULT_OUTPUT
    if PurePath(output).suffix.lower() != ".csv":
        raise InputError(f"-o {output}: a fold file's name must end in .csv.")
    table = read_training_table(source, settings)
    dependence = table.dependence
    for kind, reason in dependence.reasons.items():
        log.info(f"{reason} {_TURNING_OFF[kind]} turns this off.")
    folds = _deal_by_id(table, settings.n_folds, settings.seed or 0)
    numbers, sizes = np.unique(folds, return_counts=True)
    if (made := int((numbers >= 0).sum())) < settings.n_folds:
        what = "distinct times" if dependence.time else "groups" if dependence.group else "rows"
        raise InputError(f"{source} has {what} for only {made} folds. Lower --n-folds.")
    overwrite = is_named and _holds_only_folds(output, len(table.ids))
    replace_file(output, folds_csv(table.ids, folds), [source], overwrite, kind="folds")
    summary = {
        "sizes": {str(number): int(size) for number, size in zip(numbers, sizes, strict=True)},
        "stratified_by": None if dependence.time else table.label_col,
        "grouped_by": dependence.group,
        "ordered_by": dependence.time,
        "id_columns": list(table.ids),
    }
    return Result(output, {"folds": summary})


def _holds_only_folds(address: str, n_ids: int) -> bool:
    start = b"" if is_device(address) else backend_of(address).read(address, _HEADER_BYTES) or b""
    *ids, last = start.partition(b"\n")[0].split(b",")
    return len(ids) <= max(n_ids, 1) and b"fold" in last.lower()


def _deal_by_id(table: TrainingTable, n_folds: int, seed: int) -> Ints:
    """In the order of the ids, so that shuffling the table moves no row to another fold."""
    if not table.ids:
        return _deal(table, n_folds, seed)
    ranks = rank_ids([np.array(column.to_pylist(), object) for column in table.ids.values()], table.n_rows)
    order = inverse_order(ranks)
    labels, times = (None if of is None else of[order] for of in (table.labels, table.times))
    groups = None if table.groups is None else numbered_by_first(table.groups[order])
    return _deal(replace(table, labels=labels, groups=groups, times=times), n_folds, seed)[ranks]


def _deal(table: TrainingTable, n_folds: int, seed: int) -> Ints:
    if table.times is not None:
        # The first span has nothing earlier to train on, so it is fold -1 and never predicted.
        return time_folds(table.times, n_folds + 1, table.groups) - 1
    if table.groups is None:
        return stratified_folds(
            np.zeros(table.n_rows) if table.labels is None else table.labels, n_folds, seed
        )
    if table.labels is None:
        return grouped_folds(table.groups, n_folds, seed)
    return stratified_grouped_folds(table.labels, table.groups, n_folds, seed)
