"""A pool whose gaps are filled in as it is read."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from corestack_cli.core.arrays import Floats
from corestack_cli.core.pool import Pool, PredictionSource
from corestack_cli.core.targets import Target
from corestack_cli.methods.filling import Filler


def with_gaps_filled(pool: Pool, retained: Sequence[str], filler: Filler) -> Pool:
    """Only the retained models can have any."""
    source = _Filled(pool.predictions, len(pool.models), pool.indices_of(retained), filler, pool.target)
    return replace(pool, predictions=source)


@dataclass(frozen=True)
class _Filled:
    source: PredictionSource
    n_models: int
    retained: list[int]
    filler: Filler
    target: Target

    def read(self, models: Sequence[int], rows: slice) -> Floats:
        block = self.source.read(range(self.n_models), rows)
        block[self.retained] = self.filler.filled(block[self.retained], self.target)
        return block[list(models)]
