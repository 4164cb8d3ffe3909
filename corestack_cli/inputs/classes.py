"""The pool's classes, and how labels and columns are spelt in terms of them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from corestack_cli.core import limits
from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.targets import Classes, Multilabel, Target, Values, target_of
from corestack_cli.core.wording import listing
from corestack_cli.inputs.class_names import as_integers, in_class_order, positions_in
from corestack_cli.inputs.plan import Names, Plan
from corestack_cli.inputs.raw_labels import RawLabels, tags_of
from corestack_cli.inputs.refusal import AdvisedError


@dataclass(frozen=True)
class ClassIndex:
    target: Target
    label_values: Names
    """How the labels spell each class."""
    unnamed: tuple[int, ...]
    """The class of each column of a model whose columns have no names."""

    @staticmethod
    def of(plan: Plan) -> "ClassIndex":
        target = target_of(plan.task or "", plan.classes or ())
        in_order = tuple(range(len(target.names)))
        values, unnamed = plan.label_values or target.names, plan.unnamed_columns or in_order
        if len(values) != len(in_order) or set(unnamed) != set(in_order):
            raise InputError(
                "`label_values` and `unnamed_columns` must have one entry for each of `classes`."
            )
        return ClassIndex(target, values, unnamed)

    @property
    def names(self) -> Names:
        return self.target.names

    @property
    def takes_one_column(self) -> bool:
        """Whether one number for each row is a whole prediction."""
        return len(self.names) == 1 or (len(self.names) == 2 and isinstance(self.target, Classes))

    def encode(self, truth: RawLabels, by_position: bool = False) -> Floats:
        """Class indices, targets, or for multilabel `(N, C)` flags; NaN where a row has no label."""
        if isinstance(self.target, Values):
            return self._from_values(truth)
        if truth.is_matrix:
            return self._from_flags(truth)
        if isinstance(self.target, Multilabel):
            return self._from_tags(truth)
        values = truth.coded.values
        indices = self.indices_of(values, by_position)
        if unknown := unmatched(values, indices):
            raise InputError(
                f"{truth.where}: unknown label {listing(unknown)}, first in row "
                f"{truth.first_row_of(unknown[0])}. The classes are {listing(self.label_values)}."
            )
        return truth.coded.by_row(indices, np.nan)

    def indices_of(self, values: Sequence[str], by_position: bool = False) -> list[int]:
        """The class that each value spells, or -1. With `by_position`, it may be another encoding."""
        options = [positions_in(values, self.label_values), positions_in(values, self.names)]
        numbers, count = as_integers(values), len(self.names)
        if numbers is not None and (by_position or as_integers(self.label_values) is None):
            for first in (0, 1):
                options.append([self.unnamed[n - first] if 0 <= n - first < count else -1 for n in numbers])
        elif by_position and len(values) == count and as_integers(self.names) is not None:
            options.append([self.unnamed[at] for at in positions_in(values, in_class_order(values))])
        return next((option for option in options if -1 not in option), options[0])

    def numbering(self, values: Sequence[str] = ()) -> tuple[int, ...]:
        """Of each class, in hard labels that hold these values: its own number, or its place from 0 or 1."""
        places = np.argsort(self.unnamed)
        own = filter(None, (as_integers(self.label_values), as_integers(self.names)))
        options = [*own, places.tolist(), (places + 1).tolist()]
        held = set(as_integers(values) or ())
        return tuple(next((option for option in options if held <= set(option)), options[0]))

    def columns_of(self, where: str, width: int, headers: Names | None) -> Ints:
        """The class of each of a model's columns, by what their `headers` call them, or else by position."""
        count, headers = len(self.names), headers or ()
        is_lone = width == 1 and self.takes_one_column
        are_numbers = as_integers(headers) is not None
        indices = self.indices_of(headers, by_position=are_numbers and len(headers) == count)
        may_lack = isinstance(self.target, Classes) and (width > 1 or is_lone)
        if -1 not in indices and len(set(indices)) == width and (width == count or may_lack):
            return np.array(indices)
        if is_lone and not headers:
            return np.array([count - 1])
        if width != count and not is_lone:
            raise self._width_error(where, width, headers)
        if is_lone or (not are_numbers and max(indices) >= 0):
            raise InputError(
                f"{where} has a column for {listing(unmatched(headers, indices) or headers)}, but the "
                f"classes are {listing(self.names)}."
            )
        return np.array(self.unnamed)

    def _width_error(self, where: str, width: int, headers: Names) -> InputError:
        has = f"{where} has {width} column{'s' * (width > 1)} of predictions"
        has += f" ({listing(headers)})" if headers else ""
        if isinstance(self.target, Values):
            wanted = "one target" if self.target.is_scalar else f"the targets {listing(self.names)}"
            cause = f"{has}, but the labels have {wanted}."
        else:
            cause = (
                f"{has}, but there are {len(self.names)} classes ({listing(self.label_values)}). If it lacks "
                "a class, name its columns for their classes."
            )
        advice = {"pred_col": "--pred-col chooses other columns.", "task": "--task says what is predicted."}
        if len(self.names) == 1:
            advice["quantiles"] = "--quantiles gives the levels of quantile forecasts."
        return AdvisedError(cause, **advice)

    def _from_values(self, truth: RawLabels) -> Floats:
        """A row that lacks any of its targets has no label."""
        numbers, count = truth.numbers, len(self.names)
        if numbers is None or numbers.shape[1:] != ((count,) if count > 1 else ()):
            raise AdvisedError(
                f"{truth.where}: regression needs one number for each row{' and target' * (count > 1)}.",
                label_col="Name the label with --label-col.",
            )
        limits.check_magnitude(numbers, truth.where)
        sizes = np.abs(np.nan_to_num(numbers)).max(axis=0)
        if ((sizes > 0) & (sizes < 1 / limits.MAGNITUDE)).any():
            raise InputError(f"{truth.where}: every label is below {1 / limits.MAGNITUDE:g}, the limit.")
        if count == 1:
            return numbers
        numbers = numbers[:, np.argsort(self.columns_of(truth.where, count, truth.columns))]
        return np.where(np.isnan(numbers).any(axis=1, keepdims=True), np.nan, numbers)

    def _from_flags(self, truth: RawLabels) -> Floats:
        flags = truth.numbers
        if flags is None or flags.shape[1:] != (len(self.names),):
            raise InputError(
                f"{truth.where} must have a column of zeros and ones for each of {len(self.names)} classes."
            )
        flags = flags[:, np.argsort(self.columns_of(truth.where, flags.shape[1], truth.columns))]
        labelled, several = ~np.isnan(flags).all(axis=1), isinstance(self.target, Multilabel)
        sound = ((flags == 0) | (flags == 1)).all(axis=1) & (several or flags.sum(axis=1) == 1)
        if not sound[labelled].all():
            wanted = "only zeros and ones" if several else "a single 1 among zeros"
            raise InputError(f"{truth.where}, row {np.argmax(labelled & ~sound) + 1}: labels need {wanted}.")
        return flags.astype(np.float32) if several else np.where(labelled, flags.argmax(axis=1), np.nan)

    def _from_tags(self, truth: RawLabels) -> Floats:
        coded = truth.cells.coded()
        flags = np.zeros((len(coded.values) + 1, len(self.names)), np.float32)
        for row, (value, tags) in enumerate(zip(coded.values, tags_of(coded.values), strict=True)):
            indices = self.indices_of(tags)
            if -1 in indices:
                raise InputError(
                    f"{truth.where}: unknown label in {value!r}. The classes are {listing(self.names)}."
                )
            flags[row, indices] = 1
        return flags[coded.codes]


def unmatched(values: Sequence[str], positions: Sequence[int]) -> list[str]:
    return [value for value, position in zip(values, positions, strict=True) if position < 0]
