"""The pool's rows and labels, as one file of predictions shows them. Other files are held against these."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.inputs import names
from corestack_cli.inputs.columns import NONE
from corestack_cli.inputs.guess.evidence import are_the_same
from corestack_cli.inputs.guess.folder import Folder, as_companion
from corestack_cli.inputs.guess.label import Label, Lead, choose_label, labels_at, own_labels
from corestack_cli.inputs.guess.predictions import likely_predictions
from corestack_cli.inputs.guess.row_keys import has_ids, is_index, key_like, own_key, row_numbers_for, rows_in
from corestack_cli.inputs.guess.rows import Given, first_model, folded_rows, with_model_columns
from corestack_cli.inputs.guess.sample import FileSample
from corestack_cli.inputs.guess.survey import Survey, label_names_elsewhere, layout_of
from corestack_cli.inputs.plan import FilePlan, Names

_MOST_WITNESSES = 4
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

    def prepared(self, file: FileSample) -> FileSample:
        """With its ids, its labels, and the columns that tell its models apart."""
        stated = self.given.plan.files.get(file.path, FilePlan())
        if stated.id_col is None:
            ids = key_like(file, self.keyed)
            file = file.with_roles(ids=ids if len(ids) == len(_source_of_ids(self.keyed).roles.ids) else ())
        if stated.label_col is not None or self.label is None:
            return file.with_roles(labels=stated.label_col or ())
        file = file.with_roles(labels=own_labels(first_model(file), self.label, self.holder))
        if self.holder and has_ids(self.holder) and has_ids(file) and (folded := folded_rows(file)):
            # Rows in no fold that the label file lacks are the test rows.
            rows = rows_in(self.holder, file)
            file = file.only_where(folded) if rows is not None and (rows < 0).any() else file
        return file if file.stated and file.stated.columns else with_model_columns(file)

    def truth_of(self, file: FileSample) -> Array | None:
        """The labels of a prepared file's sampled rows."""
        own = file.beside.get("labels", file)
        if own.roles.labels:
            return own.matrix(own.roles.labels, file.rows)
        if self.holder is not None:
            is_in_order = has_ids(self.holder) or not has_ids(file)
            return labels_at(self.holder, self.holder.roles.labels, file) if is_in_order else None
        return labels_at(self.lead, self.lead.roles.labels, file) if self.lead.roles.labels else None


def anchor_on(lead: FileSample, survey: Survey, folder: Folder, given: Given) -> Anchor:
    alike = [f for f in survey.candidates if f is not lead and layout_of(f) == layout_of(lead)]
    same_rows = [f for f in survey.candidates if f is not lead and f.n_rows == lead.n_rows and f not in alike]
    holders = _holders(survey, [file for file in survey.candidates if file is not lead and file not in alike])
    firsts = [
        _with_named_label(first_model(file))
        for file in (lead, *alike, *filter(partial(_is_sibling, lead), same_rows))[:_MOST_WITNESSES]
    ]

    keyed = _keyed(firsts, [*alike, *holders], given)
    witnesses = [Lead(file.with_roles(ids=key_like(file, keyed), labels=())) for file in firsts]
    holders = [_joined_to(holder, keyed, [lead, *alike], given) for holder in holders]
    if beside := lead.beside.get("labels"):
        label: Label | None = Label(beside.roles.labels, None, names.LABEL, [], [])
    else:
        label = _label(witnesses, holders, survey, folder, given)

    holder = label.holder.with_roles(labels=label.columns) if label and label.holder else None
    anchor = Anchor(witnesses[0].file, keyed, label, holder, given)
    if keyed.path != lead.path:
        return replace(anchor, lead=first_model(anchor.prepared(lead)))
    # The label and the columns that tell models apart are no part of the key.
    first = first_model(
        anchor.prepared(lead) if has_ids(lead) else replace(anchor, keyed=lead).prepared(lead)
    )
    if (first.roles.labels, first.n_rows) != (keyed.roles.labels, keyed.n_rows):
        keyed = _keyed([first, *firsts[1:]], [*alike, *holders], given)
        holder = holder and _joined_to(holder.with_roles(ids=()), keyed, [lead, *alike], given)
    return Anchor(keyed if keyed.path == lead.path else first, keyed, label, holder, given)


def _is_sibling(lead: FileSample, file: FileSample) -> bool:
    """Whether it plainly holds a model too, or differs from `lead` only in what it calls one column."""
    is_renamed = (
        file.named
        and len(file.columns) == len(lead.columns) == len(file.columns.keys() & lead.columns.keys()) + 1
    )
    return is_renamed or any(group.is_marked for group in likely_predictions(first_model(file)))


def _label(
    witnesses: Sequence[Lead], holders: Sequence[FileSample], survey: Survey, folder: Folder, given: Given
) -> Label | None:
    plan, lead, is_given = given.plan, witnesses[0].file, survey.labels is not None
    holder = next(iter(holders if is_given else ()), lead)
    stated: Names = plan.files.get(holder.path, FilePlan()).label_col or plan.label_col or ()
    if plan.label_col == () and not stated:
        return None
    has_a_name = any(names.label_rank(c.name) >= names.LABEL for file in (*holders, lead) for c in file.free)
    clues = set() if stated or has_a_name else label_names_elsewhere(survey, folder, lead, holders)
    return choose_label(witnesses, holders, stated, clues, is_given)


def _holders(survey: Survey, others: Sequence[FileSample]) -> list[FileSample]:
    """The files that may hold the label. What looks like a model's predictions in one is not it."""
    if survey.labels is not None:
        return [survey.labels]
    folds = (
        as_companion(file, "folds")
        for file in filter(None, (survey.folds, *survey.companions.get("folds", ())))
    )
    holders = [
        *survey.companions.get("labels", ()),
        *(replace(file, is_stray=not _with_named_label(file, 0).roles.labels) for file in folds if file),
    ]
    for file in others:
        if not (file.where or file.roles.models or file.stated or file.fold is not None):
            groups = [
                g for g in likely_predictions(file) if g.is_marked or (not g.is_hard and len(file.free) < 3)
            ]
            predictions = tuple(name for group in groups for name in group.columns)
            file = file.with_roles(predictions=predictions)
            holders += [replace(file, is_stray=True)] if file.free else []
    return holders[:_MOST_HOLDERS]


def _with_named_label(file: FileSample, others: int = 2) -> FileSample:
    """For now, so that an id whose rows differ in their labels is known to name no row."""
    best = max((column.name for column in file.free), key=names.label_rank, default="")
    is_label = names.label_rank(best) > names.MAYBE_LABEL and len(file.free) > others
    return file.with_roles(labels=(best,)) if is_label else file


def _keyed(firsts: Sequence[FileSample], others: Sequence[FileSample], given: Given) -> FileSample:
    """The first of the files to have ids, with them."""
    if given.plan.id_col in ((), (NONE,)) or any(
        own.id_col == () for own in [given.plan.files.get(firsts[0].path, FilePlan())]
    ):
        return firsts[0].with_roles(ids=())
    for file in firsts:
        if "ids" in file.beside and not file.roles.ids:
            return file
        file = file.with_roles(ids=own_key(file, [other for other in others if other.path != file.path]))
        if file.roles.ids and not _restart_in_each_fold(file, firsts):
            return file
    return firsts[0].with_roles(ids=())


def _restart_in_each_fold(file: FileSample, others: Sequence[FileSample]) -> bool:
    """As ids do that another fold's file gives to rows with other labels."""
    labels, ids = file.roles.labels, file.roles.ids
    for other in others:
        if labels and other.fold != file.fold and {*labels, *ids} <= other.columns.keys():
            theirs = labels_at(other.with_roles(ids=ids), labels, file)
            return theirs is not None and not are_the_same(file.matrix(labels), theirs)
    return False


def _joined_to(
    holder: FileSample, keyed: FileSample, alike: Sequence[FileSample], given: Given
) -> FileSample:
    """A file of labels or folds, with the ids that the predictions have."""
    if (stated := given.plan.files.get(holder.path, FilePlan()).id_col) is not None:
        return holder.with_roles(ids=stated)
    if not has_ids(keyed):
        has_its_own = holder.named and len(holder.columns) > 1 and given.plan.id_col not in ((), (NONE,))
        key = own_key(holder, []) if has_its_own and not holder.is_stray else ()
        return holder.with_roles(
            ids=key if len(key) == 1 and (holder.roles.ids or _is_plain_key(holder, key)) else ()
        )
    holder = holder.with_roles(ids=key_like(holder, keyed))
    if holder.roles.ids or not is_index(keyed) or holder.is_stray:
        return holder
    folds = [file.with_roles(ids=key_like(file, keyed)) for file in alike if file.model == keyed.model]
    has_all = (
        sum(
            len(np.unique(_source_of_ids(f).coded(_source_of_ids(f).roles.ids[0]).codes))
            for f in folds
            if has_ids(f)
        )
        == holder.n_rows
    )
    return (
        holder
        if has_all
        else holder.with_roles(ids=row_numbers_for(holder, [f for f in folds if has_ids(f)] or [keyed]))
    )


def _is_plain_key(file: FileSample, key: Names) -> bool:
    return names.is_id(key[0]) and len(file.values_in(key[0])) == file.n_rows


def fold_file(survey: Survey, anchor: Anchor, alike: Sequence[FileSample]) -> FileSample | None:
    """The file of folds for all the models, if it is not the label file."""
    found = [survey.folds] if survey.folds else survey.companions.get("folds", ())
    usable = [own for file in found if (own := as_companion(file, "folds"))]
    usable = [_joined_to(file, anchor.keyed, alike, anchor.given) for file in usable]
    if survey.folds is None:
        counts = {
            anchor.lead.n_rows,
            anchor.holder.n_rows if anchor.holder else 0,
            sum(f.n_rows for f in alike if f.model == anchor.lead.model),
        }
        usable = [
            f for f in usable if f.n_rows in counts or (has_ids(f) and rows_in(f, anchor.lead) is not None)
        ]
        return usable[0] if len(usable) == 1 and "folds" not in anchor.lead.beside else None
    return next(iter(usable), survey.folds)


def _source_of_ids(file: FileSample) -> FileSample:
    return file.beside.get("ids", file)
