"""Labels with no ids, beside predictions that have them: they follow one of the files, or the sorted ids."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.inputs.decode.arrow import TextCells
from corestack_cli.inputs.join.frame import keys_of
from corestack_cli.inputs.join.keys import Keys
from corestack_cli.inputs.join.sheets import Sheet
from corestack_cli.inputs.meaning.classes import Classes

_COMPARED_VALUES = 2**18
_STANDARD_ERRORS = 3


def with_ids(labels: Sheet, sheets: Sequence[Sheet], classes: Classes) -> Sheet:
    """`labels`, with the ids of `sheets` in the order in which the models predict them."""
    keys = [keys_of(sheet.ids) for sheet in sheets]
    given = [own.distinct() for own in _unlike(keys)]
    orders = _unlike(order for order in (*given, given[0].in_order()) if len(order) == labels.rows)
    if not orders or labels.truth is None:
        return labels
    best, note = orders[0], labels.note
    if len(orders) > 1:
        truth = classes.encode(labels.truth)
        models = [(sheet, own) for sheet, own in zip(sheets, keys, strict=True) if sheet.members]
        scores = [max(_agreement(*model, order, truth, classes) for model in models) for order in orders]
        if max(scores) < min(_STANDARD_ERRORS, np.sqrt(labels.rows) / 2):
            raise InputError(
                f"{labels.file} has no ids, and {sheets[0].file} predicts it no better than chance, both row "
                "by row and in the order of the ids. Save the labels with their ids, or join by position "
                "with `--id-col none`."
            )
        best = orders[np.argmax(scores)]
        if best is not orders[0]:
            note = "The labels have no ids, and were matched in the order in which the models predict them."
    return replace(labels, ids={name: TextCells(text) for name, text in best.columns.items()}, note=note)


def _unlike(orders: Iterable[Keys]) -> list[Keys]:
    kept: list[Keys] = []
    for order in orders:
        kept += [] if any(map(order.same_as, kept)) else [order]
    return kept


def _agreement(sheet: Sheet, keys: Keys, order: Keys, truth: Floats, classes: Classes) -> float:
    """In standard errors, over the last rows. A flipped model shows the order as well as any."""
    start = max(0, sheet.rows - _COMPARED_VALUES // len(classes.names))
    rows = order.find(keys.take(np.arange(start, sheet.rows)))
    wanted = truth[rows].reshape(len(rows), -1)
    known, scores = (rows >= 0) & ~np.isnan(wanted[:, 0]), [0.0]
    if classes.task == "multiclass":
        wanted = wanted == np.arange(len(classes.names))
    for member in sheet.members[:3]:
        values = member.values[start:][:, -wanted.shape[1] :].astype(np.float64)
        if (usable := known & ~np.isnan(values[:, 0])).any():
            x, y = (side[usable] - side[usable].mean(axis=0) for side in (values, wanted))
            scores.append(abs((x * y).sum()) / (np.sqrt(len(x) * x.var(axis=0) @ y.var(axis=0)) or np.inf))
    return max(scores)
