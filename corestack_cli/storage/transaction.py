"""Several outputs of one folder, replaced together or not at all.

    out/.transaction/lock
    out/.transaction/committed     lists the drafts that are being moved into place

Inside a transaction a finished output stays a draft in its workspace, where only this caller reads it.
If the transaction fails, the folder is as it was, and the next one finds the drafts again.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field

import msgspec

from corestack_cli.core.errors import InputError
from corestack_cli.storage.address import follow_link, join, link_from, resolve, split
from corestack_cli.storage.backend import backend_of
from corestack_cli.storage.layout import METADATA

_FOLDER = ".transaction"

Step = Callable[[], None]


@dataclass(frozen=True)
class Transaction:
    resources: ExitStack
    """Closed when the transaction has ended."""
    stores: dict[str, str] = field(default_factory=dict)
    """The draft of each new store, by the store's resolved address."""
    outputs: set[str] = field(default_factory=set)
    """The resolved addresses of all that is new, stores or not."""
    before: list[Step] = field(default_factory=list)
    """Run before the commit, which any of them can prevent by raising."""
    after: list[Step] = field(default_factory=list)
    """Run once the stores are in place."""


_current: ContextVar[Transaction | None] = ContextVar("transaction", default=None)


@contextmanager
def transaction(folder: str) -> Iterator[Transaction]:
    """Lock `folder`, and commit what the block produces if it ends without an error."""
    own = join(resolve(folder), _FOLDER)
    backend = backend_of(own)
    with backend.lock(f"{own}/lock", folder) as confirm_lock, ExitStack() as resources:
        _finish_commit(own)
        pending = Transaction(resources)
        token = _current.set(pending)
        try:
            yield pending
        finally:
            _current.reset(token)
        confirm_lock()
        for step in pending.before:
            step()
        if pending.stores:
            moves = {link_from(own, store): link_from(own, draft) for store, draft in pending.stores.items()}
            backend.write(f"{own}/committed", msgspec.json.encode(moves))
            _finish_commit(own)
        for step in pending.after:
            step()


def current_transaction() -> Transaction | None:
    return _current.get()


def on_commit(step: Step) -> None:
    """Take this step now or, inside a transaction, once that is committed."""
    if (pending := _current.get()) is None:
        step()
    else:
        pending.after.append(step)


def settle_transaction(target: str) -> None:
    """Refuse if a transaction is open in the folder of `target`, and complete one that was killed."""
    folder = split(target)[0]
    if backend_of(folder).children(join(folder, _FOLDER)):
        with transaction(folder):
            pass


def draft_in_transaction(target: str) -> str | None:
    """The draft that stands for the store `target`: this caller's own, or one that is committed."""
    if (pending := _current.get()) is not None:
        return pending.stores.get(target)
    # A server may be allowed to read the store and nothing beside it. The store in place is whole too.
    with suppress(InputError):
        return _committed(join(split(target)[0], _FOLDER)).get(target)
    return None


def _committed(own: str) -> dict[str, str]:
    """A list that a kill has cut short commits nothing."""
    try:
        moves = msgspec.json.decode(backend_of(own).read(f"{own}/committed") or b"{}", type=dict[str, str])
    except msgspec.DecodeError:
        return {}
    return {follow_link(own, store): follow_link(own, draft) for store, draft in moves.items()}


def _finish_commit(own: str) -> None:
    backend = backend_of(own)
    if backend.is_file(f"{own}/committed"):
        for store, draft in _committed(own).items():
            if backend.is_file(f"{draft}/{METADATA}"):
                backend.move_folder(draft, store, last=METADATA)
        backend.remove(f"{own}/committed")
