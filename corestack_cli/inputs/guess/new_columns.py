"""Which rows and columns of a file of new predictions are which model's."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing
from corestack_cli.inputs import names
from corestack_cli.inputs.columns import find_columns
from corestack_cli.inputs.discover import InputFile
from corestack_cli.inputs.guess.arrays import KnownSizes
from corestack_cli.inputs.guess.evidence import are_alike
from corestack_cli.inputs.guess.grouping import Group, Predicted, as_one_group, groups_in
from corestack_cli.inputs.guess.models import (
    Proposal,
    bare_name,
    is_positional,
    proposals_of,
    stated_part,
)
from corestack_cli.inputs.guess.opening import (
    open_sample,
    open_stated,
)
from corestack_cli.inputs.guess.predictions import best_named_label, likely_predictions, models_in
from corestack_cli.inputs.guess.row_keys import (
    own_key,
)
from corestack_cli.inputs.guess.rows import Given, by_model, first_model, unmarked_test_rows
from corestack_cli.inputs.guess.sample import FileSample
from corestack_cli.inputs.naming import respelt, without_role
from corestack_cli.inputs.oof_plan import OofPlan
from corestack_cli.inputs.open_files import OpenFiles
from corestack_cli.inputs.plan import Plan
from corestack_cli.inputs.reader import MissingModelError

_MOST_FOLDS = 25


@dataclass(frozen=True)
class NewSearch:
    oof: OofPlan
    wanted: Collection[str]
    given: Given
    files: OpenFiles

    @property
    def predicted(self) -> Predicted:
        return Predicted(self.oof.plan.task or "", self.oof.classes.names)


def of_stated_files(stated: Plan, search: NewSearch) -> list[Proposal]:
    """The wanted models of a sources YAML."""
    models = (name for name in stated.models if name in search.wanted)
    samples = (
        file
        for name in models
        for file in open_stated(name, search.given, search.files, "test", KnownSizes())
    )
    proposals = []
    for file in (_prepared(file, search) for file in samples):
        parts = by_model(file)
        groups = (
            _groups_of_model(file, search)
            if file.has_stated_columns or not (file.stated and file.stated.part)
            else _all_groups(file, search)
        )
        chosen = stated_part(
            {value: (part, [g.at(part) for g in groups]) for value, part in parts.items()}, file
        )
        proposals += [Proposal(file.model, part, group) for part, own in chosen.values() for group in own]
    return proposals


def open_new(file: InputFile, model: str, fold: int | None, search: NewSearch) -> FileSample:
    """An array's other axis is as long as the number of models or, in a model's own file, of folds."""
    oof, table = search.oof, search.files.table(file.path)
    shapes = [column.shape for column in table.columns.values() if table.of_arrays and len(column.shape) > 1]
    if model in oof.models and not oof.source(model).part:
        is_lone = oof.classes.takes_one_column
        rows = {shape[1] for shape in shapes if is_lone and 1 < shape[0] <= _MOST_FOLDS < shape[1]}
    else:
        planes = _plane_count(oof)
        rows = {s[1] if s[0] == planes else s[0] for s in shapes if planes in s[:2] and s[0] != s[1]}
    n_labels = len(oof.classes.names) if oof.plan.task == "multilabel" else 0
    given = search.given if table.named else Given(Plan(id_col=() if oof.plan.id_col == () else None))
    sample = open_sample(file, search.files, "test", given, KnownSizes(rows, n_labels))
    return _prepared(replace(sample, model=model, fold=fold), search)


def _plane_count(oof: OofPlan) -> int:
    """How many models were told apart only by their place in an array."""
    return sum(is_positional(oof.source(model).part) for model in oof.models)


def _prepared(file: FileSample, search: NewSearch) -> FileSample:
    """With its labels, unless they are all that it could have of predictions, and with only its test rows."""
    free = {column.name: column for column in file.free}
    before, label_col = search.oof.source(file.model).columns, search.oof.plan.label_col or ()
    stored = find_columns(free, label_col) if file.named else ()
    if not file.named and len(free) > 1 and label_col and (column := free.get(label_col[0])):
        stored = label_col[:1] if column.discrete and column.distinct < file.n_rows else ()
    labels = stored or best_named_label(file, free)
    rest = likely_predictions(file.with_roles(labels=labels))
    # Predictions may be named as the labels are, but not beside new columns with a name such as `pred`.
    known = {name for model in search.oof.models for name in search.oof.source(model).columns}
    is_displaced = any(g.is_marked and not g.is_hard and known.isdisjoint(g.columns) for g in rest)
    is_predicted = set(labels) & {*before, *file.roles.predictions} and set(before) <= free.keys()
    is_predicted = is_predicted and not is_displaced
    has_a_model = any(g.is_marked or not g.is_hard or set(g.columns) <= set(before) for g in rest)
    is_an_id = all(names.is_id(name) or names.is_row_number(name) for g in rest for name in g.columns)
    if labels and not is_predicted and has_a_model and not is_an_id:
        file = file.with_roles(labels=labels)
    elif empty := find_columns(file.columns.keys() - free.keys() - set(file.roles.ids), label_col):
        file = file.with_roles(labels=empty) if len(empty) == 1 and free else file
    if file.where or file.has_stated_columns:
        return file
    return file.only_where(unmarked_test_rows(file, search.oof.rows))


def of_own_file(file: InputFile, model: str, fold: int | None, search: NewSearch) -> list[Proposal]:
    """A file that is named for a model may have a column or a plane for each of its folds."""
    sample, oof = open_new(file, model, fold, search), search.oof
    parts = {oof.source(name).part for name in oof.models}
    has_others = sample.planes or not parts.isdisjoint(sample.columns) if oof.source(model).part else False
    if len(by_model(sample)) > 1 or (has_others and not _has_columns_of(sample, model, oof, alone=True)):
        return [p for p in of_shared_file(sample, search) if p.name in search.wanted]
    if not (sample.roles.predictions or _without_ids(sample).free):
        raise MissingModelError(f"{sample.path} has no predictions: its cells are empty.", [model])
    groups = _groups_of_model(sample, search)
    if not groups:
        raise InputError(f"{sample.path} has no column of predictions. It has {listing(sample.columns)}.")
    found = proposals_of({"": (sample, groups)}, is_only_file=True)
    is_numbered = all(without_role(p.name).lstrip("#").isdigit() for p in found)
    are_folds = (
        len({p.name for p in found}) == 1 or bool(sample.planes) or (is_numbered and _rise_together(groups))
    )
    if chosen := found if are_folds else [proposal for proposal in found if proposal.name == model]:
        return [Proposal(model, sample, proposal.group) for proposal in chosen]
    raise InputError(
        f"{sample.path} has several columns of predictions ({listing(g.name for g in groups)}). Name the one "
        f"for {model!r} as it was named in the OOF file, or in a sources YAML."
    )


def _rise_together(groups: Sequence[Group]) -> bool:
    return len(groups) <= _MOST_FOLDS and are_alike(np.hstack([group.values[:, -1:] for group in groups]))


def _has_columns_of(file: FileSample, model: str, oof: OofPlan, alone: bool = False) -> bool:
    before = oof.source(model).columns
    has_them = bool(before) and file.named and set(before) <= {column.name for column in file.free}
    return has_them and not (
        alone and any(_has_columns_of(file, other, oof) for other in oof.models if other != model)
    )


def _groups_of_model(file: FileSample, search: NewSearch) -> list[Group]:
    """The columns that it had out of fold, if they are all there."""
    before = search.oof.source(file.model).columns
    if not file.roles.predictions and _has_columns_of(file, file.model, search.oof):
        return [as_one_group(file, before, search.predicted)]
    return models_in(_without_ids(file), search.predicted, lambda: None, "test", is_alone=False, is_sure=True)


def _without_ids(file: FileSample) -> FileSample:
    return file.with_roles(ids=own_key(first_model(file), [])) if len(file.columns) > 1 else file


def _all_groups(file: FileSample, search: NewSearch) -> list[Group]:
    return groups_in(file, _without_ids(file).free, search.predicted, is_alone=True)


def of_shared_file(file: FileSample, search: NewSearch) -> Iterator[Proposal]:
    """The models of a table of several, under their out-of-fold names."""
    oof, parts = search.oof, by_model(file)
    if "" not in parts:
        known = next(
            (m for m in oof.models if oof.source(m).part in parts and _has_columns_of(file, m, oof)), ""
        )
        groups = _groups_of_model(replace(file, model=known), search)
    else:
        groups = _all_groups(file, search)
    found = []
    for value, part in parts.items():
        own = [group.at(part) for group in groups]
        if value and len(own) == 1:
            found.append(Proposal(value, part, own[0], value))
        else:
            # Each is named by itself, as a wide table may have lost all its models but one.
            found += [Proposal(_under(value, bare_name(g.name)), part, g, _under(value, g.name)) for g in own]
    if len(found) != _plane_count(oof):
        found = [proposal for proposal in found if not is_positional(proposal.part)]

    stored = {model: oof.source(model).part for model in oof.models}
    counts = Counter(stored.values())
    by_part = {part: model for model, part in stored.items() if part is not None and counts[part] == 1}
    exact = {by_part[p.part] for p in found if p.part in by_part}
    # Of several columns that could be one model's, the scores.
    found.sort(key=lambda p: (p.group.is_hard, not p.group.is_marked))
    soft = {p.name for p in found if not p.group.is_hard}
    found = [p for p in found if p.part in by_part or not (p.group.is_hard and p.name in soft)]
    guessed = [f"{file.model}/{p.name}" if f"{file.model}/{p.name}" in stored else p.name for p in found]
    called = respelt(guessed, [model for model in oof.models if model not in exact])
    for proposal, name in zip(found, called, strict=True):
        if proposal.part in by_part and f"{file.model}/{proposal.name}" not in stored:
            yield replace(proposal, name=by_part[proposal.part])
        elif name not in exact or name == f"{file.model}/{proposal.name}":
            yield replace(proposal, name=name)


def _under(model: str, column: str) -> str:
    return "/".join(filter(None, (model, column)))
