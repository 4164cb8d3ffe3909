"""All that a metric declares about itself."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Array, Floats
from corestack_cli.methods.forward.thresholds import Thresholds
from corestack_cli.methods.metrics.accumulators import Accumulator, Counts, GradeMeans, LabelledOutput
from corestack_cli.methods.metrics.confusion import Confusion
from corestack_cli.methods.metrics.covariances import Covariances
from corestack_cli.methods.metrics.ranking import Ranks, linearised, one_against_rest

_MOST_COUNTED_CLASSES = 200


class Pixels:
    """Among a metric's targets: the `Classes` of a segmentation, which has its own choice of metrics."""


def always(_n_columns: int) -> bool:
    return True


def never(_n_columns: int) -> bool:
    return False


def with_few_classes(n_classes: int) -> bool:
    """With more, resampling the counts of each class costs too much to do unasked."""
    return n_classes <= _MOST_COUNTED_CLASSES


@dataclass(frozen=True, kw_only=True)
class Metric:
    name: str
    label: str
    targets: tuple[type, ...]
    """Kinds from `core.targets`, or `Pixels`. On `Multilabel`, each cell is scored as two classes."""
    accumulator: Accumulator | Ranks | Covariances
    """What is kept of the rows, and how the score follows from that."""
    higher_is_better: bool = False
    """If so, a perfect score is 1. If not, it is 0."""
    aliases: tuple[str, ...] = ()
    at: Callable[[int], "Metric"] | None = None
    """For a name that ends in `@k`: the metric for each k."""

    # In the report.
    reported: Callable[[int], bool] = never
    """Whether a blend for another metric is scored on it too, given the columns of a prediction."""
    position: int = 1000
    """Its place among its target's metrics. The lowest is the default."""

    # As `--metric`.
    fittable: bool = True
    steers: bool = True
    """Whether the blend's weights move towards it. Not where stacking optimises it already."""
    learners: str | None = None
    """The family under `methods.learners` that `--recipe auto` fits for it, if not the target's usual one."""
    threshold_rule: Callable[[Confusion], Thresholds] | None = None
    """The best way to choose hard labels, given the counts so far. Without one, the likeliest is chosen."""
    transform: Callable[[Array], Floats] | None = None
    """To the scale on which it is RMSE. Models are pruned there."""
    emphasis: Callable[[Floats, Floats], Floats] | None = None
    """From the models' median and the labels to the row weights under which its `learners` aim at it."""
    non_negative: bool = False
    """Negative labels are refused, and no output is below 0."""
    positive: bool = False
    """Outputs stay clear of 0, where its loss has no bound."""
    keeps_zeros: bool = False
    """Where the models' median is exactly 0 so is the output, as the least miss of a 0 has the full loss."""
    fault_of_labels: Callable[[Array], str | None] | None = None
    """Why it cannot be fitted to these labels, if it cannot."""
    names_classes: bool = False
    """Whether it scores a list of classes, in which the tail of a shortlist has no place."""

    @property
    def needs_decisions(self) -> bool:
        """Whether it scores hard labels."""
        return isinstance(self.accumulator, Counts | GradeMeans)

    def as_loss(self, score: float) -> float:
        """The score turned so that lower is better and 0 is perfect."""
        return 1 - score if self.higher_is_better else score

    def score(
        self,
        predictions: Floats,
        labels: Array,
        weights: Floats | None = None,
        decisions: Array | None = None,
    ) -> float:
        """Score `(n, C)` probabilities, or `(n, T)` values, against their labels.

        `decisions` are the hard labels, by default each row's likeliest class. The score is NaN where the
        labels leave it undefined, as one class alone does for ROC AUC.
        """
        weights = np.ones(len(labels)) if weights is None else weights
        if isinstance(self.accumulator, Ranks):
            return linearised([self.accumulator], *one_against_rest(predictions, labels), weights)[0][0]
        if isinstance(self.accumulator, Covariances):
            return float(self.accumulator.linearised(predictions, labels, weights)[0].mean())
        if decisions is None and isinstance(self.accumulator, Counts):
            decisions = predictions.argmax(axis=1)
        output = LabelledOutput(predictions, decisions, labels, weights, np.zeros(len(labels), np.intp), 1)
        return float(self.accumulator.finish(self.accumulator.sums(output)[0]))
