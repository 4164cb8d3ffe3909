"""What the table of tasks promises to whoever adds an option, an output or a target."""

from dataclasses import dataclass, fields
from typing import get_args

import numpy as np
import pyarrow.parquet as pq
import pytest

import corestack_cli as cs
from corestack_cli.core.settings.oof import TaskName
from corestack_cli.core.settings.predict import PredictSettings
from corestack_cli.core.settings.report import ReportSettings
from corestack_cli.core.targets import Values
from corestack_cli.stages.refusals import refuse_lacking
from corestack_cli.tasks import task_named
from corestack_cli.tasks.rows import extra_outputs
from tests.support import save_job

TASKS = list(map(task_named, get_args(TaskName)))


def test_an_option_that_no_task_lists_is_refused():
    @dataclass(frozen=True)
    class Later(PredictSettings):
        later: int | None = None

    for task in TASKS:
        refuse_lacking(task, Later(seed=1))
        with pytest.raises(cs.InputError, match=f"--later does not apply to {task.name}"):
            refuse_lacking(task, Later(later=3))


def test_the_options_that_tasks_list_are_those_that_exist():
    listed = {name for task in TASKS for name in (*task.options, *task.extra_outputs)}
    assert listed == {field.name for kind in (PredictSettings, ReportSettings) for field in fields(kind)}


class Ceiling(extra_outputs.ExtraOutput):
    """The prediction plus the largest held-out residual."""

    targets = (Values,)

    @staticmethod
    def fit(cross_fitted, labels):
        return {"residual": (labels.labels[:, None] - cross_fitted).max(axis=0)}

    @property
    def dtypes(self):
        return {"ceiling": np.float64}

    def columns(self, block, predicted):
        return {"ceiling": predicted.values[:, 0] + self.fitted["residual"]}


def test_what_an_extra_output_fits_is_stored_and_reaches_its_column(corestack, monkeypatch):
    monkeypatch.setitem(extra_outputs._BY_OPTION, "uncertainty", Ceiling)
    save_job(task="regression", rows=80, test_rows=10, models=2)
    blend = cs.blend(cs.fit(cs.oof("oof", labels="labels.npy")))
    cs.predict(blend, output="held_out.npy", oof=True)
    cs.predict(blend, "test", "new.parquet", uncertainty=True)
    new, largest = pq.read_table("new.parquet"), (np.load("labels.npy") - np.load("held_out.npy")).max()
    assert new.column_names == ["prediction", "ceiling"]
    np.testing.assert_allclose(np.subtract(new["ceiling"], new["prediction"]), largest, rtol=1e-9)
