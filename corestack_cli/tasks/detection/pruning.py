"""S1 for detectors: drop those that are too alike, then keep those that raise the cross-validated AP."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.manifest import ADDS_TOO_LITTLE
from corestack_cli.core.pool import Pool
from corestack_cli.core.settings.ensemble import PruneSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.detection.cross_validation import IOUS, CrossValidator, cross_calibrate
from corestack_cli.methods.detection.fusion import Design
from corestack_cli.methods.detection.selection import Estimate, Selection, SetLimits, enough, grow
from corestack_cli.methods.numerics.probabilities import two_columns
from corestack_cli.methods.pruning.cka import SAMPLED_ROWS
from corestack_cli.methods.sampling import random_rows
from corestack_cli.storage.blocks import map_ordered
from corestack_cli.tasks.detection.image_sample import BYTES_A_BOX, ImageSample, draw
from corestack_cli.tasks.limits import limits_of
from corestack_cli.tasks.pruning import Choice, choose_models, too_alike
from corestack_cli.tasks.task import Outcome


def prune(pool: Pool, settings: PruneSettings, runtime: Runtime) -> Outcome:
    limits = limits_of(pool, settings)
    drawn = draw(pool, range(len(pool.models)), str(settings.metric), settings.seed or 0, runtime)
    baselines = drawn.baselines(pool.models)
    order = np.argsort([-score for score in baselines["scores"].values()], kind="stable").tolist()
    allowed = SetLimits(limits.keep, pool.costs, settings.max_models, settings.budget)
    chooser = _Chooser(pool.models, drawn, runtime, order, allowed, settings)
    choose = partial(chooser.choose, [model for model in order if model in limits.candidates])
    summary = choose_models(pool, limits, str(settings.tau), choose, chooser.score, order.index, baselines)
    return Outcome(summary, b"")


def validator_of(drawn: ImageSample, runtime: Runtime) -> CrossValidator:
    sample = drawn.sample
    calibrated = map_ordered(
        partial(cross_calibrate, sample, drawn.splits),
        range(len(sample.detections)),
        replace(runtime, scheduler=None),
        "Calibrating the detectors",
        job_bytes=10 * BYTES_A_BOX * max(map(len, sample.detections)),
        held_bytes=4 * BYTES_A_BOX * drawn.n_boxes,
    )
    return CrossValidator.of(sample, drawn.splits, list(calibrated))


def cluster_rows(validator: CrossValidator, detectors: Sequence[int], seed: int, most: int) -> Floats:
    """`(K, n, 2)`: the detectors as binary classifiers of at most `most` of their clusters."""
    clusters = validator.clusters(Design(tuple(detectors), IOUS[0]))
    rows = random_rows(len(clusters), most, seed)
    return two_columns(clusters.by_detector(clusters.members.scores)[:, rows])


@dataclass(frozen=True)
class _Chooser:
    """Detectors are indices into the pool, and lists of them are best first."""

    names: Sequence[str]
    drawn: ImageSample
    runtime: Runtime
    order: Sequence[int]
    allowed: SetLimits
    settings: PruneSettings

    @cached_property
    def validator(self) -> CrossValidator:
        return validator_of(self.drawn, self.runtime)

    def score(self, detectors: Collection[int]) -> float:
        return self.estimate(detectors).value

    def estimate(self, detectors: Collection[int]) -> Estimate:
        return self.validator.estimate(
            Design(tuple(model for model in self.order if model in detectors), IOUS[0])
        )

    def choose(self, candidates: Sequence[int], rule: str) -> Choice:
        settings = replace(self.settings, tau=rule)
        rows = cluster_rows(self.validator, candidates, settings.seed or 0, SAMPLED_ROWS)
        tau, redundant = too_alike(rows, candidates, candidates, self.allowed.keep, self.names, settings)
        distinct = [model for model in candidates if model not in redundant]
        if rule == "auto":
            path = grow(distinct, self.estimate, self.allowed)
            retained = enough(path).detectors
        elif self.allowed.exceeded(distinct):
            path = grow(distinct, self.estimate, self.allowed, patient=True)
            retained = path[-1].detectors
        else:
            path, retained = [], tuple(distinct)
        spare = {model: {"reason": self._why(retained, model)} for model in distinct if model not in retained}
        return Choice(tau, retained, redundant | spare, _curve(path, self.names, self.allowed))

    def _why(self, retained: Sequence[int], model: int) -> str:
        if option := self.allowed.exceeded((*retained, model)):
            return f"least worth, to meet {option}"
        return ADDS_TOO_LITTLE


def _curve(path: Sequence[Selection], names: Sequence[str], allowed: SetLimits) -> list[dict[str, Any]]:
    """From the most detectors to the fewest, with one less the score as the loss."""
    curve = []
    for step, larger in reversed(list(zip(path, [*path[1:], None], strict=False))):
        point: dict[str, Any] = {"models": len(step.detectors), "loss": 1 - step.score.value}
        point |= {} if allowed.costs is None else {"cost": allowed.cost(step.detectors)}
        curve.append(point | ({} if larger is None else {"removed": names[larger.detectors[-1]]}))
    return curve
