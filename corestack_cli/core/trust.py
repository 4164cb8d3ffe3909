"""The models that `--trust` exempts from the checks."""

from collections.abc import Collection

from corestack_cli.core.errors import UnknownModelError
from corestack_cli.core.settings.shared import EVERY_MODEL


def check_trusted(trusted: Collection[str], models: Collection[str]) -> None:
    if unknown := [name for name in trusted if name not in (*models, EVERY_MODEL)]:
        raise UnknownModelError("trust", unknown, models)


def is_trusted(model: str, trusted: Collection[str]) -> bool:
    return model in trusted or EVERY_MODEL in trusted
