"""The reader of binary, multiclass, multilabel and regression predictions."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import fields, replace
from functools import partial

from corestack_cli.core.expected import Expected
from corestack_cli.core.manifest import OofSection
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.option import options_given
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.formats.scratch import Scratch
from corestack_cli.inputs.discover import find_files
from corestack_cli.inputs.guess.new import guess_new
from corestack_cli.inputs.guess.new_files import models_without_files
from corestack_cli.inputs.guess.oof import guess
from corestack_cli.inputs.guess.rows import Given
from corestack_cli.inputs.oof_plan import OofPlan
from corestack_cli.inputs.open_files import OpenFiles
from corestack_cli.inputs.reader import Reading, lone_store
from corestack_cli.inputs.refusal import never_advising
from corestack_cli.inputs.sources_file import plan_with, read_sources
from corestack_cli.inputs.tabular.from_store import read_stored, table_of_pool
from corestack_cli.inputs.tabular.new import read_new_pool
from corestack_cli.inputs.tabular.oof import read_pool
from corestack_cli.inputs.tabular.wanted import read_wanted
from corestack_cli.storage.store import is_store, open_store

_OOF_OPTIONS = [field.name for field in fields(OofSettings)]


class TabularReader:
    def recognises(self, sources: Sequence[str], settings: OofSettings) -> bool:
        return True

    @contextmanager
    def read_oof(self, sources: Sequence[str], settings: OofSettings, runtime: Runtime) -> Iterator[Reading]:
        listed = read_sources(sources)
        stores = {address: open_store(address, ["pool"]) for address in sources if is_store(address)}
        for oof in (store.manifest["oof"] for store in stores.values()):
            if oof.get("unnamed_columns"):  # It was made with --positive.
                settings = replace(settings, positive=settings.positive or oof["positive"])
        stated = plan_with(settings, listed)
        given = Given(stated, settings.pred_col, settings.model_col, settings.positive, settings.align)
        tables = {address: table_of_pool(address, store) for address, store in stores.items()}

        with Scratch() as scratch, never_advising(options_given(settings)):
            files = OpenFiles(scratch, runtime.threads, tables)
            plan = guess(sources, given, files, [settings.costs] if settings.costs else [])
            yield read_pool(plan, files, _shown(listed.files if listed else sources), settings, runtime)

    @contextmanager
    def read_new(self, sources: Sequence[str], expected: Expected, runtime: Runtime) -> Iterator[Reading]:
        listed = read_sources(sources)
        with Scratch() as scratch, never_advising(_OOF_OPTIONS):
            files = OpenFiles(scratch, runtime.threads)

            def read(wanted: Sequence[str], expected: Expected) -> Reading:
                if address := lone_store(sources):
                    return read_stored(address, expected, wanted, runtime)
                propose = partial(
                    guess_new, sources, listed.plan if listed else None, wanted, files, expected.row_by_row
                )
                return read_new_pool(
                    propose, wanted, expected, files, _shown([] if listed else sources), runtime
                )

            yield read_wanted(read, expected)

    def absent_models(self, sources: Sequence[str], oof: OofSection) -> set[str]:
        if listed := read_sources(sources):
            return set(oof.models) - set(listed.plan.models)
        with Scratch() as scratch:
            return models_without_files(sources, OofPlan.of(oof), OpenFiles(scratch))


def _shown(sources: Sequence[str]) -> dict[str, str]:
    return {file.path: file.shown for file in find_files(sources)}


READER = TabularReader()
