"""Decisions that need all the files at once: the shared ids, an unnamed label, and each model's name."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.readers.meaning import vocabulary
from corestack_cli.readers.meaning.class_names import class_names, positions_in
from corestack_cli.readers.meaning.files import Opened
from corestack_cli.readers.meaning.grouping import ModelColumns, Target, split_models
from corestack_cli.readers.meaning.roles import NO_IDS, Hints, find_columns, side_by_side
from corestack_cli.readers.meaning.target import Classes, Shape
from corestack_cli.readers.naming import without_fold, without_role, words_of
from corestack_cli.readers.wording import listing

_COUNTER_ROWS = 10


@dataclass(frozen=True)
class Planned:
    """A file, and the models to be read from it."""

    opened: Opened
    models: tuple[ModelColumns, ...]
    """By their final names. In a long table, one whose name is a prefix."""
    parts: tuple[str | None, ...]
    """What the file calls each, if it holds several."""

    def shape_of(self, model: ModelColumns) -> Shape:
        columns = self.opened.table.columns
        width = 1 if model.index is not None else sum(columns[name].width for name in model.columns)
        return Shape(self.opened.path, width, model.classes)


def with_roles(opened: Opened, **changes: object) -> Opened:
    return replace(opened, roles=replace(opened.roles, **changes))  # type: ignore[arg-type]


def agree_on_ids(files: Sequence[Opened], hints: Hints) -> list[Opened]:
    """Keep the id columns that all files with ids share. Failing any, use an index that is not a mere count."""
    keyed = [file for file in files if file.roles.ids]
    if not keyed:
        pointers = NO_IDS not in hints.ids and any(_points_at_rows(file) for file in files)
        numbers = [file.roles.row_number if pointers else None for file in files]
        return [
            with_roles(f, ids=(n,) if n else (), row_number=n) for f, n in zip(files, numbers, strict=True)
        ]
    shared = [name for name in keyed[0].roles.ids if all(find_columns(file.table, [name]) for file in keyed)]
    if not shared and {len(file.roles.ids) for file in keyed} != {1}:
        raise InputError(
            "The files share no id column: "
            + "; ".join(f"{file.path} has {listing(file.roles.ids)}" for file in keyed[:3])
            + ". Name it with --id-col, or join by position with `--id-col none`."
        )
    found = [find_columns(file.table, shared) for file in files]
    return [
        with_roles(file, ids=own if shared and len(own) == len(shared) else file.roles.ids, row_number=None)
        for file, own in zip(files, found, strict=True)
    ]


def keyed_like(companion: Opened, files: Sequence[Opened], hints: Hints) -> Opened:
    """Give a file of labels or folds the id columns of the predictions, where it has them."""
    model = next((file for file in files if file.roles.ids), None)
    if model is None or NO_IDS in hints.ids:
        return with_roles(companion, row_number=None)
    if model.roles.row_number is not None:
        own = companion.roles.row_number
        return with_roles(companion, ids=(own,) if own else ())
    shared = find_columns(companion.table, model.roles.ids)
    lone = companion.roles.ids if len(companion.roles.ids) == len(model.roles.ids) == 1 else ()
    spare = tuple(name for name in companion.roles.spare if name not in shared)
    return with_roles(companion, ids=shared or lone, row_number=None, spare=spare)


def without_shared_columns(files: Sequence[Opened]) -> list[Opened]:
    """A column with the same name and values in every file is a fact about the rows, not a prediction."""
    if len(files) < 2 or any(len(file.roles.predictions) < 2 or file.input.source for file in files):
        return list(files)
    shared = [
        name
        for name in files[0].roles.predictions
        if not vocabulary.is_prediction(name)
        and files[0].table.columns[name].distinct > 1
        and _same_in_all(files, name)
    ]
    if any(set(file.roles.predictions) <= set(shared) for file in files):
        return list(files)
    return [
        with_roles(
            f,
            predictions=tuple(n for n in f.roles.predictions if n not in shared),
            spare=(*f.roles.spare, *shared),
        )
        for f in files
    ]


def with_unnamed_label(files: Sequence[Opened]) -> list[Opened]:
    """Take for the label the one column that is left over in every file."""
    first = files[0]
    spare = [name for name in first.roles.spare if all(name in file.roles.spare for file in files)]
    agreed = [name for name in spare if len(files) > 1 and _same_in_all(files, name)]
    words = [set(words_of(name)) for name in first.roles.predictions]
    echoed = [
        name for name in spare if first.table.named and all(set(words_of(name)) <= own for own in words)
    ]
    columns = [first.table.columns[name] for name in agreed or spare]
    likely = [
        c.name for c in columns if (c.discrete or agreed) and (c.numeric or c.distinct < len(c.head) * 0.9)
    ]
    likely = echoed or (likely if first.table.named else likely[:1])
    if len(likely) > 1:
        raise InputError(
            f"{first.path}: the label could be {listing(likely)}. Name it with --label-col, or give --labels."
        )
    return [with_roles(file, labels=tuple(likely)) for file in files]


def label_columns(labels: Opened, files: Sequence[Opened]) -> tuple[str, ...]:
    """The columns of a label file that names none of them as the label."""
    table, spare = labels.table, labels.roles.spare
    predicted = files[0].roles.predictions
    width = sum(files[0].table.columns[name].width for name in predicted)
    flags = [
        name
        for name in spare
        if table.columns[name].numeric and set(table.columns[name].filled.flat) <= {0, 1}
    ]
    by_name = [name for name in spare if any(set(words_of(name)) <= set(words_of(own)) for own in predicted)]
    if len(predicted) > 1 and min(at := positions_in(class_names(predicted, spare), spare)) >= 0:
        return tuple(spare[index] for index in sorted(set(at)))
    if table.named and len(by_name) == 1 and len(flags) < len(spare):
        return tuple(by_name)
    if len(flags) > 1 and (len(flags) == width or len(flags) == len(spare)):
        return tuple(flags)
    if len(spare) == 1 or (len(spare) == width and all(table.columns[name].numeric for name in spare)):
        return spare
    raise InputError(
        f"Which column of {labels.path} is the label? Name it with --label-col: it has {listing(table.columns, 12)}."
    )


def heads_of(files: Sequence[Opened]) -> list[Array]:
    """The first rows of the predictions: one matrix for each table, or for each of its arrays."""
    heads = []
    for file in files:
        names = [name for name in file.roles.predictions if file.table.columns[name].numeric]
        apart = file.stacked or any(file.table.columns[name].width > 1 for name in names)
        heads += [
            side_by_side(file.table, group) for group in ([[n] for n in names] if apart else [names]) if group
        ]
    return heads


def is_alone(files: Sequence[Opened]) -> bool:
    """Whether one table, or its folds, holds all the predictions, and not as arrays of their own."""
    first = files[0]
    arrays = first.stacked or sum(first.table.columns[name].width > 1 for name in first.roles.predictions) > 1
    return len({file.input.name for file in files}) == 1 and not arrays and first.roles.model is None


def plan_file(opened: Opened, target: Target, alone: bool, only_file: bool) -> Planned:
    """Split a file into models and name them. With `only_file`, no other file's names can clash."""
    source, name = opened.input.source, opened.input.name
    columns = opened.roles.predictions
    if (
        opened.stacked
        and all(opened.table.columns[column].width == 1 for column in columns)
        and target.task in ("binary", "regression")
    ):
        models = [ModelColumns(column, (column,)) for column in columns]
    elif source is not None and source.columns and source.part is None:
        named = opened.table.named and len(columns) > 1
        lone = split_models(opened.table, columns[:1], target, alone=False)[0].classes
        models = [
            ModelColumns(
                "",
                columns,
                class_names(columns, target.names) if named else lone if len(columns) == 1 else None,
            )
        ]
    else:
        models = split_models(
            opened.table,
            columns,
            target,
            alone or bool(source and source.part and opened.roles.model is None),
        )
    listed = (source.classes if source else None) or opened.classes
    planned = Planned(opened, tuple(models), (None,) * len(models))
    models = [
        replace(m, classes=listed) if listed and planned.shape_of(m).width == len(listed) else m
        for m in models
    ]
    if source is not None and source.classes and any(model.classes != source.classes for model in models):
        raise InputError(
            f"Model {name!r} lists {len(source.classes)} classes, but {opened.path} has another number of columns."
        )
    if len(models) == 1 and not (opened.stacked and opened.table.named and only_file and source is None):
        prefix = "" if only_file or source else f"{name}/"
        return Planned(opened, (replace(models[0], name=prefix if opened.roles.model else name),), (None,))
    parts = [model.name for model in models]
    if source is not None:
        chosen = [model for model in models if model.name == source.part]
        if not chosen:
            raise InputError(
                f"{opened.path} holds several models. For {name!r}, give `columns`, or `part`: one of {listing(parts)}."
            )
        return Planned(opened, (replace(chosen[0], name=name),), (source.part,))
    names = _names_in_file(parts, name, only_file)
    return Planned(
        opened, tuple(replace(m, name=n) for m, n in zip(models, names, strict=True)), tuple(parts)
    )


def _names_in_file(parts: Sequence[str], file_name: str, only_file: bool) -> list[str]:
    """A model keeps its column's name, less role words. Columns that are folds of one model share a name."""
    if all(part.startswith("#") and part[1:].isdigit() for part in parts):
        return [f"{'model' if only_file else file_name}_{index}" for index in range(len(parts))]
    names = [without_role("/".join(filter(None, map(without_role, part.split("/"))))) for part in parts]
    counts = Counter(names)
    names = [name if name and counts[name] == 1 else part for name, part in zip(names, parts, strict=True)]
    unfolded = [without_role(without_fold(name)) for name in names]
    counts = Counter(unfolded)
    names = [own if counts[own] > 1 else name for own, name in zip(unfolded, names, strict=True)]
    return [(name or file_name) if only_file or not name else f"{file_name}/{name}" for name in names]


def _points_at_rows(file: Opened) -> bool:
    if file.roles.row_number is None:
        return False
    head = file.table.columns[file.roles.row_number].head[:_COUNTER_ROWS]
    return not (head[0] in (0, 1) and (np.diff(head) == 1).all())


def _same_in_all(files: Sequence[Opened], name: str) -> bool:
    heads = [file.table.columns[name].head for file in files if name in file.table.columns]
    rows = min(map(len, heads))
    nan_equal = all(head.dtype.kind == "f" for head in heads)
    return len(heads) == len(files) and all(
        np.array_equal(head[:rows], heads[0][:rows], nan_equal) for head in heads
    )


def shortened(plans: Sequence[Planned]) -> list[Planned]:
    """Name a model by its column alone, without its file, wherever that is unambiguous."""

    def short(planned: Planned, name: str) -> str:
        return name.removeprefix(f"{planned.opened.input.name}/") if len(planned.models) > 1 else name

    owners = Counter(
        name for _, name in {(p.opened.input.name, short(p, m.name)) for p in plans for m in p.models}
    )
    generic = {name for name in owners if not without_role(name)}
    clear = [
        all(owners[short(p, m.name)] == 1 and short(p, m.name) not in generic for m in p.models)
        for p in plans
    ]
    return [
        replace(p, models=tuple(replace(m, name=short(p, m.name)) for m in p.models)) if is_clear else p
        for p, is_clear in zip(plans, clear, strict=True)
    ]


def unused_columns(planned: Planned) -> list[str]:
    roles = planned.opened.roles
    used = {*roles.ids, *roles.labels, roles.fold, roles.repeat, roles.group, roles.weight, roles.model}
    used.update(name for model in planned.models for name in model.columns)
    columns = planned.opened.table.columns
    return [
        name
        for name in columns
        if name not in used and columns[name].filled.size and not planned.opened.input.source
    ]


def naming_notes(plans: Sequence[Planned], classes: Classes) -> list[str]:
    """What was assumed in matching columns to classes."""
    notes = []
    if classes.label_values != classes.names:
        pairs = (
            f"{value} is {name}" for value, name in zip(classes.label_values, classes.names, strict=True)
        )
        notes.append(
            f"The labels number the columns: {', '.join(list(pairs)[:6])}{', ...' * (len(classes.names) > 6)}."
        )
    for planned in plans:
        for model in planned.models:
            if model.classes and 1 < len(model.classes) < len(classes.names):
                lacking = set(range(len(classes.names))) - set(
                    classes.columns_of(planned.shape_of(model)).tolist()
                )
                names = listing(classes.names[index] for index in sorted(lacking))
                notes.append(
                    f"Model {model.name!r} has no column for {names}, which it is taken to give probability 0."
                )
    blends = {
        m.name
        for p in plans
        for m in p.models
        if {"ensemble", "blend", "blended", "stacked"} & set(words_of(m.name))
    }
    if blends:
        notes.append(
            f"{listing(sorted(blends))} may be a blend of the others. If it was fitted on these rows, leave it out with `prune --drop`."
        )
    return notes


def column_name(column: str) -> str:
    return without_role(column) or column


def unique_parts(parts: Mapping[str, str | None]) -> dict[str, str]:
    """From what a file called a model to that model, where only one was called so."""
    counts = Counter(parts.values())
    return {part: model for model, part in parts.items() if part is not None and counts[part] == 1}
