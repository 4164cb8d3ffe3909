"""Binary and multiclass classification."""

from dataclasses import replace

from corestack_cli.tasks.rows.ensembler import RowEnsembler
from corestack_cli.tasks.rows.layout import Layout
from corestack_cli.tasks.survey import CLASS_SURVEYOR
from corestack_cli.tasks.task import Task, on_demand

MULTICLASS = Task(
    name="multiclass",
    metrics=(
        "log_loss",
        "brier",
        "accuracy",
        "balanced_accuracy",
        "f1",
        "mcc",
        "quadratic_kappa",
        "roc_auc",
        "average_precision",
    ),
    surveyor=CLASS_SURVEYOR,
    ensembler=RowEnsembler(Layout()),
    reader=on_demand("inputs.tabular.reader:READER"),
    writers=on_demand("writers.tabular:WRITERS"),
)
BINARY = replace(MULTICLASS, name="binary")
