"""The sections of a manifest, by schema.

A manifest is written, stored and shown to users as plain data, and `Sections` reads it. A field has a
default if some task, or format 1, leaves its key out. Keys that no field names are passed over.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

from msgspec import Struct, ValidationError, convert, field

from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.ensemble import RecipeName

Names = tuple[str, ...]
Plain = Mapping[str, Any]

ADDS_TOO_LITTLE = "adds too little to the others"
"""The reason for dropping a model that neither is a copy nor breaks a limit."""


class Section(Struct, frozen=True, kw_only=True):
    settings: Plain
    """The stage's options, for `--like` to repeat."""


class ModelSource(Struct, frozen=True):
    """How one model's files were read."""

    files: Names = ()
    scale: str | None = None

    # Of tables and arrays.
    part: str | None = None
    columns: Names = ()
    classes: Names = ()
    confidence_in: str | None = None
    numbers: tuple[int, ...] = ()
    """Among hard labels, the number that stands for each class."""
    two_columns: bool = False
    """Whether a binary model has a column for each class."""
    ids: Names = ()
    """The files that came with its own, as are the next two."""
    labels: Names = ()
    folds: Names = ()

    # Of segmentation.
    channels: str | None = None
    full_scale: int = 1


class Columns(Struct, frozen=True):
    """The names of the users' columns, by role."""

    ids: Names = ()
    labels: Names = ()
    fold: str | None = None
    model: str | None = None
    group: str | None = None
    weight: str | None = None
    time: str | None = None
    slices: Names = ()

    @property
    def label(self) -> str | None:
        """The one column of labels, if it has a name and not only a place, such as `#2`."""
        return self.labels[0] if len(self.labels) == 1 and not self.labels[0].startswith("#") else None


class Detector(Struct, frozen=True, kw_only=True):
    boxes: int = 0
    score_quantiles: tuple[float, ...]
    profile: Plain | None = None


class ForecastLayout(Struct, frozen=True, omit_defaults=True):
    """How quantile forecasts were laid out, and so how the blend's are."""

    headers: Mapping[str, str] = {}
    """With a column for each level: the level of each, in their order."""
    columns: Names = ()
    """With a line for each level: all the columns, among which are the next three."""
    level: str | None = None
    value: str | None = None
    output_type: str | None = None
    targets: Names = ()
    """Those of a hub that were read."""


class FilesSection(Section, frozen=True, kw_only=True):
    """Of a stage that reads users' files."""

    rows: int
    images: int | None = None
    labels_file: str | None = None
    folds_file: str | None = None
    sources: Mapping[str, ModelSource] = {}
    skipped: Mapping[str, str] = {}
    """The files that were not read, each with the reason."""
    gauge: Plain = {}
    """What the guards found."""
    notes: Names = ()
    warnings: Names = ()


class OofSection(FilesSection, frozen=True, kw_only=True):
    task: str
    models: Names
    dropped: Names = ()
    classes: Names
    folds: int
    """How many were given."""
    time_ordered: bool
    metric: str
    higher_is_better: bool = False
    scores: Mapping[str, float]
    """By model. Empty without labels."""
    remarks: Mapping[str, str]

    # Of tables and arrays.
    columns: Columns = Columns()
    unused_columns: Names = ()
    joined_by: str | None = None
    positive: str | None = None
    label_values: Names | None = None
    """How the labels spell each class, if not by its name."""
    unnamed_columns: tuple[int, ...] = ()
    shared_ids: bool = False

    # Of quantile forecasts.
    layout: ForecastLayout | None = None
    rounds: int = 0

    # Of segmentation.
    ignore_label: int | None = None
    write_as: str | None = None

    # Of detection.
    objects: int | None = None
    category_ids: str | None = None
    """As JSON, which holds whole numbers of any size."""
    corner_share: float = 1.0
    image_size: tuple[float, ...] = ()
    image_size_spread: float = 1.0
    detectors: Mapping[str, Detector] = {}

    @property
    def models_in_files(self) -> Names:
        """With those that `--drop` left out of the pool. New files are recognised by these names."""
        return (*self.models, *self.dropped)


class ScoredSection(Section, frozen=True, kw_only=True):
    """With what a blend has to beat, on the rows that the stage drew."""

    recipe: RecipeName
    metric: str
    rows: int
    best_single: str
    scores: Mapping[str, float]
    mean_score: float


class Dropped(Struct, frozen=True):
    reason: str
    like: str | None = None
    similarity: float | None = None


class CurvePoint(Struct, frozen=True):
    models: int
    loss: float
    cost: float | None = None
    removed: str | None = None


class BesideAuto(Struct, frozen=True):
    """A simple stacker's score with the user's τ, and with `--tau auto`."""

    score: float
    auto_score: float
    auto_models: int


class PruneSection(ScoredSection, frozen=True, kw_only=True):
    similarity: str
    rule: str
    tau: float
    beside_auto: BesideAuto | None = None
    retained: Names
    dropped: Mapping[str, Dropped]
    curve: tuple[CurvePoint, ...]


class LearnerScore(Struct, frozen=True):
    score: float
    log_evidence: float | None


class FitSection(ScoredSection, frozen=True, kw_only=True):
    lambda_star: float | None = None
    lambda_floored: bool = False
    degrees_of_freedom: float | None = None
    folds: int
    learners: Mapping[str, LearnerScore]
    auto_score: float | None = None
    """Of `--recipe auto` on the same models, where the recipe gives up some of that to be plain."""
    iou_threshold: float | None = None
    untouched: str | None = None
    """The detector whose boxes are kept as they are."""


class BlendSection(Section, frozen=True, kw_only=True):
    method: str
    weights: Mapping[str, float]
    """By learner."""
    mean_share: float
    shares: Mapping[str, float]
    """By model."""
    score: float
    threshold: float | None = None
    thresholds: tuple[float, ...] | None = None
    grades: tuple[float, ...] = ()
    cut_points: Mapping[str, tuple[float, ...]] = {}
    """By target, the values above which it gets the next of the `grades`."""


class CascadeStage(Struct, frozen=True):
    model: str
    """The one that is run for the rows that have not stopped."""
    threshold: float
    """A row stops if one less its highest probability is below this."""
    rows: float
    """The share of the rows that need the model."""
    cost: float
    """The model's own."""


class CascadeScores(Struct, frozen=True):
    cost: float
    log_loss: float
    accuracy: float


class CascadeSection(Section, frozen=True, kw_only=True):
    stages: tuple[CascadeStage, ...]
    has_costs: bool
    cascade: CascadeScores
    blend: CascadeScores


class ChangedBalance(Struct, frozen=True):
    class_name: str = field(name="class")
    before: float
    now: float


class Shift(Struct, frozen=True, omit_defaults=True):
    ratio: float
    standard_error: float
    shifted: bool
    hedge: float
    models: int
    balance: ChangedBalance | None = None


class PredictSection(FilesSection, frozen=True, kw_only=True):
    blend: str | None = None
    """Its fingerprint."""
    labelled: bool
    label_fault: str | None = None
    cross_fitted: bool = False
    shift: Shift | None = None
    prior: Mapping[str, float] = {}
    """The share of each class that the probabilities were moved to."""
    filled: Mapping[str, int] = {}
    """How many rows of each model were filled in."""
    cost: float | None = None
    """What a cascade spent on these rows, as a share of the full blend's."""


S = TypeVar("S", bound=Section)


@dataclass(frozen=True)
class Sections:
    """Each is read when it is first asked for. One that is missing or damaged is an `InputError`."""

    manifest: Plain
    where: str = "The manifest"

    def __contains__(self, stage: str) -> bool:
        return stage in self.manifest

    @cached_property
    def oof(self) -> OofSection:
        return self._read("oof", OofSection)

    @cached_property
    def prune(self) -> PruneSection:
        return self._read("prune", PruneSection)

    @cached_property
    def fit(self) -> FitSection:
        return self._read("fit", FitSection)

    @cached_property
    def blend(self) -> BlendSection:
        return self._read("blend", BlendSection)

    @cached_property
    def cascade(self) -> CascadeSection:
        return self._read("cascade", CascadeSection)

    @cached_property
    def predict(self) -> PredictSection:
        return self._read("predict", PredictSection)

    def _read(self, stage: str, kind: type[S]) -> S:
        if stage not in self:
            raise InputError(f"{self.where} has no `{stage}` section.")
        try:
            return convert(self.manifest[stage], kind)
        except ValidationError as error:
            raise InputError(f"{self.where} has a damaged `{stage}` section: {error}") from None
