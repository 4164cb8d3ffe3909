"""Columns that look like one more model, but only say more about one that is there, or another target."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.scales import detect_scale
from corestack_cli.inputs import names
from corestack_cli.inputs.guess.evidence import are_the_same, chances_of, is_decision_of, rank_alike
from corestack_cli.inputs.guess.grouping import Group, Predicted
from corestack_cli.inputs.guess.sample import ColumnSample, FileSample
from corestack_cli.inputs.naming import Side, role_of, words_of

_MOST_COMPARED = 100


def is_bound(column: Group | ColumnSample, file: FileSample) -> bool:
    """Of an interval around a prediction, or its middle."""
    is_middle = column.name.endswith("-median") and column.name.removesuffix("-median") in file.columns
    return column.width == 1 and (is_middle or names.is_bound(column.name))


def of_side(groups: Sequence[Group], side: Side) -> list[Group]:
    """Less `train_pred` beside `oof_pred`."""
    roles = {group: role_of([group.name]) for group in groups}
    owners = {names.owner_words(group.name) for group in groups if roles[group] == side}
    others = {"oof", "train", "test"} - {side}
    return [g for g in groups if roles[g] not in others or names.owner_words(g.name) not in owners]


def of_this_target(groups: Sequence[Group], file: FileSample) -> list[Group]:
    """Beside `true_5c` and `true_3c`, neither the latter nor `pred_3c_svm` is a model of the former."""
    labels = [column.name for column in file.free if names.label_rank(column.name) >= names.LABEL]
    truth = file.matrix(file.roles.labels) if file.roles.labels else None
    others = (name for name in labels if truth is None or not are_the_same(file.matrix([name]), truth))
    own = {word for name in file.roles.labels for word in names.owner_words(name)}
    theirs = [words for name in others if not (words := set(names.owner_words(name))) <= own]
    rest = [group for group in groups if group.name not in labels] or list(groups)
    return [g for g in rest if not any(words <= set(words_of(g.name)) for words in theirs)] or rest


def not_of_other_targets(groups: Sequence[Group], holder: FileSample | None) -> list[Group]:
    """Beside a model that is named for the label, one named for another column of its file predicts that."""

    def named_for(columns: Iterable[str]) -> set[Group]:
        subjects = {names.owner_words(name) for name in columns} - {()}
        return {group for group in groups if names.owner_words(group.name) in subjects}

    if holder is None or not holder.named or not (own := named_for(holder.roles.labels)):
        return list(groups)
    others = named_for(column.name for column in holder.free) - own
    return [group for group in groups if group not in others]


def with_its_label(group: Group, hard: Sequence[Group]) -> Group:
    """A chance that is never below a half, beside a hard label that is no cut on it, is that label's."""
    known = group.values[np.isfinite(group.values).all(axis=1)]
    are_high = ((known >= 0.5) & (known <= 1)).all(axis=0)
    if not len(known) or len(group.columns) != group.width or not are_high.any():
        return group
    at = int(are_high.argmax())
    scores = group.values[:, at : at + 1]
    for label in hard:
        is_its_own = label.is_marked and names.owner_words(label.name) == names.owner_words(group.name)
        if is_its_own and len(np.unique(label.values)) > 1 and not is_decision_of(label.values, scores):
            lone = Group(group.name, (group.columns[at],), scores, is_evident=True)
            return replace(lone, confidence_in=label.columns[0])
    return group


def without_restatements(groups: Sequence[Group], predicted: Predicted) -> list[Group]:
    """Less the logits, logarithm, rounding or highest probability of a model that is there already."""
    if len(groups) < 2:
        return list(groups)
    owners = {group: set(names.owner_words(names.without_scale(group.name))) for group in groups}
    plain = {group for group in groups if _is_on_the_plain_scale(group, predicted)}

    def preference(group: Group) -> tuple[bool, bool, int, int, str]:
        return group not in plain, bool(group.confidence_in), -group.width, len(group.name), group.name

    def may_restate(group: Group, other: Group) -> bool:
        """Two on one scale with names of their own are two models, as a raw and a calibrated one are."""
        is_rescaled = other in plain and group not in plain and len(groups) < _MOST_COMPARED
        is_rescaled &= not (names.is_learner(group.name) and owners[group].isdisjoint(owners[other]))
        return not group.name.startswith("#") and (owners[group] == owners[other] or is_rescaled)

    kept: list[Group] = []
    for group in sorted(groups, key=preference):
        if not any(may_restate(group, other) and _restates(group, other, predicted) for other in kept):
            kept.append(group)
    return kept


def _is_on_the_plain_scale(group: Group, predicted: Predicted) -> bool:
    if predicted.task == "regression":
        return names.without_scale(group.name) == names.spelt(group.name) and group.has_fractions
    return detect_scale(group.values, _is_exclusive(group, predicted)) == "probabilities"


def _restates(group: Group, other: Group, predicted: Predicted) -> bool:
    if predicted.task == "regression":
        return rank_alike(other.values[:, -1], group.values[:, -1])
    own, theirs = _as_chances(group, predicted), _as_chances(other, predicted)
    if not predicted.takes_one_column:
        return own.shape == theirs.shape and bool(np.allclose(own, theirs, atol=1e-3, equal_nan=True))
    positive = theirs[:, -1]
    return any(rank_alike(form, own[:, -1]) for form in (positive, -positive, np.abs(positive - 0.5)))


def _as_chances(group: Group, predicted: Predicted) -> Array:
    chances = chances_of(group.values, _is_exclusive(group, predicted))
    return group.values if chances is None else chances


def _is_exclusive(group: Group, predicted: Predicted) -> bool:
    return group.width > 1 and predicted.task != "multilabel"
