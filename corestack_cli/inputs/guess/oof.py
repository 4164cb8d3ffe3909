"""The plan for a user's out-of-fold files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from corestack_cli.core import limits
from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing
from corestack_cli.inputs.class_names import as_integers
from corestack_cli.inputs.classes import ClassIndex
from corestack_cli.inputs.columns import NONE, find_columns
from corestack_cli.inputs.guess.anchor import Anchor
from corestack_cli.inputs.guess.duplicates import without_duplicates
from corestack_cli.inputs.guess.evidence import fit_of
from corestack_cli.inputs.guess.folder import FORMATS, Folder, list_folder, may_hold_a_model, says_predictions
from corestack_cli.inputs.guess.held_out import Found, held_out
from corestack_cli.inputs.guess.levels import refuse_quantiles
from corestack_cli.inputs.guess.models import (
    Proposal,
    by_name,
    named,
    proposals_of,
    with_numbered_folds,
)
from corestack_cli.inputs.guess.order import in_order_of_labels, leaders
from corestack_cli.inputs.guess.row_keys import has_ids, is_index, kind_of_repeats
from corestack_cli.inputs.guess.row_sets import RowSet, best_row_set, has_a_sign, other_rows_error
from corestack_cli.inputs.guess.rows import Given, refuse_several_targets
from corestack_cli.inputs.guess.sample import FileSample
from corestack_cli.inputs.guess.sources import file_plans, how_to_combine, scale_of, source_of
from corestack_cli.inputs.guess.survey import Survey, surveys
from corestack_cli.inputs.guess.target import Shape, with_classes
from corestack_cli.inputs.names import is_learner
from corestack_cli.inputs.naming import fold_of, match_names, model_names
from corestack_cli.inputs.open_files import OpenFiles
from corestack_cli.inputs.plan import Model, Plan
from corestack_cli.inputs.refusal import AdvisedError

_MOST_COMPARED = 12


def guess(sources: Sequence[str], given: Given, files: OpenFiles, apart: Sequence[str] = ()) -> Plan:
    """Fills what `given.plan` leaves open. `apart` are other files that the user gave, such as the costs."""
    plan = given.plan
    _refuse_idle_pred_col(given)
    if plan.models and plan.is_complete:
        return plan
    folder = Folder((), (), {}) if plan.models else list_folder(sources, [*plan.shared_files, *apart])
    doubts: list[InputError] = []
    seen: list[Survey] = []

    def of_each_side() -> Iterator[Found]:
        for survey in surveys(folder, given, files):
            _require_named_columns(survey)
            seen.append(survey)
            if row_set := best_row_set(survey, doubts):
                yield row_set, survey

    sides, found = of_each_side(), []
    for row_set, survey in sides:
        if (row_set.truth and has_a_sign(row_set.lead)) or _has_test_files(row_set, survey):
            return _plan_of(*held_out(row_set, survey, sides))
        found.append((row_set, survey))
    if labelled := [(row_set, survey) for row_set, survey in found if row_set.truth]:
        return _plan_of(*held_out(*labelled[0], labelled[1:]))
    if found and (not doubts or says_predictions(found[0][0].lead.file)):
        return _plan_of(*found[0])
    raise doubts[0] if doubts else _nothing_found(sources, seen, folder)


def _has_test_files(row_set: RowSet, survey: Survey) -> bool:
    """Then those are no stand-in for these, whatever labels they have."""
    models = [file.model for file in row_set.models]
    paired = set(models).intersection(match_names(survey.others, models)) if survey.others else set()
    return bool(paired) and has_a_sign(row_set.lead)


def _plan_of(row_set: RowSet, survey: Survey) -> Plan:
    anchor, given, skipped = row_set.anchor, survey.given, dict(row_set.skipped)
    if row_set.misfits:
        raise other_rows_error(row_set.misfits[0], anchor.lead)
    if not anchor.lead.stated:
        refuse_several_targets(anchor.lead)
    for file, fault in survey.unreadable.items():
        if file.named or may_hold_a_model(file, [own.file for own in row_set.models]):
            raise fault
        skipped[file.path] = str(fault).replace(file.path, "it")

    proposals = _proposals(row_set)
    _require_no_label_among(proposals, row_set)
    if given.plan.task is None and row_set.predicted.is_one_value:
        refuse_quantiles(proposals)
    shapes = [Shape(p.file.path, p.group.width, p.group.headers) for p in proposals]
    positive = given.positive or (None if given.align else _first_class_if_predicted(proposals, row_set))
    plan = with_classes(given.plan, row_set.predicted, row_set.truth, shapes, positive)
    classes = ClassIndex.of(plan)
    sources = {proposal: source_of(proposal, classes, scale_of(proposal, classes)) for proposal in proposals}
    models = by_name(without_duplicates(sources, plan, skipped))
    limits.at_most(len(models), limits.MODELS, "models", anchor.lead.path)

    used = [proposal.file for own in models.values() for proposal in own]
    labels, folds = _label_file(anchor, survey, used), anchor.fold_file(survey, used)
    whole = {file.n_rows for file in (labels, folds) if file}
    combined = {name: model.combine for name, model in given.plan.models.items()}
    plan = replace(
        plan,
        models={
            name: Model(tuple(sources[p] for p in own), combined.get(name) or how_to_combine(own, whole))
            for name, own in models.items()
        },
        labels=labels.path if labels else None,
        folds=folds.path if folds else None,
        files=file_plans(used, labels, folds),
        repeats=plan.repeats or kind_of_repeats(anchor.keyed),
    )
    plan = plan if plan.rows_of else _with_leader(plan, models, labels, anchor)
    return replace(plan, skipped=_skipped(plan, skipped, survey))


def _require_no_label_among(proposals: Sequence[Proposal], row_set: RowSet) -> None:
    """In one table of numbers with no telling names, the label looks like one more model."""
    lead = row_set.lead
    is_stated = row_set.anchor.given.of(lead.path).label_col is not None or lead.roles.predictions
    is_one_table = lead.named and len(row_set.models) == 1 < len(proposals)
    if row_set.truth or is_stated or not is_one_table or row_set.predicted.task != "regression":
        return
    if nameless := [p.group.name for p in proposals if not (p.group.is_marked or is_learner(p.group.name))]:
        raise AdvisedError(
            f"Which column of {lead.path} is the label? It could be {listing(nameless, 12)}.",
            label_col="Name it with --label-col.",
            labels="If it is in another file, give that with --labels.",
            pred_col="If there is none, name the models with --pred-col.",
        )


def _proposals(row_set: RowSet) -> list[Proposal]:
    found = list(row_set.models)
    if found[0].stated:
        return [
            Proposal(file.model, part, group, file.stated.part if file.stated else None)
            for file in found
            for part, groups in row_set.models[file].values()
            for group in groups
        ]
    # Now that the stray files are gone, fewer folders may tell the models apart.
    names = model_names([file.file for file in found])
    renamed = [
        replace(file, model=name, fold=fold_of(file.file)) for file, name in zip(found, names, strict=True)
    ]
    renamed = with_numbered_folds(renamed, row_set.anchor.label_rows)
    is_only_file = len({file.model for file in renamed}) == 1
    by_file = []
    for old, new in zip(found, renamed, strict=True):
        parts = {
            value: (replace(part, model=new.model, fold=new.fold), groups)
            for value, (part, groups) in row_set.models[old].items()
        }
        by_file.append(proposals_of(parts, is_only_file))
    return named(by_file)


def _first_class_if_predicted(proposals: Sequence[Proposal], row_set: RowSet) -> str | None:
    """Of two classes that are words, the first, if every model plainly gives the chance of that one."""
    classes, groups = row_set.predicted.names, [proposal.group for proposal in proposals]
    are_lone = all(group.width == 1 and not (group.headers or group.confidence_in) for group in groups)
    if row_set.predicted.task != "binary" or as_integers(classes) is not None or not are_lone:
        return None
    soft = [proposal for proposal in proposals if not proposal.group.is_hard][:_MOST_COMPARED]
    truths = [row_set.anchor.truth_of(proposal.file) for proposal in soft]
    fits = [
        None if truth is None else fit_of(truth, p.group.values)
        for p, truth in zip(soft, truths, strict=True)
    ]
    return (
        classes[0] if fits and all(fit and fit.is_related and fit.correlation < 0 for fit in fits) else None
    )


def _label_file(anchor: Anchor, survey: Survey, used: Sequence[FileSample]) -> FileSample | None:
    holder = anchor.holder
    if holder is None or (not survey.labels and any(f.path == holder.path and f.roles.labels for f in used)):
        return None
    # pandas heads a nameless column `0`, which above whole numbers looks like one of them.
    csv, rows = holder.table.csv, anchor.lead.n_rows
    is_bare = csv is not None and not csv.header and len(holder.columns) == 1
    if csv and is_bare and holder.n_rows == rows + 1 and holder.values_in(holder.roles.labels[0])[0] == "0":
        return replace(
            holder, table=holder.files.table(holder.path, replace(csv, skip=csv.skip + 1)), n_rows=rows
        )
    return holder


def _with_leader(
    plan: Plan, models: Mapping[str, Sequence[Proposal]], labels: FileSample | None, anchor: Anchor
) -> Plan:
    """The pool's rows are those of the label file, if its ids can place every model's."""
    files_of = [[proposal.file for proposal in own] for own in models.values()]
    unkeyed = [own for own in files_of if not has_ids(own[0])]
    if len(unkeyed) == len(files_of):
        return plan
    if labels is not None and not has_ids(labels):
        return in_order_of_labels(plan, leaders(models), is_index(anchor.keyed), anchor.lead.files)
    counts = ((own[0].n_rows, sum(file.n_rows for file in own)) for own in unkeyed)
    if labels is not None and all(labels.n_rows in own for own in counts):
        return plan
    return replace(plan, rows_of=leaders(models)[0])


def _skipped(plan: Plan, skipped: Mapping[str, str], survey: Survey) -> dict[str, str]:
    reasons = {file.path: "not out-of-fold, by name" for file in survey.others}
    reasons |= {f.path: f"{kind} that are not needed" for kind, own in survey.companions.items() for f in own}
    reasons |= {file.path: why for file, why in survey.folder.skipped.items()}
    used = set(plan.paths)
    return {path: why for path, why in sorted({**reasons, **skipped}.items()) if path not in used}


def _refuse_idle_pred_col(given: Given) -> None:
    stated = [source.columns for source in given.plan.sources]
    if given.pred_col and stated and all(stated) and not find_columns(set(chain(*stated)), given.pred_col):
        raise InputError("--pred-col would do nothing: the sources file gives every model's `columns`.")


def _require_named_columns(survey: Survey) -> None:
    given, plan = survey.given, survey.given.plan
    shared = [*filter(None, (survey.labels, survey.folds))]
    shared += [file for own in survey.companions.values() for file in own]
    options = {
        "--label-col": plan.label_col,
        "--id-col": [name for name in plan.id_col or () if name != NONE],
        "--pred-col": given.pred_col,
        "--fold-col": plan.fold_col,
        "--model-col": [given.model_col],
    }
    for option, wanted in options.items():
        files = survey.candidates if option == "--pred-col" else [*shared, *survey.candidates]
        for name in filter(None, wanted or ()):
            if files and not survey.others and not any(find_columns(file.columns, [name]) for file in files):
                has = "; ".join(f"{file.path} has {listing(file.columns, 12)}" for file in files[:2])
                raise InputError(f"{option} {name}: no file has that column. {has}.")


def _nothing_found(sources: Sequence[str], seen: Sequence[Survey], folder: Folder) -> InputError:
    faults = {file: fault for survey in seen for file, fault in survey.unreadable.items()}
    if fault := next(
        (fault for file, fault in faults.items() if file.named or may_hold_a_model(file, ())), None
    ):
        return fault
    reasons = [f"{file.path} has {listing(file.columns)}" for survey in seen for file in survey.candidates]
    reasons += [f"{file.path}: {why}" for file, why in folder.skipped.items()]
    lines = "".join(f"\n  {reason}" for reason in reasons[:8])
    return AdvisedError(
        f"Found no predictions in {', '.join(sources[:5])}. They may be {FORMATS}.{lines}\n",
        pred_col="If their column was not recognised, name it with --pred-col.",
    )
