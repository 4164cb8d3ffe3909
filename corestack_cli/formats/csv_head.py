"""The first lines of a text table, split into rows and columns. Its layout is found from these."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.csv as arrow_csv

from corestack_cli.formats.numerals import is_missing, is_whole, looks_listed, looks_numeric

SPACES = " "
ONE_COLUMN = ""
COMMENT = "# "
"""With the space, as an id may start with `#`."""
QUOTED = re.compile(r'"[^"]*"')

_MOST_ROWS, _FEWEST_ROWS = 64, 8
_HEAD_CHARACTERS = 2**18
_TELLING_CELLS = 7
_BLANK = re.compile(r'[\s,;|"\x1a]*')
_DIGIT = re.compile(r"\d")
_QUOTED_OR_SPACES = re.compile(r'("[^"]*")|[ \t]+')

Lines = Sequence[tuple[int, str]]
"""Lines that are not blank, each with the number of lines above it."""


@dataclass(frozen=True)
class Row:
    line: int
    """The number of lines above it."""
    text: str
    cells: tuple[str, ...]

    @property
    def next_line(self) -> int:
        return self.line + self.text.count("\n") + 1

    @property
    def is_comment(self) -> bool:
        return self.text.startswith(COMMENT)


@dataclass(frozen=True)
class Sample:
    """Some cells of one column."""

    cells: Sequence[str]

    @cached_property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if not is_missing(cell)]

    @cached_property
    def numeric(self) -> bool:
        some = self.filled[-_TELLING_CELLS:]
        return 2 * sum(map(is_value, some)) > len(some)

    @cached_property
    def fractions(self) -> bool:
        return self.numeric and not all(map(is_whole, self.filled))

    @cached_property
    def numbered(self) -> bool:
        """Whether each cell has a digit, as numbers and most ids do."""
        return bool(self.filled) and (self.numeric or all(map(_DIGIT.search, self.filled)))

    def could_hold(self, cell: str) -> bool:
        if self.numeric:
            return is_value(cell)
        if self.numbered and _DIGIT.search(cell):
            return " " not in cell or any(" " in own for own in self.filled)
        return cell in self.filled


def head_of(lines: Iterable[str]) -> Lines:
    """Enough lines to get past any comments and titles, but few where they are long."""
    head, rows, size = [], 0, 0
    for number, line in enumerate(lines):
        if not is_blank(line):
            head.append((number, line.rstrip("\n")))
            rows, size = rows + (not line.startswith(COMMENT)), size + len(line)
        if rows == _MOST_ROWS or (size > _HEAD_CHARACTERS and len(head) >= _FEWEST_ROWS):
            break
    return head


def is_blank(line: str) -> bool:
    return _BLANK.fullmatch(line) is not None


def single_spaced(line: str) -> str:
    """pyarrow takes each space for a separator, so a run of them is made one."""
    if '"' not in line:
        return " ".join(line.split())
    return _QUOTED_OR_SPACES.sub(lambda match: match[1] or " ", line.strip())


def parse_options(separator: str, **options: Any) -> Any:
    return arrow_csv.ParseOptions(delimiter=separator or "\x1f", newlines_in_values=True, **options)


def split_rows(lines: Lines, separator: str) -> list[Row]:
    """The rows of these lines. pyarrow reads one width at a time, and hands back the rows of any other."""
    if not lines:
        return []
    texts = [single_spaced(text) if separator == SPACES else text for _, text in lines]
    usual, others = _parse(texts, separator, texts[-1].count(separator) + 1 if separator else 1)
    cells = dict(
        zip((n for n in range(1, len(usual) + len(others) + 1) if n not in others), usual, strict=True)
    )
    for width in {row.actual_columns for row in others.values()}:
        own = {number: row.text for number, row in others.items() if row.actual_columns == width}
        cells.update(zip(own, _parse(list(own.values()), separator, width)[0], strict=True))
    rows, at = [], 0
    for number in sorted(cells):
        end = at + 1 + "".join(cells[number]).count("\n")
        rows.append(Row(lines[at][0], "\n".join(texts[at:end]), tuple(map(str.strip, cells[number]))))
        at = end
    return rows


def _parse(texts: Sequence[str], separator: str, width: int) -> tuple[list[tuple[str, ...]], dict[int, Any]]:
    """The cells of the rows that have this width, and the other rows by their number."""
    others = {}

    def set_aside(row: Any) -> str:
        others[row.number] = row
        return "skip"

    names, data = [str(at) for at in range(width)], "\n".join(texts).encode() + b"\n"
    table = arrow_csv.read_csv(
        pa.BufferReader(data),
        arrow_csv.ReadOptions(use_threads=False, block_size=len(data) + 1, column_names=names),
        parse_options(separator, invalid_row_handler=set_aside, ignore_empty_lines=False),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    return list(zip(*(column.to_pylist() for column in table.columns), strict=True)), others


def is_value(cell: str) -> bool:
    return looks_numeric(cell) or looks_listed(cell)


def columns_of(rows: Sequence[Row], width: int) -> list[Sample]:
    return [
        Sample(cells) for cells in zip(*(row.cells for row in rows if len(row.cells) == width), strict=True)
    ]


def later_columns(rows: Sequence[Row]) -> list[Sample]:
    """The columns of the later half of the rows, which lies below any titles."""
    width = usual_width(rows)
    full = [row for row in rows if len(row.cells) == width and not row.is_comment]
    return columns_of(full[len(full) // 2 :], width)


def usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of cells. In a tie, that of the later rows."""
    widths = Counter(len(row.cells) for row in reversed(rows) if not row.is_comment)
    return widths.most_common(1)[0][0] if widths else 1
