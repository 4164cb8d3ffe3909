"""Reading an earlier run's settings back from its manifest."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.core.manifest import Section
from corestack_cli.core.records import from_plain
from corestack_cli.core.settings.ensemble import PruneSettings
from corestack_cli.core.settings.oof import as_given
from corestack_cli.core.settings.option import flag_of
from corestack_cli.core.settings.shared import NO_GROUPS
from corestack_cli.inputs.reader import lone_store
from corestack_cli.inputs.sources_file import PATH_SETTINGS
from corestack_cli.pipeline.stores import refuse_run_folder
from corestack_cli.storage.record import FORMAT
from corestack_cli.storage.store import Store, open_store
from corestack_cli.storage.yaml_files import load_yaml


@dataclass(frozen=True)
class _RunManifest:
    format: int
    oof: Section
    prune: Section
    fit: Section
    blend: Section


def settings_like(
    like: str, sources: Sequence[str], options: Mapping[str, Any]
) -> dict[str, Mapping[str, Any]]:
    """By stage. A pool is taken as it was gathered."""
    manifest = _read(like)
    gathering = {name: manifest.oof.settings.get(name) for name in ("seed", "drop")}
    if lone_store(sources) is None:
        gathering = {
            name: value
            for name, value in as_given(manifest.oof.settings).items()
            if name not in PATH_SETTINGS
        }
        for name in PATH_SETTINGS:
            # Such a file belongs to its dump: the old labels would be wrong for new rows.
            if (old := manifest.oof.settings.get(name)) and not options.get(name):
                log.warning(f"{like} was made with --{name} {old}, and this run has no --{name}.")
    return {
        "oof": gathering,
        "prune": manifest.prune.settings,
        "fit": manifest.fit.settings,
        "blend": manifest.blend.settings,
    }


def for_models(settings: PruneSettings, typed: Collection[str], models: Collection[str]) -> PruneSettings:
    """Models come and go, so an earlier `--keep` or `--drop` yields to the pool and the user."""
    for own, opposite in (("keep", "drop"), ("drop", "keep")):
        if own in typed:
            continue
        names = [name for name in getattr(settings, own) if name not in getattr(settings, opposite)]
        for name in names:
            if name not in models:
                log.warning(f"--like has --{own} {name}, and this pool has no such model.")
        present: dict[str, Any] = {own: tuple(name for name in names if name in models)}
        settings = replace(settings, **present)
    return settings


def refuse_unlike_pool(like: str, pool: Store, typed: Collection[str]) -> None:
    """Without these, rows would be held out or counted otherwise than in the run that is to be repeated."""
    has = {
        "folds": "folds" in pool,
        "group_col": "groups" in pool,
        "time_col": "times" in pool,
        "weight_col": "weights" in pool,
        "time_ordered": pool.sections.oof.time_ordered,
    }
    old = _read(like).oof.settings
    for name, there in has.items():
        if old.get(name) not in (None, False, NO_GROUPS) and not (there or name in typed):
            raise InputError(
                f"{like} was made with {flag_of(name)}, and these predictions were gathered without it. "
                f"Gather them with it, or give --like a copy of the manifest without its `{name}` setting."
            )


def _read(like: str) -> _RunManifest:
    """The manifest serves without its store, as when only the YAML is kept in version control."""
    refuse_run_folder(like)
    plain = load_yaml(like) if like.endswith((".yaml", ".yml")) else open_store(like).manifest
    if isinstance(plain, dict) and isinstance(plain.get("format"), int) and plain["format"] > FORMAT:
        raise InputError(f"{like} is in format {plain['format']}, from a newer corestack. Upgrade to use it.")
    return from_plain(plain, _RunManifest, f"{like} is not the whole manifest of a blend")
