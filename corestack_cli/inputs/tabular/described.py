"""A plan and what came of it, as the manifest keeps them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from pathlib import PurePath
from typing import Any

from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.wording import listing
from corestack_cli.formats.table import CsvOptions, unnamed
from corestack_cli.guards.sample import has_several_targets
from corestack_cli.inputs import names
from corestack_cli.inputs.classes import ClassIndex
from corestack_cli.inputs.columns import NONE, find_columns, first_column, parse_indexed
from corestack_cli.inputs.load.joining import JoinedRows
from corestack_cli.inputs.load.loaded_file import plan_of_file
from corestack_cli.inputs.load.pool import LoadedPool
from corestack_cli.inputs.open_files import OpenFiles
from corestack_cli.inputs.plan import Model, Plan, Source

_MOST_LISTED = 50
_MOST_COLUMNS = 200


def described(
    plan: Plan,
    joined: JoinedRows,
    loaded: LoadedPool,
    files: OpenFiles,
    shown: Mapping[str, str],
    settings: OofSettings,
) -> dict[str, Any]:
    """The sources of dropped models are kept, so that their part of a new file is known for what it is."""
    classes, kept = ClassIndex.of(plan), {*loaded.pool.models, *settings.drop}
    skipped = {_shown(path, shown): why for path, why in islice(plan.skipped.items(), _MOST_LISTED)}
    notes = [*_notes_of_plan(plan, loaded.pool.models), *joining_notes(joined), *loaded.notes, *plan.reasons]
    understood = {
        "positive": classes.names[1] if plan.task == "binary" else None,
        "label_values": plan.label_values or None,
        "unnamed_columns": plan.unnamed_columns or None,
        "labels_file": plan.labels and _shown(plan.labels, shown),
        "folds_file": plan.folds and _shown(plan.folds, shown),
        "columns": _columns(plan, joined, loaded, files),
        "joined_by": "id" if joined.by_id else "position",
        "shared_ids": joined.id_groups is not None or None,
        "sources": {
            n: described_model(m, plan.task, files, shown) for n, m in plan.models.items() if n in kept
        },
        "unused_columns": _unused_columns(plan, files)[:_MOST_LISTED] or None,
        "skipped": skipped or None,
        "notes": notes or None,
    }
    return {key: value for key, value in understood.items() if value is not None}


def described_model(
    model: Model, task: str | None, files: OpenFiles, shown: Mapping[str, str]
) -> dict[str, Any]:
    first = model.sources[0]
    table = files.table(first.file)
    are_named = table.named and len(first.columns) <= _MOST_COLUMNS
    widths = (math.prod(files.column(table, name).shape[1:]) for name in first.columns)
    entry = {
        "files": list(dict.fromkeys(_shown(source.file, shown) for source in model.sources)),
        "part": first.part,
        "columns": first.columns if are_named and not parse_indexed(first.columns[0]) else (),
        "classes": first.classes,
        "confidence_in": first.confidence_in,
        "numbers": first.numbers,
        "two_columns": task == "binary" and sum(widths) == 2,
        "scale": first.scale,
    }
    for kind in ("ids", "labels", "folds"):
        entry[kind] = [_shown(path, shown) for source in model.sources if (path := getattr(source, kind))]
    return {key: value for key, value in entry.items() if value}


def said_once(plan: Plan, files: OpenFiles) -> Plan:
    """The same plan, in which a file has an entry only for what it does not share with the others."""
    shared: dict[str, Any] = {}
    for role in ("id_col", "label_col", "fold_col"):
        columns = (getattr(plan.files.get(path), role, None) for path in (*plan.shared_files, *plan.paths))
        shared[role] = next(filter(None, columns), getattr(plan, role) or ())
    bare, entries = replace(plan, files={}, **shared), {}
    for path, own in plan.files.items():
        usual = plan_of_file(bare, files.table(path))
        same: dict[str, Any] = {role: None for role in shared if getattr(own, role) == getattr(usual, role)}
        entries[path] = replace(own, csv=None if own.csv == CsvOptions() else own.csv, **same)
    return replace(bare, files=entries)


def joining_notes(joined: JoinedRows) -> Iterator[str]:
    if joined.reordered:
        yield f"The rows of {listing(sorted(joined.reordered))} were in another order, and were joined by id."
    if joined.copies:
        yield f"{joined.copies:,} rows repeat an id, as in repeated CV or padding. Copies were averaged."
    if joined.unknown_ids:
        yield f"{joined.unknown_ids:,} rows have ids that other files lack, and are left out."


def row_notes(plan: Plan) -> Iterator[str]:
    """What `where` leaves out, unless it only tells the models of a long table apart."""
    first = next(plan.sources)
    for name, values in first.where.items():
        if not _names_its_model(first, name):
            yield f"Only the rows whose {name!r} is {listing(values)} were read."


def _names_its_model(source: Source, column: str) -> bool:
    return source.part is not None and f"/{source.where[column][0]}/" in f"/{source.part}/"


def no_labels_warning(plan: Plan, files: OpenFiles, shown: Mapping[str, str]) -> str:
    """In a wide table the label may have been taken for one more model."""
    table = max((files.table(source.file) for source in plan.sources), key=lambda table: len(table.columns))
    lone = [s.columns[0] for s in plan.sources if s.file == table.path and s.part and len(s.columns) == 1]
    spare = [name for name in table.columns if name in {*_unused_columns(plan, files), *lone}]
    spare = [name for name in spare if not names.is_surely_prediction(name)]
    where = f"If they are in {_shown(table.path, shown)}, name one of {listing(spare, 12)} with --label-col"
    advice = f"{where}; else give" if spare else "Give"
    return f"No labels were found, so this pool serves only `predict`. {advice} their file with --labels."


def _shown(path: str, shown: Mapping[str, str]) -> str:
    return shown.get(path) or PurePath(path).name


def _columns(plan: Plan, joined: JoinedRows, loaded: LoadedPool, files: OpenFiles) -> dict[str, Any]:
    """By role, the column of the first file to have one. The only column of an array has no name to keep."""
    paths = dict.fromkeys([*plan.shared_files, *(source.file for source in plan.sources)])
    tables = [table for table in map(files.table, paths) if table.named or len(table.columns) > 1]
    plans = [plan_of_file(plan, table) for table in tables]
    # A data frame's index is no name that the test rows would share.
    indices = (
        files.column(table, name)
        for table, own in zip(tables, plans, strict=True)
        for name in own.id_col or ()
        if name in table.columns and table.named
    )
    is_index = any(
        c.numbers is not None and (c.name == unnamed(0) or names.is_frame_index(c.name)) for c in indices
    )
    labels = next((own.label_col for own in plans if own.label_col), ())
    if not labels and loaded.pool.labels is not None and has_several_targets(loaded.pool):
        labels = loaded.pool.classes
    of_models = (name for source in plan.sources for name in source.where if _names_its_model(source, name))
    columns = {
        "ids": () if is_index else joined.id_names,
        "labels": labels or (),
        "fold": next((own.fold_col[0] for own in plans if own.fold_col), None),
        "model": next(of_models, None),
        "slices": find_columns(loaded.row_columns, plan.slice_col),
    }
    for role, name in (("group", plan.group_col), ("weight", plan.weight_col), ("time", plan.time_col)):
        columns[role] = None if name == NONE else first_column(loaded.row_columns, name)
    return {role: own for role, own in columns.items() if own}


def _unused_columns(plan: Plan, files: OpenFiles) -> list[str]:
    used: dict[str, set[str | None]] = {}
    for source in plan.sources:
        arrays = (parsed[0] for name in source.columns if (parsed := parse_indexed(name)))
        used.setdefault(source.file, set()).update(
            source.columns, arrays, source.where, [source.confidence_in]
        )
    unused: dict[str, None] = {}
    for path, taken in used.items():
        table = files.table(path)
        own = plan_of_file(plan, table)
        taken |= {*(own.id_col or ()), *(own.label_col or ()), *(own.fold_col or ())}
        taken |= {plan.group_col, plan.weight_col, plan.time_col, *plan.slice_col}
        unused |= dict.fromkeys(name for name in table.columns if name not in taken and table.named)
    return list(unused)


def _notes_of_plan(plan: Plan, models: Sequence[str]) -> Iterator[str]:
    classes = ClassIndex.of(plan)
    yield from row_notes(plan)
    if classes.label_values != classes.names:
        pairs = list(map("{} is {}".format, classes.label_values, classes.names))
        yield f"The labels number the columns: {', '.join(pairs[:6])}{' and so on' * (len(pairs) > 6)}."
    for name in models:
        own = min((source.classes or classes.names for source in plan.models[name].sources), key=len)
        if len(own) == 1 < len(classes.names):
            yield f"Model {name!r} gives the probability of {own[0]!r}, not of the positive class."
        elif lacking := [one for one in classes.names if one not in set(own)]:
            yield f"Model {name!r} has no column for {listing(lacking)}, so gives it probability 0."
    if blends := [name for name in models if names.is_blend(name)]:
        yield (
            f"{listing(blends)} may be a blend of the others. If it was fitted on these rows, leave it out "
            "with --drop."
        )
