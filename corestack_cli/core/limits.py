"""The most that a reader takes. Each is far above real use, and past one the input is refused at once."""

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError

MODELS = 10_000
FILES = 200_000
CLASSES = 100_000
TARGETS = 1000
SLICES = 100
"""Of one column. The report makes a few passes over the pool for each."""
COLUMNS = 200_000
CELL_BYTES = 4 * 2**20
LINE_BYTES = 16 * 2**20
HEADER_BYTES = 16 * 2**20
"""Of the part of a binary file that describes its arrays."""
EXPANSION = 200
"""How many times its own size a compressed file may unpack to, once that passes `FREELY_UNPACKED_BYTES`."""
FREELY_UNPACKED_BYTES = 2**30
WHOLE_FILE_BYTES = 2**28
"""Of a format that can only be read whole, such as JSON."""
MAGNITUDE = 1e60
"""Of a regression value, and its inverse of the largest target. An interval needs their fourth powers."""


def check_magnitude(values: Floats, where: str, first_row: int = 0) -> None:
    if (too_large := np.abs(values) > MAGNITUDE).any():
        row = int(np.nonzero(too_large)[0][0])
        raise InputError(
            f"{where}, row {first_row + row + 1}: {values[too_large][0]:.3g} is beyond ±{MAGNITUDE:g}, "
            "which is the limit. Mend that row, or save the labels and every model in larger units."
        )


def at_most(count: int, limit: int, what: str, where: str) -> None:
    if count > limit:
        raise InputError(f"{where} has more than {limit:,} {what}, which is the limit.")


def check_unpacked(unpacked_bytes: int, packed_bytes: int, where: str) -> None:
    limit = max(FREELY_UNPACKED_BYTES, EXPANSION * packed_bytes)
    if unpacked_bytes > limit:
        raise InputError(
            f"{where} unpacks to more than {limit:,} bytes, the limit for a file of its size. "
            "If it is sound, save it without compression."
        )
