"""The ids and labels of some rows, as one file of predictions shows them. Others are held against it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.wording import listing
from corestack_cli.inputs import names
from corestack_cli.inputs.guess.evidence import are_the_same
from corestack_cli.inputs.guess.folder import says_predictions
from corestack_cli.inputs.guess.label import choose_label, own_labels
from corestack_cli.inputs.guess.label_candidates import Label, LabelSearch, ModelFile
from corestack_cli.inputs.guess.opening import as_companion
from corestack_cli.inputs.guess.predictions import is_marked, likely_predictions
from corestack_cli.inputs.guess.row_keys import (
    has_ids,
    id_columns,
    is_index,
    key_like,
    labels_at,
    own_key,
    row_numbers_for,
    share_of_rows,
)
from corestack_cli.inputs.guess.rows import Given, first_model, folded_rows, with_model_columns
from corestack_cli.inputs.guess.sample import FileSample
from corestack_cli.inputs.guess.survey import Survey, label_names_elsewhere, layout_of
from corestack_cli.inputs.refusal import AdvisedError

_MOST_COMPARED = 4
_MOST_HOLDERS = 30


@dataclass(frozen=True)
class Anchor:
    lead: FileSample
    """Of one model's rows, with its ids and labels."""
    keyed: FileSample
    """`lead`, or where that has no ids a file of the same rows that has."""
    label: Label | None
    holder: FileSample | None
    """The file of labels for all the models."""
    given: Given

    @property
    def label_rows(self) -> list[int]:
        return [self.holder.n_rows] if self.holder else []

    def prepared(self, file: FileSample) -> FileSample:
        """With its labels, the columns that tell its models apart, and its ids."""
        stated = self.given.of(file.path)
        if stated.id_col is None:
            ids = key_like(file, self.keyed)
            file = file.with_roles(ids=ids if len(ids) == len(id_columns(self.keyed)) else ())
        if stated.label_col is not None or self.label is None:
            return file.with_roles(labels=stated.label_col or ())
        file = file.with_roles(labels=own_labels(first_model(file), self.label, self.holder))
        is_unjoined = stated.id_col is None and has_ids(file) and not share_of_rows(file, self.keyed)
        if is_unjoined and file.roles.labels and self.has_rows_of(file, file.matrix(file.roles.labels)):
            file = file.with_roles(ids=(), apart=(*file.roles.apart, *file.roles.ids))
        if file.has_stated_columns:
            return file
        # Rows in no fold that the label file lacks are the test rows.
        may_lack = self.holder and has_ids(self.holder) and has_ids(file) and (folded := folded_rows(file))
        if may_lack and self.holder and share_of_rows(file, self.holder) < 1:
            file = file.only_where(folded)
        return with_model_columns(file)

    def has_rows_of(self, file: FileSample, labels: Array | None) -> bool:
        """Whether the file's sampled `labels` show it to have the same rows in the same order.

        Classes cannot: stratified splits with one seed give other rows the same sequence of them.
        """
        is_comparable = file.n_rows == self.keyed.n_rows and np.array_equal(file.rows, self.keyed.rows)
        own = self.truth_of(self.keyed) if is_comparable else None
        if own is None or labels is None:
            return False
        return are_the_same(own, labels) and 2 * len(np.unique(own)) > len(own)

    def truth_of(self, file: FileSample) -> Array | None:
        """The labels of a prepared file's sampled rows."""
        own = file.label_file
        if own.roles.labels:
            return own.matrix(own.roles.labels, file.rows)
        holder = self.holder or self.lead
        is_order_known = has_ids(holder) or not has_ids(file)
        return (
            labels_at(holder, holder.roles.labels, file) if holder.roles.labels and is_order_known else None
        )

    def fold_file(self, survey: Survey, used: Sequence[FileSample]) -> FileSample | None:
        """The file of folds for all the models, if it is not the label file."""
        folds = [file for file in used if file.model == used[0].model]
        found = [survey.folds] if survey.folds else survey.companions.get("folds", ())
        usable = [
            _with_shared_ids(own, self.keyed, folds, self.given)
            for f in found
            if (own := as_companion(f, "folds"))
        ]
        if survey.folds and not usable:
            raise AdvisedError(
                f"Which column of {survey.folds.path} is the fold? It has {listing(survey.folds.columns)}.",
                fold_col="Name it with --fold-col.",
            )
        counts = {self.lead.n_rows, sum(file.n_rows for file in folds), *self.label_rows}
        usable = [f for f in usable if survey.folds or f.n_rows in counts or share_of_rows(self.lead, f) == 1]
        return usable[0] if len(usable) == 1 and (survey.folds or "folds" not in self.lead.beside) else None


def anchor_on(lead: FileSample, survey: Survey) -> Anchor:
    given, rest = survey.given, [file for file in survey.candidates if file is not lead]
    alike = [file for file in rest if layout_of(file) == layout_of(lead)]
    unlike = [file for file in rest if layout_of(file) != layout_of(lead)]
    of_its_rows = [file for file in unlike if file.n_rows == lead.n_rows or file.fold is not None]
    siblings = [*alike, *(file for file in of_its_rows if _is_sibling(file, lead))]
    firsts = [first_model(file) for file in (lead, *siblings)[:_MOST_COMPARED]]
    holders = _holders(survey, unlike)

    def anchor_by(firsts: Sequence[FileSample], label: Label | None) -> Anchor:
        keyed = _first_with_ids(firsts, [*alike, *holders], given)
        folds = [file for file in (lead, *alike) if file.model == lead.model]
        joined = [_with_shared_ids(holder, keyed, folds, given) for holder in holders]
        if label is None:
            models = [ModelFile(file.with_roles(ids=key_like(file, keyed), labels=())) for file in firsts]
            label = _label(models, joined, survey)
        path = label.holder.path if label and label.holder else None
        holder = next(
            (file.with_roles(labels=label.columns) for file in joined if label and file.path == path), None
        )
        anchor = Anchor(lead, keyed, label, holder, given)
        return replace(anchor, lead=first_model(anchor.prepared(lead)))

    # The ids are needed to find the label, which in turn shows what the ids are not.
    draft = anchor_by([_with_named_label(file) for file in firsts], None)
    first = draft.lead.with_roles(ids=firsts[0].roles.ids)
    is_settled = (first.roles.labels, first.n_rows) == (draft.keyed.roles.labels, draft.keyed.n_rows)
    return draft if is_settled or draft.label is None else anchor_by([first, *firsts[1:]], draft.label)


def _is_sibling(file: FileSample, lead: FileSample) -> bool:
    """Whether it plainly holds a model too, or differs from `lead` only in what it calls one column."""
    differing = file.columns.keys() ^ lead.columns.keys()
    is_renamed = file.named and len(differing) == 2 and len(file.columns) == len(lead.columns)
    return is_renamed or says_predictions(file.file) or is_marked(first_model(file))


def _label(models: Sequence[ModelFile], holders: Sequence[FileSample], survey: Survey) -> Label | None:
    lead, plan = models[0].file, survey.given.plan
    if beside := lead.beside.get("labels"):
        return Label(beside.roles.labels, None, names.LABEL)
    stated = survey.given.of((survey.labels or lead).path).label_col or plan.label_col
    if stated == ():
        return None
    has_a_name = any(names.label_rank(c.name) >= names.LABEL for file in (*holders, lead) for c in file.free)
    clues = set() if stated or has_a_name else label_names_elsewhere(survey, lead, holders)
    return choose_label(LabelSearch(models, stated or (), clues), holders, is_given=survey.labels is not None)


def _holders(survey: Survey, others: Sequence[FileSample]) -> list[FileSample]:
    """The files that may hold the label. What looks like a model's predictions in one is not it."""
    if survey.labels is not None:
        return [survey.labels]
    holders = list(survey.companions.get("labels", ()))
    for file in filter(None, (survey.folds, *survey.companions.get("folds", ()))):
        if folds := as_companion(file, "folds"):
            holders.append(replace(folds, is_stray=not _named_label(folds)))
    for file in others:
        if not (file.where or file.roles.models or file.stated or file.fold is not None):
            groups = [
                g for g in likely_predictions(file) if g.is_marked or not (g.is_hard or len(file.free) > 2)
            ]
            file = file.with_roles(predictions=tuple(name for group in groups for name in group.columns))
            if file.free:
                holders.append(replace(file, is_stray=True))
    return holders[:_MOST_HOLDERS]


def _named_label(file: FileSample) -> str | None:
    best = max((column.name for column in file.free), key=names.label_rank, default="")
    return best if names.label_rank(best) > names.MAYBE_LABEL else None


def _with_named_label(file: FileSample) -> FileSample:
    """For now, so that an id whose rows differ in their labels is known to name no row."""
    label = _named_label(file)
    return file.with_roles(labels=(label,)) if label and len(file.free) > 2 else file


def _first_with_ids(files: Sequence[FileSample], others: Sequence[FileSample], given: Given) -> FileSample:
    if not given.joins_by_position(files[0].path):
        for file in files:
            if "ids" in file.beside:
                return file
            file = file.with_roles(ids=own_key(file, [other for other in others if other.path != file.path]))
            if file.roles.ids and not _restart_in_each_fold(file, files):
                return file
    return files[0].with_roles(ids=())


def _restart_in_each_fold(file: FileSample, others: Sequence[FileSample]) -> bool:
    """As ids do that another fold's file gives to rows with other labels."""
    labels, ids = file.roles.labels, file.roles.ids
    for other in others:
        if labels and other.fold != file.fold and {*labels, *ids} <= other.columns.keys():
            theirs = labels_at(other.with_roles(ids=ids), labels, file)
            return theirs is not None and not are_the_same(file.matrix(labels), theirs)
    return False


def _with_shared_ids(
    holder: FileSample, keyed: FileSample, folds: Sequence[FileSample], given: Given
) -> FileSample:
    """A file of labels or folds, with the ids that the predictions have. `folds` are one model's files."""
    if given.of(holder.path).id_col is not None or given.joins_by_position(holder.path):
        return holder
    if not has_ids(keyed):
        # Its own ids then name the rows.
        key = () if holder.is_stray or len(holder.columns) == 1 else own_key(holder, [])
        is_plain = len(key) == 1 and names.is_id(key[0]) and len(holder.values_in(key[0])) == holder.n_rows
        return holder.with_roles(ids=key) if is_plain else holder
    holder = holder.with_roles(ids=key_like(holder, keyed))
    if holder.roles.ids or holder.is_stray or not is_index(keyed):
        return holder
    indexed = [file.with_roles(ids=key_like(file, keyed)) for file in folds]
    return holder.with_roles(ids=row_numbers_for(holder, [*filter(has_ids, indexed)] or [keyed]))
