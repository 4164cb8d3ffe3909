"""Refusals whose advice is kept apart from their cause, so that none advises what cannot help."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager

from corestack_cli.core.errors import InputError


class AdvisedError(InputError):
    """`advice` has a sentence for each setting that would mend it, by the setting's name."""

    def __init__(self, cause: str, **advice: str) -> None:
        super().__init__(" ".join([cause, *advice.values()]))
        self.cause, self.advice = cause, advice


class RowOrderError(InputError):
    """Files with no ids have labels that disagree."""


@contextmanager
def never_advising(settings: Collection[str]) -> Iterator[None]:
    """`settings` are those that were given already, or that the command does not have."""
    try:
        yield
    except AdvisedError as error:
        useful = (text for setting, text in error.advice.items() if setting not in settings)
        raise InputError(" ".join([error.cause, *useful])) from None
