"""An S3 bucket as a medium, through obstore.

Each process takes its endpoint and credentials from its own `AWS_*` variables, so none travel to workers.
"""

import os
import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from corestack_cli.core.errors import InputError
from corestack_cli.storage.address import resolve
from corestack_cli.storage.errors import OutageError
from corestack_cli.storage.lease import leased
from corestack_cli.storage.medium import REQUESTS_AT_ONCE

try:
    import obstore
    from obstore import exceptions
    from obstore.store import S3Store
except ImportError:
    raise InputError("s3:// addresses need obstore: pip install 'corestack-cli[s3]'") from None

if TYPE_CHECKING:
    from obstore import GetOptions, PutMode
    from obstore.store import BackoffConfig, ObjectStore

PATIENCE = timedelta(seconds=20)
"""How long a failing request is repeated before the bucket counts as unavailable."""

_PIECE_BYTES = 8 * 2**20


@dataclass(frozen=True)
class Bucket:
    store: "ObjectStore"

    def read(self, address: str, limit: int | None = None) -> bytes | None:
        if limit is None:
            return None if (found := self._get(address)) is None else bytes(found)
        size = self._size(address)
        if not size:
            return None if size is None else b""
        return None if (found := self._get(address, {"range": (0, limit)})) is None else bytes(found)

    def read_into(self, address: str, buffer: memoryview) -> bytes | None:
        if (found := self._get(address)) is None:
            return None
        buffer[: len(found)] = found[: len(buffer)]
        return bytes(found[len(buffer) :])

    def tail(self, address: str, count: int) -> bytes | None:
        return None if (found := self._get(address, {"range": {"suffix": count}})) is None else bytes(found)

    def stream(self, address: str) -> Iterator[memoryview]:
        for start in range(0, self._size(address) or 0, _PIECE_BYTES):
            if (piece := self._get(address, {"range": (start, start + _PIECE_BYTES)})) is None:
                raise InputError(f"{address} was removed while it was being read.")
            yield piece

    def is_file(self, address: str) -> bool:
        return self._size(address) is not None

    def children(self, folder: str) -> list[str]:
        with _explaining("list", folder):
            listing = obstore.list_with_delimiter(self.store, _key(folder))
            # Servers that are built on real folders go on listing those that have been emptied.
            folders = [key for key in listing["common_prefixes"] if next(self._objects(key), None)]
        keys = [*folders, *(item["path"] for item in listing["objects"])]
        return sorted(key.rpartition("/")[2] for key in keys if key != _key(folder))

    def sizes(self, folder: str) -> dict[str, int]:
        with _explaining("list", folder):
            return dict(self._objects(_key(folder)))

    def write(self, address: str, *parts: bytes | memoryview) -> None:
        with _explaining("write", address):
            obstore.put(self.store, _key(address), b"".join(parts), use_multipart=False)

    def replace(self, address: str, data: bytes, scratch_folder: str | None = None) -> None:
        self.write(address, data)

    def adopt(self, scratch: Path, address: str) -> None:
        with _explaining("write", address):
            obstore.put(self.store, _key(address), scratch, chunk_size=_PIECE_BYTES, max_concurrency=4)

    def touch(self, address: str) -> None:
        """Make never looks at a bucket."""

    def remove(self, address: str) -> None:
        keys = [f"{_key(address)}/{name}" for name in self.sizes(address)]
        self._delete(address, keys or [_key(address)])

    def move_folder(self, source: str, target: str, last: str) -> None:
        """Copies on the server, as S3 has no rename. The caller removes `source` afterwards."""
        names = self.sizes(source).keys()
        if not names:
            return

        def copy(name: str) -> None:
            with _explaining("write", target):
                obstore.copy(self.store, f"{_key(source)}/{name}", f"{_key(target)}/{name}")

        self._delete(target, [f"{_key(target)}/{last}"])
        self._delete(target, [f"{_key(target)}/{name}" for name in self.sizes(target).keys() - names])
        with ThreadPoolExecutor(REQUESTS_AT_ONCE) as threads:
            list(threads.map(copy, sorted(names - {last})))
        if last in names:
            copy(last)

    def lock(self, address: str, output: str) -> AbstractContextManager[Callable[[], None]]:
        return leased(self, address, output)

    def read_tagged(self, address: str) -> tuple[bytes, str] | None:
        """A small object and its e-tag."""
        with _explaining("read", address), suppress(FileNotFoundError, exceptions.NotFoundError):
            response = obstore.get(self.store, _key(address))
            tag = response.meta["e_tag"] or ""
            return bytes(response.bytes()), tag
        return None

    def write_if(self, address: str, data: bytes, tag: str | None) -> bool:
        """Write only if the object has this e-tag, or for `None` if there is none."""
        mode: PutMode = "create" if tag is None else {"e_tag": tag}
        with (
            _explaining("write", address),
            suppress(exceptions.AlreadyExistsError, exceptions.PreconditionError),
        ):
            obstore.put(self.store, _key(address), data, mode=mode)
            return True
        return False

    def _get(self, address: str, options: "GetOptions | None" = None) -> memoryview | None:
        with _explaining("read", address), suppress(FileNotFoundError, exceptions.NotFoundError):
            return memoryview(obstore.get(self.store, _key(address), options=options).bytes())
        return None

    def _size(self, address: str) -> int | None:
        with _explaining("read", address), suppress(FileNotFoundError, exceptions.NotFoundError):
            return obstore.head(self.store, _key(address))["size"]
        return None

    def _objects(self, prefix: str) -> Iterator[tuple[str, int]]:
        for page in obstore.list(self.store, prefix):
            yield from (
                (item["path"][len(prefix) + 1 :], item["size"]) for item in page if item["path"] != prefix
            )

    def _delete(self, address: str, keys: list[str]) -> None:
        if keys:
            with _explaining("remove", address), suppress(FileNotFoundError, exceptions.NotFoundError):
                obstore.delete(self.store, keys)


def bucket_of(address: str) -> Bucket:
    settings = frozenset((name, value) for name, value in os.environ.items() if name.startswith("AWS_"))
    with _explaining("open", address):
        return _connect(address.split("/")[2], settings, os.getpid())


@lru_cache(maxsize=8)
def _connect(name: str, settings: frozenset[tuple[str, str]], _process: int) -> Bucket:
    # Whoever names an http:// endpoint has chosen to do without TLS.
    plain_http = any("ENDPOINT" in key and value.startswith("http://") for key, value in settings)
    backoff: BackoffConfig = {"init_backoff": PATIENCE / 100, "max_backoff": PATIENCE / 8}
    return Bucket(
        S3Store(
            name,
            client_options={"allow_http": plain_http},
            retry_config={"max_retries": 100, "retry_timeout": PATIENCE, "backoff": backoff},
        )
    )


def _key(address: str) -> str:
    return resolve(address).removeprefix("s3://").partition("/")[2]


@contextmanager
def _explaining(action: str, address: str) -> Iterator[None]:
    try:
        yield
    except (exceptions.BaseError, OSError, ValueError) as error:
        raise _translate(error, f"Cannot {action} {address}") from error


def _translate(error: Exception, start: str) -> InputError:
    text = str(error)
    if "NoSuchBucket" in text:
        return InputError(f"{start}: there is no such bucket.")
    if isinstance(error, exceptions.PermissionDeniedError | exceptions.UnauthenticatedError) or (
        "403 Forbidden" in text
    ):
        return OutageError(f"{start}: access was denied. Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
    cause = re.sub(r"^Generic S3 error: ", "", text.splitlines()[0]) if text else type(error).__name__
    if not isinstance(error, exceptions.GenericError):
        return InputError(f"{start}: {cause}")
    return OutageError(
        f"{start}: S3 is not serving it ({cause}). Check the service and the AWS_* variables, then run the "
        "command again: finished blocks are kept."
    )
