"""From two scores to a gain, and from a gain to a plain sentence."""

import math

import numpy as np

from corestack_cli.core.pool import Pool
from corestack_cli.core.report import BEST_SINGLE, BLEND, MEAN, Gain, GainFinding, Measure, Scored
from corestack_cli.methods.assessment.bootstrap import (
    FEWEST_UNITS,
    LEVEL,
    NO_ADJUSTMENT,
    Adjustment,
    Bootstrap,
    Statistic,
)
from corestack_cli.reporting.advice import ROUNDING, Advice, leads

_LEAST_KNOWN = 0.2
"""Of the labels, by the average round. In a long backtest it is a half."""
TOO_FEW_ROUNDS = (
    "Too few rounds to judge: hardly any label was known by each, while new forecasts get the weights of "
    "them all. Ship the blend, or score it on later rounds with --test."
)


def is_mostly_unfitted(pool: Pool) -> bool:
    """Whether the scores of a pool of rounds are mostly not those of the blend that new forecasts get."""
    if pool.known_from is None or pool.folds is None:
        return False
    known = np.searchsorted(np.sort(pool.known_from[pool.counted]), pool.folds[pool.counted], side="right")
    return bool(known.mean() < _LEAST_KNOWN * len(known))


def gain_over(
    baseline: Statistic,
    blend: Statistic,
    metric: str,
    measure: Measure,
    bootstrap: Bootstrap,
    tests: int = 1,
    adjustment: Adjustment = NO_ADJUSTMENT,
) -> Gain | None:
    """As one of several `tests`, a gain is clear only if it survives Bonferroni's correction."""
    ahead, behind = (blend, baseline) if measure.higher_is_better else (baseline, blend)
    found = bootstrap.difference(ahead, behind, adjustment)
    if found is None:
        return None
    p_value = min(1.0, tests * found.p_value)
    finding: GainFinding = "better" if found.low > 0 else "worse" if found.high < 0 else "unclear"
    by_chance = tests > 1 and p_value >= 1 - LEVEL
    if (
        by_chance
        or bootstrap.n_units < FEWEST_UNITS
        or math.isclose(blend.value, baseline.value, rel_tol=ROUNDING)
    ):
        finding = "unclear"
    relative = found.estimate / abs(baseline.value) if baseline.value else None
    return Gain(metric, found.estimate, (found.low, found.high), relative, p_value, finding, found.resamples)


def verdict(advice: Advice, measure: Measure) -> str:
    """The recommendation and its reason."""
    gain, about, method = advice.gains[BEST_SINGLE], advice.about, advice.method
    single = about[BEST_SINGLE].models[0]
    if method != BLEND:
        opening = "The blend is worse" if advice.proven else "No clear gain"
        choice = (
            f"the single model, {single}"
            if method == BEST_SINGLE
            else f"a simpler blend, {about[method].label}"
        )
        text = f"{opening}: ship {choice} ({_gain(advice.gains[method], measure)})."
    elif advice.proven:
        share = "" if gain.relative is None else f", or {_rounded(100 * gain.relative)}%"
        text = (
            f"The blend beats the best single model, {single}, by {_rounded(gain.estimate)} in "
            f"{measure.label}{share} ({_interval(gain)}). Ship the blend."
        )
    elif leads(gain):
        text = (
            f"The blend is probably better, not proven: it leads the best single model, {single} "
            f"({_gain(gain, measure)}). Ship or submit the blend."
        )
    else:
        text = f"Ship the blend, though it does not lead {single} ({_gain(gain, measure)})."
    if advice.barred is not None:
        text += f" Your limits on the models rule out what would serve better: {about[advice.barred].label}."
    return text


def verdict_against(gain: Gain, measure: Measure) -> str:
    finding = {"better": "better than", "unclear": "not clearly different from", "worse": "worse than"}
    return f"This blend is {finding[gain.finding]} the earlier one ({_gain(gain, measure)})."


def caveat(scored: Scored, item_name: str, test_name: str | None, pool: Pool) -> str:
    text = {
        "cross-fitted": (
            "Cross-fitted: each fold is scored by learners fitted without it, though pruning saw all the "
            f"{item_name}. The interval allows for that, and for the noise of fitting."
        ),
        "nested": (
            "Nested: each fold is scored by a blend pruned and fitted without it. The interval allows for "
            f"the noise of refitting. Only settings that you tuned on these {item_name} flatter the blend."
        ),
        "test": (
            f"Scored on the test pool {test_name}, which took no part in any fit. That is optimistic only if "
            "you chose models or settings by looking at it."
        ),
    }[scored.basis]
    if scored.basis == "cross-fitted" and pool.known_from is not None:
        text = "Rolling origin: each round's weights are fitted only on the labels that were known by then."
    if (given := len(scored.about[MEAN].models)) < (n_models := len(pool.models)):
        text += f" The baselines choose among the {given:,} of {n_models:,} models that it has."
    if scored.units < FEWEST_UNITS:
        text += f" {scored.units} independent {item_name} or groups are too few to prove a gain or a loss."
    return text


def _gain(gain: Gain, measure: Measure) -> str:
    return f"gain in {measure.label} {_rounded(gain.estimate)}, {_interval(gain)}"


def _interval(gain: Gain) -> str:
    return f"{LEVEL:.0%} interval {_rounded(gain.interval[0])} to {_rounded(gain.interval[1])}"


def _rounded(value: float) -> str:
    """Three significant digits."""
    if not 1e-5 <= abs(value) < 1e9:
        return f"{value:.3g}"
    decimals = 2 - math.floor(math.log10(abs(value)))
    return f"{round(value, decimals):,.{max(decimals, 0)}f}"
