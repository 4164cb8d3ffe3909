"""Following a sample submission: its ids, its order of rows and its headers."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.core.targets import Classes, Quantiles, Values
from corestack_cli.core.wording import listing, rows_text
from corestack_cli.formats.arrow import strings
from corestack_cli.formats.cells import ColumnCells
from corestack_cli.formats.files import open_file
from corestack_cli.formats.scratch import Scratch
from corestack_cli.formats.table import FileTable, unnamed
from corestack_cli.inputs.class_names import as_integers, class_key, class_names, positions_in
from corestack_cli.inputs.columns import find_columns
from corestack_cli.inputs.keys import Keys
from corestack_cli.inputs.names import is_id, names_an_id
from corestack_cli.inputs.oof_plan import OofPlan
from corestack_cli.methods.metrics import metric_named
from corestack_cli.writers.columns import Column, IdColumn, LabelColumn, TopColumn, target_column
from corestack_cli.writers.forecasts import level_columns_of
from corestack_cli.writers.table_layout import TableLayout
from corestack_cli.writers.writer import Export

_PROBABILITY_OF = re.compile(r"^(p|prob|proba|probability|pred|is)_|_(prob|proba|probability)$")


def template_layout(export: Export, path: str) -> TableLayout:
    with Scratch() as scratch:
        table = open_file(path, scratch)
        if table.csv and not table.named:
            # Numbered classes above placeholders look like one more row, but for the name of the id.
            headed = open_file(path, scratch, replace(table.csv, header=True))
            table = headed if names_an_id(next(iter(headed.columns))) else table
        if not table.named:
            raise InputError(f"The template {path} has no header to follow.")
        ids = _id_columns(export, table)
        targets = [name for name in table.columns if name not in ids]
        cells = {name: table.columns[name].cells() for name in (*ids, *targets[:1])}
    if not targets:
        raise InputError(f"The template {path} has no column for the predictions.")
    texts = [cells[name].text() for name in ids]
    by_name = dict(zip(targets, _target_columns(export, targets, cells[targets[0]], path), strict=True))
    columns = [IdColumn(name, ids.index(name)) if name in ids else by_name[name] for name in table.columns]
    columns = [replace(one, name="") if one.name == unnamed(at) else one for at, one in enumerate(columns)]
    return TableLayout(columns, texts, _order(export, ids, texts, len(cells[targets[0]]), path))


def _id_columns(export: Export, table: FileTable) -> list[str]:
    """The pool's id columns; else those that are left once the predictions have theirs."""
    pool, names = export.pool, list(table.columns)
    shared = find_columns(table.columns, list(pool.ids))
    if shared and len(shared) == len(pool.ids):
        return list(shared)
    classes = OofPlan.of(export.oof).classes
    by_class = len(names) >= len(pool.classes) > 1 and pool.task != "binary"
    if pool.task == "binary" and len(names) > 1:
        by_class = min(positions_in(class_names(names[-2:], classes.names), classes.names)) >= 0
    width = len(pool.classes) if by_class and not all(map(is_id, names[:-1])) else 1
    named = [name for name in names if is_id(name)]
    return named if len(named) == len(names) - width else names[: len(names) - width]


def _order(export: Export, names: Sequence[str], ids: Sequence[Any], rows: int, path: str) -> Ints | None:
    pool = export.pool
    if not ids or not pool.ids:
        if rows != pool.n_rows:
            raise InputError(
                f"The template {path} has {rows_text(rows)}, but there are {pool.n_rows:,} predictions."
            )
        if ids:
            _refuse_two_orders(Keys(dict(zip(names, ids, strict=True))), path)
            log.info(f"The predictions have no ids, so they are taken to be in the order of {path}.")
        return None
    if len(ids) != len(pool.ids):
        raise InputError(
            f"The template {path} must have the id columns of the predictions: {listing(pool.ids)}."
        )
    own = Keys({name: strings(column[0 : pool.n_rows].tolist()) for name, column in pool.ids.items()})
    theirs = Keys(dict(zip(pool.ids, ids, strict=True)))
    if theirs.same_as(own):
        return None
    order = own.find(theirs)
    if (order < 0).any():
        raise InputError(
            f"The template {path} has {rows_text(int((order < 0).sum()))} with no prediction, such as id "
            f"{theirs.shown(int(order.argmin()))}. The predictions' ids look like {own.shown(0)}."
        )
    if own.numbered()[1] < pool.n_rows:
        raise InputError(f"The predictions' ids repeat, so they cannot be put in the order of {path}.")
    if left_out := pool.n_rows - len(np.unique(order)):
        log.warning(
            f"The template {path} lacks {rows_text(left_out)} of the predictions, which are left out."
        )
    return order


def _refuse_two_orders(ids: Keys, path: str) -> None:
    """Predictions with no ids are in the order of the test table, which may not be the template's."""
    test = Path(path).with_stem("test")
    if not test.is_file():
        return
    with Scratch() as scratch:
        table = open_file(str(test), scratch)
        if not ids.columns.keys() <= table.columns.keys():
            return
        theirs = Keys({name: table.columns[name].cells().text() for name in ids.columns})
    rows = theirs.find(ids)
    if len(theirs) == len(ids) and rows.min() >= 0 and (np.diff(rows) < 0).any():
        raise InputError(
            f"The predictions have no ids, and {test} lists the rows in another order than the template "
            f"{path}. Save them with their ids, or give a template in their order."
        )


def _target_columns(export: Export, names: Sequence[str], sample: ColumnCells, path: str) -> list[Column]:
    pool = export.pool
    if isinstance(pool.target, Quantiles):
        return level_columns_of(export, names, path)
    hard = export.settings.write == "labels"
    shown, is_regression = sample.coded().values[:1000], isinstance(pool.target, Values)
    if top := _top(shown, export, len(names), path):
        return [TopColumn(names[0], _spellings(" ".join(shown).split(), export), top)]
    if is_regression:
        # A template of whole numbers for a blend that has cut points asks for grades.
        hard |= bool(export.grades) and as_integers(shown) is not None
    if len(names) > 1 or not (isinstance(pool.target, Classes) or pool.target.is_scalar):
        indices = _classes_of(names, export, path)
        return [target_column(name, export, index, hard) for name, index in zip(names, indices, strict=True)]
    if is_regression:
        return [target_column(names[0], export, 0, hard)]
    spellings = _spellings(shown, export)
    if export.settings.write is None:
        hard = pool.task == "multiclass" or _wants_labels(shown, export, path)
    if not hard and pool.task == "multiclass":
        raise InputError(
            f"The template {path} has one column, which cannot hold {len(pool.classes)} probabilities."
        )
    if not hard:
        return [target_column(names[0], export, _class_named(names[0], pool.classes, path))]
    if as_integers(shown) and max(positions_in(shown, spellings)) < 0:
        log.warning(f"The template {path} holds numbers, but the labels are written as {listing(spellings)}.")
    return [LabelColumn(names[0], spellings)]


def _classes_of(names: Sequence[str], export: Export, path: str) -> list[int]:
    """The class or target that each of the template's columns is for."""
    pool, classes = export.pool, OofPlan.of(export.oof).classes
    if len(names) != len(pool.classes):
        has = f"the {'targets' if isinstance(pool.target, Values) else 'classes'} {listing(pool.classes)}"
        raise InputError(
            f"The template {path} has {len(names)} columns to fill ({listing(names)}), but the blend has "
            f"{'one value' if len(pool.classes) == 1 else has}."
        )
    called = class_names(names, classes.names)
    for own in export.headers if max(classes.indices_of(called)) < 0 else ():
        if sorted(own) == sorted(names) and list(own) != list(names):
            raise InputError(
                f"The template {path} has the order {listing(names)}, and the predictions {listing(own)}. "
                "The blend knows its columns only by place, so save both in the order of the OOF files."
            )
    return list(classes.columns_of(f"The template {path}", len(names), called).tolist())


def _top(shown: Sequence[str], export: Export, n_columns: int, path: str) -> int | None:
    """How many classes a cell is to list: as --top says, or else as the longest cell of the template does."""
    pool, top = export.pool, export.settings.top
    if top is not None and n_columns > 1:
        raise InputError(f"--top fills one column, and the template {path} has {n_columns} to fill.")
    if top is not None or n_columns > 1 or pool.task != "multiclass":
        return top
    classes = OofPlan.of(export.oof).classes
    lists = (classes.indices_of(cell.split()) for cell in shown if classes.indices_of([cell])[0] < 0)
    longest = max((len(own) for own in lists if 2 * own.count(-1) < len(own)), default=1)
    if longest > 1:
        return min(longest, len(pool.classes))
    # A placeholder shows no length, but MAP@k does.
    listed = (export.metric or "").partition("@")[2]
    return min(int(listed), len(pool.classes)) if listed and export.settings.write is None else None


def _class_named(header: str, classes: Sequence[str], path: str) -> int:
    """The positive one of two classes, unless the header is the other's name, as in `cat` or `prob_cat`."""
    negative, name = classes[0], class_key(header)
    # A header such as `0` or `target_0` is as likely to number the column.
    if as_integers([negative]) or class_key(negative) not in (name, _PROBABILITY_OF.sub("", name)):
        return 1
    log.warning(f"The column {header!r} of {path} gets the probability of {negative!r}, not {classes[1]!r}.")
    return 0


def _spellings(shown: Sequence[str], export: Export) -> list[str]:
    """Each class as the template spells it, or else as the labels did."""
    classes = OofPlan.of(export.oof).classes
    truths = ("False", "True") if shown and shown[0].lower() in ("true", "false") else ()
    if truths and len(classes.names) == 2 and min(positions_in(truths, classes.label_values)) >= 0:
        cased = str.upper if shown[0].isupper() else str.lower if shown[0].islower() else str
        return [cased(truths[at]) for at in positions_in(classes.label_values, truths)]
    by_name = -1 in positions_in(shown, classes.label_values) and -1 not in positions_in(shown, classes.names)
    return list(classes.names if by_name else classes.label_values)


def _wants_labels(shown: Sequence[str], export: Export, path: str) -> bool:
    """Of a binary template. A column of zeros could stand for either, so the blend's metric decides."""
    classes = OofPlan.of(export.oof).classes
    if (
        not shown
        or min(classes.indices_of(shown)) < 0
        or any("." in value for value in shown if value[:1].isdigit())
    ):
        return False
    if not all(value.isdigit() for value in shown) or as_integers(shown) not in ([0], [1]):
        return True
    hard = export.metric is not None and metric_named(export.metric).needs_decisions
    chosen, other = ("labels", "probabilities") if hard else ("probabilities", "labels")
    log.warning(
        f"The template {path} holds only {shown[0]}, so {chosen} are written. `--write {other}` changes that."
    )
    return hard
