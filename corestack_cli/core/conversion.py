"""Converting logits and the like to probabilities.

`exclusive` columns are the classes of one distribution; otherwise each value stands alone.
"""

from typing import Literal

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Floats

Scale = Literal[
    "probabilities",
    "percentages",
    "log-probabilities",
    "logits",
    "unnormalised",
    "clipped",
    "hard labels",
    "values",
]
"""`unnormalised` rows are divided by their sum, `clipped` scores leave [0, 1], `values` is regression."""

SLACK = 0.02
"""How far rounding may take a probability beyond 0 or 1."""
MOST_SLACK = 0.1
FLOAT32_SLACK = 1e-5

_SHORT_ROW = 64


def to_probabilities(values: Array, scale: Scale, exclusive: bool) -> Floats | None:
    """Convert `(n, C)` values, or give `None` if any is missing or not on that scale."""
    with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
        numbers = unscaled(values, scale, exclusive)
        are_in_range = numbers.min() >= 0 and numbers.max() <= 1
        if are_in_range and (not exclusive or np.abs(_sums(numbers) - 1).max() <= FLOAT32_SLACK):
            return numbers
        probabilities, are_sound = tidied(numbers, exclusive)
    return probabilities if are_sound.all() else None


def unscaled(values: Array, scale: Scale, exclusive: bool) -> Floats:
    """`(n, C)` probabilities, but for rounding."""
    dtype = np.float32 if exclusive and values.dtype.itemsize <= 4 else np.float64
    # NumPy is slow along short rows.
    by_column = scale == "logits" and values.shape[1] <= _SHORT_ROW
    numbers: Floats = values.astype(dtype, order="F" if by_column else "C", copy=False)
    if scale == "logits" and exclusive:
        numbers = numbers - numbers.max(axis=1, keepdims=True)
        np.exp(numbers, out=numbers)
        numbers /= _sums(numbers)
    elif scale == "logits":
        numbers = 1 / (1 + np.exp(-_finite_or_nan(numbers)))
    elif scale == "log-probabilities":
        numbers = np.exp(numbers)
    elif scale == "percentages":
        numbers = numbers / 100
    elif scale == "clipped":
        numbers = _finite_or_nan(numbers).clip(0, 1)
    elif scale == "unnormalised" and exclusive:
        numbers = numbers / _sums(np.maximum(numbers, 0))
    return numbers


def tidied(numbers: Floats, exclusive: bool) -> tuple[Floats, Bools]:
    """`(..., C)` probabilities with rounding put right, and which of them needed no more than that."""
    probabilities, are_sound = np.maximum(numbers, 0), numbers >= -SLACK
    if exclusive:
        sums = _sums(probabilities)
        errors = np.abs(sums - 1)
        are_sound &= errors < 2 * MOST_SLACK
        # Row by row, so that a row's value never depends on the block that it is read in.
        probabilities /= np.where(errors > FLOAT32_SLACK, sums, 1)
    else:
        are_sound &= numbers <= 1 + SLACK
    return np.minimum(probabilities, 1, out=probabilities), are_sound


def _sums(values: Floats) -> Floats:
    sums: Floats = np.einsum("...c->...", values)
    return sums[..., None]


def _finite_or_nan(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, np.nan)
