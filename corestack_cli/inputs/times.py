"""Reading a column of times: numbers, or dates as people write them."""

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache

import numpy as np

from corestack_cli.core.arrays import Array, Floats
from corestack_cli.core.errors import InputError
from corestack_cli.formats.cells import ColumnCells, filled
from corestack_cli.methods.folds import consecutive

_DAYS = (
    *("%Y %m %d", "%d %m %Y", "%m %d %Y", "%d %m %y", "%m %d %y", "%Y %m", "%m %Y"),
    *(day.replace("%b", month) for month in ("%b", "%B") for day in ("%d %b %Y", "%b %d %Y", "%d %b %y")),
    *("%Y %b %d", "%d%b%Y", "%b %Y", "%B %Y", "%Y %b", "%Y %B"),
)
"""Spaces stand for any punctuation."""
_CLOCK = re.compile(r"[ T]+(\d\d?):(\d\d)(?::(\d\d(?:\.\d+)?))? ?([AP]M)? ?(?:Z|UTC)?$", re.IGNORECASE)


def times_of(cells: ColumnCells, where: str) -> Array:
    """Numbers that sort as the times do. `where` names the column in a refusal."""
    numbers = cells.numbers()
    return numbers if numbers is not None and np.isfinite(numbers).all() else dates_of(cells, where)


def dates_of(cells: ColumnCells, where: str) -> Floats:
    """Seconds since 1970. All the cells must be written in one way."""
    import pyarrow as pa  # Slow to load, and files of arrays do without it.

    from corestack_cli.formats.arrow import to_numpy

    texts = cells.text()
    for kind in (pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
        with suppress(pa.ArrowInvalid):
            texts[:1].cast(kind)  # pyarrow is slow to fail on many cells.
            return to_numpy(texts.cast(kind).cast(pa.int64())) / 1e9
    coded = filled(cells, where, "time")
    attempts = [_read_as(form, coded.values) for form in _DAYS]
    readings = [seconds for seconds in attempts if len(seconds) == len(coded.values)]
    if not readings:
        raise InputError(
            f"{where} holds {coded.values[max(map(len, attempts))]!r}. Times must be numbers, or dates that "
            "are all written alike, such as the ISO dates 2024-01-31 and 2024-02-01."
        )
    if any(not np.array_equal(consecutive(other), consecutive(readings[0])) for other in readings[1:]):
        raise InputError(
            f"{where} holds dates such as {coded.values[0]!r}, and none shows whether the day or the month "
            "comes first. Write them as ISO dates, such as 2024-01-31."
        )
    return readings[0][coded.codes]


def _read_as(form: str, texts: tuple[str, ...]) -> Floats:
    """The seconds of `texts`, up to the first that is not of this form."""

    @cache
    def midnight(day: str) -> float:
        return datetime.strptime(re.sub(r"\W+", " ", day).strip(), form).replace(tzinfo=UTC).timestamp()

    seconds = []
    with suppress(ValueError):
        for text in texts:
            clock = _CLOCK.search(text)
            seconds.append(midnight(text[: clock.start()]) + _seconds(clock) if clock else midnight(text))
    return np.array(seconds)


def _seconds(clock: re.Match[str]) -> float:
    hours, minutes, seconds, half = clock.groups()
    hour = int(hours) % 12 + 12 * (half.upper() == "PM") if half else int(hours)
    return 3600 * hour + 60 * int(minutes) + float(seconds or 0)
