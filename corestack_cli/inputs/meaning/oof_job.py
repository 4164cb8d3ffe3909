"""Opening a user's out-of-fold files, and saying what each is for."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import pairwise

import numpy as np

from corestack_cli.core import limits
from corestack_cli.core.errors import InputError
from corestack_cli.core.scales import is_distribution
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.wording import listing
from corestack_cli.formats.lazy import Scratch
from corestack_cli.inputs.auxiliary.sources_file import read_sources
from corestack_cli.inputs.decode import formats
from corestack_cli.inputs.decode.table import HEAD_ROWS, Arrays, FileTable
from corestack_cli.inputs.discover import InputFile, suffix_of
from corestack_cli.inputs.meaning import vocabulary
from corestack_cli.inputs.meaning.columns import side_by_side
from corestack_cli.inputs.meaning.companions import Job, make_job, open_found, open_given, open_listed
from corestack_cli.inputs.meaning.files import (
    Kind,
    Sorted,
    listed_inputs,
    may_be_anything,
    named_inputs,
    sort_files,
    why_not_predictions,
)
from corestack_cli.inputs.meaning.label_name import find_label_name
from corestack_cli.inputs.meaning.numbered import numbered_folds
from corestack_cli.inputs.meaning.opened import Input, Opened, as_hard_labels, open_input
from corestack_cli.inputs.meaning.roles import Hints
from corestack_cli.inputs.naming import STRONG_PREDICTION_WORDS, model_names, role_of, words_of

_FORMATS = "CSV, TSV, Parquet, Feather, JSON, .npy, .npz, .safetensors, .pt or Zarr"


def hints_of(settings: OofSettings) -> Hints:
    return Hints(
        ids=settings.id_col,
        labels=[settings.label_col] if settings.label_col else [],
        predictions=settings.pred_col,
        fold=settings.fold_col,
        group=settings.named_group_col,
        weight=settings.weight_col,
        model=settings.model_col,
    )


def open_oof_job(sources: Sequence[str], settings: OofSettings, scratch: Scratch) -> Job:
    hints, listed = hints_of(settings), read_sources(sources)
    decode = cache(partial(formats.decode, scratch=scratch))
    paths: dict[Kind, str | None] = {"label": settings.labels, "fold": settings.folds}
    folder = Sorted() if listed else sort_files(sources, "oof", [*paths.values(), settings.costs], decode)
    if not hints.labels and (label := find_label_name(folder, settings.labels, hints, decode)):
        hints = replace(hints, labels=[label])
    settled = bool(hints.labels)
    given = {kind: open_given(path, kind, hints, decode) for kind, path in paths.items() if path}
    found, skipped = open_found(folder, "oof", hints, decode), folder.skipped
    known = list(({kind: found[kind][0] for kind in paths if len(found[kind]) == 1} | given).values())
    labelled = next((one for one in known if one.table.named and len(one.roles.labels) == 1), None)
    if labelled is not None and not hints.labels:
        hints = replace(hints, labels=labelled.roles.labels)

    inputs = listed_inputs(listed) if listed else named_inputs(folder.predictions)
    limits.at_most(len({one.name for one in inputs}), limits.MODELS, "models", sources[0])
    tables = _decode_all(inputs, decode, skipped)
    has_arrays = any(isinstance(table, Arrays) for table in tables.values())
    rows = {one.count_rows(scratch) for one in known} if has_arrays else set()
    files = [open_input(one, table, "oof", hints, rows, scratch) for one, table in tables.items()]
    files = _with_predictions(files, "label" in given, found, skipped)
    if not files:
        reasons = "".join(f"\n  {file.path}: {why}" for file, why in list(skipped.items())[:8])
        raise InputError(
            f"Found no predictions in {', '.join(sources[:5])}. They may be {_FORMATS}. If their column was "
            f"not recognised, name it with --pred-col.{reasons}"
        )
    if not listed and len(files) < len(inputs):
        names = model_names([file.input.file for file in files])
        files = [file.with_input(name=name) for file, name in zip(files, names, strict=True)]
    files = files if listed else numbered_folds(files, rows)
    _refuse_in_sample(files)
    job = make_job(without_doubles(files, skipped), given, found, skipped)
    return replace(job, own=job.own or open_listed(inputs, "oof", hints, decode), label_is_settled=settled)


def without_doubles(files: Sequence[Opened], skipped: dict[InputFile, str]) -> list[Opened]:
    """One model may have several files only if they are its folds, or the same values in two formats.

    Hard labels beside the same model's probabilities, as a submission holds, are left out.
    """
    kept: dict[tuple[str, int | None], Opened] = {}
    for file in sorted(files, key=lambda file: (_is_hard(file), not file.roles.ids)):
        first = kept.setdefault((file.input.name, file.input.fold), file)
        if first is file:
            continue
        if _is_hard(file) and not _is_hard(first):
            skipped[file.input.file] = f"hard labels, beside the numbers of {first.input.file.shown}"
        elif _same_values(first, file):
            skipped[file.input.file] = f"the same as {first.input.file.shown}"
        else:
            raise InputError(
                f"{first.path} and {file.path} would both be the model {file.input.name!r}. Rename one, or "
                "list the files in a sources YAML."
            )
    return sorted(kept.values(), key=lambda file: (file.input.name, file.input.fold or 0))


def _decode_all(
    inputs: Sequence[Input], decode: Callable[[str], FileTable], skipped: dict[InputFile, str]
) -> Mapping[Input, FileTable]:
    tables = {}
    for given in inputs:
        try:
            table = decode(given.file.path)
        except InputError:
            if not may_be_anything(given.file) or len(inputs) == 1:
                raise
            skipped[given.file] = "not a table"
            continue
        if len(inputs) > 1 and not given.source and (why := why_not_predictions(table)):
            skipped[given.file] = why
        else:
            tables[given] = table
    return tables


def _with_predictions(
    files: Sequence[Opened],
    labels_given: bool,
    found: Mapping[Kind, list[Opened]],
    skipped: dict[InputFile, str],
) -> list[Opened]:
    """A file with no fractions holds hard labels, or the true ones, or nothing of use."""
    kept = []
    bare = [file for file in files if not file.roles.predictions and file.roles.labels]
    if any(file.roles.predictions and file.roles.labels for file in files):
        bare = [file for file in bare if not file.roles.spare]
    for file in files:
        is_labels = (bare == [file] or _is_named_for_labels(file)) and len(files) > 1
        is_loose, table = may_be_anything(file.input.file), file.table
        if _is_summary(file, files):
            skipped[file.input.file] = "too few rows for predictions"
        elif file.roles.predictions:
            kept.append(file)
        elif is_labels and not (labels_given or found["label"]):
            found["label"].append(file.with_input(name="", fold=None))
        elif file.roles.fold is not None and not file.roles.spare:
            found["fold"].append(file.with_input(name="", fold=None))
        elif (hard := as_hard_labels(file)) is not None and not is_loose:
            kept.append(hard)
        elif table.named and not (file.input.source or any(map(vocabulary.is_prediction, table.columns))):
            skipped[file.input.file] = "no column of predictions"
        elif is_loose:
            skipped[file.input.file] = "not a table"
        else:
            raise InputError(
                f"{file.path} has no numbers that could be predictions. It has {listing(table.columns)}: "
                "see --pred-col."
            )
    return kept


def _is_named_for_labels(file: Opened) -> bool:
    """As `train_targets_v2.csv` is."""
    stem = file.input.file.parts[-1]
    return bool(file.roles.spare) and vocabulary.mentions_label(stem) and role_of([stem]) == "train"


def _refuse_in_sample(files: Sequence[Opened]) -> None:
    """Where each fold has a `train` and a `test` file, either may be the one that was held out."""
    keyed = [f for f in files if f.input.fold is not None and f.roles.ids and not f.input.source]
    trained = [file for file in keyed if role_of(file.input.file.parts[-1:]) == "train"]
    for one, other in pairwise(trained):
        shared, rows = len(one.rows_shared_with(other)[0]), len(one.first_column.head)
        if one.input.name == other.input.name and rows / 4 < shared < 0.97 * rows:
            raise InputError(
                f"{one.path} and {other.path} share many of their rows, so they are of the rows that each "
                "fold was trained on. Choose the files of the held-out rows with a glob."
            )


def _is_summary(file: Opened, files: Sequence[Opened]) -> bool:
    """Whether it is a short table about the models, such as a leaderboard, and not one of them."""
    rows, columns = file.rows_seen, file.roles.predictions
    could_be = file.table.named or may_be_anything(file.input.file)
    if not could_be or file.input.fold is not None or file.input.source or 2 * rows >= HEAD_ROWS:
        return False
    longer = [other for other in files if other.rows_seen > 2 * rows and other.roles.predictions]
    if not longer or any(_are_alike(file, other) for other in longer):
        return False
    words = {word for name in columns for word in words_of(name)}
    numeric = bool(columns) and all(file.table.columns[name].numeric for name in columns)
    predicts = bool(words & STRONG_PREDICTION_WORDS - {"oof"})
    return not predicts and not (numeric and is_distribution(side_by_side(file.table, columns)))


def _are_alike(file: Opened, other: Opened) -> bool:
    same_format = file.table.named or suffix_of(file.path) == suffix_of(other.path)
    return same_format and set(file.table.columns) == set(other.table.columns)


def _is_hard(file: Opened) -> bool:
    return all(file.table.columns[name].discrete for name in file.roles.predictions)


def _same_values(first: Opened, second: Opened) -> bool:
    one, other = (side_by_side(file.table, file.roles.predictions) for file in (first, second))
    rows = (min(len(one), len(other)) + 1) // 2
    comparable = one.dtype.kind == other.dtype.kind == "f" and one.shape[1] == other.shape[1]
    return comparable and np.allclose(one[:rows], other[:rows], atol=1e-5, equal_nan=True)
