"""Numbers as text, to the digits that a reader can use."""

import math
from collections.abc import Sequence

from corestack_cli.core.report import Gain

UNDEFINED = "n/a"


def column(values: Sequence[float | int | None]) -> list[str]:
    """Format a column alike, to four digits of its largest value."""
    known = [value for value in values if value is not None]
    largest = max(map(abs, known), default=0)
    if all(isinstance(value, int) for value in known):
        spec = ",d"
    elif largest == 0 or 0.01 <= largest <= 1:
        spec = ".4f"
    elif 1e-4 <= largest < 1e7:
        spec = f",.{max(0, 3 - math.floor(math.log10(largest)))}f"
    else:
        spec = ".3e"
    return [UNDEFINED if value is None else format(value, spec) for value in values]


def figure(value: float | None) -> str:
    return column([value])[0]


def percent(share: float | None) -> str:
    if share is None:
        return UNDEFINED
    return f"{share:.0%}" if share >= 0.095 or share == 0 else f"{share:.1%}"


def interval(gain: Gain) -> tuple[str, str]:
    """The estimate, and the ends of its interval, with their signs."""
    values = [gain.estimate, *gain.interval]
    estimate, low, high = (
        text if text.startswith("-") else f"+{text}" for text in column([float(value) for value in values])
    )
    return estimate, f"{low} to {high}"


def p_value(gain: Gain) -> str:
    return "< 0.001" if gain.p_value < 0.001 else f"{gain.p_value:.3f}"
