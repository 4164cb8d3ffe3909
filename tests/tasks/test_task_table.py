"""What the table of tasks promises to whoever adds an option, an output or a target."""

from dataclasses import dataclass, fields
from typing import get_args

import pytest

import corestack_cli as cs
from corestack_cli.core.settings.oof import TaskName
from corestack_cli.core.settings.predict import PredictSettings
from corestack_cli.core.settings.report import ReportSettings
from corestack_cli.stages.refusals import refuse_lacking
from corestack_cli.tasks import task_named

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
    listed = {name for task in TASKS for name in task.options}
    assert listed == {field.name for kind in (PredictSettings, ReportSettings) for field in fields(kind)}
