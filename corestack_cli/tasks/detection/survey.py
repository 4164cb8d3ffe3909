"""What `oof` finds out about detectors: each one's average precision, and what is odd about it."""

import hashlib
from collections.abc import Mapping, Sequence

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.pool import Block, Pool
from corestack_cli.methods.detection import slots
from corestack_cli.methods.detection.precision import PrecisionCurves
from corestack_cli.tasks.survey import BlockSurvey, Findings

_LEAKED_AP = 0.9
_LEAK_RATIO = 4.0
_USELESS_AP = 0.005


class BoxSurveyor:
    """Average precision is no sum over blocks, so the work is all in `findings`, one detector at a time."""

    def survey(self, block: Block, weights: Floats | None) -> BlockSurvey:
        nothing, never = np.zeros(0), np.zeros(0, bool)
        return BlockSurvey(0.0, nothing, nothing, nothing, never, never, np.zeros(0, np.int64))

    def findings(self, pool: Pool, surveys: Sequence[BlockSurvey]) -> Findings:
        truth = slots.truth_of(pool)
        scores, remarks = {}, {}
        originals: dict[bytes, str] = {}
        for index, name in enumerate(pool.models):
            boxes = slots.detections_of(pool, index)
            original = originals.setdefault(hashlib.sha256(slots.as_table(boxes).tobytes()).digest(), name)
            if not len(boxes):
                remarks[name] = "no boxes"
            elif original != name:
                remarks[name] = f"a copy of {original}"
            elif len(boxes) > 1 and np.ptp(boxes.scores) == 0:
                remarks[name] = "one score for every box"
            if truth is not None:
                scores[name] = PrecisionCurves.of(boxes, truth).score()
        return Findings("ap", scores, remarks, tuple(_warnings(scores)))


def _warnings(scores: Mapping[str, float]) -> list[str]:
    if scores and max(scores.values()) < _USELESS_AP:
        return [
            f"No detector has an AP above {_USELESS_AP}. Check that the boxes are in the pixels of the "
            "annotated images, not of resized ones, and that the image and category ids are the annotations'."
        ]
    rest = max((score for score in scores.values() if score < _LEAKED_AP), default=1.0)
    return [
        f"Model {name!r} may have leaked: its AP is {score:.3f}, against {rest:.3f} for the next best. "
        f"Check that it never saw these images, or leave it out with `prune --drop {name}`."
        for name, score in scores.items()
        if 1 - rest > _LEAK_RATIO * (1 - score) and score >= _LEAKED_AP
    ]
