"""Phrases that messages share."""

from collections.abc import Iterable

_LONGEST = 60


def listing(names: Iterable[object], most: int = 6) -> str:
    """`'a', 'b' and 3 more`."""
    texts = [str(name) for name in names]
    shown = ", ".join(repr(text[:_LONGEST]) for text in texts[:most])
    return f"{shown} and {len(texts) - most:,} more" if len(texts) > most else shown


def rows_text(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"
