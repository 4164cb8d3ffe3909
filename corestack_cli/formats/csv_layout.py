"""Finding, from its first lines, a text table's separator, decimal mark and header."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.csv as arrow_csv

from corestack_cli.core import limits
from corestack_cli.core.errors import InputError
from corestack_cli.formats.numerals import decimal_mark, is_missing, is_whole, looks_listed, looks_numeric
from corestack_cli.formats.table import CsvOptions, NoRowsError, unnamed

SPACES = " "
ONE_COLUMN = ""
_SEPARATORS = ("\t", ";", "|", ",", SPACES)
"""In a tie the earlier wins, as a comma may be decimal and a space may be text."""
_HEAD_LINES = 64
_FEWEST_HEAD_LINES = 8
_TELLING_CELLS = 7
_HEAD_CHARACTERS = 2**18
_BLANK = re.compile(r'[\s,;|"\x1a]*')
_DIGIT = re.compile(r"\d")
_COMMA_NUMBER = re.compile(r"-?\d+(,\d+)?([eE][+\-]?\d+)?")
_QUOTED = re.compile(r'"[^"]*"')
_QUOTED_OR_SPACES = re.compile(r'("[^"]*")|[ \t]+')

Lines = Sequence[tuple[int, str]]
"""Lines that are not blank, each with the number of lines above it."""


@dataclass(frozen=True)
class Row:
    line: int
    """The number of lines above it."""
    text: str
    cells: tuple[str, ...]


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


def head_of(lines: Iterable[str]) -> Lines:
    head, rows, size = [], 0, 0
    for number, line in enumerate(lines):
        if not is_blank(line):
            head.append((number, line.rstrip("\n")))
            rows, size = rows + (not line.startswith("#")), size + len(line)
        if rows == _HEAD_LINES or (
            size > _HEAD_CHARACTERS and max(rows, len(head) // 8) >= _FEWEST_HEAD_LINES
        ):
            break
    return head


def layout_of(head: Lines, path: str, options: CsvOptions | None) -> Layout:
    """The layout that `options` state, or else the one that fits the first lines."""
    if options is None:
        separator, rows = _separator(head)
        skip, has_header = _start(rows)
        rows = [row for row in rows if row.line >= skip]
        options = CsvOptions(separator, _decimal(rows[has_header:], separator, path), skip, has_header)
    else:
        rows = _split([line for line in head if line[0] >= options.skip], options.separator)
    body = [row for row in rows[options.header :] if not row.text.startswith("# ")]
    if not body:
        raise NoRowsError(f"{path} has no rows below its header." if head else f"{path} is empty.")
    width = _usual_width(body)
    if options.header and any(len(row.cells) == len(rows[0].cells) for row in body):
        width = len(rows[0].cells)
    limits.at_most(width, limits.COLUMNS, "columns", path)
    columns = _columns(body, width)
    given = _names(rows[0], columns) if options.header else [""] * width
    if given is None:
        raise InputError(
            f"{path}, line {rows[0].line + 1}: the header has {len(rows[0].cells)} cells, but the rows have "
            f"{width}. Is a separator left unquoted?"
        )
    return Layout(
        options,
        names=tuple(name or unnamed(at) for at, name in enumerate(given)),
        first_line=rows[0].line + rows[0].text.count("\n") + 1 if options.header else options.skip,
        header=rows[0].cells if options.header else (),
        padded=2 * sum(_is_padded(row, options.separator) for row in body) > len(body),
        keeps_empty_rows=all(column.fractions or not column.filled for column in columns),
    )


def is_blank(line: str) -> bool:
    return _BLANK.fullmatch(line) is not None


def single_spaced(line: str) -> str:
    """pyarrow takes each space for a separator, so a run of them is made one."""
    if '"' not in line:
        return " ".join(line.split())
    return _QUOTED_OR_SPACES.sub(lambda match: match[1] or " ", line.strip())


def parse_options(separator: str, **options: Any) -> Any:
    return arrow_csv.ParseOptions(delimiter=separator or "\x1f", newlines_in_values=True, **options)


def _split(lines: Lines, separator: str) -> list[Row]:
    """The rows of these lines. pyarrow reads one width at a time, and hands back the rows of any other."""
    texts = [single_spaced(text) if separator == SPACES else text for _, text in lines]
    if not texts:
        return []
    alike, others = _parse(texts, separator, texts[-1].count(separator) + 1 if separator else 1)
    by_width = {
        width: iter(
            _parse([row.text for row in others.values() if row.actual_columns == width], separator, width)[0]
        )
        for width in {row.actual_columns for row in others.values()}
    }
    rows, at, usual = [], 0, iter(alike)
    for number in range(1, len(alike) + len(others) + 1):
        cells = next(by_width[others[number].actual_columns] if number in others else usual)
        end = at + 1 + "".join(cells).count("\n")
        rows.append(Row(lines[at][0], "\n".join(texts[at:end]), tuple(map(str.strip, cells))))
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


@dataclass(frozen=True)
class _Sample:
    """Some cells of one column."""

    cells: Sequence[str]

    @cached_property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if not is_missing(cell)]

    @cached_property
    def numeric(self) -> bool:
        some = self.filled[-_TELLING_CELLS:]
        return 2 * sum(map(_is_value, some)) > len(some)

    @cached_property
    def fractions(self) -> bool:
        return self.numeric and not all(map(is_whole, self.filled))

    @cached_property
    def numbered(self) -> bool:
        """Whether each cell has a digit, as numbers and most ids do."""
        return bool(self.filled) and (self.numeric or all(map(_DIGIT.search, self.filled)))

    def could_hold(self, cell: str) -> bool:
        if self.numeric:
            return _is_value(cell)
        return cell in self.filled or (self.numbered and _DIGIT.search(cell) is not None)


def _is_value(cell: str) -> bool:
    return looks_numeric(cell) or looks_listed(cell)


def _columns(rows: Sequence[Row], width: int) -> list[_Sample]:
    return [
        _Sample(cells) for cells in zip(*(row.cells for row in rows if len(row.cells) == width), strict=True)
    ]


def _later_columns(rows: Sequence[Row]) -> list[_Sample]:
    """The columns of the later half of the rows, which lies below any titles."""
    width = _usual_width(rows)
    full = [row for row in rows if len(row.cells) == width and not row.text.startswith("# ")]
    return _columns(full[len(full) // 2 :], width)


def _usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of cells. In a tie, that of the later rows."""
    widths = Counter(len(row.cells) for row in reversed(rows) if not row.text.startswith("# "))
    return widths.most_common(1)[0][0] if widths else 1


def _is_padded(row: Row, separator: str) -> bool:
    cells = _QUOTED.sub("x", row.text).split(separator or "\n")
    return any(cell != cell.strip(" \t") for cell in cells)


def _separator(head: Lines) -> tuple[str, list[Row]]:
    """The separator that fits best, and the rows that it gives."""
    texts = [text.strip() for _, text in head]
    if texts and (declared := re.fullmatch(r'"?sep=([,;|\t])"?', head[0][1])):
        return declared[1], _split(head[1:], declared[1])
    used = [mark for mark in _SEPARATORS if any(mark in text for _, text in head[len(head) // 2 :])]
    tried = {} if _is_one_column(texts) else {mark: _split(head, mark) for mark in used}
    fits = {mark: _fit(rows, mark) for mark, rows in tried.items()}
    best = max(fits, key=fits.__getitem__, default=ONE_COLUMN)
    return (best, tried[best]) if fits.get(best) else (ONE_COLUMN, _split(head, ONE_COLUMN))


def _is_one_column(lines: Sequence[str]) -> bool:
    """Whether `0,1375` is one number: it has one name, or what follows the comma is no likely integer."""
    if len(lines) < 2 or not all(map(_COMMA_NUMBER.fullmatch, lines[1:])):
        return False
    if not _COMMA_NUMBER.fullmatch(lines[0]) or "," not in lines[0]:
        return "," not in lines[0]
    pairs = [line.partition(",") for line in lines]
    chances = all(whole in ("0", "1") for whole, _, _ in pairs)
    return any(len(rest) > 1 and (chances or rest.startswith("0")) for _, _, rest in pairs)


def _fit(rows: Sequence[Row], separator: str) -> int:
    """0 if it does not split the rows alike; 1 if it does, 2 if it sets numbers apart, 3 with their name."""
    rows = [row for row in rows if not row.text.startswith("# ")]
    width = _usual_width(rows)
    alike = [row for row in rows if len(row.cells) == width]
    if width < 2 or 2 * len(alike) < len(rows):
        return 0
    numeric = [at for at, column in enumerate(_later_columns(alike[-8:])) if column.numeric]
    if separator == SPACES:  # Titles and text have spaces too, so only numbers speak for them.
        return 2 * bool(numeric)
    return 1 + bool(numeric) + any(not _is_value(alike[0].cells[at]) for at in numeric)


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


def _start(rows: Sequence[Row]) -> tuple[int, bool]:
    """The number of lines of titles, and whether a header follows them."""
    columns = _later_columns(rows)
    if not columns:
        return 0, False
    first = _first_sound_row(rows, columns)
    top = first  # Of the unbroken rows above it, which are titles, the header, or rows with a bad cell.
    while top and len(rows[top - 1].cells) == len(columns):
        top -= 1
    candidates = [row for row in rows[max(top - 1, 0) : first] if _may_be_header(row, columns)]
    if candidates:
        return min(
            reversed(candidates), key=lambda row: (_likeness(row, columns), "" in row.cells[1:])
        ).line, True
    if _numbers_are_names(rows[first], rows[first + 1 :]):
        return rows[first].line, True
    if first and _may_be_header(rows[0], columns) and not _likeness(rows[0], columns):
        return rows[0].line, True  # The line below it is damaged, and will be refused.
    titles = [row for row in rows[:first] if len(row.cells) != len(columns) or not _is_row(row, columns)]
    return (titles[-1].line + titles[-1].text.count("\n") + 1 if titles else 0), False


def _first_sound_row(rows: Sequence[Row], columns: Sequence[_Sample]) -> int:
    """The first that has numbers where the later rows do, and nothing else there."""
    width, numeric = len(columns), [at for at, column in enumerate(columns) if column.numeric]
    full = [at for at, row in enumerate(rows) if len(row.cells) == width and not row.text.startswith("# ")]
    for at in full:
        row = rows[at]
        given = [row.cells[column] for column in numeric if not is_missing(row.cells[column])]
        after_title = at > 0 and len(rows[at - 1].cells) != width
        if given and all(map(_is_value, given)) and not (after_title and _fills_gaps(row, columns)):
            return at
        if not numeric and _is_row(row, columns):
            return at
    return full[-1]


def _is_row(row: Row, columns: Sequence[_Sample]) -> bool:
    """Whether most of the cells that can tell are like those of their columns."""
    telling = [(c, cell) for c, cell in zip(columns, row.cells, strict=True) if not is_missing(cell)]
    if any(column.numbered for column in columns):
        telling = [(column, cell) for column, cell in telling if column.numbered]
    like = sum(column.could_hold(cell) for column, cell in telling)
    return 2 * like >= len(telling) and not _fills_gaps(row, columns)


def _fills_gaps(row: Row, columns: Sequence[_Sample]) -> bool:
    """Whether it has a number where the later rows have nothing, as a line of a run's scores may."""
    return any(not c.filled and _is_value(cell) for c, cell in zip(columns, row.cells, strict=True))


def _likeness(row: Row, columns: Sequence[_Sample]) -> int:
    """How many of its names could be cells of their columns. A fraction's column holds no name like `1`."""
    names = _names(row, columns) or ()
    return sum(
        c.could_hold(n) and not (c.fractions and is_whole(n)) for c, n in zip(columns, names, strict=False)
    )


def _names(row: Row, columns: Sequence[_Sample]) -> list[str] | None:
    """The row as one name for each column, if it can be read so."""
    names, width = list(row.cells), len(columns)
    if row.text.startswith("#") and (row.text.startswith("# ") or len(names) > width):  # As NumPy writes it.
        names = [names[0].lstrip("# "), *names[1:]][names[0] == "#" :]
    if len(names) == width - 1:  # Rows may end with a separator, and R gives its row names no header.
        names = ["", *names] if any(columns[-1].cells) else [*names, ""]
    return names[:width] if len(names) >= width and not any(names[width:]) else None


def _may_be_header(row: Row, columns: Sequence[_Sample]) -> bool:
    names = _names(row, columns)
    if names is None:
        return False
    pairs = list(zip(columns, names, strict=True))
    nameless = sum(not name and bool(column.filled) for column, name in pairs[1:])
    if len(row.cells) < len(columns) and not names[0]:
        are_row_names = len(set(columns[0].cells)) == len(columns[0].cells) and not columns[0].fractions
        if not are_row_names or any(map(looks_numeric, _QUOTED.sub("x", row.text).replace(",", " ").split())):
            return False
    values = [name for name in names if _is_value(name)]
    only_values = len(values) == sum(map(bool, names)) and not all(map(is_whole, values))
    if 2 * nameless >= len(names) or only_values or len(set(values)) < len(values):
        return False
    like = _likeness(row, columns)
    return 2 * like < sum(map(bool, names)) or not (
        columns[0].could_hold(names[0]) or is_missing(row.cells[-1])
    )


def _numbers_are_names(first: Row, rest: Sequence[Row]) -> bool:
    """Whether a first row that could be data is a header, as `0,1,2` above fractions is."""
    columns = _columns(rest, len(first.cells))
    if not columns:
        return not any(map(_is_value, first.cells))
    pairs = list(zip(columns, first.cells, strict=True))
    if not any(column.numeric for column in columns):
        return not any(column.could_hold(cell) for column, cell in pairs)
    numeric = sum(column.numeric for column in columns)
    if len(_QUOTED.findall(first.text)) == len(columns) and _are_unquoted(rest, len(columns) - numeric):
        return True
    names = [cell for column, cell in pairs if column.numeric and cell]
    of_fractions = [cell for column, cell in pairs if column.fractions]
    if not all(map(is_whole, names)) or len(set(names)) < len(names):
        return False
    counts = names == [str(number) for number in range(len(names))]
    if of_fractions and not any(is_whole(cell) for c in columns if c.fractions for cell in c.filled):
        # A writer that spells 1 as 1.0 did not write these as values.
        return all(of_fractions) and (len(of_fractions) > 1 or counts)
    counts = len(names) > 1 and (counts or names == [str(number + 1) for number in range(len(names))])
    heads_ids = (
        any(c.numbered and not c.could_hold(cell) for c, cell in pairs) or first.cells[0].lower() == "id"
    )
    return counts and (heads_ids or (len(names) > 2 and all(row.cells != first.cells for row in rest)))


def _are_unquoted(rows: Sequence[Row], text_columns: int) -> bool:
    """Whether no number in these rows is in quotation marks."""
    return all(
        len(_QUOTED.findall(row.text)) <= text_columns + row.text.startswith('"') * (len(row.cells) > 1)
        for row in rows
    )
