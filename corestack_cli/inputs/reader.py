"""What a stage asks of the reader of a task's files, and what all the readers do alike."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

from corestack_cli.core.errors import InputError, UnknownModelError
from corestack_cli.core.expected import Expected
from corestack_cli.core.manifest import OofSection
from corestack_cli.core.pool import Pool
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.option import flag_of, options_given
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.inputs.plan import Plan
from corestack_cli.storage.pools import load_pool
from corestack_cli.storage.store import is_store, open_store


@dataclass(frozen=True)
class Reading:
    """Users' files as a pool, which can be read while its reader's context is open."""

    pool: Pool
    """Its models are in name order, so the order of the files never matters."""
    understood: Mapping[str, Any]
    """Every guess and repair, as plain data for the manifest."""
    warnings: tuple[str, ...] = ()
    """Doubts that are stored in the manifest and repeated in the report."""
    label_fault: str | None = None
    """Why the labels that came with new predictions cannot be used. The pool then has none."""
    plan: Plan | None = None
    """By which tables and arrays were read."""


class MissingModelError(InputError):
    """Some models have no new predictions."""

    def __init__(self, message: str, models: Collection[str] = ()) -> None:
        super().__init__(message)
        self.models = models


class Reader(Protocol):
    def recognises(self, sources: Sequence[str], settings: OofSettings) -> bool:
        """Whether a quick look says that these files are of this reader's kind."""
        ...

    def read_oof(
        self, sources: Sequence[str], settings: OofSettings, runtime: Runtime
    ) -> AbstractContextManager[Reading]: ...

    def read_new(
        self, sources: Sequence[str], expected: Expected, runtime: Runtime
    ) -> AbstractContextManager[Reading]:
        """Read test predictions as the OOF files were read, with the classes in the same order."""
        ...

    def absent_models(self, sources: Sequence[str], oof: OofSection) -> set[str]:
        """The pool's models that plainly have no predictions in these files, by a quick look."""
        ...


class ArrayReader(Protocol):
    """Takes `{name: array}` in memory, with the checks and conversions that files get."""

    def read_oof(
        self, predictions: Mapping[str, Any], labels: Any, by_row: Mapping[str, Any], settings: OofSettings
    ) -> Reading:
        """`by_row` has any of `folds`, `groups` and `weights`."""
        ...

    def read_new(self, predictions: Mapping[str, Any], expected: Expected) -> Reading: ...


def absent_by_name(found: Collection[str], oof: OofSection) -> set[str]:
    """Those that nothing `found` is named for: none, if a name that is left over could be a misspelt one."""
    return set(oof.models) - set(found) if set(found) <= set(oof.models_in_files) else set()


def refuse_inapplicable(settings: OofSettings, task: str, reasons: Mapping[str, str]) -> None:
    """`reasons` says, for each option that the task cannot use, why not."""
    for name in options_given(settings):
        if name in reasons:
            raise InputError(f"{flag_of(name)} does not apply to {task}: {reasons[name]}.")


def lone_store(sources: Sequence[str]) -> str | None:
    """The address, if the sources are one store that corestack wrote."""
    return sources[0] if len(sources) == 1 and is_store(sources[0]) else None


def stored_pool(address: str, task: str) -> Pool:
    """A pool store, as the new predictions for a blend of this task."""
    pool = load_pool(open_store(address, ["pool"]))
    if pool.task != task:
        raise InputError(
            f"{address} is a {pool.task} pool, but the blend is for {task}. Make it with "
            f"`oof --task {task}`, or give the files themselves."
        )
    return pool


def without_dropped(names: Collection[str], settings: OofSettings) -> list[str]:
    """The models that `--drop` leaves in the pool."""
    if unknown := [name for name in settings.drop if name not in names]:
        raise UnknownModelError("drop", unknown, names)
    kept = [name for name in names if name not in settings.drop]
    if not kept:
        raise InputError("--drop names every model.")
    return kept


def in_sample_folds(where: str, model: str) -> InputError:
    return InputError(
        f"{where}: the folds of {model!r} predict the same rows, so they include rows that each was trained "
        "on, and would leak. Save only each fold's held-out rows, or give --drop MODEL. If no fold was "
        "trained on these rows, --trust MODEL averages them."
    )
