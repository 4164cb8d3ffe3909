"""A stdout or stderr that cannot be written never stops the work, so the exit status still tells of that."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from _typeshed import ReadableBuffer

_STDOUT, _STDERR = 1, 2


class Outlet(io.FileIO):
    """A descriptor that keeps its first error, and drops all that is written from then on."""

    error: OSError | None = None

    def write(self, data: "ReadableBuffer", /) -> int:
        if self.error is None:
            try:
                return super().write(data)
            except OSError as error:
                self.error = error
        return memoryview(data).nbytes


@contextmanager
def guarded_streams() -> Iterator[Outlet]:
    """Yields the outlet of stdout, which has all that was printed once the block has ended."""
    _hold_closed_descriptors()
    outlet = Outlet(_STDOUT, "w", closefd=False)
    out = _through(outlet, sys.stdout, sys.__stdout__)
    err = _through(Outlet(_STDERR, "w", closefd=False), sys.stderr, sys.__stderr__)
    with redirect_stdout(out), redirect_stderr(err):
        try:
            yield outlet
        finally:
            out.flush()
            err.flush()


def stdout_is_closed() -> bool:
    """As by `>&-`, with which the user says that nothing is to be printed."""
    return sys.__stdout__ is None


def _hold_closed_descriptors() -> None:
    """Else the next file to be opened would become stdout. These are read-only, so writing still fails."""
    while (descriptor := os.open(os.devnull, os.O_RDONLY)) <= _STDERR:
        pass
    os.close(descriptor)


def _through(outlet: Outlet, stream: TextIO | None, original: TextIO | None) -> TextIO:
    # A caller's own stream is theirs to guard, and Windows' console is not written as a file.
    if stream is not None and (stream is not original or (sys.platform == "win32" and stream.isatty())):
        return stream
    encoding = "utf-8" if stream is None else stream.encoding
    # A name that the terminal's encoding lacks must not fail a finished stage.
    return io.TextIOWrapper(io.BufferedWriter(outlet), encoding, errors="replace", line_buffering=True)
