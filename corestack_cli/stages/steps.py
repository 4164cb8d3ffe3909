"""The three fitting steps, from a manifest to the next, apart from where their results are kept."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

from corestack_cli.core.blas import one_blas_thread
from corestack_cli.core.feedback import working
from corestack_cli.core.pool import Pool
from corestack_cli.core.records import from_plain, to_plain
from corestack_cli.core.settings.ensemble import BlendSettings, FitSettings, PruneSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.stages.inheritance import method_of_recipe, pruning_of_recipe, recorded
from corestack_cli.stages.inputs import STATE, target_in, task_of
from corestack_cli.storage.commit import Draft
from corestack_cli.storage.store import Store
from corestack_cli.tasks.limits import DROPPED
from corestack_cli.tasks.task import Predictor


@dataclass(frozen=True)
class Step:
    manifest: Mapping[str, Any]
    state: bytes

    @classmethod
    def stored_in(cls, store: Store) -> "Step":
        return cls(store.manifest, store.read_bytes(STATE))

    @property
    def retained(self) -> tuple[str, ...]:
        return tuple(self.manifest["prune"]["retained"])

    def predictor(self) -> Predictor:
        """Of the last step."""
        return task_of(self.manifest).ensembler.predictor(self.state, target_in(self.manifest))

    def save(self, draft: Draft, pool_address: str, pool_fingerprint: str) -> Mapping[str, Any]:
        draft.write_bytes(STATE, self.state)
        draft.link("pool", pool_address, pool_fingerprint)
        return self.manifest


def prune(pool: Pool, manifest: Mapping[str, Any], settings: PruneSettings, runtime: Runtime) -> Step:
    # `run` gives --drop to `oof` too, which then leaves those models out of the pool.
    gone = manifest["oof"].get("dropped", ())
    whole = replace(
        pruning_of_recipe(settings), drop=tuple(name for name in settings.drop if name not in gone)
    )
    with one_blas_thread(), working("Pruning"):
        outcome = task_of(manifest).ensembler.prune(pool, whole, runtime)
    section = {
        "recipe": whole.recipe,
        "metric": whole.metric,
        "similarity": whole.similarity,
        **outcome.summary,
        "dropped": outcome.summary["dropped"] | {name: {"reason": DROPPED} for name in gone},
    }
    return Step({**manifest, "prune": to_plain(section) | {"settings": recorded(settings)}}, outcome.state)


def keep_all(pool: Pool, manifest: Mapping[str, Any], settings: FitSettings, runtime: Runtime) -> Step:
    """What `fit` starts from when it is given a pool."""
    keeping = PruneSettings(settings.seed, settings.recipe, settings.metric, tau="1", keep=pool.models)
    step = prune(pool, manifest, keeping, runtime)
    section = step.manifest["prune"] | {"rule": "none", "settings": recorded(replace(keeping, keep=()))}
    return Step({**manifest, "prune": section}, step.state)


def fit(pool: Pool, pruned: Step, settings: FitSettings, runtime: Runtime) -> Step:
    manifest = pruned.manifest
    with one_blas_thread(), working("Fitting"):
        outcome = task_of(manifest).ensembler.fit(pool, pruned.retained, settings, runtime, pruned.state)
    section = {"recipe": settings.recipe, "metric": settings.metric, **outcome.summary}
    return Step({**manifest, "fit": to_plain(section) | {"settings": recorded(settings)}}, outcome.state)


def blend(fitted: Step, settings: BlendSettings) -> Step:
    manifest = fitted.manifest
    whole = method_of_recipe(settings, manifest["fit"]["recipe"])
    with one_blas_thread(), working("Blending"):
        outcome = task_of(manifest).ensembler.blend(fitted.state, target_in(manifest), whole)
    section = {"method": whole.method, **outcome.summary}
    return Step({**manifest, "blend": to_plain(section) | {"settings": recorded(settings)}}, outcome.state)


@dataclass(frozen=True)
class Pipeline:
    """The three steps in a row, in memory."""

    manifest: Mapping[str, Any]
    """Of the pool."""
    pruning: PruneSettings
    fitting: FitSettings
    blending: BlendSettings
    runtime: Runtime
    keeps_all: bool = False

    @classmethod
    def repeating(cls, manifest: Mapping[str, Any], address: str, runtime: Runtime) -> Self:
        """The steps that made the blend at `address`, to be taken again on other rows or models."""
        return cls(
            manifest,
            from_plain(manifest["prune"]["settings"], PruneSettings, address),
            from_plain(manifest["fit"]["settings"], FitSettings, address),
            from_plain(manifest["blend"]["settings"], BlendSettings, address),
            runtime,
            keeps_all=manifest["prune"]["rule"] == "none",
        )

    def with_tau(self, tau: str) -> Self:
        return replace(self, pruning=replace(self.pruning, tau=tau), keeps_all=False)

    def prune(self, pool: Pool) -> Step:
        return (keep_all if self.keeps_all else prune)(pool, self.manifest, self.pruning, self.runtime)

    def finish(self, pool: Pool, pruned: Step) -> Step:
        return blend(fit(pool, pruned, self.fitting, self.runtime), self.blending)

    def run(self, pool: Pool) -> Step:
        return self.finish(pool, self.prune(pool))
