"""Settings of `cascade`."""

from dataclasses import dataclass

from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.option import option
from corestack_cli.core.settings.shared import Seeded


@dataclass(frozen=True)
class CascadeSettings(Seeded):
    tolerance: float = option(0.03, "The share by which the log loss may rise.", "SHARE")
    pool: str | None = option(None, "Where the blend's pool is, if it has moved.", "POOL")

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.tolerance < 1:
            raise InputError(
                f"--tolerance is a share from 0 to below 1, such as 0.03, not {self.tolerance:g}."
            )
