"""Which of a text table's first rows is its header, if any, and the names that it gives."""

from collections.abc import Sequence

from corestack_cli.formats.csv_head import QUOTED, Row, Sample, columns_of, is_value, later_columns
from corestack_cli.formats.numerals import is_missing, is_whole


def find_header(rows: Sequence[Row]) -> tuple[int, bool]:
    """The number of lines of titles, and whether a header follows them."""
    columns = later_columns(rows)
    if not columns:
        return 0, False
    if not any(column.numbered for column in columns):
        return _header_of_words(rows, columns)
    first = _first_sound_row(rows, columns)
    top = first
    while top and len(rows[top - 1].cells) == len(columns):
        top -= 1
    # Of one width, and above the first sound row, there may be titles, the header, and rows with a bad cell.
    if headers := [row for row in rows[top:first] if _may_be_header(row, columns)]:
        # The header is the last of them, unless that may be a row with one bad cell. It is then the first
        # that is no title, as titles have spaces or a single cell.
        may_be_row = _fits(headers[-1].cells, columns).count(False) < 2
        untitled = [row for row in headers if may_be_row and len(row.cells) > 1 and " " not in row.text]
        return min([*untitled, *reversed(headers)], key=lambda row: _doubts(row, columns)).line, True
    if _values_are_names(rows[first], rows[first + 1 :]):
        return rows[first].line, True
    # A header may have another width than the rows, or stand above a damaged line, which will be refused.
    for row in (rows[top - 1], rows[0]) if top else ():
        if _may_be_header(row, columns) and not _names_like_cells(row, columns):
            return row.line, True
    titles = [row for row in rows[:first] if not _is_like_a_row(row, columns)]
    return titles[-1].next_line if titles else 0, False


def names_in(row: Row, columns: Sequence[Sample]) -> list[str] | None:
    """The row as one name for each column, if it can be read so."""
    names, width = list(row.cells), len(columns)
    if row.is_comment:  # As NumPy writes a header.
        names = names[1:] if names[0] == "#" else [names[0].lstrip("# "), *names[1:]]
        return names if len(names) == width else None
    if len(names) == width - 1 and not any(columns[-1].cells):  # The rows end with a separator.
        return [*names, ""]
    if len(names) == width - 1 and _are_row_names(columns[0]):  # R gives those no header.
        return ["", *names]
    return names[:width] if len(names) >= width and not any(names[width:]) else None


def _are_row_names(column: Sample) -> bool:
    return len(set(column.cells)) == len(column.cells) and not column.fractions


def _header_of_words(rows: Sequence[Row], columns: Sequence[Sample]) -> tuple[int, bool]:
    """With no numbers to go by, the first full row is a header unless one of its cells comes again."""
    full = [row for row in rows if len(row.cells) == len(columns) and not row.is_comment]
    first = next((at for at, row in enumerate(full) if not _has_gaps(row.cells, columns)), 0)
    below = columns_of(full[first + 1 :], len(columns))
    return full[first].line, not any(map(Sample.could_hold, below, full[first].cells))


def _has_gaps(names: Sequence[str], columns: Sequence[Sample]) -> bool:
    """As a title has, which a spreadsheet pads with separators."""
    gaps = sum(not name and bool(c.filled) for c, name in zip(columns[1:], names[1:], strict=True))
    return 2 * gaps >= len(names) or (gaps > 0 and not any(names[1:]))


def _fits(cells: Sequence[str], columns: Sequence[Sample]) -> list[bool]:
    """Whether each filled cell is like its column, in the columns where that can be told."""
    pairs = zip(columns, cells, strict=True)
    return [column.could_hold(cell) for column, cell in pairs if column.numbered and not is_missing(cell)]


def _first_sound_row(rows: Sequence[Row], columns: Sequence[Sample]) -> int:
    full = [at for at, row in enumerate(rows) if len(row.cells) == len(columns) and not row.is_comment]
    for at in full:
        fits, below_title = _fits(rows[at].cells, columns), at > 0 and at - 1 not in full
        if fits and all(fits) and not (below_title and _fills_gaps(rows[at], columns)):
            return at
    return full[-1]


def _fills_gaps(row: Row, columns: Sequence[Sample]) -> bool:
    """Whether it has a number where the later rows have nothing, as a run's scores below a title may."""
    return any(not column.filled and is_value(cell) for column, cell in zip(columns, row.cells, strict=True))


def _is_like_a_row(row: Row, columns: Sequence[Sample]) -> bool:
    if len(row.cells) != len(columns) or row.is_comment or _fills_gaps(row, columns):
        return False
    fits = _fits(row.cells, columns)
    return any(fits) or not (fits or " " in row.cells[0])


def _may_be_header(row: Row, columns: Sequence[Sample]) -> bool:
    if (names := names_in(row, columns)) is None:
        return False
    values = [name for name in names if is_value(name)]
    if _has_gaps(names, columns) or len(set(values)) < len(values):
        return False
    if len(values) == sum(map(bool, names)):
        is_short = len(row.cells) < len(columns)
        return _is_quoted(row) if is_short else all(map(is_whole, values))
    if not (fits := _fits(names, columns)):
        return not names[0]  # Its only numbers are an index, to which pandas gives no name.
    return not fits[0] or 2 * _names_like_cells(row, columns) <= len(fits)


def _names_like_cells(row: Row, columns: Sequence[Sample]) -> int:
    """A class such as `1` is not like a fraction."""
    pairs = zip(columns, names_in(row, columns) or (), strict=True)
    return sum(
        column.could_hold(name) and not (column.fractions and is_whole(name)) for column, name in pairs
    )


def _doubts(row: Row, columns: Sequence[Sample]) -> tuple[int, int]:
    """What speaks against a header: being like a row, and names that are missing or repeated."""
    return _names_like_cells(row, columns), len(row.cells) - len({*row.cells[1:], ""})


def _values_are_names(first: Row, rest: Sequence[Row]) -> bool:
    """Whether a row that could be data is a header, as `0,1,2` above fractions is."""
    if not (columns := columns_of(rest, len(first.cells))):
        return not any(map(is_value, first.cells))
    if _is_quoted(first) and any(map(is_value, first.cells)) and not any(map(_is_quoted, rest)):
        return True
    pairs = list(zip(columns, first.cells, strict=True))
    names = [cell for column, cell in pairs if column.numeric and cell]
    if not names or not all(map(is_whole, names)) or len(set(names)) < len(names):
        return False
    count_from = int(names[0]) if names == [str(int(names[0]) + n) for n in range(len(names))] else None
    fractions = [(column, cell) for column, cell in pairs if column.fractions]
    if fractions and not any(is_whole(cell) for column, _ in fractions for cell in column.filled):
        # A writer that spells 1 as 1.0 did not write these as values.
        return all(cell for _, cell in fractions) and (len(fractions) > 1 or count_from == 0)
    # Numbers that count up may be values by chance, unless there are many or other names stand beside them.
    other_names = any(column.filled and not column.could_hold(cell) for column, cell in pairs)
    telling = len(names) + other_names > 2 or first.cells[0].lower() == "id"
    return count_from in (0, 1) and telling and all(row.cells != first.cells for row in rest)


def _is_quoted(row: Row) -> bool:
    return len(QUOTED.findall(row.text)) == len(row.cells)
