"""Files of labels, folds or ids: which column they are about, and which predictions they go with."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import get_args

from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing
from corestack_cli.inputs.decode.table import Arrays, FileTable
from corestack_cli.inputs.discover import InputFile
from corestack_cli.inputs.meaning import vocabulary
from corestack_cli.inputs.meaning.columns import find_columns
from corestack_cli.inputs.meaning.files import Kind, Sorted
from corestack_cli.inputs.meaning.opened import Input, Opened
from corestack_cli.inputs.meaning.roles import Hints, Roles, assign_roles
from corestack_cli.inputs.naming import Side, fold_of, role_of, without_fold


@dataclass(frozen=True)
class Job:
    """All the files that make one pool."""

    files: Sequence[Opened]
    """Of predictions."""
    labels: Opened | None = None
    folds: Opened | None = None
    ids: Opened | None = None
    own: Mapping[str, Sequence[Opened]] = field(default_factory=dict)
    """By the path of a file of predictions: the companions that are for it alone."""
    skipped: Mapping[str, str] = field(default_factory=dict)
    label_is_settled: bool = False
    """Whether the user or the other files named the label's column, so that it is no mere guess."""
    label_fault: str | None = None
    """Why a file of labels that lies among new predictions is not used."""


def open_given(path: str, kind: Kind, hints: Hints, decode: Callable[[str], FileTable]) -> Opened:
    """The file of `--labels` or `--folds`."""
    if "://" not in path and not Path(path).exists():
        raise InputError(f"{path} does not exist.")
    return _open(InputFile(path, Path(path).name, named=True), decode(path), kind, "oof", hints)


def open_found(
    files: Sorted, side: Side, hints: Hints, decode: Callable[[str], FileTable]
) -> dict[Kind, list[Opened]]:
    """The companions that lie among the predictions. Any that cannot serve is skipped."""
    found: dict[Kind, list[Opened]] = {"label": [], "fold": [], "id": []}
    for file, kind in files.companions.items():
        try:
            opened = _open(file, decode(file.path), kind, side, hints)
        except InputError as error:
            files.skipped[file] = str(error).replace(file.path, "it")
            files.label_faults.extend([str(error)] if kind == "label" else [])
            continue
        roles = opened.roles
        if {"label": roles.labels or roles.spare, "fold": roles.fold, "id": roles.ids}[kind]:
            found[kind].append(opened)
        else:
            files.skipped[file] = f"no column of {kind}s"
    return found


def open_listed(
    inputs: Sequence[Input], side: Side, hints: Hints, decode: Callable[[str], FileTable]
) -> dict[str, list[Opened]]:
    """`Job.own`, as a sources YAML states it."""
    own: dict[str, list[Opened]] = {}
    counts = Counter(given.name for given in inputs)
    for given, kind in product(inputs, get_args(Kind)):
        if paths := getattr(given.source, f"{kind}s", ()):
            if len(paths) != counts[given.name]:
                raise InputError(f"Model {given.name!r} must list one file of {kind}s for each of its files.")
            file = InputFile(path := paths[given.fold or 0], Path(path).name, named=True)
            own.setdefault(given.file.path, []).append(_open(file, decode(path), kind, side, hints))
    return own


def make_job(
    files: Sequence[Opened],
    given: Mapping[Kind, Opened],
    found: Mapping[Kind, Sequence[Opened]],
    skipped: Mapping[InputFile, str],
) -> Job:
    """A lone companion serves all the models. Several of a kind each serve those beside them."""
    shared, unused = dict(given), dict(skipped)
    own: dict[str, list[Opened]] = {}
    for kind, companions in found.items():
        nearest = {file.path: one for file in files if (one := _nearest(file, companions))}
        used = set(nearest.values())
        if len(used) > 1:
            for path, companion in nearest.items():
                own.setdefault(path, []).append(companion)
        elif kind in shared:
            used = set()
        elif used:
            shared[kind] = next(iter(used))
        elif companions and kind == "label" and not any(file.roles.labels for file in files):
            paths = listing(companion.path for companion in companions)
            raise InputError(f"The labels could be in {paths}. Choose with --labels.")
        unused |= {one.input.file: f"{kind}s that are not needed" for one in companions if one not in used}
    reasons = dict(sorted((file.shown, why) for file, why in unused.items()))
    return Job(files, shared.get("label"), shared.get("fold"), shared.get("id"), own, reasons)


def _open(file: InputFile, table: FileTable, kind: Kind, side: Side, hints: Hints) -> Opened:
    """A file's only column is what the file is said to be, whatever the column's name."""
    if isinstance(table, Arrays):
        table = _as_long_as_labels(table, side, hints)
    alone = len(table.columns) == 1
    roles = Roles(spare=tuple(table.columns)) if alone else assign_roles(table, hints, labels_only=True)
    only = roles.spare if len(roles.spare) == 1 else ()
    if kind == "id":
        roles = replace(roles, ids=roles.ids or only)
        first, stem = next(iter(table.columns.values())), without_fold(file.parts[-1])
        if alone and first.numeric and vocabulary.is_row_number(stem):
            roles = replace(roles, row_number=first.name)
    elif kind == "fold":
        roles = replace(roles, fold=roles.fold or next(iter(only), None))
    elif alone or not hints.labels:
        roles = replace(roles, labels=roles.labels or only)
    return Opened(Input(file), table, roles)


def _as_long_as_labels(table: Arrays, side: Side, hints: Hints) -> Arrays:
    def unlikeliness(name: str) -> tuple[bool, bool, int]:
        rank = vocabulary.label_rank(name)
        return not rank, (role_of([name]) == "test") != (side == "test"), -rank

    ranked = sorted((name for name, array in table.arrays.items() if all(array.shape)), key=unlikeliness)
    if not ranked:
        raise InputError(f"{table.path} holds no values.")
    rows = table.arrays[(*find_columns(table, [*hints.labels, hints.fold]), *ranked)[0]].shape[0]
    return replace(table, arrays={n: table.arrays[n] for n in ranked if table.arrays[n].shape[0] == rows})


def _nearest(file: Opened, companions: Sequence[Opened]) -> Opened | None:
    """The one companion that is in the file's folder or above it, of its fold, and not another model's."""
    if len(companions) < 2:
        return next(iter(companions), None)
    parts = file.input.file.parts
    owner = set(vocabulary.owner_words(parts[-1]))

    def closeness(companion: Opened) -> tuple[int, int]:
        other = companion.input.file
        if other.parts[:-1] != parts[: len(other.parts) - 1] or fold_of(other) not in (None, file.input.fold):
            return 0, 0
        named = set(vocabulary.owner_words(without_fold(other.parts[-1])))
        return (len(other.parts), len(named) + (fold_of(other) is not None)) if named <= owner else (0, 0)

    first, second = sorted(companions, key=closeness, reverse=True)[:2]
    return first if closeness(first) > closeness(second) else None
