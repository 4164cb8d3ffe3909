"""What a blend asks of the readers and guards of new predictions."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from corestack_cli.core.manifest import OofSection, Sections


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
    row_by_row: bool = False
    """Whether each row must be read, and accepted, as it would be by itself."""

    @cached_property
    def section(self) -> OofSection:
        return Sections({"oof": self.oof}).oof
