"""Many classes made few: a row's likeliest classes, and one last candidate for all the rest.

The choice never looks at a label, so a likelihood on the shortlist is an honest one.
"""

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.numerics.operations import highest, replaced
from corestack_cli.methods.numerics.probabilities import softmax
from corestack_cli.methods.table import Table

_TINY = 1e-30


def shortlist(table: Table, width: int | None) -> Table:
    """Keep the `width - 1` classes of highest mean in each row, if there are many more than that."""
    predictions = table.predictions
    n_classes = predictions.shape[2]
    if width is None or n_classes <= 2 * width:
        return table
    listed = highest(predictions.sum(axis=0), width - 1)
    others = replaced(np.ones_like(predictions[0]), listed, 0)
    # Summed, because one less the listed mass would lose a small rest to rounding.
    rest = np.einsum("knc,nc->kn", predictions, others)
    candidates = np.concatenate(
        [np.take_along_axis(predictions, listed[None], axis=2), rest[..., None]], axis=2
    )
    class_ids = np.concatenate([listed, np.full_like(listed[:, :1], n_classes)], axis=1).astype(np.int32)
    return Table(candidates, table.target, class_ids)


def positions(table: Table, labels: Ints) -> Ints:
    """The candidate that holds each row's true class."""
    if table.class_ids is None:
        return labels
    holds = table.class_ids == labels[:, None]
    holds[:, -1] = True
    first: Ints = holds.argmax(axis=1)
    return first


def tail_shares(logits: Floats, listed: Ints) -> Floats:
    """The softmax of `(n, C)` logits over the classes that are not `listed`, in place."""
    logits = replaced(logits, listed, -np.inf)
    return softmax(logits, axis=1, out=logits)


def expand(values: Floats, table: Table, predictions: Floats) -> Floats:
    """`(n, m)` back to `(n, C)`: the last candidate's mass is spread like the mean of `(K, n, C)`."""
    if table.class_ids is None:
        return values
    full = replaced(predictions.sum(axis=0) + _TINY, table.listed, 0)
    full *= values[:, -1:] / full.sum(axis=1, keepdims=True)
    return replaced(full, table.listed, values[:, :-1])
