"""All that a stage may ask of a task. The stages hold no branch on which task it is."""

import pkgutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Protocol

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.pool import Block, Pool
from corestack_cli.core.settings.ensemble import BlendSettings, FitSettings, PruneSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.inputs.reader import Reader
from corestack_cli.methods.shift import Rebalanced, Spread
from corestack_cli.tasks.survey import Surveyor
from corestack_cli.writers.writer import Predicted, Writer


@dataclass(frozen=True)
class Outcome:
    """What one step worked out."""

    summary: Mapping[str, Any]
    """Plain data for the stage's section of the manifest."""
    state: bytes
    """What the next step needs, from `records.pack`. Only the task reads it."""


class Watch(Protocol):
    """Looks for shift in the predictions of one set of models. Picklable."""

    @property
    def reference(self) -> Spread:
        """Their disagreement out of fold."""
        ...

    @property
    def knows_balance(self) -> bool:
        """Whether it can tell a shift from a change of balance."""
        ...

    def rebalanced(self, values: Floats, rows: int) -> Rebalanced | None:
        """How the balance has changed, from `(n, C)` blended values, worth `rows` independent ones."""
        ...

    def disagreement(self, predictions: Floats) -> Floats:
        """`(K, n, C)` to `(n,)`."""
        ...

    def uncertainty(self, predicted: Predicted, predictions: Floats) -> Mapping[str, Floats]:
        """The columns that `--uncertainty` adds."""
        ...

    def hedge(self, predicted: Predicted, predictions: Floats, weight: float) -> Predicted:
        """Move the blend's output towards the models' mean."""
        ...


class Predictor(Protocol):
    """A finished blend. Picklable, so that workers can apply it."""

    @property
    def folds(self) -> Ints:
        """The fold of each OOF item."""
        ...

    def predict(self, block: Block) -> Predicted:
        """Blend a block of the retained models, in the order of `prune.retained`."""
        ...

    def cross_fitted(self, block: Block) -> Predicted:
        """Blend OOF rows by fits that never saw them. The block needs `per_item["folds"]`."""
        ...

    def watch(self, models: Sequence[str]) -> Watch | None:
        """For the retained models or for all the pool's, in order; `None` where shift cannot be told."""
        ...


class Ensembler(Protocol):
    """The three fitting steps. Settings arrive with recipe, metric, seed and method filled in."""

    def spans(self, pool: Pool) -> list[slice]:
        """The row ranges that a predictor can take."""
        ...

    def prune(self, pool: Pool, settings: PruneSettings, runtime: Runtime) -> Outcome:
        """The summary has `rule`, `tau`, `retained`, `dropped` and `curve`.

        It also has what a blend must beat: `rows`, `scores` by model, `best_single` and `mean_score`.
        """
        ...

    def fit(
        self,
        pool: Pool,
        retained: Sequence[str],
        settings: FitSettings,
        runtime: Runtime,
        pruned: bytes | None = None,
    ) -> Outcome:
        """The summary has `lambda_star`, `learners`, and what a blend must beat among the retained.

        `pruned` is the state that `prune` left.
        """
        ...

    def blend(self, fitted: bytes, settings: BlendSettings) -> Outcome:
        """The summary has `weights`, `shares` and the cross-fitted `score`."""
        ...

    def predictor(self, blended: bytes) -> Predictor: ...


@dataclass(frozen=True)
class Task:
    name: str
    metrics: tuple[str, ...]
    """What `--metric` may be. The first is the default."""
    surveyor: Surveyor
    ensembler: Ensembler
    # These two are loaded on demand: their libraries are slow to import, and a stage needs one at most.
    reader: Callable[[], Reader]
    writers: Callable[[], Mapping[str, Writer]]
    """By file suffix. The first serves stdout; the suffix "" is a folder."""
    lacks: tuple[str, ...] = ()
    """The settings of `predict` and `report` that mean nothing for it, and are refused."""


def on_demand(name: str) -> Callable[[], Any]:
    """Load `package.module:NAME` of corestack when called."""
    return partial(pkgutil.resolve_name, f"corestack_cli.{name}")
