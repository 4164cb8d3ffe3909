"""Requests to S3, through obstore: how long each may take, when it is repeated, and why it failed.

Each process takes its endpoint and credentials from its own `AWS_*` variables, so none travel to workers.
"""

import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, Any, TypeVar

import obstore
from obstore import exceptions
from obstore.store import ObjectStore, S3Store

from corestack_cli.core.errors import InputError
from corestack_cli.storage.address import resolve
from corestack_cli.storage.errors import OutageError

if TYPE_CHECKING:
    from obstore.store import BackoffConfig

T = TypeVar("T")

WAITS = (4.0, 8.0, 16.0)
"""The seconds given to each try of a request: to be answered, or for a passing fault to clear."""

BYTES_PER_WAIT = 512 * 2**10
"""An upload shows no progress, so it gets a wait for every so many bytes. A download may go on while data
keeps coming."""

_PASSING_FAULT = re.compile(r"HTTP error|status code: (5\d\d|408|429)")
_ENDPOINT = re.compile(r"AWS_ENDPOINT(_URL(_S3)?)?")
_SENT_IN_HEADERS = ("AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN", "AWS_REGION", "AWS_DEFAULT_REGION")


def send(
    action: str, address: str, request: Callable[[ObjectStore], T], size: int = 0, in_parts: bool = False
) -> T:
    """Make a request that is safe to repeat. It uploads `size` bytes, or parts of that size.

    obstore's own retries do not suffice: it repeats no conditional put or deletion that timed out, and
    never gives a slow request more time.
    """
    # A power of two, so that few clients are made.
    scale = 1 << (max(size - 1, 0) // BYTES_PER_WAIT).bit_length()

    def attempt(wait: float) -> T:
        # A part that hangs is repeated by obstore, as we could only start the whole file again.
        return request(_store(address, wait * scale, patience=2 * wait * scale if in_parts else wait))

    with _explaining(action, address):
        for wait in WAITS[:-1]:
            end = time.monotonic() + wait
            try:
                return attempt(wait)
            except exceptions.GenericError as error:
                if not _PASSING_FAULT.search(str(error)):
                    raise
            if scale > 1:
                # Tell a slow link from a dead service before spending an even longer wait on it.
                send(action, address, lambda store: _ask_for(store, address))
            time.sleep(max(0, end - time.monotonic()))
        return attempt(WAITS[-1])


def store_for_library(address: str) -> ObjectStore:
    """For code that makes its own requests, which only obstore can repeat."""
    with _explaining("open", address):
        return _store(address, WAITS[-1], patience=sum(WAITS))


def key_of(address: str) -> str:
    return resolve(address).removeprefix("s3://").partition("/")[2]


def _ask_for(store: ObjectStore, address: str) -> None:
    with suppress(FileNotFoundError, exceptions.NotFoundError):
        obstore.head(store, key_of(address))


def _store(address: str, wait: float, patience: float) -> ObjectStore:
    variables = frozenset((name, value) for name, value in os.environ.items() if name.startswith("AWS_"))
    return _connect(address.split("/")[2], variables, wait, patience, os.getpid())


@lru_cache(maxsize=64)
def _connect(
    bucket: str, variables: frozenset[tuple[str, str]], wait: float, patience: float, _process: int
) -> ObjectStore:
    """`wait` is the longest silence in a request, and `patience` how long obstore goes on repeating it."""
    given = dict(variables)
    _refuse_malformed(bucket, given)
    # Whoever names an http:// endpoint has chosen to do without TLS.
    plain_http = any("ENDPOINT" in name and value.startswith("http://") for name, value in variables)
    defaults: dict[str, object] = {"allow_http": plain_http}
    if "AWS_TIMEOUT" not in given:
        defaults |= {"timeout": timedelta(days=1), "read_timeout": timedelta(seconds=wait)}
    # `config` adds to what obstore reads from the environment, where `client_options` would replace it.
    config: Any = {name: value for name, value in defaults.items() if f"AWS_{name.upper()}" not in given}
    first = timedelta(seconds=WAITS[0])
    backoff: BackoffConfig = {"init_backoff": first / 20, "max_backoff": first / 2}
    return S3Store(
        bucket,
        config=config,
        retry_config={"max_retries": 25, "retry_timeout": timedelta(seconds=patience), "backoff": backoff},
    )


def _refuse_malformed(bucket: str, variables: dict[str, str]) -> None:
    """obstore panics on these, at the first request."""
    if not re.fullmatch(r"[\w.:-]+", bucket, re.ASCII):
        raise ValueError(f"{bucket!r} is not the name of a bucket.")
    for name, value in variables.items():
        if _ENDPOINT.fullmatch(name) and not re.fullmatch(r"https?://[!-~]+", value, re.IGNORECASE):
            raise ValueError(f"{name} must start with http:// or https://, and have no spaces.")
        if name in _SENT_IN_HEADERS and not value.isprintable():
            raise ValueError(f"{name} holds a line break or another hidden character. Set it again.")


@contextmanager
def _explaining(action: str, address: str) -> Iterator[None]:
    start = f"Cannot {action} {address}"
    try:
        yield
    except (exceptions.BaseError, OSError, ValueError) as error:
        raise _translate(error, start) from error
    except BaseException as error:
        # The class of a Rust panic cannot be imported, and is no `Exception`.
        if type(error).__name__ != "PanicException":
            raise
        raise InputError(f"{start}: no request can be made ({error}). Check the AWS_* variables.") from None


def _translate(error: Exception, start: str) -> InputError:
    text = str(error)
    if "NoSuchBucket" in text:
        return InputError(f"{start}: there is no such bucket.")
    is_denied = isinstance(error, exceptions.PermissionDeniedError | exceptions.UnauthenticatedError)
    if is_denied or "403 Forbidden" in text:
        return OutageError(f"{start}: access was denied. Check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
    cause = re.sub(r"^Generic S3 error: ", "", text.splitlines()[0]) if text else type(error).__name__
    if not isinstance(error, exceptions.GenericError):
        return InputError(f"{start}: {cause}")
    slow = " If it is only slow, set AWS_TIMEOUT, as in AWS_TIMEOUT=10min." if "TimedOut" in text else ""
    return OutageError(
        f"{start}: S3 is not serving it ({cause}). Check the service and the AWS_* variables, then run the "
        f"command again: finished blocks are kept.{slow}"
    )
