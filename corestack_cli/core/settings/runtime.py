"""How a stage runs. None of this changes a result."""

import os
import re
from dataclasses import dataclass

from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.option import option

_SIZE = re.compile(r"(\d+(?:\.\d+)?)\s*([kmgt])(i?)b?", re.IGNORECASE)


@dataclass(frozen=True)
class Runtime:
    force: bool = option(False, "Recompute even when the output is up to date.")
    jobs: int | None = option(None, "Threads to use. Default: one for each core.", "N")
    memory: str | None = option(None, "Most memory to use, such as 1GB or 600MB.", "SIZE")
    scheduler: str | None = option(None, "Run the blocks on this Dask scheduler.", "ADDRESS")

    def __post_init__(self) -> None:
        if self.jobs is not None and self.jobs < 1:
            raise InputError(f"--jobs must be 1 or more, not {self.jobs}.")
        if self.memory is not None:
            _parse_size(self.memory)

    @property
    def threads(self) -> int:
        if self.jobs is not None:
            return self.jobs
        return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

    @property
    def memory_bytes(self) -> int | None:
        return None if self.memory is None else _parse_size(self.memory)


def _parse_size(text: str) -> int:
    match = _SIZE.fullmatch(text.strip())
    if match is None:
        raise InputError(f"--memory {text!r} is not a size. Give a number and a unit, such as 1GB or 600MB.")
    number, prefix, binary = match.groups()
    return int(float(number) * (1024 if binary else 1000) ** ("kmgt".index(prefix.lower()) + 1))
