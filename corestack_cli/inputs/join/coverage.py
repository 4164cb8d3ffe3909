"""Which rows and models a pool can keep, when some predictions are missing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import PurePath

import numpy as np

from corestack_cli.core.arrays import Bools
from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing, rows_text
from corestack_cli.inputs.join.facts import NO_FOLD
from corestack_cli.inputs.join.frame import Frame
from corestack_cli.inputs.join.values import Member, gaps_error, missing_rows, sample_of

OOF_ADVICE = "Mend it, or give `--on-missing drop-rows` or `--on-missing drop-models`."
_SCANNED_VALUES = 2**24
_FEWEST_EARLY_ROWS = 5


@dataclass(frozen=True)
class Coverage:
    rows: Bools
    members: Sequence[Member]
    time_ordered: bool
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def leave_out(self, rows: Bools, why: str) -> None:
        if (lost := rows & self.rows).any():
            count = rows_text(int(lost.sum()))
            self.warnings.append(f"Left out {count} with {why}, first row {lost.argmax() + 1}.")
            self.rows[lost] = False


def may_have_gaps(members: Sequence[Member]) -> bool:
    """A big pool that looks whole is not scanned: a gap then shows when its block is read."""
    rows, width = members[0].values.shape
    small = len(members) * rows * width <= _SCANNED_VALUES
    return small or any(np.isnan(sample_of(member.values)).any() for member in members)


def cover(frame: Frame, on_missing: str) -> Coverage:
    members = sorted(frame.members, key=lambda member: member.name)
    listed = np.ones(frame.rows, bool) if frame.listed is None else frame.listed
    scan = on_missing != "refuse" or not listed.all() or may_have_gaps(members)
    gaps = {m.name: own for m in members if scan and (own := missing_rows(m.values) & listed).any()}
    nowhere = reduce(np.logical_and, gaps.values(), listed & (len(gaps) == len(members)))
    early = _zero_start(frame, listed) | _blank_start(nowhere, listed)
    early |= _unfolded(frame, listed) & ~frame.unlabelled()
    coverage = Coverage(listed & ~early, members, frame.starts_late or bool(early.any()))
    if not listed.all():
        coverage.notes.append(
            f"Left out {rows_text(int((~listed).sum()))} of {PurePath(frame.file).name} that no model has."
        )
    if early.any():
        coverage.notes.append(
            f"Left out {rows_text(int(early.sum()))} with no out-of-fold prediction, as at the start of a "
            f"time split. The other {coverage.rows.sum():,} are taken to be in time order."
        )
    if len(members) > 1:
        coverage.leave_out(nowhere, "no prediction in any model")
    coverage.leave_out(frame.unlabelled(), "no label")
    gaps = {name: own & coverage.rows for name, own in gaps.items() if (own & coverage.rows).any()}
    coverage = _without_gaps(coverage, gaps, on_missing, frame) if gaps else coverage
    if not coverage.members or not coverage.rows.any():
        raise InputError(
            f"Nothing is left of {frame.file}: no row has both a label and every model's prediction."
        )
    return coverage


def _unfolded(frame: Frame, listed: Bools) -> Bools:
    """The rows in no fold, unless no row is in one."""
    by_model = [frame.folds[""]] if "" in frame.folds else {id(f): f for f in frame.folds.values()}.values()
    unfolded = reduce(np.logical_and, (folds == NO_FOLD for folds in by_model), listed)
    return unfolded if unfolded.sum() < listed.sum() else np.zeros_like(listed)


def _zero_start(frame: Frame, listed: Bools) -> Bools:
    """The zeros that every model starts with. Sorted rows may rightly do so, but then so do their labels."""
    zeros = listed & (frame.all_zero is not None and frame.all_zero)
    contradicted = frame.labels.values is not None and np.nan_to_num(frame.labels.values[zeros]).any()
    return zeros & (bool(contradicted) and _FEWEST_EARLY_ROWS <= zeros.sum() < listed.sum())


def _blank_start(nowhere: Bools, listed: Bools) -> Bools:
    leading: Bools = np.logical_and.accumulate(nowhere | ~listed) & listed
    return leading if leading.sum() >= _FEWEST_EARLY_ROWS else np.zeros_like(listed)


def _without_gaps(coverage: Coverage, gaps: Mapping[str, Bools], on_missing: str, frame: Frame) -> Coverage:
    if on_missing == "drop-rows":
        coverage.leave_out(reduce(np.logical_or, gaps.values()), f"no prediction of {listing(gaps)}")
        return coverage
    if on_missing == "drop-models":
        coverage.warnings.append(f"Left out for NaN, infinity or missing rows: {listing(gaps, 20)}.")
        return replace(coverage, members=[member for member in coverage.members if member.name not in gaps])
    member = next(member for member in coverage.members if member.name in gaps)
    advice = f"There are gaps in {listing(list(gaps)[1:])} too. " * (len(gaps) > 1) + OOF_ADVICE
    raise gaps_error(member, gaps[member.name], advice, frame.id_at(int(gaps[member.name].argmax())))
