"""Outputs that are written to and never replaced: pipes, `/dev/null` and the process's own descriptors."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from corestack_cli.storage.address import is_remote
from corestack_cli.storage.errors import explaining

_STREAMS = {"/dev/stdout": 1, "/dev/stderr": 2}
_NUMBERED = re.compile(r"/(?:dev|proc/self)/fd/([0-9]+)")


def is_device(address: str) -> bool:
    if _descriptor(address) is not None:
        return True
    path = Path(address)
    with explaining("write", address):
        return not is_remote(address) and path.exists() and not (path.is_file() or path.is_dir())


@contextmanager
def open_device(address: str) -> Iterator[BinaryIO]:
    """A descriptor is used as it is: opening it by name would empty a file that the shell appends to."""
    descriptor = _descriptor(address)
    target = address if descriptor is None else descriptor
    with explaining("write", address), open(target, "wb", closefd=descriptor is None) as device:
        yield device


def _descriptor(address: str) -> int | None:
    return int(found[1]) if (found := _NUMBERED.fullmatch(address)) else _STREAMS.get(address)
