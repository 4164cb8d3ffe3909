"""The reader of binary, multiclass, multilabel and regression predictions."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace

from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.feedback import log
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.formats.lazy import Scratch
from corestack_cli.guards import MisalignedError
from corestack_cli.inputs.join.frame import RowOrderError
from corestack_cli.inputs.meaning.known import Known
from corestack_cli.inputs.meaning.new_job import open_new_job
from corestack_cli.inputs.meaning.oof_job import open_oof_job
from corestack_cli.inputs.reader import Reading, lone_store
from corestack_cli.inputs.tabular.from_store import read_stored
from corestack_cli.inputs.tabular.new_pool import MissingModelError, read_new_pool
from corestack_cli.inputs.tabular.oof_pool import read_pool
from corestack_cli.storage.store import is_store, open_store


class TabularReader:
    def recognises(self, sources: Sequence[str], settings: OofSettings) -> bool:
        return True

    @contextmanager
    def read_oof(self, sources: Sequence[str], settings: OofSettings, runtime: Runtime) -> Iterator[Reading]:
        pools = [open_store(address, ["pool"]).manifest["oof"] for address in filter(is_store, sources)]
        former = pools[0] if pools else {}
        if settings.positive is None and former.get("unnamed_columns"):  # It was made with --positive.
            settings = replace(settings, positive=former["positive"])
        with closing(Scratch()) as scratch:
            reading = read_pool(open_oof_job(sources, settings, scratch), settings, runtime, scratch)
            columns = reading.understood["columns"]
            for role, name in former.get("columns", {}).items():
                # A pool's arrays are `ids` and `labels`, whatever the user's were.
                if columns.get(role) == [role]:
                    columns[role] = name
            yield reading

    @contextmanager
    def read_new(self, sources: Sequence[str], expected: Expected, runtime: Runtime) -> Iterator[Reading]:
        with closing(Scratch()) as scratch:

            def read(wanted: Sequence[str]) -> Reading:
                if address := lone_store(sources):
                    return read_stored(address, expected, wanted, runtime)
                job, clue = open_new_job(sources, Known(expected.oof), wanted, scratch)
                return read_new_pool(job, expected, wanted, runtime, scratch, clue)

            yield with_optional(read, expected)


def with_optional(read: Callable[[Sequence[str]], Reading], expected: Expected) -> Reading:
    """Read the optional models too, if they are all there and sound.

    A missing or unreadable one never stops a blend. Rows or classes out of order do: reading fewer models
    would only leave less evidence of which files are at fault.
    """
    if expected.optional:
        try:
            return read([*expected.required, *expected.optional])
        except (MisalignedError, RowOrderError):
            raise
        except MissingModelError:
            pass
        except InputError as error:
            reading = read(expected.required)
            log.info(
                f"Only the retained models were read, as there is a fault in one that was dropped: {error}"
            )
            return reading
    return read(expected.required)


READER = TabularReader()
