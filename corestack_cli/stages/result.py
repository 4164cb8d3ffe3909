"""What every stage returns."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from corestack_cli.core.manifest import Sections

if TYPE_CHECKING:
    from corestack_cli.storage.store import Store


@dataclass(frozen=True)
class Result:
    output: str | None
    """The store or file written; `None` for stdout and dry runs."""
    manifest: Mapping[str, Any]
    """A section for this stage and for each one before it."""
    up_to_date: bool = False
    """Whether the output was already right, so that nothing was computed."""

    @cached_property
    def sections(self) -> Sections:
        return Sections(self.manifest)

    def __fspath__(self) -> str:
        """A result serves as the input of the next stage."""
        if self.output is None:
            raise TypeError("this result wrote nothing")
        return self.output

    @classmethod
    def of(cls, store: "Store", up_to_date: bool) -> "Result":
        return cls(store.address, store.manifest, up_to_date)
