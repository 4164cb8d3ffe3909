"""From the files' forecasts to the rows of one pool: every row that any model forecasts."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from corestack_cli.core import limits
from corestack_cli.core.arrays import Bools, Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.targets import Quantiles
from corestack_cli.core.wording import listing, rows_text
from corestack_cli.formats.cells import Coded
from corestack_cli.inputs.forecasts import roles
from corestack_cli.inputs.forecasts.forecast_file import ForecastFile, ModelRows
from corestack_cli.inputs.forecasts.keys import end_to_end, first_rows, numbered, shown, taken
from corestack_cli.inputs.naming import without_fold
from corestack_cli.methods.folds import numbered_by_first

_TARGET = "target"
_TOLERANCE = 1e-4
"""Of a label, relative to its size: files round differently."""


@dataclass(frozen=True)
class SparseForecasts:
    """The `PredictionSource` of users' files. Each model keeps only the rows that it has."""

    rows: Sequence[Ints]
    """Rising."""
    values: Sequence[Floats]
    n_levels: int

    def read(self, models: Sequence[int], rows: slice) -> Floats:
        block = np.full((len(models), rows.stop - rows.start, self.n_levels), np.nan)
        for out, model in zip(block, models, strict=True):
            own = slice(*np.searchsorted(self.rows[model], [rows.start, rows.stop]))
            out[self.rows[model][own] - rows.start] = self.values[model][own]
        return block


@dataclass(frozen=True)
class JoinedForecasts:
    """The rows are in the order in which the files first list them."""

    n_rows: int
    models: tuple[str, ...]
    target: Quantiles
    forecasts: SparseForecasts
    keys: tuple[str, ...]
    columns: dict[str, Coded]
    """Those that every file has, the keys among them."""
    labels: Floats | None
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    @property
    def ids(self) -> dict[str, Coded]:
        return {name: self.columns[name] for name in self.keys}


def with_targets(
    files: Sequence[ForecastFile], wanted: Sequence[str]
) -> tuple[list[ForecastFile], tuple[str, ...], list[str]]:
    """The files with only the chosen targets of a hub, those targets, and the others."""
    counts = Counter[str]()
    for file in files:
        counts.update(file.columns[_TARGET].texts() if _TARGET in file.keys else ())
    if unknown := [name for name in wanted if name not in counts]:
        raise InputError(
            f"--hub-target {unknown[0]!r}: the files' targets are {listing(counts, 12) or 'not named'}."
        )
    chosen = tuple(wanted) or tuple(name for name, _ in counts.most_common(1))

    def of_chosen(file: ForecastFile) -> ForecastFile:
        column = file.columns[_TARGET]
        is_chosen = column.by_row((value in chosen for value in column.values), False)
        kept = [(model, is_chosen[model.rows]) for model in file.models]
        return replace(file, models=[replace(m, rows=m.rows[own], values=m.values[own]) for m, own in kept])

    others = [name for name in counts if name not in chosen]
    return [of_chosen(file) if others and _TARGET in file.keys else file for file in files], chosen, others


def join(
    files: Sequence[ForecastFile], levels: Sequence[float], averages_folds: bool = False
) -> JoinedForecasts:
    """Without `levels`, those of most models. With `averages_folds`, a model's folds may repeat a row."""
    parts = [(index, model) for index, file in enumerate(files) for model in file.models if len(model.rows)]
    target = Quantiles.at(levels or _common_levels(model for _, model in parts))
    whole = [(index, _at_levels(model, target.levels)) for index, model in parts]
    notes, warnings = _gaps([model for _, model in parts], [model for _, model in whole], target)
    whole = [(index, model) for index, model in whole if len(model.rows)]
    if not whole:
        raise InputError(
            f"No forecast in {files[0].path} or beside it has all the levels {listing(target.names, 25)}."
        )
    models = tuple(sorted({model.name for _, model in whole}))
    limits.at_most(len(models), limits.MODELS, "models", files[0].path)

    # A line is a row of some file, counted through them all.
    starts = np.cumsum([0, *(file.n_rows for file in files)])
    keys, columns = _shared_columns(files)
    numbers = numbered((columns[name] for name in keys), starts[-1]) if keys else _positions(files, starts)
    used = np.unique(np.concatenate([starts[index] + model.rows for index, model in whole]))
    listed = np.concatenate([starts[index] + model.rows for index, model in parts])
    if len(lost := listed[~np.isin(numbers[listed], numbers[used])]):
        text = f"No model has a whole forecast for {rows_text(len(np.unique(numbers[lost])))}"
        if not keys:
            raise InputError(f"{text}, such as row {numbers[lost[0]] + 1}. Leave them out of every file.")
        notes += (f"{text}, which are left out.",)
    row_of_line = np.full(starts[-1], -1)
    row_of_line[used] = numbered_by_first(numbers[used])
    firsts = used[first_rows(row_of_line[used])]
    columns = {name: taken(column, firsts) for name, column in columns.items()}
    ids = {name: columns[name] for name in keys}

    placed: dict[str, list[tuple[str, Ints, Floats]]] = {name: [] for name in models}
    for index, model in whole:
        placed[model.name].append((files[index].path, row_of_line[starts[index] + model.rows], model.values))
    rows, values = zip(
        *(_one_model(name, own, ids, averages_folds) for name, own in placed.items()), strict=True
    )
    _refuse_unshared_rows(models, rows, ids)
    labels = _labels(files, [row_of_line[start:stop] for start, stop in pairwise(starts)], ids, len(firsts))
    forecasts = SparseForecasts(rows, values, len(target.names))
    return JoinedForecasts(len(firsts), models, target, forecasts, keys, columns, labels, notes, warnings)


def _common_levels(parts: Iterable[ModelRows]) -> list[float]:
    by_model: dict[str, set[float]] = {}
    for part in parts:
        by_model.setdefault(part.name, set()).update(part.levels[~np.isnan(part.values).all(axis=0)].tolist())
    counts = Counter(level for levels in by_model.values() for level in levels)
    common = sorted(level for level, count in counts.items() if 2 * count > len(by_model))
    if len(common) < min(2, len(counts)) or not counts:
        each = "; ".join(
            f"{name!r} has {listing(sorted(own), 12) or 'none'}" for name, own in [*by_model.items()][:3]
        )
        raise InputError(
            f"The models share too few quantile levels: {each or 'the files have none'}. Save the same "
            "ones, or choose some with --quantiles."
        )
    return common


def _at_levels(model: ModelRows, levels: Floats) -> ModelRows:
    """The forecasts that have every level, sorted. That never raises the loss of one that crosses."""
    matches = np.isclose(levels[:, None], model.levels, rtol=0, atol=1e-7)
    values = model.values[:, matches.argmax(axis=1)]
    is_whole = np.isfinite(values).all(axis=1) & matches.any(axis=1).all()
    return ModelRows(model.name, model.rows[is_whole], levels, np.sort(values[is_whole]))


def _gaps(
    parts: Sequence[ModelRows], whole: Sequence[ModelRows], target: Quantiles
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The notes and the warnings on forecasts that have only some of the levels."""
    lost, kept = Counter[str](), Counter[str]()
    for before, after in zip(parts, whole, strict=True):
        lost[before.name] += int(np.isfinite(before.values).any(axis=1).sum()) - len(after.rows)
        kept[before.name] += len(after.rows)
    gone, short = [name for name in kept if not kept[name]], [name for name in +lost if kept[name]]
    count = sum(lost[name] for name in short)
    note = f"{count:,} forecasts of {listing(short)} lack some level, and count as missing."
    warning = (
        f"Left out, as no forecast of theirs has all the levels {listing(target.names)}: {listing(gone, 12)}."
    )
    return (note,) if short else (), (warning,) if gone else ()


def _shared_columns(files: Sequence[ForecastFile]) -> tuple[tuple[str, ...], dict[str, Coded]]:
    """The keys, and every column that all the files have, end to end."""
    shared = [name for name in files[0].columns if all(name in file.columns for file in files)]
    keys = tuple(name for name in shared if any(name in file.keys for file in files))
    for file in files:
        if lacking := [n for n in file.keys if n not in keys and (not keys or roles.is_time(n))]:
            other = next(other for other in files if lacking[0] not in other.columns)
            raise InputError(
                f"{file.path} names its rows by {lacking[0]!r}, which {other.path} lacks. Save the same id "
                "columns in every file, or give `--id-col none` if their rows are in one order."
            )
    return keys, {name: end_to_end([file.columns[name] for file in files]) for name in shared}


def _positions(files: Sequence[ForecastFile], starts: Ints) -> Ints:
    """Without keys, the nth row of each model is one row. A model's files of folds are put end to end."""
    numbers, counts = np.zeros(starts[-1], np.intp), Counter[str]()
    for file, start in zip(files, starts.tolist(), strict=False):
        for model in file.models:
            numbers[start + model.rows] = counts[model.name] + np.arange(len(model.rows))
            counts[model.name] += len(model.rows)
    if len(set(counts.values())) > 1:
        (most, high), *_, (fewest, low) = counts.most_common()
        raise InputError(
            f"{most!r} has {rows_text(high)} and {fewest!r} {low:,}, and no ids join them. Save ids in every "
            "file, or a row of NaN where a model has no forecast."
        )
    return numbers


def _one_model(
    name: str, parts: Collection[tuple[str, Ints, Floats]], ids: dict[str, Coded], averages_folds: bool
) -> tuple[Ints, Floats]:
    """The model's rows, rising, and its forecasts for them."""
    paths, listed, values = zip(*parts, strict=True)
    every = np.concatenate(listed)
    rows, places, counts = np.unique(every, return_inverse=True, return_counts=True)
    are_folds = averages_folds and len(set(paths)) >= counts.max() and len(set(map(without_fold, paths))) == 1
    if counts.max() > 1 and not are_folds:
        row = int(rows[counts.argmax()])
        where = listing(dict.fromkeys(path for path, own, _ in parts if row in own))
        raise InputError(
            f"Model {name!r} forecasts {shown(ids, row)} more than once, in {where}. Keep one, or give the "
            "columns that tell them apart one name in every file, and name them with --id-col."
        )
    totals = np.zeros((len(rows), values[0].shape[1]))
    np.add.at(totals, places, np.concatenate(values))
    return rows, totals / counts[:, None]


def _refuse_unshared_rows(models: Sequence[str], rows: Sequence[Ints], ids: dict[str, Coded]) -> None:
    """A model with many rows, of which no other model has any, has spelt its ids in its own way."""
    forecasters, most = np.bincount(np.concatenate(rows)), max(map(len, rows))
    for at, own in enumerate(rows if len(models) > 1 else ()):
        if forecasters[own].max() == 1 and 4 * len(own) >= most:
            raise InputError(
                f"No other model forecasts any row of {models[at]!r}: it has {shown(ids, int(own[0]))}, and "
                f"{models[at - 1]!r} has {shown(ids, int(rows[at - 1][0]))}. Are their ids spelt alike, and "
                "their files of the same rounds?"
            )


def _labels(
    files: Sequence[ForecastFile], rows: Sequence[Ints], ids: dict[str, Coded], n_rows: int
) -> Floats | None:
    """Those that the files of forecasts hold, on which they must agree."""
    labels = np.full(n_rows, np.nan)
    for file, own in zip(files, rows, strict=True):
        if file.labels is not None:
            is_given = (own >= 0) & ~np.isnan(file.labels)
            at, given = own[is_given], file.labels[is_given]
            labels[at] = np.where(np.isnan(labels[at]), given, labels[at])
            if (differing := differ(labels[at], given)).any():
                row = int(at[differing.argmax()])
                raise InputError(
                    f"{file.path} has the label {given[differing][0]:g} for {shown(ids, row)}, where "
                    f"another row or file has {labels[row]:g}. Save the labels once, or the rows with ids "
                    "that tell them apart."
                )
    return None if np.isnan(labels).all() else labels


def differ(labels: Floats, others: Floats) -> Bools:
    return np.asarray(
        np.abs(labels - others) > _TOLERANCE * (np.abs(labels) + np.abs(labels).sum() / max(len(labels), 1))
    )
