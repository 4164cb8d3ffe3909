"""A pool that corestack wrote, as the new predictions for a blend."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.pool import Pool, PredictionSource, Sliceable
from corestack_cli.core.records import to_plain
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.trust import is_trusted
from corestack_cli.core.wording import listing
from corestack_cli.guards import NewFile, guard_new
from corestack_cli.inputs.meaning.classes import Shape
from corestack_cli.inputs.meaning.known import Known
from corestack_cli.inputs.naming import respelt
from corestack_cli.inputs.reader import Reading, stored_pool
from corestack_cli.inputs.tabular.new_pool import MissingModelError


@dataclass(frozen=True)
class _Rearranged:
    source: PredictionSource
    models: Sequence[int]
    columns: Ints
    """The blend's class for each stored column."""
    n_classes: int

    def read(self, models: Sequence[int], rows: slice) -> Floats:
        stored = self.source.read([self.models[model] for model in models], rows)
        if np.array_equal(self.columns, np.arange(self.n_classes)):
            return stored
        arranged = np.zeros((*stored.shape[:2], self.n_classes), stored.dtype)
        arranged[..., self.columns] = stored
        return arranged


def read_stored(address: str, expected: Expected, wanted: Sequence[str], runtime: Runtime) -> Reading:
    known = Known(expected.oof)
    pool, classes = stored_pool(address, known.classes.task), known.classes
    names = respelt(pool.models, known.models)
    if missing := [model for model in wanted if model not in names]:
        raise MissingModelError(
            f"The blend needs {listing(missing, 20)}, but {address} has only {listing(pool.models, 20)}."
        )
    # A pool with no labels numbers the classes of a lone probability 0 and 1, whichever is positive.
    lone = pool.task == "binary" and pool.labels is None and pool.classes == ("0", "1")
    columns = np.arange(2) if lone else classes.columns_of(Shape(address, len(pool.classes), pool.classes))
    models = tuple(sorted(wanted))
    for model in models:
        if not is_trusted(model, expected.trust) and (
            lost := known.lost_classes(model, [classes.names[c] for c in columns])
        ):
            raise InputError(f"{address} has no column for {listing(lost)}, which {model!r} had out of fold.")
    source = _Rearranged(pool.predictions, list(map(names.index, models)), columns, len(classes.names))
    labels = _labels(pool, columns)
    pool = replace(pool, models=models, classes=classes.names, predictions=source, labels=labels, costs=None)
    guarded = guard_new(pool, [NewFile(model, address) for model in models], expected, runtime)
    return Reading(guarded.pool, to_plain({"gauge": guarded.summary}), guarded.warnings)


def _labels(pool: Pool, columns: Ints) -> Sliceable | None:
    if pool.labels is None or np.array_equal(columns, np.arange(len(columns))):
        return pool.labels
    stored = pool.labels[0 : pool.n_rows]
    return stored[:, np.argsort(columns)] if stored.ndim > 1 else columns.astype(stored.dtype)[stored]
