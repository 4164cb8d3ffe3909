"""Regression models in other units than the labels, as after a logarithm that was never undone."""

from collections.abc import Collection

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.guards.messages import Wording

_FAR_SPREADS = 3.0
_NEAR_SPREADS = 0.2
_SPREAD_RATIO = 4.0


def check_units(
    predictions: Floats, truth: Floats, trusted: Collection[int], wording: Wording
) -> tuple[str, ...]:
    """Refuse `(K, n)` predictions if half of the models are off the labels' scale; else warn of those."""
    means, spreads = predictions.mean(axis=1), predictions.std(axis=1)
    smaller, larger = np.minimum(spreads, truth.std()), np.maximum(spreads, truth.std())
    # A weak model has little spread too, but it is centred on the labels' mean or median.
    low, high = np.sort([truth.mean(), np.median(truth)])
    gaps = np.abs(means - np.clip(means, low, high))
    stretched = (larger > _SPREAD_RATIO * smaller) & (gaps > _NEAR_SPREADS * larger)
    suspects = np.flatnonzero((smaller > 0) & (stretched | (gaps > _FAR_SPREADS * larger)))
    odd = [model for model in suspects.tolist() if model not in trusted]
    if not odd:
        return ()
    first = odd[0]
    facts = (
        f"in other units than the labels: {wording.pool.models[first]!r} predicts {means[first]:.4g} ± "
        f"{spreads[first]:.3g}, and the labels are {truth.mean():.4g} ± {truth.std():.3g}. Undo any "
        "logarithm or scaling, or apply it to the labels and to every model."
    )
    if 2 * len(odd) >= len(predictions):
        raise InputError(f"{wording.who(odd)} must be {facts} Else give --drop MODEL or --trust MODEL.")
    return (f"The blend can make little use of {wording.for_manifest.who(odd)}, which may be {facts}",)
