"""The results of finished jobs, kept so that a killed run need not repeat them."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Generic, TypeVar

from corestack_cli.core.errors import InputError
from corestack_cli.core.records import pack, unpack
from corestack_cli.storage.backend import backend_of
from corestack_cli.storage.layout import CHECKSUM_BYTES, checksum
from corestack_cli.storage.record import digest

T = TypeVar("T")


@dataclass(frozen=True)
class Journal:
    """Holds any number of passes, each under its description. It belongs to one set of inputs."""

    folder: str

    @staticmethod
    @contextmanager
    def temporary() -> Iterator["Journal"]:
        with tempfile.TemporaryDirectory(prefix="corestack-") as folder:
            yield Journal(folder)

    def entries(self, description: str, result: type[T]) -> "Entries[T]":
        """The results of one pass. Once it has ended they can be walked, in order, any number of times."""
        return Entries(f"{self.folder}/{digest(description)}", result)


@dataclass(frozen=True)
class Entries(Generic[T]):
    folder: str
    result: type[T]

    def add(self, index: int, value: T) -> None:
        packed = pack(value)
        backend_of(self.folder).write(f"{self.folder}/{index}", packed, checksum(packed))

    def finished(self) -> set[int]:
        """The jobs whose entry is whole. A kill may have cut the last one short."""
        return {index for index in self._indices() if self._read(index) is not None}

    def __getitem__(self, index: int) -> T:
        packed = self._read(index)
        if packed is None:
            raise InputError(f"{self.folder}/{index} was changed while in use. Run the command again.")
        return unpack(packed, self.result)

    def end(self, count: int) -> None:
        backend_of(self.folder).write(f"{self.folder}/count", str(count).encode())

    def __iter__(self) -> Iterator[T]:
        count = backend_of(self.folder).read(f"{self.folder}/count")
        if not count:
            raise LookupError("no pass of this description has run to its end")
        return (self[index] for index in range(int(count)))

    def _indices(self) -> list[int]:
        return [int(name) for name in backend_of(self.folder).children(self.folder) if name.isdecimal()]

    def _read(self, index: int) -> bytes | None:
        stored = backend_of(self.folder).read(f"{self.folder}/{index}") or b""
        packed = stored[:-CHECKSUM_BYTES]
        return packed if packed and stored[-CHECKSUM_BYTES:] == checksum(packed) else None
