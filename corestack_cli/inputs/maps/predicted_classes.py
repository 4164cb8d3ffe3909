"""Matching codes of the masks that have no order, such as colours, to the classes that the maps predict."""

from collections.abc import Mapping, Sequence

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.inputs.maps.image_arrays import ModelMaps
from corestack_cli.inputs.maps.mask_codes import Mask

_IMAGES_A_CODE = 16
_LEAST_PROBABILITY = 0.2
_LEAST_ODDS_RATIO = 2.0


def probabilities_by_code(
    masks: Sequence[Mask], images_of: Mapping[int, Sequence[int]], models: Sequence[ModelMaps]
) -> dict[int, Floats]:
    """Each class's mean probability on the pixels of each code."""
    codes = sorted(images_of)
    images = {image for own in images_of.values() for image in own[:: 1 + len(own) // _IMAGES_A_CODE]}
    # The median, so that a model whose channels are in another order does not decide.
    means = np.median([_mean_probabilities(masks, sorted(images), codes, maps) for maps in models], axis=0)
    return dict(zip(codes, means, strict=True))


def predicted_classes(by_code: Mapping[int, Floats]) -> dict[int, int]:
    """The class of each code that clearly has one: it is likely there, and far less so under any other code.

    A class is compared from code to code, not with other classes, as a rare one may never be the likeliest.
    """
    means = np.array(list(by_code.values()))
    runner_up, best = np.sort(np.vstack([means, np.zeros(means.shape[1])]), axis=0)[-2:]
    clear = (best >= _LEAST_PROBABILITY) & (
        best * (1 - runner_up) > _LEAST_ODDS_RATIO * runner_up * (1 - best)
    )
    claims = (means == best) & clear
    return {code: int(own.argmax()) for code, own in zip(by_code, claims, strict=True) if own.sum() == 1}


def _mean_probabilities(
    masks: Sequence[Mask], images: Sequence[int], codes: Sequence[int], maps: ModelMaps
) -> Floats:
    """`(codes, classes)`, over the pixels of each code."""
    sums, counts = np.zeros((len(codes), maps.n_classes)), np.zeros(len(codes))
    for image in images:
        for strip in maps.images[image][0].strips():
            own, probabilities = masks[image].codes(*strip), maps.read(image, *strip)
            for at in np.flatnonzero(np.isin(codes, own)).tolist():
                pixels = probabilities[own == codes[at]]
                sums[at] += pixels.sum(axis=0, dtype=np.float64)
                counts[at] += len(pixels)
    return sums / np.maximum(counts, 1)[:, None]
