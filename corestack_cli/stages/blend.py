"""The `blend` stage: fitted learners in, a blend that stands alone out."""

from collections.abc import Mapping
from typing import Any

from corestack_cli.core.settings.ensemble import BlendSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.pipeline import steps
from corestack_cli.pipeline.inheritance import with_seed
from corestack_cli.stages.result import Result
from corestack_cli.storage.address import default_output
from corestack_cli.storage.commit import produce
from corestack_cli.storage.draft import Draft
from corestack_cli.storage.memory import require_memory
from corestack_cli.storage.store import is_store, open_store

_COPIES = 4
"""Of the fitted state: as read, unpacked, split by fold, and worked on."""


def run(source: str, output: str | None, settings: BlendSettings, runtime: Runtime) -> Result:
    store = open_store(source, ["fit"])
    settings = with_seed(settings, store.sections.fit)
    pool_address = store.link_address("pool")
    if is_store(pool_address):
        # The pool is not needed, but a fit that it has outdated must not pass for a current one.
        store.follow("pool")

    def build(draft: Draft) -> Mapping[str, Any]:
        require_memory(runtime, _COPIES * store.record.arrays[steps.STATE].stored_bytes, "Blending")
        step = steps.blend(steps.Step.stored_in(store), settings)
        return step.save(draft, pool_address, store.link_fingerprint("pool"))

    output, inputs = output or default_output(source, "blend"), [store.address, pool_address]
    return Result.of(*produce(output, "blend", [store.fingerprint, settings], build, runtime.force, inputs))
