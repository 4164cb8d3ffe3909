"""A stored blend as a function of its models' own outputs."""

import numpy as np

from corestack_cli.core.conversion import Scale
from corestack_cli.core.targets import Classes, Multilabel, Target
from corestack_cli.guards.record import GuardRecord
from corestack_cli.inputs.oof_plan import OofPlan
from corestack_cli.methods.forward.serving import ModelInput, ServedBlend
from corestack_cli.pipeline.steps import Step
from corestack_cli.tasks.task import Predictor


def served(step: Step, predictor: Predictor) -> ServedBlend:
    """For a task whose predictions fit in arrays."""
    assert predictor.equation is not None
    plan, record = OofPlan.of(step.sections.oof), GuardRecord.stored_in(step.sections.oof)
    inputs = tuple(_input(name, plan, record, step.target) for name in step.retained)
    return ServedBlend(inputs, predictor.equation, step.output)


def _input(name: str, plan: OofPlan, record: GuardRecord, target: Target) -> ModelInput:
    """Its columns mean what the reader of arrays would take them for."""
    source, classes, n_classes = plan.source(name), plan.classes, len(target.names)
    scale: Scale = (source.scale or "probabilities") if isinstance(target, Classes | Multilabel) else "values"
    gauge = record.repair_of(name, n_classes)
    repair = None if gauge.is_identity else gauge
    if scale == "hard labels":
        return ModelInput(name, scale, ((0,),), np.array(source.numbers or classes.numbering()), repair)
    widths = [len(source.classes) or n_classes, n_classes]
    if isinstance(target, Classes) and target.is_binary:
        widths = [2, 1] if len(source.classes) == 2 else [1, 2]
    columns = (
        classes.columns_of(name, width, source.classes if len(source.classes) == width else None)
        for width in dict.fromkeys(widths)
    )
    return ModelInput(name, scale, tuple(tuple(own.tolist()) for own in columns), repair=repair)
