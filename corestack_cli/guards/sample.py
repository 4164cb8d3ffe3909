"""The bounded sample of rows that the guards look at."""

from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.core.pool import UNLABELLED, Pool
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.alignment.agreement import FEWEST_ROWS
from corestack_cli.methods.alignment.gauges import Scale
from corestack_cli.methods.alignment.orders import ROWS_A_CLASS
from corestack_cli.storage.blocks import pass_bytes
from corestack_cli.storage.memory import require_memory

_MOST_ROWS = 2**14
_MOST_VALUES = 2**23
_MOST_VALUES_A_MODEL = 2**21
_VALUES_A_READ = 2**21
_FEWEST_BLOCKS, _MOST_BLOCKS = 6, 12
_ROWS_A_BLOCK = 64
_ROWS_A_CLASS_TO_RELY_ON = 30


@dataclass(frozen=True)
class Votes:
    """The top classes in all the rows that were read."""

    tops: Ints
    """`(K, rows)`."""
    reference: Ints
    """`(rows,)` the label, or without labels the class that most models name."""


@dataclass(frozen=True)
class RowSample:
    predictions: Floats
    """`(K, n, C)`, all finite."""
    items: Ints
    """`(n,)` each row's item."""
    labels: Array | None
    votes: Votes | None = None
    """Only where the sample has too few rows of each class, and the pool has more."""


def scale_of(pool: Pool) -> Scale:
    if pool.task == "regression":
        return "values"
    if pool.task == "multilabel":
        return "labels"
    return "binary" if len(pool.classes) == 2 else "classes"


def _sample_rows(pool: Pool) -> int:
    """How many rows the sample has at most."""
    columns = len(pool.classes)
    # A single score costs its ranks too.
    row_cost = len(pool.models) * max(columns, 4)
    rows = min(_MOST_ROWS, _MOST_VALUES // row_cost, _MOST_VALUES_A_MODEL // columns)
    if rows < ROWS_A_CLASS * columns:
        # They could not show the order of the classes, and the order of the rows takes few.
        most = min(2 * _MOST_VALUES // row_cost, _MOST_VALUES_A_MODEL // columns)
        rows = min(_ROWS_A_BLOCK * _blocks(pool), most)
    return min(pool.n_rows, rows if rows >= FEWEST_ROWS else 0)


def draw_sample(pool: Pool, with_labels: bool, runtime: Runtime | None) -> RowSample:
    """Random rows from blocks spread evenly over the pool. They depend on its shape alone."""
    wanted, columns = _sample_rows(pool), len(pool.classes)
    if runtime is not None:
        # The sample, a mended copy of some of it, and the working arrays of a few models.
        needed = int(1.5 * len(pool.models) + 10) * wanted * max(columns, 4) * 4
        # A pass over the pool follows, and one refusal should ask for enough for both.
        require_memory(runtime, max(needed, pass_bytes(pool)), "Checking the order of rows and classes")
    picks = _pick_rows(pool, wanted)
    enough = min(pool.n_rows, _ROWS_A_CLASS_TO_RELY_ON * columns)
    is_wide = scale_of(pool) == "classes" and 0 < wanted < enough
    predictions = np.empty((len(pool.models), sum(len(rows) for _, rows in picks), columns), pool.dtype)
    items: list[Ints] = [np.zeros(0, dtype=np.intp)]
    labels, votes, filled = [], [], 0
    for span, rows in picks:
        truth = np.asarray(pool.labels[span]) if with_labels and pool.labels is not None else None
        tops = _read_block(pool, span, rows, predictions[:, filled : filled + len(rows)], is_wide)
        filled += len(rows)
        items.append(pool.items_of(span)[rows])
        labels += [] if truth is None else [truth[rows]]
        votes += [] if tops is None else [np.vstack([tops, _plurality(tops) if truth is None else truth])]
    sample = RowSample(predictions, np.concatenate(items), np.concatenate(labels) if labels else None)
    if votes:
        joined = np.hstack(votes)
        joined = joined[:, joined[-1] != UNLABELLED]
        sample = replace(sample, votes=Votes(joined[:-1], joined[-1]) if joined.size else None)
    return _usable(sample, pool)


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


def _blocks(pool: Pool) -> int:
    """One for each fold, as folds may lie end to end."""
    folds = 1 if pool.folds is None else int(pool.folds.max(initial=0)) + 1
    return min(max(folds, _FEWEST_BLOCKS), _MOST_BLOCKS)


def _pick_rows(pool: Pool, wanted: int) -> list[tuple[slice, Ints]]:
    spans = pool.spans() if wanted else []
    blocks = _blocks(pool)
    if len(spans) > blocks and wanted < pool.n_rows:
        spans = [spans[int((index + 0.5) * len(spans) / blocks)] for index in range(blocks)]
    edges = np.cumsum([0, *(span.stop - span.start for span in spans)])
    chosen = np.sort(np.random.default_rng(0).choice(int(edges[-1]), min(wanted, edges[-1]), replace=False))
    picks = zip(spans, edges, np.split(chosen, np.searchsorted(chosen, edges[1:-1])), strict=False)
    return [(span, rows - start) for span, start, rows in picks if len(rows)]


def _read_block(pool: Pool, span: slice, rows: Ints, into: Floats, with_tops: bool) -> Ints | None:
    """Copy the chosen rows, a few models at a time. Returns the top classes of all the block's rows."""
    models = range(len(pool.models))
    at_once = max(1, _VALUES_A_READ // ((span.stop - span.start) * len(pool.classes)))
    tops = []
    for first in models[::at_once]:
        block = pool.predictions.read(models[first : first + at_once], span)
        into[first : first + at_once] = block.take(rows, axis=1)
        if with_tops:
            tops.append(block.argmax(axis=2))
    return np.vstack(tops) if tops else None


def _plurality(tops: Ints) -> Ints:
    """The class that most of the models name in each row, if two or more do."""
    ordered = np.sort(tops, axis=0)
    position = np.arange(len(tops))[:, None]
    run_starts = np.maximum.accumulate(np.where(np.diff(ordered, axis=0, prepend=-1) != 0, position, 0))
    repeats = position - run_starts
    winners = np.take_along_axis(ordered, repeats.argmax(axis=0)[None], axis=0)[0]
    return np.where(repeats.any(axis=0), winners, UNLABELLED)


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
    labels = None if labels is None else labels[usable]
    return RowSample(sample.predictions[:, usable], sample.items[usable], labels, sample.votes)
