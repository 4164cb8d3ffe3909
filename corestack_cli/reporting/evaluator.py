"""All that `report` may ask of a task: its baselines, and each method's scores on a pool.

The rest of this package is alike for every task: nesting, intervals, the verdict, gates and renderings.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.evidence import PaperEvidence
from corestack_cli.core.pool import Block, Pool
from corestack_cli.core.report import (
    Coverage,
    Formula,
    FurtherTable,
    Measure,
    ReliabilityBins,
    ScoreBasis,
    Worth,
)
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.assessment.bootstrap import Statistic, Units
from corestack_cli.writers.writer import Predicted


@dataclass(frozen=True)
class BaselineData:
    """The out-of-fold rows that a blend was fitted on."""

    pool: Pool
    folds: Ints
    """The blend's fold of each item. The baselines use the same."""
    retained: tuple[str, ...]
    metric: str
    seed: int
    runtime: Runtime
    class_counts: Floats | None = None
    """`(C,)` training rows of each class, if the user gave them."""
    singles: Mapping[str, float] | None = None
    """Each model's score on all the rows, where `oof` measured this metric."""


@dataclass(frozen=True)
class BlendPart:
    """A fitted blend, and the items that it answers for. A nested blend has one part for each fold."""

    models: tuple[str, ...]
    predict: Callable[[Block], Predicted]
    """Takes a block of `models`, in that order, with `per_item["folds"]` when the set has folds."""
    fold: int | None = None
    """It answers for this fold alone, or else for every item."""


@dataclass(frozen=True)
class EvaluationSet:
    """A blend and the rows to score it on."""

    pool: Pool
    """Models are found by name. Items count by their weight, so those of weight 0 do not."""
    blend: tuple[BlendPart, ...]
    units: Units
    folds: Ints | None = None
    """Given for the out-of-fold rows, where a baseline must predict each fold from a fit without it."""

    @property
    def basis(self) -> ScoreBasis:
        if self.folds is None:
            return "test"
        return "cross-fitted" if self.blend[0].fold is None else "nested"


@dataclass(frozen=True)
class Baseline:
    label: str
    models: tuple[str, ...]
    formula: Formula | None = None


@dataclass(frozen=True)
class Scores:
    """Each mapping but `tables` is by method, with the set's blend under `BLEND`."""

    statistics: Mapping[str, Mapping[str, Statistic]]
    """Then by metric, in the order to show them."""
    losses: Mapping[str, Floats] = field(default_factory=dict)
    """`(items,)` loss of each item, where the task has one."""
    calibration: Mapping[str, ReliabilityBins] = field(default_factory=dict)
    chances: Mapping[str, ReliabilityBins] = field(default_factory=dict)
    coverage: Coverage | None = None
    tables: Mapping[str, FurtherTable] = field(default_factory=dict)
    """Whatever else the task reports, such as the IoU of each class."""


class Baselines(Protocol):
    """The baselines, fitted to the out-of-fold rows."""

    @property
    def by_key(self) -> Mapping[str, Baseline]:
        """By key, in the order to show them. `BEST_SINGLE` and `MEAN` are always among them."""
        ...

    @property
    def singles(self) -> Mapping[str, float]:
        """Each model's own out-of-fold score on the blend's metric."""
        ...

    def score(self, evaluation: EvaluationSet) -> Scores:
        """The blend and every baseline, on every metric of the task."""
        ...

    def score_singles(self, evaluation: EvaluationSet, models: Sequence[str]) -> list[Statistic]:
        """Each of these models, untouched, on the blend's metric."""
        ...

    def uncertainty(self, evaluation: EvaluationSet) -> Mapping[str, Floats]:
        """By method, how unsure it is of each item. Needs no labels; empty if the task has no measure."""
        ...

    def worth(self, score: float) -> Mapping[str, Worth]:
        """By model, given the blend's out-of-fold `score`. Empty if the task has no measure."""
        ...

    def evidence(self) -> PaperEvidence | None: ...

    def ablation(self) -> FurtherTable | None:
        """The paper's Table 6, if its components apply to the task."""
        ...


class Evaluator(Protocol):
    @property
    def item_name(self) -> str:
        """In the plural: rows or images."""
        ...

    def measure(self, metric: str) -> Measure: ...

    @property
    def error_metric(self) -> str:
        """What test pools are compared on: the score, or one less it where higher is better."""
        ...

    def measured(self, n_classes: int, metric: str) -> list[str]:
        """The metrics that the report of a blend fitted for `metric` can have, in the order to show them."""
        ...

    def fit_baselines(self, data: BaselineData) -> Baselines: ...

    def image_digests(self, pool: Pool) -> Floats:
        """`(items,)`, for a pool of images: a mean of each one's labels, which a correction moves little."""
        ...

    def score_blend(self, evaluation: EvaluationSet, metric: str, runtime: Runtime) -> Statistic:
        """The blend alone, reading only its models."""
        ...
