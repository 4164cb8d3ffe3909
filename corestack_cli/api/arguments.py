"""What a notebook hands over, checked for the slips that NumPy's conversion would hide."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.predict import ESTIMATE


def by_model(predictions: Any) -> dict[str, Any]:
    """`{name: array}`, from a mapping or a data frame with a column for each model."""
    models = _by_name(predictions, "the predictions as {name: array}")
    _refuse_other_orders(models)
    return {name: unmasked(values) for name, values in models.items()}


def unmasked(values: Any) -> Any:
    """A masked value is missing, whatever lies under the mask."""
    if not np.ma.is_masked(values):
        return values
    numeric = values.dtype.kind in "biuf"
    return values.astype(np.float64).filled(np.nan) if numeric else values.astype(object).filled(np.nan)


def plain_array(values: Any) -> Array | None:
    """`None` for a table, whose columns have names to go by, and for whatever NumPy cannot take as it is."""
    if hasattr(values, "columns"):
        return None
    try:
        array = np.asarray(values)
    except (ValueError, TypeError, RuntimeError):
        return None
    return array if array.ndim else None


def is_blank(values: Any) -> bool:
    """Whether a model answered for no row at all."""
    if values is None or (isinstance(values, list) and all(own is None for own in values)):
        return True
    array = plain_array(values)
    return array is not None and array.dtype.kind == "f" and bool(np.isnan(array).all())


def share_of(coverage: Any) -> float:
    if not isinstance(coverage, Real):
        raise InputError(f"coverage is a share between 0 and 1, such as 0.95, not {coverage!r}.")
    return float(coverage)


def named_shares(prior: Any) -> str | tuple[tuple[str, float], ...] | None:
    """In a form that can be hashed."""
    if isinstance(prior, str) and prior != ESTIMATE:
        raise InputError(f"Give the prior as {{class: share}} or {ESTIMATE!r}, not {prior!r}.")
    if prior is None or isinstance(prior, str):
        return prior
    shares = _by_name(prior, f"the prior as {{class: share}} or {ESTIMATE!r}")
    return tuple(
        (name, float(share) if isinstance(share, Real) else math.nan) for name, share in shares.items()
    )


def costs_of(costs: Any, models: Sequence[str]) -> Array:
    by_name = _by_name(costs, "the costs as {name: cost}")
    for model in models:
        if not (isinstance(cost := by_name.get(model), Real) and 0 <= float(cost) < math.inf):
            raise InputError(f"costs needs a number of 0 or more for the model {model!r}.")
    return np.array([by_name[model] for model in models], np.float64)


def _by_name(given: Any, wanted: str) -> dict[str, Any]:
    if not hasattr(given, "keys"):
        raise InputError(f"Give {wanted}, not as {type(given).__name__}.")
    named: dict[str, Any] = {}
    for key, value in given.items():
        if str(key) in named:
            raise InputError(f"Two models are named {str(key)!r}. Give each a name of its own.")
        named[str(key)] = value
    return named


def _refuse_other_orders(models: Mapping[str, Any]) -> None:
    """Rows are paired by position, where a user of pandas may expect the index to pair them."""
    indexed = [(name, values.index) for name, values in models.items() if hasattr(values, "sort_index")]
    for name, index in indexed[1:]:
        first, usual = indexed[0]
        if len(index) == len(usual) and not index.equals(usual) and set(index) == set(usual):
            raise InputError(
                f"The models {first!r} and {name!r} have the same index in another order, and rows are "
                "paired by position. Put them in one order, or give .to_numpy() if their positions are right."
            )
