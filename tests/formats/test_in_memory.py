"""The values that Python callers pass."""

from decimal import Decimal

import ml_dtypes
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from corestack_cli.core.errors import InputError
from corestack_cli.formats.in_memory import table_in_memory

ROWS = [[0.25, 0.75], [0.5, 0.5], [1.0, 0.0]]
GAP = [1.0, np.nan, 0.0]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (np.array(ROWS, ml_dtypes.bfloat16), ROWS),
        (pd.Series(ROWS), ROWS),
        (pl.Series(ROWS), ROWS),
        (pl.Series(ROWS, dtype=pl.Array(pl.Float32, 2)), ROWS),
        (pd.DataFrame(ROWS, columns=["p", "p"]), ROWS),
        (pl.Series([1, None, 0]), GAP),
        (pl.Series([True, None, False]), GAP),
        (pd.Series([True, None, False], dtype="boolean"), GAP),
        (np.ma.masked_equal([1, -9, 0], -9), GAP),
        ([Decimal(1), None, Decimal(0)], GAP),
    ],
)
def test_numbers_in_one_column(values, expected):
    table = table_in_memory(values, "m")
    assert not table.named
    np.testing.assert_array_equal(table.columns["#1"].numbers[:], expected)


@pytest.mark.parametrize("frame", [pl.DataFrame, pa.table, lambda data: pd.DataFrame(data).convert_dtypes()])
def test_each_column_of_a_frame_keeps_its_name_and_kind(frame):
    columns = table_in_memory(frame({"id": ["007", None, "1.10"], "dog": [0.5, None, 0.0]}), "m").columns
    assert columns["id"].numbers is None
    assert columns["id"].cells().coded().texts() == ["007", "", "1.10"]
    np.testing.assert_array_equal(columns["dog"].numbers[:], [0.5, np.nan, 0])


@pytest.mark.parametrize(
    "values", [[], 0.5, np.zeros((2, 2, 2)), [[0.5], [0.5, 0.5]], pl.Series([[1], [1, 2]])]
)
def test_other_shapes_are_refused(values):
    with pytest.raises(InputError, match="of model 'a'"):
        table_in_memory(values, "model 'a'")
