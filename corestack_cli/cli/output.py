"""Results go to stdout; progress, notes and errors go to stderr."""

import json
import logging
import math
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from rich.console import Console, RenderableType
from rich.text import Text

from corestack_cli.cli.progress import ProgressBars
from corestack_cli.core.feedback import REPLACED, log, showing_progress
from corestack_cli.core.settings.option import option
from corestack_cli.render.terminal import console, printable
from corestack_cli.stages.result import Result


@dataclass(frozen=True)
class Display:
    json: bool = option(False, "Print the result as JSON.")
    quiet: bool = option(False, "Print only warnings, errors and any JSON.")


def show(
    result: Result,
    display: Display,
    render: Callable[[Mapping[str, Any]], RenderableType],
    next_command: str | None = None,
) -> None:
    """Print a stage's result. In `next_command`, `{}` stands for its output."""
    if display.json:
        print_json({"output": result.output, "up_to_date": result.up_to_date, **result.manifest})
    elif not display.quiet:
        console().print(render(result.manifest))
    if result.output is not None:
        log.info(f"{result.output} is up to date." if result.up_to_date else f"Wrote {result.output}.")
        if next_command is not None and not display.json:
            log.info("Next: " + next_command.replace("{}", shlex.quote(result.output)))


def print_json(plain: object) -> None:
    """Print strict JSON, in which a number that is not finite is null."""
    print(json.dumps(_finite(plain), indent=2, allow_nan=False))


def complain(label: str, message: str, style: str, screen: Console | None = None) -> None:
    line = Text.assemble((f"{label}: ", style), printable(message, lines=True))
    (screen or console(stderr=True)).print(line, soft_wrap=True)


@contextmanager
def reporting(display: Display) -> Iterator[None]:
    """Show the library's notes, warnings and progress while the block runs."""
    screen = console(stderr=True)  # Shared, so that notes are printed above a live bar and not through it.
    handler = _NoteHandler(screen)
    with ExitStack() as stack:
        stack.callback(log.setLevel, log.level)
        stack.callback(log.removeHandler, handler)
        log.setLevel(logging.WARNING if display.quiet else logging.INFO)
        log.addHandler(handler)
        if sys.stderr.isatty() and not display.quiet:
            stack.enter_context(showing_progress(ProgressBars(screen).bar))
        yield


@contextmanager
def replacements_as_one(folder: str) -> Iterator[None]:
    """Announce once, and not for each store, that results in `folder` are replaced."""

    def reword(record: logging.LogRecord) -> bool:
        if record.msg == REPLACED:
            record.msg, record.args = "Replacing different results in %s.", (folder,)
        return True

    log.addFilter(reword)
    try:
        yield
    finally:
        log.removeFilter(reword)


class _NoteHandler(logging.Handler):
    """Says each thing once, though `run` reads the test files twice."""

    def __init__(self, screen: Console) -> None:
        super().__init__()
        self._screen = screen
        self._said: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if message in self._said:
            return
        self._said.add(message)
        if record.levelno < logging.WARNING:
            self._screen.print(Text(printable(message, lines=True), "dim"), soft_wrap=True)
        else:
            complain("warning", message, "bold yellow", self._screen)


def _finite(plain: object) -> object:
    if isinstance(plain, Mapping):
        return {key: _finite(value) for key, value in plain.items()}
    if isinstance(plain, list | tuple):
        return [_finite(value) for value in plain]
    return None if isinstance(plain, float) and not math.isfinite(plain) else plain
