"""Which of a table's columns are its ids, labels, folds and predictions."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

from corestack_cli.core.scales import is_distribution
from corestack_cli.inputs.decode.table import Column, FileTable, unnamed
from corestack_cli.inputs.meaning import vocabulary
from corestack_cli.inputs.meaning.class_names import class_names
from corestack_cli.inputs.meaning.columns import find_columns, side_by_side
from corestack_cli.inputs.meaning.predictions import prediction_columns, with_unmarked_models
from corestack_cli.inputs.naming import role_of, words_of

_ALPHABET = 8
NO_IDS = "none"
"""The `--id-col` that joins rows by position."""


@dataclass(frozen=True)
class Hints:
    """Columns that the user named, or that the OOF files had. A table that lacks one is guessed at."""

    ids: Sequence[str] = ()
    labels: Sequence[str] = ()
    predictions: Sequence[str] = ()
    fold: str | None = None
    group: str | None = None
    weight: str | None = None
    model: str | None = None


@dataclass(frozen=True)
class Roles:
    ids: tuple[str, ...] = ()
    row_number: str | None = None
    """A data frame's index, which may or may not point at the rows of the label file."""
    labels: tuple[str, ...] = ()
    fold: str | None = None
    repeat: str | None = None
    group: str | None = None
    weight: str | None = None
    model: str | None = None
    side: str | None = None
    """Says of each row whether it is train, val or test."""
    predictions: tuple[str, ...] = ()
    spare: tuple[str, ...] = ()
    """Columns that nothing explains, of which one may be the label."""

    @property
    def facts(self) -> dict[str, str]:
        """By role, the other columns that say something of each row."""
        roles = ("fold", "repeat", "group", "weight", "model", "side")
        return {role: name for role in roles if (name := getattr(self, role))}


def assign_roles(table: FileTable, hints: Hints, labels_only: bool = False) -> Roles:
    """A column takes the first role that fits it, so the order here is the order of precedence."""
    ids, labels, predictions = (find_columns(table, n) for n in (hints.ids, hints.labels, hints.predictions))
    fold, group, weight, model = (
        next(iter(find_columns(table, [name])), None)
        for name in (hints.fold, hints.group, hints.weight, hints.model)
    )
    predictions = () if labels_only else predictions
    classes = _named_like_classes(table)
    labels = tuple(n for n in labels if n not in predictions and (n not in classes or n in hints.labels))
    taken = {*ids, *labels, *predictions, fold, weight, model}
    free = {n: column for n, column in table.columns.items() if n not in taken and column.filled.size}

    def take(test: Callable[[Column], object]) -> str | None:
        fitting = (n for n, column in free.items() if column.width == 1 and n not in classes and test(column))
        return next((free.pop(name).name for name in fitting), None)

    side = None if labels_only else take(_says_side)
    fold = fold or _tidymodels_fold(free) or take(lambda c: c.discrete and vocabulary.is_fold(c.name))
    repeat = take(lambda c: c.discrete and vocabulary.is_repeat(c.name))
    model = model or (None if labels_only else take(lambda c: c.discrete and vocabulary.is_model(c.name)))
    take(lambda c: vocabulary.is_weight(c.name))
    labels = labels or _take_label(free, classes)
    row_number = take(lambda column: _is_row_number(column, table))
    if not ids and NO_IDS not in hints.ids:
        ids = _take_ids(free, table, list(filter(None, (fold, repeat, model, side))), row_number is not None)
    free.pop(group or "", None)
    roles = Roles(ids, row_number, labels, fold, repeat, group, weight, model, side, predictions)
    if not labels_only and not predictions:
        roles = _with_predictions(roles, list(free.values()), table)
    used = {*roles.predictions, *roles.labels}
    spare = [name for name in free if name not in used and not vocabulary.is_derived(name)]
    spare = [n for n in spare if labels_only or n.lower() == "score" or not vocabulary.is_prediction(n)]
    return replace(roles, spare=tuple(spare))


def _tidymodels_fold(free: dict[str, Column]) -> str | None:
    """A column of `Fold1`, `Fold2` and so on, whatever its name. tidymodels calls it `id`."""
    resamples = [
        name
        for name, column in free.items()
        if not column.numeric
        and all(words_of(str(text))[:1] in (["fold"], ["repeat"]) for text in column.filled[:20])
        and column.distinct < len(column.head) / 2
    ]
    columns = [free.pop(name) for name in resamples]
    return next((column.name for column in columns if str(column.filled[0]).lower().startswith("fold")), None)


def _named_like_classes(table: FileTable) -> set[str]:
    """Columns such as `W`, `Y` and `True`, which in this company are classes and no weight or label."""
    letters = {name for name in table.columns if len(name) == 1 and name.isalpha()}
    truths = {name for name in table.columns if name.lower() in ("true", "false")}
    fractions = [name for name, column in table.columns.items() if column.width == 1 and not column.discrete]
    sum_to_one = len(fractions) > 1 and is_distribution(side_by_side(table, fractions))
    options = ((letters, len(letters) >= _ALPHABET), (truths, len(truths) == 2), (fractions, sum_to_one))
    return {name for names, are_classes in options if are_classes for name in names}


def _says_side(column: Column) -> bool:
    if vocabulary.side_flag(column.name):
        return column.flags
    values = () if column.numeric or column.distinct > 4 else set(column.filled.tolist())
    roles = {role_of([value]) if len(words_of(value)) == 1 else None for value in values}
    return bool(roles) and roles <= {"train", "oof", "test"}


def _take_label(free: dict[str, Column], classes: Collection[str]) -> tuple[str, ...]:
    is_coordinate = {"x", "z"} <= {name.lower() for name in free}
    usable = (name for name in free if name not in classes and not (is_coordinate and name.lower() == "y"))
    best = max(usable, key=vocabulary.label_rank, default=None)
    return (free.pop(best).name,) if best is not None and vocabulary.label_rank(best) else ()


def _is_row_number(column: Column, table: FileTable) -> bool:
    headless = table.named and column.name == unnamed(0)
    named = vocabulary.is_row_number(column.name) and not vocabulary.is_prediction(column.name)
    return column.numeric and column.discrete and (headless or named)


def _tell_rows_apart(table: FileTable, names: Collection[str]) -> bool:
    rows = list(zip(*(table.columns[name].head.tolist() for name in names), strict=False))
    return bool(rows) and len(set(rows)) >= 0.98 * len(rows)


def _take_ids(
    free: dict[str, Column], table: FileTable, known: Sequence[str], numbered: bool
) -> tuple[str, ...]:
    """The columns named like ids, with as many more as it takes to tell the first rows apart."""
    usable = [
        name
        for name, column in free.items()
        if column.width == 1
        and column.discrete
        and not (column.flags and column.distinct < len(column.head))
        and not vocabulary.is_prediction(name)
        and not vocabulary.mentions_label(name)
        and (vocabulary.is_id(name) or not vocabulary.is_derived(name) or _is_clock(column))
    ]
    plain = [name for name in usable if vocabulary.is_plain_id(name)]
    ids = [name for name in usable if vocabulary.is_id(name) or vocabulary.is_row_number(name)]
    if plain and _tell_rows_apart(table, [plain[0], *known]):
        ids = plain[:1]
    elif ids:
        others = [name for name in usable if name not in ids]
        wider = (ids + others[:count] for count in range(min(len(others), 4) + 1))
        ids = next((key for key in wider if _tell_rows_apart(table, [*key, *known])), ids)
    elif len(table.columns) > 1:
        first = usable[:1] if usable[:1] == list(free)[:1] and not numbered else []
        unnamed_ids = [*first, *(name for name in usable if not free[name].numeric)]
        ids = [name for name in unnamed_ids if _is_unique(table, name, known)][:1]
        if not ids and table.named and not numbered and any(not column.discrete for column in free.values()):
            leading = (usable[:count] for count in range(2, 5) if usable[:count] == list(free)[:count])
            ids = next((key for key in leading if _tell_rows_apart(table, [*key, *known])), [])
    return tuple(free.pop(name).name for name in list(free) if name in ids)


def _is_clock(column: Column) -> bool:
    """A `time` in numbers may be how long a prediction took."""
    return not column.numeric and "time" in words_of(column.name)


def _is_unique(table: FileTable, name: str, known: Sequence[str]) -> bool:
    column = table.columns[name]
    varied = column.distinct > 2 or not column.numeric
    return varied and len(column.head) > 1 and _tell_rows_apart(table, [name, *known])


def _with_predictions(roles: Roles, free: Sequence[Column], table: FileTable) -> Roles:
    if chosen := prediction_columns(table, free):
        # Until the label is known, it is the likeliest column to follow a prediction.
        chosen = with_unmarked_models(table, chosen, free) if roles.labels and table.named else chosen
        labels = roles.labels or _label_for_each(table, chosen, free)
        return replace(roles, predictions=chosen, labels=labels)
    if roles.labels and not any(table.columns[name].discrete for name in roles.labels):
        # A submission names its prediction as the label is named.
        return replace(roles, predictions=roles.labels, labels=())
    return roles


def _label_for_each(table: FileTable, predictions: Sequence[str], free: Sequence[Column]) -> tuple[str, ...]:
    """Columns of zeros and ones that pair with the predictions, as `cat` or `true_cat` with `pred_cat`."""
    flags = [c.name for c in free if c.name not in predictions and c.flags]
    flags = [name for name in flags if not vocabulary.is_prediction(name)]
    for option in ([name for name in flags if vocabulary.mentions_label(name)], flags):
        if len(option) > 1 and table.named:
            names = class_names(option, ())
            if set(names) == set(class_names(predictions, names)):
                return tuple(option)
    return ()
