"""Regression on one target."""

from corestack_cli.tasks.rows.ensembler import RowEnsembler
from corestack_cli.tasks.rows.layout import ValueLayout
from corestack_cli.tasks.survey import REGRESSION_SURVEYOR
from corestack_cli.tasks.task import Task, on_demand

REGRESSION = Task(
    name="regression",
    metrics=("rmse", "mae", "rmsle"),
    surveyor=REGRESSION_SURVEYOR,
    ensembler=RowEnsembler(ValueLayout()),
    reader=on_demand("inputs.tabular.reader:READER"),
    writers=on_demand("writers.tabular:WRITERS"),
    lacks=("write", "class_counts", "ood"),
)
