"""What was understood of the OOF files, as the manifest keeps it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from corestack_cli.inputs.meaning.classes import Classes
from corestack_cli.inputs.meaning.plan import is_positional
from corestack_cli.inputs.meaning.roles import NO_IDS, Hints
from corestack_cli.inputs.reader import models_of

_ROWS_IN_EVERY_FOLD = 5
"""A class with this many rows is among the training rows of every fold."""


@dataclass(frozen=True)
class Known:
    oof: Mapping[str, Any]

    @cached_property
    def models(self) -> tuple[str, ...]:
        return models_of(self.oof)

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

    def with_scale(self, models: Sequence[str], scale: str) -> "Known":
        sources = {model: {**self.source(model), "scale": scale} for model in models}
        return Known({**self.oof, "sources": {**self.oof["sources"], **sources}})

    def lost_classes(self, model: str, now: Sequence[str]) -> list[str]:
        """Those that the model had a column for, and that its columns `now` cannot honestly lack."""
        names = self.classes.names
        if not now or self.classes.task != "multiclass":
            return []
        had, shares = self.source(model).get("classes", names), self.oof.get("gauge", {}).get("balance", ())
        rare = {
            name
            for name, share in zip(names, shares, strict=False)
            if share * self.oof["rows"] < _ROWS_IN_EVERY_FOLD
        }
        return sorted(set(had) - set(now) - rare)

    def hints(self, model: str = "") -> Hints:
        columns = self.columns
        by_position = NO_IDS in self.oof.get("settings", {}).get("id_col", ())
        return Hints(
            ids=[NO_IDS] if by_position else columns.get("ids", ()),
            labels=columns.get("labels", ()),
            predictions=self.source(model).get("columns", ()),
            model=columns.get("model"),
        )
