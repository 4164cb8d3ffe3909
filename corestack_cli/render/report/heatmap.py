"""Similarity matrices as coloured cells, or as one embedded image when the models are many."""

import base64
import io
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.evidence import SimilarityMatrices

MOST_CELLS_A_SIDE = 24

# Light to dark, so that it reads in greyscale and without telling red from green.
_RAMP = np.array([(247, 251, 240), (178, 226, 190), (78, 179, 203), (31, 102, 172), (12, 35, 88)])


_CLOSEST = 1e-4


@dataclass(frozen=True)
class Heatmap:
    """Colour follows `log(1 − similarity)`, since 0.99 and 0.999 differ as much as 0.9 and 0.99 do."""

    title: str
    values: list[list[float]]

    @cached_property
    def _ends(self) -> tuple[float, float]:
        """The closeness at the ends of the ramp. A twentieth of the pairs may lie beyond the light one."""
        pairs = _closeness(np.array(self.values)[np.triu_indices(len(self.values), 1)])
        low = float(np.quantile(pairs, 0.05))
        return low, max(float(pairs.max()), low + 0.5)

    @property
    def ticks(self) -> list[str]:
        """The similarity at the light end, the middle and the dark end."""
        return [f"{1 - 10**-own:z.{2 + int(own)}f}" for own in np.linspace(*self._ends, 3).clip(-0.3)]

    @property
    def ramp(self) -> str:
        return ", ".join(map(_as_hex, _RAMP))

    def colour(self, value: float) -> str:
        return _as_hex(self._colours(np.array(value)))

    def is_dark(self, value: float) -> bool:
        return bool(np.interp(_closeness(np.array(value)), self._ends, (0, 1)) > 0.6)

    @property
    def image(self) -> str:
        """A data URI with one pixel for each pair."""
        from PIL import Image

        png = io.BytesIO()
        Image.fromarray(self._colours(np.array(self.values))).save(png, "PNG")
        return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()

    def _colours(self, values: Array) -> Array:
        stops, places = np.linspace(*self._ends, len(_RAMP)), _closeness(values)
        return np.stack([np.interp(places, stops, channel) for channel in _RAMP.T], axis=-1).astype(np.uint8)


def heatmaps(similarity: SimilarityMatrices) -> list[Heatmap]:
    return [Heatmap("CKA", similarity.cka), Heatmap("Pearson", similarity.pearson)]


def _closeness(similarities: Array) -> Array:
    return np.asarray(-np.log10(np.maximum(1 - similarities, _CLOSEST)))


def _as_hex(colour: Array) -> str:
    return "#{:02x}{:02x}{:02x}".format(*colour)
