"""What all terminal output shares. Users' text is never read as markup or as control codes."""

import re
import sys
from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_WIDTH_OFF_TERMINAL = 120
_BAR_WIDTH = 20


def console(stderr: bool = False) -> Console:
    stream = sys.stderr if stderr else sys.stdout
    width = None if stream.isatty() else _WIDTH_OFF_TERMINAL
    return Console(file=stream, width=width, markup=False, emoji=False, highlight=False)


def printable(text: object, lines: bool = False) -> str:
    """The text with its control characters spelled out, apart from line breaks if `lines`."""
    return _CONTROL.sub(
        lambda found: found[0] if lines and found[0] == "\n" else ascii(found[0])[1:-1], str(text)
    )


def line(text: str, style: str = "") -> Text:
    return Text(printable(text), style=style)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]], align: str) -> Table:
    """A plain table. `align` has an `l` or an `r` for each column; a `Text` cell keeps its style."""
    result = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="bold")
    for header, side in zip(headers, align, strict=True):
        result.add_column(line(header), justify="right" if side == "r" else "left", overflow="fold")
    for row in rows:
        result.add_row(*(cell if isinstance(cell, Text) else line(_cell(cell)) for cell in row))
    return result


def number(value: float) -> str:
    """Five significant digits, with their trailing zeros so that columns line up."""
    return f"{value:#.5g}".removesuffix(".")


def bar(fraction: float) -> Text:
    return Text("█" * round(_BAR_WIDTH * min(max(fraction, 0), 1)), style="cyan")


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def listed(names: Sequence[str], most: int = 10) -> str:
    """`a, b and 3 more`."""
    return ", ".join(names[:most]) + f" and {len(names) - most:,} more" * (len(names) > most)


def _cell(value: object) -> str:
    if value is None:
        return ""
    return number(value) if isinstance(value, float) else str(value)
