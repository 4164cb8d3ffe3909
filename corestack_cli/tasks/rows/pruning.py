"""S1 for row tasks: drop the models that are too alike, then those that the blend can do without."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.manifest import ADDS_TOO_LITTLE
from corestack_cli.core.pool import Pool
from corestack_cli.core.records import pack
from corestack_cli.core.settings.ensemble import PruneSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.pruning.imitation import Imitation
from corestack_cli.methods.pruning.selection import Selection
from corestack_cli.methods.recipes import RECIPES
from corestack_cli.methods.simple_stacker.metric_sample import MetricSample
from corestack_cli.methods.standardising import TargetScales
from corestack_cli.methods.table import Sample
from corestack_cli.storage.memory import require_memory
from corestack_cli.tasks.limits import Limits, limits_of
from corestack_cli.tasks.pruning import Choice, Dropped, choose_models, too_alike
from corestack_cli.tasks.rows.fit_sample import draw
from corestack_cli.tasks.rows.scores import as_score, baselines, model_losses
from corestack_cli.tasks.rows.shift_detector import ShiftReference
from corestack_cli.tasks.task import Outcome

_BYTES_A_VALUE = 32
_BYTES_A_PAIR = 160
"""What the imitation holds, for each value of its table and for each pair of models."""


def prune(pool: Pool, settings: PruneSettings, runtime: Runtime) -> Outcome:
    limits, metric, seed = limits_of(pool, settings), str(settings.metric), settings.seed or 0
    everyone = range(len(pool.models))
    needed = partial(_pruning_bytes, len(everyone))
    drawn, whole = draw(pool, everyone, RECIPES["auto"].shortlist, seed, runtime, needed)
    require_memory(runtime, needed(drawn.sample.table.predictions[0].size), "Pruning")
    losses = model_losses(drawn, metric)
    alike = TargetScales.of(drawn.sample).of_columns(whole)
    chooser = _Chooser(pool, drawn.sample, alike, losses, limits, settings)
    to_beat = baselines(drawn, pool.models, losses, metric)
    summary = choose_models(
        pool, limits, str(settings.tau), chooser.choose, chooser.score, losses.item, to_beat
    )
    return Outcome(summary, pack(ShiftReference.of(pool.models, drawn.sample, whole)))


def _pruning_bytes(n_models: int, candidates: int) -> int:
    return _BYTES_A_VALUE * n_models * candidates + _BYTES_A_PAIR * n_models**2


@dataclass(frozen=True)
class _Chooser:
    """Models are indices into the pool, which is in name order; so names break ties."""

    pool: Pool
    sample: Sample
    whole: Floats
    losses: Floats
    limits: Limits
    settings: PruneSettings

    def choose(self, rule: str) -> Choice:
        tau, dropped = self._copies if rule == "auto" else self._too_alike(rule)
        models = [model for model in self.limits.candidates if model not in dropped]
        unlimited = Selection.of(
            self._imitation.subsets, self._imitation.tolerances, self.limits.keep, models
        )
        wanted = unlimited.fewest() if rule == "auto" else models
        retained = self._within_limits(unlimited, wanted)
        limit = "--budget" if len(retained) < (self.settings.max_models or np.inf) else "--max-models"
        for model in set(models) - set(retained):
            reason = f"left out to meet {limit}" if model in wanted else ADDS_TOO_LITTLE
            dropped = dropped | {model: {"reason": reason}}
        return Choice(tau, retained, dropped, list(self._curve(unlimited.order(retained))))

    def score(self, models: Sequence[int]) -> float:
        """By the simple stacker."""
        return as_score(self._imitation.loss(models), str(self.settings.metric))

    @cached_property
    def _copies(self) -> tuple[float, Dropped]:
        return self._too_alike("auto")

    @cached_property
    def _imitation(self) -> Imitation:
        seed = self.settings.seed or 0
        distinct = [model for model in self._best_first if model not in self._copies[1]]
        return Imitation.of(MetricSample.of(self.sample, str(self.settings.metric), seed), distinct, seed)

    @property
    def _best_first(self) -> list[int]:
        return sorted(self.limits.candidates, key=self.losses.__getitem__)

    def _too_alike(self, rule: str) -> tuple[float, Dropped]:
        models, settings = self.limits.candidates, replace(self.settings, tau=rule)
        predictions = self.whole[list(models)]
        order = self._best_first
        if rule == "auto" and settings.budget is not None and self.pool.costs is not None:
            order.sort(key=self.pool.costs.__getitem__)
        return too_alike(predictions, models, order, self.limits.keep, self.pool.models, settings)

    def _within_limits(self, unlimited: Selection, wanted: list[int]) -> list[int]:
        selection = replace(unlimited, max_models=self.settings.max_models or np.inf)
        if self.settings.budget is not None and self.pool.costs is not None:
            selection = replace(selection, costs=self.pool.costs, budget=self.settings.budget)
        if selection.allows(wanted):
            return wanted
        best = next(model for model in self._best_first if selection.candidates[model])
        return min(selection.within_limits(best), key=self._imitation.loss)

    def _curve(self, sets: Iterator[list[int]]) -> Iterator[dict[str, Any]]:
        """A point for each model that goes. Those that go together share a loss."""
        left, costs = next(sets), self.pool.costs

        def point(loss: float) -> dict[str, Any]:
            cost = {} if costs is None else {"cost": float(costs[sorted(left)].sum())}
            return {"models": len(left), "loss": loss, **cost}

        yield point(self._imitation.loss(left))
        for models in sets:
            loss = self._imitation.loss(models)
            for removed in sorted(set(left) - set(models)):
                left = [model for model in left if model != removed]
                yield point(loss) | {"removed": self.pool.models[removed]}
