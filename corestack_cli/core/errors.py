"""The errors that a user can act on. Any other exception is a fault of ours."""


class CorestackError(Exception):
    """A message that names the file, the place, the cause and the option that mends it."""


class InputError(CorestackError):
    """Bad input or usage, or a store that cannot be read or written. Exit status 2."""


class GateError(CorestackError):
    """A condition that the user asked for does not hold. Exit status 1."""


class ConvergenceWarning(RuntimeWarning):
    """A solver stopped at its step limit; its result is usable but not the optimum."""
