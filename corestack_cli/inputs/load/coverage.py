"""Which rows and models a pool keeps, when some predictions or labels are missing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce
from pathlib import PurePath

import numpy as np

from corestack_cli.core.arrays import Bools
from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing, rows_text
from corestack_cli.formats.lazy import take
from corestack_cli.inputs.load.facts import NO_FOLD
from corestack_cli.inputs.load.joining import SHARED, JoinedRows
from corestack_cli.inputs.load.values import ModelValues, gaps_error, missing_rows
from corestack_cli.inputs.plan import Plan
from corestack_cli.inputs.sampling import spread_rows

GAP_ADVICE = "Mend it, or give `--on-missing drop-rows` or `--on-missing drop-models`."

_SCANNED_VALUES = 2**24


@dataclass(frozen=True)
class Coverage:
    rows: Bools
    models: Sequence[ModelValues]
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def leave_out(self, rows: Bools, why: str) -> None:
        if (lost := rows & self.rows).any():
            count = rows_text(int(lost.sum()))
            self.warnings.append(f"Left out {count} with {why}, first row {lost.argmax() + 1}.")
            self.rows[lost] = False


def may_have_gaps(models: Sequence[ModelValues]) -> bool:
    """A big pool that looks whole is not scanned: a gap then shows when its block is read."""
    rows, width = models[0].values.shape
    if len(models) * rows * width <= _SCANNED_VALUES or any(model.junk for model in models):
        return True
    return any(np.isnan(take(model.values, spread_rows(rows, width))).any() for model in models)


def only_trained_on(plan: Plan, joined: JoinedRows) -> Bools:
    """The start of a time split: the rows that the plan drops, and labelled ones in the fold -1."""
    shared = joined.folds.get(SHARED)
    by_model = {id(folds): folds for folds in joined.folds.values()}.values() if shared is None else [shared]
    early = reduce(np.logical_and, (folds == NO_FOLD for folds in by_model), np.ones(joined.rows, bool))
    early = early & ~joined.unlabelled() & ~early.all()
    early[: plan.drop_rows or 0] = True
    return np.asarray(early)


def cover(plan: Plan, joined: JoinedRows, models: Sequence[ModelValues]) -> Coverage:
    listed = np.ones(joined.rows, bool) if joined.listed is None else joined.listed
    early = only_trained_on(plan, joined) & listed
    coverage = Coverage(listed & ~early, models)
    if not listed.all():
        coverage.notes.append(
            f"Left out {rows_text(int((~listed).sum()))} of {PurePath(joined.file).name} that no model has."
        )
    if early.any():
        coverage.notes.append(
            f"Left out {rows_text(int(early.sum()))} with no out-of-fold prediction, as at the start of a "
            "time split."
        )

    is_scanned = plan.on_missing != "refuse" or not coverage.rows.all() or may_have_gaps(models)
    gaps = {m.name: own for m in models if is_scanned and (own := missing_rows(m.values)).any()}
    if len(gaps) == len(models) > 1:
        coverage.leave_out(reduce(np.logical_and, gaps.values()), "no prediction in any model")
    coverage.leave_out(joined.unlabelled(), "no label")
    if gaps := {name: own & coverage.rows for name, own in gaps.items() if (own & coverage.rows).any()}:
        coverage = _without_gaps(coverage, gaps, plan.on_missing, joined)
    if not coverage.models or not coverage.rows.any():
        raise InputError(
            f"Nothing is left of {joined.file}: no row has both a label and every model's prediction."
        )
    return coverage


def _without_gaps(
    coverage: Coverage, gaps: Mapping[str, Bools], on_missing: str, joined: JoinedRows
) -> Coverage:
    if on_missing == "drop-rows":
        coverage.leave_out(reduce(np.logical_or, gaps.values()), f"no prediction of {listing(gaps)}")
        return coverage
    if on_missing == "drop-models":
        coverage.warnings.append(f"Left out for NaN, infinity or missing rows: {listing(gaps, 20)}.")
        return replace(coverage, models=[model for model in coverage.models if model.name not in gaps])
    model = next(model for model in coverage.models if model.name in gaps)
    advice = f"There are gaps in {listing(list(gaps)[1:])} too. {GAP_ADVICE}" if len(gaps) > 1 else GAP_ADVICE
    raise gaps_error(model, gaps[model.name], advice, joined.id_at(int(gaps[model.name].argmax())))
