"""Which files hold models of the same rows. A folder may have several such sets, and much else."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.inputs import names
from corestack_cli.inputs.guess.anchor import Anchor, anchor_on
from corestack_cli.inputs.guess.evidence import are_the_same
from corestack_cli.inputs.guess.folder import says_predictions
from corestack_cli.inputs.guess.grouping import Predicted
from corestack_cli.inputs.guess.models import Parts, stated_part, with_numbered_folds
from corestack_cli.inputs.guess.predictions import is_marked, likely_predictions, models_in
from corestack_cli.inputs.guess.restatements import is_bound, not_of_other_targets
from corestack_cli.inputs.guess.row_keys import has_ids, share_of_rows
from corestack_cli.inputs.guess.rows import by_model, first_model, one_repeat
from corestack_cli.inputs.guess.sample import FileSample
from corestack_cli.inputs.guess.survey import NAMED_OOF, Survey, layout_of, side_rank
from corestack_cli.inputs.guess.target import guess_target
from corestack_cli.inputs.naming import role_of
from corestack_cli.inputs.raw_labels import RawLabels, read_labels

_FEWEST_ROWS = 30
"""Of a model's file that is unlike the others. A shorter one is a summary."""
_NEARLY_AS_MANY = 0.8


@dataclass(frozen=True, eq=False)
class RowSet:
    anchor: Anchor
    predicted: Predicted = Predicted()  # noqa: RUF009 (frozen)
    truth: RawLabels | None = None
    models: Mapping[FileSample, Parts] = field(default_factory=dict)
    skipped: Mapping[str, str] = field(default_factory=dict)
    misfits: Sequence[FileSample] = ()
    """Files that seem meant for this set, but have another number of rows and no ids."""
    fits_labels: bool = True
    """Whether ids or the number of rows join it to the label file, if there is one."""

    @property
    def lead(self) -> FileSample:
        return self.anchor.lead

    @property
    def n_models(self) -> int:
        """Before any that were saved twice are merged."""
        by_file = {
            file.model: sum(len(groups) for _, groups in own.values()) for file, own in self.models.items()
        }
        return sum(by_file.values())

    @property
    def merit(self) -> tuple[bool, bool, bool, bool, int, int]:
        """Rows that are called out-of-fold win even with no labels, lest test labels be fitted."""
        has_one_class = len(self.predicted.names) == 1
        side, is_labelled = side_rank(self.lead), bool(self.truth and self.fits_labels and not has_one_class)
        is_long, models = self.lead.n_rows >= _FEWEST_ROWS, self.n_models if is_labelled else 0
        return side == NAMED_OOF and is_long, is_labelled, models > 1, is_long, side, models


def best_row_set(survey: Survey, doubts: list[InputError]) -> RowSet | None:
    """`doubts` gets what stopped a file from being read that may well be a stray."""
    found: list[RowSet] = []
    faults: dict[FileSample, InputError] = {}
    for lead in survey.leads:
        is_read = any(file.path == lead.path for row_set in found for file in row_set.models)
        is_hopeful = has_a_sign(lead) or any(_is_part_of(row_set.lead, lead) for row_set in found)
        if is_read or (found and (survey.is_summary(lead) or not is_hopeful)):
            continue
        try:
            row_set = _row_set_of(anchor_on(lead, survey), survey)
        except InputError as error:
            is_named_so = says_predictions(lead.file) or is_marked(first_model(lead))
            if not found and (lead.stated or is_named_so) and not survey.is_summary(lead):
                faults[lead] = error
            doubts.append(error)
            continue
        if any(file.path == lead.path for file in row_set.models):
            found.append(row_set)
    best = max(found, key=lambda row_set: row_set.merit, default=None)
    for lead, fault in faults.items():
        if not (best and _lacks_only_labels(lead, best)):
            raise fault
    if best and (rival := next((other for other in found if _are_rivals(other, best)), None)):
        raise other_rows_error(rival.lead, best.lead)
    return best


def has_a_sign(file: FileSample) -> bool:
    """Whether anything but its values suggests that it holds predictions."""
    has_learners = any(names.is_learner(column.name) for column in file.free)
    return says_predictions(file.file) or is_marked(first_model(file)) or has_learners or not file.named


def other_rows_error(file: FileSample, lead: FileSample) -> InputError:
    return InputError(
        f"{file.path} has {file.n_rows:,} rows, and {lead.path} has {lead.n_rows:,} that no ids join to "
        "them. All the files must be of the same rows of one data set: a glob can choose them."
    )


def _lacks_only_labels(file: FileSample, row_set: RowSet) -> bool:
    """As a forecast of the future does beside its backtest."""
    labels = row_set.lead.roles.labels
    return _is_part_of(file, row_set.lead) and bool(labels) and file.columns.keys().isdisjoint(labels)


def _is_part_of(file: FileSample, other: FileSample) -> bool:
    return file.named and not file.stated and file.columns.keys() < other.columns.keys()


def _are_rivals(other: RowSet, best: RowSet) -> bool:
    """Whether the user may as well have meant the other."""
    is_as_good = other is not best and other.merit[1] and other.merit[:2] == best.merit[:2]
    is_named_alike = side_rank(other.lead) == side_rank(best.lead) and _is_named_alike(other.lead, best.lead)
    is_a_few_rows = other.lead.n_rows < min(_FEWEST_ROWS, best.lead.n_rows / 2)
    return is_as_good and is_named_alike and 2 * other.n_models >= best.n_models and not is_a_few_rows


def _row_set_of(anchor: Anchor, survey: Survey) -> RowSet:
    files = with_numbered_folds([anchor.prepared(file) for file in survey.candidates], anchor.label_rows)
    lead = next(file for file in files if (file.path, file.stated) == (anchor.lead.path, anchor.lead.stated))
    folds = [file for file in files if file is lead or _are_folds(file, lead)]
    if _are_in_sample(folds):
        return RowSet(anchor)

    totals = Counter[tuple[str, object]]()
    for file in files:
        totals[file.model, layout_of(file)] += 0 if file.fold is None else file.n_rows
    whole = {anchor.lead.n_rows, sum(file.n_rows for file in folds)}
    counts = {*whole, *anchor.label_rows}
    members, misfits, skipped = [], [], {}
    for file in files:
        if _is_of_rows(file, lead, anchor, counts, totals[file.model, layout_of(file)]):
            members.append(file)
        elif not _is_meant_for(file, lead, anchor):
            skipped[file.path] = "not of the same rows"
        elif file.fold is not None or (has_ids(file) and has_ids(lead)):
            members.append(file)  # The loader says which rows are at fault.
        else:
            misfits.append(file)

    holder = anchor.holder
    fits_labels = not holder or (has_ids(holder) and has_ids(anchor.keyed)) or holder.n_rows in whole
    truth, plan = _raw_labels(anchor, folds), anchor.given.plan
    sure = [file for file in members if _is_sure(file, lead, is_only_layout=len(survey.leads) == 1)]
    is_alone = len({file.model for file in sure}) == 1
    samples = _samples(sure or [lead])
    predicted = guess_target(truth, samples, is_alone and len(by_model(lead)) == 1, plan.task)
    if plan.classes and not predicted.names:
        predicted = replace(predicted, names=plan.classes)

    models: dict[FileSample, Parts] = {}
    for file in members:
        rows = file if predicted.task == "regression" or has_ids(file) else one_repeat(file)
        if parts := _parts_of(rows, anchor, predicted, is_alone, file in sure):
            models[rows] = parts
        else:
            skipped[file.path] = "no column of predictions"
    return RowSet(
        replace(anchor, lead=first_model(lead)), predicted, truth, models, skipped, misfits, fits_labels
    )


def _are_folds(file: FileSample, other: FileSample) -> bool:
    is_one_model = (file.model, layout_of(file)) == (other.model, layout_of(other))
    return is_one_model and None not in (file.fold, other.fold)


def _are_in_sample(folds: Sequence[FileSample]) -> bool:
    """As the `train` files of a model's folds are, if they share many of their rows though not all."""
    trained = [f for f in folds if f.fold is not None and side_rank(f) < 0 and has_ids(f) and not f.stated]
    return len(trained) > 1 and 0.25 < share_of_rows(*trained[:2]) < 0.97


def _is_of_rows(
    file: FileSample, lead: FileSample, anchor: Anchor, counts: Collection[int], total: int
) -> bool:
    """`counts` are the likely numbers of rows, and `total` is of all the folds of this file's model."""
    if file.stated or (layout_of(file), file.n_rows) == (layout_of(lead), lead.n_rows):
        return True
    first = first_model(file)
    if file.fold is not None or lead.fold is not None or not (has_ids(file) and has_ids(anchor.keyed)):
        return first.n_rows in counts or total in counts
    is_a_few = 2 * first.n_rows < anchor.lead.n_rows or side_rank(file) < side_rank(lead)
    # Ids that merely count would match those of any other rows.
    is_doubtful = is_a_few or (bool(lead.roles.labels) and not file.roles.labels)
    reference = anchor.holder if anchor.holder and has_ids(anchor.holder) else anchor.keyed
    return (first.n_rows in counts or not is_doubtful) and share_of_rows(first, reference) > 0.5


def _is_meant_for(file: FileSample, lead: FileSample, anchor: Anchor) -> bool:
    """Whether a file of other rows is one of the set's models all the same, and so is at fault."""
    first = first_model(file)
    is_alike = layout_of(file) == layout_of(lead)
    if not (is_alike or (first.n_rows >= _FEWEST_ROWS and (is_marked(first) or not file.named))):
        return False
    if side_rank(file) != side_rank(lead) or not _is_named_alike(file, lead):
        return False
    labels = first.label_file
    if not labels.roles.labels:
        # Without the labels that the others have, it is of rows that are yet to be labelled.
        return not lead.roles.labels or not file.named or side_rank(file) == NAMED_OOF
    fewer, more = sorted((first.n_rows, anchor.lead.n_rows))
    return fewer > _NEARLY_AS_MANY * more or file.fold is not None or _is_cut_short(first, anchor)


def _is_cut_short(file: FileSample, anchor: Anchor) -> bool:
    lead = anchor.lead
    if has_ids(file) and has_ids(lead):
        return share_of_rows(file, lead) > 0.5
    is_shorter = bool(file.roles.labels and lead.roles.labels) and file.n_rows < lead.n_rows
    return is_shorter and are_the_same(
        file.matrix(file.roles.labels), lead.matrix(lead.roles.labels, file.rows)
    )


def _is_named_alike(file: FileSample, other: FileSample) -> bool:
    return role_of([file.stem]) == role_of([other.stem])


def _is_sure(file: FileSample, lead: FileSample, is_only_layout: bool) -> bool:
    """Whether it holds a model's predictions, however bad."""
    if file.stated or file.roles.predictions or says_predictions(file.file) or is_marked(first_model(file)):
        return True
    if layout_of(file) == layout_of(lead):
        is_narrow = is_only_layout or len(file.free) == 1 or not file.named
        return is_narrow and (file.named or _is_named_alike(file, lead))
    is_one_score = len(file.free) == 1 and not file.free[0].discrete and file.free[0].width == 1
    return is_one_score and _is_named_alike(file, lead)


def _parts_of(file: FileSample, anchor: Anchor, predicted: Predicted, is_alone: bool, is_sure: bool) -> Parts:
    if anchor.given.pred_col and not (file.roles.predictions or file.stated) and file.named:
        return {}
    # A long table's columns are judged over all its models, and then taken part by part.
    groups = models_in(file, predicted, partial(anchor.truth_of, file), "oof", is_alone, is_sure)
    groups = not_of_other_targets(groups, anchor.holder)
    explained = {name for group in groups for name in group.columns}
    explained |= {column.name for column in file.free if is_bound(column, file)}
    has_features = any(not column.discrete and column.name not in explained for column in file.free)
    if not groups or (has_features and not is_sure and not any(names.is_learner(g.name) for g in groups)):
        return {}
    parts = {}
    for value, part in by_model(file).items():
        own = [group.at(part) for group in groups if group.is_in(part)]
        # One that leaves those columns empty may have saved only its hard labels.
        truth = partial(anchor.truth_of, part)
        parts[value] = part, own or models_in(part, predicted, truth, "oof", is_alone=False, is_sure=True)
    return stated_part(parts, file) if file.stated else parts


def _samples(files: Sequence[FileSample]) -> list[Array]:
    """Of the likely predictions: a matrix for each table, or for each of its arrays."""
    samples = []
    for file in {layout_of(file): file for file in files}.values():
        groups = [group for group in likely_predictions(file) if group.values.dtype.kind == "f"]
        lone = [group.values for group in groups if group.width == 1 and not file.planes]
        wide = [group.values for group in groups if group.width > 1 or file.planes]
        samples += wide or ([np.hstack(lone)] if lone else [])
    return samples


def _raw_labels(anchor: Anchor, folds: Sequence[FileSample]) -> RawLabels | None:
    """Those of the label file, or else of one model's `folds`."""
    read = []
    for file in [anchor.holder] if anchor.holder else [fold.label_file for fold in folds]:
        if file.roles.labels:
            labels = read_labels(file.files, file.table, file.roles.labels, anchor.given.plan.ignore_label)
            labels = replace(labels, columns=labels.columns or file.classes)
            read.append(labels if file.kept is None else labels.take(file.kept))
    if len(read) < 2:
        return next(iter(read), None)
    return replace(read[0], cells=read[0].cells.followed_by([labels.cells for labels in read[1:]]))
