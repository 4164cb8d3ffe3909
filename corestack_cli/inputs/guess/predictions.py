"""Which of a file's groups of columns are models, and which are features."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.scales import detect_scale, is_distribution
from corestack_cli.inputs import names
from corestack_cli.inputs.guess import restatements
from corestack_cli.inputs.guess.evidence import Fit, are_alike, fit_of, is_decision_of
from corestack_cli.inputs.guess.grouping import Group, Predicted, as_one_group, groups_in, in_file_order
from corestack_cli.inputs.guess.sample import FileSample
from corestack_cli.inputs.naming import Side, words_of
from corestack_cli.inputs.plan import Names

Truth = Callable[[], Array | None]
"""The labels of a file's sampled rows, if they can be had."""

_CLOSE = 0.6
"""The R² between two models of one target, above which a column with no telling name is a model too."""
_WEAKEST_SHARE = 1 / 3
"""Of the best model's correlation with the label."""
_WORST_SKILL = -0.25


def likely_predictions(file: FileSample) -> list[Group]:
    """Before the label is known: the groups by which to judge what it is. The best named that there are."""
    if stated := file.roles.predictions:
        return groups_in(file, [file.columns[name] for name in stated], Predicted())
    varied = [column for column in file.free if column.distinct > 1 or names.is_prediction(column.name)]
    groups = [
        g for g in groups_in(file, varied or file.free, Predicted()) if not restatements.is_bound(g, file)
    ]
    unlike_labels = [group for group in groups if names.label_rank(group.name) < names.LABEL]
    nameless = [g for g in unlike_labels if not (g.is_hard or names.is_measure(g.name))]

    marked = [group for group in groups if group.is_marked]
    learners = [group for group in unlike_labels if names.is_learner(group.name)]
    if soft := [group for group in marked if not group.is_hard]:
        return [*soft, *(group for group in learners if group in nameless and group not in soft)]
    if marked:
        return [*marked, *(group for group in nameless if names.may_be_prediction(group.name))]
    if len(learners) > 1:
        return learners
    lone = [name for group in nameless if group.width == 1 for name in group.columns]
    if len(lone) > 2 and not are_alike(file.matrix(lone)):
        # They may be the logits of one model's classes.
        nameless.append(replace(as_one_group(file, lone, Predicted()), is_evident=False))
    return nameless or [group for group in groups if not group.is_hard] or unlike_labels or groups


def best_named_label(file: FileSample, columns: Iterable[str]) -> Names:
    """The one with the most label-like name, if any. A class may be called `True_Correct` too."""
    named = [name for name in columns if names.label_rank(name) > names.MAYBE_LABEL]
    groups = likely_predictions(file) if named else ()
    classes = {name for g in groups if len(g.columns) > 1 and is_distribution(g.values) for name in g.columns}
    return tuple(sorted((name for name in named if name not in classes), key=names.label_rank)[-1:])


def is_marked(file: FileSample) -> bool:
    """Whether some of its columns are plainly predictions."""
    return any(group.is_marked for group in likely_predictions(file))


def models_in(
    file: FileSample, predicted: Predicted, truth: Truth, side: Side, is_alone: bool, is_sure: bool
) -> list[Group]:
    """`is_sure` says that the file is known to hold predictions, even if none of them follows the label."""
    if file.roles.predictions:
        return _stated(file, predicted, is_alone)
    empty = [c for c in file.columns.values() if c.name not in (*file.roles.ids, *file.roles.labels)]
    groups = groups_in(file, file.free or empty, predicted, is_alone)
    groups = [group for group in groups if not restatements.is_bound(group, file)]
    groups = [g for g in groups if g.is_hard or g.has_fractions or not names.is_row_number(g.name)]
    groups = restatements.of_this_target(restatements.of_side(groups, side), file)

    hard = [group for group in groups if group.is_hard]
    soft = [group for group in groups if not group.is_hard]
    if predicted.task == "binary":
        soft = [restatements.with_its_label(group, hard) for group in soft]
    choice = _Choice(file, predicted, cache(truth), restatements.without_restatements(soft, predicted), hard)
    chosen = choice.soft_models()
    chosen += choice.hard_models(chosen)
    return in_file_order(chosen or (choice.whatever_is_there() if is_sure else []), file)


def _stated(file: FileSample, predicted: Predicted, is_alone: bool) -> list[Group]:
    columns = file.roles.predictions
    groups = groups_in(file, [file.columns[name] for name in columns], predicted, is_alone)
    are_all_used = sum(len(group.columns) for group in groups) >= len(columns)
    return (
        groups if are_all_used and not file.has_stated_columns else [as_one_group(file, columns, predicted)]
    )


@dataclass(frozen=True)
class _Choice:
    """The less a column's name says for it, the more its values must."""

    file: FileSample
    predicted: Predicted
    truth: Truth
    soft: Sequence[Group]
    hard: Sequence[Group]
    _fits: dict[Group, Fit | None] = field(default_factory=dict)

    def soft_models(self) -> list[Group]:
        soft = [group for group in self.soft if not self._only_has_the_name(group)]
        if any(g.is_marked and not g.is_evident and not names.owner_words(g.name) for g in soft):
            # Beside a plain `pred`, features such as `f0` and `f1` only look like a column for each class.
            soft = [g for g in soft if g.width == 1 or _says_model(g.name) or is_distribution(g.values)]
        marked = [group for group in soft if group.is_marked]
        rest = [g for g in soft if not g.is_marked and g.width == 1 and np.ptp(np.nan_to_num(g.values))]
        measures = [group for group in rest if names.is_measure(group.name)]
        rest = [group for group in rest if group not in measures]
        if marked and not any(names.owner_words(group.name) for group in marked):
            # Beside a plain `pred` the file is of one model, unless a learner's name says otherwise.
            rest, measures = [group for group in rest if names.is_learner(group.name)], []
        rest = self._like(marked, rest)

        hinted = [g for g in rest if names.may_be_prediction(g.name) and self._follows(g)]
        models, nameless = marked + hinted, [group for group in rest if group not in hinted]
        if marked:
            close = [group for group in nameless if _is_close(group, models)]
            models += close if hinted or len(close) > 1 else []
        elif any(g.is_marked for g in self.hard) and not any(names.is_learner(g.name) for g in hinted):
            models += [g for g in nameless if any(is_decision_of(h.values, g.values) for h in self.hard)]
        else:
            models += self._nameless_models(nameless, models)
        # `lgb_mae` is a model if it is close to the others, and `abs_error` is not.
        return models + [g for g in measures if not names.is_prediction(g.name) and _is_close(g, models)]

    def hard_models(self, soft: Sequence[Group]) -> list[Group]:
        """A hard label beside a model's scores is that model's, and no model itself."""
        owners = {names.owner_words(group.name) for group in soft}
        if owners == {()}:
            return []
        own = [
            group
            for group in self.hard
            if not (names.is_measure(group.name) or (soft and names.owner_words(group.name) in (*owners, ())))
            and not any(is_decision_of(group.values, model.values) for model in soft)
        ]
        named = [g for g in own if g.is_marked or (names.is_learner(g.name) and self._correlation(g) > 0)]
        if soft or any(group.is_marked for group in named):
            # `pred_idx` and `pred_name` are one model.
            by_name = sorted(named, key=lambda group: group.name, reverse=True)
            return list({frozenset(names.owner_words(g.name)) - {"name"}: g for g in by_name}.values())
        best = max(map(self._correlation, own), default=0)
        return [group for group in own if group in named or self._correlation(group) > best / 2 > 0]

    def whatever_is_there(self) -> list[Group]:
        """The checks then say what is wrong with it."""
        fractions = [c.name for c in self.file.free if c.width == 1 and not c.discrete]
        fractions = [name for name in fractions if not names.is_measure(name)]
        if fractions and not self.predicted.takes_one_column:
            return [as_one_group(self.file, fractions, self.predicted)]
        plain = [group for group in self.soft if not names.is_measure(group.name)] or list(self.soft)
        return [group for group in plain if group.has_fractions] or plain or list(self.hard)

    def _only_has_the_name(self, group: Group) -> bool:
        """As a feature called `pred` or `score` has, beside columns that do predict the label."""
        if group.is_evident or names.owner_words(group.name) or len(self.soft) < 2:
            return False
        fits = {other: fit for other in self.soft if (fit := self._fit(other))}
        best = max((fit.correlation for fit in fits.values() if fit.predicts), default=0)
        return best > 0 and (group not in fits or 2 * abs(fits[group].correlation) < best)

    def _nameless_models(self, groups: Sequence[Group], models: Sequence[Group]) -> list[Group]:
        """Those that follow the label as a model does, and those that are named as one of these is."""
        if self.predicted.task == "binary":
            chances = [g for g in groups if detect_scale(g.values, False) in ("probabilities", "clipped")]
            groups = chances if chances or models else groups
        least = _WEAKEST_SHARE * max(map(self._correlation, (*groups, *models)), default=0)
        following = [group for group in groups if self._follows(group, least)]
        following = self._like([*following, *models], following)
        if self._are_all_models(groups, [*following, *models]):
            return self._like([*following, *models], groups)
        starts = {word for group in (*following, *models) for word in words_of(group.name)[:1]}
        return [g for g in groups if g in following or not starts.isdisjoint(words_of(g.name)[:1])]

    def _are_all_models(self, groups: Sequence[Group], models: Sequence[Group]) -> bool:
        """In a table that is mostly models, and all in the label's units, the rest are weak baselines."""
        are_most = len(models) > max(1, len(set(groups) - set(models)))
        fits = (self._fit(group) for group in groups)
        return self.predicted.task == "regression" and are_most and all(f and f.is_centred for f in fits)

    def _like(self, models: Sequence[Group], groups: Sequence[Group]) -> list[Group]:
        """Beside models with many decimals, a column with few was measured, unless a learner names it."""

        def is_rounded(group: Group) -> bool:
            return group.columns[0] in self.file.columns and self.file.columns[group.columns[0]].is_rounded

        are_computed = not all(map(is_rounded, models))
        return [g for g in groups if not (are_computed and is_rounded(g)) or names.is_learner(g.name)]

    def _follows(self, group: Group, least_correlation: float = 0) -> bool:
        """Without labels to go by, it does if it is on a scale of predictions."""
        is_regression = self.predicted.task == "regression"
        if (fit := self._fit(group)) is None:
            return is_regression or detect_scale(group.values, False) is not None
        is_skilled = fit.skill > _WORST_SKILL
        if least_correlation:
            is_plausible = is_skilled if is_regression else fit.is_related or is_skilled
            return is_plausible and fit.correlation > least_correlation
        is_named = names.is_learner(group.name) and (fit.is_in_units or fit.is_centred)
        return is_named or (fit.is_in_units and (fit.is_related or is_skilled))

    def _correlation(self, group: Group) -> float:
        """With the label, or 0 where it could be chance."""
        fit = self._fit(group)
        return fit.correlation if fit and fit.is_related else 0

    def _fit(self, group: Group) -> Fit | None:
        if group not in self._fits:
            labels = self.truth()
            self._fits[group] = None if labels is None else fit_of(labels, group.values, group.headers)
        return self._fits[group]


def _says_model(name: str) -> bool:
    return names.is_prediction(name) or names.is_learner(name)


def _is_close(group: Group, models: Sequence[Group]) -> bool:
    fits = (fit_of(group.values, model.values[:, -1:]) for model in models if model.width < 3)
    return any(fit and fit.skill > _CLOSE for fit in fits)
