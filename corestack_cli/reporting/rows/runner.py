"""The blend and its baselines, run side by side over a pool's blocks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Ints
from corestack_cli.core.pool import Block
from corestack_cli.core.report import BLEND
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.layout import Layout
from corestack_cli.reporting.evaluator import BlendPart, EvaluationSet
from corestack_cli.reporting.rows.baselines import FittedBaselines
from corestack_cli.storage.blocks import map_pool
from corestack_cli.writers.writer import Predicted

T = TypeVar("T")


@dataclass(frozen=True)
class MethodRunner:
    """Picklable, so that workers can apply it."""

    layout: Layout
    models: tuple[str, ...]
    """Those of a block, in the order that the baselines were fitted on."""
    blend: tuple[BlendPart, ...]
    baselines: FittedBaselines | None = None

    @property
    def n_methods(self) -> int:
        return 1 + (len(self.baselines.final) if self.baselines else 0)

    def over(
        self,
        evaluation: EvaluationSet,
        function: Callable[[Block], T],
        runtime: Runtime,
        description: str,
        held_bytes: int = 0,
        later_bytes: int = 0,
        **more: Array,
    ) -> Iterator[T]:
        """Map `function` over the set's blocks, which carry each item's weight, unit, fold and `more`."""
        pool = evaluation.pool
        per_item = {
            "weights": np.ones(pool.n_items, np.float32) if pool.weights is None else pool.weights,
            "units": evaluation.units.of_item,
            **({} if evaluation.folds is None else {"folds": evaluation.folds}),
            **more,
        }
        return map_pool(
            function,
            pool,
            runtime,
            description,
            models=pool.indices_of(self.models),
            per_item=per_item,
            labels=pool.labels is not None,
            # With few models, one method's output and its float64 errors outweigh the block.
            work=2.5 + 12 / len(self.models),
            held_bytes=held_bytes,
            later_bytes=later_bytes,
        )

    def parts(self, block: Block, wanted: Bools) -> Iterator[tuple[Block, int | None]]:
        """The `wanted` rows in parts that one fit answers for, each with its fold."""
        folds = block.per_item.get("folds")
        for fold in [None] if folds is None else np.unique(folds[wanted]).tolist():
            rows = np.flatnonzero(wanted if fold is None else wanted & (folds == fold))
            if len(rows):
                yield block if len(rows) == len(wanted) else _take(block, rows), fold

    def outputs(self, block: Block, fold: int | None) -> Iterator[tuple[str, Predicted]]:
        """One method's at a time, so that only one is in memory."""
        part = next(part for part in self.blend if part.fold in (None, fold))
        position = {name: index for index, name in enumerate(self.models)}
        own = block.predictions[[position[name] for name in part.models]]
        yield BLEND, part.predict(replace(block, predictions=own))
        del own
        if self.baselines is None:
            return
        table = self.layout.table(block.predictions, None)
        for name, baseline in (
            self.baselines.final if fold is None else self.baselines.by_fold[fold]
        ).items():
            values = self.layout.restore(baseline.stack.predict(table.predictions), table, block.predictions)
            yield name, Predicted(values, self.layout.decide(values, baseline.thresholds))


def _take(block: Block, rows: Ints) -> Block:
    return Block(
        block.rows,
        block.predictions.take(rows, axis=1),
        None if block.labels is None else block.labels[rows],
        block.items[rows],
        {name: values[rows] for name, values in block.per_item.items()},
    )
