"""Opening any file as a table. Its first bytes choose the reader, and its name only tells JSON from CSV.

The readers that need pyarrow or Zarr are imported when a file calls for them, as those are slow to load.
"""

import bz2
import gzip
import io
import lzma
import re
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from corestack_cli.core import limits
from corestack_cli.core.errors import InputError
from corestack_cli.formats.folders import parts_in
from corestack_cli.formats.npy import open_npy, open_npz
from corestack_cli.formats.safetensors import open_safetensors
from corestack_cli.formats.scratch import Scratch
from corestack_cli.formats.table import CsvOptions, FileTable, NoRowsError
from corestack_cli.formats.torch_file import open_torch
from corestack_cli.storage.address import is_remote
from corestack_cli.storage.backend import backend_of

if TYPE_CHECKING:
    from corestack_cli.formats.columns import Rows

_PEEK_BYTES = 256
_COLUMNAR = (b"PAR1", b"ARROW1", b"\xff\xff\xff\xff")
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_JSON_NAME = re.compile(r"\.(json|jsonl|ndjson)(\.(gz|bz2|xz|zip))?$", re.IGNORECASE)
_UNPACKED = ".unpacked"
_COPY_BYTES = 4 * 2**20
_CONVERT = "Load it in the environment that wrote it, and save it with `numpy.save` or `DataFrame.to_csv`."
_NEVER = f"which is never loaded because it can run code. {_CONVERT}"
_REFUSED: dict[bytes | tuple[bytes, ...], str] = {
    b"version https://git-lfs": "is a Git LFS pointer, not the data. Fetch the data with `git lfs pull`.",
    b"/annex/objects/": "is a git-annex pointer, not the data. Fetch the data with `git annex get`.",
    (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05"): f"is a pickle, {_NEVER}",
    (b"cnumpy", b"ccopy_reg\n", b"(dp0\n", b"(lp0\n"): f"is a pickle, {_NEVER}",
    (b"x\x5e", b"x\x9c"): f"is a compressed pickle (joblib), {_NEVER}",
    b"\x89HDF": f"is HDF5, which is not read. {_CONVERT}",
    b"MATLAB": f"is a MATLAB file, which is not read. {_CONVERT}",
    (b"RDX", b"X\n\x00\x00"): "is an R data file, which is not read. Save it with `write.csv`.",
    b"\xd0\xcf\x11\xe0": "is an Excel workbook, which is not read. Save the sheet as CSV.",
    b"\x28\xb5\x2f\xfd": "is compressed with Zstandard. Unpack it with `zstd -d`, or use gzip.",
}
_COMPRESSED: dict[bytes, Callable[[str], Any]] = {
    b"\x1f\x8b": gzip.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
    b"\xfd7zXZ": lzma.open,
}


def open_file(path: str, scratch: Scratch, csv: CsvOptions | None = None) -> FileTable:
    """Open a file, or a folder of Zarr or of parts. A text table's options are found unless `csv` gives them.

    What is unpacked or parsed goes to `scratch`, and can be read until that is closed.
    """
    with reading(path):
        # In full, because a worker may read it from another folder.
        table = _open(path if is_remote(path) else str(Path(path).absolute()), path, scratch, csv)
    if not table.columns:
        causes = "".join(f" {name!r} {cause}." for name, cause in list(table.unread.items())[:1])
        raise InputError(f"{path} holds no values.{causes}")
    limits.at_most(len(table.columns), limits.COLUMNS, "columns", path)
    return table


def column_names(path: str, scratch: Scratch) -> Sequence[str]:
    """Those of a table, with as little of it read as its format allows."""
    with reading(path):
        local = _downloaded(path, scratch) if is_remote(path) else path
        source = str(next(iter(parts_in(Path(local))), local)) if Path(local).is_dir() else local
        source, start = _uncompressed(source, path, scratch, most=_COPY_BYTES)
        if start.startswith(_ZIP) or _JSON_NAME.search(path):
            return list(_open(local, path, scratch, None).columns)
        return _rows(source, path, start, scratch, None).names


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Turn the ways in which a file can be unreadable or damaged into one message."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, struct.error, UnicodeError) as error:
        raise InputError(f"{path} is damaged or cut short: {error}.") from None


def _open(source: str, path: str, scratch: Scratch, csv: CsvOptions | None) -> FileTable:
    """`source` is what is read, and `path` what messages call it."""
    if is_remote(source) and backend_of(source).is_file(source):
        source = _downloaded(source, scratch)
    if not is_remote(source) and Path(source).is_dir() and (parts := parts_in(Path(source))):
        return _table(path, _end_to_end(_opened_parts(parts, path, scratch, csv), path), scratch)
    if is_remote(source) or Path(source).is_dir():
        return _open_zarr(source, path)
    source, start = _uncompressed(source, path, scratch)
    if _is_safetensors(start):
        return open_safetensors(source, path)
    if start.startswith(b"\x93NUMPY"):
        return open_npy(source, path)
    if start.startswith(_ZIP):
        return _open_zip(source, path, scratch, csv)
    if _JSON_NAME.search(path) and not start.startswith(_COLUMNAR):
        from corestack_cli.formats.json_rows import open_json

        return open_json(source, path, scratch)
    return _table(path, _rows(source, path, start, scratch, csv), scratch)


def _uncompressed(source: str, path: str, scratch: Scratch, most: int | None = None) -> tuple[str, bytes]:
    """The file or an unpacked copy of its first `most` bytes, and the very first bytes of that."""
    with Path(source).open("rb") as file:
        start = file.read(_PEEK_BYTES)
    if not start:
        raise NoRowsError(f"{path} is empty.")
    if _is_safetensors(start):  # It starts with a length, which may be any bytes.
        return source, start
    for magic, cause in _REFUSED.items():
        if start.startswith(magic):
            raise InputError(f"{path} {cause}")
    for magic, opener in _COMPRESSED.items():
        if start.startswith(magic):
            with opener(source) as packed:
                wanted = packed if most is None else io.BytesIO(packed.read(most))
                return _uncompressed(_unpacked(wanted, source, path, scratch), path, scratch)
    return source, start


def _is_safetensors(start: bytes) -> bool:
    return start[8:10] == b'{"' and start[5:8] == bytes(3)


def _open_zarr(source: str, path: str) -> FileTable:
    from corestack_cli.formats.zarr_arrays import open_zarr

    return open_zarr(source, path)


def _table(path: str, rows: "Rows", scratch: Scratch) -> FileTable:
    from corestack_cli.formats.columns import table_of_rows

    return table_of_rows(path, rows, scratch)


def _rows(source: str, path: str, start: bytes, scratch: Scratch, csv: CsvOptions | None) -> "Rows":
    if start.startswith(_COLUMNAR):
        from corestack_cli.formats.columnar import columnar_rows

        return columnar_rows(source, path)
    from corestack_cli.formats.csv_rows import csv_rows

    return csv_rows(source, path, scratch, csv)


def _opened_parts(
    parts: Sequence[Path], path: str, scratch: Scratch, csv: CsvOptions | None
) -> Iterator[tuple[str, "Rows"]]:
    """Those that are not empty, each opened when its turn comes, and with the options of the first."""
    for part in parts:
        shown = str(Path(path, part.name))
        with reading(shown), suppress(NoRowsError):
            source, start = _uncompressed(str(part), shown, scratch)
            rows = _rows(source, shown, start, scratch, csv)
            csv = rows.csv
            yield shown, rows


def _end_to_end(parts: Iterator[tuple[str, "Rows"]], path: str) -> "Rows":
    if (opened := next(parts, None)) is None:
        raise NoRowsError(f"{path} has no rows.")
    first_path, first = opened

    def batches() -> Iterator[Sequence[Any]]:
        yield from first.batches
        for other_path, rows in parts:
            if list(rows.names) != list(first.names):
                raise InputError(
                    f"{first_path} and {other_path} are parts of one table, but have other columns."
                )
            yield from rows.batches

    return replace(first, batches=batches())


def _open_zip(source: str, path: str, scratch: Scratch, csv: CsvOptions | None) -> FileTable:
    try:
        with zipfile.ZipFile(source) as archive:
            members = [m for m in archive.infolist() if not m.filename.endswith("/")]
            members = [member for member in members if not member.filename.startswith("__MACOSX/")]
            limits.check_unpacked(sum(m.file_size for m in members), Path(source).stat().st_size, path)
            names = {member.filename.rpartition("/")[2] for member in members}
            if names & {"zarr.json", ".zarray"}:
                return _open_zarr(source, path)
            limits.at_most(len(members), limits.COLUMNS, "members", path)
            if "data.pkl" in names:
                return open_torch(source, path, archive, scratch)
            if "workbook.xml" in names:
                raise InputError(f"{path} is an Excel workbook, which is not read. Save the sheet as CSV.")
            if all(name.endswith(".npy") for name in names):
                return open_npz(source, path, archive, scratch)
            if len(members) > 1:
                raise InputError(f"{path} is an archive of {len(members)} files. Unpack it first.")
            with archive.open(members[0]) as packed:
                return _open(_unpacked(packed, source, path, scratch), path, scratch, csv)
    except (NotImplementedError, RuntimeError, ValueError, OverflowError) as error:
        raise InputError(f"{path} is a damaged or encrypted zip file: {error}.") from None


def _downloaded(address: str, scratch: Scratch) -> str:
    from corestack_cli.storage.s3 import Bucket

    target = scratch.new_file()
    with target.open("wb") as file:
        file.writelines(Bucket(address).stream(address))
    return str(target)


def _unpacked(packed: Any, source: str, path: str, scratch: Scratch) -> str:
    if source.endswith(_UNPACKED):
        raise InputError(f"{path} is compressed twice. Unpack it first.")
    target, packed_size = scratch.new_file().with_suffix(_UNPACKED), Path(source).stat().st_size
    with target.open("wb") as file:
        while piece := packed.read(_COPY_BYTES):
            limits.check_unpacked(file.tell() + len(piece), packed_size, path)
            file.write(piece)
    return str(target)
