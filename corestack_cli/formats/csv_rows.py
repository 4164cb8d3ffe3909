"""The rows of CSV, TSV and their kin, as text."""

import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import chardet
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from corestack_cli.core import limits
from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.formats.arrow import as_text, bytes_of, strings, to_arrow, to_mask
from corestack_cli.formats.columns import Rows
from corestack_cli.formats.csv_head import COMMENT, SPACES, head_of, is_blank, parse_options, single_spaced
from corestack_cli.formats.csv_layout import Layout, layout_of
from corestack_cli.formats.numerals import looks_numeric
from corestack_cli.formats.scratch import Scratch
from corestack_cli.formats.table import CsvOptions

_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
_ENCODING_BYTES = 4 * 2**20
_BLOCK_BYTES = 2**20
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x19]")


def csv_rows(source: str, path: str, scratch: Scratch, options: CsvOptions | None) -> Rows:
    """Open the file `source`, which messages call `path`."""
    with Path(source).open("rb") as file:
        start = file.read(_ENCODING_BYTES)
    encoding = chardet.detect(start, max_bytes=_ENCODING_BYTES, include_encodings=_ENCODINGS)["encoding"]
    # Past a start that is ASCII, a file may go on as any UTF-8.
    encoding = "utf-8" if encoding == "ascii" else encoding
    if encoding is None or _CONTROL.search(start[:4096].decode(encoding, "replace")):
        raise InputError(
            f"{path} is not text, nor any binary format that is read (.npy, .npz, Parquet, .pt)."
        )
    head = head_of(_lines(source, encoding, path))
    layout = layout_of(head, path, options)
    spaced = layout.options.separator == SPACES
    if spaced or not encoding.lower().startswith("utf-8"):
        lines, source = _lines(source, encoding, path), str(scratch.new_file())
        with Path(source).open("w", encoding="utf-8") as copy:
            copy.writelines((single_spaced(line) + "\n" for line in lines) if spaced else lines)
    block_bytes = max(_BLOCK_BYTES, 2 * sum(len(text) for _, text in head), 2**11 * len(layout.names))
    batches = _tidied(_batches(source, path, layout, min(block_bytes, 2 * limits.LINE_BYTES)), layout)
    return Rows(layout.names, batches, layout.options)


def _lines(source: str, encoding: str, path: str) -> Iterator[str]:
    with Path(source).open(encoding=encoding) as file:
        for line in iter(partial(file.readline, limits.LINE_BYTES + 1), ""):
            limits.at_most(len(line), limits.LINE_BYTES, "bytes in a line", path)
            yield line.removeprefix("\ufeff")


def _batches(source: str, path: str, layout: Layout, block_bytes: int) -> Iterator[Any]:
    """Every cell as a string, or null if it is empty."""
    names, damaged = [str(at) for at in range(len(layout.names))], []

    def on_other_width(row: Any) -> str:
        if is_blank(row.text) or row.text.startswith("#"):
            return "skip"
        damaged.append(row)
        return "error"

    read = arrow_csv.ReadOptions(
        use_threads=False, block_size=block_bytes, skip_rows=layout.first_line, column_names=names
    )
    parse = parse_options(
        layout.options.separator, invalid_row_handler=on_other_width, ignore_empty_lines=len(names) > 1
    )
    convert = arrow_csv.ConvertOptions(
        column_types=dict.fromkeys(names, pa.string()), null_values=[""], strings_can_be_null=True
    )
    last_cell = ""
    try:
        with pa.OSFile(source) as file:
            for batch in filter(len, arrow_csv.open_csv(file, read, parse, convert)):
                last_cell = batch.column(len(names) - 1)[-1].as_py() or ""
                yield batch
            # pyarrow takes the rest of the file for one cell if its quotation mark is never closed.
            if "\n" in last_cell and b'"' not in file.read_at(8, max(0, file.size() - 8)):
                raise InputError(f"{path}: a quotation mark is left open before {last_cell[:30]!r}.")
    except pa.ArrowInvalid as error:
        if damaged:
            line = _line_of(damaged[0].text, source, path, layout.first_line)
            raise InputError(
                f"{path}, line {line}: the other rows have {len(names)} "
                f"cells, but this has {damaged[0].actual_columns}. Is the file cut short, or a separator "
                "left unquoted?"
            ) from None
        if "straddl" in str(error):
            raise InputError(
                f"{path} has a row of more than {block_bytes:,} bytes, which is the limit for rows like its "
                "first. Is a quotation mark left open?"
            ) from None
        raise InputError(
            f"{path} starts as UTF-8 text, but does not go on so ({error}). Save it as UTF-8."
        ) from None


def _line_of(row: str, source: str, path: str, skipped: int) -> int:
    """The line on which a row starts. pyarrow counts rows, which leaves out empty lines."""
    first = re.split("[\r\n]", row)[0]
    lines = islice(enumerate(_lines(source, "utf-8", path), 1), skipped, None)
    return next((number for number, line in lines if line.rstrip("\n") == first), 0)


def _tidied(batches: Iterator[Any], layout: Layout) -> Iterator[list[Any]]:
    """Without padding, comments, repeated headers, and the blank rows that are not rows of NaN."""
    # Files that were joined end to end repeat their header. One of numbers could be a row, and stays.
    header = [] if all(map(looks_numeric, layout.header)) else list(strings(layout.header))
    waiting = 0  # Blank rows, which count only if a filled row follows.
    for batch in batches:
        columns = [_unpadded(column) for column in batch.columns] if layout.padded else batch.columns
        blank, dropped = np.zeros((2, len(batch)), bool)
        # Both kinds of row start with an empty cell or hold white space, which most first columns rule out.
        if columns[0].null_count or bytes_of(columns[0]).min() <= ord(" "):
            blank = _in_all(map(_is_blank, columns), len(batch))
            dropped = _in_all([pc.starts_with(columns[0], COMMENT)], len(batch))
        if len(header) == len(columns):
            dropped |= _in_all(map(pc.equal, map(as_text, columns), header), len(batch))
        kept = ~(blank | dropped)
        if layout.keeps_empty_rows:
            end = len(kept) - int(kept[::-1].argmax()) if kept.any() else 0
            if waiting and end:
                yield [pa.nulls(waiting, pa.string())] * len(columns)
            waiting = (0 if end else waiting) + int(blank[end:].sum())
            kept[:end] |= blank[:end]
        if kept.any():
            yield (
                columns if kept.all() else [column.take(to_arrow(np.flatnonzero(kept))) for column in columns]
            )


def _unpadded(column: Any) -> Any:
    # After a space, pyarrow takes quotation marks for text.
    bare = pc.replace_substring_regex(pc.utf8_trim(column, " \t"), r'^"(.*)"$', r"\1")
    return pc.if_else(pc.equal(bare, strings([""])[0]), pa.nulls(len(bare), pa.string()), bare)


def _is_blank(column: Any) -> Any:
    return pc.or_kleene(pc.ascii_is_space(column), column.is_null())


def _in_all(tests: Iterable[Any], rows: int) -> Array:
    """The rows that pass each test. Mostly none passes the first, and the others are never made."""
    passed = np.ones(rows, bool)
    for test in tests:
        if not test.true_count:
            return np.zeros(rows, bool)
        passed &= to_mask(test)
    return passed
