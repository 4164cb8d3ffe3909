"""Object detection: COCO results in, fused COCO results out."""

from corestack_cli.methods.detection.matching import AP_METRICS
from corestack_cli.tasks.detection.ensembler import BoxEnsembler
from corestack_cli.tasks.detection.survey import BoxSurveyor
from corestack_cli.tasks.task import Task, on_demand

DETECTION = Task(
    name="detection",
    metrics=tuple(AP_METRICS),
    surveyor=BoxSurveyor(),
    ensembler=BoxEnsembler(),
    reader=on_demand("inputs.coco.reader:READER"),
    writers=on_demand("writers.coco:WRITERS"),
    lacks=(
        "template",
        "write",
        "uncertainty",
        "raw_text",
        "on_shift",
        "reference",
        "align",
        "ood",
        "class_counts",
        "ablation",
    ),
)
