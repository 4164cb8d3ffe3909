"""What the report measures of a segmentation. Counts are pooled over all the labelled pixels."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.report import BEST_SINGLE, BLEND, MEAN, FurtherTable, Measure
from corestack_cli.methods.metrics.confusion import f1_by_class, iou_by_class
from corestack_cli.reporting.evaluator import BaselineData
from corestack_cli.reporting.rows.accumulators import Accumulator, Confidence, Confusions
from corestack_cli.reporting.rows.evaluator import RowEvaluator
from corestack_cli.reporting.rows.scoring import Scoring, confusions, means

_FROM_CONFUSION = ("miou", "dice", "accuracy")


@dataclass(frozen=True)
class PixelScoring(Scoring):
    item_name: ClassVar[str] = "images"
    error_metric: ClassVar[str] = "miou"

    @property
    def measures(self) -> Mapping[str, Measure]:
        every = super().measures
        first = {name: every[name] for name in ("log_loss", *_FROM_CONFUSION, "ece")}
        return {**first, **every, "accuracy": replace(every["accuracy"], label="pixel accuracy")}

    def accumulators(self, n_classes: int, metric: str, tiers: Ints | None) -> Mapping[str, Accumulator]:
        return means("log_loss", metric) | {
            "confidence": Confidence(),
            "confusion": confusions(n_classes, *_FROM_CONFUSION, metric),
        }

    def rankings(self, n_classes: int, metric: str) -> tuple[str, ...]:
        return ()

    def tables(
        self,
        data: BaselineData,
        accumulators: Mapping[str, Accumulator],
        totals: Mapping[str, Mapping[str, Floats]],
        labels: Mapping[str, str],
    ) -> Mapping[str, FurtherTable]:
        accumulator = accumulators["confusion"]
        assert isinstance(accumulator, Confusions)
        counts = {
            method: accumulator.confusion(totals["confusion"][method])
            for method in (BLEND, BEST_SINGLE, MEAN)
        }
        columns = {method: iou_by_class(of) for method, of in counts.items()}
        columns["dice"] = f1_by_class(counts[BLEND])
        columns["share"] = counts[BLEND].actual / counts[BLEND].actual.sum()
        rows: dict[str, dict[str, float | int | None]] = {
            name: {
                key: None if np.isnan(values[index]) else float(values[index])
                for key, values in columns.items()
            }
            for index, name in enumerate(data.pool.classes)
        }
        headings = {method: labels[method] for method in counts} | {
            "dice": "blend's Dice",
            "share": "share of pixels",
        }
        note = "A class that is neither in the masks nor predicted has no IoU, and is left out of mIoU."
        return {"class_iou": FurtherTable("IoU of each class", note, "class", headings, rows)}


EVALUATOR = RowEvaluator(PixelScoring())
