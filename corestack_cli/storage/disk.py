"""The local file system as a medium."""

import errno
import os
import secrets
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from corestack_cli.core.errors import InputError

LOCK = "lock"
NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)

_ABSENT = (FileNotFoundError, NotADirectoryError, IsADirectoryError)


@contextmanager
def explaining(action: str, address: str) -> Iterator[None]:
    """Turn a refusal by the operating system into a message."""
    try:
        yield
    except OSError as error:
        advice = " Free some space, or give -o another disk." if error.errno in NO_SPACE else ""
        raise InputError(f"Cannot {action} {address}: {error.strerror or error}.{advice}") from error


class Disk:
    def read(self, address: str, limit: int | None = None) -> bytes | None:
        with explaining("read", address), suppress(*_ABSENT), Path(address).open("rb") as file:
            return file.read(limit)
        return None

    def read_into(self, address: str, buffer: memoryview) -> bytes | None:
        with explaining("read", address), suppress(*_ABSENT), Path(address).open("rb") as file:
            file.readinto(buffer)
            return file.read()
        return None

    def tail(self, address: str, count: int) -> bytes | None:
        with explaining("read", address), suppress(*_ABSENT), Path(address).open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - count))
            return file.read()
        return None

    def is_file(self, address: str) -> bool:
        with explaining("read", address):
            return Path(address).exists() and not Path(address).is_dir()

    def children(self, folder: str) -> list[str]:
        with explaining("read", folder), suppress(*_ABSENT):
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
    def lock(self, folder: str, output: str) -> Iterator[Callable[[], None]]:
        """The operating system drops this lock with its process, so it is never stale."""
        path = Path(folder, LOCK)
        with explaining("write", output):
            descriptor = _acquire(path, output)
        try:
            yield lambda: None
        finally:
            # POSIX must unlink while it holds the lock; Windows cannot unlink an open file.
            if sys.platform == "win32":
                os.close(descriptor)
            with suppress(OSError):
                path.unlink()
                path.parent.rmdir()
            if sys.platform != "win32":
                os.close(descriptor)


def _acquire(path: Path, output: str) -> int:
    while True:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        except FileNotFoundError:
            continue
        if not _try_lock(descriptor):
            os.close(descriptor)
            raise busy(output)
        # The last holder may have unlinked this file between our opening and locking it.
        with suppress(FileNotFoundError):
            if os.path.samestat(os.fstat(descriptor), path.stat()):
                return descriptor
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def busy(output: str) -> InputError:
    return InputError(f"Another corestack is writing {output}. Wait for it to end, or give -o another name.")
