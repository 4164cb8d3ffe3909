"""The plan for a user's out-of-fold files."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from corestack_cli.core import limits
from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing
from corestack_cli.inputs import names
from corestack_cli.inputs.classes import ClassIndex
from corestack_cli.inputs.columns import NONE, find_columns
from corestack_cli.inputs.guess.anchor import Anchor, anchor_on, fold_file
from corestack_cli.inputs.guess.doubles import without_doubles
from corestack_cli.inputs.guess.folder import FORMATS, Folder, list_folder, may_hold_a_model, says_predictions
from corestack_cli.inputs.guess.grouping import Group, Predicted
from corestack_cli.inputs.guess.models import (
    Proposal,
    by_name,
    how_to_combine,
    named,
    proposals_of,
    scale_of,
    source_of,
    stated_part,
    with_numbered_folds,
)
from corestack_cli.inputs.guess.order import in_order_of_labels, leaders
from corestack_cli.inputs.guess.predictions import likely_predictions, models_in
from corestack_cli.inputs.guess.row_keys import are_copies, has_ids, is_index, rows_in
from corestack_cli.inputs.guess.rows import Given, by_model, first_model, one_repeat, refuse_several_targets
from corestack_cli.inputs.guess.sample import FileSample
from corestack_cli.inputs.guess.survey import NAMED_OOF, Survey, layout_of, side_rank, surveys
from corestack_cli.inputs.guess.target import Shape, guess_target, with_classes
from corestack_cli.inputs.naming import fold_of, model_names, role_of
from corestack_cli.inputs.open_files import OpenFiles
from corestack_cli.inputs.plan import Combine, FilePlan, Model, Plan
from corestack_cli.inputs.raw_labels import RawLabels, read_labels
from corestack_cli.inputs.refusal import AdvisedError

_Parts = dict[str, tuple[FileSample, Sequence[Group]]]
"""The groups of columns in each part that a long table has."""

_FEWEST_ROWS = 30


@dataclass(frozen=True)
class _Reading:
    """One way to read the folder."""

    survey: Survey
    anchor: Anchor
    predicted: Predicted
    truth: RawLabels | None
    models: Mapping[FileSample, _Parts]
    skipped: dict[str, str]
    at_odds: Sequence[FileSample]
    """What looks like a model's predictions, but has another number of rows and no ids."""


def guess(sources: Sequence[str], given: Given, files: OpenFiles, apart: Sequence[str] = ()) -> Plan:
    """Fills what `given.plan` leaves open. `apart` are other files that the user gave, such as the costs."""
    plan = given.plan
    if plan.is_complete and plan.models:
        return plan
    folder = Folder((), (), {}) if plan.models else list_folder(sources, [*plan.shared_files, *apart])
    unlabelled: _Reading | None = None
    seen: list[Survey] = []
    for survey in surveys(folder, given, files):
        seen.append(survey)
        if len(seen) == 1:
            _require_named_columns(survey, given)
        for lead in survey.leads:
            reading = _read_as(anchor_on(lead, survey, folder, given), survey)
            if reading.models and reading.truth is not None:
                return _plan_of(reading, folder, files)
            unlabelled = unlabelled or (reading if reading.models else None)
            if reading.models and (says_predictions(lead.file) or lead.stated) and side_rank(lead) > 0:
                return _plan_of(reading, folder, files)
    if unlabelled is not None:
        return _plan_of(unlabelled, folder, files)
    raise _nothing_found(sources, seen, folder)


def _read_as(anchor: Anchor, survey: Survey) -> _Reading:
    lead = anchor.lead
    files = [anchor.prepared(file) for file in survey.candidates]
    files = with_numbered_folds(files, [anchor.holder.n_rows] if anchor.holder else [])
    lead = next((file for file in files if file.path == lead.path and file.stated == lead.stated), lead)
    totals = Counter[tuple[str, object]]()
    for file in files:
        totals[file.model, layout_of(file)] += file.n_rows
    counts = {
        anchor.lead.n_rows,
        totals[lead.model, layout_of(lead)],
        anchor.holder.n_rows if anchor.holder else 0,
    }

    if _is_in_sample([file for file in files if file.model == lead.model]):
        return _Reading(survey, anchor, Predicted(), None, {}, {}, ())
    skipped: dict[str, str] = {}
    of_rows, at_odds = [], []
    for file in files:
        is_of_rows = _is_of_rows(file, lead, anchor, counts, totals[file.model, layout_of(file)])
        if is_of_rows or (
            _looks_like_a_model(file, lead) and ((has_ids(file) and has_ids(lead)) or file.fold is not None)
        ):
            of_rows.append(file)
        elif _looks_like_a_model(file, lead):
            at_odds.append(file)
        else:
            skipped[file.path] = "not of the same rows"

    truth = _raw_labels(
        anchor, [file for file in files if file.model == lead.model and layout_of(file) == layout_of(lead)]
    )
    sure = [file for file in of_rows if _is_sure(file, lead)]
    is_alone = len({file.model for file in sure}) == 1
    predicted = guess_target(
        truth, _samples(sure), is_alone and len(by_model(lead)) == 1, anchor.given.plan.task
    )
    if anchor.given.plan.classes and predicted.task != "regression":
        predicted = replace(predicted, names=predicted.names or anchor.given.plan.classes)

    models: dict[FileSample, _Parts] = {}
    for file in of_rows:
        file = one_repeat(file) if predicted.task != "regression" and not has_ids(file) else file
        if parts := _parts_of(file, anchor, predicted, is_alone, file.path in {f.path for f in sure}):
            models[file] = parts
        else:
            skipped[file.path] = "no column of predictions"
    return _Reading(
        survey, replace(anchor, lead=first_model(lead)), predicted, truth, models, skipped, at_odds
    )


def _is_in_sample(folds: Sequence[FileSample]) -> bool:
    """As `train` files of each fold are that share many of their rows, though not all."""
    trained = [f for f in folds if f.fold is not None and side_rank(f) < 0 and has_ids(f) and not f.stated]
    rows = rows_in(*trained[:2]) if len(trained) > 1 else None
    return rows is not None and bool(0.25 < np.mean(rows >= 0) < 0.97)


def _is_of_rows(file: FileSample, lead: FileSample, anchor: Anchor, counts: set[int], total: int) -> bool:
    if file is lead or file.stated or (layout_of(file) == layout_of(lead) and file.n_rows == lead.n_rows):
        return True
    first = first_model(file)
    if file.fold is not None or lead.fold is not None or not (has_ids(file) and has_ids(anchor.keyed)):
        return bool({first.n_rows, total} & counts)
    reference = anchor.holder if anchor.holder and has_ids(anchor.holder) else anchor.keyed
    rows = rows_in(reference, first)
    is_a_few = 2 * first.n_rows < anchor.lead.n_rows or side_rank(file) < side_rank(lead)
    is_unlabelled = bool(lead.roles.labels) and not file.roles.labels
    is_other = first.n_rows not in counts and (is_a_few or is_unlabelled)
    return rows is not None and bool(np.mean(rows >= 0) > 0.5) and not is_other


def _looks_like_a_model(file: FileSample, lead: FileSample) -> bool:
    """Then its other rows are a fault, which the loader names."""
    if side_rank(file) == side_rank(lead) == NAMED_OOF and first_model(file).n_rows >= _FEWEST_ROWS:
        return any(group.is_marked or not file.named for group in likely_predictions(first_model(file)))
    if side_rank(file) < side_rank(lead) or (lead.roles.labels and not file.roles.labels and file.named):
        return False
    if layout_of(file) == layout_of(lead):
        return file.named or role_of([file.stem]) == role_of([lead.stem])
    is_marked = any(group.is_marked for group in likely_predictions(first_model(file)))
    is_named_alike = says_predictions(file.file) == says_predictions(lead.file) and role_of(
        [file.stem]
    ) == role_of([lead.stem])
    return (
        is_marked
        and is_named_alike
        and first_model(file).n_rows >= _FEWEST_ROWS
        and bool(file.roles.labels or not file.named)
    )


def _is_sure(file: FileSample, lead: FileSample) -> bool:
    """Whether it holds a model's predictions, however bad."""
    if file.stated or file.roles.predictions:
        return True
    groups = likely_predictions(first_model(file))
    is_named_alike = role_of([file.stem]) == role_of([lead.stem])
    is_like_lead = layout_of(file) == layout_of(lead) and (is_named_alike or file.named)
    is_bare = (
        len(file.free) <= 1
        and is_named_alike
        and any(not group.is_hard and group.width == 1 for group in groups)
    )
    return is_like_lead or is_bare or says_predictions(file.file) or any(group.is_marked for group in groups)


def _parts_of(
    file: FileSample, anchor: Anchor, predicted: Predicted, is_alone: bool, is_sure: bool
) -> _Parts:
    if anchor.given.pred_col and not file.roles.predictions and file.named and not file.stated:
        return {}
    parts = {"": file} if file.stated and file.stated.columns and not file.stated.part else by_model(file)
    # A long table's columns are judged over all its models, and then taken part by part.
    groups = models_in(file, predicted, partial(anchor.truth_of, file), "oof", is_alone, is_sure)
    explained = {name for group in groups for name in group.columns}
    has_features = any(not column.discrete and column.name not in explained for column in file.free)
    if not groups or (not is_sure and has_features and not any(names.is_learner(g.name) for g in groups)):
        return {}
    found = {
        value: (part, [group.at(part) for group in groups if group.is_in(part)])
        for value, part in parts.items()
    }
    return dict(stated_part(found, file) if file.stated else found)


def _samples(files: Sequence[FileSample]) -> list[Array]:
    """Of the likely predictions: a matrix for each table, or for each of its arrays."""
    samples = []
    for file in {layout_of(file): file for file in files}.values():
        groups = [group for group in likely_predictions(file) if group.values.dtype.kind == "f"]
        lone = [group.values for group in groups if group.width == 1 and not file.planes]
        wide = [group.values for group in groups if group.width > 1 or file.planes]
        samples += wide or ([np.hstack(lone)] if lone else [])
    return samples


def _raw_labels(anchor: Anchor, of_lead: Sequence[FileSample]) -> RawLabels | None:
    holders = [anchor.holder] if anchor.holder else [file.beside.get("labels", file) for file in of_lead]
    read = []
    for holder in (holder for holder in holders if holder.roles.labels):
        labels = read_labels(holder.files, holder.table, holder.roles.labels, anchor.given.plan.ignore_label)
        labels = replace(labels, columns=labels.columns or holder.classes)
        read.append(labels if holder.kept is None else labels.take(holder.kept))
    return (
        replace(read[0], cells=read[0].cells.followed_by([own.cells for own in read[1:]]))
        if read[1:]
        else next(iter(read), None)
    )


def _plan_of(reading: _Reading, folder: Folder, files: OpenFiles) -> Plan:
    anchor, survey, given, skipped = reading.anchor, reading.survey, reading.anchor.given, reading.skipped
    for odd in reading.at_odds:
        raise InputError(
            f"{odd.path} has {odd.n_rows:,} rows, but {anchor.lead.path} has {anchor.lead.n_rows:,}, and "
            "there are no ids to join them by. All the files must be of the same rows of one data set: a "
            "glob can choose them."
        )
    refuse_several_targets(anchor.lead)
    proposals = _proposals(reading)
    for file, fault in survey.unreadable.items():
        if file.named or may_hold_a_model(file, [own.file for own in reading.models]):
            raise fault
        skipped[file.path] = str(fault).replace(file.path, "it")

    shapes = [Shape(p.file.path, p.group.width, p.group.headers) for p in proposals]
    plan = with_classes(given.plan, reading.predicted, reading.truth, shapes, given.positive)
    classes = ClassIndex.of(plan)
    sources = {proposal: source_of(proposal, classes, scale_of(proposal, classes)) for proposal in proposals}
    models = by_name(without_doubles(sources, plan, skipped))
    limits.at_most(len(models), limits.MODELS, "models", anchor.lead.path)

    used = [proposal.file for own in models.values() for proposal in own]
    holder = anchor.holder
    if holder and not survey.labels and any(file.path == holder.path and file.roles.labels for file in used):
        holder = None
    holder = holder and _less_a_header(holder, anchor.lead)
    folds = fold_file(survey, anchor, [file for file in used if layout_of(file) == layout_of(anchor.lead)])
    if folds is not None and not folds.roles.fold:
        raise AdvisedError(
            f"Which column of {folds.path} is the fold? It has {listing(folds.columns)}.",
            fold_col="Name it with --fold-col.",
        )
    whole = {file.n_rows for file in (holder, folds) if file}
    plan = replace(
        plan,
        models={
            name: Model(
                tuple(sources[p] for p in own),
                _stated_combine(given.plan, name) or how_to_combine(own, whole),
            )
            for name, own in models.items()
        },
        labels=holder.path if holder else None,
        folds=folds.path if folds else None,
        files=_file_plans(used, holder, folds),
        repeats=plan.repeats
        or (
            "average"
            if not anchor.keyed.roles.ids or are_copies(anchor.keyed, anchor.keyed.roles.ids)
            else "group"
        ),
    )
    plan = plan if plan.rows_of else _with_leader(plan, models, holder, anchor, files)
    return replace(plan, skipped=_skipped(plan, skipped, survey, folder))


def _stated_combine(plan: Plan, name: str) -> Combine | None:
    return plan.models[name].combine if name in plan.models else None


def _proposals(reading: _Reading) -> list[Proposal]:
    found = list(reading.models)
    if any(file.stated for file in found):
        return [
            Proposal(file.model, part, group, file.stated.part if file.stated else None)
            for file in found
            for part, groups in reading.models[file].values()
            for group in groups
        ]
    # Now that the stray files are gone, fewer folders may tell the models apart.
    renamed = [
        replace(file, model=name, fold=fold_of(file.file))
        for file, name in zip(found, model_names([f.file for f in found]), strict=True)
    ]
    holder = reading.anchor.holder
    renamed = with_numbered_folds(renamed, [holder.n_rows] if holder else [])
    is_only_file = len({file.model for file in renamed}) == 1
    by_file = [
        proposals_of(
            {
                value: (replace(part, model=new.model, fold=new.fold), groups)
                for value, (part, groups) in reading.models[old].items()
            },
            is_only_file,
        )
        for old, new in zip(found, renamed, strict=True)
    ]
    return named(by_file)


def _less_a_header(holder: FileSample, lead: FileSample) -> FileSample:
    """pandas heads a nameless column `0`, which above whole numbers looks like one of them."""
    csv = holder.table.csv
    if csv is None or csv.header or len(holder.columns) > 1 or holder.n_rows != lead.n_rows + 1:
        return holder
    if holder.values_in(holder.roles.labels[0])[0] != "0":
        return holder
    return replace(
        holder, table=holder.files.table(holder.path, replace(csv, skip=csv.skip + 1)), n_rows=lead.n_rows
    )


def _file_plans(
    used: Sequence[FileSample], holder: FileSample | None, folds: FileSample | None
) -> dict[str, FilePlan]:
    def of(file: FileSample) -> FilePlan:
        return FilePlan(file.table.csv, file.roles.ids, file.roles.labels, file.roles.fold)

    plans = {own.path: of(own) for file in used for own in (*file.beside.values(), file)}
    if folds is not None:
        plans[folds.path] = of(folds)
    if holder is not None:
        fold = holder.roles.fold if folds is None else folds.roles.fold * (folds.path == holder.path)
        plans[holder.path] = replace(of(holder), fold_col=fold)
    return plans


def _with_leader(
    plan: Plan,
    models: Mapping[str, Sequence[Proposal]],
    holder: FileSample | None,
    anchor: Anchor,
    files: OpenFiles,
) -> Plan:
    """The pool's rows are those of the label file, if its ids can place every model's."""
    files_of = [[proposal.file for proposal in own] for own in models.values()]
    unkeyed = [own for own in files_of if not has_ids(own[0])]
    if len(unkeyed) == len(files_of):
        return plan
    if holder and has_ids(holder) and all(holder.n_rows in _row_counts(own) for own in unkeyed):
        return plan
    led_by = leaders(models)
    if holder is None or has_ids(holder):
        return replace(plan, rows_of=led_by[0])
    return in_order_of_labels(plan, led_by, is_index(anchor.keyed), files)


def _row_counts(files: Sequence[FileSample]) -> tuple[int, int]:
    """Of a model whose files each list every row, and of one whose files are put end to end."""
    return files[0].n_rows, sum(file.n_rows for file in files)


def _skipped(plan: Plan, skipped: Mapping[str, str], survey: Survey, folder: Folder) -> dict[str, str]:
    reasons = {file.path: "not out-of-fold, by name" for file in survey.others}
    reasons |= {
        file.path: f"{kind} that are not needed" for kind, own in survey.companions.items() for file in own
    }
    reasons |= {file.path: why for file, why in folder.skipped.items()}
    used = set(plan.paths)
    return {path: why for path, why in sorted({**reasons, **skipped}.items()) if path not in used}


def _require_named_columns(survey: Survey, given: Given) -> None:
    plan, shared = given.plan, [*filter(None, (survey.labels, survey.folds))]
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
            if files and not any(find_columns(file.columns, [name]) for file in files):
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
    return AdvisedError(
        f"Found no predictions in {', '.join(sources[:5])}. They may be {FORMATS}."
        + "".join(f"\n  {reason}" for reason in reasons[:8])
        + "\n",
        pred_col="If their column was not recognised, name it with --pred-col.",
    )
