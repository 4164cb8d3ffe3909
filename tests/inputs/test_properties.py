"""What holds for the reading of every generated pool."""

from contextlib import chdir, contextmanager
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np
import pytest

from corestack_cli.core.errors import InputError
from tests.inputs.forms import read
from tests.inputs.generated import generate, pick, score_of
from tests.support import run_corestack

SEEDS = range(30)
FEWER_SEEDS = range(15)


def outcome(job):
    """The reading of the job's files, or None if they are refused."""
    with TemporaryDirectory() as folder, chdir(folder):
        job.save()
        try:
            return read(**job.settings)
        except InputError:
            dry_run(job, status=2)
            return None


def dry_run(job, *more, status=0):
    options = [f"--{name}={value}" for name, value in job.settings.items()]
    run_corestack("oof", "oof", *options, "--dry-run", "--jobs", 1, *more, status=status)


@contextmanager
def without_guessing():
    """`guess` hands back a complete plan as it is, and starts on any other with `surveys`."""
    with (
        mock.patch("corestack_cli.inputs.guess.oof.surveys", side_effect=AssertionError("guessed")),
        mock.patch("corestack_cli.inputs.tabular.oof.with_rows_to_drop", lambda plan, _: plan),
        mock.patch("corestack_cli.inputs.tabular.oof.with_dependence", lambda plan, _: plan),
    ):
        yield


@cache
def as_generated(seed):
    job = generate(seed)
    return job, outcome(job)


def check_against_truth(found, job):
    assert found.pool.task == job.task
    assert list(found.values) == sorted(job.models)
    assert found.labels is not None
    assert job.task == "regression" or found.pool.classes == job.classes
    # One model's scores tell which row is which. The labels and the other models must then follow.
    scores = found.values["lgb"][:, 0 if job.task == "multiclass" else -1]
    assert len(scores) == len(job.labels)
    rows = abs(scores[:, None] - score_of(job.models["lgb"])).argmin(axis=1)
    assert sorted(rows) == list(range(len(job.labels)))
    found.check(job.models, job.labels, rows)


def check_same_pool(found, expected):
    assert (found is None) == (expected is None)
    if expected is not None:
        found.check(expected.values, expected.labels, atol=0)
        for field in ("task", "classes", "time_ordered", "folds", "groups", "weights"):
            np.testing.assert_equal(getattr(found.pool, field), getattr(expected.pool, field), field)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_misleading_pool_is_read_right_or_refused(seed):
    job, found = as_generated(seed)
    if found is not None:
        check_against_truth(found, job)


def test_most_misleading_pools_are_read():
    assert np.mean([as_generated(seed)[1] is not None for seed in SEEDS]) >= 0.75


@pytest.mark.parametrize("seed", FEWER_SEEDS)
def test_the_order_of_the_columns_changes_nothing(seed):
    job, found = as_generated(seed)

    def reordered(columns):
        order = np.random.default_rng(seed).permutation(list(columns)).tolist()
        return {name: columns[name] for name in order}

    check_same_pool(outcome(job.with_columns(reordered)), found)


@pytest.mark.parametrize("seed", FEWER_SEEDS)
def test_the_name_of_an_unused_column_changes_nothing(seed):
    job, found = as_generated(seed)
    rng = np.random.default_rng(seed)
    old, new = pick(rng, *job.decoys), pick(rng, "aux", "c9", "Extra Info")
    renamed = outcome(
        job.with_columns(lambda columns: {new if n == old else n: v for n, v in columns.items()})
    )
    if found is None and renamed is not None:
        check_against_truth(renamed, job)  # The old name was what misled.
    else:
        check_same_pool(renamed, found)


@pytest.mark.parametrize("seed", FEWER_SEEDS)
def test_a_written_plan_gives_the_same_pool_without_guessing(seed):
    job, found = as_generated(seed)
    with TemporaryDirectory() as folder, chdir(folder):
        job.save()
        dry_run(job, "-o", "plan.yaml", status=2 if found is None else 0)
        if found is None:
            assert not Path("plan.yaml").exists()
            return
        with without_guessing():
            planned = read("plan.yaml")
    check_same_pool(planned, found)
    assert planned.ids == found.ids


def test_files_without_a_plan_cannot_be_read_without_guessing():
    with without_guessing(), pytest.raises(AssertionError, match="guessed"):
        outcome(generate(0))
