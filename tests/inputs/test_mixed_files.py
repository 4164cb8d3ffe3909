"""Pools whose models were saved in different ways, and sources files that state only some things."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.inputs.forms import (
    BINARY,
    BINARY_Y,
    FOLDS,
    IDS,
    REGRESSION,
    REGRESSION_Y,
    ROWS,
    at,
    read,
    read_new,
    refused,
    save_csv,
    save_npy,
    shuffled,
    understand,
)


@pytest.mark.parametrize("array", ["m0", "m2"])
def test_a_table_is_joined_by_its_ids_beside_an_array_with_a_file_of_them(array):
    save_csv("train.csv", {"id": IDS, "label": BINARY_Y})
    save_npy(f"oof/{array}/probs.npy", BINARY[array])
    save_npy(f"oof/{array}/ids.npy", IDS)
    save_csv("oof/m1.csv", {"id": IDS, "pred": BINARY["m1"]}, shuffled())
    read(labels="train.csv").check({name: BINARY[name] for name in (array, "m1")}, BINARY_Y)


@pytest.mark.parametrize("array", ["m0", "m2"])
def test_folds_are_joined_by_their_ids_beside_an_array_in_the_order_of_the_labels(array):
    save_csv("train.csv", {"id": IDS, "label": BINARY_Y})
    save_npy(f"oof/{array}_probs.npy", BINARY[array])
    for fold in range(3):
        save_csv(f"oof/m1_fold{fold}.csv", {"id": IDS, "pred": BINARY["m1"]}, fold == FOLDS)
    read(labels="train.csv").check({name: BINARY[name] for name in (array, "m1")}, BINARY_Y)


def test_an_array_of_distinct_whole_numbers_is_a_model_and_no_id():
    prices = {name: np.round(2e7 + 1e6 * values) for name, values in REGRESSION.items()}
    save_npy("y.npy", 2e7 + 1e6 * REGRESSION_Y)
    for name, values in prices.items():
        save_npy(f"oof/{name}.npy", values)
    read(labels="y.npy").check(prices)


def test_a_label_file_s_row_numbers_may_be_stated_as_its_ids():
    save_csv("y.csv", {"label": BINARY_Y})
    save_csv("r.csv", {"n": np.arange(ROWS) + 1, "pred": BINARY["m0"]}, slice(20, None))
    files = '{y.csv: {id_col: "#row1"}, r.csv: {id_col: n}}'
    Path("s.yaml").write_text(f"labels: y.csv\nmodels: {{m0: r.csv}}\nfiles: {files}\n")
    read("s.yaml").check({"m0": BINARY["m0"]}, BINARY_Y, slice(20, None))


def test_a_prediction_column_that_the_sources_file_overrules_is_refused():
    save_csv("w.csv", {"label": BINARY_Y, **BINARY})
    Path("s.yaml").write_text("models: {m0: {file: w.csv, columns: m0}}\n")
    refused("--pred-col would do nothing", args=["s.yaml"], pred_col=("m1",))
    read("s.yaml", pred_col=("m0",)).check({"m0": BINARY["m0"]}, BINARY_Y)


def test_spark_vectors_are_read_after_a_trip_through_pandas():
    cells = [{"type": 1, "size": None, "indices": None, "values": [1 - p, p]} for p in BINARY["m0"]]
    pq.write_table(pa.table({"label": BINARY_Y, "probability": cells}), at("oof/m0.parquet"))
    read().check({"m0": BINARY["m0"]}, BINARY_Y)


def test_a_new_confidence_without_its_hard_label_is_refused():
    for name, chances in BINARY.items():
        pair = {"predicted": 1 * (chances > 0.5), "confidence": np.maximum(chances, 1 - chances)}
        save_csv(f"oof/{name}.csv", {"truth": BINARY_Y, **pair})
        save_csv(f"test/{name}.csv", {"confidence": pair["confidence"]})
    refused("lacks the column 'predicted'", action=read_new, args=[understand()])


def test_align_turns_over_models_that_all_predict_the_first_class():
    for name, chances in BINARY.items():
        save_csv(f"oof/{name}.csv", {"truth": np.where(BINARY_Y, "spam", "ham"), "prob": 1 - chances})
    assert understand()["positive"] == "ham"
    assert understand(align=True)["positive"] == "spam"
    read(align=True).check(BINARY, BINARY_Y)
