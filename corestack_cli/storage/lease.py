"""A lock on S3, where nothing notices that its holder has died.

The holder rewrites the lock every few seconds with a conditional put. A newcomer watches it: if it changes
the holder is alive, and if not it is taken over. No two clocks are ever compared.
The holder changes the bucket only while its last renewal is too recent for anyone to have taken over.
"""

import math
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Protocol

from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.storage.address import contains, split
from corestack_cli.storage.errors import OutageError, busy

STALE_SECONDS = 10.0

_BEATS = 5
"""Renewals in the time that makes a lock stale. Each has a thread, so one that hangs delays no other."""

_CATCH_UP_SECONDS = 30.0
"""How long a writer waits for a renewal that is answered in time to be of use."""

_JOIN_SECONDS = 0.5
"""A renewal that hangs for longer is left behind: being conditional, it can do no harm."""

_HELD: ContextVar[tuple["_Lease", ...]] = ContextVar("leases", default=())


class TaggedObjects(Protocol):
    """What a lease needs of a bucket."""

    def read_tagged(self, address: str) -> tuple[bytes, str] | None: ...

    def write_if(self, address: str, data: bytes, tag: str | None) -> bool: ...

    def remove(self, address: str) -> None: ...


@contextmanager
def leased(bucket: TaggedObjects, address: str, output: str) -> Iterator[Callable[[], None]]:
    lease = _Lease(bucket, address, output)
    lease.acquire()
    outer = _HELD.get()
    _HELD.set((*outer, lease))
    reachable = True
    try:
        with _renewing(lease):
            yield lease.renew
    except OutageError:
        reachable = False
        raise
    finally:
        try:
            # A lock that is left behind only goes stale.
            with suppress(InputError):
                if reachable:
                    lease.renew()
                    bucket.remove(address)
        finally:
            _HELD.set(outer)


def confirm_leases() -> None:
    """Raise unless every lock that the caller took is still its own. Asks the bucket only when in doubt."""
    for lease in _HELD.get():
        lease.confirm()


def staging_for(address: str) -> str | None:
    """A place beside the caller's lock, which the next holder clears. `None` if `address` needs none."""
    held = _HELD.get()
    if not held or contains(split(held[-1].address)[0], address):
        return None
    return f"{held[-1].address}.{secrets.token_hex(8)}"


@contextmanager
def _renewing(lease: "_Lease") -> Iterator[None]:
    stop = threading.Event()
    threads = [
        threading.Thread(target=lease.renew_until, args=(stop, beat), daemon=True) for beat in range(_BEATS)
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        for thread in threads:
            thread.join(_JOIN_SECONDS)


class _Lease:
    def __init__(self, bucket: TaggedObjects, address: str, output: str) -> None:
        self.address = address
        self._bucket, self._output = bucket, output
        self._holder = secrets.token_hex(16).encode()
        self._renewed = -math.inf
        self._lost = False

    def acquire(self) -> None:
        if self._claim(None):
            return
        seen = self._bucket.read_tagged(self.address)
        log.info(
            "%s is locked. Waiting up to %g s to see if its writer is alive.", self._output, STALE_SECONDS
        )
        for _ in range(2 * _BEATS):
            time.sleep(STALE_SECONDS / (2 * _BEATS))
            if (now := self._bucket.read_tagged(self.address)) is None or now != seen:
                break
        if (now is not None and now != seen) or not self._claim(None if now is None else now[1]):
            raise busy(self._output)

    def renew(self, is_wanted: Callable[[], bool] = lambda: True) -> None:
        # The wall clock, as the monotonic one stands still while the machine sleeps.
        began = time.time()
        tag = self._our_tag()
        # An answer that outlasts the writer must not make its lock look alive.
        if not is_wanted():
            return
        if tag is None or not self._claim(tag):
            self._lost = True
            raise InputError(
                f"Another corestack took over {self._output} while this one was stalled. "
                "This run has stopped and leaves the output to it."
            )
        self._renewed = began

    def confirm(self) -> None:
        deadline = time.monotonic() + _CATCH_UP_SECONDS
        # One beat is kept in hand for the caller's request to arrive.
        while self._lost or not 0 <= time.time() - self._renewed < STALE_SECONDS * (1 - 1 / _BEATS):
            if time.monotonic() > deadline:
                raise OutageError(
                    f"S3 answers too slowly to keep {self._output} locked. Check the service, then run the "
                    "command again: finished blocks are kept."
                )
            self.renew()

    def renew_until(self, stop: threading.Event, beat: int) -> None:
        turn = time.monotonic() + STALE_SECONDS * (beat + 1) / _BEATS
        while not stop.wait((turn - time.monotonic()) % STALE_SECONDS):
            # The writer itself finds out, before its next change.
            with suppress(InputError):
                self.renew(is_wanted=lambda: not stop.is_set())

    def _claim(self, tag: str | None) -> bool:
        content = self._holder + secrets.token_hex(8).encode()
        # A put also fails against another renewal of ours, or its own first try if the answer was lost.
        return self._bucket.write_if(self.address, content, tag) or self._our_tag() is not None

    def _our_tag(self) -> str | None:
        found = self._bucket.read_tagged(self.address)
        return found[1] if found is not None and found[0].startswith(self._holder) else None
