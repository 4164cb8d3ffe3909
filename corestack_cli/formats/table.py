"""What every format is opened as: named columns, whose rows can be read in any order."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

from corestack_cli.core.errors import InputError
from corestack_cli.formats.cells import ArrayCells, ColumnCells
from corestack_cli.formats.lazy import LazyArray, as_matrix, side_by_side


class NoRowsError(InputError):
    """A table is empty, as one of the parts of a larger one may be."""


@dataclass(frozen=True)
class CsvOptions:
    """How a text table is written."""

    separator: str = ","
    """A space stands for any run of spaces and tabs, and "" for a file of one column."""
    decimal: str = "."
    """For the columns whose own cells do not show it, as `1,234` does not."""
    skip: int = 0
    """The lines of titles above the header, or above the first row."""
    header: bool = True


@dataclass(frozen=True)
class Junk:
    """The first cell of a column of numbers to hold something else. All such are read as NaN."""

    first_row: int
    first_text: str


@dataclass(frozen=True, eq=False)
class Column:
    """A table's column, or a named array."""

    name: str
    shape: tuple[int, ...]
    """`(rows,)`, or more axes where a cell is itself an array."""
    numbers: LazyArray | None
    """Of that shape, with NaN for an empty cell and 0 and 1 for false and true. `None` for text."""
    cells: Callable[[], ColumnCells]
    """Reads the whole column as it was written, so that the id `007` and the class `1.10` keep their text."""
    junk: Junk | None = None
    axes: tuple[str, ...] = ()
    """The names of the array's dimensions, where the format keeps them."""


@dataclass(frozen=True, eq=False)
class FileTable:
    path: str
    columns: Mapping[str, Column]
    """In the file's order. The arrays of one file may differ in length."""
    named: bool = True
    """Whether the file names its columns. If not they are `#1`, `#2` and so on."""
    of_arrays: bool = False
    """Whether it is a file of arrays, whose first axis need not be the rows."""
    csv: CsvOptions | None = None
    unread: Mapping[str, str] = field(default_factory=dict)
    """The keys that are left out of `columns`, each with the cause: "holds pickled Python objects, ..."."""

    def matrix(self, names: Sequence[str]) -> LazyArray:
        """These columns of numbers side by side, as `(rows, columns)`."""
        arrays = (self.columns[name].numbers for name in names)
        return side_by_side([as_matrix(array) for array in arrays if array is not None])


def unnamed(position: int) -> str:
    return f"#{position + 1}"


def array_column(name: str, array: LazyArray, axes: tuple[str, ...] = ()) -> Column:
    numbers = array if array.dtype.kind in "biuf" else None
    return Column(name, array.shape, numbers, partial(_cells_of, array), axes=axes)


def table_of_arrays(path: str, arrays: Mapping[str, LazyArray], named: bool = True) -> FileTable:
    columns = {name: array_column(name, array) for name, array in arrays.items()}
    return FileTable(path, columns, named, of_arrays=True)


def _cells_of(array: LazyArray) -> ColumnCells:
    return ArrayCells.of(array[:])
