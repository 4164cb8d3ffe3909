"""The hidden folder beside an output, which holds its lock and its unfinished work.

    .preds.zarr.work/lock
    .preds.zarr.work/<identity>/draft      becomes the output
    .preds.zarr.work/<identity>/journal
    .preds.zarr.work/<identity>/scratch
    .preds.zarr.work/committed             names the identity whose draft is being moved into place

Work is filed under its identity, so a worker that outlives its run cannot write into other results.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from corestack_cli.core.errors import InputError
from corestack_cli.storage.address import hidden_beside, resolve
from corestack_cli.storage.backend import backend_of
from corestack_cli.storage.errors import NO_SPACE, UnavailableError, explaining
from corestack_cli.storage.journal import Journal
from corestack_cli.storage.layout import METADATA
from corestack_cli.storage.transaction import Step, Transaction, current_transaction, settle_transaction

_LOCK = "lock"
_COMMITTED = "committed"


@dataclass(frozen=True)
class Workspace:
    address: str
    """The output's, as the user named it."""
    target: str
    """Its resolved address."""
    identity: str
    confirm_lock: Callable[[], None]
    resources: ExitStack
    """Closed once the output is in place."""
    transaction: Transaction | None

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
        backend_of(self.target).write(f"{_folder_of(self.target)}/{_COMMITTED}", self.identity.encode())
        _finish_commit(self.target)

    def finish(self, step: Callable[["Workspace"], None], check: Step = lambda: None) -> None:
        """Take the step that changes what users see, and clear up. A transaction defers both."""
        check()
        if self.transaction is None:
            step(self)
            self.clear()
        else:
            self.transaction.before.append(check)
            self.transaction.after.append(partial(_finish_later, self.address, self.identity, step))

    def clear(self) -> None:
        _clear(self.target)


@contextmanager
def workspace(address: str, identity: str) -> Iterator[Workspace]:
    """Lock an output. Its unfinished work is kept if the run is interrupted, but not after an error."""
    if current_transaction() is None and is_unfinished(resolve(address)):
        # That work may be a transaction's.
        settle_transaction(resolve(address))
    with _locked(address, identity) as work:
        yield work


def discard_work(address: str) -> None:
    """Remove what a failed run left unfinished of an output that is no longer wanted."""
    if is_unfinished(resolve(address)):
        with workspace(address, identity="") as work:
            work.clear()


def _finish_later(address: str, identity: str, step: Callable[[Workspace], None]) -> None:
    with _locked(address, identity) as work:
        work.finish(step)


@contextmanager
def _locked(address: str, identity: str) -> Iterator[Workspace]:
    target, pending = resolve(address), current_transaction()
    with (
        backend_of(target).lock(f"{_folder_of(target)}/{_LOCK}", address) as confirm_lock,
        ExitStack() as own,
    ):
        _finish_commit(target)
        _clear(target, keep=identity)
        resources = own if pending is None else pending.resources
        try:
            yield Workspace(address, target, identity, confirm_lock, resources, pending)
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


def draft_being_moved(target: str) -> str | None:
    """Where the committed store is while it is not yet at `target`."""
    identity = backend_of(target).read(f"{_folder_of(target)}/{_COMMITTED}")
    return f"{_folder_of(target)}/{identity.decode()}/draft" if identity and identity.isalnum() else None


def is_unfinished(target: str) -> bool:
    return bool(backend_of(target).children(_folder_of(target)))


def _folder_of(target: str) -> str:
    return hidden_beside(target, "work")


def _finish_commit(target: str) -> None:
    if (draft := draft_being_moved(target)) is not None:
        backend_of(target).move_folder(draft, target, last=METADATA)
        backend_of(target).remove(f"{_folder_of(target)}/{_COMMITTED}")


def _clear(target: str, keep: str | None = None) -> None:
    backend, folder = backend_of(target), _folder_of(target)
    for name in backend.children(folder):
        if name not in (_LOCK, keep):
            backend.remove(f"{folder}/{name}")
