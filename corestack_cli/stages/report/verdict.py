"""From two scores to a gain, and from a gain to a plain sentence."""

import math
from collections.abc import Mapping

from corestack_cli.core.report import BEST_SINGLE, Gain, GainFinding, Measure, Method, ScoreBasis
from corestack_cli.methods.assessment.bootstrap import LEVEL, NO_ALLOWANCE, Allowance, Bootstrap, Statistic

_ROUNDING = 1e-6
"""Scores that differ by less than this share of their size are equal but for float32's rounding."""


def gain_over(
    rival: Statistic,
    blend: Statistic,
    metric: str,
    measure: Measure,
    bootstrap: Bootstrap,
    tests: int = 1,
    allowance: Allowance = NO_ALLOWANCE,
) -> Gain | None:
    """As one of several `tests`, a gain is clear only if it survives Bonferroni's correction."""
    ahead, behind = (blend, rival) if measure.higher_is_better else (rival, blend)
    found = bootstrap.difference(ahead, behind, allowance)
    if found is None:
        return None
    p_value = min(1.0, tests * found.p_value)
    finding: GainFinding = "better" if found.low > 0 else "worse" if found.high < 0 else "unclear"
    if (tests > 1 and p_value >= 1 - LEVEL) or math.isclose(blend.value, rival.value, rel_tol=_ROUNDING):
        finding = "unclear"
    relative = found.estimate / abs(rival.value) if rival.value else None
    return Gain(metric, found.estimate, (found.low, found.high), relative, p_value, finding, found.resamples)


def verdict(gain: Gain, measure: Measure, best_single: str) -> str:
    if gain.finding == "better":
        share = "" if gain.relative is None else f", or {_rounded(100 * gain.relative)}%"
        return (
            f"The blend beats the best single model, {best_single}, by {_rounded(gain.estimate)} in "
            f"{measure.label}{share} ({_interval(gain)})."
        )
    opening = "No clear gain" if gain.finding == "unclear" else "The blend is worse"
    return f"{opening}: ship the single model, {best_single} ({_gain(gain, measure)})."


def verdict_against(gain: Gain, measure: Measure) -> str:
    finding = {"better": "better than", "unclear": "not clearly different from", "worse": "worse than"}
    return f"This blend is {finding[gain.finding]} the earlier one ({_gain(gain, measure)})."


def beaten_by(comparisons: Mapping[str, Gain], about: Mapping[str, Method]) -> list[str]:
    """The verdict speaks only of the best single model, and must not hide a simpler blend that wins."""
    ahead = [key for key, gain in comparisons.items() if gain.finding == "worse" and key != BEST_SINGLE]
    names = ", ".join(about[key].label for key in ahead)
    return [f"The blend is significantly behind a simpler one: {names}."] if ahead else []


def caveat(basis: ScoreBasis, item_name: str, test_name: str | None) -> str:
    if basis == "cross-fitted":
        return (
            "Cross-fitted: each fold is scored by learners fitted without it. Pruning and the pick of "
            f"the best single model saw all the {item_name}, which flatters both a little."
        )
    if basis == "nested":
        return (
            "Nested: each fold is scored by a blend pruned and fitted without it. The interval allows for "
            f"the noise of refitting. Only settings that you tuned on these {item_name} flatter the blend."
        )
    return (
        f"Scored on the test pool {test_name}, which took no part in any fit. That is optimistic only if you "
        "chose models or settings by looking at it."
    )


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
