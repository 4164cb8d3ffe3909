"""Choosing between a folder's test files and its other files, where both have labels."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from corestack_cli.core.errors import InputError
from corestack_cli.inputs.guess.evidence import Fit, fit_of
from corestack_cli.inputs.guess.row_sets import RowSet, best_row_set
from corestack_cli.inputs.guess.survey import Survey, of_both_sides, side_rank

Found = tuple[RowSet, Survey]

_STANDARD_ERRORS = 3
_LEAST_SHARE = 0.75
"""Of the error on test rows. Models that saw more rows do better there, so honest ones stay above this."""


def held_out(row_set: RowSet, survey: Survey, tests: Iterable[Found]) -> Found:
    """`row_set`, if its files are called held out or the test files show nothing against it."""
    if row_set.truth is None or side_rank(row_set.lead) > 0:
        return row_set, survey
    # Test files that cannot be read as a pool show nothing. `predict` reports their faults.
    with suppress(InputError):
        for tested, other in tests:
            if row_set.anchor.has_rows_of(tested.lead, tested.anchor.truth_of(tested.lead)):
                both = of_both_sides(survey, row_set.lead.files)
                return best_row_set(both, []) or row_set, both
            if why := _why_in_sample(row_set, tested):
                skipped = dict.fromkeys((file.path for file in row_set.models), why)
                return replace(tested, skipped={**tested.skipped, **skipped}), other
    return row_set, survey


def _why_in_sample(row_set: RowSet, tested: RowSet) -> str | None:
    own, theirs = _best_fit(row_set), _best_fit(tested)
    if not (own and theirs and (row_set.predicted, row_set.n_models) == (tested.predicted, tested.n_models)):
        return None
    slack = _STANDARD_ERRORS * (own.error_variance + _LEAST_SHARE**2 * theirs.error_variance) ** 0.5
    if own.error + slack >= _LEAST_SHARE * theirs.error:
        return None
    return f"in-sample, with {own.error / theirs.error:.0%} of the held-out files' error"


def _best_fit(row_set: RowSet) -> Fit | None:
    fits = (
        fit_of(truth, group.values, group.headers)
        for parts in row_set.models.values()
        for part, groups in parts.values()
        if (truth := row_set.anchor.truth_of(part)) is not None
        for group in groups
    )
    return min(filter(None, fits), key=lambda fit: fit.error, default=None)
