"""Which column is the label.

A feature may follow the predictions more closely than the label does, so the best column proves nothing:
it must have a label's name, or be the only one that the models could be predicting.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from corestack_cli.core.arrays import Array, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing
from corestack_cli.inputs import names
from corestack_cli.inputs.class_names import class_names, positions_in
from corestack_cli.inputs.columns import find_columns
from corestack_cli.inputs.guess.evidence import Fit, are_the_same, fit_of, is_decision_of
from corestack_cli.inputs.guess.grouping import Group
from corestack_cli.inputs.guess.predictions import likely_predictions
from corestack_cli.inputs.guess.row_keys import has_ids, rows_in
from corestack_cli.inputs.guess.sample import ColumnSample, FileSample
from corestack_cli.inputs.naming import words_of
from corestack_cli.inputs.plan import Names
from corestack_cli.inputs.refusal import AdvisedError

_MOST_WITNESSES = 12
_LEAST_SLOPE = 0.7
_PAIRED = names.SURE_LABEL + 1


@dataclass(frozen=True, eq=False)
class Witness:
    """A file of predictions by which the label is judged."""

    file: FileSample

    @cached_property
    def groups(self) -> list[Group]:
        return likely_predictions(self.file)

    @cached_property
    def predicted_columns(self) -> set[str]:
        return {name for group in self.groups for name in group.columns}


@dataclass(frozen=True, eq=False)
class Label:
    columns: Names
    holder: FileSample | None
    """`None` if the files of predictions hold it themselves."""
    rank: int
    values: Sequence[Array | None]
    """At the sampled rows of each witness, where they can be had."""
    witnesses: Sequence[Witness]

    @cached_property
    def fits(self) -> list[Fit | None]:
        return [
            fit_of(values, group.values, group.headers)
            for witness, values in zip(self.witnesses, self.values, strict=True)
            if values is not None
            for group in self.groups_in(witness)[:_MOST_WITNESSES]
        ]

    def groups_in(self, witness: Witness) -> list[Group]:
        return [
            g for g in witness.groups if self.holder is not None or not set(g.columns) & set(self.columns)
        ]

    @property
    def is_predicted(self) -> bool:
        return _for_most([fit.predicts for fit in self.fits if fit])

    @property
    def is_related(self) -> bool:
        return _for_most([fit.is_related for fit in self.fits if fit])

    @property
    def is_overstated(self) -> bool:
        return all(fit.slope < _LEAST_SLOPE for fit in self.fits if fit)

    def is_same_as(self, other: "Label") -> bool:
        pairs = [
            (a, b) for a, b in zip(self.values, other.values, strict=True) if a is not None and b is not None
        ]
        return bool(pairs) and are_the_same(*pairs[0])


def choose_label(
    witnesses: Sequence[Witness],
    holders: Sequence[FileSample],
    stated: Names,
    named_elsewhere: Collection[str],
    is_given: bool,
) -> Label | None:
    """`holders` are other files that may have it. `is_given` says that the user named the only one."""
    candidates = [
        label for holder in holders for label in _in_holder(holder, witnesses, stated, named_elsewhere)
    ]
    if any(label.values[0] is not None for label in candidates):
        candidates = [label for label in candidates if label.values[0] is not None]
    if not is_given:
        candidates += _in_witnesses(witnesses, stated, named_elsewhere)
    others = [label for label in candidates if not _is_a_decision(label)]
    if any(label.rank or label.is_predicted for label in others):
        candidates = others

    best = _distinct(_best(candidates, is_given), witnesses[0])
    if len(best) > 1 and any(label.holder is None for label in best):
        best = [label for label in best if label.holder is None]
    if len(best) > 1 or (is_given and not best):
        raise _undecided(best, holders, witnesses[0].file)
    # A file of labels may say more of the same rows, such as their order and their groups.
    same = (label for label in candidates if best and label.holder and label.is_same_as(best[0]))
    return best[0] if best and best[0].holder else next(same, next(iter(best), None))


def own_labels(file: FileSample, label: Label, holder: FileSample | None) -> Names:
    """The columns of a file of predictions that hold the label too."""
    free = {column.name: column for column in file.free}
    found = find_columns(free, label.columns) if holder is None or holder.named == file.named else ()
    if len(found) != len(label.columns) or (holder is not None and not file.named):
        sure = sorted((n for n in free if names.label_rank(n) > names.MAYBE_LABEL), key=names.label_rank)
        found = tuple(sure[-1:]) if len(label.columns) == 1 else ()
    rest = likely_predictions(file.with_roles(labels=found))
    if not found or not rest:
        return ()
    if holder is None or names.label_rank(found[0]) > names.LABEL:
        return found
    # A submission names its prediction as the label is named.
    own, truth = file.matrix(found), labels_at(holder, label.columns, file)
    if truth is not None and are_the_same(own, truth):
        return found
    is_decision = any(is_decision_of(own[:, :1], group.values) for group in rest if not group.is_hard)
    is_beside_a_model = any(group.is_marked for group in rest)
    return found if is_beside_a_model and not is_decision and free[found[0]].discrete else ()


def labels_at(holder: FileSample, columns: Names, file: FileSample) -> Array | None:
    """At the sampled rows of `file`."""
    return _taken(holder, columns, rows_in(holder, file))


def _taken(holder: FileSample, columns: Names, rows: Ints | None) -> Array | None:
    if rows is None:
        return None
    values = holder.matrix(columns, np.maximum(rows, 0))
    values[rows < 0] = np.nan if values.dtype.kind == "f" else ""
    return values


def _best(candidates: Sequence[Label], is_given: bool) -> list[Label]:
    """A label's name holds even if no model predicts the column: the checks then say what is wrong."""
    named = [label for label in candidates if label.rank >= names.NAMED_ELSEWHERE]
    if len(named) == 1:
        return named
    if named:
        top = _top([label for label in named if label.is_related or label.rank >= names.SURE_LABEL] or named)
        return [label for label in top if label.is_predicted] or top
    related = [label for label in candidates if label.is_related]
    related = [one for one in related if one.rank or not names.may_be_prediction(one.columns[0])] or related
    if hinted := [label for label in related if label.rank]:
        predicted = [label for label in related if label.is_predicted]
        is_outdone = predicted and not any(fit and fit.skill > 0 for label in hinted for fit in label.fits)
        return [*hinted, *predicted] if is_outdone else _top([h for h in hinted if h in predicted] or hinted)
    if related:
        predicted = [label for label in related if label.is_predicted]
        # The predictions overstate their hold on a mere feature, and not on their label.
        return [label for label in predicted if not label.is_overstated] or predicted or related
    unjudged = [label for label in candidates if not any(label.fits) and label.values[0] is None]
    hinted = _top([label for label in candidates if label.rank])
    return hinted or (list(candidates) if is_given else unjudged if len(unjudged) == 1 else [])


def _top(labels: Sequence[Label]) -> list[Label]:
    return [label for label in labels if label.rank == max(other.rank for other in labels)]


def _distinct(labels: Sequence[Label], witness: Witness) -> list[Label]:
    """One of each set that say the same: that whose values are the names of the predictions' columns."""
    headers = next((group.headers for group in witness.groups if group.headers), ())

    def preference(label: Label) -> tuple[bool, bool, bool, Names]:
        values = label.values[0]
        texts = [] if values is None or values.dtype.kind == "f" else np.unique(values).tolist()
        is_spelt = bool(texts) and min(positions_in(texts, headers)) >= 0
        return not is_spelt, bool(texts), label.holder is None, label.columns

    kept: list[Label] = []
    for label in sorted(labels, key=preference):
        kept += [] if any(label.is_same_as(other) for other in kept) else [label]
    return kept


def _in_holder(
    holder: FileSample, witnesses: Sequence[Witness], stated: Names, named_elsewhere: Collection[str]
) -> Iterator[Label]:
    rows = [rows_in(holder, witness.file) for witness in witnesses]
    options = _options(holder, witnesses[0], stated, named_elsewhere)
    if len(holder.free) == 1:
        own = options[0][1] if options else 0
        options = [((holder.free[0].name,), max(own, names.label_rank(holder.stem) and names.LABEL))]
    for columns, rank in options if rows[0] is not None or not holder.is_stray else ():
        label = Label(columns, holder, rank, [_taken(holder, columns, own) for own in rows], witnesses)
        if not holder.is_stray or label.is_predicted or (rank and label.is_related) or stated:
            yield label


def _in_witnesses(
    witnesses: Sequence[Witness], stated: Names, named_elsewhere: Collection[str]
) -> Iterator[Label]:
    first = witnesses[0]
    for columns, rank in _options(first.file, first, stated, named_elsewhere):
        has_it = [set(columns) <= witness.file.columns.keys() for witness in witnesses]
        values = [
            witness.file.matrix(columns) if has else None
            for witness, has in zip(witnesses, has_it, strict=True)
        ]
        label = Label(columns, None, rank, values, witnesses)
        if not label.groups_in(first) or (
            not rank and _may_be_a_model(first.file.columns[columns[0]], witnesses)
        ):
            continue
        # What differs from one model's file to the next is no fact about the rows.
        if (
            rank > names.LABEL
            or _is_shared(columns, witnesses) is not False
            or _is_discrete_beside_models(label)
        ):
            yield label


def _options(
    file: FileSample, witness: Witness, stated: Names, named_elsewhere: Collection[str]
) -> list[tuple[Names, int]]:
    """The columns that could be the label, with the rank of their names."""
    free = {column.name: column for column in file.free}
    if stated:
        found = find_columns(free, stated)
        return [(found, _PAIRED)] if found else []
    predicted_words = [set(words_of(name)) for name in witness.predicted_columns]

    def rank(name: str) -> int:
        is_echoed = any(set(words_of(name)) <= words for words in predicted_words) and file.named
        is_elsewhere = name.casefold() in named_elsewhere or (is_echoed and name not in own_predictions)
        return max(names.label_rank(name), names.NAMED_ELSEWHERE * is_elsewhere)

    own_predictions = witness.predicted_columns if file is witness.file else set()
    in_groups = {
        name
        for group in witness.groups
        if len(group.columns) > 1 and group.is_evident
        for name in group.columns
    }
    usable = [
        column
        for name, column in free.items()
        if not (names.is_surely_prediction(name) or (file is witness.file and name in in_groups))
        and (
            rank(name)
            or not (
                names.is_id(name)
                or names.is_row_number(name)
                or (names.is_weight(name) and column.distinct < 3)
            )
        )
        and (column.width == 1 or column.discrete or rank(name))
        and (rank(name) >= names.LABEL or not file.is_constant(name))
    ]
    several = _column_for_each_class(usable, witness, is_own=file is witness.file)
    return [*several, *(((column.name,), rank(column.name)) for column in usable)]


def _column_for_each_class(
    columns: Sequence[ColumnSample], witness: Witness, is_own: bool
) -> list[tuple[Names, int]]:
    """Labels in columns that pair with the predictions', as `cat` or `true_cat` with `pred_cat`."""
    flags = [column.name for column in columns if column.flags and column.width == 1]
    numeric = [column.name for column in columns if column.numeric and column.width == 1]
    others = [c.name for c in witness.file.free if not c.discrete]
    for option in ([name for name in flags if names.label_rank(name)], flags, *([] if is_own else [numeric])):
        called = class_names(option, ()) if len(option) > 1 else ()
        is_paired = [
            any(
                own.casefold() in (name.casefold(), *_ends(name))
                for name in others
                if name != column or not is_own
            )
            for column, own in zip(option, called, strict=False)
        ]
        paired = tuple(name for name, has_pair in zip(option, is_paired, strict=False) if has_pair)
        if len(paired) > 1 and len(others) % len(paired) == 0:
            return [(paired, _PAIRED)]
    widths = {group.width for group in witness.groups}
    return [(tuple(flags), names.MAYBE_LABEL)] if len(flags) > 1 and len(flags) in widths else []


def _ends(name: str) -> Iterator[str]:
    """What comes before and after each separator."""
    for at, letter in enumerate(name.casefold()):
        if letter in "_.- ":
            yield from (name.casefold()[:at], name.casefold()[at + 1 :])


def _may_be_a_model(column: ColumnSample, witnesses: Sequence[Witness]) -> bool:
    """Among nameless models, the label is known by its few decimals, or by being in every file."""
    file, predicted = witnesses[0].file, witnesses[0].predicted_columns
    if names.is_learner(column.name):
        return True
    if column.name not in predicted:
        return False
    others = (file.columns[name] for name in predicted - {column.name})
    is_measured = column.is_rounded and not column.discrete and not all(other.is_rounded for other in others)
    return not (is_measured or _is_shared((column.name,), witnesses))


def _is_shared(columns: Names, witnesses: Sequence[Witness]) -> bool | None:
    """Whether the models' files agree on these columns. `None` where they cannot be compared."""
    first = witnesses[0].file
    for other in (witness.file for witness in witnesses[1:] if set(columns) <= witness.file.columns.keys()):
        if other.fold == first.fold and (theirs := labels_at(other, columns, first)) is not None:
            is_same = are_the_same(first.matrix(columns), theirs)
            return is_same if is_same or has_ids(first) else None
    return None


def _is_discrete_beside_models(label: Label) -> bool:
    """Then files that disagree on it are at odds, which the loader says."""
    file = label.witnesses[0].file
    is_beside = any(group.is_marked for group in label.groups_in(label.witnesses[0]))
    return (
        label.rank == names.LABEL
        and is_beside
        and file.columns[label.columns[0]].discrete
        and not _is_a_decision(label)
    )


def _is_a_decision(label: Label) -> bool:
    """As a model's own hard labels are, even under the name `label`."""
    if label.holder is not None or label.rank > names.LABEL or len(label.columns) > 1:
        return False
    return not _is_shared(label.columns, label.witnesses) and all(
        any(is_decision_of(values, group.values) for group in label.groups_in(witness) if not group.is_hard)
        for witness, values in zip(label.witnesses, label.values, strict=True)
        if values is not None
    )


def _for_most(verdicts: Sequence[bool]) -> bool:
    return bool(verdicts) and 2 * sum(verdicts) >= len(verdicts)


def _undecided(labels: Sequence[Label], holders: Sequence[FileSample], witness: FileSample) -> InputError:
    files = list(dict.fromkeys(label.holder or witness for label in labels)) or holders[:1]
    if len(files) > 1:
        return AdvisedError(
            f"The labels could be in {listing(file.path for file in files)}.", labels="Choose with --labels."
        )
    columns = [",".join(label.columns) for label in labels] or list(files[0].columns)
    place = {name: at for at, name in enumerate(files[0].columns)}
    return AdvisedError(
        f"Which column of {files[0].path} is the label? It could be "
        f"{listing(sorted(columns, key=lambda name: place.get(name, 0)), 12)}.",
        label_col="Name it with --label-col.",
    )
