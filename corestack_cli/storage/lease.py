"""A lock on S3, where nothing notices that its holder has died.

The holder rewrites the lock every few seconds with a conditional put. A newcomer watches it: if it changes
the holder is alive, and if not it is taken over. No two clocks are ever compared.
"""

import secrets
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.storage.errors import OutageError, busy

if TYPE_CHECKING:
    from corestack_cli.storage.s3 import Bucket

STALE_SECONDS = 10.0

_BEATS = 5
"""Renewals in the time that makes a lock stale."""


@contextmanager
def leased(bucket: "Bucket", address: str, output: str) -> Iterator[Callable[[], None]]:
    lease = _Lease(bucket, address, output)
    lease.acquire()
    stop = threading.Event()
    heartbeat = threading.Thread(target=lease.renew_until, args=(stop,), daemon=True)
    heartbeat.start()
    reachable = True
    try:
        yield lease.renew
    except OutageError:
        reachable = False
        raise
    finally:
        stop.set()
        heartbeat.join()
        if reachable:
            with suppress(InputError):
                lease.renew()
                bucket.remove(address)


class _Lease:
    def __init__(self, bucket: "Bucket", address: str, output: str) -> None:
        self._bucket, self._address, self._output = bucket, address, output
        self._holder = secrets.token_hex(16).encode()
        self._renewing = threading.Lock()

    def acquire(self) -> None:
        if self._claim(None):
            return
        seen = self._bucket.read_tagged(self._address)
        log.info(
            "%s is locked. Waiting up to %g s to see if its writer is alive.", self._output, STALE_SECONDS
        )
        for _ in range(2 * _BEATS):
            time.sleep(STALE_SECONDS / (2 * _BEATS))
            if (now := self._bucket.read_tagged(self._address)) is None or now != seen:
                break
        if (now is not None and now != seen) or not self._claim(None if now is None else now[1]):
            raise busy(self._output)

    def renew(self) -> None:
        with self._renewing:
            tag = self._our_tag()
            if tag is None or not self._claim(tag):
                raise InputError(
                    f"Another corestack took over {self._output} while this one was stalled. "
                    "This run has stopped and leaves the output to it."
                )

    def renew_until(self, stop: threading.Event) -> None:
        while not stop.wait(STALE_SECONDS / _BEATS):
            # The writer itself finds out, when it renews before its commit.
            with suppress(InputError):
                self.renew()

    def _claim(self, tag: str | None) -> bool:
        content = self._holder + secrets.token_hex(8).encode()
        # A put that was repeated after a lost answer fails against its own first try.
        return self._bucket.write_if(self._address, content, tag) or self._our_tag() is not None

    def _our_tag(self) -> str | None:
        found = self._bucket.read_tagged(self._address)
        return found[1] if found is not None and found[0].startswith(self._holder) else None
