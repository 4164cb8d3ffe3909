"""Which rows and models a pool can keep, when some predictions are missing."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from corestack_cli.core.arrays import Bools
from corestack_cli.core.errors import InputError
from corestack_cli.readers.join.facts import NO_FOLD
from corestack_cli.readers.join.frame import Frame
from corestack_cli.readers.join.values import Member, gaps_error, missing_rows, sample_of
from corestack_cli.readers.wording import listing, rows_text

OOF_ADVICE = "Mend it, or give `--on-missing drop-rows` or `--on-missing drop-models`."
_SCANNED_VALUES = 2**24
_FEWEST_ZERO_ROWS = 5


@dataclass(frozen=True)
class Coverage:
    rows: Bools
    members: Sequence[Member]
    time_ordered: bool
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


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
    nowhere = (
        np.logical_and.reduce([*gaps.values()]) if len(gaps) == len(members) else np.zeros(frame.rows, bool)
    )
    early = _early_rows(frame, listed, nowhere)
    coverage = Coverage(listed & ~early, members, bool(early.any()))
    if not listed.all():
        coverage.notes.append(
            f"{rows_text(int((~listed).sum()))} of {frame.file} are in no model's file, and are left out."
        )
    if early.any():
        coverage.notes.append(
            f"{rows_text(int(early.sum()))} have no out-of-fold prediction, as at the start of a time split. "
            f"The pool has the other {coverage.rows.sum():,}, in time order."
        )
    if len(members) > 1:
        _leave_out(coverage, nowhere, "have no prediction in any model")
    if frame.labels is not None:
        _leave_out(coverage, np.isnan(frame.labels).reshape(frame.rows, -1).any(axis=1), "have no label")
    gaps = {name: own & coverage.rows for name, own in gaps.items() if (own & coverage.rows).any()}
    return _without_gaps(coverage, gaps, on_missing, frame)


def _early_rows(frame: Frame, listed: Bools, nowhere: Bools) -> Bools:
    """The rows that a time split only trains on: in no fold, or at the start with NaN or zeros."""
    unfolded = np.zeros(frame.rows, bool)
    if frame.folds:
        own = [frame.folds[""]] if "" in frame.folds else {id(f): f for f in frame.folds.values()}.values()
        unfolded = listed & np.logical_and.reduce([folds == NO_FOLD for folds in own])
    zeros = np.zeros(frame.rows, bool) if frame.all_zero is None else frame.all_zero & listed
    # Sorted rows may rightly start with zeros, but then so do their labels.
    if (
        frame.labels is None
        or zeros.sum() < _FEWEST_ZERO_ROWS
        or not np.nan_to_num(frame.labels[zeros]).any()
    ):
        zeros = np.zeros(frame.rows, bool)
    leading = np.logical_and.accumulate(nowhere | ~listed) & listed
    leading &= leading.sum() > 1
    early: Bools = (
        (unfolded if unfolded.sum() < listed.sum() else False)
        | (zeros if zeros.sum() < listed.sum() else False)
        | leading
    )
    return early


def _leave_out(coverage: Coverage, rows: Bools, why: str) -> None:
    if (lost := rows & coverage.rows).any():
        coverage.warnings.append(
            f"{rows_text(int(lost.sum()))} {why} and are left out, first row {lost.argmax() + 1}."
        )
        coverage.rows[lost] = False


def _without_gaps(coverage: Coverage, gaps: dict[str, Bools], on_missing: str, frame: Frame) -> Coverage:
    members = coverage.members
    if gaps and on_missing == "refuse":
        member = next(member for member in members if member.name in gaps)
        others = f"So do {listing(list(gaps)[1:])}. " * (len(gaps) > 1)
        raise gaps_error(
            member, gaps[member.name], others + OOF_ADVICE, frame.id_at(int(gaps[member.name].argmax()))
        )
    if gaps and on_missing == "drop-rows":
        _leave_out(coverage, np.logical_or.reduce([*gaps.values()]), f"lack a prediction of {listing(gaps)}")
    elif gaps:
        members = [member for member in members if member.name not in gaps]
        coverage.warnings.append(f"Left out for NaN, infinity or missing rows: {listing(gaps, 20)}.")
    if not members or not coverage.rows.any():
        raise InputError(
            f"Nothing is left of {frame.file}: no row has both a label and a prediction of every model."
        )
    return Coverage(coverage.rows, members, coverage.time_ordered, coverage.notes, coverage.warnings)
