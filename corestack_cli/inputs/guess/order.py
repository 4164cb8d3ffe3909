"""In what order the pool's rows come, where the labels have no ids and the predictions do."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from corestack_cli.core.errors import InputError
from corestack_cli.formats.lazy import take
from corestack_cli.inputs.guess.evidence import fit_of
from corestack_cli.inputs.guess.models import Proposal
from corestack_cli.inputs.guess.row_keys import has_ids, keys_of
from corestack_cli.inputs.load.joining import JoinedRows, join
from corestack_cli.inputs.open_files import OpenFiles
from corestack_cli.inputs.plan import Plan
from corestack_cli.inputs.refusal import AdvisedError
from corestack_cli.inputs.sampling import spread_rows

_COMPARED_ROWS = 200
_MOST_ORDERS = 3
_STANDARD_ERRORS = 3


def leaders(models: Mapping[str, Sequence[Proposal]]) -> list[str]:
    """A model for each order in which the files with ids list their rows, the commonest first."""
    files = {name: own[0].file for name, own in models.items() if has_ids(own[0].file)}
    orders: dict[int, tuple[int, tuple[str, ...]]] = {}
    for file in files.values():
        if id(file) not in orders:
            first = keys_of(file).take(np.arange(min(_COMPARED_ROWS, file.n_rows)))
            orders[id(file)] = file.n_rows, tuple(map(first.shown, range(len(first))))
    votes = Counter(orders[id(file)] for file in files.values())
    first_of = {orders[id(file)]: name for name, file in reversed(files.items())}

    def unfitness(order: tuple[int, tuple[str, ...]]) -> tuple[int, int, bool]:
        rows, ids = order
        return -votes[order], -rows, list(ids) != sorted(ids, key=lambda text: (len(text), text))

    return [first_of[order] for order in sorted(votes, key=unfitness)]


def in_order_of_labels(plan: Plan, led_by: Sequence[str], is_index: bool, files: OpenFiles) -> Plan:
    """The labels follow one of the files, the sorted ids or the fold file: whichever the models predict."""
    few = replace(plan, models={name: plan.models[name] for name in (*led_by, *plan.models)[:_MOST_ORDERS]})
    options = [replace(few, rows_of=name) for name in led_by[:_MOST_ORDERS]]
    options.insert(0 if is_index else len(options), replace(options[0], order="ids"))
    if plan.models[led_by[0]].combine == "folds":
        options.append(replace(options[-1], order="folds"))

    distinct: list[tuple[Plan, JoinedRows]] = []
    for option in options:
        # An order in which the files cannot be joined is ruled out.
        with suppress(InputError):
            joined = join(option, files)
            if not any(
                joined.keys and other.keys and joined.keys.same_as(other.keys) for _, other in distinct
            ):
                distinct.append((option, joined))
    scores = [_standard_errors(joined) for _, joined in distinct] if len(distinct) > 1 else [np.inf]
    if not is_index and distinct and max(scores) < min(_STANDARD_ERRORS, np.sqrt(distinct[0][1].rows) / 2):
        raise AdvisedError(
            f"{plan.labels} has no ids, and {plan.models[led_by[0]].sources[0].file} predicts it no better "
            "than chance, both row by row and in the order of the ids. Save the labels with their ids.",
            id_col="`--id-col none` joins by position.",
        )
    best = distinct[int(np.argmax(scores))][0] if distinct else options[0]
    why = "The labels have no ids, and were matched in the order in which the models predict them."
    reasons = (*plan.reasons, why) if len(distinct) > 1 else plan.reasons
    return replace(plan, rows_of=best.rows_of, order=best.order, reasons=reasons)


def _standard_errors(joined: JoinedRows) -> float:
    """By which the best model beats chance. A flipped one shows the order as well as any."""
    rows, labels = spread_rows(joined.rows, len(joined.labels.classes.names)), joined.labels.values
    if labels is None:
        return 0
    truth = labels[rows].reshape(len(rows), -1).astype(np.float64)
    fits = (fit_of(truth, take(model.values, rows).astype(np.float64)) for model in joined.models)
    return max((abs(fit.correlation) * fit.rows**0.5 for fit in fits if fit), default=0)
