"""Choosing rows at random, a block at a time."""

import numpy as np

from corestack_cli.core.arrays import Bools


def pick_rows(rows: slice, rate: float, seed: int) -> Bools:
    """Mask each of `rows` with probability `rate`. The rows picked at a lower rate are among them."""
    picked: Bools = np.random.default_rng([seed, rows.start]).random(rows.stop - rows.start) < rate
    return picked
