"""Finding the new predictions of the models that a blend needs, and opening no other files."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import cache, partial

from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing
from corestack_cli.formats.lazy import Scratch
from corestack_cli.inputs.auxiliary.sources_file import read_sources
from corestack_cli.inputs.decode import formats
from corestack_cli.inputs.decode.table import Arrays, FileTable
from corestack_cli.inputs.meaning.columns import side_by_side
from corestack_cli.inputs.meaning.companions import Job, make_job, open_found, open_listed
from corestack_cli.inputs.meaning.files import Sorted, listed_inputs, named_inputs, sort_files
from corestack_cli.inputs.meaning.grouping import Target, are_alike
from corestack_cli.inputs.meaning.known import Known
from corestack_cli.inputs.meaning.numbered import numbered_new_folds
from corestack_cli.inputs.meaning.oof_job import without_doubles
from corestack_cli.inputs.meaning.opened import Input, Opened, as_hard_labels, open_input
from corestack_cli.inputs.meaning.plan import Planned, is_alone, is_positional, plan_file, short_names
from corestack_cli.inputs.naming import match_names, respelt, without_role

NO_SUCH_MODEL = "not named for any of the pool's models"
_MOST_FOLDS = 25


def open_new_job(
    sources: Sequence[str], known: Known, wanted: Collection[str], scratch: Scratch
) -> tuple[Job, str]:
    """The job, and what to tell the user if a model turns out to be missing."""
    listed, hints = read_sources(sources), known.hints()
    decode = cache(partial(formats.decode, scratch=scratch))
    folder = Sorted() if listed else sort_files(sources, "test", (), decode)
    names = match_names(folder.predictions, known.models)
    if len(known.models) == len(set(names)) == 1 and not known.source(known.models[0]).get("part"):
        names = [known.models[0]] * len(names)
    inputs = listed_inputs(listed) if listed else named_inputs(folder.predictions, names)
    inputs = inputs if listed else numbered_new_folds(inputs, known.models)
    files = [_open(one, decode(one.file.path), known, scratch) for one in inputs if one.name in wanted]
    files = without_doubles(files, folder.skipped)
    clue = f" Found {listing(dict.fromkeys(one.name for one in inputs), 12)}." if inputs else ""
    strangers, unread = [one for one in inputs if one.name not in known.models], {}
    if set(wanted) <= {file.input.name for file in files}:
        unread = {one.file: NO_SUCH_MODEL for one in strangers if one.file.named}
    else:
        # Any file that is not named for a model may be a table of several.
        for other in strangers:
            try:
                files.append(_open(other, decode(other.file.path), known, scratch))
            except InputError as error:
                clue += f"\n{error}"
    if listed:
        return Job(files, own=open_listed([file.input for file in files], "test", hints, decode)), clue
    found = open_found(folder, "test", hints, decode)
    try:
        job = make_job(files, {}, {"label": found["label"], "id": found["id"]}, unread)
    except InputError as error:  # Several files could be the labels, which predicting does not need.
        return replace(make_job(files, {}, {"id": found["id"]}, unread), label_fault=str(error)), clue
    return replace(job, label_fault=next(iter(folder.label_faults), None)), clue


def plan_new_files(files: Sequence[Opened], known: Known, wanted: Collection[str]) -> list[Planned]:
    """The wanted models, under their OOF names."""
    target = Target(known.classes.task, known.classes.names)
    own = [f for f in files if _is_of_one_model(f, known)]
    plans = [_one_model(file, target, known) for file in own]
    shared = [file for file in files if file not in own]
    needed = set(wanted) - {file.input.name for file in own}
    for file in shared:
        try:
            planned = plan_file(file, target, is_alone([file]), len({f.input.name for f in shared}) == 1)
        except InputError:
            continue  # It was only a guess that the file matters.
        if file.roles.model is None:
            planned = planned.renamed(_former_names(planned, known))
            planned = Planned(file, tuple(model for model in planned.models if model.name in needed))
        plans.append(planned)
    return [_in_former_class_order(planned, known) for planned in plans if planned.models]


def _is_of_one_model(file: Opened, known: Known) -> bool:
    """Models that shared an OOF file may each have a test file."""
    name, roles = file.input.name, file.roles
    of_several = file.stacked or roles.model or not known.parts.isdisjoint(roles.predictions)
    return name in known.models and not (of_several and known.source(name).get("part"))


def _open(given: Input, table: FileTable, known: Known, scratch: Scratch) -> Opened:
    """Open a table with the OOF file's columns as hints, where it has them."""
    hints = known.hints(given.name)
    if not all(name in table.columns for name in hints.predictions):
        hints = replace(hints, predictions=())
    if not table.named:
        # Positions mean little: a test file often lacks the label's column.
        unfit = {name for name, c in table.columns.items() if not c.discrete or len(table.columns) == 1}
        ids, labels = ([name for name in names if name not in unfit] for names in (hints.ids, hints.labels))
        hints = replace(hints, ids=ids, labels=labels)
    opened = open_input(given, table, "test", hints, _likely_rows(given, table, known), scratch)
    opened = opened.with_roles(repeat=None)
    if opened.roles.predictions and given.name not in known.models:
        unmarked = tuple(name for name in opened.roles.spare if name in known.parts)
        opened = opened.with_roles(predictions=(*opened.roles.predictions, *unmarked))
    usable = opened if opened.roles.predictions else as_hard_labels(opened)
    if usable is None:
        raise InputError(f"{table.path} has no column of predictions. It has {listing(table.columns)}.")
    return usable


def _likely_rows(given: Input, table: FileTable, known: Known) -> set[int]:
    """An array's other axis is as long as the number of models or, in a model's own file, of folds."""
    shapes = [a.shape for a in table.arrays.values() if len(a.shape) > 1] if isinstance(table, Arrays) else []
    if given.name in known.models and not known.source(given.name).get("part"):
        lone = known.classes.task in ("binary", "regression")
        return {shape[1] for shape in shapes if lone and 1 < shape[0] <= _MOST_FOLDS < shape[1]}
    uneven = [shape for shape in shapes if known.planes in shape[:2] and shape[0] != shape[1]]
    return {shape[1] if shape[0] == known.planes else shape[0] for shape in uneven}


def _one_model(file: Opened, target: Target, known: Known) -> Planned:
    """A file that is named for a model may have a column or a plane for each of its folds."""
    name = file.input.name
    by_fold = target.task in ("binary", "regression") and _has_column_for_each_fold(file)
    planned = plan_file(file, target, alone=by_fold, only_file=file.roles.model is None)
    if len(planned.models) == 1:
        return planned if file.roles.model else planned.renamed([name])
    if len({model.name for model in planned.models}) == 1 or file.stacked or by_fold:
        return planned.renamed([name] * len(planned.models))
    if matching := [model for model in planned.models if model.name == name]:
        return Planned(file, tuple(matching))
    raise InputError(
        f"{file.path} has several columns of predictions ({listing(file.roles.predictions)}). Name the one "
        f"for {name!r} as it was named in the OOF file, or in a sources YAML."
    )


def _has_column_for_each_fold(file: Opened) -> bool:
    """Columns that are only numbered, as `pred_0` to `pred_4` are, and that rise and fall together."""
    names = file.roles.predictions
    if file.roles.model or not all(file.table.columns[name].numeric for name in names):
        return False
    numbered = len(names) == 1 or all(re.fullmatch(r"#?\d+", without_role(name)) for name in names)
    head = side_by_side(file.table, names)
    return numbered and 2 < head.shape[1] <= _MOST_FOLDS and are_alike(head)


def _former_names(planned: Planned, known: Known) -> list[str]:
    models, first = planned.models, planned.models[0]
    if len(models) == len(first.columns) == 1 and first.part is None and planned.opened.table.named:
        # A wide table of which one model is left.
        models = (replace(first, name=without_role(first.columns[0]), part=first.columns[0]),)
    if is_positional(first.part) and len(models) != known.planes:
        return [""] * len(models)
    parts = {model: known.source(model).get("part") for model in known.models}
    counts = Counter(parts.values())
    by_part = {part: model for model, part in parts.items() if part is not None and counts[part] == 1}
    names = [
        next((name for name in (model.name, short) if name in parts), by_part.get(model.part, short))
        for model, short in zip(models, short_names(Planned(planned.opened, models)), strict=True)
    ]
    return respelt(names, known.models)


def _in_former_class_order(planned: Planned, known: Known) -> Planned:
    """Columns that do not name their classes are in the order of the model's OOF file."""
    models = []
    for model in planned.models:
        before = tuple(known.source(model.name).get("classes", ()))
        fits = model.classes is None and model.chosen is None and len(before) == planned.shape_of(model).width
        models.append(replace(model, classes=before) if fits else model)
    return Planned(planned.opened, tuple(models))
