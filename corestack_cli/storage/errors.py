"""The failures of storage, and their messages. All end in exit status 2."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager

from corestack_cli.core.errors import InputError

NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


class DamagedError(InputError):
    """A store of ours is no longer what was committed. Writing it again mends it."""


class UnavailableError(InputError):
    """A service stopped answering. Finished blocks are kept for the next run."""


class OutageError(UnavailableError):
    """The backend itself stopped answering, so there is no use in trying to tidy up on it."""


def damaged(store: str, fault: str) -> DamagedError:
    return DamagedError(f"{store} is damaged: {fault}. Run the command that made it again, with --force.")


def busy(output: str) -> InputError:
    return InputError(f"Another corestack is writing {output}. Wait for it to end, or give -o another name.")


@contextmanager
def explaining(action: str, address: str) -> Iterator[None]:
    """Turn a refusal by the operating system into a message."""
    try:
        yield
    except OSError as error:
        advice = " Free some space, or give -o another disk." if error.errno in NO_SPACE else ""
        raise InputError(f"Cannot {action} {address}: {error.strerror or error}.{advice}") from error
