"""What a stage asks of the reader of a task's files."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from corestack_cli.core.pool import Pool
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.runtime import Runtime


@dataclass(frozen=True)
class Reading:
    """Users' files as a pool, which can be read while its reader's context is open."""

    pool: Pool
    """Its models are in name order, so the order of the files never matters."""
    understood: Mapping[str, Any]
    """Every guess and repair, as plain data for the manifest."""
    warnings: tuple[str, ...] = ()
    """Doubts that are stored in the manifest and repeated in the report."""


@dataclass(frozen=True)
class Expected:
    """What a blend needs of new predictions."""

    oof: Mapping[str, Any]
    """The `oof` section of its manifest: `task`, `classes`, and all that was understood."""
    required: Sequence[str]
    optional: Sequence[str] = ()
    """Models to read too, when the files of all of them are there."""
    align: bool = False
    trust: Sequence[str] = ()
    labels: str | None = None
    """A file of true labels. Labels inside the prediction files are read without it."""


class Reader(Protocol):
    def recognises(self, sources: Sequence[str], settings: OofSettings) -> bool:
        """Whether a quick look says that these files are of this reader's kind."""
        ...

    def read_oof(
        self, sources: Sequence[str], settings: OofSettings, runtime: Runtime
    ) -> AbstractContextManager[Reading]: ...

    def read_new(
        self, sources: Sequence[str], expected: Expected, runtime: Runtime
    ) -> AbstractContextManager[Reading]:
        """Read test predictions as the OOF files were read, with the classes in the same order."""
        ...
