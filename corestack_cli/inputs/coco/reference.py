"""What the manifest keeps of the out-of-fold boxes, and why new boxes are unlike them."""

import json
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.manifest import OofSection
from corestack_cli.core.records import from_plain, to_plain
from corestack_cli.inputs.coco.checks import CENTRES, COCO_LAYOUT
from corestack_cli.inputs.coco.raw_boxes import Id
from corestack_cli.inputs.coco.scores import score_quantiles
from corestack_cli.methods.detection.boxes import Boxes, GroundTruth
from corestack_cli.methods.detection.profile import Profile, are_centres, class_offset, class_swaps, resizing

_SHOWN_CLASSES = 3


def of_detector(boxes: Boxes, truth: GroundTruth | None) -> dict[str, Any]:
    """Its sure boxes are as many as there are objects."""
    kept: dict[str, Any] = {"score_quantiles": score_quantiles(boxes.scores)}
    if truth is not None and len(boxes):
        sure_score = float(np.sort(boxes.scores)[-len(truth.objects) :][0])
        kept["profile"] = to_plain(Profile.of(boxes, sure_score))
    return kept


def typical_size(sizes: Floats) -> Floats:
    """The geometric mean of `(images, 2)` widths and heights."""
    typical: Floats = np.exp(np.log(sizes).mean(axis=0))
    return typical


def of_images(sizes: Floats) -> dict[str, Any]:
    """The typical width and height, and the factor by which nearly all the images are within them."""
    if not np.isfinite(sizes).all():
        return {}
    typical = typical_size(sizes)
    spread = np.quantile(np.maximum(sizes / typical, typical / sizes).max(axis=1), 0.95)
    return {"image_size": typical.round(1).tolist(), "image_size_spread": round(float(spread), 3)}


def category_ids(oof: OofSection) -> list[Id]:
    return list(json.loads(oof.category_ids or "[]"))


def unlike_oof(name: str, boxes: Boxes, oof: OofSection, image_size: Floats | None) -> str | None:
    """The slip that a detector's new boxes show. `image_size` is that of their images, where it is known."""
    if (stored := oof.detectors[name].profile) is None:
        return None
    usual = from_plain(stored, Profile, f"The profile of {name}")
    if (new := Profile.of(boxes, usual.sure_score)) is None:
        return None
    if step := class_offset(boxes, new, usual):
        return (
            f"its category ids look shifted by {step:+}: a category that it named out of fold has no box, "
            "one that it did not name has, and shifted back they have their usual shares. Write the "
            "annotations' category ids, not the model's class indices."
        )
    if swaps := class_swaps(new, usual):
        ids = category_ids(oof)
        pairs = [f"{ids[own]!r} of {ids[other]!r}" for own, other in swaps.items()][:_SHOWN_CLASSES]
        return (
            "its category ids look shifted or in another order: the boxes of one category have the "
            f"out-of-fold size and share of another ({', '.join(pairs)}). Write the annotations' ids."
        )
    growth = np.log(image_size / oof.image_size) if image_size is not None and oof.image_size else None
    if (factors := resizing(new, usual, growth, np.log(oof.image_size_spread))) is not None:
        relative = "" if growth is None else "for the size of their images, "
        return (
            f"its boxes look like those of resized images: {relative}their "
            f"places and sizes are {factors[0]:.2f} times the out-of-fold ones across, and {factors[1]:.2f} "
            "times down. Scale them to the pixels of the original images."
        )
    if are_centres(boxes, new, usual):
        return (
            f"its boxes look like {CENTRES}: {new.edge_share:.0%} of them are within half their size of the "
            f"left or top edge, against {usual.edge_share:.0%} out of fold. {COCO_LAYOUT}"
        )
    return None
