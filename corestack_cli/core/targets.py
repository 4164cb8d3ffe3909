"""What is being predicted. Nothing else may infer that from the width of an array."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from corestack_cli.core.arrays import Floats


@dataclass(frozen=True)
class _Named:
    names: tuple[str, ...]
    """Of the columns of a prediction."""

    @property
    def is_scalar(self) -> bool:
        """Whether a prediction is written as one number: its last column."""
        return False

    def outputs(self, label: str) -> dict[str, int]:
        """The columns that are written, by their headers. A scalar is headed as the `label` was."""
        if self.is_scalar:
            return {label: len(self.names) - 1}
        return {name: column for column, name in enumerate(self.names)}


@dataclass(frozen=True)
class Classes(_Named):
    """Each row has exactly one of these classes. Of two, the last is the positive one."""

    dtype: ClassVar[type[np.floating]] = np.float32
    label_dtype: ClassVar[type[np.number]] = np.int32

    @property
    def is_binary(self) -> bool:
        return len(self.names) == 2

    @property
    def is_scalar(self) -> bool:
        return self.is_binary


@dataclass(frozen=True)
class Multilabel(_Named):
    """Each row has any number of these labels."""

    dtype: ClassVar[type[np.floating]] = np.float32
    label_dtype: ClassVar[type[np.number]] = np.uint8


@dataclass(frozen=True)
class Values(_Named):
    """Each row has a real number for each of these names."""

    names: tuple[str, ...] = ("value",)
    dtype: ClassVar[type[np.floating]] = np.float64
    label_dtype: ClassVar[type[np.number]] = np.float64

    @property
    def is_scalar(self) -> bool:
        return len(self.names) == 1


class Detections(Values):
    """Each row has the numbers of a box. Its label only counts the objects in its image."""


@dataclass(frozen=True)
class Quantiles(_Named):
    """Each row has one real number, and is predicted at these rising levels. A model may lack any row."""

    dtype: ClassVar[type[np.floating]] = np.float64
    label_dtype: ClassVar[type[np.number]] = np.float64

    @classmethod
    def at(cls, levels: Iterable[float]) -> "Quantiles":
        return cls(tuple(f"{level:.10g}" for level in levels))

    @property
    def levels(self) -> Floats:
        return np.array(self.names, np.float64)


Target = Classes | Multilabel | Values | Quantiles

_OF_TASK: dict[str, type[Target]] = {
    "multilabel": Multilabel,
    "regression": Values,
    "quantile": Quantiles,
    "detection": Detections,
}


def target_of(task: str, names: tuple[str, ...]) -> Target:
    """From the `task` and `classes` that a manifest keeps."""
    return _OF_TASK.get(task, Classes)(names)
