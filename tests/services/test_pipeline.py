"""Every task gives the same bytes on one thread, on two, and on Dask with its stores on S3."""

import pytest

from tests.storage.builders import run_stages, snapshot
from tests.support import SAMPLES, save_job

pytestmark = pytest.mark.services


def assert_same_bytes(job, folder, s3, cluster, **options):
    run_stages(job, folder / "one", "--jobs", 1, **options)
    run_stages(job, folder / "two", "--jobs", 2, **options)
    run_stages(job, s3, "--scheduler", cluster.address, **options)
    one = snapshot(folder / "one")
    for other in (snapshot(folder / "two"), snapshot(s3)):
        assert [name for name in one.keys() | other.keys() if one.get(name) != other.get(name)] == []


def test_a_pool_of_several_blocks(tmp_path, s3, cluster):
    save_job(tmp_path, models=3, rows=1300, test_rows=1100, classes=2000)
    assert_same_bytes(
        tmp_path,
        tmp_path,
        s3,
        cluster,
        oof=["--labels", "labels.npy", "--compress"],
        exported=["blended.npy"],
    )


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression", "multilabel"])
def test_tables(tmp_path, s3, cluster, task):
    assert_same_bytes(SAMPLES / task, tmp_path, s3, cluster, oof=["--labels", "train.csv"])


def test_segmentation(tmp_path, s3, cluster):
    oof = ["--labels", "masks", "--ignore-label", "255"]
    assert_same_bytes(
        SAMPLES / "segmentation", tmp_path, s3, cluster, oof=oof, exported=["masks", "maps.npz"]
    )


def test_detection(tmp_path, s3, cluster):
    oof = ["--labels", "train.json"]
    assert_same_bytes(SAMPLES / "detection", tmp_path, s3, cluster, oof=oof, exported=["boxes.json"])


def test_run_writes_a_folder_on_s3(corestack, s3):
    job = SAMPLES / "regression"
    for out in ("out", s3):
        corestack("run", job / "oof", "--labels", job / "train.csv", "--test", job / "test", "-o", out)
    assert snapshot(s3) == snapshot("out")
