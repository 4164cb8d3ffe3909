"""How the library tells its caller what is going on, without knowing about terminals.

Notes are `log.info` and warnings are `log.warning`, both plain text and never markup.
"""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeVar

T = TypeVar("T")

log = logging.getLogger("corestack_cli")

REPLACED = "Replaced %s, which held a different result."

ProgressDisplay = Callable[[str, int], AbstractContextManager[Callable[[], None]]]
"""Given a description and a number of steps, yields the function to call after each step."""

_display: ContextVar[ProgressDisplay | None] = ContextVar("progress display", default=None)


@contextmanager
def showing_progress(display: ProgressDisplay) -> Iterator[None]:
    """Send the progress of all work inside the block to `display`."""
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)


def track(steps: Iterable[T], description: str, total: int) -> Iterator[T]:
    """Yield `steps`, reporting each to the progress display if there is one."""
    display = _display.get()
    if display is None:
        yield from steps
        return
    with display(description, total) as advance:
        for step in steps:
            yield step
            advance()


@contextmanager
def working(description: str) -> Iterator[None]:
    """Show that work without countable steps goes on while the block runs."""
    display = _display.get()
    with nullcontext() if display is None else display(description, 1):
        yield
