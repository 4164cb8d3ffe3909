"""Fused boxes as COCO results."""

from pathlib import Path

import msgspec
import numpy as np

from corestack_cli.methods.detection.slots import CATEGORY_IDS, IMAGE_IDS
from corestack_cli.writers.writer import Export, Writer

_PIXEL_DECIMALS = 3
_SCORE_DECIMALS = 10


class _Result(msgspec.Struct, gc=False):
    image_id: msgspec.Raw
    category_id: msgspec.Raw
    bbox: tuple[float, ...]
    score: float


def write_results(export: Export, path: Path) -> None:
    """By image and then by falling score, with the ids as they came."""
    images, categories = (
        np.array([msgspec.Raw(token.encode()) for token in export.pool.extras[key].tolist()] + [None], object)
        for key in (IMAGE_IDS, CATEGORY_IDS)
    )
    with path.open("wb") as file:
        file.write(b"[")
        separator = b""
        for block in export.blocks:
            bboxes = block.values[:, :4].round(_PIXEL_DECIMALS)
            scores, classes, owners = block.values[:, 4:].T
            bboxes[:, 2:] = np.maximum(bboxes[:, 2:], 10.0**-_PIXEL_DECIMALS)
            results = map(
                _Result,
                images[owners.astype(np.int64)].tolist(),
                categories[classes.astype(np.int64)].tolist(),
                zip(*bboxes.T.tolist(), strict=True),
                scores.round(_SCORE_DECIMALS).tolist(),
            )
            if len(scores):
                file.write(separator + msgspec.json.encode(list(results))[1:-1])
                separator = b",\n"
        file.write(b"]\n")


WRITERS: dict[str, Writer] = {".json": write_results}
