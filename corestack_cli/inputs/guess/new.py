"""The plan for new predictions. It is the out-of-fold one, but for which file is which model."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from corestack_cli.core.conversion import Scale
from corestack_cli.core.errors import InputError
from corestack_cli.core.scales import scale_of_new
from corestack_cli.core.targets import Classes, Values
from corestack_cli.core.wording import listing
from corestack_cli.inputs import names
from corestack_cli.inputs.columns import find_columns
from corestack_cli.inputs.discover import InputFile
from corestack_cli.inputs.guess.arrays import KnownSizes
from corestack_cli.inputs.guess.doubles import without_doubles
from corestack_cli.inputs.guess.evidence import are_alike
from corestack_cli.inputs.guess.folder import (
    as_companion,
    list_folder,
    may_hold_a_model,
    open_companions,
    open_sample,
    open_stated,
    with_companions,
)
from corestack_cli.inputs.guess.grouping import Group, Predicted, as_one_group, groups_in
from corestack_cli.inputs.guess.models import (
    Proposal,
    bare_name,
    by_name,
    is_part,
    is_positional,
    numbered_name,
    proposals_of,
    stated_part,
)
from corestack_cli.inputs.guess.order import in_order_of_labels, leaders
from corestack_cli.inputs.guess.predictions import best_named_label, likely_predictions, models_in
from corestack_cli.inputs.guess.row_keys import (
    has_ids,
    id_columns,
    key_like,
    kind_of_repeats,
    own_key,
    share_of_rows,
)
from corestack_cli.inputs.guess.rows import Given, by_model, first_model, unmarked_test_rows
from corestack_cli.inputs.guess.sample import FileSample, Kind
from corestack_cli.inputs.guess.sources import file_plans, refuse_scale, scale_of, source_of
from corestack_cli.inputs.naming import files_of_side, fold_of, match_names, respelt, role_of, without_role
from corestack_cli.inputs.oof_plan import OofPlan
from corestack_cli.inputs.open_files import OpenFiles
from corestack_cli.inputs.plan import Combine, FilePlan, Model, Plan

NO_SUCH_MODEL = "not named for any of the pool's models"

_MOST_FOLDS = 25
_MOST_WITNESSES = 4


@dataclass(frozen=True)
class NewPlan:
    plan: Plan
    """Of those of the wanted models that were found, with no labels."""
    labelled: Plan | None = None
    """The same with the labels, if there are any."""
    label_fault: str | None = None
    """Why what looks like labels is not used."""
    clue: str = ""
    """What to tell the user if a model is missing."""


@dataclass(frozen=True)
class _Search:
    oof: OofPlan
    wanted: Collection[str]
    given: Given
    files: OpenFiles

    @property
    def predicted(self) -> Predicted:
        return Predicted(self.oof.plan.task or "", self.oof.classes.names)


@dataclass(frozen=True)
class _Found:
    proposals: Sequence[Proposal]
    companions: Mapping[Kind, Sequence[FileSample]] = field(default_factory=dict)
    skipped: Mapping[str, str] = field(default_factory=dict)
    label_fault: str | None = None
    clue: str = ""


def guess_new(
    sources: Sequence[str],
    stated: Plan | None,
    wanted: Collection[str],
    files: OpenFiles,
    row_by_row: bool,
    oof: OofPlan,
) -> NewPlan:
    """`stated` is a sources YAML of the new files."""
    base = replace(oof.plan, models=stated.models if stated else {}, files=stated.files if stated else {})
    search = _Search(oof, wanted, Given(replace(base, fold_col=None), model_col=oof.model_col), files)
    found = _stated(stated, search) if stated else _in_folder(sources, search)
    proposals, companions, skipped, clue = found.proposals, found.companions, dict(found.skipped), found.clue
    if not proposals:
        return NewPlan(replace(base, models={}), clue=clue)

    proposals = _with_ids(proposals, companions, oof)
    planned = {p: source_of(_as_before(p, oof), oof.classes, _scale(p, oof, row_by_row)) for p in proposals}
    models = by_name(without_doubles(planned, base, skipped))
    used = [proposal.file for own in models.values() for proposal in own]
    first = next(filter(has_ids, used), used[0])
    plan = replace(
        base,
        models={name: Model(tuple(planned[p] for p in own), _combine(own)) for name, own in models.items()},
        id_col=(),
        label_col=(),
        files=file_plans([file.with_roles(fold=()) for file in used]),
        rows_of=next(iter(leaders(models)), None),
        repeats=base.repeats or kind_of_repeats(first),
        skipped=skipped,
    )
    labelled, fault = _with_label_file(plan, companions.get("labels", ()), first, oof)
    bare = replace(
        plan,
        models={
            n: replace(m, sources=tuple(replace(s, labels=None) for s in m.sources))
            for n, m in plan.models.items()
        },
        files={path: replace(own, label_col=()) for path, own in plan.files.items()},
    )
    has_labels = labelled.labels or any(own.label_col for own in labelled.files.values())
    return NewPlan(bare, labelled if has_labels else None, fault or found.label_fault, clue)


def models_without_files(sources: Sequence[str], oof: OofPlan, files: OpenFiles) -> set[str]:
    """Those that plainly have no new predictions: none, if a file that is left over could be misnamed.

    A file that is named for a model is not opened.
    """
    folder = list_folder(sources)
    models = _named_for_models(files_of_side([f for f in folder.data if f not in folder.kinds], "test"), oof)
    unfound = set(oof.models) - {model for model, _ in models.values()}
    search = _Search(oof, unfound, Given(replace(oof.plan, models={}), model_col=oof.model_col), files)
    proposals = _in_folder(sources, search).proposals if unfound else []
    used = {proposal.file.file for proposal in proposals}
    spare = (file for file, (model, _) in models.items() if model not in oof.models and file not in used)
    if any(without_role(file.parts[-1]) and may_hold_a_model(file, models.keys() - {file}) for file in spare):
        return set()
    return unfound - {proposal.name for proposal in proposals}


def _stated(stated: Plan, search: _Search) -> _Found:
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
    return _Found(proposals)


def _in_folder(sources: Sequence[str], search: _Search) -> _Found:
    """Opens only the files that are named for the wanted models, unless some model has none."""
    folder, oof = list_folder(sources), search.oof
    named_so = {f: kind for f, kind in folder.kinds.items() if without_role(f.parts[-1]) not in oof.models}
    rest = [file for file in folder.data if file not in named_so]
    own = files_of_side(rest, "test")
    # Where both sides lie together, a plain `y` is of the out-of-fold rows.
    tests = {file: kind for file, kind in named_so.items() if role_of(file.typed_parts) == "test"}
    plain = {
        f: kind
        for f, kind in named_so.items()
        if role_of(f.parts[-1:]) == "plain" and kind not in tests.values()
    }
    of_side = tests | (plain if len(own) == len(rest) else {})
    unreadable: dict[InputFile, InputError] = {}
    kinds = open_companions(of_side, search.files, "test", search.given, unreadable)
    own += [file for file in of_side if file not in kinds and file not in unreadable]
    companions: dict[Kind, list[FileSample]] = {}
    for kind, sample in kinds.values():
        companions.setdefault(kind, []).extend([sample] * (kind != "folds"))

    labelled = _named_for_models(own, oof)
    search.files.open_all(
        {file.path: None for file, (model, _) in labelled.items() if model in search.wanted}
    )
    proposals = [
        p
        for file, (model, fold) in labelled.items()
        if model in search.wanted
        for p in _of_own_file(file, model, fold, search)
    ]
    clue = f" Found {listing(dict.fromkeys(model for model, _ in labelled.values()), 12)}." if own else ""
    others = [file for file, (model, _) in labelled.items() if model not in oof.models]
    needed = set(search.wanted) - {proposal.name for proposal in proposals}
    for file in others if needed else ():
        try:
            sample = _open(file, *labelled[file], search)
            proposals += [p for p in _of_shared_file(sample, search, len(others) == 1) if p.name in needed]
        except InputError as error:
            clue += f"\n{error}"
    used = {proposal.file.path for proposal in proposals}
    skipped = {file.path: NO_SUCH_MODEL for file in others if file.named and file.path not in used}
    return _Found(proposals, companions, skipped, next(map(str, unreadable.values()), None), clue)


def _named_for_models(files: Sequence[InputFile], oof: OofPlan) -> dict[InputFile, tuple[str, int | None]]:
    """Each file's model and fold. `lgb_0` and `lgb_1` are folds if no file is named for the model `lgb`."""
    models = match_names(files, oof.models)
    if len(oof.models) == len(set(models)) == 1 and not oof.source(oof.models[0]).part:
        models = [oof.models[0]] * len(models)
    unfound = set(oof.models) - set(models)
    result: dict[InputFile, tuple[str, int | None]] = {}
    for file, model in zip(files, models, strict=True):
        numbered = numbered_name(model) if model not in oof.models else None
        result[file] = (
            (numbered[0], numbered[2]) if numbered and numbered[0] in unfound else (model, fold_of(file))
        )
    counts = Counter(model for model, _ in result.values())
    pairs = zip(result.items(), models, strict=True)
    return {
        file: own if counts[own[0]] > 1 or own[0] == model else (model, None) for (file, own), model in pairs
    }


def _open(file: InputFile, model: str, fold: int | None, search: _Search) -> FileSample:
    """An array's other axis is as long as the number of models or, in a model's own file, of folds."""
    oof, table = search.oof, search.files.table(file.path)
    shapes = [column.shape for column in table.columns.values() if table.of_arrays and len(column.shape) > 1]
    if model in oof.models and not oof.source(model).part:
        is_lone = oof.classes.takes_one_column
        rows = {shape[1] for shape in shapes if is_lone and 1 < shape[0] <= _MOST_FOLDS < shape[1]}
    else:
        planes = _planes(oof)
        rows = {s[1] if s[0] == planes else s[0] for s in shapes if planes in s[:2] and s[0] != s[1]}
    n_labels = len(oof.classes.names) * (oof.plan.task == "multilabel")
    given = search.given if table.named else Given(Plan(id_col=() if oof.plan.id_col == () else None))
    sample = open_sample(file, search.files, "test", given, KnownSizes(rows, n_labels))
    return _prepared(replace(sample, model=model, fold=fold), search)


def _planes(oof: OofPlan) -> int:
    """How many models were told apart only by their place in an array."""
    return sum(is_positional(oof.source(model).part) for model in oof.models)


def _prepared(file: FileSample, search: _Search) -> FileSample:
    """With its labels, unless they are all that it could have of predictions, and with only its test rows."""
    free = {column.name: column for column in file.free}
    before = search.oof.source(file.model).columns
    stored = find_columns(free, search.oof.plan.label_col or ()) if file.named else ()
    if not file.named and len(free) > 1:
        label_at = (search.oof.plan.label_col or ("",))[0]
        stored = (
            (label_at,)
            if label_at in free and free[label_at].discrete and free[label_at].distinct < file.n_rows
            else ()
        )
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
    elif empty := find_columns(
        file.columns.keys() - free.keys() - set(file.roles.ids), search.oof.plan.label_col or ()
    ):
        file = file.with_roles(labels=empty) if len(empty) == 1 and free else file
    return (
        file
        if file.where or file.has_stated_columns
        else file.only_where(unmarked_test_rows(file, search.oof.rows))
    )


def _of_own_file(file: InputFile, model: str, fold: int | None, search: _Search) -> list[Proposal]:
    """A file that is named for a model may have a column or a plane for each of its folds."""
    sample, oof = _open(file, model, fold, search), search.oof
    parts = {oof.source(name).part for name in oof.models}
    has_others = sample.planes or not parts.isdisjoint(sample.columns) if oof.source(model).part else False
    if len(by_model(sample)) > 1 or (has_others and not _has_columns_of(sample, model, oof, alone=True)):
        return [p for p in _of_shared_file(sample, search, is_only_file=True) if p.name in search.wanted]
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


def _groups_of_model(file: FileSample, search: _Search) -> list[Group]:
    """The columns that it had out of fold, if they are all there."""
    before = search.oof.source(file.model).columns
    if not file.roles.predictions and _has_columns_of(file, file.model, search.oof):
        return [as_one_group(file, before, search.predicted)]
    return models_in(_without_ids(file), search.predicted, lambda: None, "test", is_alone=False, is_sure=True)


def _without_ids(file: FileSample) -> FileSample:
    return file.with_roles(ids=own_key(first_model(file), [])) if len(file.free) > 1 else file


def _all_groups(file: FileSample, search: _Search) -> list[Group]:
    return groups_in(file, _without_ids(file).free, search.predicted, is_alone=True)


def _of_shared_file(file: FileSample, search: _Search, is_only_file: bool) -> Iterator[Proposal]:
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
            found += [
                Proposal(
                    "/".join(filter(None, (value, bare_name(g.name)))),
                    part,
                    g,
                    "/".join(filter(None, (value, g.name))),
                )
                for g in own
            ]
    if any(is_positional(p.part) for p in found) and len(found) != _planes(oof):
        return

    stored = {model: oof.source(model).part for model in oof.models}
    counts = Counter(stored.values())
    by_part = {part: model for model, part in stored.items() if part is not None and counts[part] == 1}
    exact = {by_part[p.part] for p in found if p.part in by_part}
    # Of several columns that could be one model's, the scores.
    found.sort(key=lambda p: (p.group.is_hard, not p.group.is_marked))
    soft = {p.name for p in found if not p.group.is_hard}
    found = [p for p in found if p.part in by_part or not (p.group.is_hard and p.name in soft)]
    guessed = [f"{file.model}/{p.name}" if f"{file.model}/{p.name}" in stored else p.name for p in found]
    for proposal, name in zip(
        found, respelt(guessed, [m for m in oof.models if m not in exact]), strict=True
    ):
        if proposal.part in by_part and f"{file.model}/{proposal.name}" not in stored:
            yield replace(proposal, name=by_part[proposal.part])
        elif name not in exact or name == f"{file.model}/{proposal.name}":
            yield replace(proposal, name=name)


def _with_ids(
    proposals: Sequence[Proposal], companions: Mapping[Kind, Sequence[FileSample]], oof: OofPlan
) -> list[Proposal]:
    samples = list(dict.fromkeys(proposal.file for proposal in proposals))
    predicted = {
        file: tuple(n for p in proposals if p.file.path == file.path for n in p.group.columns)
        for file in samples
    }
    ready = with_companions([file.with_roles(predictions=predicted[file]) for file in samples], companions)
    if oof.plan.id_col != ():
        keys = (
            file.with_roles(ids=own_key(file, [o for o in ready[:_MOST_WITNESSES] if o is not file]))
            for file in ready[:_MOST_WITNESSES]
        )
        if keyed := next((file for file in ready if file.roles.ids), None) or next(
            filter(has_ids, keys), None
        ):
            width = len(id_columns(keyed))
            ready = [f.with_roles(ids=ids if len(ids := key_like(f, keyed)) == width else ()) for f in ready]
    changed = dict(zip(samples, ready, strict=True))
    return [replace(proposal, file=changed[proposal.file]) for proposal in proposals]


def _as_before(proposal: Proposal, oof: OofPlan) -> Proposal:
    """Columns that do not name their classes mean what they did in the model's OOF file."""
    group, source = proposal.group, oof.source(proposal.name)
    if source.confidence_in and group.confidence_in is None and group.columns == source.columns:
        if source.confidence_in not in proposal.file.columns:
            raise InputError(
                f"{proposal.where} lacks the column {source.confidence_in!r}, which says what class "
                f"{group.columns[0]!r} is the confidence in."
            )
        return replace(proposal, group=replace(group, confidence_in=source.confidence_in))
    before = source.classes
    fits = group.headers is None and group.confidence_in is None and len(before) == group.width
    return replace(proposal, group=replace(group, headers=before)) if fits else proposal


def _scale(proposal: Proposal, oof: OofPlan, row_by_row: bool) -> Scale:
    group, target, before = proposal.group, oof.classes.target, oof.source(proposal.name).scale
    # Scores stay scores in a batch where they happen to be whole numbers.
    were_scores = oof.classes.takes_one_column and before != "hard labels" and group.values.dtype.kind == "f"
    is_stated = proposal.file.stated is not None and proposal.file.stated.scale is not None
    if isinstance(target, Values) or before is None or is_stated or (group.is_hard and not were_scores):
        return scale_of(proposal, oof.classes)
    scale = scale_of_new(group.values, isinstance(target, Classes) and group.width > 1, before, row_by_row)
    return scale or refuse_scale(proposal, before)


def _combine(proposals: Sequence[Proposal]) -> Combine | None:
    """Each fold's model predicts every test row. Files of different rows are parts."""
    if len(proposals) == 1:
        return None
    first, second = (proposal.file for proposal in proposals[:2])
    if has_ids(first) and has_ids(second):
        return "average" if share_of_rows(first, second) > 0.5 else "parts"
    return "parts" if is_part(first) else "average"


def _with_label_file(
    plan: Plan, found: Sequence[FileSample], first: FileSample, oof: OofPlan
) -> tuple[Plan, str | None]:
    if not found or any(source.labels for source in plan.sources):
        return plan, None
    if len(found) > 1:
        return plan, f"The labels could be in {listing(file.path for file in found)}."
    file = found[0].with_roles(ids=key_like(found[0], first) if has_ids(first) else ())
    stored = find_columns([column.name for column in file.free], oof.plan.label_col or ())
    without_id = file.with_roles(
        apart=tuple(n for n in file.columns if names.is_id(n) and len(file.columns) > 1)
    )
    holder = file.with_roles(labels=stored) if stored else as_companion(without_id, "labels")
    if holder is None:
        return plan, f"Which column of {file.path} is the label? It has {listing(file.columns, 12)}."
    labelled = replace(
        plan,
        labels=holder.path,
        files={
            **plan.files,
            holder.path: FilePlan(holder.table.csv, holder.roles.ids, holder.roles.labels, ()),
        },
    )
    if plan.rows_of is None or has_ids(holder):
        return replace(labelled, rows_of=plan.rows_of or next(iter(plan.models))), None
    try:
        ordered = in_order_of_labels(labelled, [plan.rows_of], False, first.files)
    except InputError as error:
        return plan, str(error)
    if ordered.order == "file":
        return labelled, None
    return plan, f"{holder.path} has no ids, and its rows are not in the order of {first.path}."
