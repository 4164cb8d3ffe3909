"""All that storage asks of the place where bytes are kept: a disk or an S3 bucket."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Protocol

from corestack_cli.storage.address import is_remote
from corestack_cli.storage.disk import Disk

Bytes = bytes | memoryview


class Backend(Protocol):
    """Reading what is absent gives `None` or nothing. Every other failure is an `InputError`."""

    def read(self, address: str, limit: int | None = None) -> bytes | None:
        """The file, or its first `limit` bytes."""
        ...

    def read_into(self, address: str, buffer: memoryview) -> bytes | None:
        """Fill `buffer` from the start of the file, and return the rest: empty if the file is short."""
        ...

    def tails(self, addresses: Iterable[str], count: int) -> list[bytes | None]:
        """The last `count` bytes of each file."""
        ...

    def is_file(self, address: str) -> bool: ...

    def children(self, folder: str) -> list[str]: ...

    def sizes(self, folder: str) -> dict[str, int]:
        """The size of each file at any depth, by its relative name with forward slashes."""
        ...

    def write(self, address: str, *parts: Bytes) -> None:
        """Write a file that a kill may leave cut short."""
        ...

    def replace(self, address: str, data: bytes, scratch_folder: str | None = None) -> None:
        """Write a file whole or not at all. A kill may leave litter: in `scratch_folder`, or beside it."""
        ...

    def adopt(self, scratch: Path, address: str) -> None:
        """Make a finished local file the one at `address`, whole or not at all."""
        ...

    def touch(self, address: str) -> None: ...

    def remove(self, address: str) -> None:
        """Remove a file, or a folder with all in it."""
        ...

    def move_folder(self, source: str, target: str, last: str) -> None:
        """Put `source` in the place of `target`. Can be repeated after a kill.

        Meanwhile the file named `last` is in `target` only while all that belongs with it is there too,
        and `source` stays whole until then.
        """
        ...

    def lock(self, address: str, output: str) -> AbstractContextManager[Callable[[], None]]:
        """Be the only writer of `output`, by holding the file at `address`, or refuse.

        Yields a function that raises if the lock has been lost.
        """
        ...


def backend_of(address: str) -> Backend:
    if not is_remote(address):
        return Disk()
    from corestack_cli.storage.s3 import Bucket

    return Bucket(address)
