import numpy as np
import pytest
import zarr

from corestack_cli.core.errors import InputError
from corestack_cli.storage import commit
from corestack_cli.storage.backend import backend_of
from corestack_cli.storage.store import open_store
from tests.storage.builders import DAMAGE, make_linked, make_pool, read_predictions, snapshot


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("chunk", ["predictions/c/1/0/0", "predictions/c/0/2/0"])
@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_chunk_is_refused_by_name_and_repaired(folder, damage, chunk, compress):
    pool = f"{folder}/p.zarr"
    make_pool(pool, compress=compress)
    before = snapshot(folder)
    DAMAGE[damage](f"{pool}/{chunk}")
    with pytest.raises(InputError, match=rf"p\.zarr is damaged: the chunk {chunk} "):
        read_predictions(pool)
    assert not make_pool(pool, compress=compress).up_to_date
    assert snapshot(folder) == before


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["zarr.json", "predictions/zarr.json"])
def test_damaged_metadata_is_refused_and_repaired(folder, damage, name):
    pool = f"{folder}/p.zarr"
    make_pool(pool)
    before = snapshot(folder)
    DAMAGE[damage](f"{pool}/{name}")
    with pytest.raises(InputError, match=r"p\.zarr is (damaged|not a finished)"):
        read_predictions(pool)
    make_pool(pool)
    assert snapshot(folder) == before


def test_no_flipped_bit_in_the_record_changes_what_is_read(tmp_path):
    store = make_pool(tmp_path / "p.zarr").store
    path = tmp_path / "p.zarr/zarr.json"
    record = path.read_bytes()
    refused = 0
    for bit in np.random.default_rng(0).choice(8 * len(record), 300, replace=False):
        flipped = bytearray(record)
        flipped[bit // 8] ^= 1 << bit % 8
        path.write_bytes(flipped)
        try:
            assert open_store(store.address).record == store.record
        except InputError:
            refused += 1
    assert refused > 270


def test_an_edit_through_zarr_is_noticed(tmp_path):
    make_pool(tmp_path / "p.zarr")
    zarr.open_array(tmp_path / "p.zarr/predictions", mode="r+")[1, 12, 0] = 0.5
    with pytest.raises(InputError, match="predictions/c/1/1/0 was changed after"):
        read_predictions(tmp_path / "p.zarr")


def test_a_changed_pool_is_refused_by_name(corestack):
    pruned = make_linked("p.pruned.zarr", make_pool("p.zarr").store).store
    assert corestack("info", "p.pruned.zarr", "--verify", "--json").json["links"] == {
        "pool": {"address": "p.zarr", "state": "verified"}
    }
    make_pool("p.zarr", seed=1)
    with pytest.raises(InputError, match=r"p\.zarr has changed since p\.pruned\.zarr"):
        pruned.follow("pool")
    assert "p.zarr (changed)" in corestack("info", "p.pruned.zarr").out
    assert "p.zarr has changed" in corestack("info", "p.pruned.zarr", "--verify", status=2).err


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("damage", ["cut", "missing"])
def test_a_large_remote_store_is_checked_by_its_listing(bucket, monkeypatch, damage, compress):
    monkeypatch.setattr(commit, "_WORTH_DOWNLOADING", 0)
    make_pool(f"{bucket}/p.zarr", compress=compress)
    assert make_pool(f"{bucket}/p.zarr", compress=compress).up_to_date
    DAMAGE[damage](f"{bucket}/p.zarr/predictions/c/0/1/0")
    assert not make_pool(f"{bucket}/p.zarr", compress=compress).up_to_date


def test_info_describes_a_store(corestack):
    make_pool("p.zarr")
    described = corestack("info", "p.yaml", "--json").json
    assert described["kind"] == "pool"
    assert described["arrays"]["predictions"] == {
        "shape": {"model": 2, "row": 25, "class": 3},
        "type": "float32",
        "chunks": 6,
        "bytes": 6 * (10 * 3 * 4 + 4),
        "compressed": False,
    }
    assert "Verified 11 chunks" in corestack("info", "p.zarr", "--verify").out


@pytest.mark.parametrize("damage", DAMAGE)
def test_info_verify_checks_every_chunk(corestack, damage):
    make_pool("p.zarr")
    for name, data in snapshot("p.zarr").items():
        if "/c/" in name:
            DAMAGE[damage](f"p.zarr/{name}")
            assert name.partition("/")[0] in corestack("info", "p.zarr", "--verify", status=2).err
            backend_of(name).write(f"p.zarr/{name}", data)
