"""Which items two pools have in common."""

from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Floats, Ints
from corestack_cli.core.pool import Pool
from corestack_cli.reporting import evaluator_for

_CORRECTED_LABELS = 0.2
"""Up to this share of the disagreement between unrelated rows is put down to labels that were corrected."""
_PAIRS = 10_000
_ALIKE_ERRORS = 0.3
"""The least correlation, among rows of one label, of two sets of predictions for the same rows."""


@dataclass(frozen=True)
class Overlap:
    first: Ints
    second: Ints
    """The same items as `first`, by their index in the second pool. Their labels agree."""
    only_in_first: Bools


def overlap(first: Pool, second: Pool) -> Overlap | None:
    """By id, or without ids by having the very same labels. `None` when it cannot be told."""
    if not first.ids or len(first.ids) != len(second.ids):
        if not _same_labels(first, second):
            return None
        return Overlap(np.arange(first.n_items), np.arange(first.n_items), np.zeros(first.n_items, bool))
    first_keys, second_keys = _keys(first, second)
    if np.array_equal(first_keys, second_keys):
        ours = theirs = np.arange(first.n_items)
    else:
        _, ours, theirs = np.intersect1d(first_keys, second_keys, return_indices=True)
    unseen = ~np.isin(first_keys, second_keys)
    if first.labels is None or second.labels is None or not len(ours):
        return Overlap(ours, theirs, unseen)
    if first.offsets is not None:
        return Overlap(ours, theirs, unseen) if _are_same_images(first, second, ours, theirs) else None
    our_labels, their_labels = first.labels[0 : first.n_rows][ours], second.labels[0 : second.n_rows][theirs]
    differ, by_chance = _differ(our_labels, their_labels), _differ(our_labels, _shuffled(their_labels))
    if differ.sum() > _CORRECTED_LABELS * by_chance.sum():
        # The ids are only row numbers, which each pool gave to other rows.
        return None
    return Overlap(ours[~differ], theirs[~differ], unseen)


def fitted_items(test: Pool, fitted_on: Pool) -> Bools:
    """Which items of `test` took part in the fit on the other pool."""
    if _same_labels(test, fitted_on) and np.allclose(
        *_first_predictions(test, fitted_on), rtol=1e-5, atol=0, equal_nan=True
    ):
        return fitted_on.counted
    shared = overlap(test, fitted_on)
    if shared is None or _are_only_sorted_alike(test, fitted_on, shared):
        return np.zeros(test.n_items, bool)
    fitted = ~shared.only_in_first
    fitted[shared.first] = fitted_on.counted[shared.second]
    return fitted


def _are_only_sorted_alike(first: Pool, second: Pool, shared: Overlap) -> bool:
    """Two sets of rows in the order of their classes match in place and label, but not in their errors."""
    in_place = len(shared.first) and np.array_equal(shared.first, shared.second)
    if not in_place or first.labels is None or first.offsets is not None:
        return False
    ours, theirs = (values.mean(axis=0, dtype=np.float64) for values in _first_predictions(first, second))
    _, label_of_row = np.unique(first.labels[0 : len(ours)], axis=0, return_inverse=True)
    ours, theirs = (_less_label_means(values, label_of_row.ravel()) for values in (ours, theirs))
    return bool(np.vdot(ours, theirs) < _ALIKE_ERRORS * np.linalg.norm(ours) * np.linalg.norm(theirs))


def _less_label_means(values: Floats, label_of_row: Ints) -> Floats:
    sums = np.zeros((label_of_row.max() + 1, values.shape[1]))
    np.add.at(sums, label_of_row, values)
    return np.asarray(values - (sums / np.bincount(label_of_row)[:, None])[label_of_row])


def _first_predictions(first: Pool, second: Pool) -> tuple[Floats, Floats]:
    """A block of each pool's, for the models that both have."""
    shared = [name for name in second.models if name in first.models]
    rows = slice(0, min(first.block_rows, second.block_rows))
    ours, theirs = (pool.predictions.read(pool.indices_of(shared), rows) for pool in (first, second))
    return ours, theirs


def _are_same_images(first: Pool, second: Pool, ours: Ints, theirs: Ints) -> bool:
    """Each split may number its images from 1. Then those of one id are no more alike than any two."""
    evaluator = evaluator_for(first.task)
    our_digests, their_digests = evaluator.image_digests(first), evaluator.image_digests(second)
    paired = np.abs(our_digests[ours] - their_digests[theirs]).mean()
    by_chance = np.abs(
        np.random.default_rng(0).choice(their_digests, _PAIRS) - np.resize(our_digests, _PAIRS)
    )
    return bool(paired <= _CORRECTED_LABELS * by_chance.mean())


def _same_labels(first: Pool, second: Pool) -> bool:
    if (first.n_rows, first.n_items) != (second.n_rows, second.n_items):
        return False
    if first.labels is None or second.labels is None:
        return first.labels is second.labels
    return not any(_differ(first.labels[rows], second.labels[rows]).any() for rows in first.spans())


def _keys(first: Pool, second: Pool) -> tuple[Ints, Ints]:
    """A number for each distinct id, however many columns it has."""
    numbers: dict[tuple[str, ...], int] = {}

    def numbered(pool: Pool) -> Ints:
        columns = [ids[0 : pool.n_items].tolist() for ids in pool.ids.values()]
        return np.array([numbers.setdefault(key, len(numbers)) for key in zip(*columns, strict=True)])

    return numbered(first), numbered(second)


def _differ(first: Array, second: Array) -> Bools:
    same = np.isclose(first, second, rtol=1e-12, atol=0, equal_nan=True)
    return np.asarray(~same.reshape(len(first), -1).all(axis=1))


def _shuffled(labels: Array) -> Array:
    return np.random.default_rng(0).permutation(labels)
