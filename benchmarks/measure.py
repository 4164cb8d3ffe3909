"""Wall time, CPU time and peak memory of a command, and the table that every benchmark prints."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

CORESTACK = (sys.executable, "-c", "from corestack_cli.cli.app import main; main()")

# A child starts with its parent's peak memory on record, so a process that holds nothing has to start it.
_LAUNCHER = """
import json, os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawnp(sys.argv[2], sys.argv[2:], os.environ), 0)
seconds = time.perf_counter() - start
peak_bytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
with open(sys.argv[1], "w") as file:
    json.dump([seconds, usage.ru_utime + usage.ru_stime, peak_bytes], file)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    """Peak resident size, mapped files included."""
    stdout: str = ""

    @property
    def peak_mb(self) -> float:
        return self.peak_bytes / 1e6


def measure(*command: object, cwd: Path | None = None) -> Usage:
    """Run a command on Linux or macOS. If it fails, end the benchmark with what it said."""
    words = [str(word) for word in command]
    with tempfile.TemporaryDirectory() as scratch:
        record = Path(scratch) / "usage.json"
        launcher = [sys.executable, "-S", "-c", _LAUNCHER, str(record)]
        done = subprocess.run([*launcher, *words], cwd=cwd, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{' '.join(words)} exited with status {done.returncode}:\n{done.stderr}")
        seconds, cpu_seconds, peak_bytes = json.loads(record.read_text())
    return Usage(seconds, cpu_seconds, peak_bytes, done.stdout)


def corestack(*arguments: object, cwd: Path | None = None) -> Usage:
    return measure(*CORESTACK, *arguments, cwd=cwd)


def total(usages: Sequence[Usage]) -> Usage:
    """Of commands run one after another."""
    seconds, cpu_seconds = sum(u.seconds for u in usages), sum(u.cpu_seconds for u in usages)
    return Usage(seconds, cpu_seconds, max(u.peak_bytes for u in usages))


def fastest(*command: object, cwd: Path | None = None, repeats: int = 3) -> Usage:
    return min((measure(*command, cwd=cwd) for _ in range(repeats)), key=lambda usage: usage.seconds)


def import_zarr() -> Usage:
    """The baseline that start-up times are set against."""
    return fastest(sys.executable, "-c", "import zarr", repeats=5)


def verdict(met: bool) -> str:
    return "met" if met else "MISSED"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As aligned Markdown."""
    lines = [[str(cell) for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for line in lines:
        print("| " + " | ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)) + " |")
    print(flush=True)
