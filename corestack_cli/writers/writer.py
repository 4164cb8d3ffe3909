"""What `predict` asks of the writer of one file format."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.core.manifest import OofSection
from corestack_cli.core.pool import Pool
from corestack_cli.core.settings.predict import PredictSettings


@dataclass(frozen=True)
class Predicted:
    """The blend's output for one block."""

    values: Floats
    """`(n, C)`, laid out as one model of the pool is."""
    decisions: Array | None = None
    """The hard labels, after any fitted thresholds: `(n,)` class indices, or `(n, C)` flags or grades."""
    columns: Mapping[str, Array] = field(default_factory=dict)
    """Further `(n,)` columns that the user asked for, such as `entropy`, or `(n, C)` flags for a set."""

    def likeliest(self, count: int) -> Ints:
        """`(n, count)` classes, the likeliest first. Ties go by class order."""
        return np.argsort(-self.values, axis=1, kind="stable")[:, :count]


@dataclass(frozen=True)
class Export:
    blocks: Iterable[Predicted]
    """In row order. Can be walked more than once."""
    pool: Pool
    """The input, for its target, ids, offsets and extras."""
    oof: OofSection
    settings: PredictSettings
    metric: str | None = None
    """What the blend was fitted for."""
    grades: Sequence[float] = ()
    """What its cut points choose among, for regression."""
    extra_columns: Mapping[str, type[np.generic]] = field(default_factory=dict)
    """The type in a table of each of the blocks' `columns`."""
    headers: Collection[Sequence[str]] = ()
    """What the files of new predictions call their columns."""

    @property
    def spellings(self) -> Sequence[str]:
        """Each class as the out-of-fold labels spelt it."""
        return self.oof.label_values or self.pool.classes


Writer = Callable[[Export, Path], None]
"""Writes to a scratch path, which the caller then moves into place or copies to stdout."""
