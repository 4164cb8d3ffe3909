"""Adam (Kingma and Ba, 2015), stopped early on rows held out for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats, Ints

_MOMENTUM_DECAY = 0.9
_POWER_DECAY = 0.999
_EPSILON = 1e-8
_HELD_SHARE = 0.2


@dataclass(frozen=True)
class Schedule:
    rate: float = 1e-3
    batch: int = 128
    max_steps: int = 1500
    check_every: int = 50
    patience: int = 5
    """Checks in a row without a new best held-out loss, after which training stops."""


def hold_out(groups: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
    """The rows to train on and the rows held out, split by whole groups. One group holds nothing out."""
    names, members = np.unique(groups, return_inverse=True)
    count = min(int(np.ceil(_HELD_SHARE * len(names))), len(names) - 1)
    held = (rng.permutation(len(names)) < count)[members]
    return np.flatnonzero(~held), np.flatnonzero(held)


def minimise(
    start: Sequence[Floats],
    gradients: Callable[[list[Floats], Ints], Sequence[Floats]],
    held_out_loss: Callable[[list[Floats]], float],
    rows: Ints,
    schedule: Schedule,
    rng: np.random.Generator,
) -> list[Floats]:
    """The parameters with the lowest held-out loss seen, `start` included.

    `gradients(parameters, batch)` gives the gradient of the mean loss over a batch drawn from `rows`.
    """
    # One flat vector behind all the parameters makes a step a few array operations.
    flat = np.concatenate([parameter.ravel() for parameter in start])
    parameters = _views(flat, start)
    momentum, power = np.zeros_like(flat), np.zeros_like(flat)
    best, best_loss, best_step = flat.copy(), held_out_loss(parameters), 0
    for step in range(1, schedule.max_steps + 1):
        batch = rows if len(rows) <= schedule.batch else rows[rng.integers(len(rows), size=schedule.batch)]
        slope = np.concatenate([gradient.ravel() for gradient in gradients(parameters, batch)])
        momentum += (1 - _MOMENTUM_DECAY) * (slope - momentum)
        power += (1 - _POWER_DECAY) * (slope * slope - power)
        rate = schedule.rate * (1 - _POWER_DECAY**step) ** 0.5 / (1 - _MOMENTUM_DECAY**step)
        flat -= rate * momentum / (np.sqrt(power) + _EPSILON)
        if step % schedule.check_every == 0:
            if (loss := held_out_loss(parameters)) < best_loss:
                best, best_loss, best_step = flat.copy(), loss, step
            elif step - best_step >= schedule.patience * schedule.check_every:
                break
    return _views(best, start)


def _views(flat: Floats, like: Sequence[Floats]) -> list[Floats]:
    pieces = np.split(flat, np.cumsum([parameter.size for parameter in like])[:-1])
    return [piece.reshape(parameter.shape) for piece, parameter in zip(pieces, like, strict=True)]
