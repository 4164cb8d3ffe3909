"""A cascade applied to files, of which each later one may hold only the rows that still needed its model."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.pool import Pool
from corestack_cli.core.repairs import announce
from corestack_cli.core.settings.predict import PredictSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.wording import rows_text
from corestack_cli.formats.arrow import strings
from corestack_cli.inputs.keys import Keys
from corestack_cli.inputs.reader import MissingModelError, Reading
from corestack_cli.pipeline.cascade import OpenCascade
from corestack_cli.pipeline.stores import OpenBlend
from corestack_cli.storage.devices import is_device
from corestack_cli.storage.files import remove_file, replace_file
from corestack_cli.storage.receipts import Existing
from corestack_cli.writers.table_files import csv_of
from corestack_cli.writers.writer import Predicted

_KIND = "pending"
_ROW = "row"


class PendingError(MissingModelError):
    """A model is yet to be run for these `rows`. Without any, it is the first, and is run for them all."""

    def __init__(self, model: str, rows: Ints | None = None, ids: Keys | None = None) -> None:
        needed = "every row" if rows is None else rows_text(len(rows))
        super().__init__(
            f"The cascade needs the model {model!r} for {needed}, but no file or column has that name. Give "
            "its file, or --pending FILE for a list of the rows."
        )
        self.model, self.rows, self.ids = model, rows, ids

    def write(self, address: str, inputs: Sequence[str], raw_text: bool) -> None:
        """A line for each row: its number from 0, any ids, and the model."""
        rows = [""] if self.rows is None else list(map(str, self.rows.tolist()))
        ids = {} if self.ids is None else self.ids.columns
        columns = {_ROW: strings(rows), **ids, "model": strings([self.model] * len(rows))}
        replace_file(address, csv_of(columns, escape=not raw_text), inputs, kind=_KIND)


def remove_pending(address: str) -> None:
    """Before the files are read, as it may lie among them."""
    if is_device(address):
        return
    if (old := Existing(address)).names or (old.is_file and not (old.is_empty or old.is_our(_KIND))):
        raise InputError(f"{address} exists and is no list of pending rows. Give --pending another name.")
    if old.is_file:
        remove_file(address)


@contextmanager
def cascaded(
    blend: OpenBlend, sources: Sequence[str], settings: PredictSettings, runtime: Runtime
) -> Iterator[tuple[Reading, list[Predicted], float]]:
    """The first model's reading, which says what the rows are; the blocks; and their share of the cost."""
    cascade, reader = OpenCascade.of(blend.store), blend.task.reader()
    first = cascade.order[0]

    @contextmanager
    def read(model: str, missing: PendingError, are_hard: bool = False) -> Iterator[Reading]:
        if all(Path(source).is_dir() and not any(Path(source).iterdir()) for source in sources):
            raise missing
        expected = Expected(blend.sections.oof, [model], trust=settings.trust, are_hard=are_hard)
        try:
            with reader.read_new(sources, expected, runtime) as reading:
                yield reading
        except PendingError:
            raise
        except MissingModelError:
            raise missing from None

    with read(first, PendingError(first)) as reading:
        announce(reading.understood.get("gauge", {}), reading.warnings)
        pool, ids = reading.pool, _ids_of(reading.pool)

        def ask(model: str, rows: Ints) -> Floats:
            if model == first:
                return _whole(pool)
            wanted = None if ids is None else ids.take(rows)
            missing = PendingError(model, rows, wanted)
            with read(model, missing, are_hard=True) as later:
                if later.pool.n_rows != pool.n_rows:
                    return _whole(later.pool)[_places(later.pool, pool, rows)]
            # With all the rows, it can be checked as the first is.
            with read(model, missing) as later:
                announce({}, later.warnings)
                return _whole(later.pool)[_places(later.pool, pool, rows)]

        predicted, cost = cascade.apply(ask, pool.n_rows)
        assert predicted.decisions is not None
        yield reading, [Predicted(predicted.values[s], predicted.decisions[s]) for s in pool.spans()], cost


def _whole(pool: Pool) -> Floats:
    return np.concatenate([pool.predictions.read([0], rows)[0] for rows in pool.spans()])


def _ids_of(pool: Pool) -> Keys | None:
    columns: dict[str, Any] = {name: strings(own[0 : pool.n_rows].tolist()) for name, own in pool.ids.items()}
    return Keys(columns) if columns else None


def _places(later: Pool, first: Pool, rows: Ints) -> Ints:
    """Where a later model's file has these `rows` of the first model's."""
    own, every, model = _ids_of(later), _ids_of(first), later.models[0]
    if list(later.ids) == [_ROW] != list(first.ids):
        every = Keys({_ROW: strings(list(map(str, range(first.n_rows))))})
    if own is None or every is None or len(own.columns) != len(every.columns):
        if later.n_rows not in (first.n_rows, len(rows)):
            raise InputError(
                f"{model!r} has {rows_text(later.n_rows)} and no ids that join them. It needs all "
                f"{first.n_rows:,}, or the {len(rows):,} that were pending, in their order."
            )
        return rows if later.n_rows == first.n_rows else np.arange(len(rows))
    wanted = every.take(rows).like(own)
    if own.same_as(every.like(own)) or own.same_as(wanted):
        return rows if later.n_rows == first.n_rows else np.arange(len(rows))
    if every.numbered()[1] < first.n_rows or own.numbered()[1] < later.n_rows:
        raise InputError(
            f"The ids repeat, so {model!r} must list all the rows or the pending ones, in order."
        )
    if ((places := own.find(wanted)) < 0).any():
        raise InputError(
            f"{model!r} lacks {rows_text(int((places < 0).sum()))} that the cascade needs of it, such as id "
            f"{wanted.shown(int(places.argmin()))}. If its file is of an earlier batch, or an earlier "
            "model's has changed since, remove it."
        )
    return places
