"""Files as particular tools write them, read into a pool."""

import json
import uuid

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr
from scipy.special import expit

from tests.inputs.forms import (
    BINARY,
    BINARY_Y,
    IDS,
    MULTI,
    MULTI_Y,
    REGRESSION,
    REGRESSION_Y,
    ROWS,
    at,
    logit,
    read,
    read_new,
    refused,
    save_csv,
    save_npy,
    shuffled,
    understand,
)

NO_YES = np.array(["no", "yes"])


@pytest.mark.parametrize("processes", [2, 7])
def test_the_shards_of_several_processes_are_one_model_and_no_folds(processes):
    # A distributed sampler deals the rows in turn, and pads the last round with the first rows.
    dealt = np.resize(np.arange(ROWS), -(-ROWS // processes) * processes)
    save_csv("train.csv", {"id": IDS, "target": BINARY_Y})
    for name, values in BINARY.items():
        for rank in range(processes):
            save_csv(f"oof/{name}_rank{rank}.csv", {"id": IDS, "pred": values}, dealt[rank::processes])
    assert read(labels="train.csv").check(BINARY, BINARY_Y).pool.folds is None


def test_test_shards_are_put_end_to_end_and_not_averaged():
    for name, values in BINARY.items():
        save_csv(f"oof/{name}.csv", {"id": IDS, "target": BINARY_Y, "pred": values})
        for rank, rows in enumerate(np.split(np.arange(ROWS), 2)):
            save_csv(f"test/{name}_rank{rank}.csv", {"id": np.arange(ROWS), "pred": values}, rows)
    read_new(understand()).check(BINARY)


@pytest.mark.parametrize(("models", "labels"), [(BINARY, BINARY_Y), (MULTI, MULTI_Y)], ids=["two", "three"])
def test_what_a_hugging_face_trainer_predicts(models, labels):
    for name, values in models.items():
        logits = np.log(values if values.ndim == 2 else np.c_[1 - values, values]).astype(np.float32) + 2
        np.savez(at(f"oof/{name}.npz"), predictions=logits, label_ids=labels, metrics={"test_loss": 0.4})
        np.savez(at(f"test/{name}.npz"), predictions=logits[:50], label_ids=None, metrics={"test_runtime": 2})
    assert read().check(models, labels).ids == {}
    assert read_new(understand()).check(models, rows=slice(50)).labels is None


NESTED = {
    "columns under a key": lambda y, p: {"config": {"lr": 0.1}, "results": {"labels": y, "probs": p}},
    "records under a key": lambda y, p: {
        "metrics": {"auc": 0.9},
        "predictions": [{"label": one, "prob": own} for one, own in zip(y, p, strict=True)],
    },
    "objects in records": lambda y, p: [
        {"example": {"id": key, "label": one}, "output": {"prob": own}}
        for key, one, own in zip(IDS, y, p, strict=True)
    ],
}


@pytest.mark.parametrize("shape", NESTED)
def test_nested_json(shape):
    for name, values in BINARY.items():
        at(f"oof/{name}.json").write_text(json.dumps(NESTED[shape](BINARY_Y.tolist(), values.tolist())))
    read().check(BINARY, BINARY_Y)


def test_json_with_an_object_for_each_model():
    content = {"y_true": BINARY_Y.tolist(), "oof": {name: values.tolist() for name, values in BINARY.items()}}
    at("oof/all.json").write_text(json.dumps(content))
    read().check(BINARY, BINARY_Y)


def test_tidymodels_bootstraps_give_each_row_once():
    rng = np.random.default_rng(0)
    held_out = [
        np.flatnonzero(np.bincount(rng.integers(ROWS, size=ROWS), minlength=ROWS) == 0) for _ in range(20)
    ]
    rows = np.concatenate(held_out)
    resample = np.repeat([f"Bootstrap{k + 1:02}" for k in range(20)], list(map(len, held_out)))
    means = {}
    for name, values in BINARY.items():
        p = expit(logit(values[rows]) + rng.normal(0, 0.2, len(rows)))
        columns = {"id": resample, ".pred_no": 1 - p, ".pred_yes": p, ".row": rows + 1}
        save_csv(f"oof/{name}.csv", columns | {"lapsed": NO_YES[BINARY_Y[rows]]})
        means[name] = np.bincount(rows, p) / np.bincount(rows)
    found = read()
    order = np.array(found.ids[".row"], int) - 1
    assert sorted(order) == list(range(ROWS))
    found.check(means, BINARY_Y, order)


def test_a_tidymodels_workflow_set_has_a_model_for_each_configuration():
    models = dict(
        zip(
            [("plain_knn", "Model1"), ("plain_knn", "Model2"), ("pca_knn", "Model1")],
            BINARY.values(),
            strict=True,
        )
    )
    p = np.concatenate(list(models.values()))
    workflows, configurations = np.repeat(list(models), ROWS, axis=0).T
    columns = {"wflow_id": workflows, ".config": configurations, "model": np.full(len(p), "nearest_neighbor")}
    columns |= {".row": np.tile(np.arange(ROWS) + 1, 3), "lapsed": np.tile(NO_YES[BINARY_Y], 3)}
    save_csv(
        "oof/set.csv", columns | {".pred_no": 1 - p, ".pred_yes": p, ".pred_class": NO_YES[(p > 0.5) * 1]}
    )
    read().check({"/".join(key): values for key, values in models.items()}, BINARY_Y)


def test_sparks_three_columns_are_one_model():
    def vectors(matrix):
        fields = [("type", pa.int8()), ("size", pa.int32()), ("indices", pa.list_(pa.int32()))]
        kind = pa.struct([*fields, ("values", pa.list_(pa.float64()))])
        return pa.array([{"type": 1, "values": row} for row in matrix.tolist()], kind)

    for name, values in MULTI.items():
        columns = {"label": MULTI_Y.astype(float), "rawPrediction": vectors(np.log(values) + 3)}
        columns |= {"probability": vectors(values), "prediction": values.argmax(axis=1).astype(float)}
        pq.write_table(pa.table(columns), at(f"oof/{name}/part-00000.snappy.parquet"))
    read().check(MULTI, MULTI_Y)


@pytest.mark.parametrize("kind", ["timestamps", "uuids"])
def test_typed_parquet_ids_join_the_rows(kind):
    hours = np.datetime64("2023-03-01T00") + np.arange(ROWS)
    uuids = pa.array([uuid.UUID(int=(row + 1) * 11**30).bytes for row in range(ROWS)], pa.uuid())
    for seed, (name, unit) in enumerate(zip(REGRESSION, ("ms", "us", "ns"), strict=True)):
        key = {"id": uuids} if kind == "uuids" else {"timestamp": hours.astype(f"datetime64[{unit}]")}
        table = pa.table(key | {"target": REGRESSION_Y, "pred": REGRESSION[name]})
        pq.write_table(table.take(shuffled(seed)), at(f"oof/{name}.parquet"))
    read().check(REGRESSION, REGRESSION_Y, shuffled(0))


def test_rs_quoted_class_numbers_are_a_header_above_whole_numbers():
    votes = BINARY["m0"].round(1)
    lines = "".join(f"{1 - share:.1g},{share:.1g}\n" for share in votes)
    assert "0,1\n" in lines
    at("oof/forest.csv").write_text('"0","1"\n' + lines)
    save_npy("y.npy", BINARY_Y)
    read(labels="y.npy").check({"forest": votes}, BINARY_Y)


def test_scikit_learns_list_of_two_columns_for_each_label():
    rng = np.random.default_rng(0)
    flags = rng.integers(2, size=(ROWS, 5))
    models = {name: expit(rng.normal(2 * flags - 1)) for name in ("chain", "forest")}
    save_npy("y.npy", flags)
    for name, values in models.items():
        save_npy(f"oof/{name}.npy", np.stack([1 - values.T, values.T], axis=-1))
    assert read(labels="y.npy", task="multilabel").check(models, flags).pool.task == "multilabel"


def test_xarrays_fill_value_is_a_gap():
    is_known = np.arange(ROWS) % 50 != 20
    save_npy("y.npy", REGRESSION_Y)
    zarr.open_group("oof/m0.zarr", mode="w", zarr_format=2).create_array(
        "pred",
        data=np.where(is_known, REGRESSION["m0"], -99.0),
        fill_value=-99.0,
        attributes={"_ARRAY_DIMENSIONS": ["case"]},
    )
    refused("m0", "--on-missing", labels="y.npy")
    read(labels="y.npy", on_missing="drop-rows").check({"m0": REGRESSION["m0"]}, REGRESSION_Y, is_known)
