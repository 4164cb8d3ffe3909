"""What is measured of a row task's methods. A new task overrides what differs."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Floats, Ints
from corestack_cli.core.report import FurtherTable, Measure
from corestack_cli.methods.metrics import METRICS, ConfusionMetric, RowMetric, rows
from corestack_cli.reporting.evaluator import BaselineData
from corestack_cli.reporting.rows.accumulators import Accumulator, Accuracy, Confidence, Confusions, Mean

TIERS = ("head", "mid", "tail")

_OF_VALUES = ("rmse", "mae", "rmsle")
_HEAD_ABOVE, _TAIL_BELOW = 100, 20
"""Training rows of a class, as in the paper's Table 4."""
_MOST_CONFUSED_CLASSES = 200
"""With more classes, metrics of the confusion matrix are measured only when the blend was fitted for one."""


@dataclass(frozen=True)
class Scoring:
    """One class out of C for each row."""

    item_name: ClassVar[str] = "rows"
    error_metric: ClassVar[str] = "accuracy"

    @property
    def measures(self) -> Mapping[str, Measure]:
        """In the order to show them."""
        return _measures(name for name in METRICS if name not in _OF_VALUES)

    def accumulators(self, n_classes: int, metric: str, tiers: Ints | None) -> Mapping[str, Accumulator]:
        """By any key. Among their statistics must be `metric`, unless it is one of `rankings`."""
        accumulators: dict[str, Accumulator] = {
            **means("log_loss", "brier", *(["top5_accuracy"] if n_classes > 5 else [])),
            "accuracy": Accuracy(np.zeros(n_classes, np.intp))
            if tiers is None
            else Accuracy(tiers, len(TIERS)),
            "confidence": Confidence(),
        }
        usual = ["balanced_accuracy", "f1", "mcc"] if n_classes <= _MOST_CONFUSED_CLASSES else []
        confused = confusions(n_classes, *(name for name in [*usual, metric] if name != "accuracy"))
        return accumulators | ({"confusion": confused} if confused.metrics else {})

    def rankings(self, n_classes: int, metric: str) -> tuple[str, ...]:
        """Those of `roc_auc` and `average_precision` to measure."""
        both = n_classes == 2 or metric == "average_precision"
        return ("roc_auc", "average_precision") if both else ("roc_auc",)

    def ranked(self, values: Floats, labels: Array) -> tuple[Floats, Bools]:
        """The `(n, c)` columns to rank the rows by, and where they are positive."""
        first = 1 if values.shape[1] == 2 else 0
        return values[:, first:], labels[:, None] == np.arange(first, values.shape[1])

    def loss(self, values: Floats, labels: Array) -> Floats:
        """`(n,)`, for the report's store."""
        return rows.log_loss(values, labels)

    def tiers(self, data: BaselineData) -> Ints | None:
        """Each class's place in `TIERS`: by its training rows if given, else by thirds of the pool's."""
        if data.class_counts is not None:
            return np.asarray((data.class_counts <= _HEAD_ABOVE) * 1 + (data.class_counts < _TAIL_BELOW))
        pool = data.pool
        if pool.task != "multiclass" or pool.labels is None:
            return None
        labels = (pool.labels[span] for span in pool.spans())
        frequencies = np.sum([np.bincount(of[of >= 0], minlength=len(pool.classes)) for of in labels], axis=0)
        rank = np.argsort(np.argsort(-frequencies, kind="stable"))
        return np.asarray(rank * len(TIERS) // len(rank))

    def tables(
        self,
        data: BaselineData,
        accumulators: Mapping[str, Accumulator],
        totals: Mapping[str, Mapping[str, Floats]],
        labels: Mapping[str, str],
    ) -> Mapping[str, FurtherTable]:
        """From the `(width,)` totals, by accumulator and then by method. `labels` name the methods."""
        accuracy = accumulators.get("accuracy")
        if not isinstance(accuracy, Accuracy) or accuracy.n_tiers == 1:
            return {}
        given = data.class_counts is not None
        rule = (
            f"Head classes have over {_HEAD_ABOVE} training rows, and tail classes under {_TAIL_BELOW}."
            if given
            else "The classes are cut into thirds by how many out-of-fold rows they have."
        )
        sizes = np.bincount(accuracy.tier_of_class, minlength=len(TIERS))
        columns = {tier: f"{tier} ({size:,})" for tier, size in zip(TIERS, sizes, strict=True)}
        scores = {
            method: dict(zip(TIERS, accuracy.by_tier(total), strict=True))
            for method, total in totals["accuracy"].items()
        }
        note = f"{rule} The number of classes is in brackets."
        return {
            "long_tail": FurtherTable(
                "Head, mid and tail accuracy", note, "method", columns, scores, labels, given
            )
        }


@dataclass(frozen=True)
class ValueScoring(Scoring):
    """One real value for each row."""

    error_metric: ClassVar[str] = "rmse"

    @property
    def measures(self) -> Mapping[str, Measure]:
        return _measures(_OF_VALUES)

    def accumulators(self, n_classes: int, metric: str, tiers: Ints | None) -> Mapping[str, Accumulator]:
        return means("rmse", "mae", metric)

    def rankings(self, n_classes: int, metric: str) -> tuple[str, ...]:
        return ()

    def loss(self, values: Floats, labels: Array) -> Floats:
        return rows.squared_error(values, labels)


def _measures(names: Iterable[str]) -> dict[str, Measure]:
    return {name: Measure(METRICS[name].label, METRICS[name].higher_is_better) for name in names}


def means(*names: str) -> dict[str, Accumulator]:
    return {name: Mean(metric) for name in names if isinstance(metric := METRICS[name], RowMetric)}


def confusions(n_classes: int, *names: str) -> Confusions:
    scores = {name: of.from_confusion for name in names if isinstance(of := METRICS[name], ConfusionMetric)}
    return Confusions(n_classes, scores)
