"""Reading a pool's boxes, or as many images of them as a fit needs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Bools
from corestack_cli.core.pool import Block, Pool
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.detection import slots
from corestack_cli.methods.detection.baselines import weighted_and_plain_fusion
from corestack_cli.methods.detection.boxes import Boxes, BoxSample, GroundTruth, concatenate
from corestack_cli.methods.detection.cross_validation import Splits
from corestack_cli.methods.detection.precision import PrecisionCurves
from corestack_cli.methods.folds import consecutive, folds_of
from corestack_cli.storage.blocks import map_pool

BYTES_A_BOX = 56
_MOST_SLOTS = 100_000
_MOST_BOXES = 1_000_000


@dataclass(frozen=True)
class ImageSample:
    sample: BoxSample
    splits: Splits
    n_images: int

    @property
    def n_boxes(self) -> int:
        return sum(map(len, self.sample.detections))

    def score(self, boxes: Boxes) -> float:
        return PrecisionCurves.of(boxes, self.sample.truth).score(self.sample.metric)

    def baselines(self, names: Sequence[str]) -> dict[str, Any]:
        """What a blend has to beat, for the manifest."""
        scores = dict(zip(names, map(self.score, self.sample.detections), strict=True))
        return {
            "rows": self.n_images,
            "best_single": max(scores, key=scores.__getitem__),
            "scores": scores,
            "mean_score": self.score(weighted_and_plain_fusion(self.sample.detections)[1]),
        }


def draw(pool: Pool, models: Sequence[int], metric: str, seed: int, runtime: Runtime) -> ImageSample:
    """Random images that hold a bounded number of boxes, and the same ones whichever models are read.

    The reader has put the images in order of their ids, so no choice depends on the order of a file.
    """
    assert pool.offsets is not None
    order = np.random.default_rng(seed).permutation(np.flatnonzero(pool.counted))
    sizes = np.diff(pool.offsets)[order]
    images = np.zeros(pool.n_items, bool)
    images[order[np.cumsum(sizes) - sizes < min(_MOST_SLOTS, _MOST_BOXES / len(pool.models))]] = True
    sample = BoxSample(
        read_boxes(pool, models, images, runtime),
        annotations_of(pool).within(images),
        len(pool.extras[slots.CATEGORY_IDS]),
        metric,
    )
    folds = folds_of(pool, seed)
    groups = np.arange(pool.n_items) if pool.groups is None else consecutive(pool.groups)
    return ImageSample(sample, Splits(folds, pool.time_ordered, groups, seed), int(images.sum()))


def annotations_of(pool: Pool) -> GroundTruth:
    truth = slots.truth_of(pool)
    assert truth is not None, "the stages refuse a pool without labels"
    return truth


def read_boxes(pool: Pool, models: Sequence[int], images: Bools, runtime: Runtime) -> tuple[Boxes, ...]:
    assert pool.offsets is not None
    blocks = map_pool(
        _boxes_wanted,
        pool,
        runtime,
        "Reading the boxes",
        models=models,
        per_item={"wanted": images},
        spans=slots.image_spans(pool),
        held_bytes=2 * BYTES_A_BOX * len(models) * int(np.diff(pool.offsets)[images].sum()),
    )
    return joined(blocks)


def joined(blocks: Iterable[Sequence[Boxes]]) -> tuple[Boxes, ...]:
    """From each block's sets of boxes to each set's boxes in all the blocks."""
    return tuple(concatenate(parts) for parts in zip(*blocks, strict=True))


def _boxes_wanted(block: Block) -> tuple[Boxes, ...]:
    return slots.detections_in(block, block.per_item["wanted"])
