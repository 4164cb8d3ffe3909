"""The three kinds of metric, by what must be kept of the rows to work them out."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.methods.metrics.confusion import Confusion


@dataclass(frozen=True)
class Metric(ABC):
    name: str
    label: str
    higher_is_better: bool

    @property
    def needs_decisions(self) -> bool:
        """Whether it judges hard labels, so that fitted thresholds can change it."""
        return False

    @abstractmethod
    def score(
        self, predictions: Floats, labels: Array, weights: Floats | None = None, decisions: Ints | None = None
    ) -> float:
        """Score `(n, C)` probabilities, or `(n, 1)` values, against `(n,)` labels.

        `decisions` are the hard labels, by default each row's likeliest class. The score is NaN where the
        labels leave it undefined, as one class alone does for ROC AUC.
        """

    def as_loss(self, score: float) -> float:
        """The score turned so that lower is better and 0 is perfect."""
        return 1 - score if self.higher_is_better else score


@dataclass(frozen=True)
class RowMetric(Metric):
    """The weighted mean of one number a row, or its square root."""

    per_row: Callable[[Floats, Array], Floats]
    """From predictions and labels to `(n,)` float64."""
    is_root: bool = False

    def from_mean(self, mean: Floats | float) -> Floats:
        """The score, given one or many means of `per_row`."""
        return np.asarray(np.sqrt(mean) if self.is_root else mean)

    def score(
        self, predictions: Floats, labels: Array, weights: Floats | None = None, decisions: Ints | None = None
    ) -> float:
        return float(self.from_mean(float(np.average(self.per_row(predictions, labels), weights=weights))))


@dataclass(frozen=True)
class ConfusionMetric(Metric):
    """A function of how often each class was chosen, rightly and wrongly."""

    from_confusion: Callable[[Confusion], Floats]
    """Keeps any leading axes of the counts, such as one of resamples."""

    @property
    def needs_decisions(self) -> bool:
        return True

    def score(
        self, predictions: Floats, labels: Array, weights: Floats | None = None, decisions: Ints | None = None
    ) -> float:
        chosen = predictions.argmax(axis=1) if decisions is None else decisions
        return float(self.from_confusion(Confusion.of(chosen, labels, predictions.shape[1], weights)))


@dataclass(frozen=True)
class JointMetric(Metric):
    """A function of all the rows together, such as of their order."""

    of_rows: Callable[[Floats, Array, Floats | None], float]

    def score(
        self, predictions: Floats, labels: Array, weights: Floats | None = None, decisions: Ints | None = None
    ) -> float:
        return self.of_rows(predictions, labels, weights)
