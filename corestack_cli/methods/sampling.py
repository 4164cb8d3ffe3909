"""Choosing rows at random, a block at a time."""

import numpy as np

from corestack_cli.core.arrays import Bools, Floats, Ints

_LEAST_SHARE = 0.25


def pick_rows(rows: slice, rate: float | Floats, seed: int) -> Bools:
    """Mask each of `rows` with probability `rate`. The rows picked at a lower rate are among them."""
    return lots(rows, seed) < rate


def lots(rows: slice, seed: int) -> Floats:
    """A uniform number for each of `rows`, which is picked at any rate above it."""
    uniform: Floats = np.random.default_rng([seed, rows.start]).random(rows.stop - rows.start)
    return uniform


def class_boosts(counts: Floats, rate: float) -> Floats:
    """`(C,)` factors on the `rate` of drawing each class, so that the rare ones are not lost in a sample.

    Each class gets at least a quarter of an equal share of the sample, or all its rows.
    """
    wanted = _LEAST_SHARE * rate * counts.mean()
    boosts: Floats = np.maximum(np.minimum(wanted / np.maximum(counts, 1), 1) / rate, 1)
    return boosts


def unboosted(weights: Floats, labels: Ints, boosts: Floats) -> Floats:
    """Row weights that undo `boosts`, scaled to what the sample is then worth.

    That is Kish's factor Σ u / Σ u², with u = 1 / boost and each row counted by how surprising its class is.
    """
    undo = 1 / boosts[labels]
    shares = np.bincount(labels, weights * undo)
    surprise = weights * (1 - shares[labels] / shares.sum()) ** 2
    scaled: Floats = weights * undo * (surprise @ undo / (surprise @ undo**2) if surprise.any() else 1)
    return scaled
