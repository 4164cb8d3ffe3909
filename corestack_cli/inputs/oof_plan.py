"""What a manifest keeps of the plan of its out-of-fold files, by which new files are read alike."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import cast

from corestack_cli.core.conversion import Scale
from corestack_cli.core.manifest import ModelSource, OofSection
from corestack_cli.core.targets import Classes
from corestack_cli.inputs.classes import ClassIndex
from corestack_cli.inputs.columns import NONE
from corestack_cli.inputs.plan import Model, Names, Plan, Source

_ROWS_IN_EVERY_FOLD = 5
"""A class with this many rows is among the training rows of every fold."""


@dataclass(frozen=True)
class OofPlan:
    plan: Plan
    """Each model has one source, which stands for all its files."""
    rows: int
    model_col: str | None
    rare_classes: frozenset[str]

    @staticmethod
    def of(oof: OofSection) -> "OofPlan":
        columns, sources = oof.columns, oof.sources
        by_position = NONE in oof.settings.get("id_col", ())
        plan = Plan(
            models={
                name: Model((_source(sources.get(name, ModelSource()), oof),)) for name in oof.models_in_files
            },
            task=oof.task,
            classes=oof.classes,
            label_values=oof.label_values or (),
            unnamed_columns=oof.unnamed_columns,
            id_col=() if by_position else columns.ids or None,
            label_col=columns.labels or None,
            group_col=columns.group,
            repeats="group" if oof.shared_ids else "average" if columns.ids else None,
        )
        shares = zip(oof.classes, oof.gauge.get("balance", ()), strict=False)
        rare = frozenset(name for name, share in shares if share * oof.rows < _ROWS_IN_EVERY_FOLD)
        return OofPlan(plan, oof.rows, columns.model, rare)

    @cached_property
    def classes(self) -> ClassIndex:
        return ClassIndex.of(self.plan)

    @property
    def models(self) -> Names:
        return tuple(self.plan.models)

    def source(self, model: str) -> Source:
        return self.plan.models[model].sources[0] if model in self.plan.models else Source("")

    def with_scale(self, models: Sequence[str], scale: Scale) -> "OofPlan":
        changed = {name: Model((replace(self.source(name), scale=scale),)) for name in models}
        return replace(self, plan=replace(self.plan, models={**self.plan.models, **changed}))

    def lost_classes(self, model: str, now: Sequence[str]) -> list[str]:
        """Those that the model had a column for, and that its columns `now` cannot honestly lack."""
        target = self.classes.target
        if not now or not isinstance(target, Classes) or target.is_binary:
            return []
        return sorted(set(self.source(model).classes or target.names) - set(now) - self.rare_classes)


def _source(entry: ModelSource, oof: OofSection) -> Source:
    """A file that had both classes in order says so, as unnamed columns may have another order."""
    has_both = oof.task == "binary" and (entry.two_columns or len(entry.columns) == 2)
    return Source(
        "",
        entry.columns,
        entry.classes or (oof.classes if has_both else ()),
        cast(Scale | None, entry.scale),
        confidence_in=entry.confidence_in,
        part=entry.part,
        numbers=entry.numbers,
    )
