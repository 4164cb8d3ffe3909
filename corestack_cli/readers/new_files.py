"""Finding and opening the new files of the models that a blend needs, and of no others."""

from collections.abc import Sequence
from dataclasses import replace

from corestack_cli.core.errors import InputError
from corestack_cli.readers.decode.formats import decode
from corestack_cli.readers.decode.lazy import Scratch
from corestack_cli.readers.decode.table import Table
from corestack_cli.readers.discover import Found
from corestack_cli.readers.meaning.files import (
    Folder,
    Input,
    Opened,
    listed_inputs,
    open_companion,
    open_input,
    sort_files,
)
from corestack_cli.readers.meaning.job import (
    Job,
    as_hard_labels,
    given_file,
    make_job,
    open_companions,
    without_doubles,
)
from corestack_cli.readers.meaning.plan import with_roles
from corestack_cli.readers.meaning.roles import Hints
from corestack_cli.readers.meaning.sources import read_sources
from corestack_cli.readers.naming import match_names
from corestack_cli.readers.new_pool import Known
from corestack_cli.readers.reader import Expected
from corestack_cli.readers.wording import listing


def open_new_job(
    sources: Sequence[str], expected: Expected, wanted: Sequence[str], scratch: Scratch
) -> tuple[Job, str]:
    """The job, and what to tell the user if a model turns out to be missing."""
    known, listed = Known(expected.oof), read_sources(sources)
    models = known.oof["models"]
    folder = Folder([], {}) if listed else sort_files(sources, "test", [expected.labels])
    inputs = (
        listed_inputs(listed)
        if listed
        else list(map(Input, folder.predictions, match_names(folder.predictions, models)))
    )
    files = [
        open_new(given, decode(given.file.path, scratch), known, scratch)
        for given in inputs
        if given.name in wanted
    ]
    others = [given for given in inputs if given.name not in models]
    clue = f" Found {listing(dict.fromkeys(given.name for given in inputs), 12)}." if inputs else ""
    if not set(wanted) <= {file.input.name for file in files}:
        for given in others:
            try:
                files.append(open_new(given, decode(given.file.path, scratch), known, scratch))
            except InputError as error:
                clue += f"\n{error}"
    if (
        len(models) == len(files) == 1
        and files[0].roles.model is None
        and not known.source(models[0]).get("part")
    ):
        files = [replace(files[0], input=replace(files[0].input, name=models[0]))]
    hints = Hints(ids=known.hints().ids, labels=known.hints().labels)
    given_labels = (
        {}
        if expected.labels is None
        else {"label": open_companion(given_file(expected.labels), "label", "test", hints, scratch)}
    )
    found = open_companions(folder, "test", hints, scratch) | {"fold": []}
    skipped: dict[Found, str] = {}
    files = [
        *without_doubles([f for f in files if f.input.name in models], skipped),
        *(f for f in files if f.input.name not in models),
    ]
    try:
        return make_job(files, given_labels, found, skipped), clue
    except InputError:  # Several files that could be the labels, which nobody asked for.
        return make_job(files, given_labels, found | {"label": []}, skipped), clue


def open_new(given: Input, table: Table, known: Known, scratch: Scratch) -> Opened:
    """Open a table with the OOF file's columns as hints, where it has them."""
    hints = known.hints(given.name)
    if not all(name in table.columns for name in hints.predictions):
        hints = replace(hints, predictions=())
    if not table.named:
        # Positions mean little: a test file often lacks the label's column.
        discrete = [
            name for name, column in table.columns.items() if column.discrete and len(table.columns) > 1
        ]
        hints = replace(
            hints,
            ids=[n for n in hints.ids if n in discrete],
            labels=[n for n in hints.labels if n in discrete],
        )
    opened = open_input(given, table, "test", hints, _likely_rows(table, known), scratch)
    if known.oof.get("joined_by") == "position" and "none" in known.oof.get("settings", {}).get("id_col", ()):
        opened = with_roles(opened, ids=(), row_number=None)
    opened = with_roles(opened, fold=None, repeat=None)
    if opened.roles.predictions:
        return opened
    hard = as_hard_labels(opened)
    if hard is None:
        raise InputError(f"{table.path} has no column of predictions. It has {listing(table.columns)}.")
    return hard


def _likely_rows(table: Table, known: Known) -> set[int]:
    """An array of all the models has them along the axis that is as long as their number."""
    stacked = sum(str(known.source(model).get("part")).startswith("#") for model in known.oof["models"])
    shapes = [array.shape for array in getattr(table, "arrays", {}).values() if len(array.shape) > 1]
    return {
        shape[1] if shape[0] == stacked else shape[0]
        for shape in shapes
        if stacked in shape[:2] and shape[0] != shape[1]
    }
