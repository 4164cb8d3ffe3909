"""CSV, TSV and their kin. pyarrow reads the tidy ones; the rest go row by row, with line numbers."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from corestack_cli.core import limits
from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.formats.lazy import Scratch
from corestack_cli.inputs.decode import arrow
from corestack_cli.inputs.decode.dialect import Dialect, is_blank, read_records, sniff
from corestack_cli.inputs.decode.header import is_comment
from corestack_cli.inputs.decode.numerals import (
    MISSING,
    NumberStyle,
    has_decimal_comma,
    is_missing,
    looks_listed,
    looks_numeric,
)
from corestack_cli.inputs.decode.table import Column, Loaded, NoRowsError, unnamed

_BLOCK_BYTES = 2**20
_BATCH_CELLS = 2**17
_NULLS = [spelling for word in MISSING for spelling in (word, word.upper(), word.title())]
_NEXT_ENCODING = {"utf-8-sig": "cp1252", "cp1252": "latin-1"}
_PADDED_NUMBER = re.compile(r"0\d+")


@dataclass(frozen=True, eq=False)
class Delimited:
    path: str
    source: str
    """The file to read: `path`, or its unpacked copy."""
    dialect: Dialect
    columns: Mapping[str, Column]
    styles: Mapping[str, NumberStyle]

    @property
    def named(self) -> bool:
        return self.dialect.header is not None

    def load(self, numbers: Sequence[Sequence[str]], cells: Sequence[str], scratch: Scratch) -> Loaded:
        def collect(batches: Callable[..., Iterator[arrow.Batch]], how: object) -> Loaded:
            return arrow.collect(
                self, lambda names: batches(names, how), numbers, cells, self.styles, scratch
            )

        encoding = self.dialect.encoding
        if self.dialect.plain:
            # The careful reader copes with what this one cannot, or says where the fault is.
            with suppress(pa.ArrowInvalid, UnicodeError, InputError):
                return collect(self._quick_batches, cells)
        try:
            return collect(self._careful_batches, encoding)
        except UnicodeDecodeError:
            if encoding not in _NEXT_ENCODING:
                raise
        return collect(self._careful_batches, _NEXT_ENCODING[encoding])

    def _quick_batches(self, wanted: Sequence[str], cells: Sequence[str]) -> Iterator[arrow.Batch]:
        decimal_comma = any(style.decimal_comma for style in self.styles.values())
        parsed = {name for name in wanted if self.styles[name] == NumberStyle(decimal_comma)} - set(cells)
        encoding = self.dialect.encoding.replace("utf-8-sig", "utf8")
        reader = arrow_csv.open_csv(
            pa.OSFile(self.source),
            arrow_csv.ReadOptions(
                use_threads=False,
                block_size=max(_BLOCK_BYTES, 2**11 * self.dialect.width),
                skip_rows=self.dialect.skipped_lines,
                column_names=list(self.columns),
                encoding=encoding,
            ),
            arrow_csv.ParseOptions(delimiter=self.dialect.separator),
            arrow_csv.ConvertOptions(
                column_types={name: pa.float64() if name in parsed else pa.string() for name in wanted},
                include_columns=wanted,
                null_values=_NULLS,
                decimal_point="," if decimal_comma else ".",
            ),
        )
        with reader:
            for batch in reader:
                if _has_empty_row(batch.columns):
                    raise pa.ArrowInvalid("a row is blank, or holds no prediction")
                yield dict(zip(wanted, batch.columns, strict=True))

    def _careful_batches(self, wanted: Sequence[str], encoding: str) -> Iterator[arrow.Batch]:
        position = {name: at for at, name in enumerate(self.columns)}
        padding = " \t" * self.dialect.padded
        rows = self._rows(encoding)
        while batch := list(islice(rows, -(-_BATCH_CELLS // self.dialect.width))):
            yield {
                name: arrow.strings(row[position[name]].strip(padding) for row in batch) for name in wanted
            }

    def _rows(self, encoding: str) -> Iterator[Sequence[str]]:
        width, header = self.dialect.width, self.dialect.header
        # pandas writes a row of NaN as bare separators, so those count where all columns are fractions.
        keeps_empty = not any(column.discrete for column in self.columns.values())
        empty_rows = 0
        for line, cells in read_records(self._lines(encoding), self.dialect.separator, self.path):
            if line <= self.dialect.skipped_lines or not cells or is_comment(cells, width):
                continue
            if is_blank(cells):
                empty_rows += keeps_empty and cells == [""] * width
            elif len(cells) < width or not is_blank(cells[width:]):
                raise InputError(
                    f"{self.path}, line {line}: the other rows have {width} cells, but this has "
                    f"{len(cells)}. Is the file cut short, or a separator left unquoted?"
                )
            elif tuple(cells) != header:  # Files that were joined end to end repeat their header.
                yield from [[""] * width] * empty_rows
                empty_rows = 0
                yield cells

    def _lines(self, encoding: str) -> Iterator[str]:
        with Path(self.source).open(encoding=encoding, newline="") as file:
            while line := file.readline(limits.LINE_BYTES + 1):
                limits.at_most(len(line), limits.LINE_BYTES, "bytes in a line", self.path)
                yield line


def open_delimited(source: str, path: str) -> Delimited:
    dialect = sniff(source, path)
    if not dialect.head:
        raise NoRowsError(f"{path} has no rows below its header.")
    names = [name or unnamed(at) for at, name in enumerate(dialect.header or [""] * dialect.width)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path} has two columns named {twice[0]!r}. Rename or remove one.")
    heads = dict(zip(names, zip(*dialect.head, strict=True), strict=True))
    styles = _styles(heads, dialect.separator, path)
    columns = {
        name: Column(name, _head(own, styles[name], path), dialect.rows) for name, own in heads.items()
    }
    return Delimited(path, source, dialect, columns, styles)


def _has_empty_row(columns: Sequence[pa.Array]) -> bool:
    empty = np.ones(len(columns[0]), bool)
    for column in sorted(columns, key=lambda column: column.type != pa.float64()):
        if column.type != pa.float64():
            empty &= arrow.to_numpy(pc.binary_length(column)) == 0
        elif column.null_count:
            empty &= arrow.to_mask(column.is_null())
        else:
            return False
    return bool(empty.any())


def _styles(heads: Mapping[str, Sequence[str]], separator: str, path: str) -> dict[str, NumberStyle]:
    styles = {}
    commas: dict[str, bool | None] = {}
    for name, cells in heads.items():
        first = next((cell for cell in cells if not is_missing(cell)), "")
        styles[name] = NumberStyle(listed=looks_listed(first) or _is_spaced_list(first))
        if looks_numeric(first) and not styles[name].listed:
            commas[name] = has_decimal_comma(cells)
    evidence = {comma for comma in commas.values() if comma is not None}
    usual = evidence.pop() if len(evidence) == 1 else separator == ";" or None
    for name, comma in commas.items():
        doubtful = next((cell for cell in heads[name] if "," in cell), None)
        if comma is None and usual is None and doubtful is not None:
            raise InputError(
                f"{path}, column {name!r}: the comma of {doubtful!r} could mark decimals or thousands. "
                "Save the file without separators of thousands, or with decimal points."
            )
        if comma is not None or doubtful is not None or (usual and True in commas.values()):
            styles[name] = NumberStyle(decimal_comma=bool(usual if comma is None else comma))
    return styles


def _is_spaced_list(cell: str) -> bool:
    values = cell.split()
    return len(values) > 1 and all("." in value and looks_numeric(value) for value in values)


def _head(cells: Sequence[str], style: NumberStyle, path: str) -> Array:
    texts = [cell.strip() for cell in cells]
    if style.listed:
        first = next(text for text in texts if not is_missing(text))
        width = len(arrow.split_lists(arrow.strings([first]))[0])
        try:
            values = arrow.as_numbers(arrow.strings(texts), max(1, width), style, path)
            return values if width > 1 else values.ravel()
        except InputError:
            pass
    elif not any(_PADDED_NUMBER.fullmatch(text) for text in texts[:64]):
        numbers = arrow.TextCells(arrow.strings(texts), style).numbers()
        if numbers is None and 2 * sum("." in text and looks_numeric(text) for text in texts) > len(texts):
            # Fractions with a few bad cells are still numbers, so that reading them says which cell is bad.
            sound = arrow.strings(text if looks_numeric(text) else "" for text in texts)
            numbers = arrow.TextCells(sound, style).numbers()
        if numbers is not None:
            return numbers
    return np.array([text[:256] for text in texts], dtype=str)
