"""Laying every planned file onto one frame."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice

import numpy as np

from corestack_cli.core import limits
from corestack_cli.core.errors import InputError
from corestack_cli.formats.lazy import Scratch
from corestack_cli.inputs.decode.cells import ArrayCells
from corestack_cli.inputs.decode.table import Arrays
from corestack_cli.inputs.join.facts import NO_FOLD, fold_numbers
from corestack_cli.inputs.join.frame import Frame, keys_of
from corestack_cli.inputs.join.labels import RowMapping
from corestack_cli.inputs.join.loader import Loader
from corestack_cli.inputs.join.sheets import Sheet, end_to_end, load_facts, overlaid
from corestack_cli.inputs.meaning.classes import Classes
from corestack_cli.inputs.meaning.companions import Job
from corestack_cli.inputs.meaning.opened import Opened
from corestack_cli.inputs.meaning.plan import Planned

_GLANCE_ROWS = 200
_WITNESSES = 3
_R_ROW_NUMBERS = (".row", "rowIndex", "row_ids")


def shared_sheets(job: Job, scratch: Scratch, ignored: int | None = None) -> list[Sheet]:
    """The files of ids, labels and folds that serve all the models."""
    ids = None if any(file.roles.ids for file in job.files) else job.ids
    sheets = []
    for file in filter(None, (ids, job.labels, job.folds)):
        sheet = load_facts(file, scratch, ignored)
        if _may_start_with_header(file) and sheet.rows == job.files[0].count_rows(scratch) + 1:
            note = f"The 0 that {file.input.file.shown} starts with was taken for its header."
            sheet = replace(sheet.take(np.arange(1, sheet.rows)), note=note)
        sheets.append(sheet)
    return sheets


def assemble(
    job: Job,
    plans: Sequence[Planned],
    shared: Sequence[Sheet],
    loader: Loader,
    threads: int,
    merges: bool | None = None,
    drops_strangers: bool = False,
) -> Frame:
    """OOF rows take the label file's order where ids allow it, and otherwise the order of most files."""
    bundles = _bundles(plans)
    sheets = _model_sheets(job, bundles, {sheet.rows for sheet in shared}, loader, threads)
    leading = list(islice(sheets, _WITNESSES))
    if not leading:
        raise InputError(f"{plans[0].opened.path} holds none of the models that are needed.")
    base = first = leading[0]
    ordered = None
    if first.ids and _has_row_numbers(bundles[0][0].opened, job):
        shared = [_with_row_numbers(sheet, first) for sheet in shared]
        numbers = next(iter(first.ids.values())).numbers()
        base = first if numbers is None else first.take(np.argsort(numbers, kind="stable"))
    elif ordered := _in_labels_order(shared, leading, loader.classes):
        shared = ordered
    # A file of ids or labels gives new rows their ids only if they have none of their own.
    keyed = [sheet for sheet in shared if len(sheet.ids) == len(first.ids) or not first.ids]
    if keyed and (loader.side == "oof" or (not first.ids and keyed[0].rows == first.rows)):
        base = max(keyed, key=lambda sheet: bool(sheet.ids))
    frame = Frame.around(base, loader.classes, loader.scratch, merges if first.ids else False)
    frame.drops_strangers = drops_strangers
    for sheet in shared:
        frame.add_facts(sheet)
    for sheet in chain(leading, sheets):
        frame.add_models(sheet, _by_fold(sheet, frame) if loader.side == "oof" else None)
        limits.at_most(len(frame.members), limits.MODELS, "models", sheet.file)
    frame.by_id &= not ordered  # The labels were still joined by position.
    return frame


def _in_labels_order(
    shared: Sequence[Sheet], models: Sequence[Sheet], classes: Classes
) -> list[Sheet] | None:
    """`shared`, with ids for labels that have none, if the models or a file of ids have any to give."""
    labels = next((sheet for sheet in shared if sheet.truth and not sheet.ids), None)
    keyed = [sheet for sheet in shared if sheet.ids]
    if labels is None:
        return None
    if keyed and keyed[0].rows == models[0].rows:
        models = [replace(m, ids=m.ids or keyed[0].ids) for m in models if m.rows == keyed[0].rows]
    if not models[0].ids:
        return None
    from corestack_cli.inputs.join.label_order import with_ids

    for sheet in shared:
        if "fold" in sheet.facts and models[0].by_fold and sheet.rows == models[0].rows:
            # Each fold's rows may lie where the fold file has that fold.
            places = np.argsort(fold_numbers(sheet.facts["fold"]), kind="stable")
            keyed.append(models[0].take(np.argsort(places)))
    ordered = with_ids(labels, [*keyed, *(model for model in models if model.ids)], classes)
    sheets = (ordered if sheet is labels else sheet for sheet in shared)
    keyed = [replace(s, ids=s.ids or ordered.ids) if s.rows == labels.rows else s for s in sheets]
    return keyed if ordered.ids else None


def _may_start_with_header(file: Opened) -> bool:
    """pandas heads a nameless column `0`, which in a column of whole numbers looks like one of them."""
    table, head = file.table, file.first_column.head
    is_bare_text = not (isinstance(table, Arrays) or table.named) and len(table.columns) == 1
    return is_bare_text and bool(np.all(head[0] == 0))


def _bundles(plans: Sequence[Planned]) -> list[list[Planned]]:
    """The files of each model's folds together, led by a bundle in the commonest order of ids."""
    by_models: dict[tuple[str, ...], list[Planned]] = {}
    for planned in sorted(plans, key=lambda p: (p.opened.input.name, p.opened.input.fold or 0)):
        names = (planned.opened.input.name, *sorted({model.name for model in planned.models}))
        by_models.setdefault(names, []).append(planned)
    orders = {names: _first_ids(bundle[0].opened) for names, bundle in by_models.items()}
    votes = Counter(orders.values())

    def unfitness(names: tuple[str, ...]) -> tuple[bool, int, bool]:
        order = orders[names]
        return not order, -votes[order], bool(order) and list(order[0]) != sorted(order[0])

    return [by_models[names] for names in sorted(by_models, key=unfitness)]


def _first_ids(opened: Opened) -> tuple[tuple[str | float, ...], ...]:
    heads = (opened.table.columns[name].head for name in opened.roles.ids)
    return tuple(tuple(head[:_GLANCE_ROWS].ravel().tolist()) for head in heads)


def _model_sheets(
    job: Job, bundles: Sequence[Sequence[Planned]], whole: set[int], loader: Loader, threads: int
) -> Iterator[Sheet]:
    """OOF folds become one sheet. Test folds stay apart, to be checked before they are averaged."""
    for sheets in loader.each(bundles, threads):
        by_models: dict[tuple[str, ...], list[Sheet]] = {}
        for sheet in sheets:
            for companion in job.own.get(sheet.file, ()):
                sheet = sheet.beside(load_facts(companion, loader.scratch, loader.ignored))
            by_models.setdefault(tuple(member.name for member in sheet.members), []).append(sheet)
        for _, folds in sorted(by_models.items()):
            if len(folds) == 1 or (loader.side == "test" and _share_rows(folds[0], folds[1])):
                yield from folds
            elif loader.side == "oof" and all(_lists_all_rows(fold, folds[0], whole) for fold in folds):
                yield overlaid(folds, loader.scratch)
            else:
                yield end_to_end(folds)


def _share_rows(one: Sheet, other: Sheet) -> bool:
    if not one.ids or len(one.ids) != len(other.ids):
        return True
    return bool((keys_of(one.ids).find(keys_of(other.ids)) >= 0).any())


def _lists_all_rows(fold: Sheet, first: Sheet, whole: set[int]) -> bool:
    if fold.rows != first.rows or len(fold.ids) != len(first.ids):
        return False
    pairs = zip(fold.ids.values(), first.ids.values(), strict=True)
    return all(own.same_as(cells) for own, cells in pairs) if first.ids else fold.rows in whole


def _has_row_numbers(file: Opened, job: Job) -> bool:
    """In a column of its own, or in a file such as `val_idx_fold0.npy` beside it."""
    beside = (one.roles.row_number in one.roles.ids for one in job.own.get(file.path, ()))
    return file.roles.row_number is not None or (not file.roles.ids and any(beside))


def _with_row_numbers(sheet: Sheet, model: Sheet) -> Sheet:
    """A data frame's index points at the rows of the label file, counted from 0 or, in R, from 1."""
    name, cells = next(iter(model.ids.items()))
    numbers = cells.numbers()
    if sheet.ids or numbers is None or not 0 <= numbers.min() <= numbers.max() <= sheet.rows:
        return sheet
    first = int(numbers.max() == sheet.rows or (numbers.min() > 0 and name in _R_ROW_NUMBERS))
    return replace(sheet, ids={name: ArrayCells(np.arange(first, sheet.rows + first))})


def _by_fold(sheet: Sheet, frame: Frame) -> RowMapping | None:
    """Without ids, the fold file says where each fold's rows go, and which rows a time split omits."""
    if (sheet.ids and frame.keys is not None) or "" not in frame.folds:
        return None
    folds = frame.folds[""]
    rows = np.flatnonzero(folds > NO_FOLD)
    if not sheet.by_fold:
        return RowMapping.of(rows, frame.rows) if sheet.rows == len(rows) < frame.rows else None
    own = fold_numbers(sheet.facts["fold"])
    sizes, wanted = (np.bincount(numbers[numbers > NO_FOLD]).tolist() for numbers in (own, folds))
    if sizes != wanted or sheet.rows != len(rows):
        raise InputError(
            f"The folds of {sheet.file} have {sizes[:10]} rows, but those of the fold file have "
            f"{wanted[:10]}. Save ids with each fold's predictions."
        )
    targets = np.empty(sheet.rows, np.intp)
    targets[np.argsort(own, kind="stable")] = rows[np.argsort(folds[rows], kind="stable")]
    return RowMapping.of(targets, frame.rows)
