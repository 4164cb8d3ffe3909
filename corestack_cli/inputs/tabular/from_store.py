"""A pool that corestack wrote, as the new predictions for a blend or as part of a larger pool."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.pool import Pool, PredictionSource, Sliceable
from corestack_cli.core.records import to_plain
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.targets import Classes, Values
from corestack_cli.core.trust import is_trusted
from corestack_cli.core.wording import listing
from corestack_cli.formats.lazy import LazyArray
from corestack_cli.formats.table import FileTable, array_column
from corestack_cli.guards import NewFile, guard_new
from corestack_cli.inputs.naming import respelt
from corestack_cli.inputs.oof_plan import OofPlan
from corestack_cli.inputs.reader import MissingModelError, Reading, stored_pool
from corestack_cli.storage.pools import load_pool
from corestack_cli.storage.store import Store


@dataclass(frozen=True)
class _Stack:
    """A pool's predictions as one `(model, row, class)` array, or as one model's plane of it."""

    source: PredictionSource
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    model: int | None = None

    def __getitem__(self, rows: slice, /) -> Array:
        if self.model is None:
            return self.source.read(range(self.shape[0])[rows], slice(0, self.shape[1]))
        return np.asarray(self.source.read([self.model], slice(*rows.indices(self.shape[0])[:2]))[0])

    def plane(self, index: int) -> LazyArray:
        return replace(self, shape=self.shape[1:], model=index)


def table_of_pool(address: str, store: Store) -> FileTable:
    """The pool as a file of arrays under the user's own names, so that more models can be joined to it."""
    pool, oof = load_pool(store), store.manifest["oof"]
    shape = (len(pool.models), pool.n_rows, len(pool.classes))
    stack = _Stack(pool.predictions, shape, np.dtype(pool.target.dtype))
    arrays: dict[str, Array] = {"models": np.array(pool.models), "classes": np.array(pool.classes)}
    arrays |= {name: ids[0 : pool.n_rows].astype(str) for name, ids in pool.ids.items()}
    if pool.labels is not None:
        labels, called = pool.labels[0 : pool.n_rows], oof.get("columns", {}).get("labels", ())
        spelt = np.array(oof.get("label_values", pool.classes))
        name = called[0] if len(called) == 1 and not called[0].startswith("#") else "labels"
        arrays[name] = spelt[labels] if isinstance(pool.target, Classes) else labels
    if isinstance(pool.target, Values) and pool.target.is_scalar:
        del arrays["classes"]
    arrays |= {} if pool.folds is None else {"fold": pool.folds}
    columns = {name: array_column(name, array) for name, array in arrays.items()}
    columns["predictions"] = array_column("predictions", stack, ("model", "row", "class"))
    return FileTable(address, columns, of_arrays=True)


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
    known = OofPlan.of(expected.oof)
    pool, classes = stored_pool(address, known.plan.task or ""), known.classes
    names = respelt(pool.models, known.models)
    if missing := [model for model in wanted if model not in names]:
        raise MissingModelError(
            f"The blend needs {listing(missing, 20)}, but {address} has only {listing(pool.models, 20)}.",
            missing,
        )
    # A pool with no labels numbers the classes of a lone probability 0 and 1, whichever is positive.
    lone = pool.task == "binary" and pool.labels is None and pool.classes == ("0", "1")
    columns = np.arange(2) if lone else classes.columns_of(address, len(pool.classes), pool.classes)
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
