"""Predictions that still hold the zeros which their arrays were made with."""

from collections.abc import Sequence

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.shared import EVERY_MODEL
from corestack_cli.guards.messages import TRUST_ADVICE, Wording

_FEWEST_ROWS = 10
_LEAST_SHARE = 0.05
_STANDARD_ERRORS = 3


def refuse_unfilled(predictions: Floats, truth: Floats, target: str | None) -> None:
    """Models that are clipped at zero give it too, but for labels that are zero or near it."""
    zeros = (predictions == 0).all(axis=(0, 2))
    if zeros.sum() < max(_FEWEST_ROWS, _LEAST_SHARE * len(zeros)) or not (predictions % 1).any():
        return
    if np.mean(truth[zeros] == 0) < _LEAST_SHARE and 2 * np.abs(truth[zeros]).mean() > np.abs(truth).mean():
        rows = "the rows" if target is None else f"the rows of {target!r}"
        raise InputError(
            f"Every model is exactly 0 in {zeros.mean():.0%} of {rows}, though their labels are not, as "
            "when some folds never ran. Save every fold's predictions, or leave those rows out of the files. "
            f"If the zeros are real, give --trust '{EVERY_MODEL}'."
        )


def refuse_unfilled_model(
    predictions: Floats, truth: Floats, exempt: Sequence[int], wording: Wording
) -> None:
    """A model means its zeros if they fall on low labels. A fold that never ran has ordinary ones."""
    labels = truth[:, -1]
    for model, values in enumerate(predictions[..., -1]):
        zeros = values == 0
        count, rest = int(zeros.sum()), values[~zeros]
        if model in exempt or min(count, len(rest)) < max(_FEWEST_ROWS, _LEAST_SHARE * len(values)):
            continue
        # Votes and hard labels repeat every value, and not zero alone.
        stands_apart = len(np.unique(rest)) > len(rest) / 2 and (rest > 0).all()
        gap, error = abs(labels[zeros].mean() - labels.mean()), labels.std() / count**0.5
        if stands_apart and gap < _STANDARD_ERRORS * error < labels.mean() / 2:
            raise InputError(
                f"{wording.who([model])} is exactly 0 in {zeros.mean():.0%} of the rows, whose labels are "
                f"like any others, as when a fold never ran. Save every fold's predictions. {TRUST_ADVICE}"
            )
