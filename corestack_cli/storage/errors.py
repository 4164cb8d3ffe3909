"""The failures of storage that call for different handling. All end in exit status 2."""

from corestack_cli.core.errors import InputError


class DamagedError(InputError):
    """A store of ours is no longer what was committed. Writing it again mends it."""


class UnavailableError(InputError):
    """A service stopped answering. Finished blocks are kept for the next run."""


class OutageError(UnavailableError):
    """The medium itself stopped answering, so there is no use in trying to tidy up on it."""
