"""Checking out-of-fold predictions against their labels and each other."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Ints
from corestack_cli.core.pool import Pool
from corestack_cli.core.records import to_plain
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.trust import check_trusted, is_trusted
from corestack_cli.guards.labels import refuse_sentinel
from corestack_cli.guards.leaks import refuse_leak
from corestack_cli.guards.messages import Wording
from corestack_cli.guards.outcome import Guarded, enforce, not_checked, summary_of, too_few, unchecked_pool
from corestack_cli.guards.record import GuardRecord, record_of
from corestack_cli.guards.repaired import repaired
from corestack_cli.guards.sample import (
    RowSample,
    draw_sample,
    has_several_targets,
    rows_by_fold,
    truth_of,
)
from corestack_cli.guards.targets import of_one_target, refuse_align, refuse_moved_columns, targets_to_check
from corestack_cli.guards.unfilled import refuse_unfilled, refuse_unfilled_model
from corestack_cli.guards.units import check_units
from corestack_cli.guards.wide import wide_orders
from corestack_cli.methods.alignment.agreement import pairwise, spread
from corestack_cli.methods.alignment.gauges import scale_of
from corestack_cli.methods.alignment.labelled import Labelled, diagnose_labelled
from corestack_cli.methods.alignment.limits import FEWEST_ROWS
from corestack_cli.methods.folds import consecutive

_EMPTY: Mapping[str, Any] = MappingProxyType({})
_MOST_WARNINGS = 10


def guard_oof(
    pool: Pool,
    *,
    align: bool,
    files: Mapping[str, str] = _EMPTY,
    joined_by_id: bool = False,
    trusted: Collection[str] = (),
    model_folds: Mapping[str, Ints] = _EMPTY,
    runtime: Runtime | None = None,
    given: Collection[str] = (),
) -> Guarded:
    """`files` names each model's file in messages, and `model_folds` has the folds of the models that do not
    share the pool's. Where rows were joined by id, a model that knows nothing is only warned about, as
    the blend can do without it. `given` names the settings that the user gave, so that none is advised.
    """
    check_trusted(trusted, pool.models)
    sample, scale = draw_sample(pool, with_labels=True, runtime=runtime), scale_of(pool.target)
    if sample.labels is None or len(sample.items) < FEWEST_ROWS:
        return unchecked_pool(pool, "there are no labels" if pool.labels is None else too_few(sample))
    truth = truth_of(sample.labels, pool)
    if not spread(truth):
        return unchecked_pool(pool, "the sampled labels are all the same")

    folds = [model_folds.get(name, pool.folds) for name in pool.models]
    exempt = [index for index, name in enumerate(pool.models) if is_trusted(name, trusted)]
    wording = Wording(pool, files, labelled=True, joined_by_id=joined_by_id, given=given)
    if scale == "values" and len(exempt) < len(pool.models):
        refuse_sentinel(pool, truth, sample.predictions, given)
    if not has_several_targets(pool):
        return _checked(sample, wording, folds, exempt, align)[0]

    refuse_align(align)
    refuse_moved_columns(sample.predictions, truth, exempt, wording)
    columns = targets_to_check(sample.predictions, truth)
    checked = [
        _checked(*of_one_target(sample, wording, column), folds, exempt, may_be_chance=column != columns[0])
        for column in columns
    ]
    flat = np.flatnonzero(~np.ptp(sample.predictions, axis=1).any(axis=1)).tolist()
    refuse_leak(list(sample.predictions), truth, _units(pool, sample), flat, exempt, wording)
    records = [replace(record, column=column) for column, (_, record) in zip(columns, checked, strict=True)]
    record = replace(records[0], others=records[1:], centres=np.median(truth, axis=0).tolist())
    warnings = tuple(warning for guarded, _ in checked for warning in guarded.warnings)
    return Guarded(pool, {**checked[0][0].summary, **to_plain(record)}, warnings[:_MOST_WARNINGS])


def _checked(
    sample: RowSample,
    wording: Wording,
    folds: Sequence[Ints | None],
    exempt: Sequence[int],
    align: bool = False,
    may_be_chance: bool = False,
) -> tuple[Guarded, GuardRecord]:
    """Of one target. It `may_be_chance` if another has shown that the rows are in order."""
    assert sample.labels is not None
    pool, scale, truth = wording.pool, scale_of(wording.pool.target), truth_of(sample.labels, wording.pool)
    shared = rows_by_fold(pool.folds, sample.items)
    fold_rows = [shared if own is pool.folds else rows_by_fold(own, sample.items) for own in folds]
    units = _units(pool, sample)
    dependent = pool.time_ordered or pool.groups is not None or pool.offsets is not None
    if scale == "values" and len(exempt) < len(pool.models):
        refuse_unfilled(sample.predictions, truth, wording.target)
    if scale in ("values", "binary"):
        refuse_unfilled_model(sample.predictions, truth, exempt, wording)
    known = wide_orders(pool, sample, exempt)
    labelled = Labelled(sample.predictions, truth, scale, fold_rows, int(units.max()) + 1, dependent, known)
    diagnosis, mended = diagnose_labelled(labelled, exempt)
    if wording.joined_by_id or may_be_chance:
        findings = [
            replace(finding, certain=finding.certain and finding.doubt == "chance" and not may_be_chance)
            for finding in diagnosis.findings
        ]
        diagnosis = replace(diagnosis, findings=findings)

    warnings = enforce(diagnosis, wording, align)
    if scale == "values":
        warnings += check_units(np.asarray(mended.predictions)[..., 0], truth[:, 0], exempt, wording)
    refuse_leak(mended.predictions, truth, units, diagnosis.unchecked, exempt, wording)
    pairs = pairwise(mended.compared)
    pairs[diagnosis.unchecked] = pairs[:, diagnosis.unchecked] = 0
    record = record_of(pool.models, mended.predictions, pairs, diagnosis.unchecked, scale)
    unchecked = not_checked(pool, sample, diagnosis, "all but constant")
    if pool.folds is not None and (skipped := _small_folds(pool.folds, shared)):
        unchecked.append(f"{skipped:,} of the folds had too few sampled rows to be checked by themselves.")
    summary = to_plain(record) | summary_of(diagnosis, wording, sample, pairs, unchecked)
    return Guarded(repaired(pool, diagnosis.faults, folds), summary, warnings), record


def _units(pool: Pool, sample: RowSample) -> Ints:
    return consecutive(sample.items if pool.groups is None else pool.groups[sample.items])


def _small_folds(folds: Ints, checked: Collection[int]) -> int:
    count = len(np.unique(folds[folds >= 0]))
    return count - sum(fold >= 0 for fold in checked) if count > 1 else 0
