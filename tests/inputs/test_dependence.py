"""Finding groups and time order, where the simulation says that they are."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pytest

from benchmarks.dependence import CASES, days, found_in
from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import Pool
from corestack_cli.core.settings.oof import as_given
from corestack_cli.formats.cells import ArrayCells
from corestack_cli.inputs.dependence import find_dependence
from corestack_cli.inputs.load.facts import groups_of, with_time_order
from corestack_cli.inputs.times import times_of
from tests.memory_pool import InMemory

N = 1200
PATIENT = np.arange(N) // 20


def pool_of(labels, predicted, task="regression", **more):
    predicted = predicted.reshape(len(labels), -1)
    classes = tuple(map(str, range(predicted.shape[1])))
    return Pool(task, ("m",), classes, len(labels), InMemory([predicted]), labels, **more)


def find(pool, groups=True, time=True, **columns):
    readers = {name: lambda cells=cells: ArrayCells.of(cells) for name, cells in columns.items()}
    return find_dependence(pool, readers, groups=groups, time=time)


def with_errors(shared, **more):
    signal, noise = np.random.default_rng(1).normal(size=(2, len(shared)))
    return pool_of(signal + shared + noise, signal, **more)


def by_patient(**more):
    return with_errors(np.random.default_rng(0).normal(size=60)[PATIENT], **more)


@pytest.mark.parametrize("task", ["regression", "binary"])
@pytest.mark.parametrize("case", [case for case in CASES if "strong" not in case])
def test_structure_is_found_where_it_is_and_nowhere_else(case, task):
    (make, truth), rng = CASES[case], np.random.default_rng(0)
    found = found_in(make(rng, 1500), task, rng)
    assert (found.group, found.time) == (truth.group, truth.time)


def test_names_choose_only_among_equals():
    decoy = np.random.default_rng(2).permutation(PATIENT)
    assert find(by_patient(), patient_id=decoy, x7=PATIENT).group == "x7"
    assert find(by_patient(), height=PATIENT * 0.7, patient_id=PATIENT).group == "patient_id"
    assert find(by_patient(), groups=False, patient_id=PATIENT).group is None


@pytest.mark.parametrize("task", ["multiclass", "multilabel"])
def test_patients_numbered_class_by_class_are_groups_and_the_class_names_are_not(task):
    rng = np.random.default_rng(0)
    patient = np.arange(N) // 5
    classes = patient // 12
    scores = np.exp(np.eye(20)[classes] + rng.normal(size=(240, 20))[patient])
    labels = classes if task == "multiclass" else np.eye(20, dtype=np.uint8)[classes]
    pool = pool_of(labels, scores / scores.sum(axis=1, keepdims=True), task)
    names = np.char.add("class ", classes.astype(str))
    assert find(pool, name=names).group is None
    assert find(pool, name=names, patient=patient).group == "patient"


def test_a_huge_pool_is_judged_on_a_part_of_its_rows():
    rng = np.random.default_rng(0)
    user = rng.permutation(400_000) // 3
    assert find(with_errors(rng.normal(size=len(user))[user]), user=user).group == "user"


def test_folds_that_split_the_groups_are_named():
    assert "split" in find(by_patient(folds=np.arange(N) % 5), patient=PATIENT).reasons["group"]
    assert "split" not in find(by_patient(folds=PATIENT % 5), patient=PATIENT).reasons["group"]


def test_an_empty_cell_joins_no_group():
    assert groups_of(ArrayCells.of(np.array(["a", "", "a", ""]))).tolist() == [0, 1, 0, 2]


def test_a_backtest_follows_its_cutoffs_and_its_series_are_no_groups():
    step = np.arange(N) % 20
    series = {"unique_id": PATIENT, "ds": days(step + 1)}
    found = find(by_patient(), **series, cutoff=days(step // 5 * 5))
    assert (found.group, found.time) == (None, "cutoff")
    assert find(by_patient(), **series, cutoff=days(step * 0)).time == "ds"
    overlapping = {"ds": step // 5 + step % 5 + 1, "cutoff": step // 5}
    assert find(by_patient(), **overlapping).time == "ds"
    assert find(by_patient(), time=False, **series, cutoff=days(step // 5 * 5)).time is None
    assert find(by_patient(), origin=step % 3 + 1, date=days(step)).time is None


def test_given_folds_stay_only_if_they_follow_time():
    times = np.random.default_rng(0).permutation(N)
    assert (with_time_order(by_patient(folds=times // 400), times).folds == times // 400).all()
    pool = with_time_order(replace(by_patient(), folds=times % 3), times)
    assert pool.time_ordered
    assert all(times[pool.folds == k].max() < times[pool.folds == k + 1].min() for k in range(4))


def test_given_groups_that_outlast_time_keep_it_from_being_found_or_given():
    step, pool = np.arange(N) % 20, by_patient(groups=PATIENT)
    assert find(pool, groups=False, cutoff=days(step // 5)).time is None
    with pytest.raises(InputError, match="no cut in time"):
        with_time_order(pool, step)


@pytest.mark.parametrize(
    "form",
    ["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S+02:00", "%d.%m.%Y %H:%M", "%m/%d/%y %I:%M %p", "%b %d, %Y", "%Y%m%d"],
)
def test_dates_sort_however_they_are_written(form):
    steps = np.random.default_rng(0).permutation(50)
    texts = [(datetime(1999, 12, 1) + timedelta(hours=101 * int(step))).strftime(form) for step in steps]
    assert np.argsort(times_of(ArrayCells.of(np.array(texts)), "day")).tolist() == np.argsort(steps).tolist()


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["01/02/2024", "02/01/2024"], "the day or the month"),
        (["2024-01-31", "soon"], "'soon'"),
        (["2024-01-31", ""], "row 2"),
    ],
)
def test_what_gives_no_order_is_refused(texts, cause):
    with pytest.raises(InputError, match=cause):
        times_of(ArrayCells.of(np.array(texts)), "day")


def test_the_first_release_never_turned_time_order_off():
    assert as_given({"time_ordered": False})["time_ordered"] is None
    assert as_given({"time_ordered": True})["time_ordered"] is True
    assert as_given({"time_ordered": False, "time_col": None})["time_ordered"] is False
