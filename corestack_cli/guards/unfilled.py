"""Regression predictions that still hold the zeros which their arrays were made with."""

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.shared import EVERY_MODEL

_FEWEST_ROWS = 10
_LEAST_SHARE = 0.05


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
