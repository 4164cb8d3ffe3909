"""The folders that are one table: a Zarr store, or the parts that Spark, Dask or pyarrow wrote."""

import re
from pathlib import Path

ZARR_MARKERS = ("zarr.json", ".zarray", ".zgroup")
_PART = re.compile(r"part-(?:[rm]-)?(\d+)(?:[-.].*)?|part\.(\d+)\..*|(\d+)\.part")


def is_zarr(path: Path) -> bool:
    return any((path / marker).is_file() for marker in ZARR_MARKERS)


def is_one_table(folder: Path) -> bool:
    return is_zarr(folder) or bool(parts_in(folder))


def parts_in(folder: Path) -> list[Path]:
    """In order, if the folder holds nothing but the parts of a table."""
    parts = {path: _PART.fullmatch(path.name) for path in folder.glob("[!._]*")}
    numbers = {
        path: int(part[part.lastindex or 0]) for path, part in parts.items() if part and path.is_file()
    }
    return sorted(numbers, key=lambda path: (numbers[path], path)) if len(numbers) == len(parts) else []
