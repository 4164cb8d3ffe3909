"""Assigning items to folds."""

import heapq

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Floats, Ints
from corestack_cli.core.pool import Pool, inverse_order

BLENDER_FOLDS = 5
_MOST_GIVEN_FOLDS = 10
_TIME_BLOCKS = 20
"""Long, so that neighbours share little, and yet enough to show a variance."""
_FEWEST_TIMES_FOR_BLOCKS = 10
_DECILES = np.arange(1, 10) / 10


def stratified_folds(strata: Array, n_folds: int, seed: int) -> Ints:
    """Deal the items out in order of `strata` (classes or targets), so that each fold gets its share."""
    folds = np.empty(len(strata), np.int32)
    folds[_order_with_random_ties(strata, seed)] = np.arange(len(strata)) % n_folds
    return folds


def grouped_folds(groups: Ints, n_folds: int, seed: int) -> Ints:
    """Keep each group whole: from the largest down, a group joins the fold that is smallest so far."""
    _, group_of_item, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    fold_of_group = np.empty(len(sizes), np.int32)
    smallest = [(0, fold) for fold in range(n_folds)]
    for group in _order_with_random_ties(-sizes, seed).tolist():
        size, fold = smallest[0]
        fold_of_group[group] = fold
        heapq.heapreplace(smallest, (size + int(sizes[group]), fold))
    return fold_of_group[group_of_item]


def stratified_grouped_folds(labels: Array, groups: Ints, n_folds: int, seed: int) -> Ints:
    """Keep each group whole: from the largest down, a group joins the fold that most lacks its labels."""
    is_continuous = labels.dtype.kind == "f" and (labels != np.round(labels)).any()
    group_of_item = consecutive(groups)
    strata = consecutive(np.digitize(labels, np.quantile(labels, _DECILES)) if is_continuous else labels)
    sizes, totals = np.bincount(group_of_item), np.bincount(strata)
    members = np.split(strata[np.argsort(group_of_item, kind="stable")], np.cumsum(sizes)[:-1])
    filled = np.zeros((len(totals), n_folds))
    fold_sizes, fold_of_group = np.zeros(n_folds), np.empty(len(sizes), np.int32)
    for group in _order_with_random_ties(-sizes, seed):
        own = members[group]
        # The smallest rise in the summed squares of each stratum's shares; the smallest fold breaks ties.
        fold = fold_of_group[group] = np.lexsort((fold_sizes, filled[own].sum(axis=0)))[0]
        np.add.at(filled[:, fold], own, 1 / totals[own] ** 2)
        fold_sizes[fold] += len(own)
    return fold_of_group[group_of_item]


def time_folds(times: Array, n_spans: int, groups: Ints | None = None) -> Ints:
    """Cut time into at most `n_spans` consecutive spans of about equal size.

    Equal times share a span. A group stays whole, in the span of its latest item.
    """
    if groups is not None:
        times = latest_in_group(times, groups)
    _, moment_of_item, sizes = np.unique(times, return_inverse=True, return_counts=True)
    if len(sizes) <= n_spans:
        return moment_of_item.astype(np.int32)
    before = np.cumsum(sizes) - sizes
    return consecutive(before * n_spans // len(times))[moment_of_item]


def folds_of(pool: Pool, seed: int) -> Ints:
    """The `blender_folds` of a pool, which are the same in whatever order its items come."""
    if pool.known_from is not None and pool.folds is not None:
        return pool.folds
    groups = None if pool.groups is None else pool.group_ranks
    return blender_folds(pool.id_ranks, pool.folds, groups, pool.time_ordered, seed)


def independent_units(pool: Pool) -> Ints:
    """For each counted item, the set that stands or falls with it: its group, or its block of time."""
    if not pool.time_ordered or not (counted := pool.counted).any():
        return pool.group_ranks
    ranks = pool.id_ranks[counted]
    times = next((own[counted] for own in (pool.times, pool.folds) if own is not None), ranks)
    if len(np.unique(times)) < _FEWEST_TIMES_FOR_BLOCKS:
        # A few long spans, such as a backtest's windows, are cut further in the order of the ids.
        times = inverse_order(np.lexsort((ranks, times)))
    units = np.zeros(pool.n_items, np.int32)
    units[counted] = time_folds(times, _TIME_BLOCKS, None if pool.groups is None else pool.groups[counted])
    return units


def blender_folds(
    ranks: Ints, given: Ints | None, groups: Ints | None, time_ordered: bool, seed: int
) -> Ints:
    """The folds that learners are cross-fitted on, numbered from 0. They depend on no label.

    The user's folds serve where they can. Without them, the items' `ranks` give the time order, or the order
    in which they are dealt.
    """
    if given is not None and len(np.unique(given)) < 2:
        given = None
    if time_ordered:
        times = ranks if given is None else given
        return time_folds(times, BLENDER_FOLDS if given is None else _MOST_GIVEN_FOLDS, groups)
    if given is not None and (groups is None or not splits_groups(given, groups)):
        folds = consecutive(given)
        return folds if folds.max() < _MOST_GIVEN_FOLDS else folds % BLENDER_FOLDS
    if groups is not None:
        return grouped_folds(groups, BLENDER_FOLDS, seed)
    return stratified_folds(np.zeros(len(ranks), np.int8), BLENDER_FOLDS, seed)[ranks]


def numbered_by_first(values: Array) -> Ints:
    """Number the distinct values from 0, in the order in which they first appear."""
    _, firsts, inverse = np.unique(values, return_index=True, return_inverse=True)
    return inverse_order(np.argsort(firsts)).astype(np.int32)[inverse]


def training_mask(folds: Ints, fold: int, time_ordered: bool) -> Bools:
    """The items that may be fitted on to predict `fold`."""
    mask: Bools = folds < fold if time_ordered else folds != fold
    return mask


def training_items(pool: Pool, folds: Ints, fold: int) -> Bools:
    """Those of the pool that count. A round of forecasts has only the labels that were known by then."""
    if pool.known_from is not None:
        return (pool.known_from <= fold) & pool.counted
    return training_mask(folds, fold, pool.time_ordered) & pool.counted


def independent_weights(weights: Floats) -> Floats:
    """Rescale to sum to Kish's effective number of rows, (Σw)² / Σw², whatever unit they came in."""
    relative = weights / weights.max()
    scaled: Floats = relative * (relative.sum() / np.square(relative).sum())
    return scaled


def splits_groups(folds: Ints, groups: Ints) -> bool:
    return not np.array_equal(latest_in_group(folds, groups), folds)


def follows_time(folds: Ints, times: Array) -> bool:
    """Whether no item of a fold is earlier than any item of the fold before."""
    return bool((np.diff(folds[np.lexsort((folds, times))]) >= 0).all())


def consecutive(values: Array) -> Ints:
    """Number the distinct values from 0, in their order."""
    return np.unique(values, return_inverse=True)[1].astype(np.int32)


def latest_in_group(times: Array, groups: Ints) -> Array:
    group_of_item = consecutive(groups)
    latest = np.full(group_of_item.max() + 1, times.min())
    np.maximum.at(latest, group_of_item, times)
    return latest[group_of_item]


def _order_with_random_ties(keys: Array, seed: int) -> Ints:
    shuffled = np.random.default_rng(seed).permutation(len(keys))
    return shuffled[np.argsort(keys[shuffled], kind="stable")]
