"""The bounded sample of rows that the guards look at."""

from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.core.pool import UNLABELLED, Pool
from corestack_cli.methods.gauge.agreement import FEWEST_ROWS
from corestack_cli.methods.gauge.gauges import Scale

_MOST_ROWS = 2**14
_MOST_VALUES = 2**24
_MOST_VALUES_A_MODEL = 2**21
_VALUES_A_READ = 2**21
_FEWEST_BLOCKS, _MOST_BLOCKS = 6, 12


@dataclass(frozen=True)
class RowSample:
    predictions: Floats
    """`(K, n, C)`, all finite."""
    items: Ints
    """`(n,)` each row's item."""
    labels: Array | None


def scale_of(pool: Pool) -> Scale:
    if pool.task == "regression":
        return "values"
    if pool.task == "multilabel":
        return "labels"
    return "binary" if len(pool.classes) == 2 else "classes"


def draw_sample(pool: Pool, with_labels: bool) -> RowSample:
    """Random rows from blocks spread evenly over the pool. They depend on its shape alone."""
    models, columns = len(pool.models), len(pool.classes)
    # A single score costs its ranks too.
    row_cost = models * max(columns, 4)
    wanted = min(pool.n_rows, _MOST_ROWS, _MOST_VALUES // row_cost, _MOST_VALUES_A_MODEL // columns)
    picks = _pick_rows(pool, wanted) if wanted >= min(FEWEST_ROWS, pool.n_rows) else []
    predictions = np.empty((models, sum(len(rows) for _, rows in picks), columns), pool.dtype)
    items, labels, filled = [np.zeros(0, dtype=np.intp)], [], 0
    for span, rows in picks:
        at_once = max(1, _VALUES_A_READ // ((span.stop - span.start) * columns))
        for first in range(0, models, at_once):
            some = range(first, min(first + at_once, models))
            predictions[first : some.stop, filled : filled + len(rows)] = pool.predictions.read(some, span)[
                :, rows
            ]
        filled += len(rows)
        items.append(pool.items_of(span)[rows])
        if with_labels and pool.labels is not None:
            labels.append(np.asarray(pool.labels[span])[rows])
    return _usable(
        RowSample(predictions, np.concatenate(items), np.concatenate(labels) if labels else None), pool
    )


def truth_of(labels: Array, pool: Pool) -> Floats:
    """`(n, C)` what a perfect model would predict."""
    if pool.task in ("regression", "multilabel"):
        return labels.reshape(len(labels), -1).astype(pool.dtype)
    one_hot: Floats = (labels[:, None] == np.arange(len(pool.classes))).astype(pool.dtype)
    return one_hot


def rows_by_fold(folds: Ints | None, items: Ints) -> dict[int, Ints]:
    """The sampled rows of each fold that has enough of them to be judged by itself."""
    if folds is None:
        return {}
    of_rows = folds[items]
    names, counts = np.unique(of_rows, return_counts=True)
    if len(names) < 2:
        return {}
    least = max(FEWEST_ROWS, len(items) // 200)
    return {int(fold): np.flatnonzero(of_rows == fold) for fold in names[counts >= least]}


def _pick_rows(pool: Pool, wanted: int) -> list[tuple[slice, Ints]]:
    spans = pool.spans() if pool.n_rows else []
    folds = 1 if pool.folds is None else int(pool.folds.max(initial=0)) + 1
    blocks = min(max(folds, _FEWEST_BLOCKS), _MOST_BLOCKS)
    if len(spans) > blocks and wanted < pool.n_rows:
        spans = [spans[int((index + 0.5) * len(spans) / blocks)] for index in range(blocks)]
    available = sum(span.stop - span.start for span in spans)
    chosen = np.sort(np.random.default_rng(0).choice(available, min(wanted, available), replace=False))
    picks, passed = [], 0
    for span in spans:
        length = span.stop - span.start
        rows = chosen[(chosen >= passed) & (chosen < passed + length)] - passed
        passed += length
        if len(rows):
            picks.append((span, rows))
    return picks


def _usable(sample: RowSample, pool: Pool) -> RowSample:
    """Without the rows that are not finite, have no label or take no part in the fit."""
    usable = np.ones(len(sample.items), dtype=bool)
    for model in sample.predictions:
        usable &= np.isfinite(model).all(axis=1)
    labels = sample.labels
    if labels is not None:
        known = np.isfinite(labels) if pool.task == "regression" else labels != UNLABELLED
        usable &= known.reshape(len(labels), -1).all(axis=1)
        if pool.weights is not None:
            usable &= pool.weights[sample.items] > 0
    if usable.all():
        return sample
    return RowSample(
        sample.predictions[:, usable], sample.items[usable], None if labels is None else labels[usable]
    )
