"""What a report found. Its store keeps one `Report`, and every rendering is made from that alone.

A *method* is the blend or one of its baselines. `None` stands for a score that the rows leave undefined.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from corestack_cli.core.evidence import PaperEvidence

BLEND = "blend"
BEST_SINGLE = "best_single"
MEAN = "mean"
MEDIAN = "median"

ScoreBasis = Literal["cross-fitted", "nested", "test"]
GainFinding = Literal["better", "unclear", "worse"]
Scoreboard = dict[str, dict[str, float | None]]
"""By method, then by metric."""


@dataclass(frozen=True)
class Measure:
    """How to read a metric."""

    label: str
    higher_is_better: bool


@dataclass(frozen=True)
class Gain:
    """How far the blend is ahead of a baseline on one metric. Positive is always better."""

    metric: str
    estimate: float
    interval: tuple[float, float]
    """95%, by a paired bootstrap."""
    relative: float | None
    """As a share of the baseline's score."""
    p_value: float
    """Two-sided, and Bonferroni-corrected where the gain is one of several."""
    finding: GainFinding
    resamples: int


@dataclass(frozen=True)
class Formula:
    """A baseline of a row task, in full: a weighted sum of the models, and at most one more step."""

    weights: dict[str, float]
    intercept: float | None = None
    """Added to the sum. Probabilities are then clipped and renormalised."""
    power: float | None = None
    """Probabilities are raised to it and renormalised."""


@dataclass(frozen=True)
class Recommendation:
    """The one method to ship."""

    method: str
    models: tuple[str, ...]
    proven: bool
    """Whether the blend is clearly ahead of the best single model, or this baseline of the blend."""
    formula: Formula | None = None


@dataclass(frozen=True)
class Method:
    label: str
    models: tuple[str, ...]
    """Those that must be run to use it."""
    relative_cost: float
    """Their share of the pool's cost, or of its models where it has no costs."""


@dataclass(frozen=True)
class Worth:
    """How much better the blend is with a model than without it, out of fold, on the report's metric."""

    estimate: float
    interval: tuple[float, float]
    score: float
    """The blend's without it or, for a dropped one, with it."""
    stand_ins: tuple[str, ...]
    """The retained models that make up most of its predictions."""


@dataclass(frozen=True)
class Model:
    score: float | None
    """Out of fold, on the report's metric."""
    retained: bool
    relative_cost: float
    share: float | None = None
    """Its part in the blend."""
    reason: str | None = None
    """Why it was dropped."""
    worth: Worth | None = None


@dataclass(frozen=True)
class LearnerWeight:
    weight: float
    log_evidence: float | None


@dataclass(frozen=True)
class FurtherTable:
    """Figures that only some tasks or options have. Every rendering shows it without knowing what it is."""

    title: str
    note: str
    heading: str
    """What the rows are."""
    columns: dict[str, str]
    """Their labels, by key."""
    rows: dict[str, dict[str, float | int | None]]
    labels: Mapping[str, str] = field(default_factory=dict)
    """For the rows whose key is not what to show."""
    asked_for: bool = False
    """Whether an option or the task asks for it, so that it earns a place on the terminal's one screen."""


@dataclass(frozen=True)
class ReliabilityBins:
    """The bins of a reliability diagram that hold any rows."""

    confidence: list[float]
    accuracy: list[float]
    share: list[float]


@dataclass(frozen=True)
class Coverage:
    """How often the central intervals of quantile forecasts held the label."""

    intervals: list[float]
    """The share that each should hold, rising. The other lists are in this order."""
    by_method: dict[str, list[float]]
    by_horizon: dict[str, list[float]]
    """The blend's."""


@dataclass(frozen=True)
class Slice:
    """The blend on the items that have one value in one column."""

    column: str
    value: str
    items: int
    score: float | None
    interval: tuple[float, float] | None
    """95%. With too few independent items there is none, and the slice is not judged."""
    model: str
    """The best single model, unless another is clearly ahead of the blend here."""
    gain: Gain | None
    """Over that model."""

    @property
    def name(self) -> str:
        return f"{self.column} {self.value or '(empty)'}"

    @property
    def is_behind(self) -> bool:
        return self.gain is not None and self.gain.finding == "worse"


@dataclass(frozen=True)
class Covered:
    """What `predict --coverage` gives at one level."""

    level: float
    coverage: float
    size: float
    """The mean number of classes in a set, or the mean width of an interval."""


@dataclass(frozen=True)
class Scored:
    """The scores on one set of rows."""

    basis: ScoreBasis
    items: int
    methods: Scoreboard
    gain: Gain
    about: dict[str, Method]
    units: int = 0
    """How many independent parts the intervals were resampled from. Format 1 does not say."""
    slices: list[Slice] = field(default_factory=list)


@dataclass(frozen=True)
class Against:
    """This blend beside an earlier one."""

    verdict: str
    rows: str
    """Which rows were compared, in a sentence."""
    paired: bool
    """Whether both blends were scored on the same rows."""
    basis: ScoreBasis
    items: int
    new: float
    old: float
    gain: Gain
    added: list[str]
    removed: list[str]
    weights: dict[str, tuple[float, float]]
    """Each learner's old and new weight."""
    shares: dict[str, tuple[float, float]]
    """Each model's old and new share."""


@dataclass(frozen=True)
class GateCheck:
    condition: str
    passed: bool
    found: str


@dataclass(frozen=True)
class Report:
    verdict: str
    """The recommendation and its reason, in words."""
    recommendation: Recommendation
    gain: Gain
    """Over the best single model, on the metric that the blend was fitted for."""
    basis: ScoreBasis
    caveat: str
    """What the basis leaves optimistic."""
    methods: Scoreboard
    comparisons: dict[str, Gain]
    """Over each baseline, on that same metric."""
    gains: dict[str, Gain]
    """Over the best single model, on each metric."""
    metrics: dict[str, Measure]
    about: dict[str, Method]
    task: str
    recipe: str
    items: int
    item_name: str
    """What is counted and resampled, in the plural: rows or images."""
    has_costs: bool
    models: dict[str, Model]
    """Best first."""
    learners: dict[str, LearnerWeight]
    calibration: dict[str, ReliabilityBins]
    out_of_fold: Scored
    tests: dict[str, Scored]
    """The first, if there is one, is the basis."""
    tables: dict[str, FurtherTable]
    evidence: PaperEvidence | None
    warnings: list[str]
    against: Against | None = None
    coverage: Coverage | None = None
    chances: dict[str, ReliabilityBins] = field(default_factory=dict)
    """For binary: as `calibration`, but of the positive class's probability and how often that came true."""
    covered: list[Covered] = field(default_factory=list)
    gates: list[GateCheck] = field(default_factory=list)
    """Checked on every call, and never stored."""

    @property
    def sliced(self) -> Scored:
        """The rows whose slices are shown: the first test pool that has any, or else those out of fold."""
        return next((scored for scored in self.tests.values() if scored.slices), self.out_of_fold)


def defined(score: float) -> float | None:
    """JSON has no NaN, so an undefined score is kept as `None`."""
    return float(score) if math.isfinite(score) else None
