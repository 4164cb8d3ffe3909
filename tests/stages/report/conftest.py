from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pytest

from tests.stages.report.jobs import OOF, ROWS, TEST, make_blend, make_pool
from tests.support import run_corestack, simulate


@dataclass(frozen=True)
class Job:
    blend: str
    pool: str
    test: str
    predictions: dict
    labels: np.ndarray

    def of(self, rows):
        """The `(K, n, ...)` predictions and the labels."""
        return np.array([values[rows] for values in self.predictions.values()]), self.labels[rows]

    @cached_property
    def report(self):
        """The JSON of its report with no options, which many tests read and none changes."""
        return run_corestack(
            "report", self.blend, "-o", self.blend.replace(".blend.", ".plain."), "--json"
        ).json

    @property
    def report_store(self):
        return self.report["output"]

    @property
    def report_manifest(self):
        return self.report_store.removesuffix(".zarr") + ".yaml"


@pytest.fixture(scope="package")
def job_for(tmp_path_factory):
    """A blend of each task with a test pool, made once. Tests must send their reports elsewhere with -o."""
    jobs = {}

    def job_for(task):
        if task not in jobs:
            folder = tmp_path_factory.mktemp(task)
            predictions, labels = simulate(task, models=3, rows=ROWS + 200, classes=6)
            pool = make_pool(folder / "preds.zarr", predictions, labels, OOF)
            test = make_pool(folder / "test.zarr", predictions, labels, TEST)
            jobs[task] = Job(make_blend(pool), pool, test, predictions, labels)
        return jobs[task]

    return job_for


@pytest.fixture
def report(corestack):
    def report(blend, *options, status=0):
        return corestack("report", blend, "-o", "out.report.zarr", *options, status=status)

    return report
