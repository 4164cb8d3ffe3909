"""The ordered map on a Dask cluster. Workers read and write chunks themselves; only results come back."""

import importlib.metadata
import logging
import pickle
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from corestack_cli.core.errors import InputError
from corestack_cli.core.version import VERSION
from corestack_cli.storage.errors import DamagedError, UnavailableError

try:
    import cloudpickle  # type: ignore[import-untyped]
    import distributed
    from distributed.comm.core import CommClosedError
except ImportError:
    raise InputError("--scheduler needs Dask: pip install 'corestack-cli[cluster]'") from None

Job = TypeVar("Job")
T = TypeVar("T")

CONNECT_SECONDS = 10.0
NO_WORKER_SECONDS = 30.0

_JOBS_PER_THREAD = 2
_AGAIN = "Run the command again: finished blocks are kept."


def map_on_cluster(function: Callable[[Job], T], jobs: Iterable[Job], scheduler: str) -> Generator[T]:
    """Dask runs a lost worker's jobs again, which is safe because a job writes the same whole chunks."""
    with _connected(scheduler) as client:
        window = _JOBS_PER_THREAD * _wait_for_threads(client, scheduler)
        _check_workers(client)
        # Sent once, as a task: unlike scattered data, that can be made again when a worker is lost.
        # Arguments go as bytes, or Dask would look inside them for keys and tasks.
        shared = client.submit(pickle.loads, cloudpickle.dumps(function), pure=False)
        running: deque[Any] = deque()
        for job in jobs:
            running.append(client.submit(_run, shared, cloudpickle.dumps(job), pure=False))
            if len(running) >= window:
                yield _result(running.popleft(), client, scheduler)
        while running:
            yield _result(running.popleft(), client, scheduler)


def _run(function: Callable[[Any], T], job: bytes) -> T:
    # The limit is never lifted: it is one for the process, where other jobs may be running.
    threadpool_limits(1)
    return function(pickle.loads(job))


@contextmanager
def _connected(scheduler: str) -> Iterator[Any]:
    # Dask would print a traceback for each failure that we go on to explain.
    logger = logging.getLogger("distributed")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        try:
            client: Any = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)  # type: ignore[no-untyped-call]
        except (OSError, ValueError) as error:
            raise UnavailableError(
                f"Cannot reach a Dask scheduler at {scheduler}: {error}. Check --scheduler, or leave it out."
            ) from None
        try:
            yield client
        finally:
            with suppress(OSError):
                client.close(CONNECT_SECONDS)
    finally:
        logger.setLevel(level)


def _wait_for_threads(client: Any, scheduler: str) -> int:
    deadline = time.monotonic() + NO_WORKER_SECONDS
    while True:
        with _explaining(client, scheduler):
            threads: int = sum(client.nthreads().values())
        if threads:
            return threads
        if time.monotonic() > deadline:
            raise UnavailableError(f"{scheduler} has had no workers for {NO_WORKER_SECONDS:g} s. {_AGAIN}")
        time.sleep(0.2)


def _check_workers(client: Any) -> None:
    """Another release on a worker would mix two computations without any error."""
    for worker, found in client.run(importlib.metadata.version, "corestack-cli", on_error="return").items():
        if found != VERSION and isinstance(found, str | ImportError):
            has = f"corestack {found}" if isinstance(found, str) else "no corestack"
            raise InputError(f"The worker {worker} has {has}. Install corestack {VERSION} there.")


def _result(future: Any, client: Any, scheduler: str) -> Any:
    with _explaining(client, scheduler):
        while not future.done():
            with suppress(TimeoutError):
                future.exception(timeout=1)
                break
            _wait_for_threads(client, scheduler)
        return future.result()


@contextmanager
def _explaining(client: Any, scheduler: str) -> Iterator[None]:
    try:
        yield
    except distributed.KilledWorker:
        raise UnavailableError(f"One block ended several workers, which may lack memory. {_AGAIN}") from None
    except DamagedError as error:
        raise DamagedError(f"{error} A worker found this: check first that it sees the same files.") from None
    except Exception as error:
        if isinstance(error, CancelledError | CommClosedError) or client.status != "running":
            raise UnavailableError(f"Lost the Dask scheduler at {scheduler}. {_AGAIN}") from None
        raise
