"""How images lie in a segmentation pool: one after another, each line by line from the top."""

from collections.abc import Iterator

import numpy as np

from corestack_cli.core.arrays import Ints

IMAGE_SIZES = "sizes"
"""The key in `Pool.extras` of the `(images, 2)` heights and widths."""


def pieces_by_image(offsets: Ints, rows: slice) -> Iterator[tuple[int, int, int, slice]]:
    """Each image that `rows` touch, the start and stop of its own pixels there, and their place in `rows`."""
    first, last, _ = rows.indices(int(offsets[-1]))
    for image in range(np.searchsorted(offsets, first, "right") - 1, np.searchsorted(offsets, last)):
        origin = int(offsets[image])
        start, stop = max(first, origin), min(last, int(offsets[image + 1]))
        yield image, start - origin, stop - origin, slice(start - first, stop - first)
