"""Which of a file's groups of columns are models, and which are features or the same model said again."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.scales import detect_scale
from corestack_cli.inputs import names
from corestack_cli.inputs.guess.evidence import (
    Fit,
    are_alike,
    are_the_same,
    chances_of,
    fit_of,
    is_decision_of,
    rank_alike,
)
from corestack_cli.inputs.guess.grouping import Group, Predicted, as_one_group, groups_in
from corestack_cli.inputs.guess.sample import FileSample
from corestack_cli.inputs.naming import Side, role_of, words_of

Truth = Callable[[], Array | None]
"""The labels of a file's sampled rows, if they can be had."""

_CLOSE = 0.6
"""The R² between two models of one target, above which a column with no telling name is a model too."""
_WEAKEST_SHARE = 1 / 3
"""Of the best model's correlation with the label."""
_WORST_SKILL = -0.25


def likely_predictions(file: FileSample) -> list[Group]:
    """Before the label is known: the groups by which to judge what it is."""
    stated = [file.columns[name] for name in file.roles.predictions]
    varied = [c for c in file.free if c.distinct > 1 or names.is_prediction(c.name)]
    groups = groups_in(file, stated or varied or file.free, Predicted())
    groups = [group for group in groups if stated or not _is_bound(group, file)]
    soft = [group for group in groups if not group.is_hard]
    marked = [group for group in groups if group.is_marked]
    unmarked = [g for g in soft if not names.is_measure(g.name) and names.label_rank(g.name) < names.LABEL]
    if stated or any(not group.is_hard for group in marked):
        return groups if stated else [group for group in marked if not group.is_hard]
    if marked:
        return [*marked, *(group for group in unmarked if names.may_be_prediction(group.name))]
    lone = [name for group in unmarked if group.width == 1 for name in group.columns]
    if len(lone) > 2 and not are_alike(file.matrix(lone)):
        unmarked.append(as_one_group(file, lone, Predicted()))
        unmarked[-1] = replace(unmarked[-1], is_evident=False)
    return (
        unmarked
        or soft
        or [group for group in groups if names.label_rank(group.name) < names.LABEL]
        or groups
    )


def is_marked(file: FileSample) -> bool:
    """Whether some of its columns are plainly predictions."""
    return any(group.is_marked for group in likely_predictions(file))


def models_in(
    file: FileSample, predicted: Predicted, truth: Truth, side: Side, is_alone: bool, is_sure: bool
) -> list[Group]:
    """`is_sure` says that the file is known to hold predictions, even if none of them follows the label."""
    if file.roles.predictions:
        return _stated(file, predicted, is_alone)
    columns = [
        c for c in file.free if not (names.is_weight(c.name) and len(file.free) > 1 and c.distinct < 2)
    ]
    columns = columns or [
        c for c in file.columns.values() if c.name not in file.roles.ids + file.roles.labels
    ]
    groups = [g for g in groups_in(file, columns, predicted, is_alone) if not _is_bound(g, file)]
    groups = _of_this_target(_of_side(groups, side), file)

    @cache
    def fit(group: Group) -> Fit | None:
        labels = truth()
        return None if labels is None else fit_of(labels, group.values, group.headers)

    hard = [group for group in groups if group.is_hard]
    soft = [_with_its_label(group, hard, predicted) for group in groups if not group.is_hard]
    soft = _without_restatements(soft, predicted)
    chosen = _soft_models(file, soft, hard, predicted, fit)
    chosen += _hard_models(hard, chosen, fit)
    if not chosen and is_sure:
        chosen = _whatever_is_there(file, soft, hard, predicted)
    order = {group.columns: at for at, group in enumerate(groups)}
    return sorted(chosen, key=lambda group: order.get(group.columns, 0))


def _stated(file: FileSample, predicted: Predicted, is_alone: bool) -> list[Group]:
    columns = file.roles.predictions
    if file.has_stated_columns:
        return [as_one_group(file, columns, predicted)]
    groups = groups_in(file, [file.columns[name] for name in columns], predicted, is_alone)
    is_whole = {name for group in groups for name in group.columns} >= set(columns) or len(groups) > len(
        columns
    )
    return groups if is_whole else [as_one_group(file, columns, predicted)]


def _is_bound(group: Group, file: FileSample) -> bool:
    """Of an interval around a prediction, or its middle."""
    is_middle = group.name.endswith("-median") and group.name.removesuffix("-median") in file.columns
    return group.width == 1 and (is_middle or names.is_bound(group.name))


def _of_side(groups: Sequence[Group], side: Side) -> list[Group]:
    """Less `train_pred` beside `oof_pred`."""
    roles = [role_of([group.name]) for group in groups]
    owners = {
        names.owner_words(group.name) for group, role in zip(groups, roles, strict=True) if role == side
    }
    others = {"oof", "train", "test"} - {side}
    return [
        g
        for g, r in zip(groups, roles, strict=True)
        if r not in others or names.owner_words(g.name) not in owners
    ]


def _of_this_target(groups: Sequence[Group], file: FileSample) -> list[Group]:
    """Beside `true_5c` and `true_3c`, `pred_3c_svm` is no model of the former."""
    own = {word for name in file.roles.labels for word in names.owner_words(name)}
    labels = [column.name for column in file.free if names.label_rank(column.name) >= names.LABEL]
    truth = file.matrix(file.roles.labels) if file.roles.labels else None
    others = [name for name in labels if truth is None or not are_the_same(file.matrix([name]), truth)]
    theirs = [words for name in others if (words := set(names.owner_words(name))) and not words <= own]
    groups = [group for group in groups if group.name not in labels or len(groups) == 1]
    return [g for g in groups if not any(words <= set(words_of(g.name)) for words in theirs)] or groups


def _with_its_label(group: Group, hard: Sequence[Group], predicted: Predicted) -> Group:
    """A score that is never below a half, beside a hard label that is no cut on it, is that label's."""
    scores = group.values[np.isfinite(group.values)]
    if (
        predicted.task != "binary"
        or group.width > 1
        or not len(scores)
        or scores.min() < 0.5
        or scores.max() > 1
    ):
        return group
    for label in hard:
        is_its_own = label.is_marked and names.owner_words(label.name) == names.owner_words(group.name)
        if is_its_own and len(np.unique(label.values)) > 1 and not is_decision_of(label.values, group.values):
            return replace(group, headers=None, confidence_in=label.columns[0], is_evident=True)
    return group


def _without_restatements(groups: Sequence[Group], predicted: Predicted) -> list[Group]:
    """Less the logits, logarithm, rounding or highest probability of a model that is there already."""
    owners = {g: set(names.owner_words(names.without_scale(g.name))) for g in groups}

    def is_plain(group: Group) -> bool:
        if predicted.task == "regression":
            return names.without_scale(group.name) == names.spelt(group.name) and bool(
                (np.nan_to_num(group.values) % 1).any()
            )
        return (
            detect_scale(group.values, group.width > 1 and predicted.task != "multilabel") == "probabilities"
        )

    plain = {group: is_plain(group) for group in groups} if len(groups) > 1 else {}
    kept: list[Group] = []
    for group in sorted(
        groups, key=lambda g: (not plain.get(g), bool(g.confidence_in), -g.width, len(g.name), g.name)
    ):
        rivals = (
            other
            for other in kept
            if owners[other] == owners[group] or (not plain[group] and plain[other] and len(groups) < 100)
        )
        if group.name.startswith("#") or not any(_restates(group, other, predicted) for other in rivals):
            kept.append(group)
    return kept


def _restates(group: Group, other: Group, predicted: Predicted) -> bool:
    own, theirs = group.values, other.values
    if predicted.task != "regression":
        exclusive = predicted.task != "multilabel"
        chances = [chances_of(values, exclusive and values.shape[1] > 1) for values in (own, theirs)]
        own, theirs = (
            given if made is None else made for given, made in zip((own, theirs), chances, strict=True)
        )
    if not predicted.takes_one_column:
        return own.shape == theirs.shape and bool(np.allclose(own, theirs, atol=1e-3, equal_nan=True))
    last, other_last = own[:, -1], theirs[:, -1]
    forms = (
        [other_last]
        if predicted.task == "regression"
        else [other_last, -other_last, np.abs(other_last - 0.5)]
    )
    return any(rank_alike(form, last) for form in forms)


def _soft_models(
    file: FileSample,
    groups: Sequence[Group],
    hard: Sequence[Group],
    predicted: Predicted,
    fit: Callable[[Group], Fit | None],
) -> list[Group]:
    marked = [group for group in groups if group.is_marked]
    rest = [g for g in groups if not g.is_marked and g.width == 1 and np.ptp(np.nan_to_num(g.values)) > 0]
    hinted = [g for g in rest if names.may_be_prediction(g.name) and not names.is_measure(g.name)]
    # Beside a plain `pred`, the file is of one model, and only a learner's name says otherwise.
    is_of_one = bool(marked) and not any(names.owner_words(group.name) for group in marked)
    are_computed = not all(_is_rounded(file, group) for group in marked)
    hinted = [
        g
        for g in hinted
        if names.is_learner(g.name) or not (is_of_one or (are_computed and _is_rounded(file, g)))
    ]
    models = marked + [group for group in hinted if _follows(group, fit(group), predicted, 0)]

    rest = [group for group in rest if group not in models]
    nameless = [group for group in rest if not names.is_measure(group.name)]
    if marked:
        computed = [g for g in nameless if not (is_of_one or (are_computed and _is_rounded(file, g)))]
        close = [group for group in computed if any(_is_close(group, model) for model in models)]
        models += close if len(close) > 1 or len(models) > len(marked) else []
    elif any(group.is_marked for group in hard):
        models += [g for g in nameless if any(is_decision_of(label.values, g.values) for label in hard)]
    else:
        models += _nameless_models(file, nameless, models, predicted, fit)
    measures = [
        g for g in rest if names.is_measure(g.name) and not names.is_prediction(g.name) and not is_of_one
    ]
    return models + [g for g in measures if any(_is_close(g, model) for model in models)]


def _nameless_models(
    file: FileSample,
    groups: Sequence[Group],
    models: Sequence[Group],
    predicted: Predicted,
    fit: Callable[[Group], Fit | None],
) -> list[Group]:
    """Those that follow the label as a model does, and those that are named as one of these is."""
    if predicted.task == "binary":
        chances = [g for g in groups if detect_scale(g.values, False) in ("probabilities", "clipped")]
        groups = chances if chances or models else groups
    fits = (fit(group) for group in (*groups, *models))
    best = max((own.correlation for own in fits if own and own.is_in_units), default=0)
    following = [group for group in groups if _follows(group, fit(group), predicted, _WEAKEST_SHARE * best)]
    if not all(_is_rounded(file, group) for group in (*following, *models)):
        following = [group for group in following if not _is_rounded(file, group)]
    starts = {words_of(group.name)[:1][0] for group in (*following, *models) if words_of(group.name)}
    return [group for group in groups if group in following or starts.intersection(words_of(group.name)[:1])]


def _follows(group: Group, fit: Fit | None, predicted: Predicted, least_correlation: float) -> bool:
    """Without labels to go by, it does if it is on a scale of predictions."""
    if fit is None:
        return predicted.task == "regression" or detect_scale(group.values, False) is not None
    is_skilled = predicted.task != "regression" or not least_correlation or fit.skill > _WORST_SKILL
    is_related = fit.is_related or fit.skill > _WORST_SKILL or names.is_learner(group.name)
    return (
        fit.is_in_units
        and is_skilled
        and is_related
        and (fit.correlation > least_correlation or not least_correlation)
    )


def _is_close(group: Group, model: Group) -> bool:
    fit = fit_of(group.values, model.values[:, -1:]) if model.width < 3 else None
    return fit is not None and fit.skill > _CLOSE


def _is_rounded(file: FileSample, group: Group) -> bool:
    return group.columns[0] in file.columns and file.columns[group.columns[0]].is_rounded


def _hard_models(
    groups: Sequence[Group], soft: Sequence[Group], fit: Callable[[Group], Fit | None]
) -> list[Group]:
    """A hard label beside a model's scores is that model's, and no model itself."""
    if soft and not any(names.owner_words(group.name) for group in soft):
        return []
    owners = {names.owner_words(group.name) for group in soft}
    own = [
        group
        for group in groups
        if not (soft and names.owner_words(group.name) in (*owners, ()))
        and not names.is_measure(group.name)
        and not any(is_decision_of(group.values, model.values) for model in soft)
    ]
    named = [g for g in own if g.is_marked or (names.is_learner(g.name) and (f := fit(g)) and f.is_related)]
    following = [group for group in own if (f := fit(group)) and f.is_related and f.correlation > 0]
    if soft or any(group.is_marked for group in named):
        return _once_each(named)
    best = max((f.correlation for group in following if (f := fit(group))), default=0)
    return [g for g in own if g in named or (g in following and (f := fit(g)) and f.correlation > best / 2)]


def _once_each(groups: Sequence[Group]) -> list[Group]:
    """`pred_idx` and `pred_name` are one model."""
    kept: dict[tuple[str, ...], Group] = {}
    for group in sorted(groups, key=lambda group: group.name):
        kept.setdefault(tuple(w for w in names.owner_words(group.name) if w != "name"), group)
    return list(kept.values())


def _whatever_is_there(
    file: FileSample, soft: Sequence[Group], hard: Sequence[Group], predicted: Predicted
) -> list[Group]:
    """The checks then say what is wrong with them."""
    fractions = [
        c.name for c in file.free if c.width == 1 and not c.discrete and not names.is_measure(c.name)
    ]
    if fractions and not predicted.takes_one_column:
        return [as_one_group(file, fractions, predicted)]
    plain = [group for group in soft if not names.is_measure(group.name)] or list(soft)
    return [g for g in plain if (np.nan_to_num(g.values) % 1).any()] or plain or list(hard)
