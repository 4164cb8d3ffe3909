"""Where things are. An address is a local path or an `s3://bucket/key` URL, always as text."""

import glob
import os
import posixpath
from pathlib import Path, PurePosixPath

from corestack_cli.core.errors import InputError

RUN_POOL, RUN_BLEND = "preds.zarr", "preds.blend.zarr"
"""Their names in the folder of a run."""
_S3 = "s3://"
_STAGE_SUFFIXES = (".pruned", ".fit", ".blend", ".cascade", ".report")


def is_remote(address: str) -> bool:
    scheme, found, _ = address.partition("://")
    if found and scheme.isalnum() and len(scheme) > 1 and scheme != "s3":
        raise InputError(f"{address}: {scheme}:// is not supported. Give a local path or an s3:// address.")
    return address.startswith(_S3)


def join(folder: str, name: str) -> str:
    return f"{folder.rstrip('/')}/{name}" if is_remote(folder) else str(Path(folder, name))


def split(address: str) -> tuple[str, str]:
    """The folder and the name in it."""
    if not is_remote(address):
        return str(Path(address).parent), Path(address).name
    folder, _, name = address.removeprefix(_S3).rstrip("/").rpartition("/")
    if not folder:
        raise InputError(f"{address} is only a bucket. Name something in it, as in {_S3}{name}/preds.zarr.")
    return _S3 + folder, name


def resolve(address: str) -> str:
    """The one spelling of an address, which means the same in any working directory."""
    if is_remote(address):
        return _S3 + posixpath.normpath(address.removeprefix(_S3))
    return os.path.realpath(address)


def folders_above(address: str) -> list[str]:
    """The nearest first, up to the bucket or the root."""
    if not is_remote(address):
        return [str(folder) for folder in Path(resolve(address)).parents]
    return [f"{_S3}{folder}" for folder in PurePosixPath(resolve(address).removeprefix(_S3)).parents[:-1]]


def contains(folder: str, address: str) -> bool:
    """Whether `address` is `folder` or lies in it."""
    if is_remote(folder) or is_remote(address):
        return f"{resolve(address)}/".startswith(f"{resolve(folder)}/")
    return Path(resolve(address)).is_relative_to(resolve(folder))


def expand(source: str) -> list[str]:
    """The local paths that a name or a glob stands for. A name that exists is never taken for a glob."""
    if os.path.lexists(source):
        return [source]
    return sorted(glob.glob(source, recursive=True))  # noqa: PTH207 (the pattern may be absolute)


def relative_to(folder: str, path: str) -> str:
    """A local path from `folder` with forward slashes, or in full when it is on another drive."""
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:
        return str(Path(path).absolute())


def as_text(name: str) -> str:
    """A file's name, with escapes for any bytes that are not UTF-8, so that it can be stored and printed."""
    return name.encode(errors="backslashreplace").decode()


def hidden_beside(address: str, role: str) -> str:
    folder, name = split(address)
    return join(folder, f".{name}.{role}")


def store_address(address: str) -> str:
    """The store that `address` names, directly or by its manifest."""
    folder, name = split(address)
    return join(folder, name.removesuffix(".yaml") + ".zarr" if name.endswith(".yaml") else name)


def manifest_address(store: str) -> str:
    folder, name = split(store_address(store))
    return join(folder, name.removesuffix(".zarr") + ".yaml")


def default_output(source: str, stage_suffix: str) -> str:
    """`preds.pruned.zarr` and `fit` give `preds.fit.zarr`."""
    folder, name = split(store_address(source))
    stem = name.removesuffix(".zarr")
    if stem.endswith(_STAGE_SUFFIXES):
        stem = stem.rpartition(".")[0]
    return join(folder, f"{stem}.{stage_suffix.strip('.')}.zarr")


def link_from(store: str, target: str) -> str:
    """`target` relative to the folder of `store`, or in full when they are on different disks or buckets."""
    folder = split(resolve(store))[0]
    # Only the target's folder is resolved, so that a symbolic link moves with the folder it is in.
    target = join(resolve(split(target)[0]), split(target)[1])
    if is_remote(folder) or is_remote(target):
        same_bucket = folder.split("/")[:3] == target.split("/")[:3]
        return posixpath.relpath(f"/{target}", f"/{folder}") if same_bucket else target
    return relative_to(folder, target)


def follow_link(store: str, link: str) -> str:
    """Undo `link_from`, keeping a relative address relative."""
    if is_remote(link) or Path(link).is_absolute():
        return link
    if is_remote(store):
        return resolve(join(split(store)[0], link))
    as_typed = os.path.normpath(join(split(store)[0], link))
    real = os.path.normpath(join(split(resolve(store))[0], link))
    return as_typed if resolve(as_typed) == resolve(real) else real
