"""The ways in which text files spell numbers."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache

MISSING = frozenset(("", "na", "n/a", "nan", "-nan", "null", "none", "<na>", "#n/a", "nat", "\\n"))
"""In lower case."""
PLAIN = r"-?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+\-]?[0-9]+)?"
"""A numeral as programs write it. The pattern suits both `re` and pyarrow."""
WRAPPED = r"(?:tensor|np\.(?:float|int)\d+|array)\(([^,()\[\]]*)\)"
"""One number, as Python prints a scalar of PyTorch or NumPy."""

_PLAIN = re.compile(PLAIN)
_WRAPPED = re.compile(WRAPPED)
_WHOLE = re.compile(r"-?[0-9]+")
_LIST = re.compile(r"(?:[a-z_.]{1,12}\()?[\[({].*[\])}]", re.DOTALL)
_GROUP_MARKS = "'’ \u00a0\u202f\u2009"
_NUMERALS = {
    decimal: re.compile(
        rf"(?P<sign>[+\-]?)(?:(?P<infinite>inf|infinity)|(?=[{decimal}]?\d)"
        rf"(?P<whole>[1-9]\d{{0,2}}(?:[{thousands}{_GROUP_MARKS}]\d{{3}})+|\d*)"
        rf"(?:[{decimal}](?P<fraction>\d*))?(?:e(?P<power>[+\-]?\d{{1,4}}))?(?P<percent>[{_GROUP_MARKS}]?%)?)",
        re.IGNORECASE | re.ASCII,
    )
    for decimal, thousands in (".,", ",.")
}

_remembered = lru_cache(maxsize=256)
"""The cells by which a column is judged repeat, within a file and from one to the next."""


def number_in(cell: str, decimal: str = ".") -> float | None:
    """The number that a cell spells, as `1,234.5`, `12%` and `tensor(0.5)` do. NaN if it is empty."""
    if is_missing(cell):
        return math.nan
    bare = cell.strip().replace("−", "-")
    if wrapped := _WRAPPED.fullmatch(bare):
        return number_in(wrapped[1])
    if not (parts := _NUMERALS[decimal].fullmatch(bare)):
        return None
    if parts["infinite"]:
        return float(bare)
    whole = "".join(filter(str.isdigit, parts["whole"]))
    power = int(parts["power"] or 0) - 2 * bool(parts["percent"])
    return float(f"{parts['sign']}{whole}.{parts['fraction'] or 0}e{power}")


def flag_in(cell: str) -> float | None:
    """1 for true and 0 for false."""
    return math.nan if is_missing(cell) else {"false": 0.0, "true": 1.0}.get(cell.strip().lower())


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def is_whole(cell: str) -> bool:
    """Whether it is spelt as an integer, which `1.0` is not."""
    return _WHOLE.fullmatch(cell) is not None


@_remembered
def looks_numeric(cell: str) -> bool:
    """Whether it is a number with either decimal mark."""
    if _PLAIN.fullmatch(cell):
        return True
    return not is_missing(cell) and any(number_in(cell, decimal) is not None for decimal in ".,")


@_remembered
def looks_listed(cell: str) -> bool:
    """Whether it is written as a list: in brackets, or as fractions with spaces between them."""
    items = cell.split()
    if len(items) > 1 and all("." in item and _PLAIN.fullmatch(item) for item in items):
        return True
    return _LIST.fullmatch(cell.strip()) is not None and not _WRAPPED.fullmatch(cell.strip())


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The mark that more of these cells need. `None` if they read as well with either, as `1,234` does."""
    marked = [cell for cell in cells if "." in cell or "," in cell]
    with_point, with_comma = (sum(number_in(cell, mark) is not None for cell in marked) for mark in ".,")
    return None if with_point == with_comma else "." if with_point > with_comma else ","
