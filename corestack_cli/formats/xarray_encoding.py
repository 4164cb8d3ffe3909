"""How xarray stores numbers in Zarr: perhaps scaled to whole numbers, and with a value that means missing."""

import base64
import struct
from dataclasses import dataclass
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Array


@dataclass(frozen=True)
class Encoding:
    missing: tuple[float, ...] = ()
    scale: float = 1.0
    offset: float = 0.0

    def decode(self, stored: Array) -> Array:
        if self == Encoding():
            return stored
        is_missing = np.zeros(stored.shape, bool)
        for value in self.missing:  # One by one, so that each is rounded to the stored type.
            is_missing |= stored == value
        return np.where(is_missing, np.nan, stored.astype(np.float64) * self.scale + self.offset)


def dimension_names(array: Any) -> tuple[str, ...]:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS") or ()
    return tuple(map(str, names))


def encoding_of(array: Any) -> Encoding:
    if array.dtype.kind not in "iuf":
        return Encoding()
    attributes, fill = array.attrs, array.attrs.get("_FillValue")
    if isinstance(fill, str):
        (fill,) = struct.unpack("<d", base64.b64decode(fill))
    # Version 2 has it as the array's fill value. A plain 0 there is only zarr's default.
    is_set = array.fill_value or "scale_factor" in attributes
    if array.metadata.zarr_format == 2 and dimension_names(array) and is_set:
        fill = array.fill_value
    missing = np.array([fill, *np.ravel(attributes.get("missing_value", []))], np.float64)
    return Encoding(
        tuple(missing[~np.isnan(missing)].tolist()),
        float(attributes.get("scale_factor", 1)),
        float(attributes.get("add_offset", 0)),
    )
