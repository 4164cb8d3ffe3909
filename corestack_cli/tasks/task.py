"""All that a stage may ask of a task. The stages hold no branch on which task it is."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol, get_args

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.pool import Block, Pool
from corestack_cli.core.settings.ensemble import BlendSettings, FitSettings, PruneSettings, RecipeName
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.targets import Target
from corestack_cli.inputs.reader import ArrayReader, Reader, Reading
from corestack_cli.methods.forward.equation import Forward
from corestack_cli.storage.store import Store
from corestack_cli.tasks.model_scorer import BlockScores, ModelScores
from corestack_cli.tasks.rows.options import RowOptions
from corestack_cli.tasks.rows.shift_detector import ShiftDetector
from corestack_cli.writers.writer import Predicted, Writer


@dataclass(frozen=True)
class Outcome:
    """What one step worked out."""

    summary: Mapping[str, Any]
    """Plain data for the stage's section of the manifest."""
    state: bytes
    """What the next step needs, from `records.pack`. Only the task reads it."""


class Predictor(Protocol):
    """A finished blend. Picklable, so that workers can apply it."""

    @property
    def folds(self) -> Ints:
        """The fold of each OOF item."""
        ...

    @property
    def options(self) -> RowOptions | None:
        """For a task that has any of `--uncertainty`, `--coverage`, `--prior` and `--fill-missing`."""
        ...

    @property
    def equation(self) -> Forward | None:
        """Where a row's result depends on that row alone."""
        ...

    def predict(self, block: Block) -> Predicted:
        """Blend a block of the retained models, in the order of `prune.retained`."""
        ...

    def cross_fitted(self, block: Block) -> Predicted:
        """Blend OOF rows by fits that never saw them. The block needs `per_item["folds"]`."""
        ...

    def shift_detector(self, models: Sequence[str]) -> ShiftDetector | None:
        """For the retained models or for all the pool's, in order; `None` where shift cannot be told."""
        ...


class Scorer(Protocol):
    """Scores each model by itself on the task's default metric, in the pass that writes the pool."""

    def score_block(self, block: Block, target: Target, weights: Floats | None) -> BlockScores:
        """`weights` has one value for each item of the pool."""
        ...

    def score_models(self, pool: Pool, blocks: Sequence[BlockScores]) -> ModelScores: ...


class Ensembler(Protocol):
    """Takes the three fitting steps. Settings arrive with nothing left to inherit."""

    def spans(self, pool: Pool) -> list[slice]:
        """The row ranges that a predictor can take."""
        ...

    def prune(self, pool: Pool, settings: PruneSettings, runtime: Runtime) -> Outcome:
        """The summary has `rule`, `tau`, `retained`, `dropped` and `curve`.

        It also has what a blend must beat: `rows`, `scores` by model, `best_single` and `mean_score`.
        """
        ...

    def fit(
        self, pool: Pool, retained: Sequence[str], settings: FitSettings, runtime: Runtime, pruned: bytes
    ) -> Outcome:
        """The summary has `folds`, `learners`, and what a blend must beat among the retained.

        `pruned` is the state that `prune` left.
        """
        ...

    def blend(self, state: bytes, target: Target, settings: BlendSettings) -> Outcome:
        """From what `fit` left. The summary has `weights`, `shares` and the cross-fitted `score`."""
        ...

    def predictor(self, blended: bytes, target: Target) -> Predictor: ...


@dataclass(frozen=True)
class Task:
    name: str
    metrics: tuple[str, ...]
    """What `--metric` may be. The first is the default."""
    options: tuple[str, ...]
    """The settings of `predict` and `report` that it supports. Others are refused."""
    scorer: Scorer
    # These four are loaded on demand: they are slow to import, and a stage needs few of them.
    load_ensembler: Callable[[], Ensembler]
    reader: Callable[[], Reader]
    writers: Callable[[], Mapping[str, Writer]]
    """By file suffix. The first serves stdout; the suffix "" is a folder."""
    old_pool_guard: Callable[[], Callable[[Reading, Store, OofSettings, Runtime], Reading]] | None = None
    """Checks a pool of format 1 as its files would be checked now, if that format had the task."""
    array_reader: Callable[[], ArrayReader] | None = None
    """If `{name: array}` in memory can hold its predictions."""
    has_cascades: bool = False
    recipes: tuple[str, ...] = get_args(RecipeName)
    """With only one, the options that choose a part of a recipe are refused too."""

    @property
    def ensembler(self) -> Ensembler:
        return self.load_ensembler()


def on_demand(name: str) -> Callable[[], Any]:
    """Load `package.module:NAME` of corestack when called."""
    return partial(pkgutil.resolve_name, f"corestack_cli.{name}")
