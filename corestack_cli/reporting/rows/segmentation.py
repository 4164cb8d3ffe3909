"""Scoring a segmentation. Counts are pooled over all the labelled pixels."""

from collections.abc import Mapping

from corestack_cli.core.report import BEST_SINGLE, BLEND, MEAN, FurtherTable, defined
from corestack_cli.methods.metrics.accumulators import Counts
from corestack_cli.methods.metrics.confusion import f1_by_class, iou_by_class, shares
from corestack_cli.methods.metrics.metric import Pixels
from corestack_cli.reporting.evaluator import BaselineData
from corestack_cli.reporting.rows.baselines import LABELS
from corestack_cli.reporting.rows.scoring import Scoring, Totals


class PixelScoring(Scoring):
    target = Pixels
    item_name = "images"
    error_metric = "miou"

    def tables(self, data: BaselineData, totals: Totals) -> Mapping[str, FurtherTable]:
        summed = next(sums for sums in totals if type(sums) is Counts)
        counts = {method: summed.confusion(totals[summed][method]) for method in (BLEND, BEST_SINGLE, MEAN)}
        columns = {method: iou_by_class(of) for method, of in counts.items()}
        columns |= {"dice": f1_by_class(counts[BLEND]), "share": shares(counts[BLEND].actual)}
        rows = {
            name: {key: defined(values[index]) for key, values in columns.items()}
            for index, name in enumerate(data.pool.classes)
        }
        headings = {method: LABELS[method] for method in counts}
        headings |= {"dice": "blend's Dice", "share": "share of pixels"}
        note = "A class that is neither in the masks nor predicted has no IoU, and is left out of mIoU."
        return {"class_iou": FurtherTable("IoU of each class", note, "class", headings, rows)}
