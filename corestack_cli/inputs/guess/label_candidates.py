"""The columns that could be the label, each with the rank of its name and what the models say of it."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.inputs import names
from corestack_cli.inputs.columns import find_columns
from corestack_cli.inputs.guess.evidence import Fit, are_the_same, fit_of, is_decision_of
from corestack_cli.inputs.guess.grouping import Group
from corestack_cli.inputs.guess.label_sets import label_sets
from corestack_cli.inputs.guess.predictions import likely_predictions
from corestack_cli.inputs.guess.restatements import is_bound
from corestack_cli.inputs.guess.row_keys import has_ids, labels_at, rows_in, values_at
from corestack_cli.inputs.guess.sample import ColumnSample, FileSample
from corestack_cli.inputs.naming import words_of
from corestack_cli.inputs.plan import Names

_MOST_GROUPS = 12
_LEAST_SLOPE = 0.7
_MOST_ROWS = 0.9


@dataclass(frozen=True, eq=False)
class ModelFile:
    """A file of predictions by which the label is judged."""

    file: FileSample

    @cached_property
    def groups(self) -> list[Group]:
        return likely_predictions(self.file)

    @cached_property
    def columns(self) -> set[str]:
        """Those of its groups."""
        return {name for group in self.groups for name in group.columns}


@dataclass(frozen=True, eq=False)
class Label:
    columns: Names
    holder: FileSample | None
    """`None` if the files of predictions hold it themselves."""
    rank: int
    models: Sequence[ModelFile] = ()
    values: Sequence[Array | None] = ()
    """At the sampled rows of each model, where they can be had."""

    @cached_property
    def fits(self) -> list[Fit]:
        fits = (
            fit_of(values, group.values, group.headers)
            for model, values in self._known
            for group in self.groups_in(model)[:_MOST_GROUPS]
        )
        return list(filter(None, fits))

    @property
    def is_joined(self) -> bool:
        return self.values[0] is not None

    @property
    def is_predicted(self) -> bool:
        return bool(self.fits) and 2 * sum(fit.predicts for fit in self.fits) >= len(self.fits)

    @property
    def is_related(self) -> bool:
        return bool(self.fits) and 2 * sum(fit.is_related for fit in self.fits) >= len(self.fits)

    @property
    def is_overstated(self) -> bool:
        """Whether it varies with the predictions far less than they would have it, as a feature does."""
        return all(fit.slope < _LEAST_SLOPE for fit in self.fits)

    @cached_property
    def is_a_decision(self) -> bool:
        """As a model's own hard labels are, even under the name `label`."""
        if self.holder or self.rank > names.LABEL or _is_shared(self.columns, self.models):
            return False
        return all(
            any(is_decision_of(values[:, :1], g.values) for g in self.groups_in(model) if not g.is_hard)
            for model, values in self._known
        )

    def groups_in(self, model: ModelFile) -> list[Group]:
        return [group for group in model.groups if self.holder or set(group.columns).isdisjoint(self.columns)]

    def is_same_as(self, other: "Label") -> bool:
        pairs = zip(self.values, other.values, strict=True)
        return next((are_the_same(a, b) for a, b in pairs if a is not None and b is not None), False)

    @property
    def _known(self) -> list[tuple[ModelFile, Array]]:
        pairs = zip(self.models, self.values, strict=True)
        return [(model, values) for model, values in pairs if values is not None]


@dataclass(frozen=True)
class LabelSearch:
    models: Sequence[ModelFile]
    stated: Names
    named_elsewhere: Collection[str]
    """In lower case."""

    def in_holder(self, holder: FileSample) -> Iterator[Label]:
        """In a file that is not one of the models'. A stray one's column counts only if it is predicted."""
        rows = [rows_in(holder, model.file) for model in self.models]
        if holder.is_stray and (rows[0] is None or np.mean(rows[0] >= 0) < _MOST_ROWS):
            return
        options = self._options(holder)
        if len(holder.free) == 1:
            rank = max([*options.values(), names.LABEL if names.label_rank(holder.stem) else 0])
            options = {(holder.free[0].name,): rank}
        for columns, rank in options.items():
            label = Label(
                columns, holder, rank, self.models, [values_at(holder, columns, own) for own in rows]
            )
            if self.stated or not holder.is_stray or label.is_predicted or (rank and label.is_related):
                yield label

    def in_models(self) -> Iterator[Label]:
        first = self.models[0]
        for columns, rank in self._options(first.file).items():
            files = (model.file for model in self.models)
            values = [file.matrix(columns) if set(columns) <= file.columns.keys() else None for file in files]
            label = Label(columns, None, rank, self.models, values)
            is_a_model = not label.groups_in(first) or (not rank and self._may_be_a_model(columns[0]))
            if not is_a_model and self._is_of_the_rows(label):
                yield label

    def _options(self, file: FileSample) -> dict[Names, int]:
        """With the rank of their names."""
        if self.stated:
            found = find_columns([column.name for column in file.free], self.stated)
            return {found: names.CERTAIN_LABEL} if found else {}
        first = self.models[0]
        own = [group for group in first.groups if file is first.file]
        classes = {name for g in own if g.is_evident and len(g.columns) > 1 for name in g.columns}
        ranks = {column.name: self._rank(column.name, file) for column in file.free}
        usable = [c for c in file.free if c.name not in classes and _may_be_label(c, ranks[c.name], file)]
        return label_sets(usable, file, first.file, first.groups) | {(c.name,): ranks[c.name] for c in usable}

    def _rank(self, name: str, file: FileSample) -> int:
        first = self.models[0]
        # `pred_price` is named after `price`.
        predictions = first.columns - ({name} if file is first.file else set())
        is_own = file is first.file and name in first.columns
        is_echoed = (
            file.named and not is_own and any(set(words_of(name)) <= set(words_of(n)) for n in predictions)
        )
        is_elsewhere = is_echoed or name.casefold() in self.named_elsewhere
        return max(names.label_rank(name), names.NAMED_ELSEWHERE if is_elsewhere else 0)

    def _may_be_a_model(self, name: str) -> bool:
        """Among nameless models, the label is known by its few decimals, or by being in every file."""
        first = self.models[0]
        if names.is_learner(name) or is_bound(first.file.columns[name], first.file):
            return True
        if name not in first.columns:
            return False
        column, others = first.file.columns[name], (first.file.columns[n] for n in first.columns - {name})
        is_measured = column.is_rounded and not column.discrete and not all(c.is_rounded for c in others)
        return not (is_measured or _is_shared((name,), self.models))

    def _is_of_the_rows(self, label: Label) -> bool:
        """What differs between the files is not, unless it is so plainly a label that they are at odds."""
        if label.rank > names.LABEL or _is_shared(label.columns, self.models) is not False:
            return True
        first = self.models[0]
        is_beside_a_model = any(group.is_marked for group in label.groups_in(first))
        is_plain = label.rank == names.LABEL and first.file.columns[label.columns[0]].discrete
        return is_plain and is_beside_a_model and not label.is_a_decision


def _may_be_label(column: ColumnSample, rank: int, file: FileSample) -> bool:
    name = column.name
    if names.is_surely_prediction(name) or (rank < names.LABEL and file.is_constant(name)):
        return False
    is_an_id = names.is_id(name) or names.is_row_number(name)
    return bool(rank) or (not is_an_id and (column.width == 1 or column.discrete))


def _is_shared(columns: Names, models: Sequence[ModelFile]) -> bool | None:
    """Whether the models' files agree on these columns. `None` where they cannot be compared."""
    first, *others = (model.file for model in models)
    for other in others:
        is_comparable = set(columns) <= other.columns.keys() and other.fold == first.fold
        if is_comparable and (theirs := labels_at(other, columns, first)) is not None:
            # Without ids, a difference may only be one of order.
            return are_the_same(first.matrix(columns), theirs) or (False if has_ids(first) else None)
    return None
