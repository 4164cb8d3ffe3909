"""Class orders in pools so wide that the sample has only a row or two of each class.

The models' top classes, noted while the sample's blocks were read, point at suspects. Only for those is
the whole pool read.
"""

from collections.abc import Collection, Sequence

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.feedback import track
from corestack_cli.core.pool import Pool
from corestack_cli.guards.sample import RowSample
from corestack_cli.methods.alignment.gauges import Gauge
from corestack_cli.methods.alignment.orders import CrossMoments, misplaced_classes, plain_order

_MOST_CLASSES = 4096
_PEERS = 3


def wide_orders(pool: Pool, sample: RowSample, trusted: Collection[int]) -> dict[int, Gauge]:
    """The models whose classes are plainly out of order, judged by the labels or else by the other models."""
    if sample.votes is None:
        return {}
    votes, classes = sample.votes, len(pool.classes)
    suspects = {
        model: misplaced
        for model, tops in enumerate(votes.tops)
        if model not in trusted and len(misplaced := misplaced_classes(tops, votes.reference, classes))
    }
    # The most accurate of the rest are the reference.
    ranked = np.argsort(-(votes.tops == votes.reference).mean(axis=1), kind="stable").tolist()
    peers = [model for model in ranked if model not in suspects][:_PEERS]
    if sample.labels is None and len(peers) < 2:
        return {}

    gauges = {}
    for model, columns in suspects.items():
        if len(columns) <= _MOST_CLASSES:
            order = np.arange(classes)
            moments = _moments(pool, model, columns, peers, sample.labels is not None)
            order[columns] = columns[plain_order(moments)]
            if not (gauge := Gauge.of(order)).is_identity:
                gauges[model] = gauge
    return gauges


def _moments(pool: Pool, model: int, columns: Ints, peers: Sequence[int], labelled: bool) -> CrossMoments:
    moments = CrossMoments(len(columns))
    spans = pool.spans()
    for rows in track(spans, f"Matching the classes of {pool.models[model]}", len(spans)):
        block = pool.predictions.read([model, *peers], rows)[:, :, columns]
        reference: Floats = block[1:].sum(axis=0)
        if labelled and pool.labels is not None:
            reference += pool.labels[rows][:, None] == columns
        usable = np.isfinite(block).all(axis=(0, 2))
        moments.add(block[0, usable], reference[usable])
    return moments
