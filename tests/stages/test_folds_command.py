import csv
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from tests.support import read_manifest


def rows_of(path):
    with Path(path).open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def train():
    rng = np.random.default_rng(0)
    lines = [
        f"{row:04},p{rng.integers(60)},2024-{rng.integers(1, 13):02}-{rng.integers(1, 29):02},{label}"
        for row, label in enumerate(rng.choice(["no", "yes"], 600, p=[0.9, 0.1]))
    ]
    Path("train.csv").write_text("\n".join(["id,patient,day,target", *lines]))
    return rows_of("train.csv")


def dealt(corestack, train, *options):
    corestack("folds", "train.csv", *options)
    folds = rows_of("folds.csv")
    assert [row["id"] for row in folds] == [row["id"] for row in train]
    return [row | fold for row, fold in zip(train, folds, strict=True)]


def test_the_label_is_found_and_spread_evenly(corestack, train):
    positives = Counter(row["fold"] for row in dealt(corestack, train) if row["target"] == "yes")
    assert sorted(positives) == list("01234")
    assert np.ptp(list(positives.values())) <= 1


def test_groups_stay_whole_and_labels_nearly_even(corestack, train):
    rows = dealt(corestack, train, "--group-col", "patient")
    assert len({(row["patient"], row["fold"]) for row in rows}) == len({row["patient"] for row in rows})
    assert np.ptp(list(Counter(row["fold"] for row in rows if row["target"] == "yes").values())) <= 2


def test_time_folds_follow_the_dates_and_oof_knows_it(corestack, train):
    rows = dealt(corestack, train, "--time-col", "day", "--n-folds", "3")
    days = [[row["day"] for row in rows if row["fold"] == fold] for fold in ("-1", "0", "1", "2")]
    assert all(max(days[span]) < min(days[span + 1]) for span in range(3))

    rng = np.random.default_rng(1)
    covered = [row for row in rows if row["fold"] != "-1"]
    for name in "ab":
        lines = [
            f"{row['id']},{0.5 * (row['target'] == 'yes') + 0.5 * rng.random() ** 2 + 1e-3}"
            for row in covered
        ]
        Path(f"oof_{name}.csv").write_text("\n".join(["id,pred", *lines]))
    corestack("oof", "oof_a.csv", "oof_b.csv", "--labels", "train.csv", "--folds", "folds.csv")
    oof = read_manifest("preds.yaml")["oof"]
    assert (oof["rows"], oof["folds"], oof["time_ordered"]) == (len(covered), 3, True)


def test_the_seed_alone_changes_the_deal(corestack, train):
    assert dealt(corestack, train) == dealt(corestack, train) != dealt(corestack, train, "--seed", "1")


def test_an_array_of_targets_gets_folds_of_like_means(corestack):
    targets = np.random.default_rng(0).normal(size=500)
    np.save("y.npy", targets)
    corestack("folds", "y.npy")
    folds = np.array([int(row["fold"]) for row in rows_of("folds.csv")])
    assert np.ptp([targets[folds == fold].mean() for fold in range(5)]) < 0.06


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--group-col", "ward"], "patient"),
        (["--time-col", "day", "--label-col", "patient"], "Leave one out"),
        (["--time-col", "patient"], "ISO dates"),
        (["--group-col", "target"], "only 2 folds"),
        (["--n-folds", "1"], "2 or more"),
        (["-o", "train.csv"], "input"),
    ],
)
def test_what_cannot_be_dealt_is_refused(corestack, train, options, cause):
    assert cause in corestack("folds", "train.csv", *options, status=2).err
    assert rows_of("train.csv") == train
    assert not Path("folds.csv").exists()


@pytest.mark.parametrize("options", [[], ["--group-col", "patient"]], ids=["stratified", "grouped"])
def test_shuffling_the_table_moves_no_row_to_another_fold(corestack, train, options):
    before = {row["id"]: row["fold"] for row in dealt(corestack, train, *options)}
    header, *lines = Path("train.csv").read_text().splitlines()
    Path("train.csv").write_text("\n".join([header, *np.random.default_rng(1).permutation(lines)]))
    assert {row["id"]: row["fold"] for row in dealt(corestack, rows_of("train.csv"), *options)} == before


def save_visits(labels, **columns):
    rows = zip(range(len(labels)), *columns.values(), labels, strict=True)
    lines = [["id", *columns, "target"], *rows]
    Path("visits.csv").write_text("\n".join(",".join(map(str, line)) for line in lines))


def test_groups_are_found_from_the_labels_unless_turned_off(corestack):
    rng = np.random.default_rng(0)
    patient = rng.permutation(600) // 6
    labels = rng.integers(2, size=100)[patient]
    save_visits(labels, sex=patient % 2, who=patient, outcome_text=np.array(["well", "ill"])[labels])
    assert "cluster by who" in corestack("folds", "visits.csv").err
    assert len(set(zip(patient, (row["fold"] for row in rows_of("folds.csv")), strict=True))) == 100
    assert (
        corestack("folds", "visits.csv", "--group-col", "none", "--json").json["folds"]["grouped_by"] is None
    )
    assert "--time-col" in corestack("folds", "visits.csv", "--time-ordered", status=2).err


def test_time_order_is_found_from_the_labels_unless_turned_off(corestack):
    step = np.random.default_rng(0).permutation(300)
    save_visits(np.sin(step / 5), when=np.datetime64("2024-01-01") + step)
    assert "follow when" in corestack("folds", "visits.csv").err
    assert [int(row["fold"]) for row in rows_of("folds.csv")] == (step // 50 - 1).tolist()
    assert corestack("folds", "visits.csv", "--no-time-ordered", "--json").json["folds"]["ordered_by"] is None
