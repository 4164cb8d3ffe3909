"""The `fit` stage: the retained set in, fitted and cross-fitted learners out."""

from collections.abc import Mapping
from typing import Any

from corestack_cli.core.settings.ensemble import FitSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.pipeline import steps
from corestack_cli.pipeline.inheritance import with_recipe
from corestack_cli.pipeline.stores import labelled_pool
from corestack_cli.stages.result import Result
from corestack_cli.storage.address import default_output
from corestack_cli.storage.commit import produce
from corestack_cli.storage.draft import Draft
from corestack_cli.storage.store import open_store


def run(source: str, output: str | None, settings: FitSettings, runtime: Runtime) -> Result:
    store = open_store(source, ["pruned", "pool"])
    is_pruned = store.kind == "pruned"
    pool_store = store.follow("pool") if is_pruned else store
    settings = with_recipe(settings, store.sections)

    def build(draft: Draft) -> Mapping[str, Any]:
        pool = labelled_pool(pool_store)
        if is_pruned:
            pruned = steps.Step.stored_in(store)
        else:
            pruned = steps.keep_all(pool, store.manifest, settings, runtime)
        step = steps.fit(pool, pruned, settings, runtime)
        return step.save(draft, pool_store.address, pool_store.fingerprint)

    output, inputs = output or default_output(source, "fit"), [store.address, pool_store.address]
    return Result.of(*produce(output, "fit", [store.fingerprint, settings], build, runtime.force, inputs))
