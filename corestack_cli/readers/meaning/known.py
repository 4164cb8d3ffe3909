"""What was understood of the OOF files, as the manifest keeps it."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from corestack_cli.readers.meaning.classes import Classes
from corestack_cli.readers.meaning.plan import is_positional
from corestack_cli.readers.meaning.roles import NO_IDS, Hints


@dataclass(frozen=True)
class Known:
    oof: Mapping[str, Any]

    @cached_property
    def models(self) -> tuple[str, ...]:
        return tuple(self.oof["models"])

    @cached_property
    def classes(self) -> Classes:
        names = tuple(self.oof["classes"])
        values = tuple(self.oof.get("label_values", names))
        unnamed = tuple(self.oof.get("unnamed_columns", range(len(names))))
        return Classes(self.oof["task"], names, values, unnamed)

    @cached_property
    def parts(self) -> set[str]:
        """What files of several models called them, where that was more than a position."""
        parts = (self.source(model).get("part") for model in self.models)
        return {part for part in parts if part and not is_positional(part)}

    @cached_property
    def planes(self) -> int:
        """How many models were told apart only by their place in an array."""
        return sum(is_positional(self.source(model).get("part")) for model in self.models)

    @property
    def columns(self) -> Mapping[str, Any]:
        return dict(self.oof.get("columns", {}))

    def source(self, model: str) -> Mapping[str, Any]:
        return dict(self.oof.get("sources", {}).get(model, {}))

    def hints(self, model: str = "") -> Hints:
        columns = self.columns
        by_position = NO_IDS in self.oof.get("settings", {}).get("id_col", ())
        return Hints(
            ids=[NO_IDS] if by_position else columns.get("ids", ()),
            labels=columns.get("labels", ()),
            predictions=self.source(model).get("columns", ()),
            model=columns.get("model"),
        )
