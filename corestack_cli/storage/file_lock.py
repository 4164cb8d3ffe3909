"""A lock on a disk. The operating system drops it with its process, so it is never stale."""

import errno
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from corestack_cli.core.feedback import log
from corestack_cli.storage.errors import busy, explaining

_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)
"""What Lustre, NFS and FUSE answer when they are mounted without locks."""


@contextmanager
def locked(path: Path, output: str) -> Iterator[Callable[[], None]]:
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
        if sys.platform != "win32":
            os.close(descriptor)
        # Only now, because NFS keeps an unlinked file in its folder until it is closed.
        with suppress(OSError):
            path.parent.rmdir()


def _acquire(path: Path, output: str) -> int:
    while True:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
        except FileNotFoundError:
            continue
        try:
            _lock(descriptor, output)
            # The last holder may have unlinked this file between our opening and locking it.
            with suppress(FileNotFoundError):
                if os.path.samestat(os.fstat(descriptor), path.stat()):
                    return descriptor
        except BaseException:
            os.close(descriptor)
            raise
        os.close(descriptor)


def _lock(descriptor: int, output: str) -> None:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        raise busy(output) from None
    except OSError as error:
        if error.errno not in _NO_LOCKS:
            raise
        log.warning("The file system of %s has no locks. Do not let two runs write it at once.", output)
