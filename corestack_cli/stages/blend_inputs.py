"""Knowing the files that a blend was made from, wherever they lie now, so that no output replaces one.

The pool keeps their contents' fingerprints, and every manifest their names. The names still serve when a file
has been edited since, or the blend lies apart from its pool.
"""

from collections.abc import Container, Iterator
from pathlib import PurePath

from corestack_cli.core.errors import InputError
from corestack_cli.core.manifest import FilesSection, OofSection
from corestack_cli.pipeline.stores import OpenBlend
from corestack_cli.stages.run_folder import predictions_in
from corestack_cli.storage.address import as_text, resolve, split
from corestack_cli.storage.devices import is_device
from corestack_cli.storage.fingerprint import Contents
from corestack_cli.storage.receipts import Existing
from corestack_cli.storage.store import open_store

_OF_THE_SETTINGS = ("labels", "folds", "costs", "template", "reference", "prior")


def inputs_read(oof: OofSection, sources: Contents, *option_files: Contents) -> list[str]:
    """The fingerprints for a pool to keep. Whatever else lay in its folders is no input."""
    names, skipped = set(_names_in(oof)), oof.skipped
    lists_files = any(source.files for source in oof.sources.values())

    def was_read(file: str) -> bool:
        if not lists_files:
            return not _has_ending(file, skipped)
        # A table may be a folder of parts.
        return _has_ending(file, names) or _has_ending(split(file)[0], names)

    found = {content for file, content in sources.files.items() if was_read(file)}
    found.update(content for contents in option_files for content in contents.files.values())
    found.update(content for store in sources.stores for content in store.record.inputs)
    return sorted(found)


def refuse_blend_inputs(blend: OpenBlend, address: str, flag: str = "-o") -> None:
    """Refuse a file that the blend was fitted on, or that the predictions of its run were made from."""
    old = Existing(address)
    if is_device(address) or not old.is_file or old.is_empty:
        return
    if old.content in _contents_of(blend):
        cause = f"{blend.store.address} was made from it"
    elif not old.is_our("predictions") and _has_the_name_of_an_input(blend, address):
        cause = f"{blend.store.address} was made or run with a file of that name"
    else:
        return
    raise InputError(f"Writing {address} would destroy an input: {cause}. Give {flag} another name.")


def _contents_of(blend: OpenBlend) -> tuple[str, ...]:
    pool = blend.pool_address
    return open_store(pool).record.inputs if pool is not None and blend.was_fitted_on(pool) else ()


def _has_the_name_of_an_input(blend: OpenBlend, address: str) -> bool:
    beside = predictions_in(split(blend.store.address)[0])
    sections = [blend.sections.oof, *(found.section for found in beside if found.section)]
    names = {name for section in sections for name in _names_in(section)}
    return _has_ending(address, names) or _has_ending(resolve(address), names)


def _names_in(section: FilesSection) -> Iterator[str]:
    """The files that a manifest's `oof` or `predict` section says were read."""
    yield from filter(None, (section.labels_file, section.folds_file))
    yield from filter(None, map(section.settings.get, _OF_THE_SETTINGS))
    for source in section.sources.values():
        yield from (*source.files, *source.labels, *source.folds, *source.ids)


def _has_ending(path: str, names: Container[str]) -> bool:
    parts = PurePath(as_text(path)).parts
    return any("/".join(parts[start:]) in names for start in range(len(parts)))
