"""Choosing rows at random."""

import numpy as np

from corestack_cli.core.arrays import Bools, Floats, Ints
from corestack_cli.core.pool import Pool, inverse_order

_LEAST_SHARE = 0.25


def random_rows(n_rows: int, most: int, seed: int) -> Ints:
    """At most `most` of the rows, in their order."""
    return np.sort(np.random.default_rng(seed).permutation(n_rows)[:most])


def pick_rows(rows: slice, rate: float | Floats, seed: int) -> Bools:
    """Mask each of `rows` with probability `rate`. The rows picked at a lower rate are among them."""
    return _uniforms(rows, seed) < rate


def _uniforms(rows: slice, seed: int) -> Floats:
    """A uniform number for each of `rows`, which is picked at any rate above it."""
    uniform: Floats = np.random.default_rng([seed, rows.start]).random(rows.stop - rows.start)
    return uniform


def sample_rows(pool: Pool, rates: float | Floats, seed: int) -> Ints:
    """Random rows of the counted items, sorted. A row's draw goes by its place in the order of the ids."""
    by_rank, counted = inverse_order(pool.id_ranks), pool.counted
    highest, chances = np.max(rates), np.broadcast_to(rates, pool.n_rows)
    starts = None if pool.offsets is None else np.append(0, np.cumsum(np.diff(pool.offsets)[by_rank]))
    picked: list[Ints] = []
    for span in pool.spans():
        drawn = _uniforms(span, seed)
        candidates = np.flatnonzero(drawn < highest)
        places = span.start + candidates
        if pool.offsets is None or starts is None:
            items = rows = by_rank[places]
        else:
            ranks = np.searchsorted(starts, places, side="right") - 1
            items = by_rank[ranks]
            rows = pool.offsets[items] + places - starts[ranks]
        picked.append(rows[counted[items] & (drawn[candidates] < chances[rows])])
    in_order: Ints = np.sort(np.concatenate(picked))
    return in_order


def rows_within(picked: Ints, rows: slice) -> Ints:
    """Those of the sorted `picked` that lie in `rows`, counted from its start."""
    return np.asarray(picked[slice(*np.searchsorted(picked, [rows.start, rows.stop]))] - rows.start)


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
