"""From joined rows to an out-of-fold pool."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core.arrays import Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import Pool, inverse_order
from corestack_cli.core.wording import listing
from corestack_cli.formats.cells import ColumnCells
from corestack_cli.formats.lazy import Joined
from corestack_cli.formats.scratch import average
from corestack_cli.inputs.columns import NONE, first_column
from corestack_cli.inputs.load.coverage import GAP_ADVICE, cover
from corestack_cli.inputs.load.facts import (
    groups_of,
    likely_copies,
    row_weights,
    slices_of,
    usable_folds,
    usual_folds,
    with_time_order,
)
from corestack_cli.inputs.load.joining import SHARED, JoinedRows
from corestack_cli.inputs.load.loaded_file import RowColumns, columns_at
from corestack_cli.inputs.load.values import FilePredictions, ModelValues
from corestack_cli.inputs.plan import Plan
from corestack_cli.inputs.times import times_of


@dataclass(frozen=True)
class LoadedPool:
    pool: Pool
    models: Sequence[ModelValues]
    row_columns: RowColumns
    """Of the pool's rows."""
    odd_folds: dict[str, Ints]
    """Of the models that were trained on other folds than the rest."""
    notes: Sequence[str]
    warnings: Sequence[str]


def pool_of(plan: Plan, joined: JoinedRows) -> LoadedPool:
    """Without the groups, weights and time order that columns give."""
    coverage = cover(plan, joined, _one_for_each_name(joined))
    kept = None if coverage.rows.all() else np.flatnonzero(coverage.rows)
    rows, warnings = slice(None) if kept is None else kept, coverage.warnings
    names, target = tuple(model.name for model in coverage.models), joined.labels.classes.target

    folds, odd_folds = usual_folds({n: f for n, f in joined.folds.items() if n in (SHARED, *names)}, rows)
    if odd_folds:
        warnings.append(
            f"{listing(odd_folds, 12)} {'was' if len(odd_folds) == 1 else 'were'} trained on different "
            "folds from the rest. Stacking across different folds leaks a little, so the cross-fitted "
            "scores may flatter the blend. `corestack folds` writes one set for all to share."
        )
    if folds is not None and folds.min() < 0 <= folds.max():
        warnings.append(f"The folds are not used, as row {folds.argmin() + 1} has none.")

    labels = joined.labels.values
    keys = joined.keys if joined.keys is None or kept is None else joined.keys.take(kept)
    pool = Pool(
        task=plan.task or "",
        models=names,
        classes=target.names,
        n_rows=int(coverage.rows.sum()),
        predictions=FilePredictions(coverage.models, target, kept, GAP_ADVICE),
        labels=None if labels is None else labels[rows].astype(target.label_dtype),
        ids={} if keys is None else keys.for_pool(),
        known_ranks=None if keys is None else inverse_order(keys.order()),
        folds=usable_folds(folds),
        groups=_groups_of_repeats(plan, joined, rows, warnings),
    )
    columns = joined.row_columns if kept is None else columns_at(joined.row_columns, kept)
    return LoadedPool(pool, coverage.models, columns, odd_folds, coverage.notes, warnings)


def with_row_structure(loaded: LoadedPool, plan: Plan) -> LoadedPool:
    def found(name: str, option: str) -> str:
        if (column := first_column(loaded.row_columns, name)) is None:
            has = listing(loaded.row_columns, 12) or "none to spare"
            raise InputError(f"{option} {name}: no file has that column. They have {has}.")
        return column

    def cells(name: str | None, option: str) -> ColumnCells | None:
        return None if name is None or name == NONE else loaded.row_columns[found(name, option)]()

    sliced = (found(name, "--slice-col") for name in plan.slice_col)
    slices = {name: slices_of(loaded.row_columns[name](), name) for name in sliced}
    pool = replace(loaded.pool, time_ordered=bool(plan.time_ordered), slices=slices)
    if (groups := cells(plan.group_col, "--group-col")) is not None:
        pool = replace(pool, groups=groups_of(groups))
    if (weights := cells(plan.weight_col, "--weight-col")) is not None:
        pool = replace(pool, weights=row_weights(weights))
    if (times := cells(plan.time_col, "--time-col")) is not None:
        pool = with_time_order(pool, times_of(times, f"--time-col {plan.time_col}"))
    return replace(loaded, pool=pool)


def _one_for_each_name(joined: JoinedRows) -> list[ModelValues]:
    """In name order, with the sources that each predict every row averaged."""
    models = {model.name: model for model in sorted(joined.models, key=lambda model: model.name)}
    for name, count in Counter(model.name for model in joined.models).items():
        if count > 1:
            folds = Joined([model.values for model in joined.models if model.name == name])
            mean = average(folds, np.tile(np.arange(joined.rows), count), joined.rows, joined.scratch)
            models[name] = replace(models[name], values=mean, is_fold_mean=True)
    return list(models.values())


def _groups_of_repeats(
    plan: Plan, joined: JoinedRows, rows: Ints | slice, warnings: list[str]
) -> Ints | None:
    if plan.group_col == NONE:
        return None
    if joined.id_groups is not None:
        warnings.append(
            f"The ids ({listing(joined.id_names)}) stand for several rows each, so rows were joined by "
            "position and those of one id stay in one fold."
        )
        return joined.id_groups[rows]
    if (plan.passes or 1) == 1 or joined.labels.values is None:
        return None
    groups = likely_copies(joined.labels.values, plan.passes or 1)
    if groups is None:
        raise InputError(
            f"`passes` is {plan.passes}, but the labels of {joined.file} do not repeat in a way that shows "
            "which rows are copies. Save an id with each row, or keep one repeat with `where`."
        )
    warnings.append(
        f"The rows repeat {plan.passes} times, as in repeated cross-validation, and have no ids. Likely "
        "copies stay in one fold. Save an id with each row, and its copies will be averaged."
    )
    return groups[rows]
