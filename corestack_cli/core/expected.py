"""What a blend asks of the readers and guards of new predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from corestack_cli.core.manifest import OofSection, Sections


@dataclass(frozen=True)
class Expected:
    """What a blend needs of new predictions."""

    oof: OofSection
    required: Sequence[str]
    optional: Sequence[str] = ()
    """Models to read too, when the files of all of them are there."""
    align: bool = False
    trust: Sequence[str] = ()
    row_by_row: bool = False
    """Whether each row must be read, and accepted, as it would be by itself."""
    may_lack: bool = False
    """Whether a required model may lack rows, or its file. The pool then has NaN there."""
    are_hard: bool = False
    """Whether they are the rows that other models left in doubt, and so are unlike the out-of-fold ones."""

    @classmethod
    def by(cls, blend: Sections, **options: Any) -> Self:
        """Its retained models, and the pool's others if they are all there."""
        oof, retained = blend.oof, blend.prune.retained
        return cls(oof, retained, [model for model in oof.models if model not in retained], **options)
