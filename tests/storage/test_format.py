"""What we write is Zarr, by the judgement of zarr and xarray."""

import pickle
from pathlib import Path

import numpy as np
import pytest
import xarray
import zarr
from hypothesis import given, settings
from hypothesis import strategies as st

from corestack_cli.storage.chunked import ChunkedArray
from corestack_cli.storage.commit import produce
from corestack_cli.storage.layout import ArrayLayout
from corestack_cli.storage.pools import load_pool
from tests.storage.builders import make_pool, snapshot, values

ARRAYS = {
    "float32": np.linspace(-1, 1, 21, dtype=np.float32).reshape(7, 3),
    "not finite": np.array([np.nan, np.inf, -0.0, 1.5]),
    "big-endian": np.arange(7, dtype=">i4"),
    "transposed": np.arange(12).reshape(3, 4).T,
    "all fill value": np.zeros((5, 2), np.uint8),
    "bool": np.arange(7) % 3 == 0,
    "text": np.array(["007", "", "naïve 猫", "a\nb"]),
    "no rows": np.zeros((0, 4)),
    "no columns": np.zeros((4, 0)),
}


def store_of(address, array, compress=False):
    def build(draft):
        chunks = [3, *(max(1, size) for size in array.shape[1:])]
        draft.create("a", array.shape, chunks, array.dtype, "ijk"[: array.ndim], compress)[:] = array
        return {}

    return produce(str(address), "fit", 0, build, force=True).store


@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("array", ARRAYS.values(), ids=ARRAYS)
def test_zarr_reads_what_we_write(tmp_path, array, compress):
    store = store_of(tmp_path / "s.zarr", array, compress)
    np.testing.assert_array_equal(zarr.open_group(tmp_path / "s.zarr", mode="r")["a"][:], array)
    np.testing.assert_array_equal(store.read("a"), array)


@pytest.mark.parametrize("name", ["float32", "bool", "text"])
def test_zarr_writes_the_same_chunks(tmp_path, name):
    store_of(tmp_path / "s.zarr", ARRAYS[name])
    chunks = tmp_path / "s.zarr/a/c"
    ours = snapshot(chunks)
    for chunk in ours:
        (chunks / chunk).unlink()
    theirs = zarr.open_array(tmp_path / "s.zarr/a", mode="r+").with_config({"write_empty_chunks": True})
    theirs[:] = ARRAYS[name]
    assert snapshot(chunks) == ours


@pytest.fixture(scope="module")
def handle(tmp_path_factory):
    array = np.arange(40.0).reshape(20, 2)
    return array, pickle.loads(
        pickle.dumps(store_of(tmp_path_factory.mktemp("s") / "s.zarr", array).handle("a"))
    )


@settings(deadline=None, derandomize=True)
@given(start=st.none() | st.integers(-25, 25), stop=st.none() | st.integers(-25, 25))
def test_slices_are_numpys(handle, start, stop):
    array, stored = handle
    np.testing.assert_array_equal(stored[start:stop], array[start:stop], strict=True)


@pytest.mark.parametrize("rows", [slice(1, 3), slice(0, 4)])
def test_part_of_a_chunk_cannot_be_written(tmp_path, rows):
    array = ChunkedArray(str(tmp_path), "s.zarr", "a", ArrayLayout((7,), (3,), "float64", ("row",)))
    with pytest.raises(ValueError, match="not whole chunks"):
        array[rows] = np.zeros(7)[rows]


def test_a_draft_with_an_unwritten_chunk_is_not_committed(tmp_path):
    def build(draft):
        draft.create("a", [4], [2], float, ["row"])[0:2] = np.ones(2)
        return {}

    with pytest.raises(Exception, match="a/c/1 is missing"):
        produce(str(tmp_path / "s.zarr"), "fit", 0, build, force=False)
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("compress", [False, True])
def test_xarray_opens_a_pool(tmp_path, compress):
    ids = np.array([f"{row:03}" for row in range(25)])
    make_pool(tmp_path / "p.zarr", ids={"../id": ids}, folds=np.arange(25) % 5, compress=compress)
    pool = xarray.open_zarr(tmp_path / "p.zarr", consolidated=False, chunks=None)
    assert pool["predictions"].dims == ("model", "row", "class")
    np.testing.assert_array_equal(pool["predictions"].sel({"model": "b", "class": "z"}), values(0)[1, :, 2])
    assert pool["ids"].values.tolist() == ids.tolist()
    assert pool["labels"].dims == pool["folds"].dims == ("row",)


def test_a_pool_comes_back_whole(folder):
    per_item = {"folds": np.array([0, 1, 0]), "groups": np.array([4, 4, 5]), "weights": np.array([1, 0, 2.5])}
    fields = {**per_item, "costs": np.array([1.0, 9.0]), "offsets": np.array([0, 4, 20, 25])}
    ids = {"image": np.array(["p", "q", "r"]), "set": np.array(["1", "1", "2"])}
    extras = {"sizes": np.array([[2, 2], [4, 4], [5, 1]])}
    store = make_pool(f"{folder}/p.zarr", ids=ids, extras=extras, time_ordered=True, **fields).store
    pool = load_pool(store)
    for name, expected in fields.items():
        np.testing.assert_array_equal(getattr(pool, name), expected, strict=True)
    assert [(name, list(column[:])) for name, column in pool.ids.items()] == [
        ("image", ["p", "q", "r"]),
        ("set", ["1", "1", "2"]),
    ]
    assert (pool.models, pool.classes, pool.time_ordered) == (("a", "b"), ("x", "y", "z"), True)
    np.testing.assert_array_equal(pool.extras["sizes"], extras["sizes"])
    np.testing.assert_array_equal(pool.predictions.read([1, 0], slice(7, 23)), values(0)[::-1, 7:23])


def test_disk_and_bucket_hold_the_same_bytes(tmp_path, bucket):
    make_pool(tmp_path / "p.zarr")
    make_pool(f"{bucket}/p.zarr")
    assert snapshot(tmp_path) == snapshot(bucket)
    assert str(tmp_path) not in Path(tmp_path, "p.zarr/zarr.json").read_text()
