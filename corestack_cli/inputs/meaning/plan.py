"""The models in each file, and their names."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing
from corestack_cli.inputs.meaning import vocabulary
from corestack_cli.inputs.meaning.class_names import class_names
from corestack_cli.inputs.meaning.classes import Shape
from corestack_cli.inputs.meaning.columns import side_by_side
from corestack_cli.inputs.meaning.grouping import ModelColumns, Target, split_models
from corestack_cli.inputs.meaning.opened import Opened
from corestack_cli.inputs.naming import without_fold, without_role


@dataclass(frozen=True)
class Planned:
    """A file, and the models to be read from it."""

    opened: Opened
    models: tuple[ModelColumns, ...]
    """A long table has one, whose name goes before each name in its model column."""

    def shape_of(self, model: ModelColumns) -> Shape:
        columns = self.opened.table.columns
        width = 1 if model.index is not None else sum(columns[name].width for name in model.columns)
        return Shape(self.opened.path, width, model.classes)

    def renamed(self, names: Sequence[str]) -> "Planned":
        models = (replace(model, name=name) for model, name in zip(self.models, names, strict=True))
        return Planned(self.opened, tuple(models))


def heads_of(files: Sequence[Opened]) -> list[Array]:
    """The first rows of the predictions: one matrix for each table, or for each of its arrays."""
    heads = []
    for file in files:
        names = [name for name in file.roles.predictions if file.table.columns[name].numeric]
        apart = file.stacked or any(file.table.columns[name].width > 1 for name in names)
        groups = [[name] for name in names] if apart else [names]
        heads += [side_by_side(file.table, group) for group in groups if group]
    return heads


def is_alone(files: Sequence[Opened]) -> bool:
    """Whether one table, or its folds, holds all the predictions, and not as arrays of their own."""
    first = files[0]
    arrays = first.stacked or sum(first.table.columns[name].width > 1 for name in first.roles.predictions) > 1
    return len({file.input.name for file in files}) == 1 and not arrays and first.roles.model is None


def plan_files(files: Sequence[Opened], target: Target) -> list[Planned]:
    """A model in a wide table is named by its column alone, wherever no other table has that name too."""
    alone, only_file = is_alone(files), len({file.input.name for file in files}) == 1
    plans = [plan_file(file, target, alone, only_file) for file in files]
    short = [short_names(planned) for planned in plans]
    pairs = {(p.opened.input.name, name) for p, names in zip(plans, short, strict=True) for name in names}
    owners = Counter(name for _, name in pairs)
    return [
        planned.renamed(names) if all(owners[name] == 1 and without_role(name) for name in names) else planned
        for planned, names in zip(plans, short, strict=True)
    ]


def short_names(planned: Planned) -> list[str]:
    prefix = f"{planned.opened.input.name}/"
    return [model.name.removeprefix(prefix) if model.part else model.name for model in planned.models]


def plan_file(opened: Opened, target: Target, alone: bool, only_file: bool) -> Planned:
    """Split a file into models and name them. With `only_file`, no other file's names can clash."""
    source, name = opened.input.source, opened.input.name
    planned = _with_listed_classes(Planned(opened, tuple(_models_in(opened, target, alone))))
    named_stack = opened.stacked and opened.table.named and only_file and source is None
    if len(planned.models) == 1 and not named_stack:
        prefix = "" if only_file or source else f"{name}/"
        return _with_chosen_class(planned, target).renamed([name if opened.roles.model is None else prefix])
    models = [replace(model, part=model.name) for model in planned.models]
    parts = [model.name for model in models]
    if source is None:
        return Planned(opened, tuple(models)).renamed(_names_in_file(parts, name, only_file))
    if source.part not in parts:
        raise InputError(
            f"{opened.path} holds several models. For {name!r}, give `columns`, or `part`: one of "
            f"{listing(parts)}."
        )
    return Planned(opened, (replace(models[parts.index(source.part)], name=name),))


def _models_in(opened: Opened, target: Target, alone: bool) -> list[ModelColumns]:
    table, columns, source = opened.table, opened.roles.predictions, opened.input.source
    if opened.stacked and target.task in ("binary", "regression") and table.columns[columns[0]].width == 1:
        return [ModelColumns(column, (column,)) for column in columns]
    if source is not None and source.part is None and len(source.columns) > 1:
        return [ModelColumns("", columns, class_names(columns, target.names) if table.named else None)]
    if source is not None:
        alone = source.part is not None and opened.roles.model is None
    return split_models(table, columns, target, alone)


def _with_listed_classes(planned: Planned) -> Planned:
    """The classes that a sources YAML, or an array beside the predictions, gives their columns."""
    opened = planned.opened
    stated = opened.input.source.classes if opened.input.source else ()
    listed = stated or opened.classes or ()
    fits = [planned.shape_of(model).width == len(listed) for model in planned.models]
    if stated and not all(fits):
        raise InputError(
            f"Model {opened.input.name!r} lists {len(stated)} classes, but {opened.path} has another number "
            "of columns."
        )
    models = (replace(m, classes=listed) if fit else m for m, fit in zip(planned.models, fits, strict=True))
    return Planned(opened, tuple(models))


def _with_chosen_class(planned: Planned, target: Target) -> Planned:
    """A score that is never below a half, beside a hard label, is the probability of that label."""
    (model,), table = planned.models, planned.opened.table
    score = table.columns[model.columns[0]]
    if target.task != "binary" or planned.shape_of(model).width > 1 or score.discrete:
        return planned
    if score.filled.min() < 0.5 or score.filled.max() > 1:
        return planned
    for name, hard in table.columns.items():
        if vocabulary.is_prediction(name) and hard.discrete and hard.distinct == 2 and hard.width == 1:
            one, other = (score.head[hard.head == value] for value in set(hard.filled.tolist()))
            if one.min() <= other.max() and other.min() <= one.max():  # So the label is no cut on the score.
                return Planned(planned.opened, (replace(model, classes=None, chosen=name),))
    return planned


def _names_in_file(parts: Sequence[str], file_name: str, only_file: bool) -> list[str]:
    """A model keeps its column's name, less role words. Columns that are folds of one model share a name."""
    if all(map(is_positional, parts)):
        return [f"{'model' if only_file else file_name}_{index}" for index in range(len(parts))]
    names = ["/".join(filter(None, map(without_role, part.split("/")))) for part in parts]
    counts = Counter(names)
    names = [name if name and counts[name] == 1 else part for name, part in zip(names, parts, strict=True)]
    unfolded = [without_role(without_fold(name)) for name in names]
    counts = Counter(unfolded)
    names = [
        own if counts[own] > 1 and without_fold(name) != name else name
        for own, name in zip(unfolded, names, strict=True)
    ]
    return [(name or file_name) if only_file or not name else f"{file_name}/{name}" for name in names]


def is_positional(part: str | None) -> bool:
    return part is not None and part.startswith("#") and part[1:].isdigit()
