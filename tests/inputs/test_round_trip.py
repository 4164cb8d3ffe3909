"""One pool, written in random forms, always reads back as itself."""

import gzip
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from tests.inputs.forms import (
    BINARY,
    BINARY_Y,
    FOLDS,
    MULTI,
    MULTI_Y,
    REGRESSION,
    REGRESSION_Y,
    ROWS,
    at,
    by_class,
    csv_text,
    logit,
    read,
    save_npy,
    shuffled,
)

JOBS = {
    "binary": (BINARY, BINARY_Y),
    "multiclass": (MULTI, MULTI_Y),
    "regression": (REGRESSION, REGRESSION_Y),
}
TEXT = st.text("abcXYZ019_-. é,\"'@#;", min_size=1, max_size=6).map(str.strip).filter(bool)
NAMES = [
    ["0", "1", "2"],
    ["1", "2", "3"],
    ["Iris-a", "Iris-b", "Iris-c"],
    ["bad, really", "café", "très bon"],
]


def on_scale(values, scale):
    if scale == "logits":
        return logit(values) if values.ndim == 1 else np.log(values) + 1.5
    return {"probabilities": values, "percentages": 100 * values, "log-probabilities": np.log(values)}[scale]


def save_table(draw, stem, columns, rows):
    form = draw(st.sampled_from(["parquet", "csv", "csv", "csv.gz"]))
    if form == "parquet":
        pq.write_table(
            pa.table({name: values[rows] for name, values in columns.items()}), at(f"{stem}.parquet")
        )
        return
    delimiter = draw(st.sampled_from(",;\t|"))
    if delimiter != "," and draw(st.booleans()):
        commas = {
            n: np.char.replace(v.astype(str), ".", ",") for n, v in columns.items() if v.dtype.kind == "f"
        }
        columns = columns | commas
    text = draw(st.sampled_from(["", "Out-of-fold predictions\n\n"])) + csv_text(
        columns, rows, delimiter=delimiter
    )
    text = text.replace("\n", draw(st.sampled_from(["\n", "\r\n"])))
    data = text.encode(draw(st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])))
    at(f"{stem}.{form}").write_bytes(gzip.compress(data) if form == "csv.gz" else data)


def save_model(draw, stem, values, task, names, facts, by_fold):
    if task == "binary" and draw(st.booleans()):
        values = np.c_[1 - values, values]
    if task != "regression":
        values = on_scale(
            values, draw(st.sampled_from(["probabilities", "logits", "percentages", "log-probabilities"]))
        )
    if draw(st.integers(0, 3)) == 0:
        save_npy(f"{stem}.npy", values)
        return
    if values.ndim == 1:
        columns = {draw(st.sampled_from(["pred", "y_pred", "oof_proba", "Prediction"])): values}
    else:
        order = draw(st.permutations(range(values.shape[1])))
        pattern = draw(st.sampled_from(["{}", "prob_{}", ".pred_{}", "{}_proba", "class {}"]))
        columns = by_class(values[:, order], pattern, names[order])
    columns |= {name: cells for name, cells in facts.items() if name == "id" or draw(st.booleans())}
    columns = {name: columns[name] for name in draw(st.permutations(list(columns)))}
    rows = shuffled(draw(st.integers(0, 9))) if draw(st.booleans()) else np.arange(ROWS)
    if by_fold and draw(st.booleans()):
        for fold in range(3):
            save_table(draw, f"{stem}_fold{fold}", columns, rows[FOLDS[rows] == fold])
    else:
        save_table(draw, stem, columns, rows)


@settings(max_examples=30, deadline=None, derandomize=True, database=None, phases=[Phase.generate])
@given(st.data(), st.sampled_from(list(JOBS)), st.sampled_from(NAMES), TEXT)
def test_a_pool_in_random_forms(data, task, names, prefix):
    (models, labels), names, draw = JOBS[task], np.array(names), data.draw
    ids = np.array([f"{prefix}x{row}" for row in range(ROWS)]) if draw(st.booleans()) else np.arange(ROWS) + 7
    facts = {"id": ids, "target": labels if task == "regression" else names[labels], "fold": FOLDS}
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        save_table(draw, "labels/train", facts, slice(None))
        for name, values in models.items():
            stem = draw(st.sampled_from(["{}", "oof_{}", "{}_oof", "{}/preds"])).format(name)
            save_model(draw, f"oof/{stem}", values, task, names, facts, by_fold=True)
        found = read(labels=str(next(Path("labels").iterdir()))).check(models, labels)
    assert found.ids == {"id": ids.astype(str).tolist()}
    assert found.pool.folds.tolist() == FOLDS.tolist()
    assert found.warnings == ""
