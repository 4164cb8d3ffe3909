"""What only the joined rows can show: a time split, repeats with no ids, and dependent rows."""

from dataclasses import replace

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.targets import Values
from corestack_cli.formats.lazy import spans_of
from corestack_cli.inputs.columns import NONE
from corestack_cli.inputs.dependence import find_dependence
from corestack_cli.inputs.guess.rows import is_irregular
from corestack_cli.inputs.load.coverage import only_trained_on
from corestack_cli.inputs.load.facts import FEWEST_GROUPS
from corestack_cli.inputs.load.joining import JoinedRows
from corestack_cli.inputs.load.pool import LoadedPool, with_row_structure
from corestack_cli.inputs.load.values import ModelValues, are_blank
from corestack_cli.inputs.plan import Plan

_FEWEST_EARLY_ROWS = 5
_MOST_PASSES = 100


def with_rows_to_drop(plan: Plan, joined: JoinedRows) -> Plan:
    if plan.drop_rows is None:
        plan = replace(plan, drop_rows=_blank_start(joined))
    if plan.time_ordered is None and only_trained_on(plan, joined).any():
        why = "The first rows were only trained on, so the rest are taken to be in time order."
        plan = replace(plan, time_ordered=True, reasons=(*plan.reasons, why))
    if plan.passes is None:
        labels, is_continuous = joined.labels.values, isinstance(joined.labels.classes.target, Values)
        if joined.keys is None and labels is not None and labels.ndim == 1:
            return replace(plan, passes=_passes(labels, is_continuous))
        return replace(plan, passes=1)
    return plan


def with_dependence(plan: Plan, loaded: LoadedPool) -> Plan:
    """`loaded` has none of the groups and times that columns give."""
    pool = with_row_structure(loaded, plan).pool
    columns = {name: read for name, read in loaded.row_columns.items() if name != plan.weight_col}
    seeks_groups = plan.group_col is None and pool.groups is None
    found = find_dependence(
        pool, columns, groups=seeks_groups, time=plan.time_ordered is None and not plan.time_col
    )
    return replace(
        plan,
        group_col=found.group or plan.group_col or (NONE if pool.groups is None else None),
        time_col=found.time or plan.time_col,
        time_ordered=pool.time_ordered or found.time is not None,
        reasons=(*plan.reasons, *found.reasons.values()),
    )


def _blank_start(joined: JoinedRows) -> int:
    """How many rows every model starts with that are NaN, or zeros that the labels contradict."""
    count = joined.rows
    for model in joined.models:
        count = _blank_rows(model, count)
    is_listed = joined.listed is None or joined.listed[:count].all()
    if not (_FEWEST_EARLY_ROWS <= count < joined.rows and is_listed):
        return 0
    # Sorted rows may rightly start with zeros, but then so do their labels.
    is_contradicted = joined.labels.values is not None and np.nan_to_num(joined.labels.values[:count]).any()
    return count if is_contradicted or np.isnan(joined.models[0].values[0:1]).any() else 0


def _blank_rows(model: ModelValues, most: int) -> int:
    if model.scale == "hard labels" or not most or not are_blank(model.values[0:1])[0]:
        return 0
    for rows in spans_of(model.values):
        if rows.start < most and not (blank := are_blank(model.values[rows])).all():
            return min(most, int(rows.start + blank.argmin()))
    return most


def _passes(labels: Floats, is_continuous: bool) -> int:
    """How many times the labels repeat: in one order, or for continuous ones in any."""
    for count in range(min(_MOST_PASSES, len(labels) // FEWEST_GROUPS), 1, -1):
        if len(labels) % count:
            continue
        runs = labels.reshape(count, -1)
        if (runs[0] == runs[1]).all() and (runs == runs[0]).all() and is_irregular(runs[0]):
            return count
        may_be_shuffled = is_continuous and np.isclose(runs[0].sum(), runs[1].sum())
        if (
            may_be_shuffled
            and (np.sort(runs) == np.sort(runs[0])).all()
            and len(set(runs[0])) >= FEWEST_GROUPS
        ):
            return count
    return 1
