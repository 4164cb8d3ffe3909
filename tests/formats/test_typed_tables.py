"""Parquet, Arrow, JSON and folders of parts, as pandas, polars and pyarrow write them."""

import io
import json
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.dataset
import pyarrow.parquet as pq
import pytest

from corestack_cli.core.errors import InputError
from corestack_cli.formats.files import open_file
from corestack_cli.formats.scratch import Scratch

P = np.random.default_rng(0).dirichlet([1, 1, 1], 30).round(6)
ANIMALS = np.array(["cat", "dog", "emu"])[P.argmax(axis=1)].tolist()
IDS = [2**62 + row for row in range(len(P))]
COLUMNS = {"id": IDS, "y": ANIMALS, "p": P[:, 0]}
FRAME = pd.DataFrame(COLUMNS).astype({"y": "category"})
POLARS = pl.DataFrame(COLUMNS, schema_overrides={"y": pl.Categorical})


def opened(path):
    return open_file(str(path), Scratch())


def in_parquet(tmp_path, **columns):
    pq.write_table(pa.table(columns), tmp_path / "m.parquet", row_group_size=7)
    return opened(tmp_path / "m.parquet")


def texts(table, name):
    return table.columns[name].cells().coded().texts()


def csv_parts(folder):
    folder.mkdir()
    (folder / "_SUCCESS").touch()
    for number, rows in ((1, slice(0)), (2, slice(29)), (10, slice(29, None))):
        FRAME[rows].to_csv(folder / f"part-{number}.csv.gz", index=False)


WRITERS = {
    "pandas.parquet": FRAME.to_parquet,
    "index.parquet": FRAME.set_index("id").to_parquet,
    "pandas.feather": FRAME.to_feather,
    "records.json": lambda path: FRAME.to_json(path, orient="records"),
    "columns.json": FRAME.to_json,
    "index.json": lambda path: FRAME.to_json(path, orient="index"),
    "split.json": lambda path: FRAME.to_json(path, orient="split"),
    "table.json": lambda path: FRAME.to_json(path, orient="table"),
    "pandas.csv.zip": lambda path: FRAME.to_csv(path, index=False),
    "polars.parquet": POLARS.write_parquet,
    "polars.arrow": POLARS.write_ipc,
    "polars.arrows": POLARS.write_ipc_stream,
    "polars.jsonl": POLARS.write_ndjson,
    "dataset": lambda path: pyarrow.dataset.write_dataset(
        pa.table(COLUMNS),
        path,
        format="parquet",
        max_rows_per_file=2,
        max_rows_per_group=2,
        use_threads=False,
    ),
    "csv-parts": csv_parts,
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_writer(name, tmp_path):
    WRITERS[name](tmp_path / name)
    table = opened(tmp_path / name)
    assert [column for column in table.columns if column != "index"] == ["id", "y", "p"]
    assert (texts(table, "id"), texts(table, "y")) == (list(map(str, IDS)), ANIMALS)
    assert table.columns["y"].numbers is None
    assert np.array_equal(table.columns["p"].numbers[:], P[:, 0])
    assert not table.of_arrays


def test_a_pandas_index_of_which_only_the_range_is_stored(tmp_path):
    FRAME.set_axis(pd.RangeIndex(500, 560, 2, name="customer")).to_parquet(tmp_path / "m.parquet")
    assert texts(opened(tmp_path / "m.parquet"), "customer") == [str(n) for n in range(500, 560, 2)]


def spark_vector(row, sparse):
    places = np.flatnonzero(row).tolist()
    if sparse:
        return {"type": 0, "size": len(row), "indices": places, "values": row[places].tolist()}
    return {"type": 1, "size": None, "indices": None, "values": row.tolist()}


def test_arrays_in_cells(tmp_path):
    values, cubes = np.where(P < 0.3, 0, P), np.arange(180.0).reshape(30, 2, 3)
    table = in_parquet(
        tmp_path,
        lists=values.tolist(),
        tensors=pa.FixedShapeTensorArray.from_numpy_ndarray(values),
        spark=[spark_vector(row, at % 3) for at, row in enumerate(values)],
        by_class=[dict(zip("abc", row, strict=True)) for row in values],
        nested=cubes.tolist(),
        turned=pa.FixedShapeTensorArray.from_numpy_ndarray(cubes.transpose(0, 2, 1)),
        cubes=pa.FixedShapeTensorArray.from_numpy_ndarray(cubes),
    )
    for names in (["lists"], ["tensors"], ["spark"], ["by_class.a", "by_class.b", "by_class.c"]):
        assert np.array_equal(table.matrix(names)[3:], values[3:]), names
    for name in ("nested", "cubes"):
        assert np.array_equal(table.columns[name].numbers[:], cubes), name
    assert np.array_equal(table.columns["turned"].numbers[:], cubes.transpose(0, 2, 1))


def test_other_types_are_read_or_passed_over(tmp_path):
    ids = [uuid.UUID(int=n * 7**40) for n in (1, 2)]
    table = in_parquet(
        tmp_path,
        id=pa.array([key.bytes for key in ids], pa.uuid()),
        image=[b"\xff\x00", b"\xfe"],
        tags=pa.array([[("a", 1)], []], pa.map_(pa.string(), pa.int8())),
        words=[["a", "b"], ["c"]],
        price=[Decimal("1.10"), None],
        hit=[True, None],
        half=np.float16([0.5, 0.25]),
        nothing=[None, None],
        features=[{"type": 0, "size": 2**18, "indices": [7], "values": [1.0]}] * 2,
    )
    assert texts(table, "id") == list(map(str, ids))
    assert (texts(table, "hit"), list(table.unread)) == (["True", ""], ["image", "tags", "features"])
    assert table.columns["words"].numbers is None
    expected = [[1.1, 1, 0.5, np.nan], [np.nan, np.nan, 0.25, np.nan]]
    np.testing.assert_array_equal(table.matrix(["price", "hit", "half", "nothing"])[:], expected)


@pytest.mark.parametrize("zone", [None, "UTC", "Europe/Paris"])
@pytest.mark.parametrize("step", ["1D", "10h", "10s", "250ms", "1500us"])
def test_times_have_the_text_that_pandas_writes_whatever_their_unit(step, zone, tmp_path):
    times = pd.Series([*pd.date_range("2024-03-29", periods=5, freq=step, tz=zone), pd.NaT])
    units = ["ns", "us", "ms", "s"][: {"250ms": 3, "1500us": 2}.get(step, 4)]
    frame = pd.DataFrame({"n": range(6), "date": times.dt.date} | {u: times.dt.as_unit(u) for u in units})
    frame.to_feather(tmp_path / "m.feather")
    written = pd.read_csv(io.StringIO(frame.to_csv()), dtype=str, keep_default_na=False)
    table = opened(tmp_path / "m.feather")
    for name in ("date", *units):
        assert (texts(table, name), table.columns[name].numbers) == (written[name].tolist(), None)


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (P.tolist(), "#1"),
        ({"probs": P.tolist(), "epoch": 3}, "probs"),
        ({f"r{at}": row for at, row in enumerate(P.tolist())}, "value"),
        ([{"probs": row, "note": {"a": {}}} for row in P.tolist()], "probs"),
    ],
)
def test_lists_in_json(content, name, tmp_path):
    (tmp_path / "m.json").write_text(json.dumps(content))
    assert np.array_equal(opened(tmp_path / "m.json").columns[name].numbers[:], P)


def test_parts_with_other_columns_are_refused(tmp_path):
    FRAME.to_parquet(tmp_path / "part-0.parquet")
    FRAME[["p", "id", "y"]].to_parquet(tmp_path / "part-1.parquet")
    with pytest.raises(InputError, match=r"part-0.* and .*part-1.* have other columns"):
        opened(tmp_path)


def test_parquet_that_is_cut_short_is_refused(tmp_path):
    (tmp_path / "m.parquet").write_bytes(FRAME.to_parquet()[:-20])
    with pytest.raises(InputError, match=r"m\.parquet is damaged"):
        opened(tmp_path / "m.parquet")
