"""Scoring a multilabel blend, cell by cell."""

from collections.abc import Mapping

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Floats
from corestack_cli.core.report import BEST_SINGLE, BLEND, MEAN, FurtherTable
from corestack_cli.core.targets import Multilabel
from corestack_cli.methods.metrics import rows
from corestack_cli.methods.metrics.accumulators import LabelCounts, LabelledOutput
from corestack_cli.methods.metrics.confusion import f1_by_class
from corestack_cli.reporting.evaluator import BaselineData
from corestack_cli.reporting.rows.baselines import LABELS
from corestack_cli.reporting.rows.scoring import Scoring, Totals

_MOST_LISTED_LABELS = 50


class LabelScoring(Scoring):
    target = Multilabel

    def accumulated(self, output: LabelledOutput) -> LabelledOutput:
        return output.cells()

    def ranked(self, values: Floats, labels: Array) -> tuple[Floats, Bools]:
        return values, labels == 1

    def loss(self, values: Floats, labels: Array) -> Floats:
        return rows.cell_log_loss(values, labels)

    def tables(self, data: BaselineData, totals: Totals) -> Mapping[str, FurtherTable]:
        names, summed = data.pool.classes, next(sums for sums in totals if isinstance(sums, LabelCounts))
        counts = {method: summed.confusion(totals[summed][method]) for method in (BLEND, BEST_SINGLE, MEAN)}
        absent, present = counts[BLEND].actual.reshape(-1, 2).T
        prevalence = present / (absent + present)
        f1 = {method: f1_by_class(of)[1::2] for method, of in counts.items()}
        listed = np.sort(np.argsort(-prevalence, kind="stable")[:_MOST_LISTED_LABELS]).tolist()
        by_label: dict[str, dict[str, float | int | None]] = {
            names[label]: {"prevalence": float(prevalence[label])}
            | {method: float(scores[label]) if prevalence[label] else None for method, scores in f1.items()}
            for label in listed
        }
        note = "A label that no row has is left out of the macro means."
        if len(listed) < len(names):
            note += f" These are the {len(listed)} commonest of {len(names):,} labels."
        columns = {"prevalence": "share of rows"} | {method: LABELS[method] for method in f1}
        return {"by_label": FurtherTable("F1 for each label", note, "label", columns, by_label)}
