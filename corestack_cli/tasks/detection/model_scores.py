"""What `oof` finds out about detectors: each one's average precision, and what is odd about it."""

import hashlib
from collections.abc import Sequence

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.pool import Block, Pool
from corestack_cli.core.targets import Target
from corestack_cli.methods.detection import slots
from corestack_cli.methods.detection.precision import PrecisionCurves
from corestack_cli.tasks.model_scorer import BlockScores, ModelScores


class DetectorScorer:
    def score_block(self, block: Block, target: Target, weights: Floats | None) -> BlockScores:
        """Average precision is no sum over blocks, so `score_models` does all the work."""
        nothing, never = np.zeros(0), np.zeros(0, bool)
        return BlockScores(0.0, nothing, nothing, never, never, np.zeros(0, np.int64))

    def score_models(self, pool: Pool, blocks: Sequence[BlockScores]) -> ModelScores:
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
        return ModelScores("ap", scores, remarks, ())
