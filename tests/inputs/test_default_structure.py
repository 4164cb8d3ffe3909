"""`oof` finds groups and time order in users' files unasked, and says so."""

from itertools import pairwise

import numpy as np
from scipy.signal import lfilter

from tests.inputs.forms import read, save_csv
from tests.support import simulate

ROWS = 600
MODELS, LABELS = simulate("regression", models=2, rows=ROWS)
SHOCKS = np.random.default_rng(7).normal(size=ROWS)
ORDER = np.random.default_rng(8).permutation(ROWS)


def days(steps):
    return (np.datetime64("2022-05-01") + steps).astype(str)


def said(corestack, *options):
    return " ".join(corestack("oof", "oof", *options, "--dry-run").out.split())


def check_folds_follow(pool, steps):
    assert pool.time_ordered
    spans = [steps[pool.folds == fold] for fold in np.unique(pool.folds)]
    assert len(spans) > 2
    assert all(earlier.max() < later.min() for earlier, later in pairwise(spans))


def test_groups_in_the_label_file(corestack):
    herd = ORDER // 15
    save_csv(
        "train.csv",
        {
            "id": np.arange(ROWS),
            "herd": herd,
            "pen": np.arange(ROWS) % 40,
            "target": LABELS + 2 * SHOCKS[herd],
        },
    )
    for name, values in MODELS.items():
        save_csv(f"oof/{name}.csv", {"id": np.arange(ROWS), "pred": values}, ORDER)
    groups = read(labels="train.csv").pool.groups
    assert np.array_equal(groups[:, None] == groups, herd[:, None] == herd)
    assert "groups column herd" in said(corestack, "--labels", "train.csv")
    assert read(labels="train.csv", group_col="none").pool.groups is None


def test_dates_whose_neighbours_share_their_errors(corestack):
    drift = lfilter([0.5], [1, -0.95], SHOCKS)
    save_csv("oof/all.csv", {"date": days(np.arange(ROWS)), "target": LABELS + drift, **MODELS}, ORDER)
    check_folds_follow(read().pool, ORDER)
    assert all(words in said(corestack) for words in ("in time order", "time column date"))
    assert not read(time_ordered=False).pool.time_ordered


def test_the_cutoffs_of_a_backtest(corestack):
    series, step = np.divmod(np.arange(ROWS), 30)
    columns = {
        "unique_id": np.char.add("shop", series.astype(str)),
        "ds": days(step + 1),
        "cutoff": days(step // 6 * 6),
    }
    save_csv("oof/backtest.csv", columns | MODELS | {"y": LABELS})
    pool = read().check(MODELS, LABELS).pool
    check_folds_follow(pool, step // 6)
    assert pool.groups is None
    assert "time column cutoff" in said(corestack)


def test_dates_and_groups_that_do_not_matter_are_left_alone():
    save_csv(
        "oof/all.csv", {"date": days(np.arange(ROWS)), "patient_id": ORDER // 15, "target": LABELS, **MODELS}
    )
    pool = read().check(MODELS, LABELS).pool
    assert (pool.groups, pool.time_ordered) == (None, False)
