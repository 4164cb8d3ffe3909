"""The plan for new predictions. It is the out-of-fold one, but for which file is which model."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from corestack_cli.core.conversion import Scale
from corestack_cli.core.errors import InputError
from corestack_cli.core.scales import scale_of_new
from corestack_cli.core.targets import Classes, Values
from corestack_cli.core.wording import listing
from corestack_cli.inputs import names
from corestack_cli.inputs.columns import find_columns
from corestack_cli.inputs.guess.duplicates import without_duplicates
from corestack_cli.inputs.guess.models import (
    Proposal,
    by_name,
    is_part,
)
from corestack_cli.inputs.guess.new_columns import NewSearch, of_stated_files
from corestack_cli.inputs.guess.new_files import FoundModels, in_folder
from corestack_cli.inputs.guess.opening import as_companion, with_companions
from corestack_cli.inputs.guess.order import in_order_of_labels, leaders
from corestack_cli.inputs.guess.row_keys import (
    has_ids,
    id_columns,
    key_like,
    kind_of_repeats,
    own_key,
    share_of_rows,
)
from corestack_cli.inputs.guess.rows import Given
from corestack_cli.inputs.guess.sample import FileSample, Kind
from corestack_cli.inputs.guess.sources import file_plans, refuse_scale, scale_of, source_of
from corestack_cli.inputs.oof_plan import OofPlan
from corestack_cli.inputs.open_files import OpenFiles
from corestack_cli.inputs.plan import Combine, FilePlan, Model, Plan

_MOST_COMPARED = 4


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
    search = NewSearch(oof, wanted, Given(replace(base, fold_col=None), model_col=oof.model_col), files)
    found = FoundModels(of_stated_files(stated, search)) if stated else in_folder(sources, search)
    proposals, companions, skipped, clue = found.proposals, found.companions, dict(found.skipped), found.clue
    if not proposals:
        return NewPlan(replace(base, models={}), clue=clue)

    proposals = _with_ids(proposals, companions, oof)
    planned = {
        p: source_of(_as_before(p, oof), oof.classes, _scale(p, oof, row_by_row), oof.source(p.name).numbers)
        for p in proposals
    }
    models = by_name(without_duplicates(planned, base, skipped))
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
        few = ready[:_MOST_COMPARED]
        guessed = (file.with_roles(ids=own_key(file, [o for o in few if o is not file])) for file in few)
        stated = next((file for file in ready if file.roles.ids), None)
        if keyed := stated or next(filter(has_ids, guessed), None):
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
