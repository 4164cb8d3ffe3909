"""Choosing the one method to ship, among the blend and its baselines."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from corestack_cli.core.report import BEST_SINGLE, BLEND, MEAN, MEDIAN, Gain, Method

ROUNDING = 1e-6
"""Scores that differ by less than this share of their size are equal but for float32's rounding."""


@dataclass(frozen=True)
class Advice:
    method: str
    proven: bool
    barred: str | None
    """The baseline that would have been chosen, but for the user's limits on the models."""
    gains: Mapping[str, Gain]
    """The blend's, over each baseline."""
    about: Mapping[str, Method]

    @classmethod
    def of(
        cls, gains: Mapping[str, Gain], about: Mapping[str, Method], allows: Callable[[Sequence[str]], bool]
    ) -> Self:
        allowed = {key: gain for key, gain in gains.items() if allows(about[key].models)}
        method, unlimited = _best(allowed), _best(gains)
        proven = (
            gains[BEST_SINGLE].finding == "better" if method == BLEND else gains[method].finding == "worse"
        )
        return cls(method, proven, None if unlimited == method else unlimited, gains, about)


def _best(gains: Mapping[str, Gain]) -> str:
    """The blend, unless a baseline is clearly ahead of it or it does not even lead the best single model.

    Then it is the best of those that are clearly ahead and of those that need no fit.
    """
    ahead = [key for key, gain in gains.items() if gain.interval[1] < 0]
    if not ahead and (BEST_SINGLE not in gains or leads(gains[BEST_SINGLE])):
        return BLEND
    candidates = [key for key in gains if key in (BEST_SINGLE, MEAN, MEDIAN, *ahead)]
    return min(candidates, key=lambda key: gains[key].estimate)


def leads(gain: Gain) -> bool:
    return gain.estimate > 0 and (gain.relative is None or gain.relative > ROUNDING)
