"""How a text table is written: its encoding, its separator, and where its header and rows begin."""

import codecs
import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from corestack_cli.core import limits
from corestack_cli.core.errors import InputError
from corestack_cli.inputs.decode.header import Line, first_row_among, header_above, is_comment, is_header
from corestack_cli.inputs.decode.numerals import looks_numeric
from corestack_cli.inputs.decode.table import HEAD_ROWS, head_rows

WHITESPACE = " "
ONE_COLUMN = "\x1f"
"""Stands in for the separator of a file that has none."""

_SEPARATORS = ("\t", ";", "|", ",", WHITESPACE)
_SAMPLE_BYTES = 2**16
_GLANCE_BYTES = 2**12
_SAMPLE_LINES = 64
_BOMS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")
_COMMA_NUMBER = re.compile(r"-?\d+(,\d+)?([eE][+\-]?\d+)?")
_QUOTED = re.compile(r'"[^"]*"')


@dataclass(frozen=True)
class Dialect:
    encoding: str
    separator: str
    header: tuple[str, ...] | None
    skipped_lines: int
    """Titles and the header."""
    width: int
    head: Sequence[Sequence[str]]
    """The first rows, and a few of the last."""
    rows: int | None
    """If the file is short enough to have been seen whole."""
    padded: bool
    plain: bool
    """Whether those rows hold nothing, such as a comment or padding, that needs the careful reader."""


def sniff(path: str, shown: str) -> Dialect:
    text, encoding, whole = _sample(path, shown)
    separator = _separator(text, shown)
    records = read_records(io.StringIO(text, newline=""), separator, shown)
    filled = list(islice((record for record in records if not is_blank(record[1])), HEAD_ROWS + 1))
    whole = whole and len(filled) <= HEAD_ROWS
    filled = filled if whole else filled[:-1] or filled  # The sample may end in the middle of a row.
    if not filled:
        raise InputError(f"{shown} is empty.")
    width = _usual_width(cells for _, cells in filled)
    limits.at_most(width, limits.COLUMNS, "columns", shown)
    last = [] if whole else _last_rows(path, shown, text, filled[-1][0], encoding, separator, width)
    full = [cells for _, cells in filled if len(cells) == width]
    first = first_row_among(filled[:_SAMPLE_LINES], (last or full[len(full) // 2 :])[-_SAMPLE_LINES:], width)
    header = header_above(filled[first - 1][1], filled[first][1]) if first else None
    rows = [cells for _, cells in filled[first:] if len(cells) == width and not is_comment(cells, width)]
    if header is None and rows and is_header(rows[0], [*last, *rows[1:]]):
        header, first, rows = tuple(cell.strip() for cell in rows[0]), first + 1, rows[1:]
    rows = [cells for cells in rows if tuple(cells) != header]
    skipped_lines = filled[first - 1][0] if first else 0
    unbroken = len(rows) == len(filled) - first
    padded = _is_padded(text, skipped_lines, separator)
    counted = whole and unbroken and filled[-1][0] - skipped_lines == len(rows)
    head = rows[: head_rows(width)]
    plain = separator != WHITESPACE and unbroken and not padded
    head = [*head, *last[-len(head) :]] if head else []
    return Dialect(
        encoding, separator, header, skipped_lines, width, head, len(rows) if counted else None, padded, plain
    )


def _is_padded(text: str, skipped_lines: int, separator: str) -> bool:
    """Whether spaces stand around the cells of most rows, and so are no part of them."""
    lines = islice(io.StringIO(text, newline=""), skipped_lines, skipped_lines + _SAMPLE_LINES)
    cells = [_QUOTED.sub("x", line.rstrip("\r\n")).split(separator) for line in lines if line.strip()]
    return 2 * sum(any(cell != cell.strip(" \t") for cell in row) for row in cells) > len(cells)


def _last_rows(
    path: str, shown: str, sample: str, lines_seen: int, encoding: str, separator: str, width: int
) -> list[list[str]]:
    """Rows beyond those seen: sorted files and time splits start with rows unlike the rest."""
    size = Path(path).stat().st_size
    if size > 5 * len(sample) and not encoding.startswith(("utf-16", "utf-32")):
        with Path(path).open("rb") as file:
            file.seek(size - len(sample))
            text, lines_seen = file.read().decode(encoding, "replace"), 1
    else:
        with Path(path).open(encoding=encoding, errors="replace", newline="") as file:
            text = file.read(5 * len(sample))
    lines = list(io.StringIO(text, newline=""))[lines_seen:-1][-_SAMPLE_LINES:]
    # A line with an odd number of quotation marks is part of a longer row.
    if any(line.count('"') % 2 for line in lines):
        return []
    rows = (cells for _, cells in read_records(lines, separator, shown))
    return [row for row in rows if len(row) == width and not is_blank(row) and not is_comment(row, width)]


def read_records(lines: Iterable[str], separator: str, shown: str) -> Iterator[Line]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.CELL_BYTES))
    if separator == WHITESPACE:
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            yield reader.line_num, cells
    except csv.Error:
        raise InputError(
            f"{shown}, line {reader.line_num}: a cell has more than {limits.CELL_BYTES:,} characters, which "
            "is the limit. Is a quotation mark left open?"
        ) from None


def is_blank(cells: Sequence[str]) -> bool:
    return not "".join(cells).strip(" \t\x1a")


def _sample(path: str, shown: str) -> tuple[str, str, bool]:
    """The first lines, their encoding, and whether they are the whole file."""
    with Path(path).open("rb") as file:
        data = file.read(_SAMPLE_BYTES)
        while _shows_little(data) and len(data) <= limits.LINE_BYTES:
            if not (more := file.read(len(data))):
                break
            data += more
        whole = not file.read(1)
    if b"\n" not in data and b"\r" not in data:
        limits.at_most(len(data), limits.LINE_BYTES, "bytes in a line", shown)
    encoding = _encoding(data, whole)
    text = codecs.getincrementaldecoder(encoding)("replace").decode(data, whole)
    if _CONTROL.search(text, 0, _GLANCE_BYTES):
        raise InputError(
            f"{shown} is not text, nor any binary format that is read (.npy, .npz, Parquet, .pt)."
        )
    return text, encoding, whole


def _shows_little(data: bytes) -> bool:
    """Whether these are a few long lines, or hardly more than separators."""
    lines = max(data.count(b"\n"), data.count(b"\r"))
    return lines < _SAMPLE_LINES or len(data.translate(None, b',;|"\t\r\n')) < _GLANCE_BYTES


def _encoding(data: bytes, whole: bool) -> str:
    for encoding, marks in _BOMS.items():
        if data.startswith(marks):
            return encoding
    for encoding, high_bytes in (("utf-16-le", data[1:200:2]), ("utf-16-be", data[0:200:2])):
        if high_bytes.count(0) > 0.7 * len(high_bytes) > 0:
            return encoding
    try:
        codecs.getincrementaldecoder("utf-8")().decode(data, whole)
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8-sig"


def _separator(text: str, shown: str) -> str:
    """The separator that splits most rows alike. In a tie, a comma may be decimal and a space is text."""
    if declared := re.match(r'"?sep=([,;|\t])"?\s*[\r\n]', text):
        return declared[1]
    lines = [line for line in islice(io.StringIO(text, newline=""), 2 * _SAMPLE_LINES) if line.strip()]
    first = lines[0].strip() if lines else ""
    are_numbers = all(_COMMA_NUMBER.fullmatch(line.strip()) for line in lines[1:])
    if are_numbers and ("," not in first or (_COMMA_NUMBER.fullmatch(first) and _are_fractions(lines))):
        return ONE_COLUMN
    fits = {separator: _fit(lines, separator, shown) for separator in _SEPARATORS if separator in text}
    best = max(fits, key=fits.__getitem__, default=ONE_COLUMN)
    return best if fits.get(best) else ONE_COLUMN


def _fit(lines: Sequence[str], separator: str, shown: str) -> int:
    """0 if it does not split the rows alike; 1 if it does, 2 if it sets numbers apart, 3 with their name."""
    rows = [cells for _, cells in read_records(lines, separator, shown) if not is_blank(cells)]
    width = _usual_width(rows)
    alike = [cells for cells in rows if len(cells) == width]
    if width < 2 or 2 * len(alike) < len(rows):
        return 0
    columns = zip(*alike[:_SAMPLE_LINES], strict=True)
    numeric = [column for column in columns if all(map(looks_numeric, column[len(column) // 2 :][:8]))]
    if not numeric:
        return int(separator != WHITESPACE)
    # A title has spaces in it as often as not, so it says nothing for them.
    return 2 + (separator != WHITESPACE and any(not looks_numeric(column[0]) for column in numeric))


def _are_fractions(lines: Sequence[str]) -> bool:
    """Whether `0,1375` is one number and not two: what follows the comma is long, or starts with a zero."""
    pairs = [line.strip().partition(",") for line in lines]
    chances = all(whole in ("0", "1") for whole, _, _ in pairs) and any(len(rest) > 1 for _, _, rest in pairs)
    return chances or any(len(rest) > 1 and rest.startswith("0") for _, _, rest in pairs)


def _usual_width(rows: Iterable[Sequence[str]]) -> int:
    """The commonest number of cells; in a tie, that of the later rows."""
    widths = Counter(reversed([len(cells) for cells in rows if not cells[0].startswith("# ")]))
    return widths.most_common(1)[0][0] if widths else 1
