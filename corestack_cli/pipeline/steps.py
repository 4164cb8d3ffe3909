"""The three fitting steps, from a manifest to the next, apart from where their results are kept."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from corestack_cli.core.blas import one_blas_thread
from corestack_cli.core.feedback import working
from corestack_cli.core.manifest import Plain, Sections
from corestack_cli.core.pool import Pool
from corestack_cli.core.records import from_plain, to_plain
from corestack_cli.core.settings.ensemble import BlendSettings, FitSettings, PruneSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.settings.shared import Seeded
from corestack_cli.core.targets import Target, target_of
from corestack_cli.methods.forward.output import Output
from corestack_cli.pipeline.inheritance import method_of_recipe, pruning_of_recipe, recorded
from corestack_cli.storage.draft import Draft
from corestack_cli.storage.store import Store
from corestack_cli.tasks import task_named
from corestack_cli.tasks.limits import DROPPED
from corestack_cli.tasks.task import Predictor, Task

STATE = "state"
"""The array in which a stage leaves what the next one needs."""


@dataclass(frozen=True)
class Step:
    """A manifest, and what its last stage left for the next."""

    manifest: Plain
    state: bytes

    @classmethod
    def stored_in(cls, store: Store) -> "Step":
        return cls(store.manifest, store.read_bytes(STATE))

    @cached_property
    def sections(self) -> Sections:
        return Sections(self.manifest)

    @property
    def task(self) -> Task:
        return task_named(self.sections.oof.task)

    @property
    def target(self) -> Target:
        return target_of(self.sections.oof.task, self.sections.oof.classes)

    @property
    def output(self) -> Output:
        return Output(self.target, self.sections.oof.label_values or self.target.names)

    @property
    def retained(self) -> tuple[str, ...]:
        return self.sections.prune.retained

    def predictor(self) -> Predictor:
        """Of the last step."""
        return self.task.ensembler.predictor(self.state, self.target)

    def save(self, draft: Draft, pool_address: str, pool_fingerprint: str) -> Plain:
        draft.write_bytes(STATE, self.state)
        draft.link("pool", pool_address, pool_fingerprint)
        return self.manifest


def prune(pool: Pool, manifest: Plain, settings: PruneSettings, runtime: Runtime) -> Step:
    # `run` gives --drop to `oof` too, which then leaves those models out of the pool.
    gone = Sections(manifest).oof.dropped
    whole = replace(
        pruning_of_recipe(settings), drop=tuple(name for name in settings.drop if name not in gone)
    )
    with one_blas_thread(), working("Pruning"):
        outcome = task_named(pool.task).ensembler.prune(pool, whole, runtime)
    section = {
        "recipe": whole.recipe,
        "metric": whole.metric,
        "similarity": whole.similarity,
        **outcome.summary,
        "dropped": outcome.summary["dropped"] | {name: {"reason": DROPPED} for name in gone},
    }
    return Step(_with_section(manifest, "prune", section, settings), outcome.state)


def keep_all(pool: Pool, manifest: Plain, settings: FitSettings, runtime: Runtime) -> Step:
    """What `fit` starts from when it is given a pool."""
    keeping = PruneSettings(settings.seed, settings.recipe, settings.metric, tau="1", keep=pool.models)
    step = prune(pool, manifest, keeping, runtime)
    section = step.manifest["prune"] | {"rule": "none", "settings": recorded(replace(keeping, keep=()))}
    return Step({**manifest, "prune": section}, step.state)


def fit(pool: Pool, pruned: Step, settings: FitSettings, runtime: Runtime) -> Step:
    with one_blas_thread(), working("Fitting"):
        outcome = pruned.task.ensembler.fit(pool, pruned.retained, settings, runtime, pruned.state)
    section = {"recipe": settings.recipe, "metric": settings.metric, **outcome.summary}
    return Step(_with_section(pruned.manifest, "fit", section, settings), outcome.state)


def blend(fitted: Step, settings: BlendSettings) -> Step:
    whole = method_of_recipe(settings, fitted.sections.fit.recipe)
    with one_blas_thread(), working("Blending"):
        outcome = fitted.task.ensembler.blend(fitted.state, fitted.target, whole)
    section = {"method": whole.method, **outcome.summary}
    return Step(_with_section(fitted.manifest, "blend", section, settings), outcome.state)


def _with_section(manifest: Plain, stage: str, section: Plain, settings: Seeded) -> Plain:
    return {**manifest, stage: to_plain(section) | {"settings": recorded(settings)}}


@dataclass(frozen=True)
class Pipeline:
    """The three steps in a row, in memory."""

    manifest: Plain
    """Of the pool."""
    pruning: PruneSettings
    fitting: FitSettings
    blending: BlendSettings
    runtime: Runtime
    keeps_all: bool = False

    @classmethod
    def repeating(cls, blend: Store, runtime: Runtime) -> Self:
        """The steps that made this blend, to be taken again on other rows or models."""
        sections = blend.sections
        return cls(
            blend.manifest,
            from_plain(sections.prune.settings, PruneSettings, blend.address),
            from_plain(sections.fit.settings, FitSettings, blend.address),
            from_plain(sections.blend.settings, BlendSettings, blend.address),
            runtime,
            keeps_all=sections.prune.rule == "none",
        )

    def with_tau(self, tau: str) -> Self:
        return replace(self, pruning=replace(self.pruning, tau=tau), keeps_all=False)

    def prune(self, pool: Pool) -> Step:
        return (keep_all if self.keeps_all else prune)(pool, self.manifest, self.pruning, self.runtime)

    def finish(self, pool: Pool, pruned: Step) -> Step:
        return blend(fit(pool, pruned, self.fitting, self.runtime), self.blending)

    def run(self, pool: Pool) -> Step:
        return self.finish(pool, self.prune(pool))
