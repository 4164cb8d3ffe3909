"""Choosing a file's decoder by its first bytes, never by its name."""

import bz2
import gzip
import lzma
import struct
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from corestack_cli.core import limits
from corestack_cli.core.errors import InputError
from corestack_cli.formats.folders import parts_in
from corestack_cli.formats.lazy import Scratch
from corestack_cli.inputs.decode.json_rows import open_json
from corestack_cli.inputs.decode.npy import open_npy, open_npz
from corestack_cli.inputs.decode.parts import Parts
from corestack_cli.inputs.decode.safetensors import open_safetensors
from corestack_cli.inputs.decode.table import Arrays, FileTable, NoRowsError
from corestack_cli.inputs.decode.torch_file import open_torch
from corestack_cli.storage.address import is_remote
from corestack_cli.storage.backend import backend_of

_PEEK_BYTES = 256
_ARROW_STREAM = b"\xff\xff\xff\xff"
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
    b"BZh91AY": bz2.open,
    b"\xfd7zXZ": lzma.open,
}


def decode(path: str | Path, scratch: Scratch) -> FileTable:
    """Open a file, or a folder of Zarr or of parts, as a table. What must be unpacked goes to `scratch`."""
    with reading(str(path)):
        # In full, because a worker may read it from another folder.
        address = str(path) if is_remote(str(path)) else str(Path(path).absolute())
        table = _decode(address, str(path), scratch)
        names = table.arrays if isinstance(table, Arrays) else table.columns  # The latter reads every head.
        if not names:
            raise InputError(f"{table.path} holds no values.")
        limits.at_most(len(names), limits.COLUMNS, "columns", table.path)
    return table


@contextmanager
def reading(path: str) -> Iterator[None]:
    """Turn the ways in which a file can be unreadable or damaged into one message."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, struct.error, UnicodeError) as error:
        raise InputError(f"{path} is damaged or cut short: {error}.") from None


def _decode(path: str, shown: str, scratch: Scratch) -> FileTable:
    if is_remote(path) and backend_of(path).is_file(path):
        path = _downloaded(path, scratch)
    if not is_remote(path) and (parts := parts_in(Path(path))):
        return _decode_parts(parts, shown, scratch)
    if is_remote(path) or Path(path).is_dir():
        return _decode_zarr(path, shown)
    with Path(path).open("rb") as file:
        start = file.read(_PEEK_BYTES)
    if not start:
        raise NoRowsError(f"{shown} is empty.")
    if start[8:10] == b'{"' and start[5:8] == bytes(3):
        return open_safetensors(path, shown)
    for magic, cause in _REFUSED.items():
        if start.startswith(magic):
            raise InputError(f"{shown} {cause}")
    for magic, opener in _COMPRESSED.items():
        if start.startswith(magic):
            with opener(path) as packed:
                return _decode(_unpacked(packed, path, shown, scratch), shown, scratch)
    if start.startswith(b"\x93NUMPY"):
        return open_npy(path, shown)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        return _decode_zip(path, shown, scratch)
    return _decode_rows(path, shown, start)


def _decode_zarr(path: str, shown: str) -> FileTable:
    from corestack_cli.inputs.decode.zarr_arrays import open_zarr  # Slow to load, as pyarrow is below.

    return open_zarr(path, shown)


def _decode_parts(parts: Sequence[Path], shown: str, scratch: Scratch) -> FileTable:
    tables = []
    for part in parts:
        with suppress(NoRowsError):
            tables.append(decode(Path(shown, part.name), scratch))
    if not tables:
        raise NoRowsError(f"{shown} has no rows.")
    return Parts(shown, tables, tables[0].named)


def _decode_rows(path: str, shown: str, start: bytes) -> FileTable:
    if start.startswith((b"PAR1", b"ARROW1", _ARROW_STREAM)):
        from corestack_cli.inputs.decode.parquet import open_columnar

        return open_columnar(path, shown, parquet=start.startswith(b"PAR1"))
    if shown.lower().removesuffix(".gz").endswith((".json", ".jsonl", ".ndjson")):
        return open_json(path, shown)
    from corestack_cli.inputs.decode.delimited import open_delimited

    return open_delimited(path, shown)


def _decode_zip(path: str, shown: str, scratch: Scratch) -> FileTable:
    try:
        with zipfile.ZipFile(path) as archive:
            members = [m for m in archive.infolist() if not m.filename.endswith("/")]
            members = [member for member in members if not member.filename.startswith("__MACOSX/")]
            limits.check_unpacked(sum(m.file_size for m in members), Path(path).stat().st_size, shown)
            names = {member.filename.rpartition("/")[2] for member in members}
            if names & {"zarr.json", ".zarray"}:
                return _decode_zarr(path, shown)
            limits.at_most(len(members), limits.COLUMNS, "members", shown)
            if "data.pkl" in names:
                return open_torch(path, shown, archive, scratch)
            if "workbook.xml" in names:
                raise InputError(f"{shown} is an Excel workbook, which is not read. Save the sheet as CSV.")
            if all(name.endswith(".npy") for name in names):
                return open_npz(path, shown, archive, scratch)
            if len(members) > 1:
                raise InputError(f"{shown} is an archive of {len(members)} files. Unpack it first.")
            with archive.open(members[0]) as packed:
                return _decode(_unpacked(packed, path, shown, scratch), shown, scratch)
    except (NotImplementedError, RuntimeError, ValueError, OverflowError) as error:
        raise InputError(f"{shown} is a damaged or encrypted zip file: {error}.") from None


def _downloaded(address: str, scratch: Scratch) -> str:
    from corestack_cli.storage.s3 import bucket_of

    target = scratch.new_file()
    with target.open("wb") as file:
        file.writelines(bucket_of(address).stream(address))
    return str(target)


def _unpacked(packed: Any, path: str, shown: str, scratch: Scratch) -> str:
    if path.endswith(_UNPACKED):
        raise InputError(f"{shown} is compressed twice. Unpack it first.")
    target, packed_size = scratch.new_file().with_suffix(_UNPACKED), Path(path).stat().st_size
    with target.open("wb") as file:
        while piece := packed.read(_COPY_BYTES):
            limits.check_unpacked(file.tell() + len(piece), packed_size, shown)
            file.write(piece)
    return str(target)
