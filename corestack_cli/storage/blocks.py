"""The one ordered map, through which every pass over a pool goes: on threads or Dask, and resumable."""

from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from corestack_cli.core.arrays import Array, Ints
from corestack_cli.core.blas import one_blas_thread
from corestack_cli.core.feedback import log, track
from corestack_cli.core.pool import Block, Pool, PredictionSource, Sliceable, items_at
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.storage.journal import Journal
from corestack_cli.storage.memory import affordable_jobs, require_memory

Job = TypeVar("Job")
T = TypeVar("T")

_WORK = 3.0


def map_ordered(
    function: Callable[[Job], T],
    jobs: Sequence[Job],
    runtime: Runtime,
    description: str,
    job_bytes: int,
    held_bytes: int = 0,
    journal: Journal | None = None,
    result: type[T] | None = None,
    is_intact: Callable[[int], bool] | None = None,
) -> Iterator[T]:
    """Yield `function(job)` for each job, in order, so that a reduction gives the same bits anywhere.

    `job_bytes` is the most memory that one job takes, and `held_bytes` what the caller will gather from the
    results. With a `journal`, results of the type `result` are kept in it and not computed again, unless
    `is_intact(index)` says that what the job wrote elsewhere is gone.
    """
    run = _runner(function, len(jobs), runtime, description, job_bytes, held_bytes)
    if journal is None:
        return track(run(jobs), description, len(jobs))
    if result is None:
        raise TypeError("a journal needs the type of the results")

    entries = journal.entries(description, result)
    done = {index for index in entries.finished() if is_intact is None or is_intact(index)}
    if done:
        log.info("%s: resuming, with %d of %d blocks already done.", description, len(done), len(jobs))

    def resume() -> Iterator[T]:
        with closing(run(job for index, job in enumerate(jobs) if index not in done)) as fresh:
            for index in range(len(jobs)):
                if index in done:
                    yield entries[index]
                else:
                    entries.add(index, value := next(fresh))
                    yield value
        entries.end(len(jobs))

    return track(resume(), description, len(jobs))


def map_pool(
    function: Callable[[Block], T],
    pool: Pool,
    runtime: Runtime,
    description: str,
    *,
    models: Sequence[int] | None = None,
    per_item: Mapping[str, Array] | None = None,
    spans: Sequence[slice] | None = None,
    labels: bool = True,
    work: float = _WORK,
    held_bytes: int = 0,
    later_bytes: int = 0,
    journal: Journal | None = None,
    result: type[T] | None = None,
    is_intact: Callable[[int], bool] | None = None,
) -> Iterator[T]:
    """Yield `function(block)` for each block of a pool, in order, reading only `models`.

    `work` is the memory that a job takes at its peak, block included, as a multiple of the block.
    `later_bytes` is what the caller will need on top of `held_bytes` afterwards, so that too little memory is
    refused before the pass and with the whole figure.
    """
    chosen = tuple(range(len(pool.models)) if models is None else models)
    spans = pool.spans() if spans is None else spans
    reader = _BlockReader(pool.predictions, pool.labels if labels else None, pool.offsets, chosen)
    jobs = [_job(pool, rows, per_item or {}) for rows in spans]
    longest = max((rows.stop - rows.start for rows in spans), default=0)
    job_bytes = _job_bytes(pool, len(chosen), longest, work) + 8 * longest * len(per_item or {})
    require_memory(runtime, held_bytes + max(job_bytes, later_bytes), description)
    apply = partial(reader.apply, function)
    return map_ordered(apply, jobs, runtime, description, job_bytes, held_bytes, journal, result, is_intact)


def pass_bytes(pool: Pool) -> int:
    """The least memory that an ordinary pass over all the models takes."""
    return _job_bytes(pool, len(pool.models), pool.block_rows, _WORK)


def _job_bytes(pool: Pool, n_models: int, n_rows: int, work: float) -> int:
    labels_and_items = 16 * n_rows
    return int(work * n_models * n_rows * len(pool.classes) * pool.dtype.itemsize) + labels_and_items


@dataclass(frozen=True)
class _BlockJob:
    rows: slice
    first_item: int
    per_item: Mapping[str, Array]
    """Views that start at `first_item`, so that a worker is sent only its share."""


@dataclass(frozen=True)
class _BlockReader:
    predictions: PredictionSource
    labels: Sliceable | None
    offsets: Ints | None
    models: tuple[int, ...]

    def apply(self, function: Callable[[Block], T], job: _BlockJob) -> T:
        items = items_at(self.offsets, job.rows)
        block = Block(
            rows=job.rows,
            predictions=self.predictions.read(self.models, job.rows),
            labels=None if self.labels is None else self.labels[job.rows],
            items=items,
            per_item={name: values[items - job.first_item] for name, values in job.per_item.items()},
        )
        return function(block)


def _job(pool: Pool, rows: slice, per_item: Mapping[str, Array]) -> _BlockJob:
    if rows.stop <= rows.start:
        return _BlockJob(rows, 0, {name: values[:0] for name, values in per_item.items()})
    first, last = (int(pool.items_of(slice(row, row + 1))[0]) for row in (rows.start, rows.stop - 1))
    return _BlockJob(rows, first, {name: values[first : last + 1] for name, values in per_item.items()})


def _runner(
    function: Callable[[Job], T],
    count: int,
    runtime: Runtime,
    description: str,
    job_bytes: int,
    held_bytes: int,
) -> Callable[[Iterable[Job]], Generator[T]]:
    if runtime.scheduler is None:
        threads = min(runtime.threads, count, affordable_jobs(runtime, job_bytes, held_bytes, description))
        return partial(_map_on_threads, function, threads=threads)
    from corestack_cli.storage.cluster import map_on_cluster

    # Results wait on the workers until their turn, so this process holds one at a time.
    require_memory(runtime, job_bytes + held_bytes, description)
    return partial(map_on_cluster, function, scheduler=runtime.scheduler)


def _map_on_threads(function: Callable[[Job], T], jobs: Iterable[Job], threads: int) -> Generator[T]:
    # A BLAS that splits a sum between threads changes its last bits, and fights our own threads.
    with one_blas_thread():
        if threads <= 1:
            yield from map(function, jobs)
            return
        executor = ThreadPoolExecutor(threads, "corestack")
        running: deque[Future[T]] = deque()
        try:
            for job in jobs:
                running.append(executor.submit(function, job))
                if len(running) > threads:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
        finally:
            executor.shutdown(cancel_futures=True)
