"""The two calls that readers make: one for out-of-fold pools, one for new predictions."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import Pool
from corestack_cli.core.records import from_plain, to_plain
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.gauge.agreement import FEWEST_ROWS, aligned_mass, comparable, pairwise, spread
from corestack_cli.methods.gauge.consensus import Diagnosis
from corestack_cli.methods.gauge.labelled import Labelled, diagnose_labelled
from corestack_cli.methods.gauge.orders import ROWS_A_CLASS
from corestack_cli.methods.gauge.unlabelled import Unlabelled, diagnose_unlabelled
from corestack_cli.readers.guards.messages import Wording, listed
from corestack_cli.readers.guards.record import GuardRecord, record_of, rounded
from corestack_cli.readers.guards.repaired import repaired
from corestack_cli.readers.guards.sample import RowSample, draw_sample, rows_by_fold, scale_of, truth_of
from corestack_cli.readers.guards.units import unit_warnings
from corestack_cli.readers.guards.wide import wide_orders
from corestack_cli.readers.reader import check_trusted, is_trusted

_EMPTY: Mapping[str, Any] = MappingProxyType({})


class MisalignedError(InputError):
    """A guard's refusal. Reading fewer models would only leave it less evidence, so it must stand."""


@dataclass(frozen=True)
class Guarded:
    pool: Pool
    """With any repairs applied as it is read."""
    summary: Mapping[str, Any]
    """Plain data for the manifest."""
    warnings: tuple[str, ...] = ()


def guard_oof(
    pool: Pool,
    *,
    align: bool,
    files: Mapping[str, str] = _EMPTY,
    joined_by_id: bool = False,
    trusted: Collection[str] = (),
    model_folds: Mapping[str, Ints] = _EMPTY,
    runtime: Runtime | None = None,
) -> Guarded:
    """Check out-of-fold predictions against their labels and each other.

    `files` names each model's file in messages, and `model_folds` has the folds of the models that do not
    share the pool's. Where rows were joined by id, a model that knows nothing is only warned about.
    """
    check_trusted(trusted, pool.models)
    sample, scale = draw_sample(pool, with_labels=True, runtime=runtime), scale_of(pool)
    if sample.labels is None or len(sample.items) < FEWEST_ROWS:
        return _unchecked(pool, "there are no labels" if pool.labels is None else _too_few(sample))
    truth = truth_of(sample.labels, pool)
    if not spread(truth):
        return _unchecked(pool, "the sampled labels are all the same")

    folds = [model_folds.get(name, pool.folds) for name in pool.models]
    shared = rows_by_fold(pool.folds, sample.items)
    fold_rows = [shared if own is pool.folds else rows_by_fold(own, sample.items) for own in folds]
    units = len(np.unique(sample.items if pool.groups is None else pool.groups[sample.items]))
    dependent = pool.time_ordered or pool.groups is not None or pool.offsets is not None
    exempt = [index for index, name in enumerate(pool.models) if is_trusted(name, trusted)]
    known = wide_orders(pool, sample, exempt)
    labelled = Labelled(sample.predictions, truth, scale, fold_rows, units, dependent, known)
    diagnosis, mended = diagnose_labelled(labelled, exempt)
    if joined_by_id:
        findings = [replace(finding, certain=False) for finding in diagnosis.findings]
        diagnosis = replace(diagnosis, findings=findings)

    wording = Wording(pool, files, labelled=True)
    warnings = _enforce(diagnosis, wording, align)
    if scale == "values":
        usual = [(float(truth.mean()), spread(truth))] * len(pool.models)
        warnings += unit_warnings(np.asarray(mended.predictions), usual, exempt, wording)
    pairs = pairwise(mended.compared)
    pairs[diagnosis.unchecked] = pairs[:, diagnosis.unchecked] = 0
    record = record_of(pool.models, mended.predictions, pairs, diagnosis.unchecked, scale)
    unchecked = _gaps(pool, sample, diagnosis, "all but constant")
    if pool.folds is not None and (skipped := _small_folds(pool.folds, shared)):
        unchecked.append(f"{skipped:,} of the folds had too few sampled rows to be checked by themselves.")
    summary = to_plain(record) | _outcome(diagnosis, wording, sample, pairs, unchecked)
    return Guarded(repaired(pool, diagnosis.faults, folds), summary, warnings)


def guard_new(
    pool: Pool,
    reference: Mapping[str, Any] | None,
    *,
    align: bool,
    files: Mapping[str, str] = _EMPTY,
    trusted: Collection[str] = (),
    model_of: Mapping[str, str] = _EMPTY,
    runtime: Runtime | None = None,
) -> Guarded:
    """Check new predictions, without labels, against the summary that `guard_oof` gave.

    Where a model has a file for each fold, each is a model of `pool`, and `model_of` says whose it is.
    """
    record = from_plain(reference or {}, GuardRecord, "oof.gauge in the manifest")
    owners = [model_of.get(name, name) for name in pool.models]
    if not set(owners) <= record.models.keys():
        return _unchecked(pool, "how the models agreed out of fold is not known")
    sample, scale = draw_sample(pool, with_labels=False, runtime=runtime), scale_of(pool)
    if not len(sample.items):
        return _unchecked(pool, _too_few(sample))

    files_of = Counter(owners)
    exempt = [m for m, name in enumerate(pool.models) if name in trusted or is_trusted(owners[m], trusted)]
    known = wide_orders(pool, sample, exempt)
    unlabelled = Unlabelled(
        sample.predictions,
        scale,
        units=len(np.unique(sample.items)),
        habits=[record.habit(owner, scale) for owner in owners],
        pairs=record.pairs(owners),
        oof_rows=max(record.rows, 1),
        votes=np.array([1 / files_of[owner] for owner in owners]),
        repaired=[
            known.get(m) or record.repair_of(owner, len(pool.classes)) for m, owner in enumerate(owners)
        ],
    )
    diagnosis, mended = diagnose_unlabelled(unlabelled, exempt)

    wording = Wording(pool, files, labelled=False)
    warnings = _enforce(diagnosis, wording, align)
    if scale == "values":
        usual = [(record.mean_of(owner), record.models[owner].spread) for owner in owners]
        warnings += unit_warnings(np.asarray(mended.predictions), usual, exempt, wording)
    by_fold = {repair.model for repair in record.repairs if repair.fold is not None}
    if averaged := [repr(owner) for owner in files_of if owner in by_fold and files_of[owner] == 1]:
        warnings += (
            f"A fold of {listed(averaged)} needed mending. A test file that averages the folds has the "
            "same fault mixed in, past mending: give a file for each fold.",
        )
    if len(sample.items) < FEWEST_ROWS:
        unchecked = [f"Row and class order were not checked: {_too_few(sample)}."]
    else:
        reason = "constant, trusted or without a like model to compare with"
        unchecked = _gaps(pool, sample, diagnosis, reason)
    summary = _outcome(diagnosis, wording, sample, pairwise(mended.compared), unchecked)
    return Guarded(repaired(pool, diagnosis.faults, ()), summary, warnings)


def _enforce(diagnosis: Diagnosis, wording: Wording, align: bool) -> tuple[str, ...]:
    """Refuse what is surely wrong and stays so. Return the warnings about the rest."""
    fatal = [finding for finding in diagnosis.findings if finding.certain]
    undecided = any(finding.doubt == "undecided" for finding in fatal)
    faults = [fault for fault in diagnosis.faults if not (align or undecided)]
    if fatal or faults:
        grounds = [f for f in diagnosis.findings if faults and f.doubt in ("as_oof", "by_balance")]
        raise MisalignedError(wording.refusal(faults, fatal + grounds))
    stored = wording.for_manifest
    return (
        *(stored.finding(finding) for finding in diagnosis.findings),
        *(stored.toss_up(fault) for fault in diagnosis.faults if fault.unsure),
    )


def _outcome(
    diagnosis: Diagnosis, wording: Wording, sample: RowSample, pairs: Floats, unchecked: Sequence[str]
) -> dict[str, Any]:
    before = after = aligned_mass(pairs)
    if diagnosis.faults:
        varied = sample.predictions[pairs.diagonal() > 0] if pairs.trace() else sample.predictions
        before = aligned_mass(pairwise([comparable(model, scale_of(wording.pool)) for model in varied]))
    return {
        "repairs": [to_plain(wording.repair(fault)) for fault in diagnosis.faults],
        "aligned_mass": {"before": rounded(before), "after": rounded(after)},
        "unchecked": list(unchecked),
    }


def _gaps(pool: Pool, sample: RowSample, diagnosis: Diagnosis, reason: str) -> list[str]:
    gaps = []
    if diagnosis.unchecked:
        names = listed([repr(pool.models[model]) for model in diagnosis.unchecked])
        gaps.append(f"Row and class order were not checked for {names}: {reason}.")
    rows = len(sample.items if sample.votes is None else sample.votes.reference)
    if len(pool.classes) > 2 and rows < ROWS_A_CLASS * len(pool.classes):
        gaps.append(f"{rows:,} rows are too few to show a swap of two among {len(pool.classes):,} classes.")
    return gaps


def _small_folds(folds: Ints, checked: Collection[int]) -> int:
    count = len(np.unique(folds[folds >= 0]))
    return count - sum(fold >= 0 for fold in checked) if count > 1 else 0


def _too_few(sample: RowSample) -> str:
    return f"the rows that could be compared, {len(sample.items):,}, are too few"


def _unchecked(pool: Pool, reason: str) -> Guarded:
    return Guarded(pool, {"repairs": [], "unchecked": [f"Row and class order were not checked: {reason}."]})
