"""The table of tasks: all that differs between them. No other code compares a task's name."""

from corestack_cli.core.targets import Classes, Multilabel, Target, Values
from corestack_cli.methods.detection.matching import AP_METRICS
from corestack_cli.methods.metrics import fittable_names
from corestack_cli.methods.metrics.metric import Pixels
from corestack_cli.methods.metrics.rows import cell_log_loss, log_loss, squared_error
from corestack_cli.methods.quantiles.scores import PINBALL
from corestack_cli.tasks.detection.model_scores import DetectorScorer
from corestack_cli.tasks.model_scorer import ModelScorer
from corestack_cli.tasks.quantiles.model_scores import QuantileScorer
from corestack_cli.tasks.rows.ensembler import RowEnsembler
from corestack_cli.tasks.task import Task, on_demand

READERS = tuple(
    on_demand(f"inputs.{package}.reader:READER") for package in ("coco", "maps", "forecasts", "tabular")
)
"""Without `--task`, the first that recognises the files reads them."""

_ALWAYS = ("seed", "trust", "test", "nested", "tau_sweep", "pool", "html", "markdown", "against", "require")
_FOR_ROWS = (*_ALWAYS, "on_shift", "reference", "align", "ablation", "write", "uncertainty")
_FOR_CLASSES = ("ood", "class_counts", "coverage", "prior")
_CLASS_SCORER = ModelScorer("log_loss", log_loss)


def _tabular(name: str, target: type[Target], scorer: ModelScorer, *options: str) -> Task:
    return Task(
        name=name,
        metrics=fittable_names(target),
        options=(*_FOR_ROWS, "template", "raw_text", "fill_missing", *options),
        scorer=scorer,
        load_ensembler=RowEnsembler,
        reader=on_demand("inputs.tabular.reader:READER"),
        writers=on_demand("writers.tabular:WRITERS"),
        old_pool_guard=on_demand("inputs.old_pools:guard_rows"),
        array_reader=on_demand("inputs.tabular.from_arrays:READER"),
        has_cascades=target is Classes,
    )


_TASKS = (
    _tabular("binary", Classes, _CLASS_SCORER, *_FOR_CLASSES),
    _tabular("multiclass", Classes, _CLASS_SCORER, *_FOR_CLASSES, "top"),
    _tabular("multilabel", Multilabel, ModelScorer("log_loss", cell_log_loss), "top", "ood", "prior"),
    _tabular("regression", Values, ModelScorer("rmse", squared_error, probabilities=False), "coverage"),
    Task(
        name="quantile",
        metrics=(PINBALL,),
        options=(*(name for name in _ALWAYS if name != "tau_sweep"), "template", "raw_text"),
        scorer=QuantileScorer(),
        load_ensembler=on_demand("tasks.quantiles.ensembler:ENSEMBLER"),
        reader=on_demand("inputs.forecasts.reader:READER"),
        writers=on_demand("writers.tabular:WRITERS"),
        array_reader=on_demand("inputs.forecasts.from_arrays:READER"),
        recipes=("auto",),
    ),
    Task(
        name="segmentation",
        metrics=fittable_names(Pixels),
        options=(*_FOR_ROWS, "ood"),
        scorer=_CLASS_SCORER,
        load_ensembler=RowEnsembler,
        reader=on_demand("inputs.maps.reader:READER"),
        writers=on_demand("writers.maps:WRITERS"),
        old_pool_guard=on_demand("inputs.old_pools:guard_rows"),
    ),
    Task(
        name="detection",
        metrics=tuple(AP_METRICS),
        options=_ALWAYS,
        scorer=DetectorScorer(),
        load_ensembler=on_demand("tasks.detection.ensembler:ENSEMBLER"),
        reader=on_demand("inputs.coco.reader:READER"),
        writers=on_demand("writers.coco:WRITERS"),
        old_pool_guard=on_demand("inputs.coco.stored:guard_boxes"),
        recipes=("auto", "paper", "prototype"),
    ),
)


def task_named(name: str) -> Task:
    return {task.name: task for task in _TASKS}[name]
