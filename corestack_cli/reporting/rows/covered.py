"""How often the sets or intervals of `predict --coverage` hold the label, and how large they are."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from corestack_cli.core.arrays import Array, Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import Block
from corestack_cli.core.report import Covered
from corestack_cli.methods.sampling import pick_rows
from corestack_cli.reporting.evaluator import EvaluationSet
from corestack_cli.reporting.inputs import ReportInputs
from corestack_cli.reporting.rows.runner import MethodRunner
from corestack_cli.tasks.rows.extra_outputs import SET, Intervals, Sets

_LEVELS = (0.8, 0.9, 0.95, 0.99)
_MOST_ROWS = 20_000
_MOST_VALUES = 2**22


def covered(inputs: ReportInputs, evaluation: EvaluationSet) -> list[Covered]:
    """At those of the levels that the blend has enough rows for."""
    blend, pool, outputs = inputs.blend, evaluation.pool, []
    if "coverage" not in blend.task.options or (options := blend.predictor.options) is None:
        return []
    with suppress(InputError):
        for level in _LEVELS:
            outputs.append(options.covering(level))
    if not outputs:
        return []
    rate = min(_MOST_ROWS, _MOST_VALUES / len(pool.classes)) / pool.counted.sum()
    some = pool.fitting_only(pick_rows(slice(0, pool.n_items), rate, inputs.seed)[pool.id_ranks])
    models = dict.fromkeys([*blend.retained, *(name for part in evaluation.blend for name in part.models)])
    runner = MethodRunner(options.layout, tuple(models), evaluation.blend)
    total_block = partial(_total_block, runner, len(blend.retained), outputs)
    parts = runner.over(replace(evaluation, pool=some), total_block, inputs.runtime, "Measuring coverage")
    held, sizes, weights = np.sum(list(parts), axis=0).T
    return list(map(Covered, _LEVELS, (held / weights).tolist(), (sizes / weights).tolist()))


def _total_block(
    runner: MethodRunner, n_retained: int, outputs: Sequence[Sets | Intervals], block: Block
) -> Floats:
    """`(levels, 3)` weighted sums of the labels that are held, of the sizes, and of 1."""
    assert block.labels is not None
    totals = np.zeros((len(outputs), 3))
    for part, fold in runner.parts(
        block, (block.per_item["weights"] > 0) & runner.layout.labelled(block.labels)
    ):
        assert part.labels is not None
        values, weights = next(runner.outputs(part, fold))[1].values, part.per_item["weights"]
        for total, output in zip(totals, outputs, strict=True):
            held, sizes = _judged(
                output.columns(values, part.predictions[:n_retained], part.predictions), part.labels
            )
            total += held @ weights, sizes @ weights, weights.sum()
    return totals


def _judged(columns: dict[str, Array], labels: Array) -> tuple[Array, Array]:
    if SET in columns:
        return columns[SET][np.arange(len(labels)), labels], columns[SET].sum(axis=1)
    ends, truth = np.array(list(columns.values())), labels.reshape(len(labels), -1).T
    lower, upper = ends[::2], ends[1::2]
    return ((lower <= truth) & (truth <= upper)).mean(axis=0), (upper - lower).mean(axis=0)
