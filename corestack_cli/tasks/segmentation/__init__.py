"""Segmentation: classification with a pixel for a row and an image for an item."""

from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.folds import independent_weights
from corestack_cli.methods.metrics.confusion import sum_by
from corestack_cli.tasks.rows.ensembler import RowEnsembler
from corestack_cli.tasks.rows.layout import Layout
from corestack_cli.tasks.survey import CLASS_SURVEYOR
from corestack_cli.tasks.task import Task, on_demand

ROWS_AN_IMAGE = 100
"""How many independent rows the pixels of one image are worth, however many they are."""


@dataclass(frozen=True)
class PixelLayout(Layout):
    def fitting_weights(self, weights: Floats, items: Ints) -> Floats:
        images = independent_weights(sum_by(items, weights, 0)).sum()
        pixels = independent_weights(weights)
        return np.asarray(pixels * min(ROWS_AN_IMAGE * images / pixels.sum(), 1))


SEGMENTATION = Task(
    name="segmentation",
    metrics=("log_loss", "brier", "miou", "dice", "accuracy", "balanced_accuracy"),
    surveyor=CLASS_SURVEYOR,
    ensembler=RowEnsembler(PixelLayout()),
    reader=on_demand("inputs.maps.reader:READER"),
    writers=on_demand("writers.maps:WRITERS"),
    lacks=("template", "raw_text", "class_counts"),
)
