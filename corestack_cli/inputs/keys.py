"""Finding rows by their ids."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corestack_cli.core.arrays import Array, Ints
from corestack_cli.formats.arrow import strings, to_arrow, to_numpy

_JOINT = "\x1f"
_PLAIN_INTEGER = (r"^\s*\+?0*(\d+)(?:\.0*)?\s*$", r"\1")
_SPARSEST_TABLE = 8


@dataclass(frozen=True)
class _IdColumn:
    text: Any

    def __getitem__(self, rows: slice, /) -> Array:
        return np.array(self.text[rows].to_pylist(), dtype=object)


@dataclass(frozen=True)
class Keys:
    """What names each row: one column of ids, or several."""

    columns: Mapping[str, Any]
    """pyarrow strings."""

    def __len__(self) -> int:
        return len(self._text)

    def distinct(self) -> "Keys":
        """In order of first appearance."""
        numbers, count = self.numbered()
        return self if count == len(self) else self.take(np.unique(numbers, return_index=True)[1])

    def order(self) -> Ints:
        """The rows sorted by their ids: each column by value if it holds whole numbers, else as text."""
        columns = (Keys({name: text}) for name, text in self.columns.items())
        values = [own._text if own._integers is None else to_arrow(own._integers) for own in columns]
        table = pa.RecordBatch.from_arrays(values, list(self.columns))
        rows = pc.sort_indices(table, [(at, "ascending") for at in range(len(values))])
        return to_numpy(rows).astype(np.intp)

    def same_as(self, other: "Keys") -> bool:
        pairs = zip(self.columns.values(), other.columns.values(), strict=False)
        return len(self.columns) == len(other.columns) and all(own.equals(text) for own, text in pairs)

    def take(self, rows: Ints) -> "Keys":
        return Keys({name: text.take(to_arrow(rows)) for name, text in self.columns.items()})

    def followed_by(self, other: "Keys") -> "Keys":
        pairs = zip(self.columns.items(), other.columns.values(), strict=True)
        return Keys({name: pa.concat_arrays([own, theirs.cast(own.type)]) for (name, own), theirs in pairs})

    def like(self, other: "Keys") -> "Keys":
        """Just the columns that `other` has too, if it has them by name."""
        own = {name.casefold(): text for name, text in self.columns.items()}
        shared = {name: own[name.casefold()] for name in other.columns if name.casefold() in own}
        return Keys(shared) if shared else self

    def shown(self, row: int) -> str:
        return ", ".join(repr(text[int(row)].as_py()[:60]) for text in self.columns.values())

    def for_pool(self) -> dict[str, _IdColumn]:
        return {name: _IdColumn(text) for name, text in self.columns.items()}

    def first_empty(self) -> int | None:
        lengths = np.max([to_numpy(pc.binary_length(text)) for text in self.columns.values()], axis=0)
        return None if lengths.all() else int(lengths.argmin())

    def numbered(self) -> tuple[Ints, int]:
        """Each row's index among the distinct keys, in order of first appearance, and how many there are."""
        if self._table is not None:
            return np.arange(len(self._text)), len(self._text)
        encoded = self._text.dictionary_encode()
        return to_numpy(encoded.indices), len(encoded.dictionary)

    def find(self, wanted: "Keys") -> Ints:
        """The first row with each wanted key, or -1.

        Ids are text. Only where no exact match does, and nothing becomes ambiguous, are 7, 007 and 7.0 one.
        """
        rows = self._look_up(wanted)
        if rows is None:
            rows = self._search(wanted)
        if rows.min(initial=0) >= 0:
            return rows
        plain, plain_wanted = self._plain(), wanted._plain()
        loosely = plain._search(plain_wanted)
        pairs = ((plain, self), (plain_wanted, wanted))
        sound = loosely.min() >= 0 and all(new.numbered()[1] == old.numbered()[1] for new, old in pairs)
        return loosely if sound else rows

    @cached_property
    def _text(self) -> Any:
        texts = list(self.columns.values())
        return texts[0] if len(texts) == 1 else pc.binary_join_element_wise(*texts, strings([_JOINT])[0])

    @cached_property
    def _integers(self) -> Ints | None:
        if not len(self._text) or not self._text[0].as_py().removeprefix("-").isdigit():
            return None
        try:
            return to_numpy(self._text.cast(pa.int64()))
        except pa.ArrowInvalid:
            return None

    @cached_property
    def _table(self) -> tuple[int, Ints] | None:
        """For distinct whole numbers that lie close together: the lowest, and each one's row from there."""
        if (numbers := self._integers) is None:
            return None
        low, high = int(numbers.min()), int(numbers.max())
        if high - low > _SPARSEST_TABLE * len(numbers):
            return None
        table = np.full(high - low + 1, -1, np.int32)
        table[numbers - low] = np.arange(len(numbers))
        return (low, table) if np.count_nonzero(table >= 0) == len(numbers) else None

    def _look_up(self, wanted: "Keys") -> Ints | None:
        """Several times faster than hashing."""
        if self._table is None or wanted._integers is None:
            return None
        (low, table), numbers = self._table, wanted._integers
        if numbers.min() < low or int(numbers.max()) - low >= len(table):
            return None
        rows: Ints = table[numbers - low].astype(np.intp)
        # Two spellings of one number may be two ids.
        exact = rows.min() >= 0 and np.array_equal(self._lengths[rows], wanted._lengths)
        return rows if exact else None

    @cached_property
    def _lengths(self) -> Ints:
        return to_numpy(pc.binary_length(self._text))

    def _search(self, wanted: "Keys") -> Ints:
        return to_numpy(pc.index_in(wanted._text, self._text), -1).astype(np.intp)

    def _plain(self) -> "Keys":
        return Keys({n: pc.replace_substring_regex(own, *_PLAIN_INTEGER) for n, own in self.columns.items()})
