"""Tables of relative signs, and of signs that are known."""

from collections.abc import Iterator, Sequence
from contextlib import closing

import numpy as np
import pyarrow.compute as pc

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.formats.lazy import LazyArray, Scratch
from corestack_cli.inputs.decode.arrow import to_numpy
from corestack_cli.inputs.decode.cells import ColumnCells, filled
from corestack_cli.inputs.decode.formats import decode, reading
from corestack_cli.inputs.gauge.columns import find_column, require_all, require_column
from corestack_cli.methods.gauge.sync import Edges

_EDGE_COLUMNS = "Edges need the columns source_a, source_b and sign, and may have a weight."
_ANCHOR_COLUMNS = "Anchors need the columns source and sign."
_HEAVIEST = 1e100


def read_edges(path: str) -> tuple[list[str], Edges]:
    """The sources in name order, and the edges between them."""
    with closing(Scratch()) as scratch, reading(path):
        table = decode(path, scratch)
        first, second, sign = (
            require_column(table, [n], _EDGE_COLUMNS) for n in ("source_a", "source_b", "sign")
        )
        numeric = [sign, *filter(None, [find_column(table, "weight")])]
        loaded = table.load([[name] for name in numeric], [first, second], scratch)
        count = len(loaded.cells[first])
        wide = max(table.columns[first].width, table.columns[second].width) > 1
        if not count or len(loaded.cells[second]) != count or wide:
            raise InputError(f"{path} must have one or more edges, each with one source_a and one source_b.")
        weights = _signs(loaded.numbers[0], count, f"{path}, column {sign!r}")
        if len(numeric) > 1:
            where = f"{path}, column {numeric[1]!r}"
            sizes = _numbers(loaded.numbers[1], count, where)
            require_all((sizes >= 0) & (sizes < _HEAVIEST), sizes, where, "a weight of 0 or more")
            weights = weights * sizes / (sizes.max() or 1)
    sources, codes = _in_name_order(loaded.cells[first].followed_by([loaded.cells[second]]))
    if sources[0] == "":
        for column in (first, second):
            filled(loaded.cells[column], f"{path}, column {column!r}", "source")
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
    with closing(Scratch()) as scratch, reading(path):
        table = decode(path, scratch)
        source, sign = (require_column(table, [name], _ANCHOR_COLUMNS) for name in ("source", "sign"))
        loaded = table.load([[sign]], [source], scratch)
        names = filled(loaded.cells[source], f"{path}, column {source!r}", "source")
        signs = _signs(loaded.numbers[0], len(names.codes), f"{path}, column {sign!r}")
    return zip(names.texts(), map(int, signs), strict=True)


def _numbers(matrix: LazyArray, rows: int, where: str) -> Floats:
    if matrix.shape != (rows, 1) or matrix.dtype.kind not in "biuf":
        raise InputError(f"{where} must have one number for each of the {rows:,} rows.")
    return matrix[:][:, 0].astype(np.float64)


def _signs(matrix: LazyArray, rows: int, where: str) -> Floats:
    signs = _numbers(matrix, rows, where)
    require_all(np.abs(signs) == 1, signs, where, "a sign of 1 or -1")
    return signs
