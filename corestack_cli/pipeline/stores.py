"""Opening the stores that earlier stages wrote."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.manifest import Sections
from corestack_cli.core.pool import Pool
from corestack_cli.core.repairs import announce
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.guards.labels import refuse_one_label
from corestack_cli.inputs.reader import Reading
from corestack_cli.pipeline.steps import Step
from corestack_cli.storage.address import RUN_BLEND, join
from corestack_cli.storage.errors import DamagedError
from corestack_cli.storage.pools import load_pool
from corestack_cli.storage.store import Store, is_store, open_store
from corestack_cli.tasks import task_named
from corestack_cli.tasks.task import Predictor, Task


def refuse_run_folder(address: str) -> None:
    if not address.rstrip("/").endswith((".zarr", ".yaml")) and is_store(blend := join(address, RUN_BLEND)):
        raise InputError(f"{address} is the folder of a run. Give its blend, {blend}.")


def labelled_pool(store: Store) -> Pool:
    pool = load_pool(store)
    if not store.sections.oof.scores:
        raise InputError(f"{store.address} has no labels to fit on. Make it again with `oof --labels FILE`.")
    refuse_one_label(pool)
    return pool


@dataclass(frozen=True)
class OpenBlend:
    store: Store

    @classmethod
    def at(cls, address: str, or_cascade: bool = False) -> "OpenBlend":
        refuse_run_folder(address)
        return cls(open_store(address, ["blend", "cascade"] if or_cascade else ["blend"]))

    @property
    def is_cascade(self) -> bool:
        """Then it has all that a blend has but the `predictor`."""
        return self.store.kind == "cascade"

    @property
    def sections(self) -> Sections:
        return self.store.sections

    @property
    def task(self) -> Task:
        return task_named(self.sections.oof.task)

    @property
    def retained(self) -> tuple[str, ...]:
        return self.sections.prune.retained

    @cached_property
    def predictor(self) -> Predictor:
        return Step.stored_in(self.store).predictor()

    @property
    def pool_address(self) -> str | None:
        """Where its pool was left. `None` if it was fitted on arrays in memory."""
        return self.store.link_address("pool") if "pool" in self.store.record.links else None

    def was_fitted_on(self, address: str) -> bool:
        """Whether its pool, or a copy, is at this address."""
        if self.pool_address is not None and is_store(address):
            with suppress(DamagedError):
                return open_store(address).fingerprint == self.store.link_fingerprint("pool")
        return False

    def pool_store(self, moved_to: str | None = None) -> Store:
        """The out-of-fold pool that it was fitted on."""
        if self.pool_address is None:
            raise InputError(f"{self.store.address} was fitted on arrays in memory, so it has no pool.")
        return self.store.follow("pool", moved_to)

    @contextmanager
    def read_new(self, sources: Sequence[str], runtime: Runtime, **options: Any) -> Iterator[Reading]:
        """Users' files or a pool, read as the out-of-fold files were. `options` are fields of `Expected`."""
        with self.task.reader().read_new(sources, Expected.by(self.sections, **options), runtime) as reading:
            announce(reading.understood.get("gauge", {}), reading.warnings)
            yield reading
