"""Refusing models whose predictions are too good to be out of fold."""

import shlex
from collections.abc import Collection, Sequence

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.guards.messages import Wording
from corestack_cli.methods.alignment.gauges import scale_of
from corestack_cli.methods.checks.leaks import fair_losses, find_leak
from corestack_cli.methods.numerics.probabilities import are_hard


def refuse_leak(
    predictions: Sequence[Floats],
    truth: Floats,
    units: Ints,
    flat: Collection[int],
    trusted: Collection[int],
    wording: Wording,
) -> None:
    """`units` numbers each row's group or image. A `flat` model is constant, or as good as."""
    scale, names = scale_of(wording.pool.target), wording.pool.models
    losses = fair_losses(predictions, truth, scale)
    # A constant or hard labels say nothing of what an honest model can reach.
    peers = {m for m, model in enumerate(predictions) if m not in flat and not are_hard(model)}
    leak = find_leak(losses, units, peers, trusted, may_specialise=wording.target is not None)
    if leak is None:
        return
    drop, trust = (
        " ".join(f"{flag} {shlex.quote(names[model])}" for model in leak.models)
        for flag in ("--drop", "--trust")
    )
    loss = "mean error" if scale == "values" else "calibrated log loss"
    raise InputError(
        f"{wording.who(leak.models)} may have leaked, with a {loss} of {leak.ratio:.0%} of that of "
        f"{names[leak.best_peer]!r}, the best of the rest, as when a model predicts the rows that it was "
        f"trained on. Save out-of-fold predictions, or give {drop}. If it never saw these rows, give {trust}."
    )
