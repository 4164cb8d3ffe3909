"""Regression models in other units than they should be, as after a logarithm that was never undone."""

from collections.abc import Collection, Sequence

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.methods.gauge.agreement import FEWEST_ROWS
from corestack_cli.readers.guards.messages import Wording

_FAR_SPREADS = 3.0
_NEAR_SPREADS = 0.2
_SPREAD_RATIO = 10.0


def unit_warnings(
    predictions: Floats, usual: Sequence[tuple[float, float]], trusted: Collection[int], wording: Wording
) -> tuple[str, ...]:
    """`predictions` is `(K, n, 1)`, and `usual` the mean and the spread to expect of each model."""
    if predictions.shape[1] < FEWEST_ROWS:
        return ()
    means, spreads = predictions.mean(axis=(1, 2)), predictions.std(axis=(1, 2))
    usual_means, usual_spreads = np.transpose(usual)
    smaller, larger = np.sort([spreads, usual_spreads], axis=0)
    gaps = np.abs(means - usual_means)
    # A weak model has little spread too, but it is centred where it should be.
    shrunk = (larger > _SPREAD_RATIO * smaller) & (gaps > _NEAR_SPREADS * larger)
    suspects = np.flatnonzero((smaller > 0) & (shrunk | (gaps > _FAR_SPREADS * larger)))
    odd = [model for model in suspects.tolist() if model not in trusted]
    if not odd:
        return ()
    first, others = odd[0], "the labels" if wording.labelled else "its out-of-fold predictions"
    return (
        f"{wording.for_manifest.who(odd)} may be in other units: "
        f"{wording.pool.models[first]!r} predicts {means[first]:.4g} ± {spreads[first]:.3g}, and "
        f"{others} are {usual_means[first]:.4g} ± {usual_spreads[first]:.3g}. Labels, out-of-fold and test "
        "predictions must be on one scale: undo any logarithm or scaling, or apply it to all three.",
    )
