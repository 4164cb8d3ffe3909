"""How a text table is written: its separator, its decimal mark, and where its header and rows begin."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from corestack_cli.core import limits
from corestack_cli.core.errors import InputError
from corestack_cli.formats.csv_head import (
    COMMENT,
    ONE_COLUMN,
    QUOTED,
    SPACES,
    Lines,
    Row,
    columns_of,
    is_value,
    later_columns,
    split_rows,
    usual_width,
)
from corestack_cli.formats.csv_header import find_header, names_in
from corestack_cli.formats.numerals import decimal_mark, looks_numeric
from corestack_cli.formats.table import CsvOptions, NoRowsError, unnamed

_SEPARATORS = ("\t", ";", "|", ",", SPACES)
"""In a tie the earlier wins, as a comma may be decimal and a space may be text."""
_COMMA_NUMBER = re.compile(r"-?\d+(,\d+)?([eE][+\-]?\d+)?")


@dataclass(frozen=True)
class Layout:
    """What the parser is told."""

    options: CsvOptions
    names: tuple[str, ...]
    first_line: int
    """The number of lines above the first row."""
    header: tuple[str, ...]
    """The header's own cells, by which it is known if it comes again."""
    padded: bool
    """Whether spaces stand around the cells of most rows, and so are no part of them."""
    keeps_empty_rows: bool
    """pandas writes a row of NaN as bare separators, so those count where every column is of fractions."""


def layout_of(head: Lines, path: str, options: CsvOptions | None) -> Layout:
    """The layout that `options` state, or else the one that fits the first lines."""
    if options is None:
        separator, rows = _separator(head)
        skip, has_header = find_header(rows)
        rows = [row for row in rows if row.line >= skip]
        options = CsvOptions(separator, _decimal(rows[has_header:], separator, path), skip, has_header)
    else:
        rows = split_rows([line for line in head if line[0] >= options.skip], options.separator)
    body = [row for row in rows[options.header :] if not row.is_comment]
    if not body:
        raise NoRowsError(f"{path} has no rows below its header." if head else f"{path} is empty.")
    width = usual_width(body)
    if options.header and any(len(row.cells) == len(rows[0].cells) for row in body):
        width = len(rows[0].cells)  # Rows of other widths are damaged.
    limits.at_most(width, limits.COLUMNS, "columns", path)
    columns = columns_of(body, width)
    given = names_in(rows[0], columns) if options.header else [""] * width
    if given is None:
        raise InputError(
            f"{path}, line {rows[0].line + 1}: the header has {len(rows[0].cells)} cells, but the rows have "
            f"{width}. Is a separator left unquoted?"
        )
    return Layout(
        options,
        names=tuple(name or unnamed(at) for at, name in enumerate(given)),
        first_line=rows[0].next_line if options.header else options.skip,
        header=rows[0].cells if options.header else (),
        padded=2 * sum(_is_padded(row, options.separator) for row in body) > len(body),
        keeps_empty_rows=all(column.fractions or not column.filled for column in columns),
    )


def _is_padded(row: Row, separator: str) -> bool:
    cells = QUOTED.sub("x", row.text).split(separator or "\n")
    return any(cell != cell.strip(" \t") for cell in cells)


def _separator(head: Lines) -> tuple[str, list[Row]]:
    """The separator that fits best, and the rows that it gives."""
    texts = [text.strip(" ") for _, text in head if not text.startswith(COMMENT)]
    if head and (declared := re.fullmatch(r'"?sep=([,;|\t])"?', head[0][1])):
        return declared[1], split_rows(head[1:], declared[1])
    used = [mark for mark in _SEPARATORS if any(mark in text for _, text in head[len(head) // 2 :])]
    tried = {} if _is_one_column(texts) else {mark: split_rows(head, mark) for mark in used}
    fits = {mark: _fit(rows, mark) for mark, rows in tried.items()}
    best = max(fits, key=fits.__getitem__, default=ONE_COLUMN)
    return (best, tried[best]) if fits.get(best) else (ONE_COLUMN, split_rows(head, ONE_COLUMN))


def _is_one_column(lines: Sequence[str]) -> bool:
    """Whether `0,1375` is one number: it has one name, or what follows the comma is no likely integer."""
    if len(lines) < 2 or not all(map(_COMMA_NUMBER.fullmatch, lines[1:])):
        return False
    if not _COMMA_NUMBER.fullmatch(lines[0]) or "," not in lines[0]:
        return "," not in lines[0]
    pairs = [line.partition(",") for line in lines]
    chances = all(whole in ("0", "1") for whole, _, _ in pairs)
    return any(len(rest) > 1 and (chances or rest.startswith("0")) for _, _, rest in pairs)


def _fit(rows: Sequence[Row], separator: str) -> float:
    """The share of rows that it splits alike; 2 if it also sets numbers apart, and 3 with their name."""
    rows = [row for row in rows if not row.is_comment]
    width = usual_width(rows)
    alike = [row for row in rows if len(row.cells) == width]
    if width < 2 or 2 * len(alike) < len(rows):
        return 0
    numeric = [at for at, column in enumerate(later_columns(alike[-8:])) if column.numeric]
    if separator == SPACES:  # Titles and text have spaces too, so only numbers speak for them.
        return (2 if len(alike) == len(rows) else len(alike) / len(rows)) if numeric else 0
    if not numeric:
        return len(alike) / len(rows)
    return 2 if all(is_value(alike[0].cells[at]) for at in numeric) else 3


def _decimal(rows: Sequence[Row], separator: str, path: str) -> str:
    cells = [cell for row in rows for cell in row.cells]
    doubtful = next((cell for cell in cells if "," in cell and looks_numeric(cell)), None)
    if doubtful is None:
        return "."
    if mark := decimal_mark(cells) or ("," if separator == ";" else None):
        return mark
    raise InputError(
        f"{path}: the comma of {doubtful!r} could mark decimals or thousands. "
        "Save the file without separators of thousands, or with decimal points."
    )
