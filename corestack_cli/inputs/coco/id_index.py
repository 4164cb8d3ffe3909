"""The images or the categories that boxes refer to, and their ids as indices."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from corestack_cli.core.arrays import Ints
from corestack_cli.core.errors import InputError
from corestack_cli.inputs.coco.raw_boxes import Id, IdColumn, key_of

_ADVICE = {
    "image": "Are they of the same split?",
    "category": "Write the annotations' category ids, not the model's class indices.",
}


@dataclass(frozen=True)
class IdIndex:
    """Images or categories, with their ids as they came."""

    kind: str
    ids: list[Id]
    source: str
    """Where the list comes from, for messages."""

    @classmethod
    def of(cls, kind: str, ids: Iterable[Id], source: str) -> "IdIndex":
        """In order of id, so that the order within the files never matters. Of two spellings, the first."""
        distinct: dict[str, Id] = {}
        for identifier in ids:
            distinct.setdefault(key_of(identifier), identifier)
        return cls(kind, sorted(distinct.values(), key=lambda each: (isinstance(each, str), each)), source)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {key_of(identifier): position for position, identifier in enumerate(self.ids)}

    def __len__(self) -> int:
        return len(self.ids)

    def lacking(self, column: IdColumn) -> list[Id]:
        return [identifier for identifier in column.ids if key_of(identifier) not in self.positions]

    def indices(self, column: IdColumn, path: str) -> Ints:
        if unknown := self.lacking(column):
            raise InputError(
                f"{path}: {len(unknown):,} of its {len(column.ids):,} {self.kind} ids are not in "
                f"{self.source}, such as {unknown[0]!r}. {_ADVICE[self.kind]}"
            )
        return np.array([self.positions[key_of(each)] for each in column.ids], np.int64)[column.codes]
