"""The ways in which text files spell numbers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

MISSING = ("", "na", "n/a", "nan", "-nan", "null", "none", "<na>", "#n/a", "nat", "\\n")
"""In lower case."""

_SPACES = "\u00a0\u202f\u2009"
_DIGITS = r"[+\-−]?(?:\d[\d.,'’ " + _SPACES + r"]*|[.,]\d+)(?:[eE][+\-−]?\d+)? ?%?"
_NUMERAL = re.compile(rf"{_DIGITS}|[+\-]?inf(?:inity)?", re.IGNORECASE | re.ASCII)
_WRAPPED = r"^(?:tensor|np\.float\d+|array)\(([^,()\[\]]*)\)$"
_LIST = re.compile(r"(?:[a-z_.]{1,12}\()?[\[({].*[\])}]", re.DOTALL)
_COMMA_GROUPS = re.compile(r"[+\-−]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?")
_DECIMAL_COMMA = re.compile(r"[^,]*,\d+(?:[eE][+\-−]?\d+)? ?%?")


@dataclass(frozen=True)
class NumberStyle:
    decimal_comma: bool = False
    listed: bool = False
    """Each cell is a list, such as `[0.1, 0.9]`."""

    def substitutions(self) -> list[tuple[str, str]]:
        """Patterns and replacements that leave a plain numeral. They suit both `re` and RE2."""
        # A separator of thousands goes only where it is followed by three digits and then no more.
        marks = f"[{'.' if self.decimal_comma else ','}'’ {_SPACES}]"
        lead = r"^([+\-]?[1-9]\d{0,2})"
        patterns = (lead + rf"{marks}(\d{{3}})" * count + r"($|[.,]\d*$)" for count in (1, 2, 3))
        groups = zip(patterns, (r"\1\2\3", r"\1\2\3\4", r"\1\2\3\4\5"), strict=True)
        return [
            (rf"^[\s{_SPACES}]+|[\s{_SPACES}]+$", ""),
            (_WRAPPED, r"\1"),
            ("−", "-"),
            *groups,
            *([(",", ".")] if self.decimal_comma else []),
            (r"^([+\-]?[\d.]+) ?%$", r"\1e-2"),
            (r"^\+", ""),
        ]


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING


def looks_numeric(cell: str) -> bool:
    bare = re.sub(_WRAPPED, r"\1", cell.strip()) if "(" in cell else cell.strip()
    return _NUMERAL.fullmatch(bare) is not None


def looks_listed(cell: str) -> bool:
    return _LIST.fullmatch(cell.strip()) is not None


def has_decimal_comma(cells: Sequence[str]) -> bool | None:
    """Whether a column's commas are decimal points. `None` if it has none, or each could mark thousands."""
    with_comma = [cell.strip() for cell in cells if "," in cell]
    if any(_DECIMAL_COMMA.fullmatch(cell) and not _COMMA_GROUPS.fullmatch(cell) for cell in with_comma):
        return True
    return False if any("." in cell or cell.count(",") > 1 for cell in cells) else None
