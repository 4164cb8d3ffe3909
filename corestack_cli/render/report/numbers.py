"""Numbers as text, to the digits that a reader can use."""

import math
from collections.abc import Mapping, Sequence

from corestack_cli.core.report import Gain, Worth

UNDEFINED = "n/a"


def column(values: Sequence[float | int | None]) -> list[str]:
    """Format a column alike, to four decimals where that suits its largest value."""
    known = [value for value in values if value is not None]
    largest = max(map(abs, known), default=0)
    if all(isinstance(value, int) for value in known):
        spec = ",d"
    elif largest == 0 or 0.003 <= largest < 10:
        spec = "z.4f"
    elif 1e-5 <= largest < 1e7:
        digits = 3 if largest < 1 else 4
        spec = f"z,.{max(0, digits - 1 - math.floor(math.log10(largest)))}f"
    else:
        spec = ".3e"
    return [UNDEFINED if value is None else format(value, spec) for value in values]


def figure(value: float | None) -> str:
    return column([value])[0]


def percent(share: float | None) -> str:
    if share is None:
        return UNDEFINED
    if 0 < share < 0.0005:
        return "<0.1%"
    return f"{share:.0%}" if share >= 0.095 or share == 0 else f"{share:.1%}"


def intervals(gains: Mapping[str, Gain | Worth]) -> dict[str, tuple[str, str]]:
    """Each estimate and its interval with their signs, all to the same digits."""
    texts = column([float(value) for gain in gains.values() for value in (gain.estimate, *gain.interval)])
    signed = iter(text if text.startswith("-") else f"+{text}" for text in texts)
    return {name: (next(signed), f"{next(signed)} to {next(signed)}") for name in gains}


def interval(gain: Gain | Worth) -> tuple[str, str]:
    return intervals({"": gain})[""]


def p_value(gain: Gain) -> str:
    return "< 0.001" if gain.p_value < 0.001 else f"{gain.p_value:.3f}"
