"""Keeping a process's peak resident size under `--memory`."""

import ctypes
import math
import os
import sys
from contextlib import suppress
from pathlib import Path

from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.runtime import Runtime

# Libraries still to be imported, thread stacks, BLAS buffers, and what the allocator holds back.
_RESERVE = 64 * 2**20
_INTERPRETER = 150 * 2**20
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def require_memory(runtime: Runtime, needed: int, description: str) -> None:
    """Refuse at once if `needed` more bytes would take the process past `--memory`."""
    release_freed_memory()
    limit = runtime.memory_bytes
    if limit is not None and (total := resident_bytes() + _RESERVE + needed) > limit:
        # Rounded up with room to spare, as the resident size differs a little between runs.
        enough = math.ceil(total * 1.05 / 1e7) * 10
        raise InputError(
            f"{description} needs about {enough}MB, and --memory is {runtime.memory}. "
            f"Give --memory {enough}MB or more."
        )


def affordable_jobs(runtime: Runtime, job_bytes: int, held_bytes: int, description: str) -> int:
    """How many jobs fit in memory at once. With no `--memory`, as many as fit in half of the machine."""
    require_memory(runtime, job_bytes + held_bytes, description)
    limit = runtime.memory_bytes
    room = _machine_bytes() // 2 if limit is None else limit - resident_bytes() - _RESERVE
    return max(1, (room - held_bytes) // max(1, job_bytes))


def resident_bytes() -> int:
    """The process's resident size now, or the nearest figure above it that the platform offers."""
    if sys.platform == "win32":
        return _INTERPRETER
    with suppress(OSError):
        return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def release_freed_memory() -> None:
    """glibc keeps what was freed between allocations that are still in use: up to half of a process."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)) is not None:
        trim(0)


def _machine_bytes() -> int:
    if sys.platform == "win32":
        return 8 * 2**30
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for limit in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            return min(physical, int(Path(limit).read_text()))
    return physical
