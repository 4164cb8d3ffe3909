"""Every task gives the same bytes on one thread, on two, and on Dask with its stores on S3."""

import numpy as np
import pytest

from tests.forecasters import MODELS, Y, backtest_lines, write
from tests.storage.builders import run_stages, snapshot
from tests.support import SAMPLES, save_job, save_models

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


def test_rounds_of_forecasts(tmp_path, s3, cluster):
    write(tmp_path / "oof/cv.csv", backtest_lines(rows=range(120)))
    write(tmp_path / "test/future.csv", backtest_lines(rows=range(132, 144), labels=None))
    assert_same_bytes(tmp_path, tmp_path, s3, cluster, oof=[])


@pytest.mark.parametrize(
    ("labels", "options"),
    [(Y, ["--quantiles", "0.05,0.25,0.5,0.75,0.95"]), (Y[:, None] + 15 * np.arange(-2, 3), [])],
)
def test_arrays_of_quantiles_and_of_several_targets(tmp_path, s3, cluster, labels, options):
    for side in ("oof", "test"):
        save_models(tmp_path / side, MODELS)
    np.save(tmp_path / "labels.npy", labels)
    assert_same_bytes(tmp_path, tmp_path, s3, cluster, oof=["--labels", "labels.npy", *options])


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
