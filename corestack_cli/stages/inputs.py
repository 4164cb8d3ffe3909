"""Opening the stores that earlier stages wrote."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.feedback import log
from corestack_cli.core.pool import Pool
from corestack_cli.core.repairs import repairs_in
from corestack_cli.core.settings.predict import PredictSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.targets import Target, target_of
from corestack_cli.guards.labels import refuse_one_label
from corestack_cli.inputs.reader import Reading
from corestack_cli.storage.address import join
from corestack_cli.storage.errors import DamagedError
from corestack_cli.storage.pools import load_pool
from corestack_cli.storage.store import Store, is_store, open_store
from corestack_cli.tasks import task_named
from corestack_cli.tasks.task import Predictor, Task

STATE = "state"
"""The array in which a stage leaves what the next one needs."""
RUN_POOL, RUN_BLEND = "preds.zarr", "preds.blend.zarr"
"""Their names in the folder of a run."""


def task_of(manifest: Mapping[str, Any]) -> Task:
    return task_named(manifest["oof"]["task"])


def target_in(manifest: Mapping[str, Any]) -> Target:
    return target_of(manifest["oof"]["task"], tuple(manifest["oof"]["classes"]))


def usual_output(manifest: Mapping[str, Any], settings: PredictSettings | None = None) -> str:
    """The name of a file in which this pool's predictions fit. An array has no room for extra columns."""
    if as_array := manifest["oof"].get("write_as"):
        has_extras = settings is not None and task_of(manifest).extras_asked(settings)
        return f"predictions{'.zarr' if has_extras else as_array}"
    return f"predictions{next(iter(task_of(manifest).writers()))}"


def refuse_run_folder(address: str) -> None:
    if not address.rstrip("/").endswith((".zarr", ".yaml")) and is_store(blend := join(address, RUN_BLEND)):
        raise InputError(f"{address} is the folder of a run. Give its blend, {blend}.")


def labelled_pool(store: Store) -> Pool:
    pool = load_pool(store)
    if not store.manifest["oof"].get("scores"):
        raise InputError(f"{store.address} has no labels to fit on. Make it again with `oof --labels FILE`.")
    refuse_one_label(pool)
    return pool


def announce(understood: Mapping[str, Any], warnings: Iterable[str]) -> None:
    """Tell what was mended in new predictions, and what is in doubt."""
    for repair in repairs_in(understood, "Mended in the new predictions"):
        log.info(repair)
    for warning in warnings:
        log.warning(warning)


def expected_by(manifest: Mapping[str, Any], **options: Any) -> Expected:
    """What a blend needs: its retained models, and the pool's others if they are all there."""
    oof, retained = manifest["oof"], manifest["prune"]["retained"]
    return Expected(oof, retained, [model for model in oof["models"] if model not in retained], **options)


@dataclass(frozen=True)
class OpenBlend:
    store: Store

    @classmethod
    def at(cls, address: str) -> "OpenBlend":
        refuse_run_folder(address)
        return cls(open_store(address, ["blend"]))

    @property
    def manifest(self) -> dict[str, Any]:
        return self.store.manifest

    @property
    def task(self) -> Task:
        return task_of(self.manifest)

    @property
    def retained(self) -> tuple[str, ...]:
        return tuple(self.manifest["prune"]["retained"])

    @cached_property
    def predictor(self) -> Predictor:
        return self.task.ensembler.predictor(self.store.read_bytes(STATE), target_in(self.manifest))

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
        with self.task.reader().read_new(sources, expected_by(self.manifest, **options), runtime) as reading:
            announce(reading.understood, reading.warnings)
            yield reading
