"""The `prune` stage: a pool in, the retained set out."""

from collections.abc import Mapping
from typing import Any

from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.core.settings.ensemble import PruneSettings
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.option import flag_of, options_given
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.pipeline import steps
from corestack_cli.pipeline.inheritance import pruning_of_recipe, with_recipe
from corestack_cli.pipeline.stores import labelled_pool
from corestack_cli.stages.result import Result
from corestack_cli.storage.address import default_output
from corestack_cli.storage.backend import backend_of
from corestack_cli.storage.commit import produce
from corestack_cli.storage.draft import Draft
from corestack_cli.storage.store import Store, is_store, open_store


def run(
    source: str, output: str | None, settings: PruneSettings, runtime: Runtime, labels: str | None = None
) -> Result:
    """With `labels`, the source is someone else's array, and is first gathered into a pool."""
    output = output or default_output(source.removesuffix(".zip"), "pruned")
    if labels is not None:
        source = _gather(source, labels, default_output(output, "pool"), settings, runtime)
    store = _open_pool(source)
    settings = with_recipe(settings, store.sections)
    _warn_of_idle_options(pruning_of_recipe(settings))

    def build(draft: Draft) -> Mapping[str, Any]:
        step = steps.prune(labelled_pool(store), store.manifest, settings, runtime)
        return step.save(draft, store.address, store.fingerprint)

    identity = [store.fingerprint, settings]
    return Result.of(*produce(output, "pruned", identity, build, runtime.force, [store.address]))


def _warn_of_idle_options(settings: PruneSettings) -> None:
    """Not refused: they may come from `--like`, beside a `--recipe` or `--tau` that was typed."""
    if settings.similarity == "pearson":
        for name in filter(("estimator", "lsh").__contains__, options_given(settings)):
            log.warning(f"{flag_of(name)} has no effect, as the models are compared by pearson, not cka.")
    elif settings.lsh and settings.tau == "elbow":
        log.warning("--lsh has no effect, as --tau elbow compares every pair.")


def _gather(source: str, labels: str, output: str, settings: PruneSettings, runtime: Runtime) -> str:
    from corestack_cli.stages import oof

    if not oof.run([source], output, OofSettings(settings.seed, labels), runtime).up_to_date:
        log.info(f"Checked {source} and gathered it into {output}.")
    return output


def _open_pool(source: str) -> Store:
    try:
        return open_store(source, ["pool"])
    except InputError as error:
        if is_store(source) or not backend_of(source).children(source):
            raise
        raise InputError(f"{error} For a (model, row, class) Zarr array, give --labels FILE.") from None
