"""Which columns name a row, and which rows of two files are the same."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Literal

import numpy as np

from corestack_cli.core.arrays import Array, Ints
from corestack_cli.formats.cells import ArrayCells, ColumnCells
from corestack_cli.formats.table import unnamed
from corestack_cli.inputs import names
from corestack_cli.inputs.columns import find_columns
from corestack_cli.inputs.guess.evidence import rank_alike
from corestack_cli.inputs.guess.rows import numbered
from corestack_cli.inputs.guess.sample import ColumnSample, FileSample
from corestack_cli.inputs.naming import without_fold
from corestack_cli.inputs.plan import ROW_NUMBERS, Names

if TYPE_CHECKING:
    from corestack_cli.inputs.keys import Keys

_PLAIN_ID, _ID, _ROW_NUMBER, _FRAME_INDEX, _NAMELESS = 4, 3, 2, 1, 0
_MOST_COLUMNS = 5
_FEWEST_RANKS, _MOST_SCORES = 10, 20
_PADDED_ROWS, _PADDED_SHARE = 8, 0.1
_R_ROW_NUMBERS = (".row", "rowIndex", "row_ids")


def own_key(file: FileSample, others: Sequence[FileSample]) -> Names:
    """The columns that tell one model's rows apart, or else name their groups. `others` may have them too."""
    if file.roles.ids:
        return file.roles.ids
    ranks = {column.name: _rank(column, file) for column in file.free if _may_be_id(column, file)}
    shared = {name: sum(bool(find_columns(other.columns, [name])) for other in others) for name in ranks}
    ordered = sorted(ranks, key=lambda n: (not shared[n], -ranks[n], -file.columns[n].distinct, n))

    def is_vouched_for(name: str) -> bool:
        """Whole numbers with no telling name may be unique by chance, and a mere count says nothing."""
        if _NAMELESS < ranks[name] < _ID:
            return not _are_counts([file, *others], name)
        return bool(ranks[name] or shared[name] or not (file.named and file.columns[name].numeric))

    singles = [name for name in ordered if is_vouched_for(name)]
    named = [name for name in singles if ranks[name] >= _ROW_NUMBER]
    nameless = [name for name in ordered if ranks[name] == _NAMELESS and (named or shared[name])]
    # A key that is unique comes before one whose repeats could be copies.
    if unique := next((name for name in singles if _is_unique(file, (name,))), None):
        return (unique,)
    unique_keys = (key for key in _compounds(file, named) if _is_unique(file, key))
    every_key = chain(((name,) for name in named), _compounds(file, [*named, *nameless]))
    if key := next(unique_keys, ()) or next((key for key in every_key if are_copies(file, key)), ()):
        return _without_needless(file, key)
    # An id that restarts in each fold names nothing. Any other that repeats names a group of rows.
    groups = [n for n in named if ranks[n] >= _ID and not names.is_time(n) and not _is_count(file, n)]
    return tuple(groups[:1])


def _compounds(file: FileSample, columns: Sequence[str]) -> Iterator[Names]:
    """Ever longer keys, of those of the columns that each tell more rows apart."""
    key: Names = ()
    for name in columns:
        if len(key) < _MOST_COLUMNS and numbered(file, (*key, name))[1] > numbered(file, key)[1]:
            key = (*key, name)
            if len(key) > 1:
                yield key


def are_copies(file: FileSample, key: Names) -> bool:
    """Whether rows that share an id are one row, as in repeated cross-validation or a padded last batch."""
    numbers, count = numbered(file, key)
    if count == file.n_rows:
        return True
    labels = [name for name in file.roles.labels if file.columns[name].width == 1]
    if numbered(file, (*key, *labels))[1] > count:
        return False
    if file.n_rows - count <= max(_PADDED_ROWS, _PADDED_SHARE * file.n_rows):
        return True
    if resamples := (*file.roles.fold, *file.roles.repeats):
        # With as many folds as repeats, two copies may share a fold's number.
        return numbered(file, (*key, *resamples))[1] > 1.5 * count
    sizes = np.bincount(numbers)
    return bool(sizes.min() == sizes.max()) and len(np.unique(numbers[:count])) == count


def _is_count(file: FileSample, name: str) -> bool:
    """Whether all of a column merely counts the rows, in one run or starting again in each fold."""
    numbers = file.cells(name).numbers() if file.columns[name].numeric else None
    if numbers is None or numbers[0] not in (0, 1):
        return False
    restarts = np.diff(numbers) != 1
    return bool((numbers[1:][restarts] == numbers[0]).all() and 4 * restarts.sum() < len(numbers))


def key_like(file: FileSample, lead: FileSample) -> Names:
    """The columns of `file` that hold the ids that `lead` has: by their names, or else by their values."""
    source = lead.id_file
    if file.roles.ids or "ids" in file.beside or not source.roles.ids:
        return file.roles.ids
    free = {column.name: column for column in file.free if column.width == 1 and column.discrete}
    alike = find_columns(free, source.roles.ids) if file.named == source.named else ()
    if alike and (file.named or _share_found(file.with_roles(ids=alike), lead) > 0.5):
        return alike
    if len(source.roles.ids) > 1 or len(file.free) < 2:
        return ()
    usable = [column for column in free.values() if _may_be_id(column, file)]
    for column in sorted(usable, key=lambda column: -_rank(column, file)):
        is_likely = column.distinct > 0.9 * len(column.rows) and (_rank(column, file) or not column.numeric)
        if is_likely and _share_found(file.with_roles(ids=(column.name,)), lead) > 0.5:
            return (column.name,)
    return ()


def is_index(file: FileSample) -> bool:
    """Whether its id is a data frame's index, in a column or in a file such as `val_idx.npy` beside it."""
    source = file.id_file
    if len(source.roles.ids) != 1 or not (column := source.columns[source.roles.ids[0]]).numeric:
        return False
    is_named_so = source is not file and names.is_row_number(without_fold(source.stem))
    return is_named_so or _NAMELESS < _rank(column, source) < _ID


def row_numbers_for(labels: FileSample, files: Sequence[FileSample]) -> Names:
    """An index of only some rows points at those of the label file, counted from 0 or, in R, from 1.

    One of all the rows may as well be in the labels' own order, which only the predictions can tell.
    """
    columns = [file.id_file.cells(id_columns(file)[0]).numbers() for file in files]
    numbers = np.unique(np.concatenate([[np.nan] if column is None else column for column in columns]))
    if len(numbers) == labels.n_rows or not 0 <= numbers.min() <= numbers.max() <= labels.n_rows:
        return ()
    from_one = numbers.max() == labels.n_rows or (
        numbers.min() > 0 and id_columns(files[0])[0] in _R_ROW_NUMBERS
    )
    return (list(ROW_NUMBERS)[int(from_one)],)


def kind_of_repeats(file: FileSample) -> Literal["average", "group"]:
    return "average" if not file.roles.ids or are_copies(file, file.roles.ids) else "group"


def id_columns(file: FileSample) -> Names:
    """Its own, or those of the file of ids beside it."""
    return file.id_file.roles.ids


def share_of_rows(file: FileSample, other: FileSample) -> float:
    """Of the file's sampled rows, the share that the other has too."""
    rows = rows_in(other, file)
    return 0 if rows is None else float(np.mean(rows >= 0))


def has_ids(file: FileSample) -> bool:
    return bool(id_columns(file))


def rows_in(other: FileSample, file: FileSample) -> Ints | None:
    """The row of `other`, or -1, for each sampled row of `file`. `None` if they cannot be joined."""
    if not (has_ids(file) and has_ids(other)):
        return file.rows if other.n_rows == file.n_rows else None
    theirs = keys_of(other)
    own = keys_of(file).take(file.rows).like(theirs)
    if len(own.columns) != len(theirs.columns):
        return None
    if other.n_rows == file.n_rows and theirs.take(file.rows).same_as(own):
        return file.rows
    rows = theirs.find(own)
    return rows if (rows >= 0).any() else None


def keys_of(file: FileSample) -> "Keys":
    from corestack_cli.inputs.keys import Keys  # It loads pyarrow.

    source = file.id_file

    def cells(name: str) -> ColumnCells:
        if name in ROW_NUMBERS:
            return ArrayCells(np.arange(file.n_rows) + ROW_NUMBERS[name])
        return source.cells(name)

    return Keys({name: cells(name).text() for name in source.roles.ids})


def _share_found(other: FileSample, file: FileSample) -> float:
    """Of the rows of whichever is shorter, the share that the other has."""
    longer, shorter = sorted((other, file), key=lambda one: -one.n_rows)
    return share_of_rows(shorter, longer)


def _may_be_id(column: ColumnSample, file: FileSample) -> bool:
    name = column.name
    is_named_otherwise = names.is_prediction(name) or names.label_rank(name) >= names.LABEL
    is_flag = column.flags and len(column.rows) > 2
    is_varied = column.distinct > 1 or file.n_rows == 1
    is_possible = column.width == 1 and column.discrete and is_varied and not (is_named_otherwise or is_flag)
    return is_possible and len(file.columns) > 1 and not _is_a_rank(column, file)


def _is_a_rank(column: ColumnSample, file: FileSample) -> bool:
    """Each model's ranks of its own scores are distinct too, but pair the wrong rows."""
    is_varied = column.distinct > max(_FEWEST_RANKS, len(column.rows) / 2)
    if _rank(column, file) or not (column.numeric and is_varied):
        return False
    scores = [other.values for other in file.columns.values() if other.width == 1 and not other.discrete]
    return any(rank_alike(sign * column.values, own) for own in scores[:_MOST_SCORES] for sign in (1, -1))


def _rank(column: ColumnSample, file: FileSample) -> int:
    name = column.name
    if names.is_frame_index(name) or (file.named and name == unnamed(0)):
        return _FRAME_INDEX if column.numeric else _ID
    if names.is_row_number(name):
        return _ROW_NUMBER if column.numeric else _ID
    return _PLAIN_ID if names.is_plain_id(name) else _ID if names.is_id(name) else _NAMELESS


def _are_counts(files: Sequence[FileSample], name: str) -> bool:
    return all(_is_count(file, name) for file in files if name in file.columns)


def _is_unique(file: FileSample, key: Names) -> bool:
    if (
        len(key) == 1
        and file.columns[key[0]].distinct < len(file.rows)
        and not file.columns[key[0]].column.junk
    ):
        return False
    return keys_of(replace(file.with_roles(ids=key), beside={})).numbered()[1] == file.n_rows


def _without_needless(file: FileSample, key: Names) -> Names:
    count = numbered(file, key)[1]
    for name in key if len(key) > 1 else ():
        if numbered(file, rest := tuple(other for other in key if other != name))[1] == count:
            key = rest
    return tuple(name for name in file.columns if name in key)


def labels_at(holder: FileSample, columns: Names, file: FileSample) -> Array | None:
    """At the sampled rows of `file`."""
    return values_at(holder, columns, rows_in(holder, file))


def values_at(holder: FileSample, columns: Names, rows: Ints | None) -> Array | None:
    if rows is None:
        return None
    values = holder.matrix(columns, np.maximum(rows, 0))
    values[rows < 0] = np.nan if values.dtype.kind == "f" else ""
    return values
