"""The ordered map on a Dask cluster. Workers read and write chunks themselves; only results come back."""

import logging
import pickle
import pkgutil
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from corestack_cli.core.errors import CorestackError, InputError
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
STALL_SECONDS = 30.0
"""How long to wait for an answer from the cluster, or for a worker that can take a job."""

_FETCH_SECONDS = 600.0
_POLL_SECONDS = 0.5
_JOBS_PER_THREAD = 2
_AGAIN = "Run the command again: finished blocks are kept."


def map_on_cluster(function: Callable[[Job], T], jobs: Iterable[Job], scheduler: str) -> Generator[T]:
    """Dask runs a lost worker's jobs again, which is safe because a job writes the same whole chunks."""
    with _connected(scheduler) as client, _explaining(client, scheduler):
        window = _JOBS_PER_THREAD * _wait_for_threads(client)
        _check_releases(client)
        # Sent once, as a task: unlike scattered data, that can be made again when a worker is lost.
        # Arguments go as bytes, or Dask would look inside them for keys and tasks.
        shared = client.submit(pickle.loads, cloudpickle.dumps(function), pure=False)
        running: deque[Any] = deque()
        for job in jobs:
            running.append(client.submit(_run, shared, cloudpickle.dumps(job), VERSION.encode(), pure=False))
            if len(running) >= window:
                yield _result(running.popleft(), shared, client)
        while running:
            yield _result(running.popleft(), shared, client)


def _run(function: Callable[[Any], T], job: bytes, release: bytes) -> T:
    # A worker may have joined since the cluster was checked.
    _require_release("A worker", VERSION, release.decode())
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
        except Exception as error:  # Each transport has exceptions of its own.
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


def _wait_for_threads(client: Any, *needed: Any) -> int:
    """Wait until the futures in `needed` can make progress. Returns the threads of the active workers."""
    deadline = time.monotonic() + STALL_SECONDS
    while True:
        workers = _ask(client, client.scheduler.identity)["workers"]
        threads = {address: worker["nthreads"] for address, worker in workers.items() if _is_active(worker)}
        paused = workers.keys() - threads.keys()
        finished = bool(needed) and all(future.done() for future in needed)
        if finished or (threads and not (paused and _holds_any(client, paused, needed))):
            return int(sum(threads.values()))
        if time.monotonic() > deadline:
            raise _stalled(client.scheduler.address, paused)
        time.sleep(_POLL_SECONDS)


def _is_active(worker: dict[str, Any]) -> bool:
    """A paused worker starts nothing, but may resume when the job that it is running frees its memory."""
    return worker["status"] == "running" or bool(worker["metrics"].get("task_counts", {}).get("executing"))


def _holds_any(client: Any, workers: set[str], futures: Iterable[Any]) -> bool:
    """Dask may leave a job with a paused worker while the others are idle."""
    assigned = _ask(client, client.scheduler.processing)
    return any(future.key in assigned.get(worker, ()) for worker in workers for future in futures)


def _stalled(scheduler: str, paused: set[str]) -> UnavailableError:
    if not paused:
        return UnavailableError(f"{scheduler} has had no workers for {STALL_SECONDS:g} s. {_AGAIN}")
    return UnavailableError(
        f"{scheduler} has been held up for {STALL_SECONDS:g} s by paused workers, such as {min(paused)}. "
        f"Dask pauses a worker that is short of memory: restart it with a higher --memory-limit. {_AGAIN}"
    )


def _ask(client: Any, request: Callable[[], Any]) -> Any:
    return client.sync(request, callback_timeout=STALL_SECONDS)


def _check_releases(client: Any) -> None:
    """Another release on a worker would mix two computations without any error."""
    # Asked through the standard library, which works whatever is installed there.
    question = (pkgutil.resolve_name, "corestack_cli.core.version:VERSION")
    try:
        found = client.run_on_scheduler(*question, callback_timeout=STALL_SECONDS)
    except ImportError:
        found = None
    _require_release("The scheduler", found, VERSION)
    for worker, found in client.run(*question, on_error="return", callback_timeout=STALL_SECONDS).items():
        # Any other error is from a worker that has just been lost.
        if isinstance(found, str | ImportError):
            _require_release(f"The worker {worker}", found, VERSION)


def _require_release(process: str, found: object, wanted: str) -> None:
    if found != wanted:
        has = f"corestack {found}" if isinstance(found, str) else "no corestack"
        raise InputError(f"{process} has {has}. Install corestack {wanted} there.")


def _result(future: Any, shared: Any, client: Any) -> Any:
    while not future.done():
        try:
            future.exception(timeout=_POLL_SECONDS)
            break
        except TimeoutError:
            _wait_for_threads(client, future, shared)
    try:
        return future.result(timeout=_FETCH_SECONDS)
    except Exception as error:
        # A worker of another release, which joined late, can fail in any way.
        if future.status == "error" and not isinstance(error, CorestackError):
            _check_releases(client)
        raise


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
        if isinstance(error, TimeoutError):
            raise UnavailableError(f"{scheduler} or a worker has stopped answering. {_AGAIN}") from None
        raise
