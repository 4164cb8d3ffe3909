"""Turning probabilities into the hard labels that score best under a metric.

For calibrated probabilities, the best rule for a smooth function of the confusion matrix picks the class
with the largest expected gain under that function's gradient. So the rule has a
known form, and only a few totals are estimated. A search over cut points would fit the rows' noise.
"""

from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass, replace

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.metrics import confusion
from corestack_cli.methods.metrics.confusion import Confusion, sum_by
from corestack_cli.methods.table import Sample, Table

_ROUNDS = 8
_FEWEST_EXPECTED = 0.5
_PRIOR_ROWS = 50.0
"""A class with this many rows has its counts half from its labels and half from the probabilities."""


@dataclass(frozen=True)
class Thresholds:
    """Choose the class with the largest `scale_c · p_c + offset_c + slope_c · Σ_j j p_j`.

    Each array is `(C,)`; without them the likeliest class is chosen.
    """

    scale: Floats | None = None
    offset: Floats | None = None
    slope: Floats | None = None
    cuts: Floats | None = None
    """For multilabel alone: the same rule, as the probability above which each label is given."""

    @classmethod
    def fit(cls, predictions: Floats, sample: Sample, metric_name: str) -> "Thresholds":
        """From cross-fitted `(n, m)` probabilities. The counts are found by Frank-Wolfe steps."""
        rule_at = _RULES.get(metric_name)
        if rule_at is None or np.ptp(true_classes(sample)) == 0:
            return cls()
        if sample.table.is_multilabel:
            rule_at = _for_each_labels_f1
        rule, running = cls(), np.zeros(1)
        for done in range(_ROUNDS):
            counts = _smoothed_counts(rule.decide(predictions, sample.table.class_ids), predictions, sample)
            running = running + 2 / (done + 2) * (np.array(astuple(counts)) - running)
            rule = rule_at(Confusion(*running))
        assert rule.offset is not None
        return replace(rule, cuts=-rule.offset[1::2]) if sample.table.is_multilabel else rule

    def decide(self, probabilities: Floats, class_ids: Ints | None = None) -> Ints:
        """`(n, m)` to the `(n,)` position of each chosen candidate. `class_ids` are as in a `Table`."""
        if self.scale is None or self.offset is None:
            # The last candidate of a shortlist is a sum of classes, and cannot be chosen.
            named = (
                probabilities[:, :-1] if class_ids is not None and class_ids.shape[1] > 2 else probabilities
            )
            return np.asarray(named.argmax(axis=1))
        ids = np.arange(len(self.scale)) if class_ids is None else class_ids
        gains = probabilities * self.scale.take(ids, mode="clip") + self.offset.take(ids, mode="clip")
        is_named = ids < len(self.scale)
        if self.slope is not None:
            known = probabilities * is_named
            expected = (known * ids).sum(axis=1) / np.maximum(known.sum(axis=1), 1e-12)
            gains += expected[:, None] * self.slope.take(ids, mode="clip")
        return np.asarray(np.where(is_named, gains, -np.inf).argmax(axis=1))

    @property
    def cut(self) -> float | None:
        """With two classes, the probability above which the second is chosen."""
        if self.scale is None or self.offset is None or len(self.scale) != 2:
            return None
        tilt = 0 if self.slope is None else self.slope[1] - self.slope[0]
        return float((self.scale[0] + self.offset[0] - self.offset[1]) / (self.scale.sum() + tilt))


def _classes_at(positions: Ints, table: Table) -> Ints:
    """The class that each row's candidate at `positions` stands for."""
    return positions if table.class_ids is None else table.class_ids[np.arange(len(positions)), positions]


def true_classes(sample: Sample) -> Ints:
    return _classes_at(sample.labels, sample.table) if sample.classes is None else sample.classes


def observed_counts(decisions: Ints, sample: Sample) -> Confusion:
    """The counts of the classes, for `(n,)` chosen positions. A shortlist's tail is no class."""
    table = sample.table
    counts = Confusion.of(
        _classes_at(decisions, table), true_classes(sample), table.n_classes, sample.weights
    )
    return Confusion(*(total[: table.n_classes] for total in astuple(counts)))


def _smoothed_counts(decisions: Ints, predictions: Floats, sample: Sample) -> Confusion:
    """The observed counts, drawn for rare classes towards those that the probabilities lead one to expect."""
    table, n_classes = sample.table, sample.table.n_classes
    ids = np.arange(n_classes) if table.class_ids is None else table.class_ids
    ids = np.broadcast_to(ids, predictions.shape).ravel()
    mass = predictions * sample.weights[:, None]
    hits = sum_by(_classes_at(decisions, table), mass[np.arange(len(sample)), decisions], n_classes)
    actual = sum_by(ids, mass.ravel(), n_classes + 1)
    actual = actual[:-1] + actual[-1] / n_classes
    seen = observed_counts(decisions, sample)
    size = np.maximum(seen.actual, actual)
    trust = size / (size + _PRIOR_ROWS)
    return Confusion(
        hits + trust * (seen.hits - hits),
        actual + trust * (seen.actual - actual),
        seen.chosen,
        seen.squared_distance,
    )


def _for_balanced_accuracy(counts: Confusion) -> Thresholds:
    """`p_c` over the class's size."""
    return Thresholds(1 / np.maximum(counts.actual, 1), np.zeros_like(counts.actual))


def _for_f1(counts: Confusion) -> Thresholds:
    """`(p_c − F_c / 2) / (actual_c + chosen_c)`."""
    if len(counts.hits) == 2:
        return _for_each_labels_f1(counts)
    scale = 1 / np.maximum(counts.actual + counts.chosen, 1)
    return Thresholds(scale, -scale * np.nan_to_num(confusion.f1_by_class(counts)) / 2)


def _for_each_labels_f1(counts: Confusion) -> Thresholds:
    """Classes pair up as absent and present, and present is chosen above half of its own F1."""
    present = (np.arange(len(counts.hits)) % 2).astype(np.float64)
    # A label that is not expected even once has no F1 to go by.
    cuts = np.where(counts.actual >= _FEWEST_EXPECTED, confusion.f1_by_class(counts) / 2, 0.5)
    return Thresholds(present, -present * cuts)


def _for_miou(counts: Confusion) -> Thresholds:
    """`(p_c (1 + IoU_c) − IoU_c) / union_c`."""
    iou = np.nan_to_num(confusion.iou_by_class(counts))
    union = np.maximum(counts.actual + counts.chosen - counts.hits, 1)
    return Thresholds((1 + iou) / union, -iou / union)


def _for_mcc(counts: Confusion) -> Thresholds:
    """`p_c − a_c + q_c (accuracy − a·q) / (1 − q·q)`, for the actual shares `a` and the chosen shares `q`."""
    actual, chosen = counts.actual / counts.actual.sum(), counts.chosen / counts.chosen.sum()
    covariance = max(float(confusion.accuracy(counts) - actual @ chosen), 0)
    return Thresholds(np.ones_like(actual), chosen * covariance / max(1 - chosen @ chosen, 1e-9) - actual)


def _for_quadratic_kappa(counts: Confusion) -> Thresholds:
    """The class nearest to `μ + (E y − μ) / κ`: the expected class, stretched about the mean class."""
    classes = np.arange(len(counts.hits), dtype=np.float64)
    mean = classes @ counts.actual / counts.actual.sum()
    kappa = np.clip(np.nan_to_num(confusion.quadratic_kappa(counts), nan=1), 0.05, 1)
    offset = -kappa * classes**2 - 2 * (1 - kappa) * mean * classes
    return Thresholds(np.zeros_like(classes), offset, 2 * classes)


_RULES: Mapping[str, Callable[[Confusion], Thresholds]] = {
    "balanced_accuracy": _for_balanced_accuracy,
    "f1": _for_f1,
    "dice": _for_f1,
    "mcc": _for_mcc,
    "miou": _for_miou,
    "quadratic_kappa": _for_quadratic_kappa,
}
