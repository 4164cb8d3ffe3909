"""The plan: all that must be known to read a pool. `guess` proposes it and `load` follows it.

A sources YAML is a plan written out. `None` is a question that is still open, and an empty value says "none".
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from corestack_cli.core.conversion import Scale
from corestack_cli.formats.table import CsvOptions

Names = tuple[str, ...]
Where = Mapping[str, Names]
"""Keeps the rows in which each of these columns holds one of its values. An empty cell is ""."""

ROW_NUMBERS = {"#row0": 0, "#row1": 1}
"""Id columns that every file has: the number of the row, counted from 0 or from 1."""


@dataclass(frozen=True)
class Source:
    """Some rows of one model's predictions."""

    file: str
    columns: Names = ()
    """Part of an array is named as NumPy indexes it, as in `probs[:, 2]`."""
    classes: Names = ()
    """The class of each column, unless they are all the classes in order, or the positive one alone."""
    scale: Scale | None = None
    where: Where = field(default_factory=dict)
    confidence_in: str | None = None
    """The column of hard labels, where the prediction is the probability of whichever label that is."""
    part: str | None = None
    """What a file of several models calls this one."""
    numbers: tuple[int, ...] = ()
    """Among hard labels, the number that stands for each class."""
    ids: str | None = None
    """With `labels` and `folds`: a file that holds them for just these rows, in the same order."""
    labels: str | None = None
    folds: str | None = None

    @property
    def companions(self) -> Names:
        return tuple(file for file in (self.ids, self.labels, self.folds) if file)


Combine = Literal["folds", "parts", "overlay", "average"]


@dataclass(frozen=True)
class Model:
    sources: tuple[Source, ...]
    combine: Combine | None = None
    """How several sources make one model.

    `folds` and `parts` are put end to end, and only the former number the folds. Each source of an `overlay`
    lists every row and is blank outside its fold. Those to `average` each predict every row.
    """


@dataclass(frozen=True)
class FilePlan:
    """How one file is written, and which of its columns describe its rows."""

    csv: CsvOptions | None = None
    id_col: Names | None = None
    label_col: Names | None = None
    fold_col: Names | None = None


@dataclass(frozen=True)
class Plan:
    models: Mapping[str, Model] = field(default_factory=dict)
    task: str | None = None
    classes: Names | None = None
    label_values: Names = ()
    """How the labels spell each class, if not by its name."""
    unnamed_columns: tuple[int, ...] = ()
    """The class that the label or column number 0, 1, ... stands for, if they are not in that order."""

    labels: str | None = None
    """With `folds`: a file that holds them for all the models."""
    folds: str | None = None
    id_col: Names | None = None
    """With `label_col` and `fold_col`: for every file that has these columns, unless `files` names others."""
    label_col: Names | None = None
    fold_col: Names | None = None
    files: Mapping[str, FilePlan] = field(default_factory=dict)

    rows_of: str | None = None
    """The model whose rows the pool has, where they are not those of the label file."""
    order: Literal["file", "ids", "folds"] = "file"
    """Of that model's rows: as it lists them, sorted by id, or each fold's where the fold file has it.

    Files with no ids are taken to be in this order.
    """
    repeats: Literal["average", "group"] | None = None
    """Whether rows that share an id are copies of one row, or different rows that stay in one fold."""
    passes: int | None = None
    """How many times repeated cross-validation lists each row, where there are no ids to show it."""
    drop_rows: int | None = None
    """How many rows at the start were only trained on."""
    ignore_label: int | None = None
    on_missing: str = "refuse"

    group_col: str | None = None
    weight_col: str | None = None
    slice_col: Names = ()
    time_col: str | None = None
    time_ordered: bool | None = None

    skipped: Mapping[str, str] = field(default_factory=dict)
    """The files that are not read, each with the reason."""
    reasons: Names = ()
    """Why the less obvious guesses were made."""

    def of_file(self, path: str) -> FilePlan:
        return self.files.get(path, FilePlan())

    @property
    def sources(self) -> Iterator[Source]:
        return (source for model in self.models.values() for source in model.sources)

    @property
    def shared_files(self) -> Names:
        return tuple(dict.fromkeys(file for file in (self.labels, self.folds) if file))

    @property
    def paths(self) -> Names:
        """Every file that is read."""
        of_models = (file for source in self.sources for file in (source.file, *source.companions))
        return tuple(dict.fromkeys([*of_models, *self.shared_files]))

    @property
    def is_complete(self) -> bool:
        """Whether nothing is left to guess about the files and their columns."""
        are_described = all(source.columns and source.scale for source in self.sources)
        are_combined = all(model.combine or len(model.sources) == 1 for model in self.models.values())
        return bool(self.task and self.classes and self.repeats and are_described and are_combined)
