"""Where the rows of a text table begin, below any titles, and whether the line above them is a header."""

import re
from collections.abc import Sequence
from itertools import count

from corestack_cli.inputs.decode.numerals import is_missing, looks_listed, looks_numeric

_GLANCE_ROWS = 64
_DIGIT = re.compile(r"\d")
_WHOLE = re.compile(r"-?\d+")

Line = tuple[int, list[str]]
"""The number of lines up to and including a row, and its cells."""


def is_comment(cells: Sequence[str], width: int) -> bool:
    """An id may start with `#` too, but then its row is filled."""
    return cells[0].startswith("# ") or (cells[0].startswith("#") and len(cells) != width)


def _is_value(cell: str) -> bool:
    return looks_numeric(cell) or looks_listed(cell)


def first_row_among(records: Sequence[Line], body: Sequence[Sequence[str]], width: int) -> int:
    """The first record that is filled as the `body` is, with numbers where that has numbers."""
    filled = [[cell for cell in column if not is_missing(cell)] for column in zip(*body, strict=True)]
    numeric = [at for at, cells in enumerate(filled) if cells and 2 * sum(map(_is_value, cells)) > len(cells)]
    unused = [at for at, cells in enumerate(filled) if not cells]
    after_title = False
    for index, (_, cells) in enumerate(records):
        given = [cells[at] for at in numeric if not is_missing(cells[at])] if len(cells) == width else []
        sparse = not given and sum(bool(cell.strip()) for cell in cells) < min(2, width)
        shaped = len(cells) == width and not sparse and not is_comment(cells, width)
        fits = shaped and all(map(_is_value, given))
        if fits and not given and numeric and index + 1 < len(records):
            fits = _first_row_may_be_empty(records, index, numeric)
        if fits and not (after_title and any(_is_value(cells[at]) for at in unused)):
            return _with_faulty_rows(records, index, body, numeric)
        after_title = after_title or len(cells) != width
    return next((index for index, (_, cells) in enumerate(records) if len(cells) == width), 0)


def _with_faulty_rows(
    records: Sequence[Line], first: int, body: Sequence[Sequence[str]], numeric: Sequence[int]
) -> int:
    """Rows with a bad cell between the header and the first sound row are data too, to be refused by line."""
    columns = list(zip(*body, strict=True))

    def is_like_body(cell: str, at: int) -> bool:
        if at in numeric:
            return _is_value(cell)
        return bool(cell) and (cell in columns[at] or all(map(_DIGIT.search, (cell, *columns[at]))))

    for index in reversed(range(first)):
        cells = records[index][1]
        if len(cells) != len(columns):
            break
        names = [cell.strip() for cell, column in zip(cells, columns, strict=True) if any(column)]
        if all(names[1:]) and len(set(names)) == len(names) and not any(map(is_like_body, cells, count())):
            return index + 1
    return first


def _first_row_may_be_empty(records: Sequence[Line], index: int, numeric: Sequence[int]) -> bool:
    """A row with no number is data, not a padded title, unless a header is still to come."""
    width = len(records[index][1])
    later = (cells for _, cells in records[index + 1 :] if len(cells) == width)
    return not any(
        all(cells[at].strip() and not (_is_value(cells[at]) or is_missing(cells[at])) for at in numeric)
        for cells in later
    )


def header_above(above: Sequence[str], first_row: Sequence[str]) -> tuple[str, ...] | None:
    """The record above the first row, if it names the columns."""
    names = [cell.strip() for cell in above]
    if names[0].startswith("#"):
        names = [name for name in (names[0].lstrip("# "), *names[1:]) if name]
    if len(names) == len(first_row) - 1 and not any(map(looks_numeric, names)):
        names = ["", *names]  # R gives its row names no header.
    if len(names) != len(first_row):
        return None
    unnamed = sum(
        not name and bool(cell.strip()) for name, cell in zip(names[1:], first_row[1:], strict=True)
    )
    numbers = sum(looks_numeric(name) and not _WHOLE.fullmatch(name) for name in names)
    given = list(filter(None, names))
    repeated = len(set(given)) < len(given) and all(map(looks_numeric, given))
    return None if 2 * unnamed >= len(names) or numbers == len(names) or repeated else tuple(names)


def is_header(first: Sequence[str], rest: Sequence[Sequence[str]]) -> bool:
    """Whether a first row that could be data is a header: `0,1,2` above fractions, or names above text."""
    if not rest:
        return not any(map(_is_value, first))
    columns = [[cell.strip() for cell in column] for column in zip(*rest, strict=True)]
    valued = [at for at, column in enumerate(columns) if any(map(_is_value, column[:_GLANCE_ROWS]))]
    if not any(map(_is_value, first)):
        if valued:
            return any(not is_missing(first[at]) for at in valued)
        return all(name.strip() not in column for name, column in zip(first, columns, strict=True))
    fractional = [at for at in valued if not all(map(_WHOLE.fullmatch, filter(None, columns[at])))]
    names = [first[at].strip() for at in fractional or valued]
    if not names or not all(map(_WHOLE.fullmatch, names)) or len(set(names)) < len(names):
        return False
    if fractional and not any(_WHOLE.fullmatch(cell) for at in fractional for cell in columns[at]):
        # A writer that spells 1 as 1.0 did not write these as values.
        return len(names) > 1 or names == ["0"]
    numbers = sorted(map(int, names))
    counting = len(names) > 1 and numbers[0] in (0, 1) and numbers[-1] - numbers[0] == len(names) - 1
    # The ids of the rows have digits in them, but the name of their column has none.
    heads_ids = any(
        not _DIGIT.search(cell) and (cell.strip().lower() in ("id", "key") or all(map(_DIGIT.search, column)))
        for cell, column in zip(first, columns, strict=True)
    )
    return counting and (heads_ids or (len(names) > 2 and first not in rest))
