"""The sources of a plan's models, put together as it says."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from corestack_cli.core.arrays import Ints
from corestack_cli.core.errors import InputError
from corestack_cli.formats.cells import ArrayCells, ColumnCells
from corestack_cli.formats.lazy import Joined, pieces_of
from corestack_cli.formats.scratch import Scratch, gather
from corestack_cli.inputs.load.loaded_file import LoadedFile, load_sources
from corestack_cli.inputs.load.values import are_blank
from corestack_cli.inputs.open_files import OpenFiles
from corestack_cli.inputs.plan import Combine, Plan


def load_models(plan: Plan, files: OpenFiles) -> Iterator[tuple[LoadedFile, Combine | None]]:
    """Led by `plan.rows_of`. Models that share their rows, as in a wide table, come together."""
    together: dict[str, list[str]] = {}
    for name in sorted(plan.models, key=lambda name: name != plan.rows_of):
        model = plan.models[name]
        rows = [(source.file, source.where, source.companions) for source in model.sources]
        # Where each row of an overlay comes from depends on the model.
        key = name if model.combine == "overlay" else repr((rows, model.combine))
        together.setdefault(key, []).append(name)

    for names in together.values():
        first = plan.models[names[0]]
        loaded = [
            load_sources({name: plan.models[name].sources[at] for name in names}, plan, files)
            for at in range(len(first.sources))
        ]
        if len(loaded) == 1 or first.combine == "average":
            yield from ((one, None) for one in loaded)
        elif first.combine == "overlay":
            yield _overlaid(loaded, files.scratch), first.combine
        else:
            numbers = np.repeat(np.arange(len(loaded)), [one.rows for one in loaded])
            whole = _end_to_end(loaded)
            yield _with_folds(whole, numbers) if first.combine == "folds" else whole, first.combine


def _end_to_end(parts: Sequence[LoadedFile]) -> LoadedFile:
    first = parts[0]
    if odd := next((part for part in parts if _layout(part) != _layout(first)), None):
        raise InputError(f"{first.file} and {odd.file} are of one model, but differ in their ids or labels.")

    def whole(cells: Sequence[ColumnCells]) -> ColumnCells:
        return cells[0].followed_by(cells[1:])

    file = f"{first.file} and {len(parts) - 1} more"
    ids = zip(*(part.ids.values() for part in parts), strict=True)
    labels = [part.labels.cells for part in parts if part.labels]
    folds = [part.folds for part in parts if part.folds is not None]
    shared = [name for name in first.row_columns if all(name in part.row_columns for part in parts)]
    models = (
        replace(own[0], file=file, values=Joined([m.values for m in own]), junk=max(m.junk for m in own))
        for own in zip(*(part.models for part in parts), strict=True)
    )
    return LoadedFile(
        file,
        sum(part.rows for part in parts),
        dict(zip(first.ids, map(whole, ids), strict=True)),
        first.labels and replace(first.labels, cells=whole(labels)),
        whole(folds) if len(folds) == len(parts) else None,
        {n: partial(lambda name: whole([part.row_columns[name]() for part in parts]), n) for n in shared},
        tuple(models),
    )


def _overlaid(parts: Sequence[LoadedFile], scratch: Scratch) -> LoadedFile:
    first, (model,) = parts[0], _end_to_end(parts).models
    filled = ~np.concatenate([are_blank(piece) for piece in pieces_of(model.values)])
    if any(part.rows != first.rows for part in parts) or filled.reshape(len(parts), -1).sum(axis=0).max() > 1:
        raise InputError(f"{model.file}: each fold of an overlay must list every row, and fill only its own.")
    folds = filled.reshape(len(parts), -1).argmax(axis=0)
    values = gather(model.values, folds * first.rows + np.arange(first.rows), scratch)
    return _with_folds(replace(first, models=(replace(model, values=values),)), folds)


def _with_folds(loaded: LoadedFile, numbers: Ints) -> LoadedFile:
    return replace(loaded, folds=ArrayCells(numbers)) if loaded.folds is None else loaded


def _layout(part: LoadedFile) -> tuple[int, bool | None]:
    return len(part.ids), part.labels.is_matrix if part.labels else None
