import re
import threading

import numpy as np
import pytest
from threadpoolctl import threadpool_info

from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.storage import memory
from corestack_cli.storage.blocks import map_ordered, map_pool
from corestack_cli.storage.journal import Journal
from tests.storage.builders import small_pool, values

MB = 10**6


def test_results_come_in_order_when_jobs_end_out_of_it():
    second_ended = threading.Event()

    def job(index):
        assert index or second_ended.wait(30)
        second_ended.set()
        return index

    assert list(map_ordered(job, range(9), Runtime(jobs=2), "Test", 0)) == list(range(9))


def test_few_jobs_run_ahead_and_none_after_a_failure():
    started = []

    def job(index):
        started.append(index)
        return 1 / (index - 3)

    with pytest.raises(ZeroDivisionError):
        list(map_ordered(job, range(100), Runtime(jobs=2), "Test", 0))
    assert max(started) <= 5


@pytest.mark.parametrize("jobs", [1, 2])
def test_a_job_has_one_blas_thread(jobs):
    found = map_ordered(lambda _: threadpool_info(), range(2), Runtime(jobs=jobs), "Test", 0)
    assert {
        library["num_threads"] for info in found for library in info if library["user_api"] == "blas"
    } <= {1}


@pytest.fixture
def resident_100mb(monkeypatch):
    monkeypatch.setattr(memory, "resident_bytes", lambda: 100 * MB)


@pytest.mark.usefixtures("resident_100mb")
def test_memory_sets_how_many_jobs_run_at_once():
    pairs = threading.Barrier(2, timeout=30)

    def job(_):
        pairs.wait()
        return threading.get_ident()

    assert (
        len(set(map_ordered(job, range(12), Runtime(jobs=8, memory="500MB"), "Test", 100 * MB, 100 * MB)))
        == 2
    )


@pytest.mark.usefixtures("resident_100mb")
def test_too_little_memory_is_refused_at_once_with_enough():
    with pytest.raises(InputError, match="Reading needs about") as refusal:
        map_ordered(str, [1], Runtime(memory="200MB"), "Reading", 300 * MB)
    enough = re.search(r"Give --memory (\d+MB)", str(refusal.value))[1]
    assert list(map_ordered(str, [1], Runtime(memory=enough), "Reading", 300 * MB)) == ["1"]


def test_a_block_has_its_models_labels_and_items():
    pool = small_pool(offsets=np.array([0, 4, 4, 21, 25]))
    folds = np.array([7, 8, 9, 6])
    blocks = list(
        map_pool(lambda block: block, pool, Runtime(), "Test", models=[1], per_item={"folds": folds})
    )
    items = np.repeat([0, 2, 3], [4, 17, 4])
    np.testing.assert_array_equal(np.concatenate([block.predictions[0] for block in blocks]), values(0)[1])
    np.testing.assert_array_equal(np.concatenate([block.labels for block in blocks]), pool.labels)
    np.testing.assert_array_equal(np.concatenate([block.items for block in blocks]), items)
    np.testing.assert_array_equal(np.concatenate([block.per_item["folds"] for block in blocks]), folds[items])


def test_a_journal_keeps_each_pass_apart_and_can_be_walked_again():
    with Journal.temporary() as journal:
        for description, function in [("plus", lambda x: x + 1), ("minus", lambda x: x - 1)]:
            list(map_ordered(function, range(12), Runtime(), description, 0, journal=journal, result=int))
        plus = journal.entries("plus", int)
        assert list(plus) == list(plus) == list(range(1, 13))
        assert list(journal.entries("minus", int)) == list(range(-1, 11))
