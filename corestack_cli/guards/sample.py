"""The bounded sample of rows that the guards look at."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.core.pool import UNLABELLED, Pool, inverse_order
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.targets import Classes, Values
from corestack_cli.methods.alignment.gauges import scale_of
from corestack_cli.methods.alignment.limits import FEWEST_ROWS, ROWS_A_CLASS
from corestack_cli.storage.blocks import pass_bytes
from corestack_cli.storage.memory import require_memory

_MOST_ROWS = 2**14
_MOST_VALUES = 2**23
_MOST_VALUES_A_MODEL = 2**21
_VALUES_A_READ = 2**21
_FEWEST_BLOCKS, _MOST_BLOCKS = 6, 12
_ROWS_A_BLOCK = 64
_ROWS_A_CLASS_TO_RELY_ON = 30
_BYTES_TO_RANK_A_ROW = 48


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


def has_several_targets(pool: Pool) -> bool:
    return scale_of(pool.target) == "values" and len(pool.classes) > 1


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
    """Random rows from blocks spread evenly over the pool.

    Where those are all its blocks, the rows follow the ids, so that shuffling the files changes nothing.
    In a larger pool that would mean reading every block, so they follow the rows' positions.
    """
    wanted, columns = _sample_rows(pool), len(pool.classes)
    spans = _spans_to_read(pool, wanted)
    by_id = pool.is_ranked_by_id and len(spans) == len(pool.spans())
    if runtime is not None:
        # The sample, a mended copy of some of it, and the working arrays of a few models.
        needed = int(1.5 * len(pool.models) + 10) * wanted * max(columns, 4) * 4
        # A pass over the pool follows, and one refusal should ask for enough for all.
        needed = max(needed, _BYTES_TO_RANK_A_ROW * pool.n_rows if by_id else 0, pass_bytes(pool))
        require_memory(runtime, needed, "Checking the order of rows and classes")
    chosen = _choose_rows(pool, spans, wanted, by_id)
    enough = min(pool.n_rows, _ROWS_A_CLASS_TO_RELY_ON * columns)
    is_wide = scale_of(pool.target) == "classes" and 0 < wanted < enough
    source = pool.labels if with_labels and spans else None
    sample = RowSample(
        np.empty((len(pool.models), len(chosen), columns), pool.dtype),
        np.empty_like(chosen),
        None if source is None else np.repeat(source[0:1], len(chosen), axis=0),
    )
    votes = []
    for span in spans:
        places = np.flatnonzero((span.start <= chosen) & (chosen < span.stop))
        rows, truth = chosen[places] - span.start, None if source is None else np.asarray(source[span])
        tops = _read_block(pool, span, rows, sample.predictions, places, is_wide)
        sample.items[places] = pool.items_of(span)[rows]
        if sample.labels is not None and truth is not None:
            sample.labels[places] = truth[rows]
        if tops is not None:
            votes.append(np.vstack([tops, _plurality(tops) if truth is None else truth]))
    if votes:
        joined = np.hstack(votes)[:, _rows_by_id(pool) if by_id else slice(None)]
        joined = joined[:, joined[-1] != UNLABELLED]
        sample = replace(sample, votes=Votes(joined[:-1], joined[-1]) if joined.size else None)
    return _usable(sample, pool)


def truth_of(labels: Array, pool: Pool) -> Floats:
    """`(n, C)` what a perfect model would predict."""
    if not isinstance(pool.target, Classes):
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


def _spans_to_read(pool: Pool, wanted: int) -> list[slice]:
    spans, blocks = pool.spans() if wanted else [], _blocks(pool)
    if len(spans) <= blocks or wanted == pool.n_rows:
        return spans
    return [spans[int((index + 0.5) * len(spans) / blocks)] for index in range(blocks)]


def _choose_rows(pool: Pool, spans: Sequence[slice], wanted: int, by_id: bool) -> Ints:
    """Rows of the `spans`, in the order of their ids or else of their positions."""
    starts = np.array([span.start for span in spans], dtype=np.intp)
    edges = np.cumsum([0, *(span.stop - span.start for span in spans)])
    drawn = np.sort(np.random.default_rng(0).choice(int(edges[-1]), min(wanted, edges[-1]), replace=False))
    span_of = np.searchsorted(edges, drawn, side="right") - 1
    rows: Ints = _rows_by_id(pool)[drawn] if by_id else drawn + (starts - edges[:-1])[span_of]
    return rows


def _rows_by_id(pool: Pool) -> Ints:
    """All the rows, in the order of their items' ids."""
    if pool.offsets is None:
        return inverse_order(pool.id_ranks)
    return np.argsort(np.repeat(pool.id_ranks, np.diff(pool.offsets)), kind="stable")


def _read_block(
    pool: Pool, span: slice, rows: Ints, into: Floats, places: Ints, with_tops: bool
) -> Ints | None:
    """Copy `rows` to their `places`, a few models at a time. Returns the top classes of the whole block."""
    models = range(len(pool.models))
    at_once = max(1, _VALUES_A_READ // ((span.stop - span.start) * len(pool.classes)))
    tops = []
    for first in models[::at_once]:
        block = pool.predictions.read(models[first : first + at_once], span)
        into[first : first + at_once, places] = block.take(rows, axis=1)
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
        known = np.isfinite(labels) if isinstance(pool.target, Values) else labels != UNLABELLED
        usable &= known.reshape(len(labels), -1).all(axis=1)
        if pool.weights is not None:
            usable &= pool.weights[sample.items] > 0
    if usable.all():
        return sample
    labels = None if labels is None else labels[usable]
    return RowSample(sample.predictions[:, usable], sample.items[usable], labels, sample.votes)
