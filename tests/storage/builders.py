"""Small stores for the storage tests, on any backend."""

from dataclasses import dataclass, field

import numpy as np

from corestack_cli.core.pool import Pool
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.storage.backend import backend_of
from corestack_cli.storage.commit import produce
from corestack_cli.storage.pools import load_pool, write_pool
from corestack_cli.storage.store import open_store
from tests.memory_pool import InMemory
from tests.support import oof_section, run_corestack

ONE_THREAD = Runtime(jobs=1)


class SmallBlocks(Pool):
    block_rows = 10


def values(seed, rows=25):
    return np.random.default_rng(seed).random((2, rows, 3), np.float32)


def small_pool(seed=0, rows=25, **fields):
    """Two models in blocks of ten rows."""
    fields = {"predictions": InMemory(values(seed, rows)), "labels": np.arange(rows) % 3, **fields}
    return SmallBlocks("multiclass", ("a", "b"), ("x", "y", "z"), rows, **fields)


def first_row(block):
    return block.rows.start


@dataclass
class BlockRecorder:
    """Notes the blocks that it sees, and raises `error` at the row `stop`."""

    stop: int | None = None
    error: BaseException | None = None
    seen: list = field(default_factory=list)

    def __call__(self, block):
        if block.rows.start == self.stop:
            raise self.error
        self.seen.append(block.rows.start)
        return block.rows.start


def make_pool(address, seed=0, survey=first_row, force=False, runtime=ONE_THREAD, compress=False, **fields):
    def build(draft):
        starts = write_pool(draft, small_pool(seed, **fields), runtime, survey, int, compress)
        return {"oof": oof_section(task="multiclass", models=["a", "b"], seed=seed, starts=starts)}

    return produce(str(address), "pool", [seed, compress], build, force)


def make_linked(address, pool):
    def build(draft):
        draft.link("pool", pool.address, pool.fingerprint)
        draft.write_bytes("state", b"state")
        return pool.manifest

    return produce(str(address), "pruned", pool.fingerprint, build, False, [pool.address])


def read_predictions(address):
    return load_pool(open_store(str(address))).predictions.read([0, 1], slice(None))


def snapshot(folder):
    """Every file below a folder, hidden ones too."""
    backend = backend_of(str(folder))
    return {name: backend.read(f"{folder}/{name}") for name in backend.sizes(str(folder))}


def _flip_a_bit(address):
    data = bytearray(backend_of(address).read(address))
    data[len(data) // 2] ^= 1
    backend_of(address).write(address, data)


def _cut(address):
    data = backend_of(address).read(address)
    backend_of(address).write(address, data[: len(data) // 2])


DAMAGE = {"flipped": _flip_a_bit, "cut": _cut, "missing": lambda address: backend_of(address).remove(address)}


def run_stages(job, out, *options, oof=("--labels", "labels.npy"), exported=("blended.csv", "blended.zarr")):
    """Run every stage on `job/oof` and `job/test`, with outputs in `out`."""
    oof = [job / word if (job / word).exists() else word for word in oof]
    run_corestack("oof", job / "oof", *oof, "-o", f"{out}/preds.zarr", *options)
    for stage, source in [("prune", ""), ("fit", ".pruned"), ("blend", ".fit"), ("report", ".blend")]:
        run_corestack(stage, f"{out}/preds{source}.zarr", *options)
    for name in exported:
        run_corestack("predict", f"{out}/preds.blend.zarr", job / "test", "-o", f"{out}/{name}", *options)
