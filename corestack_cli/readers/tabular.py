"""The reader of binary, multiclass, multilabel and regression predictions."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress

from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.readers.decode.lazy import Scratch
from corestack_cli.readers.meaning.job import open_oof_job
from corestack_cli.readers.new_files import open_new_job
from corestack_cli.readers.new_pool import read_new_pool
from corestack_cli.readers.oof_pool import read_pool
from corestack_cli.readers.reader import Expected, Reading
from corestack_cli.readers.stored import read_stored
from corestack_cli.storage.store import is_store


class TabularReader:
    def recognises(self, sources: Sequence[str], settings: OofSettings) -> bool:
        return True

    @contextmanager
    def read_oof(self, sources: Sequence[str], settings: OofSettings, runtime: Runtime) -> Iterator[Reading]:
        with closing(Scratch()) as scratch:
            yield read_pool(open_oof_job(sources, settings, scratch), settings, runtime, scratch)

    @contextmanager
    def read_new(self, sources: Sequence[str], expected: Expected, runtime: Runtime) -> Iterator[Reading]:
        with closing(Scratch()) as scratch:

            def read(wanted: Sequence[str]) -> Reading:
                if len(sources) == 1 and is_store(sources[0]):
                    return read_stored(sources[0], expected, wanted, scratch)
                job, clue = open_new_job(sources, expected, wanted, scratch)
                return read_new_pool(job, expected, wanted, runtime.threads, scratch, clue)

            yield with_optional(read, expected)


def with_optional(read: Callable[[Sequence[str]], Reading], expected: Expected) -> Reading:
    """Read the optional models too if they are all there and sound. Their faults never stop a blend."""
    if expected.optional:
        with suppress(InputError):
            return read([*expected.required, *expected.optional])
    return read(expected.required)


READER = TabularReader()
