"""Applying a cascade: each model is asked for the rows that those before it left in doubt."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.manifest import Sections
from corestack_cli.core.pool import Block
from corestack_cli.core.records import pack, unpack
from corestack_cli.methods.stopping import doubt_of
from corestack_cli.pipeline.steps import STATE, Step
from corestack_cli.storage.store import Store
from corestack_cli.tasks.task import Predictor
from corestack_cli.writers.writer import Predicted

Ask = Callable[[str, Ints], Floats]
"""From a model's name and the numbers of some rows to its `(n, C)` probabilities for them."""

_VALUES_AT_ONCE = 2**20


@dataclass(frozen=True)
class StageBlend:
    """The blend of the models up to a stage at which rows can stop."""

    models: tuple[str, ...]
    state: bytes


def packed_stages(stages: Sequence[StageBlend]) -> bytes:
    return pack(list(stages))


@dataclass(frozen=True)
class OpenCascade:
    sections: Sections
    stages: Mapping[int, tuple[tuple[str, ...], Predictor]]
    """By the number of models that have run."""

    @classmethod
    def of(cls, store: Store) -> Self:
        stages = unpack(store.read_bytes(STATE), list[StageBlend])
        blends = {
            len(own.models): (own.models, Step(store.manifest, own.state).predictor()) for own in stages
        }
        return cls(store.sections, blends)

    @property
    def order(self) -> list[str]:
        return [stage.model for stage in self.sections.cascade.stages]

    def apply(self, ask: Ask, n_rows: int) -> tuple[Predicted, float]:
        """The result, and its cost as a share of the full blend's."""
        target = Step(self.sections.manifest, b"").target
        values = np.empty((n_rows, len(target.names)), np.float64 if target.is_scalar else target.dtype)
        decisions, rows = np.empty(n_rows, np.intp), np.arange(n_rows)
        given: dict[str, Floats] = {}
        stages, spent = self.sections.cascade.stages, 0.0
        for count, stage in enumerate(stages, 1):
            if not len(rows):
                break
            given[stage.model] = ask(stage.model, rows)
            spent += stage.cost * len(rows)
            if count in self.stages:
                models, predictor = self.stages[count]
                step = max(1, _VALUES_AT_ONCE // len(target.names))
                for part in (slice(start, start + step) for start in range(0, len(rows), step)):
                    block = Block(
                        part, np.stack([given[name][part] for name in models]), None, rows[part], {}
                    )
                    predicted = predictor.predict(block)
                    assert predicted.decisions is not None
                    values[rows[part]], decisions[rows[part]] = predicted.values, predicted.decisions
                go_on = doubt_of(values[rows]) >= stage.threshold
                rows, given = rows[go_on], {name: own[go_on] for name, own in given.items()}
        return Predicted(values, decisions), spent / (max(n_rows, 1) * sum(stage.cost for stage in stages))
