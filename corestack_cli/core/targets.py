"""What is being predicted. Nothing else may infer that from the width of an array."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np


@dataclass(frozen=True)
class Classes:
    """Each row has exactly one of these classes. Of two, the last is the positive one."""

    names: tuple[str, ...]
    dtype: ClassVar[type[np.floating]] = np.float32
    label_dtype: ClassVar[type[np.number]] = np.int32

    @property
    def is_binary(self) -> bool:
        return len(self.names) == 2


@dataclass(frozen=True)
class Multilabel:
    """Each row has any number of these labels."""

    names: tuple[str, ...]
    dtype: ClassVar[type[np.floating]] = np.float32
    label_dtype: ClassVar[type[np.number]] = np.uint8


@dataclass(frozen=True)
class Values:
    """Each row has a real number."""

    names: tuple[str, ...] = ("value",)
    dtype: ClassVar[type[np.floating]] = np.float64
    label_dtype: ClassVar[type[np.number]] = np.float64


Target = Classes | Multilabel | Values

_OF_TASK: dict[str, type[Target]] = {"multilabel": Multilabel, "regression": Values, "detection": Values}


def target_of(task: str, names: tuple[str, ...]) -> Target:
    """From the `task` and `classes` that a manifest keeps."""
    return _OF_TASK.get(task, Classes)(names)
