"""The ensembler of detection, and the finished blend."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Ints
from corestack_cli.core.pool import Block
from corestack_cli.core.records import unpack
from corestack_cli.core.targets import Target
from corestack_cli.methods.detection import slots
from corestack_cli.methods.detection.boxes import concatenate
from corestack_cli.tasks.detection import blending, fitting, pruning
from corestack_cli.tasks.detection.state import BoxBlended
from corestack_cli.tasks.task import Ensembler
from corestack_cli.writers.writer import Predicted


@dataclass(frozen=True)
class BoxPredictor:
    """Its `Predicted.values` are not rows of the block, but `slots.as_table` of the fused boxes."""

    blended: BoxBlended

    @property
    def folds(self) -> Ints:
        return self.blended.fits.folds

    @property
    def options(self) -> None:
        """It has none."""

    @property
    def equation(self) -> None:
        """A fused box comes from many rows."""

    def predict(self, block: Block) -> Predicted:
        fused = self.blended.fits.final.fuse(slots.detections_in(block), self.blended.final)
        return Predicted(slots.as_table(fused))

    def cross_fitted(self, block: Block) -> Predicted:
        folds, fusions, mixes = block.per_item["folds"], self.blended.fits.by_fold, self.blended.by_fold
        fused = [
            fusions[fold].fuse(slots.detections_in(block, folds == fold), mixes[fold])
            for fold in np.unique(folds)
        ]
        return Predicted(slots.as_table(concatenate(fused).ranked()))

    def shift_detector(self, models: Sequence[str]) -> None:
        """Detectors share no rows on which their disagreement could be told from that of the scenes."""


class BoxEnsembler:
    spans = staticmethod(slots.image_spans)
    prune = staticmethod(pruning.prune)
    fit = staticmethod(fitting.fit)
    blend = staticmethod(blending.blend)

    def predictor(self, blended: bytes, target: Target) -> BoxPredictor:
        return BoxPredictor(unpack(blended, BoxBlended))


ENSEMBLER: Ensembler = BoxEnsembler()
