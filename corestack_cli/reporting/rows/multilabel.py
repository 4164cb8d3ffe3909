"""What the report measures of a multilabel blend. Macro means are over the labels that some row has."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Floats, Ints
from corestack_cli.core.report import BEST_SINGLE, BLEND, MEAN, FurtherTable, Measure
from corestack_cli.methods.assessment.bootstrap import Statistic
from corestack_cli.methods.metrics import METRICS, RowMetric, rows
from corestack_cli.methods.metrics.confusion import macro, sum_by
from corestack_cli.methods.numerics.probabilities import two_columns
from corestack_cli.reporting.evaluator import BaselineData
from corestack_cli.reporting.rows.accumulators import Accumulator, Confidence, LabelledOutput, Mean
from corestack_cli.reporting.rows.evaluator import RowEvaluator
from corestack_cli.reporting.rows.scoring import Scoring

_F1_RESAMPLES = 1000
_MOST_LISTED_LABELS = 50
_LABELS = {"accuracy": "label accuracy", "f1": "macro F1", "roc_auc": "macro AUC", "average_precision": "mAP"}


def _brier(values: Floats, labels: Array) -> Floats:
    return np.asarray(np.square(values - labels, dtype=np.float64).mean(axis=1))


@dataclass(frozen=True)
class CellConfidence(Confidence):
    """Calibration over all the cells."""

    def sums(self, output: LabelledOutput) -> Floats:
        values, labels = two_columns(output.values.ravel().astype(np.float64)), output.labels.ravel()
        n_labels = output.values.shape[1]
        weights, units = np.repeat(output.weights, n_labels), np.repeat(output.units, n_labels)
        return super().sums(replace(output, values=values, labels=labels, weights=weights, units=units))


@dataclass(frozen=True)
class LabelCounts:
    """The rows that were rightly given each label, that have it, and that were given it; then all rows."""

    n_labels: int

    @property
    def width(self) -> int:
        return 3 * self.n_labels + 1

    def sums(self, output: LabelledOutput) -> Floats:
        assert output.decisions is not None
        actual, chosen = output.labels == 1, output.decisions == 1
        bins = (output.units[:, None] * self.n_labels + np.arange(self.n_labels)).ravel()
        size = output.n_units * self.n_labels
        counts = [
            sum_by(bins, (output.weights[:, None] * cells).ravel(), size).reshape(output.n_units, -1)
            for cells in (actual & chosen, actual, chosen)
        ]
        return np.hstack([*counts, output.total()])

    def statistics(self, sums: Floats) -> Mapping[str, Statistic]:
        return {
            "f1": Statistic.of_sums(sums, lambda totals: macro(self.f1_by_label(totals)), _F1_RESAMPLES),
            "accuracy": Statistic.of_sums(sums, self._accuracy, _F1_RESAMPLES),
        }

    def f1_by_label(self, totals: Floats) -> Floats:
        hits, actual, chosen = np.split(totals[..., :-1], 3, axis=-1)
        return np.asarray(2 * hits / np.where(actual > 0, actual + chosen, np.nan))

    def prevalence(self, totals: Floats) -> Floats:
        return np.asarray(totals[self.n_labels : 2 * self.n_labels] / totals[-1])

    def _accuracy(self, totals: Floats) -> Floats:
        hits, actual, chosen = np.split(totals[..., :-1], 3, axis=-1)
        counted = np.where(totals[..., -1] > 0, totals[..., -1], np.nan)
        return np.asarray(1 - (actual + chosen - 2 * hits).mean(axis=-1) / counted)


@dataclass(frozen=True)
class LabelScoring(Scoring):
    @property
    def measures(self) -> Mapping[str, Measure]:
        return {
            name: Measure(_LABELS.get(name, METRICS[name].label), METRICS[name].higher_is_better)
            for name in ("log_loss", "roc_auc", "average_precision", "f1", "brier", "accuracy", "ece")
        }

    def accumulators(self, n_classes: int, metric: str, tiers: Ints | None) -> Mapping[str, Accumulator]:
        return {
            "log_loss": Mean(RowMetric("log_loss", "log loss", False, rows.cell_log_loss)),
            "brier": Mean(RowMetric("brier", "Brier score", False, _brier)),
            "counts": LabelCounts(n_classes),
            "confidence": CellConfidence(),
        }

    def rankings(self, n_classes: int, metric: str) -> tuple[str, ...]:
        return ("roc_auc", "average_precision")

    def ranked(self, values: Floats, labels: Array) -> tuple[Floats, Bools]:
        return values, labels == 1

    def loss(self, values: Floats, labels: Array) -> Floats:
        return rows.cell_log_loss(values, labels)

    def tables(
        self,
        data: BaselineData,
        accumulators: Mapping[str, Accumulator],
        totals: Mapping[str, Mapping[str, Floats]],
        labels: Mapping[str, str],
    ) -> Mapping[str, FurtherTable]:
        names = data.pool.classes
        counts = LabelCounts(len(names))
        prevalence = counts.prevalence(totals["counts"][BLEND])
        f1 = {method: counts.f1_by_label(totals["counts"][method]) for method in (BLEND, BEST_SINGLE, MEAN)}
        listed = np.sort(np.argsort(-prevalence, kind="stable")[:_MOST_LISTED_LABELS]).tolist()
        by_label: dict[str, dict[str, float | int | None]] = {
            names[label]: {"prevalence": float(prevalence[label])}
            | {method: float(scores[label]) if prevalence[label] else None for method, scores in f1.items()}
            for label in listed
        }
        note = "A label that no row has is left out of the macro means."
        if len(listed) < len(names):
            note += f" These are the {len(listed)} commonest of {len(names):,} labels."
        columns = {"prevalence": "share of rows"} | {method: labels[method] for method in f1}
        return {"by_label": FurtherTable("F1 for each label", note, "label", columns, by_label)}


EVALUATOR = RowEvaluator(LabelScoring())
