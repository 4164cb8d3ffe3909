"""Labels in several columns: one for each class, or for each regression target."""

import re
from collections.abc import Iterator, Sequence

from corestack_cli.inputs import names
from corestack_cli.inputs.class_names import as_integers, class_names
from corestack_cli.inputs.guess.evidence import are_the_same, fit_of
from corestack_cli.inputs.guess.grouping import Group
from corestack_cli.inputs.guess.row_keys import labels_at
from corestack_cli.inputs.guess.sample import ColumnSample, FileSample
from corestack_cli.inputs.plan import Names

_BOUNDARY = re.compile(r"[_.\- ]|(?<=[a-z])(?=\d)")
_NUMBERED = re.compile(r"(.*?)\d+")
_MOST_DECIMALS = 7
_MOST_COMPARED = 12


def label_sets(
    columns: Sequence[ColumnSample], file: FileSample, lead: FileSample, groups: Sequence[Group]
) -> dict[Names, int]:
    """Those `columns` that pair with the `lead`'s, as `cat` or `true_cat` does with `pred_cat`."""
    single = [column for column in columns if column.numeric and column.width == 1]
    flags = [column.name for column in single if column.flags]
    fractions = [c.name for c in lead.free if not (c.discrete or _is_copied(c.name, file, lead))]
    for option in (list(filter(names.label_rank, flags)), flags):
        if paired := _paired(option, fractions):
            return {tuple(paired): names.CERTAIN_LABEL}

    numeric = [column.name for column in single]
    measured = [column.name for column in single if not column.discrete and names.label_rank(column.name)]
    predicted = fractions if file is not lead else list(filter(names.is_surely_prediction, fractions))
    for pairs in (_paired(measured, fractions), _paired(numeric, predicted), *_in_order(numeric, predicted)):
        if pairs and _are_targets(pairs, file, lead):
            return {tuple(pairs): names.CERTAIN_LABEL}
    is_as_wide = len(flags) > 1 and any(group.width == len(flags) for group in groups)
    return {tuple(flags): names.MAYBE_LABEL} if is_as_wide else {}


def _paired(option: Sequence[str], predictions: Sequence[str]) -> dict[str, str]:
    """Each column that some prediction is named for, with the last of those."""
    called = {end: name for name in predictions for end in _ends(name.casefold())}
    spellings = zip(option, class_names(option, ()), strict=True) if len(option) > 1 else ()
    pairs = {column: called[name.casefold()] for column, name in spellings if name.casefold() in called}
    return pairs if len(pairs) > 1 and len(predictions) % len(pairs) == 0 else {}


def _in_order(option: Sequence[str], predictions: Sequence[str]) -> Iterator[dict[str, str]]:
    """Series that are numbered apart but as long, as `d_1914` to `d_1941` and `F1` to `F28` are."""
    for own in _series(option):
        yield from (
            dict(zip(own, theirs, strict=True)) for theirs in _series(predictions) if len(theirs) == len(own)
        )


def _series(columns: Sequence[str]) -> list[list[str]]:
    by_stem: dict[str, list[str]] = {}
    for name in columns:
        if numbered := _NUMBERED.fullmatch(name):
            by_stem.setdefault(numbered[1], []).append(name)
    return [own for own in by_stem.values() if len(own) > 1]


def _are_targets(pairs: dict[str, str], file: FileSample, lead: FileSample) -> bool:
    """`target` and `target_log` are one. Features may be numbered too, so there the values must agree."""
    labels = list(pairs)[:_MOST_COMPARED]
    are_numbered = as_integers(class_names(labels, ())) is not None
    if are_numbered and any(
        names.label_rank(c.name) >= names.LABEL for c in file.free if c.name not in pairs
    ):
        return False
    values = file.matrix(labels) if file is lead else labels_at(file, tuple(labels), lead)
    if values is None:
        return not are_numbered
    if len({own.argsort(kind="stable").tobytes() for own in values.T}) < len(labels):
        return False
    fits = (fit_of(values[:, at : at + 1], lead.matrix([pairs[name]])) for at, name in enumerate(labels))
    return not are_numbered or 2 * sum(fit is not None and fit.predicts for fit in fits) >= len(labels)


def _is_copied(name: str, holder: FileSample, file: FileSample) -> bool:
    """From the holder to a file of predictions, as a label or a feature may be, perhaps rounded."""
    theirs = labels_at(holder, (name,), file) if holder is not file and name in holder.columns else None
    if theirs is None or theirs.dtype.kind != "f":
        return False
    own = file.matrix([name])
    return are_the_same(own, theirs) or any(
        are_the_same(own, theirs.round(decimals)) for decimals in range(1, _MOST_DECIMALS)
    )


def _ends(name: str) -> Iterator[str]:
    """The name, and what comes before and after each boundary in it."""
    yield name
    for found in _BOUNDARY.finditer(name):
        yield from (name[: found.start()], name[found.end() :])
