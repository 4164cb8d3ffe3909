"""An `.npy` file, written a piece at a time."""

from collections.abc import Iterable
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy_format

from corestack_cli.core.arrays import Array


def write_pieces(
    file: IO[bytes], shape: tuple[int, ...], dtype: np.dtype[Any], pieces: Iterable[Array]
) -> None:
    """`pieces` are the array's values in C order, cut anywhere."""
    npy_format.write_array_header_1_0(file, {"descr": dtype.str, "fortran_order": False, "shape": shape})
    for piece in pieces:
        file.write(np.ascontiguousarray(piece, dtype).reshape(-1).view(np.uint8).data)
