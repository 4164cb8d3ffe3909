"""The local file system as a backend."""

import errno
import os
import secrets
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from corestack_cli.core.feedback import log
from corestack_cli.storage.errors import busy, explaining

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
"""What Lustre, NFS and FUSE answer when they are mounted without locks."""


class Disk:
    def read(self, address: str, limit: int | None = None) -> bytes | None:
        with _if_a_file(address), Path(address).open("rb") as file:
            return file.read(limit)
        return None

    def read_into(self, address: str, buffer: memoryview) -> bytes | None:
        with _if_a_file(address), Path(address).open("rb") as file:
            file.readinto(buffer)
            return file.read()
        return None

    def tails(self, addresses: Iterable[str], count: int) -> list[bytes | None]:
        return [_tail(address, count) for address in addresses]

    def is_file(self, address: str) -> bool:
        with explaining("read", address):
            return Path(address).exists() and not Path(address).is_dir()

    def children(self, folder: str) -> list[str]:
        with _if_present(folder):
            return sorted(child.name for child in Path(folder).iterdir())
        return []

    def sizes(self, folder: str) -> dict[str, int]:
        found = {}
        with explaining("read", folder):
            for parent, _, names in os.walk(folder, followlinks=True):
                for path in (Path(parent, name) for name in names):
                    with suppress(FileNotFoundError):
                        found[path.relative_to(folder).as_posix()] = path.stat().st_size
        return found

    def write(self, address: str, *parts: bytes | memoryview) -> None:
        path = Path(address)
        with explaining("write", address):
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                file.writelines(parts)

    def replace(self, address: str, data: bytes, scratch_folder: str | None = None) -> None:
        path = Path(os.path.realpath(address))
        scratch = Path(scratch_folder or path.parent, f".{secrets.token_hex(8)}.tmp")
        try:
            with explaining("write", address):
                scratch.parent.mkdir(parents=True, exist_ok=True)
                scratch.write_bytes(data)
            self.adopt(scratch, str(path))
        finally:
            with suppress(OSError):
                scratch.unlink()

    def adopt(self, scratch: Path, address: str) -> None:
        with explaining("write", address):
            with suppress(FileNotFoundError):
                shutil.copymode(address, scratch)
            scratch.replace(address)

    def touch(self, address: str) -> None:
        with explaining("touch", address):
            os.utime(address)

    def remove(self, address: str) -> None:
        path = Path(address)
        with explaining("remove", address), suppress(FileNotFoundError):
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()

    def move_folder(self, source: str, target: str, last: str) -> None:
        if not Path(source).exists():
            return
        replaced = f"{source}.replaced"
        self.remove(replaced)
        with explaining("write", target):
            with suppress(FileNotFoundError):
                Path(target).rename(replaced)
            Path(source).rename(target)

    @contextmanager
    def lock(self, address: str, output: str) -> Iterator[Callable[[], None]]:
        """The operating system drops the lock with its process, so it is never stale or lost."""
        # Here, as only a writer needs it.
        from filelock import FileLock, Timeout

        path, lock = Path(address), FileLock(address, blocking=False, fallback_to_soft=False)
        with explaining("write", output):
            path.parent.parent.mkdir(parents=True, exist_ok=True)
            try:
                path.parent.mkdir(exist_ok=True)
                lock.acquire()
            except Timeout:
                raise busy(output) from None
            except (FileExistsError, FileNotFoundError):
                # A holder that leaves removes the folder, even between two steps of `mkdir`.
                if path.parent.is_file() or path.parent.is_symlink():
                    raise
                raise busy(output) from None
            except OSError as error:
                if error.errno not in _NO_LOCKS:
                    raise
                log.warning(
                    "The file system of %s has no locks. Do not let two runs write it at once.", output
                )
        try:
            yield lambda: None
        finally:
            # Before the release, or the file might be the next holder's. On Windows the release removes it.
            with suppress(OSError):
                path.unlink()
            lock.release()
            # After it, because NFS keeps an unlinked file in its folder until it is closed.
            with suppress(OSError):
                path.parent.rmdir()


def _tail(address: str, count: int) -> bytes | None:
    with _if_a_file(address), Path(address).open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - count))
        return file.read()
    return None


@contextmanager
def _if_present(address: str) -> Iterator[None]:
    with explaining("read", address), suppress(FileNotFoundError, NotADirectoryError):
        try:
            yield
        except OSError as error:
            # Windows calls a name with a glob's `*` invalid, not absent.
            if not (error.errno == errno.EINVAL and set("*?") & set(address)):
                raise


@contextmanager
def _if_a_file(address: str) -> Iterator[None]:
    with _if_present(address), suppress(IsADirectoryError):
        try:
            yield
        except PermissionError:
            # Which is how Windows refuses to open a folder.
            if not Path(address).is_dir():
                raise
