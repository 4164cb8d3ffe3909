"""Telling predictions of the training rows from out-of-fold ones, by the same models' error on other rows."""

from corestack_cli.inputs.guess.evidence import Fit, fit_of
from corestack_cli.inputs.guess.row_sets import RowSet

_STANDARD_ERRORS = 3
_LEAST_SHARE = 0.75
"""Of the error on test rows. Models that saw more rows do better there, so honest ones stay above this."""


def share_if_in_sample(row_set: RowSet, tested: RowSet) -> float | None:
    """The best model's error as a share of the best on the `tested` rows, if chance cannot explain that."""
    are_alike = (row_set.predicted, row_set.n_models) == (tested.predicted, tested.n_models)
    own, theirs = _best_fit(row_set), _best_fit(tested)
    if not are_alike or own is None or theirs is None:
        return None
    slack = _STANDARD_ERRORS * (own.error_variance + _LEAST_SHARE**2 * theirs.error_variance) ** 0.5
    return own.error / theirs.error if own.error + slack < _LEAST_SHARE * theirs.error else None


def _best_fit(row_set: RowSet) -> Fit | None:
    fits = (
        fit_of(truth, group.values, group.headers)
        for parts in row_set.models.values()
        for part, groups in parts.values()
        if (truth := row_set.anchor.truth_of(part)) is not None
        for group in groups
    )
    return min(filter(None, fits), key=lambda fit: fit.error, default=None)
