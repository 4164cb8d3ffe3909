"""What `fit` and `blend` store for detection."""

from dataclasses import dataclass

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.detection.boxes import Boxes, GroundTruth
from corestack_cli.methods.detection.fusion import Fusion
from corestack_cli.methods.forward.equation import Mix


@dataclass(frozen=True)
class BoxFits:
    """The fusion, fitted on all the images and without each fold."""

    final: Fusion
    by_fold: tuple[Fusion, ...]
    folds: Ints
    """Of each image of the pool."""


@dataclass(frozen=True)
class HeldOut:
    """Clusters that were calibrated, placed and scored without their fold."""

    boxes: Boxes
    """With the detectors' mean probability as their score."""
    scores: dict[str, Floats]
    """By learner."""


@dataclass(frozen=True)
class BoxFitted:
    fits: BoxFits
    held_out: HeldOut
    truth: GroundTruth
    metric: str
    time_ordered: bool
    shares: dict[str, float]


@dataclass(frozen=True)
class BoxBlended:
    fits: BoxFits
    final: Mix
    by_fold: tuple[Mix, ...]
    """Each chosen without its fold's images."""
