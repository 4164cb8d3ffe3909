"""What only a pool of several regression targets is checked for."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing
from corestack_cli.guards.messages import TRUST_ADVICE, Wording
from corestack_cli.guards.outcome import MisalignedError
from corestack_cli.guards.sample import RowSample
from corestack_cli.methods.checks.columns import best_predicted, closer_order

_MOST_CHECKED = 32
"""Each adds a profile of every model to the manifest."""


def targets_to_check(predictions: Floats, truth: Floats) -> list[int]:
    """The best predicted first, and then the others that vary, evenly thinned."""
    best, varied = best_predicted(predictions, truth), np.flatnonzero(np.ptp(truth, axis=0))
    return list(dict.fromkeys([best, *varied[:: -(-len(varied) // _MOST_CHECKED)].tolist()]))


def of_one_target(sample: RowSample, wording: Wording, column: int) -> tuple[RowSample, Wording]:
    labels = None if sample.labels is None else sample.labels[:, column]
    own = replace(sample, predictions=sample.predictions[..., column : column + 1], labels=labels)
    return own, replace(wording, target=wording.pool.classes[column])


def refuse_align(align: bool) -> None:
    if align:
        raise InputError("--align does not apply to several targets, as a sign may be wrong in only some.")


def refuse_moved_columns(
    predictions: Floats, reference: Floats, trusted: Collection[int], wording: Wording
) -> None:
    """`(K, n, T)` predictions, against the labels or what else shows where each target lies."""
    names = np.array(wording.pool.classes)
    for model in (model for model in range(len(predictions)) if model not in trusted):
        if (order := closer_order(predictions[model], reference)) is not None:
            raise MisalignedError(
                f"{wording.who([model])} seems to have its targets in the order "
                f"{listing(names[np.argsort(order)], 12)}, not {listing(names, 12)}. Save them in one order, "
                f"or in a table that names its columns. {TRUST_ADVICE}"
            )
