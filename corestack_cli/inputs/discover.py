"""From the files, folders and globs that a user names to the files that may hold predictions."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from corestack_cli.core import limits
from corestack_cli.core.errors import InputError
from corestack_cli.formats.folders import is_one_table, is_zarr
from corestack_cli.storage.address import as_text, expand
from corestack_cli.storage.ownership import is_our_output
from corestack_cli.storage.receipts import Existing
from corestack_cli.storage.store import is_store

_PACKED = (".gz", ".bz2", ".xz", ".zst", ".zip")
_NEVER_DATA = ("__pycache__", "__MACOSX", "catboost_info", "node_modules")


@dataclass(frozen=True)
class InputFile:
    path: str
    """As the user would write it."""
    shown: str
    """From the folder that was named, for the manifest: the same wherever that folder is."""
    named: bool
    """Whether it was given by name or by a glob, and not merely found in a folder."""

    @cached_property
    def typed_parts(self) -> tuple[str, ...]:
        """The last three of `parts`, less any folders that the path does not spell out."""
        return self.parts[-min(3, max(1, sum(part != ".." for part in Path(self.path).parts))) :]

    @cached_property
    def parts(self) -> tuple[str, ...]:
        """The folders above the file, from the root, and then its stem."""
        path = Path(as_text(absolute(Path(self.path))))
        return (*path.parts[1:-1], stem_of(path.name))


def find_files(sources: Sequence[str], suffixes: Collection[str] | None = None) -> list[InputFile]:
    """Every file of `sources`, once each and in path order. A folder that is one table counts as one.

    Folders are searched at any depth for `suffixes`, or for all files. Hidden files, and the stores
    and runs that corestack wrote, are passed over unless they are named.
    """
    found: dict[str, tuple[str, bool]] = {}
    roots, is_file = [], is_zarr if suffixes else is_one_table
    for source in sources:
        if "://" in source:
            found[source] = (source, True)
            continue
        for match in _matches(source):
            is_folder = match.is_dir() and not is_file(match)
            roots.append(absolute(match if is_folder else match.parent))
            for path in _walk(match, is_file, set()) if is_folder else [match]:
                if not is_folder or suffixes is None or suffix_of(path.name) in suffixes or path.is_dir():
                    key = absolute(path)
                    found[key] = (str(path), not is_folder or found.get(key, ("", False))[1])
                    limits.at_most(len(found), limits.FILES, "files", source)
    root = None
    with suppress(ValueError):  # There are no folders, or they are on several drives.
        root = os.path.commonpath(sorted(set(roots)))
    return [
        InputFile(path, as_text(_shown(key, root)), named) for key, (path, named) in sorted(found.items())
    ]


def suffix_of(name: str) -> str:
    """In lower case, and looking through compression: `.csv` for `a.CSV.gz`."""
    rest, suffix = os.path.splitext(name.lower())  # noqa: PTH122 (pathlib is slow for thousands of files)
    inner = os.path.splitext(rest)[1]  # noqa: PTH122
    return inner if suffix in _PACKED and inner[1:].isalpha() else suffix


def stem_of(name: str) -> str:
    """The name less its suffixes. The `.01` of `lr_0.01` is not one."""
    suffix = suffix_of(name)
    return name[: name.lower().rindex(suffix)] if suffix[1:2].isalpha() else name


def _matches(source: str) -> list[Path]:
    matches = expand(source)
    if not matches:
        cause = "matches no file" if any(mark in source for mark in "*?[") else "does not exist"
        raise InputError(f"{source} {cause}.")
    return [Path(match) for match in matches]


def _walk(folder: Path, is_file: Callable[[Path], bool], visited: set[Path]) -> Iterator[Path]:
    if folder.resolve() in visited:
        return
    visited.add(folder.resolve())
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}.") from None
    for entry in entries:
        if entry.name.startswith((".", "~$")) or entry.name in _NEVER_DATA or _is_our_result(entry):
            continue
        if entry.is_dir() and not is_file(entry):
            yield from _walk(entry, is_file, visited)
        elif entry.is_dir() or entry.is_file() or entry.is_symlink():
            yield entry


def _is_our_result(path: Path) -> bool:
    """A run's folder is searched if it holds a file of the user's, but its predictions are no input."""
    is_of_a_run = path.stem == "predictions" and is_store(str(path.with_name("preds.zarr")))
    return is_our_output(path) or (is_of_a_run and Existing(str(path)).is_our("predictions"))


def absolute(path: Path) -> str:
    """Links are not followed, as a link's own name may be the model's."""
    return os.path.normpath(path.absolute())


def _shown(path: str, root: str | None) -> str:
    if root is None or "://" in path:
        return Path(path).name
    return path[len(root) :].lstrip(os.sep).replace(os.sep, "/")
