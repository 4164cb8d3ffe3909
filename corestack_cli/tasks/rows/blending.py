"""S4 for row tasks: weight the learners, for new rows and once more without each fold."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Array, Bools, Floats, Ints
from corestack_cli.core.records import pack, unpack
from corestack_cli.core.settings.ensemble import BlendSettings
from corestack_cli.core.targets import Target
from corestack_cli.methods.balance import Balance
from corestack_cli.methods.blending.floors import fit_floors
from corestack_cli.methods.blending.losses import loss_of_decisions
from corestack_cli.methods.blending.mixing import mix_learners
from corestack_cli.methods.blending.shares import model_shares
from corestack_cli.methods.blending.stacking import useful_learners
from corestack_cli.methods.blending.thresholds import fit_thresholds
from corestack_cli.methods.conformal import IntervalCalibration, SetCalibration
from corestack_cli.methods.filling import Filler
from corestack_cli.methods.folds import training_mask
from corestack_cli.methods.forward.equation import PLAIN_MEAN, Rule
from corestack_cli.methods.forward.learners import FittedFamily
from corestack_cli.methods.forward.thresholds import Thresholds
from corestack_cli.methods.metrics import metric_named
from corestack_cli.methods.table import Sample
from corestack_cli.tasks.rows.scores import as_score, loss_on
from corestack_cli.tasks.rows.state import Blended, Fitted, with_target
from corestack_cli.tasks.task import Outcome


def blend(state: bytes, target: Target, settings: BlendSettings) -> Outcome:
    fitted = unpack(state, Fitted)
    fits, drawn = fitted.fits, with_target(fitted.drawn, target)
    sample, table, folds = drawn.sample, drawn.sample.table, fits.folds[drawn.items]
    family = fits.family(target)
    final, used = family.unpack(fits.final), list(range(len(fitted.held_out)))
    if settings.method == "stacking" and metric_named(fits.metric).learners is None:
        used = useful_learners(fitted.held_out, sample)
    rule_for = partial(_rule, fitted, sample, settings, used)
    rule = rule_for(final, np.ones(len(folds), bool))
    by_fold = tuple(
        Rule(PLAIN_MEAN, _unfitted(rule.thresholds), non_negative=rule.non_negative)
        if packed is None
        else rule_for(family.unpack(packed), training_mask(folds, fold, fits.time_ordered))
        for fold, packed in enumerate(fits.by_fold)
    )
    shares = model_shares(
        lambda rows: rule.mix.apply(final.only(rule.mix.active).predict(rows), rows),
        table,
        settings.seed or 0,
    )
    blended, decisions = _cross_fitted(fitted, sample, final, by_fold, folds)
    summary = {
        "weights": rule.mix.weights,
        "mean_share": rule.mix.mean_share,
        "shares": dict(zip(fits.familiar[0].models, shares.tolist(), strict=True)),
        "score": as_score(_loss(fitted, sample, blended, decisions), fits.metric),
    }
    summary |= _described(rule.thresholds or Thresholds(), target)
    calibrated = _calibrated(Blended(fits, rule, by_fold), blended, sample, fitted.true_shares)
    return Outcome(summary, pack(calibrated))


def _calibrated(blended: Blended, held_out: Floats, sample: Sample, true_shares: Floats | None) -> Blended:
    """With what the options of `predict` need, from the `(n, m)` cross-fitted predictions."""
    blended = replace(blended, filler=Filler.fit(sample.table))
    if sample.table.is_regression:
        intervals = (IntervalCalibration.fit(held_out[rows, 0], own) for rows, own in sample.by_target())
        return replace(blended, intervals=tuple(intervals))
    likelihoods = sample.at_labels(held_out) * (1 if true_shares is None else true_shares)
    sets = None if sample.table.is_multilabel else SetCalibration.fit(likelihoods, sample)
    return replace(blended, balance=Balance.of(held_out, sample), sets=sets)


def _unfitted(thresholds: Thresholds | None) -> Thresholds | None:
    """With nothing to fit on, a value gets the nearest grade."""
    if thresholds is None or thresholds.grades is None or thresholds.cuts is None:
        return None
    midpoints = (thresholds.grades[1:] + thresholds.grades[:-1]) / 2
    return replace(thresholds, cuts=np.tile(midpoints, (len(thresholds.cuts), 1)))


def _described(thresholds: Thresholds, target: Target) -> dict[str, Any]:
    if thresholds.cuts is None:
        return {} if thresholds.cut is None else {"threshold": thresholds.cut}
    if thresholds.grades is None:
        return {"thresholds": thresholds.cuts}
    return {"grades": thresholds.grades, "cut_points": dict(zip(target.names, thresholds.cuts, strict=True))}


def _cross_fitted(
    fitted: Fitted, sample: Sample, final: FittedFamily, rules: Sequence[Rule], folds: Ints
) -> tuple[Floats, Array]:
    """Each fold's values and hard labels, under the rule that was chosen without it."""
    blended, decisions = np.empty(sample.table.predictions.shape[1:]), np.empty_like(sample.labels)
    for fold, rule in enumerate(rules):
        rows = folds == fold
        table = sample.table.take(rows)
        blended[rows] = values = rule.apply(_by_name(final, fitted.held_out[:, rows]), table)
        decisions[rows] = (rule.thresholds or Thresholds()).decide(values, table.class_ids).ravel()
    return blended, decisions


def _loss(fitted: Fitted, sample: Sample, blended: Floats, decisions: Array) -> float:
    metric = fitted.fits.metric
    if metric_named(metric).needs_decisions:
        return loss_of_decisions(metric, decisions, sample)
    return loss_on(sample, blended, metric, fitted.true_shares)


def _rule(
    fitted: Fitted,
    whole: Sample,
    settings: BlendSettings,
    used: list[int],
    learners: FittedFamily,
    rows: Bools,
) -> Rule:
    metric, seed = fitted.fits.metric, settings.seed or 0
    sample, held_out = whole.take(rows), fitted.held_out[:, rows]
    names = list(learners.learners)
    evidence = {names[at]: learners.learners[names[at]].log_evidence for at in used}
    mix = mix_learners(settings.method or "stacking", evidence, held_out[used], sample, metric, seed)
    mix = replace(mix, weights=dict.fromkeys(names, 0.0) | mix.weights)
    if not (aim := metric_named(metric)).needs_decisions:
        floors = fit_floors(sample) if aim.positive else None
        return Rule(mix, non_negative=aim.non_negative, floors=floors, keeps_zeros=aim.keeps_zeros)
    return Rule(mix, fit_thresholds(mix.apply(_by_name(learners, held_out), sample.table), sample, metric))


def _by_name(learners: FittedFamily, held_out: Floats) -> dict[str, Floats]:
    return dict(zip(learners.learners, held_out, strict=True))
