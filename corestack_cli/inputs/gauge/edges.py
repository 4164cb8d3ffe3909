"""Tables of relative signs, and of signs that are known."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow.compute as pc

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.formats.arrow import to_numpy
from corestack_cli.formats.cells import ColumnCells, filled
from corestack_cli.formats.files import open_file, reading
from corestack_cli.formats.scratch import Scratch
from corestack_cli.formats.table import FileTable
from corestack_cli.inputs.gauge.columns import find_column, require_all, require_column, require_numbers
from corestack_cli.methods.gauge.sync import Edges

_EDGE_COLUMNS = "Edges need the columns source_a, source_b and sign, and may have a weight."
_ANCHOR_COLUMNS = "Anchors need the columns source and sign."
_HEAVIEST = 1e100


def read_edges(path: str) -> tuple[list[str], Edges]:
    """The sources in name order, and the edges between them."""
    with Scratch() as scratch, reading(path):
        table = open_file(path, scratch)
        first, second, sign = (
            require_column(table, [n], _EDGE_COLUMNS) for n in ("source_a", "source_b", "sign")
        )
        ends = {name: table.columns[name].cells() for name in (first, second)}
        count = len(ends[first])
        if not count or any(math.prod(table.columns[name].shape) != count for name in ends):
            raise InputError(f"{path} must have one or more edges, each with one source_a and one source_b.")
        weights = _signs(table, sign, count)
        if weight := find_column(table, "weight"):
            sizes, where = _numbers(table, weight, count), f"{path}, column {weight!r}"
            require_all((sizes >= 0) & (sizes < _HEAVIEST), sizes, where, "a weight of 0 or more")
            weights = weights * sizes / (sizes.max() or 1)
    sources, codes = _in_name_order(ends[first].followed_by([ends[second]]))
    if sources[0] == "":
        for column in (first, second):
            filled(ends[column], f"{path}, column {column!r}", "source")
    return sources, Edges(len(sources), codes[:count], codes[count:], weights)


def read_anchors(given: Sequence[str], path: str | None) -> dict[str, int]:
    """Known signs, from `SOURCE=SIGN` options and from a table."""
    anchors: dict[str, int] = {}
    for source, sign in (*map(_parse_anchor, given), *(_anchors_in(path) if path else ())):
        if anchors.setdefault(source, sign) != sign:
            raise InputError(f"The source {source!r} is anchored at both 1 and -1. Remove one.")
    return anchors


def _in_name_order(cells: ColumnCells) -> tuple[list[str], Ints]:
    """The distinct names and each cell's index among them, without a Python step for each name."""
    encoded = cells.text().dictionary_encode()
    order = pc.sort_indices(encoded.dictionary)
    ranks = np.empty(len(order), dtype=np.int32)
    ranks[to_numpy(order)] = np.arange(len(order))
    return encoded.dictionary.take(order).to_pylist(), ranks[to_numpy(encoded.indices)]


def _parse_anchor(text: str) -> tuple[str, int]:
    source, _, sign = text.rpartition("=")
    if not source or sign.strip() not in ("1", "+1", "-1"):
        raise InputError(f"--anchor {text!r} must be a source and its sign, as in lab_a=1 or lab_b=-1.")
    return source, int(sign)


def _anchors_in(path: str) -> Iterator[tuple[str, int]]:
    with Scratch() as scratch, reading(path):
        table = open_file(path, scratch)
        source, sign = (require_column(table, [name], _ANCHOR_COLUMNS) for name in ("source", "sign"))
        names = filled(table.columns[source].cells(), f"{path}, column {source!r}", "source")
        signs = _signs(table, sign, len(names.codes))
    return zip(names.texts(), map(int, signs), strict=True)


def _numbers(table: FileTable, name: str, rows: int) -> Floats:
    numbers = table.columns[name].numbers
    if numbers is None or numbers.shape[0] != rows or math.prod(numbers.shape) != rows:
        raise InputError(f"{table.path}, column {name!r} must have one number for each of the {rows:,} rows.")
    require_numbers(table, name)
    return numbers[:].ravel().astype(np.float64)


def _signs(table: FileTable, name: str, rows: int) -> Floats:
    signs = _numbers(table, name, rows)
    require_all(np.abs(signs) == 1, signs, f"{table.path}, column {name!r}", "a sign of 1 or -1")
    return signs
