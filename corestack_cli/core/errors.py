"""The errors that a user can act on. Any other exception is a fault of ours."""

from collections.abc import Collection, Sequence

from corestack_cli.core.wording import listing


class CorestackError(Exception):
    """A message that names the file, the place, the cause and the option that mends it."""


class InputError(CorestackError):
    """Bad input or usage, or a store that cannot be read or written. Exit status 2."""


class UnknownModelError(InputError):
    def __init__(self, option: str, unknown: Sequence[str], models: Collection[str]) -> None:
        super().__init__(f"--{option} names {listing(unknown)}, but the models are {listing(models, 20)}.")
        self.option, self.unknown, self.models = option, unknown, list(models)

    def __reduce__(self) -> tuple[type["UnknownModelError"], tuple[object, ...]]:
        return type(self), (self.option, self.unknown, self.models)


class GateError(CorestackError):
    """A condition that the user asked for does not hold. Exit status 1."""


class ConvergenceWarning(RuntimeWarning):
    """A solver stopped at its step limit; its result is usable but not the optimum."""
