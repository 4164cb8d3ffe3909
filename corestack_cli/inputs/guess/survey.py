"""Opening the files that may be of a pool, and finding those that show what its rows and labels are."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

from corestack_cli.core.errors import InputError
from corestack_cli.inputs import names
from corestack_cli.inputs.discover import InputFile, suffix_of
from corestack_cli.inputs.guess.arrays import KnownSizes
from corestack_cli.inputs.guess.folder import TABLES, Folder, says_predictions
from corestack_cli.inputs.guess.opening import (
    named_file,
    open_companion,
    open_companions,
    open_sample,
    open_stated,
    with_companions,
)
from corestack_cli.inputs.guess.predictions import is_marked, likely_predictions
from corestack_cli.inputs.guess.rows import Given, first_model
from corestack_cli.inputs.guess.sample import FileSample, Kind
from corestack_cli.inputs.naming import files_of_side, model_names, role_of, words_of
from corestack_cli.inputs.open_files import OpenFiles

NAMED_OOF = 2

_SUMMARY_ROWS = 30
_MOST_LEADS = 12
_MOST_CLUES = 3


@dataclass(frozen=True)
class Survey:
    folder: Folder
    given: Given
    candidates: Sequence[FileSample]
    """The files that may hold predictions."""
    companions: Mapping[Kind, Sequence[FileSample]]
    """Those that are named for labels, folds or ids."""
    labels: FileSample | None = None
    """With `folds`: the file that the user gave."""
    folds: FileSample | None = None
    others: Sequence[InputFile] = ()
    """The files of the test rows, which are not opened unless the label's name is wanted."""
    unreadable: Mapping[InputFile, InputError] = field(default_factory=dict)

    @cached_property
    def leads(self) -> list[FileSample]:
        """One file of each layout, the likeliest to hold a model's out-of-fold predictions first."""
        sizes = Counter(file.n_rows for file in self.candidates)

        def likeliness(file: FileSample) -> tuple[int, ...]:
            first = self._first_models[file]
            signs = [says_predictions(file.file), is_marked(first) or not file.named]
            has_label = any(names.label_rank(column.name) > names.MAYBE_LABEL for column in first.free)
            is_of_rows = bool(likely_predictions(first)) and not self.is_summary(file)
            size = sizes[file.n_rows], file.n_rows
            return is_of_rows, any(signs), side_rank(file), sum(signs) + has_label, *size

        return sorted(self._first_models, key=likeliness, reverse=True)[:_MOST_LEADS]

    def is_summary(self, lead: FileSample) -> bool:
        """As a short table beside longer ones is, such as a leaderboard."""
        longest = max(first.n_rows for first in self._first_models.values())
        first = self._first_models[lead]
        has_label = any(names.label_rank(c.name) in (names.LABEL, names.SURE_LABEL) for c in first.free)
        is_short = first.n_rows < min(_SUMMARY_ROWS, longest / 2) and lead.fold is None
        return is_short and not (has_label and is_marked(first))

    @cached_property
    def _first_models(self) -> dict[FileSample, FileSample]:
        layouts = {(layout_of(file), file.n_rows): file for file in reversed(self.candidates)}
        return {file: first_model(file) for file in sorted(layouts.values(), key=self.candidates.index)}


def layout_of(file: FileSample) -> object:
    """The same for files that one script wrote for different models."""
    if file.named:
        return frozenset(name.casefold() for name in file.columns)
    return suffix_of(file.path), tuple((column.width, column.discrete) for column in file.columns.values())


def side_rank(file: FileSample) -> int:
    """How plainly its path says that its rows are out of fold."""
    if "oof" in words_of(file.stem):
        return NAMED_OOF
    return {"oof": 1, "train": -1, "test": -1}.get(role_of([*file.file.shown.split("/")[:-1], file.stem]), 0)


def surveys(folder: Folder, given: Given, files: OpenFiles) -> Iterator[Survey]:
    """Of the files that are not named as test files; then of those that are, which may be held out too."""
    plan = given.plan
    labels, folds = (
        open_companion(named_file(path), files, "oof", given) if path else None
        for path in (plan.labels, plan.folds)
    )
    if plan.models:
        known = _sizes([labels, folds])
        stated = [file for name in plan.models for file in open_stated(name, given, files, "oof", known)]
        yield Survey(folder, given, stated, {}, labels, folds)
        return
    models = [file for file in folder.data if file not in folder.kinds]
    own = set(files_of_side(models, "oof"))
    for side in filter(None, (own, set(models) - own)):
        found = [file for file in folder.data if file in side or file in folder.kinds]
        yield _survey(folder, found, labels, folds, given, files)
    if not models:
        yield _survey(folder, folder.data, labels, folds, given, files)


def of_both_sides(survey: Survey, files: OpenFiles) -> Survey:
    return _survey(survey.folder, survey.folder.data, survey.labels, survey.folds, survey.given, files)


def _survey(
    folder: Folder,
    found: Sequence[InputFile],
    labels: FileSample | None,
    folds: FileSample | None,
    given: Given,
    files: OpenFiles,
) -> Survey:
    files.open_all({file.path: given.of(file.path).csv for file in found})
    faults: dict[InputFile, InputError] = {}
    kinds = open_companions(
        {f: folder.kinds[f] for f in found if f in folder.kinds}, files, "oof", given, faults
    )
    companions: dict[Kind, list[FileSample]] = {}
    for kind, sample in kinds.values():
        # Beside test predictions, `y_test` is theirs unless these models predict it.
        is_theirs = len(found) < len(folder.data) and role_of([sample.stem]) == "test"
        companions.setdefault(kind, []).append(replace(sample, is_stray=is_theirs))

    known = _sizes([labels, folds, *companions.get("labels", ())])
    rest = [file for file in found if file not in kinds and file not in faults]
    candidates = []
    for file, model in zip(rest, model_names(rest), strict=True):
        try:
            candidates.append(replace(open_sample(file, files, "oof", given, known), model=model))
        except InputError as error:
            faults[file] = error
    others = [file for file in folder.data if file not in set(found)]
    return Survey(
        folder, given, with_companions(candidates, companions), companions, labels, folds, others, faults
    )


def _sizes(companions: Sequence[FileSample | None]) -> KnownSizes:
    known = [file for file in companions if file]
    flags = (sum(c.width for c in file.free if c.flags) for file in known)
    return KnownSizes({file.n_rows for file in known}, max(flags, default=0))


def label_names_elsewhere(survey: Survey, lead: FileSample, holders: Sequence[FileSample]) -> set[str]:
    """In lower case: what a submission fills in, the test table lacks, or a model's column is called."""
    training = [{name.casefold() for name in holder.columns} for holder in holders if holder.named]
    clues = {n.casefold() for g in likely_predictions(lead) for n in g.columns if len(g.columns) == 1}
    clues = clues if len(clues) == 1 else set()
    tests = sorted(survey.others, key=lambda file: file.parts[-1].lower() != "test")
    tables = [file for file in (*survey.folder.templates, *tests) if suffix_of(file.path) in TABLES]
    for file in tables[:_MOST_CLUES]:
        with suppress(InputError):
            columns = [name.casefold() for name in lead.files.table(file.path).columns]
            if file.parts[-1].lower() == "test":
                lacking = (own - set(columns) for own in training if set(columns) < own)
                clues |= {name for own in lacking for name in own if not names.is_fold(name) and len(own) < 3}
            elif len(columns) == 2:
                clues |= {name for name in columns if not names.is_id(name)}
    return clues
