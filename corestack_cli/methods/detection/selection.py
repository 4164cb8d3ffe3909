"""Choosing detectors by what each adds to those already chosen."""

import math
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

from corestack_cli.core.arrays import Floats

_PATIENCE = 3
"""The search ends after this many detectors in a row have added nothing."""
_RESCORED = 4
"""Gains shrink as the set grows, so only the few that gained most last time are scored again."""
_SMALL_LEAD = 0.015
_SPARED_GAIN = 0.05
"""The share of the gain over one detector that fewer detectors may cost."""


@dataclass(frozen=True)
class Estimate:
    """A score where higher is better, with its values on resamples that all estimates share."""

    value: float
    draws: Floats

    def lead(self, other: "Estimate", standard_errors: float) -> float:
        """Over `other`, plus this many standard errors of the difference."""
        return self.value - other.value + standard_errors * float((self.draws - other.draws).std())

    def clearly_beats(self, other: "Estimate") -> bool:
        """By a standard error, and a small lead by two: the best of many trials has been lucky."""
        return self.lead(other, -1) > 0 and (self.lead(other, -2) > 0 or self.lead(other, 0) > _SMALL_LEAD)


Score = Callable[[Collection[int]], Estimate]


@dataclass(frozen=True)
class SetLimits:
    """What a set of detectors must hold, and may not exceed."""

    keep: tuple[int, ...] = ()
    costs: Floats | None = None
    max_models: int | None = None
    budget: float | None = None

    def cost(self, detectors: Collection[int]) -> float:
        return len(detectors) if self.costs is None else float(self.costs[list(detectors)].sum())

    def exceeded(self, detectors: Collection[int]) -> str | None:
        """The option that these detectors break, if any."""
        if self.max_models is not None and len(detectors) > self.max_models:
            return "--max-models"
        if self.budget is not None and self.cost(detectors) > self.budget * (1 + 1e-9):
            return "--budget"
        return None


@dataclass(frozen=True)
class Selection:
    detectors: tuple[int, ...]
    """In the order in which they were added."""
    score: Estimate


def grow(
    candidates: Sequence[int], score: Score, allowed: SetLimits, *, patient: bool = False
) -> list[Selection]:
    """Add the detector that gains most for its cost, again and again. `candidates` are best first.

    Under a budget the best detector may leave room for no other, so two cheaper ones are tried as
    starts too. `patient` goes on while there is room, even when nothing is gained.
    """
    starts = [allowed.keep or (candidates[0],)]
    if allowed.budget is not None and not allowed.keep:
        starts += [(other,) for other in candidates if allowed.cost([other]) < allowed.cost(starts[0])][:2]
    paths = [_path(start, candidates, score, allowed, patient) for start in starts]
    return max(paths, key=lambda path: max(step.score.value for step in path))


def enough(path: Sequence[Selection], standard_errors: float = 1.0) -> Selection:
    """The step to stop at: the first, unless another clearly beats it.

    Past that, detectors are given up only where the images show that it costs little. With few images a
    detector whose worth is in doubt stays, as one more to average over nearly always helps.
    """
    best = max(path, key=lambda step: step.score.value)
    if not best.score.clearly_beats(path[0].score):
        return path[0]
    spared = _SPARED_GAIN * best.score.lead(path[0].score, 0)
    return next(
        step
        for index, step in enumerate(path)
        if all(later.score.lead(step.score, standard_errors) <= spared for later in path[index + 1 :])
    )


def _path(
    start: tuple[int, ...], candidates: Sequence[int], score: Score, allowed: SetLimits, patient: bool
) -> list[Selection]:
    path = [Selection(start, score(start))]
    worth = {candidate: math.inf for candidate in candidates if candidate not in start}
    while patient or _still_gaining(path):
        last = path[-1]
        worth = {
            other: value for other, value in worth.items() if not allowed.exceeded((*last.detectors, other))
        }
        if not worth:
            break
        ranked = sorted(worth, key=worth.__getitem__, reverse=True)
        promising = ranked if len(path) == 1 else ranked[:_RESCORED]
        for other in promising:
            gain = score((*last.detectors, other)).lead(last.score, 0)
            worth[other] = gain / max(allowed.cost([other]), 1e-12) if gain > 0 else gain
        chosen = max(promising, key=worth.__getitem__)
        del worth[chosen]
        path.append(Selection((*last.detectors, chosen), score((*last.detectors, chosen))))
    return path


def _still_gaining(path: Sequence[Selection]) -> bool:
    return len(path[-1].detectors) - len(enough(path, 0).detectors) < _PATIENCE
