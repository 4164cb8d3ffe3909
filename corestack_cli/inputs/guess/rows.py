"""The columns that say where a row comes from: its fold, its repeat, its model and its side."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corestack_cli.core import limits
from corestack_cli.core.arrays import Array, Bools, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing
from corestack_cli.inputs import names
from corestack_cli.inputs.class_names import class_key
from corestack_cli.inputs.columns import NONE, find_columns
from corestack_cli.inputs.guess.sample import ColumnSample, FileSample
from corestack_cli.inputs.load.facts import NO_FOLD, fold_numbers
from corestack_cli.inputs.naming import Side, role_of, words_of
from corestack_cli.inputs.plan import FilePlan, Names, Plan, Where
from corestack_cli.inputs.raw_labels import RawLabels

_RESAMPLE = re.compile(r"(fold|bootstrap|resample|slice|training)[_ ]?\d+(\.rep\d+)?", re.IGNORECASE)
_REPEAT = re.compile(r"repeat[_ ]?\d+", re.IGNORECASE)
_FEWEST_ROWS_OF_A_MODEL = 10


@dataclass(frozen=True)
class Given:
    """What the options and a sources YAML say."""

    plan: Plan
    pred_col: Names = ()
    model_col: str | None = None
    positive: str | None = None
    align: bool = False
    """Then models that all predict the other class are to be flipped."""

    def of(self, path: str) -> FilePlan:
        return self.plan.of_file(path)

    def joins_by_position(self, path: str) -> bool:
        own = self.of(path).id_col
        return (self.plan.id_col if own is None else own) in ((), (NONE,))


def with_row_roles(file: FileSample, given: Given) -> FileSample:
    plan, own = given.plan, given.of(file.path)

    def stated(of_file: Names | None, shared: Sequence[str | None] | None) -> Names:
        return find_columns(file.columns, of_file if of_file is not None else shared or ())

    predictions = stated(file.stated.columns or None if file.stated else None, given.pred_col)
    file = file.with_roles(
        ids=stated(own.id_col, [name for name in plan.id_col or () if name != NONE]),
        fold=stated(own.fold_col, plan.fold_col)[:1],
        models=stated(None, [given.model_col]),
        predictions=predictions,
        apart=stated(None, [plan.weight_col]),
    )
    labels = stated(own.label_col, plan.label_col)
    discrete = [c for c in file.free if c.width == 1 and c.discrete and file.named and c.name not in labels]

    resamples = [column.name for column in discrete if _all_match(_RESAMPLE, column)]
    repeats = [c.name for c in discrete if names.is_repeat(c.name) or _all_match(_REPEAT, c)]
    folds = [
        c.name for c in discrete if names.is_fold(c.name) and not _says_side(c) and c.name not in repeats
    ]
    folds.sort(key=lambda name: ("fold" not in name.lower(), len(name), name))
    is_open = own.fold_col is None and plan.fold_col != ()
    models = [column.name for column in discrete if names.is_model(column.name)]
    return file.with_roles(
        fold=file.roles.fold or tuple((resamples or folds)[:1] if is_open else ()),
        repeats=tuple(repeats),
        models=file.roles.models or tuple(sorted(models, key=lambda name: ("config" in name, name))),
        apart=(*file.roles.apart, *resamples, *folds, *(c.name for c in discrete if _says_side(c))),
    )


def _all_match(pattern: re.Pattern[str], column: ColumnSample) -> bool:
    return not column.numeric and all(pattern.fullmatch(text) for text in np.unique(column.filled)[:50])


def _says_side(column: ColumnSample) -> bool:
    if names.side_flag(column.name):
        return column.flags
    values = () if column.numeric or column.distinct > 4 else np.unique(column.filled).tolist()
    roles = {role_of([value]) if len(words_of(value)) == 1 else None for value in values}
    return bool(roles) and roles <= {"train", "oof", "test"}


def rows_of_side(file: FileSample, side: Side) -> Where:
    """Where a column says which rows were held out, those of one side."""
    for name in file.roles.apart:
        if _says_side(file.columns[name]):
            roles = {value: _side_of(value, name) for value in file.values_in(name) if value}
            wanted = "test" if side == "test" else _held_out(file, name, roles)
            if len(set(roles.values())) > 1 and wanted in roles.values():
                return {name: tuple(value for value, role in roles.items() if role == wanted)}
    return {}


def _side_of(value: str, column: str) -> str:
    if (flagged := names.side_flag(column)) is None:
        return role_of([value])
    return flagged if class_key(value) == "1" else "train" if flagged == "test" else "test"


def _held_out(file: FileSample, column: str, roles: dict[str, str]) -> str | None:
    """`None` if all the rows were: each then has a fold and a label, and is listed once."""
    coded = file.coded(column)
    of_row = coded.by_row((roles.get(value, "") for value in coded.values), "")
    unfolded, tests = _unfolded(file), of_row == "test"
    label = max(file.columns, key=names.label_rank)
    are_labelled = bool(names.label_rank(label)) and _has_labels(file, label, tests)
    if not unfolded.any() and (are_labelled or not tests.any()) and _lists_rows_once(file):
        return None
    if "oof" in roles.values() or "train" not in roles.values():
        return "oof" if "oof" in roles.values() else "test"
    only_train_has_folds = unfolded[tests].all() and not unfolded.all()
    return "test" if are_labelled and not only_train_has_folds else "train"


def _lists_rows_once(file: FileSample) -> bool:
    ids = (name for name in file.columns if names.is_id(name) or names.is_row_number(name))
    return any(len(file.values_in(name)) == file.n_rows for name in ids)


def unmarked_test_rows(file: FileSample, oof_rows: int) -> Where:
    """In a file of both sides with no column to say which: the rows with no label and no fold."""
    label, fold = next(iter(file.roles.labels), None), next(iter(file.roles.fold), None)
    unlabelled = RawLabels(file.path, file.cells(label)).missing if label else np.ones(file.n_rows, bool)
    unfolded = _unfolded(file)
    marks = {name: rows for name, rows in ((label, unlabelled), (fold, unfolded)) if name and not rows.all()}
    if len(marks) == 2 and (unlabelled & unfolded).any():
        return {name: values_of(file, name, unlabelled & unfolded) for name in marks}
    for name, rows in marks.items():
        # The start of a time split is in no fold either, but it has labels.
        is_rest = rows.any() and oof_rows and np.count_nonzero(~rows) % oof_rows == 0
        if is_rest and not (label and _has_labels(file, label, rows)):
            return {name: values_of(file, name, rows)}
    return {}


def folded_rows(file: FileSample) -> Where:
    """The rows that are in a fold, unless all or none are."""
    unfolded = _unfolded(file)
    is_mixed = unfolded.any() and not unfolded.all()
    return {name: values_of(file, name, ~unfolded) for name in file.roles.fold if is_mixed}


def values_of(file: FileSample, name: str, rows: Bools) -> Names:
    return tuple(dict.fromkeys(file.texts_at(name, np.flatnonzero(rows))))


def _unfolded(file: FileSample) -> Bools:
    if not file.roles.fold:
        return np.ones(file.n_rows, bool)
    coded = file.coded(file.roles.fold[0])
    are_tests = coded.by_row((role_of([value]) == "test" for value in coded.values), False)
    return np.asarray((fold_numbers(file.cells(file.roles.fold[0])) <= NO_FOLD) | are_tests)


def _has_labels(file: FileSample, label: str, rows: Bools) -> bool:
    """One value in every row is a placeholder."""
    return len(set(values_of(file, label, rows)) - {""}) > 1


def numbered(file: FileSample, columns: Sequence[str]) -> tuple[Ints, int]:
    """Each row's place among the distinct combinations of these columns, and how many there are."""
    numbers, count = np.zeros(file.n_rows, np.int64), 1
    for name in columns:
        coded = file.coded(name)
        numbers, count = numbers * (len(coded.values) + 1) + coded.codes + 1, count * (len(coded.values) + 1)
        if count > 4 * file.n_rows:
            distinct, numbers = np.unique(numbers, return_inverse=True)
            count = len(distinct)
    is_used = np.bincount(numbers, minlength=count) > 0
    return (np.cumsum(is_used) - 1)[numbers], int(is_used.sum())


def by_model(file: FileSample) -> dict[str, FileSample]:
    """The rows of each model of a long table, by what it calls them. `{"": file}` for any other table."""
    columns: list[str] = []
    for name in _model_columns(file):
        if numbered(file, [*columns, name])[1] > numbered(file, columns)[1] > 0:
            columns = [
                other for other in columns if numbered(file, [name, other])[1] > numbered(file, [name])[1]
            ]
            columns.append(name)
    if not columns:
        only = [file.values_in(name)[0] for name in _model_columns(file)[:1]]
        return {"".join(only): file}
    numbers, count = numbered(file, columns)
    limits.at_most(count, limits.MODELS, "models", file.path)
    firsts = np.sort(np.unique(numbers, return_index=True)[1])
    texts = [file.texts_at(name, firsts) for name in columns]
    return {
        "/".join(filter(None, values)): file.only_where(
            {n: (v,) for n, v in zip(columns, values, strict=True)}
        )
        for values in zip(*texts, strict=True)
    }


def _model_columns(file: FileSample) -> Names:
    is_whole = file.stated is not None and file.has_stated_columns and file.stated.part is None
    return () if is_whole else file.roles.models


def first_model(file: FileSample) -> FileSample:
    """The rows of the model that a long table starts with."""
    return file.only_where({name: file.texts_at(name, np.arange(1)) for name in _model_columns(file)})


def with_model_columns(file: FileSample) -> FileSample:
    """Any column that lists the same labelled rows again for each of its values tells models apart."""
    label = next(iter(file.roles.labels), None)
    while label is not None and file.columns[label].width == 1:
        part = first_model(file)
        columns = (*part.free, *(part.columns[name] for name in part.roles.ids))
        settings = sorted(c.name for c in columns if c.width == 1 and 1 < c.distinct <= len(c.rows) / 4)
        name = next((name for name in settings if _repeats_the_labels(part, name, label)), None)
        if name is None:
            break
        ids = tuple(other for other in file.roles.ids if other != name)
        file = file.with_roles(models=(*file.roles.models, name), ids=ids)
    return file


def _repeats_the_labels(file: FileSample, name: str, label: str) -> bool:
    numbers, count = numbered(file, [name])
    sizes = np.bincount(numbers)
    if sizes.min() != sizes.max() or sizes.min() < _FEWEST_ROWS_OF_A_MODEL:
        return False
    others = [numbered(file, [other])[0] for other in file.roles.ids if other != name]
    runs = file.coded(label).codes[np.lexsort((*others, numbers))].reshape(count, -1)
    return bool((runs == runs[0]).all()) and is_irregular(runs[0])


def refuse_several_targets(file: FileSample) -> None:
    """Where one model's rows come again, with other labels, for each value of a column such as `dataset`."""
    for name, column in file.columns.items():
        if column.numeric or name in file.roles.labels or not names.is_data_set(name) or column.distinct < 2:
            continue
        ids = [n for n in file.columns if n != name and (n in file.roles.ids or names.is_id(n))]
        if ids and numbered(file, [*ids, name])[1] > 1.5 * numbered(file, ids)[1]:
            raise InputError(
                f"{file.path} lists its rows again for each {name!r} ({listing(file.values_in(name))}), so "
                "it holds several targets. Save a column for each, or choose one with "
                f"`where: {{{name}: ...}}` in a sources YAML."
            )


def one_repeat(file: FileSample) -> FileSample:
    """Of repeats whose copies neither ids nor labels can pair, just the first: the rest are no new rows."""
    label = next(iter(file.roles.labels), None)
    part = first_model(file)
    for name in file.roles.repeats if label and file.columns[label].width == 1 else ():
        numbers, count = numbered(part, [name])
        if count > 1 and np.ptp(np.bincount(numbers)) == 0:
            runs = part.coded(label or "").codes[np.argsort(numbers, kind="stable")].reshape(count, -1)
            is_paired = (runs == runs[0]).all() and is_irregular(runs[0]) and (np.diff(numbers) >= 0).all()
            if (np.sort(runs) == np.sort(runs[0])).all() and not is_paired:
                return file.only_where({name: file.values_in(name)[:1]})
    return file


def is_irregular(labels: Array) -> bool:
    """Sorted or cyclic labels can repeat by design. An irregular run repeats only because its rows do."""
    periods = range(1, min(len(labels) // 2, 64) + 1)
    is_cyclic = any((labels[period:] == labels[:-period]).all() for period in periods)
    changes = int(np.count_nonzero(np.diff(labels)))
    return not is_cyclic and changes > min(len(labels) // 2, len(set(labels)) + 3)
