"""S1 for row tasks: drop the models that are too alike, then those not worth their place."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from corestack_cli.core.arrays import Floats
from corestack_cli.core.pool import Pool
from corestack_cli.core.records import pack
from corestack_cli.core.settings.ensemble import PruneSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.blending.floors import fit_floors
from corestack_cli.methods.blending.steering import aimed_at, loss_of
from corestack_cli.methods.forward.equation import PLAIN_MEAN, Rule
from corestack_cli.methods.metrics import metric_named
from corestack_cli.methods.pruning.worth import Loss, prune_by_worth, subset_loss
from corestack_cli.methods.recipes import RECIPES
from corestack_cli.methods.standardising import TargetScales
from corestack_cli.methods.table import Sample
from corestack_cli.storage.memory import require_memory
from corestack_cli.tasks.limits import limits_of
from corestack_cli.tasks.pruning import Choice, Dropped, choose_models, too_alike
from corestack_cli.tasks.rows.fit_sample import draw
from corestack_cli.tasks.rows.scores import as_score, baselines, model_losses
from corestack_cli.tasks.rows.shift_detector import ShiftReference
from corestack_cli.tasks.task import Outcome

_BYTES_A_VALUE = 32
_BYTES_A_PAIR = 160
"""What pruning by worth holds, for each value of its table and for each pair of models."""


def prune(pool: Pool, settings: PruneSettings, runtime: Runtime) -> Outcome:
    limits, metric, seed = limits_of(pool, settings), str(settings.metric), settings.seed or 0
    everyone = range(len(pool.models))
    needed = partial(_pruning_bytes, len(everyone))
    drawn, whole = draw(pool, everyone, RECIPES["auto"].shortlist, seed, runtime, needed)
    require_memory(runtime, needed(drawn.sample.table.predictions[0].size), "Pruning")
    losses = model_losses(drawn, metric)
    alike = TargetScales.of(drawn.sample).of_columns(whole)
    chooser = _Chooser(pool, *_as_judged(drawn.sample, metric), alike, losses, limits.keep, settings)
    choose, to_beat = (
        partial(chooser.choose, limits.candidates),
        baselines(drawn, pool.models, losses, metric),
    )
    summary = choose_models(pool, limits, str(settings.tau), choose, chooser.score, losses.item, to_beat)
    return Outcome(summary, pack(ShiftReference.of(pool.models, drawn.sample, whole)))


def _pruning_bytes(n_models: int, candidates: int) -> int:
    return _BYTES_A_VALUE * n_models * candidates + _BYTES_A_PAIR * n_models**2


def _as_judged(sample: Sample, metric_name: str) -> tuple[Sample, Loss]:
    """The rows that a simple stacker is fitted on, and the loss of what it predicts for them."""
    metric = metric_named(metric_name, type(sample.table.target))
    if metric.transform:
        # On the raw scale, the few largest targets would choose the models.
        table = replace(sample.table, predictions=metric.transform(sample.table.predictions))
        sample = replace(sample, table=table, labels=metric.transform(sample.labels))
        return sample, partial(loss_of, "rmse", sample=sample)
    rule = Rule(PLAIN_MEAN, floors=fit_floors(sample) if metric.positive else None)
    return aimed_at(metric_name, sample), lambda values: loss_of(metric_name, rule.bounded(values), sample)


@dataclass(frozen=True)
class _Chooser:
    """Models are indices into the pool, which is in name order; so names break ties."""

    pool: Pool
    sample: Sample
    loss: Loss
    whole: Floats
    losses: Floats
    keep: Sequence[int]
    settings: PruneSettings

    def choose(self, candidates: Sequence[int], rule: str) -> Choice:
        best_first = sorted(candidates, key=self.losses.__getitem__)
        predictions, settings = self.whole[list(candidates)], replace(self.settings, tau=rule)
        tau, redundant = too_alike(predictions, candidates, best_first, self.keep, self.pool.models, settings)
        distinct = [model for model in candidates if model not in redundant]
        return self._by_worth(tau, distinct, redundant, stop=rule == "auto")

    def score(self, models: Sequence[int]) -> float:
        """By a simple stacker."""
        return as_score(subset_loss(self.sample, models, self.loss), str(self.settings.metric))

    def _by_worth(self, tau: float, models: list[int], dropped: Dropped, stop: bool) -> Choice:
        settings = self.settings
        costs = None if self.pool.costs is None else self.pool.costs[models]
        worth = prune_by_worth(
            self.sample.select(models),
            keep=[models.index(model) for model in self.keep],
            costs=costs,
            max_models=settings.max_models,
            budget=settings.budget,
            loss=self.loss,
            stop=stop,
        )
        left = set(range(len(models)))
        curve: list[dict[str, Any]] = []
        for removed, loss in [(None, worth.full_loss), *worth.steps]:
            if removed is not None:
                if removed not in worth.retained:
                    dropped[models[removed]] = {"reason": self._why([models[index] for index in left])}
                left.remove(removed)
            point = {"models": len(left), "loss": float(loss)}
            point |= {} if costs is None else {"cost": float(costs[sorted(left)].sum())}
            curve.append(point | ({} if removed is None else {"removed": self.pool.models[models[removed]]}))
        return Choice(tau, [models[index] for index in worth.retained], dropped, curve)

    def _why(self, models: Sequence[int]) -> str:
        """Why one of `models` had to go."""
        limit, budget, costs = self.settings.max_models, self.settings.budget, self.pool.costs
        if limit is not None and len(models) > limit:
            return "least worth, to meet --max-models"
        if budget is not None and costs is not None and costs[sorted(models)].sum() > budget:
            return "least worth for its cost, to meet --budget"
        return "adds too little to the others"
