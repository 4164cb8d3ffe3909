"""All that differs between classification, regression, segmentation and detection."""

from importlib import import_module

from corestack_cli.tasks.task import Task, on_demand

_MODULES = {
    "binary": "classification",
    "multiclass": "classification",
    "regression": "regression",
    "multilabel": "multilabel",
    "segmentation": "segmentation",
    "detection": "detection",
}

READERS = tuple(on_demand(f"inputs.{package}.reader:READER") for package in ("coco", "maps", "tabular"))
"""Without `--task`, the first that recognises the files reads them."""


def task_named(name: str) -> Task:
    """The task that its module defines under `name` in capitals."""
    task: Task = getattr(import_module(f"{__name__}.{_MODULES[name]}"), name.upper())
    return task
