"""`folds`: a training table in, a fold for each of its rows out."""

from pathlib import PurePath

import numpy as np

from corestack_cli.core.arrays import Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.folds import FoldsSettings
from corestack_cli.methods.folds import grouped_folds, stratified_folds, stratified_grouped_folds, time_folds
from corestack_cli.readers.auxiliary.training_table import TrainingTable, read_training_table
from corestack_cli.stages.result import Result
from corestack_cli.storage.files import replace_file
from corestack_cli.writers.folds import folds_csv


def run(source: str, output: str, settings: FoldsSettings) -> Result:
    if PurePath(output).suffix.lower() != ".csv":
        raise InputError(f"-o {output}: a fold file's name must end in .csv.")
    table = read_training_table(source, settings)
    folds = _deal(table, settings.n_folds, settings.seed or 0)
    numbers, sizes = np.unique(folds, return_counts=True)
    if (made := int((numbers >= 0).sum())) < settings.n_folds:
        what = "distinct times" if settings.time_col else "groups" if settings.group_col else "rows"
        raise InputError(f"{source} has {what} for only {made} folds. Lower --n-folds.")
    replace_file(output, folds_csv(table.ids, folds), [source])
    summary = {
        "sizes": {str(number): int(size) for number, size in zip(numbers, sizes, strict=True)},
        "stratified_by": table.label_col,
        "grouped_by": settings.group_col,
        "ordered_by": settings.time_col,
        "id_columns": list(table.ids),
    }
    return Result(output, {"folds": summary})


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
