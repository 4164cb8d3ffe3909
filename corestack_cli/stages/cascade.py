"""The `cascade` stage: a blend in, the order in which to run its models and when to stop out."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from corestack_cli.core.errors import InputError
from corestack_cli.core.records import to_plain
from corestack_cli.core.repairs import repairs_in
from corestack_cli.core.settings.cascade import CascadeSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.pipeline.cascade_fit import fit_cascade
from corestack_cli.pipeline.inheritance import recorded, with_seed
from corestack_cli.pipeline.steps import STATE
from corestack_cli.pipeline.stores import OpenBlend, labelled_pool
from corestack_cli.stages.result import Result
from corestack_cli.storage.address import default_output
from corestack_cli.storage.commit import produce
from corestack_cli.storage.draft import Draft


def run(source: str, output: str | None, settings: CascadeSettings, runtime: Runtime) -> Result:
    blend = OpenBlend.at(source)
    if not blend.task.has_cascades:
        raise InputError(
            f"A cascade stops a row once its class is sure, so it does not apply to {blend.task.name}. To "
            "run fewer models, give --budget or --max-models to prune."
        )
    if any(repairs_in(blend.sections.oof.gauge)):
        raise InputError(
            "--align mended this blend's files, and a cascade sees too few rows to mend new ones. Correct "
            "the files, and fit again."
        )
    pool = blend.pool_store(settings.pool)
    settings = replace(with_seed(settings, blend.sections.blend), pool=None)

    def build(draft: Draft) -> Mapping[str, Any]:
        outcome = fit_cascade(blend, labelled_pool(pool), settings, runtime)
        draft.write_bytes(STATE, outcome.state)
        draft.link("pool", pool.address, pool.fingerprint)
        section = to_plain(outcome.summary) | {"settings": recorded(settings)}
        return {**blend.store.manifest, "cascade": section}

    output, inputs = output or default_output(source, "cascade"), [blend.store.address, pool.address]
    identity = [blend.store.fingerprint, settings]
    return Result.of(*produce(output, "cascade", identity, build, runtime.force, inputs))
