from dataclasses import replace

import numpy as np
import pytest

from corestack_cli.core.pool import Pool
from corestack_cli.core.targets import Values
from corestack_cli.methods.dependence import design_effect
from corestack_cli.methods.folds import (
    blender_folds,
    grouped_folds,
    independent_units,
    independent_weights,
    stratified_folds,
    time_folds,
    training_mask,
)
from corestack_cli.methods.table import Sample, Table


@pytest.mark.parametrize("seed", range(5))
def test_each_class_is_dealt_evenly(seed):
    labels = np.random.default_rng(seed).choice(4, 503, p=[0.7, 0.2, 0.08, 0.02])
    folds = stratified_folds(labels, 5, seed)
    counts = np.array([np.bincount(folds[labels == label], minlength=5) for label in range(4)])
    assert np.ptp(counts, axis=1).max() <= 1
    assert np.ptp(counts.sum(axis=0)) <= 1


@pytest.mark.parametrize("seed", range(5))
def test_groups_stay_whole_and_folds_level(seed):
    groups = np.random.default_rng(seed).integers(0, 60, 900) * 7
    folds = grouped_folds(groups, 5, seed)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert np.ptp(np.bincount(folds)) <= np.bincount(groups).max()


def test_time_spans_follow_time_and_keep_ties_together():
    times = np.random.default_rng(0).integers(0, 40, 500)
    folds = time_folds(times, 5)
    assert set(folds) == set(range(5))
    assert all(times[folds == fold].max() < times[folds == fold + 1].min() for fold in range(4))


def test_the_users_folds_serve_whatever_their_numbers():
    assert blender_folds(np.arange(6), np.array([7, 7, 3, 3, 9, 9]), None, False, 0).tolist() == [
        1,
        1,
        0,
        0,
        2,
        2,
    ]


def test_leave_one_out_folds_are_merged():
    assert np.bincount(blender_folds(np.arange(100), np.arange(100), None, False, 0)).tolist() == [20] * 5


@pytest.mark.parametrize("time_ordered", [False, True])
def test_folds_that_split_a_group_give_way(time_ordered):
    given, groups = np.arange(200) // 40, np.arange(200) // 7
    folds = blender_folds(np.arange(200), given, groups, time_ordered, 0)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))


def test_time_ordered_training_never_sees_later_rows():
    folds = blender_folds(np.arange(100), None, None, True, 0)
    for fold in range(1, 5):
        assert np.flatnonzero(training_mask(folds, fold, True)).max() < np.flatnonzero(folds == fold).min()
    assert not training_mask(folds, 0, True).any()


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_weights_count_as_kish_says_in_any_unit(unit):
    assert independent_weights(unit * np.array([1.0, 1, 2])).sum() == pytest.approx(16 / 6)


def test_the_units_of_a_time_ordered_pool_are_blocks_of_its_counted_times():
    times = np.random.default_rng(0).permutation(600) // 3
    pool = Pool("regression", ("m",), ("value",), 600, None, time_ordered=True, times=times)
    assert (independent_units(pool) == times // 10).all()
    late = times >= 100
    assert (independent_units(pool.fitting_only(late))[late] == (times[late] - 100) // 5).all()
    windows = replace(pool, times=None, folds=np.arange(600) // 150)
    assert (independent_units(windows) == np.arange(600) // 30).all()


@pytest.mark.parametrize("copies", [1, 7])
def test_copies_of_a_row_are_worth_one(copies):
    labels, groups = np.random.default_rng(0).normal(size=30).repeat(copies), np.arange(30).repeat(copies)
    sample = Sample(Table(np.zeros((1, len(labels), 1)), Values()), labels, np.ones(len(labels)), groups)
    assert design_effect(sample) == pytest.approx(copies)
