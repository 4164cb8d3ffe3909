"""Checking new predictions, without labels, against what the models did out of fold."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.pool import Pool
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.trust import is_trusted
from corestack_cli.guards.messages import TRUST_ADVICE, Wording, refusal
from corestack_cli.guards.outcome import (
    Guarded,
    MisalignedError,
    enforce,
    not_checked,
    summary_of,
    too_few,
    unchecked_pool,
)
from corestack_cli.guards.record import GuardRecord
from corestack_cli.guards.repaired import repaired
from corestack_cli.guards.sample import RowSample, draw_sample, has_several_targets
from corestack_cli.guards.slips import FileSlip, NewFile, copies_among, slips_in
from corestack_cli.guards.targets import (
    of_one_target,
    refuse_align,
    refuse_moved_columns,
)
from corestack_cli.guards.wide import wide_orders
from corestack_cli.methods.alignment.agreement import pairwise
from corestack_cli.methods.alignment.gauges import scale_of
from corestack_cli.methods.alignment.limits import FEWEST_ROWS
from corestack_cli.methods.alignment.unlabelled import Unlabelled, diagnose_unlabelled
from corestack_cli.methods.shift import ROWS_AN_ITEM_IS_WORTH

_MIXED_FOLDS = FileSlip(
    "had a fold that needed mending. One file that averages the folds has the same fault mixed in, past "
    "mending: give a file for each fold."
)


class SlipError(InputError):
    """A file is unlike its model's out-of-fold one. It says nothing against the other files."""

    def __init__(self, message: str, as_probabilities: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.as_probabilities = as_probabilities
        """The models whose files are worth reading again as probabilities."""


def guard_new(pool: Pool, files: Sequence[NewFile], expected: Expected, runtime: Runtime) -> Guarded:
    """`files` has an entry for each model of `pool`, in which each fold's file is a model by itself."""
    record = GuardRecord.stored_in(expected.oof)
    if not {file.model for file in files} <= record.models.keys():
        return unchecked_pool(pool, "how the models agreed out of fold is not known")
    if expected.are_hard:
        return unchecked_pool(pool, "the rows were chosen for being hard")
    if expected.row_by_row:
        return _only_warned(pool, files, record, expected, runtime)
    return _checked(pool, files, record, expected, runtime)


def _only_warned(
    pool: Pool, files: Sequence[NewFile], record: GuardRecord, expected: Expected, runtime: Runtime
) -> Guarded:
    """The batch decides nothing. A file that needed mending out of fold is refused whatever it holds."""
    for repair in record.repairs:
        if (
            repair.model in expected.required
            and repair.fold is None
            and not is_trusted(repair.model, expected.trust)
        ):
            raise MisalignedError(
                f"Out of fold, {repair.model!r} {repair.text}. Pass align=True to mend its new predictions "
                f"too, or trust=[{repair.model!r}] if they are right as they are."
            )
    try:
        return _checked(pool, files, record, expected, runtime)
    except (MisalignedError, SlipError) as error:
        return Guarded(pool, {"repairs": []}, (str(error),))


def _checked(
    pool: Pool, files: Sequence[NewFile], record: GuardRecord, expected: Expected, runtime: Runtime
) -> Guarded:
    sample = draw_sample(pool, with_labels=False, runtime=runtime)
    if not len(sample.items):
        return unchecked_pool(pool, too_few(sample))
    exempt = [
        m
        for m, name in enumerate(pool.models)
        if name in expected.trust or is_trusted(files[m].model, expected.trust)
    ]
    wording = Wording(
        pool, {name: file.where for name, file in zip(pool.models, files, strict=True)}, labelled=False
    )
    if not has_several_targets(pool):
        return _against_record(sample, wording, files, record, expected, exempt)
    refuse_align(expected.align)
    usual = np.broadcast_to(record.centres, sample.predictions.shape[1:])
    for reference in (usual, np.median(sample.predictions, axis=0)):
        refuse_moved_columns(sample.predictions, reference, exempt, wording)
    checked = [
        _against_record(*of_one_target(sample, wording, own.column), files, own, expected, exempt)
        for own in (record, *record.others)
    ]
    return Guarded(pool, checked[0].summary, next((one.warnings for one in checked if one.warnings), ()))


def _against_record(
    sample: RowSample,
    wording: Wording,
    files: Sequence[NewFile],
    record: GuardRecord,
    expected: Expected,
    exempt: Sequence[int],
) -> Guarded:
    pool, scale, owners = wording.pool, scale_of(wording.pool.target), [file.model for file in files]
    files_of, units = Counter(owners), len(np.unique(sample.items))
    known = wide_orders(pool, sample, exempt)
    unlabelled = Unlabelled(
        sample.predictions,
        scale,
        units,
        profiles=[record.profile_of(owner, scale) for owner in owners],
        pairs=record.pairs(owners),
        oof_rows=max(record.rows, 1),
        votes=np.array([1 / files_of[owner] for owner in owners]),
        repaired=[
            known.get(m) or record.repair_of(owner, sample.predictions.shape[2])
            for m, owner in enumerate(owners)
        ],
    )
    diagnosis, mended = diagnose_unlabelled(unlabelled, exempt)
    warnings = enforce(diagnosis, wording, expected.align)
    pairs, rows = pairwise(mended.compared), min(len(sample.items), ROWS_AN_ITEM_IS_WORTH * units)
    slips = slips_in(files, mended.predictions, pairs, rows, expected.oof, record, scale)
    slips |= copies_among(files, sample.predictions, expected.oof)
    by_fold = {repair.model for repair in record.repairs if repair.fold is not None}
    slips |= {m: _MIXED_FOLDS for m, owner in enumerate(owners) if owner in by_fold and files_of[owner] == 1}
    if slips := {m: slip for m, slip in slips.items() if m not in exempt}:
        lines = [f"{wording.who([m])} {slip.text}" for m, slip in slips.items()]
        as_probabilities = [owners[m] for m, slip in slips.items() if slip.may_be_probabilities]
        raise SlipError(refusal(lines, [TRUST_ADVICE]), as_probabilities)
    if len(sample.items) < FEWEST_ROWS:
        unchecked = [f"Row and class order were not checked: {too_few(sample)}."]
    else:
        reason = "constant, trusted or without a like model to compare with"
        unchecked = not_checked(pool, sample, diagnosis, reason)
    summary = summary_of(diagnosis, wording, sample, pairs, unchecked)
    return Guarded(repaired(pool, diagnosis.faults, ()), summary, warnings)
