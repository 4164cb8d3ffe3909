"""The hidden folder beside an output, which holds its lock and its unfinished work.

    .preds.zarr.work/lock
    .preds.zarr.work/<identity>/draft      becomes the output
    .preds.zarr.work/<identity>/journal
    .preds.zarr.work/<identity>/scratch
    .preds.zarr.work/committed             names the identity whose draft is being moved into place

Work is filed under its identity, so a worker that outlives its run cannot write into other results.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from corestack_cli.core.errors import InputError
from corestack_cli.storage.address import hidden_beside, resolve
from corestack_cli.storage.errors import NO_SPACE, UnavailableError, explaining
from corestack_cli.storage.journal import Journal
from corestack_cli.storage.layout import METADATA
from corestack_cli.storage.medium import medium_of

_LOCK = "lock"
_COMMITTED = "committed"


@dataclass(frozen=True)
class Workspace:
    target: str
    """The output's resolved address."""
    identity: str
    confirm_lock: Callable[[], None]

    @property
    def draft(self) -> str:
        return f"{_folder_of(self.target)}/{self.identity}/draft"

    @property
    def scratch(self) -> str:
        return f"{_folder_of(self.target)}/{self.identity}/scratch"

    @property
    def journal(self) -> Journal:
        return Journal(f"{_folder_of(self.target)}/{self.identity}/journal")

    def commit_folder(self) -> None:
        """Make the draft the output. Once the marker is written, a kill only delays this."""
        self.confirm_lock()
        medium_of(self.target).write(f"{_folder_of(self.target)}/{_COMMITTED}", self.identity.encode())
        _finish_commit(self.target)


@contextmanager
def workspace(address: str, identity: str) -> Iterator[Workspace]:
    """Lock an output. Its unfinished work is kept only if the run is interrupted."""
    target = resolve(address)
    with medium_of(target).lock(f"{_folder_of(target)}/{_LOCK}", address) as confirm_lock:
        _finish_commit(target)
        _clear(target, keep=identity)
        try:
            yield Workspace(target, identity, confirm_lock)
        except (UnavailableError, MemoryError):
            raise
        except Exception as error:
            # If the lock was lost, that is the cause to report, and the folder is another's to tidy.
            confirm_lock()
            with suppress(InputError):
                if draft_being_moved(target) is None:
                    _clear(target)
            if isinstance(error, OSError) and error.errno in NO_SPACE:
                with explaining("write", address):
                    raise
            raise
        _clear(target)


def draft_being_moved(target: str) -> str | None:
    """Where the committed store is while it is not yet at `target`."""
    identity = medium_of(target).read(f"{_folder_of(target)}/{_COMMITTED}")
    return f"{_folder_of(target)}/{identity.decode()}/draft" if identity and identity.isalnum() else None


def is_unfinished(target: str) -> bool:
    return bool(medium_of(target).children(_folder_of(target)))


def _folder_of(target: str) -> str:
    return hidden_beside(target, "work")


def _finish_commit(target: str) -> None:
    if (draft := draft_being_moved(target)) is not None:
        medium_of(target).move_folder(draft, target, last=METADATA)
        medium_of(target).remove(f"{_folder_of(target)}/{_COMMITTED}")


def _clear(target: str, keep: str | None = None) -> None:
    medium, folder = medium_of(target), _folder_of(target)
    for name in medium.children(folder):
        if name not in (_LOCK, keep):
            medium.remove(f"{folder}/{name}")
