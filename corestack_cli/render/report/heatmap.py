"""Similarity matrices as coloured cells, or as one embedded image when the models are many."""

import base64
import io
from dataclasses import dataclass

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.evidence import SimilarityMatrices

MOST_CELLS_A_SIDE = 24

# Light to dark, so that it reads in greyscale and without telling red from green.
_RAMP = np.array([(247, 251, 240), (178, 226, 190), (78, 179, 203), (31, 102, 172), (12, 35, 88)])


@dataclass(frozen=True)
class Heatmap:
    title: str
    values: list[list[float]]
    low: float
    """The value at the light end of the ramp. The dark end is 1."""

    def colour(self, value: float) -> str:
        return "#{:02x}{:02x}{:02x}".format(*self._colours(np.array(value)))

    def is_dark(self, value: float) -> bool:
        return value > self.low + 0.6 * (1 - self.low)

    @property
    def ramp(self) -> str:
        return ", ".join(self.colour(value) for value in np.linspace(self.low, 1, len(_RAMP)))

    @property
    def image(self) -> str:
        """A data URI with one pixel for each pair."""
        from PIL import Image

        png = io.BytesIO()
        Image.fromarray(self._colours(np.array(self.values))).save(png, "PNG")
        return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()

    def _colours(self, values: Array) -> Array:
        stops = np.linspace(self.low, 1, len(_RAMP))
        return np.stack([np.interp(values, stops, channel) for channel in _RAMP.T], axis=-1).astype(np.uint8)


def heatmaps(similarity: SimilarityMatrices) -> list[Heatmap]:
    """CKA and Pearson's correlation on one scale, which the least alike tenth of the pairs may fall below."""
    typical = float(np.quantile([similarity.cka, similarity.pearson], 0.1, method="lower"))
    low = float(np.clip(np.floor(10 * typical) / 10, 0, 0.9))
    return [Heatmap("CKA", similarity.cka, low), Heatmap("Pearson", similarity.pearson, low)]
