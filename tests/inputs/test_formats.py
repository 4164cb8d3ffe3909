"""File formats, ways of writing text, and files that must be refused."""

import gzip
import io
import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import zarr

from corestack_cli.core import limits
from corestack_cli.formats.scratch import Scratch
from tests.inputs.forms import (
    ANIMALS,
    BINARY,
    BINARY_Y,
    IDS,
    MULTI,
    MULTI_Y,
    REGRESSION,
    REGRESSION_Y,
    at,
    by_class,
    csv_text,
    read,
    refused,
    safetensors_bytes,
    save_csv,
    save_npy,
    torch_bytes,
)
from tests.support import SAMPLES

M0 = MULTI["m0"]
COLUMNS = {"label": MULTI_Y} | by_class(M0, "p{}", "012")


def saved(save, *arguments, **options):
    buffer = io.BytesIO()
    save(buffer, *arguments, **options)
    return buffer.getvalue()


def zipped(name, data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, data)
    return buffer.getvalue()


def feather(buffer, table):
    with pa.ipc.new_file(buffer, table.schema) as writer:
        writer.write(table)


RECORDS = [{"label": int(label), "probs": row.tolist()} for label, row in zip(MULTI_Y, M0, strict=True)]
FILES = {
    "m0.tsv": lambda: csv_text(COLUMNS, delimiter="\t").encode(),
    "m0.csv.gz": lambda: gzip.compress(csv_text(COLUMNS).encode()),
    "m0.csv.zip": lambda: zipped("m0.csv", csv_text(COLUMNS)),
    "m0.txt": lambda: saved(np.savetxt, np.c_[MULTI_Y, M0], header="label p0 p1 p2"),
    "m0.dat": lambda: saved(np.savetxt, np.c_[MULTI_Y, M0], fmt="%14.9f"),
    "m0.parquet": lambda: saved(lambda buffer: pq.write_table(pa.table(COLUMNS), buffer, row_group_size=50)),
    "m0.feather": lambda: saved(feather, pa.table(COLUMNS)),
    "m0.json": lambda: json.dumps(RECORDS).encode(),
    "m0.jsonl": lambda: "\n".join(map(json.dumps, RECORDS)).encode(),
    "m0.npz": lambda: saved(np.savez_compressed, predictions=M0.astype(">f8"), ground_truth=MULTI_Y),
    "m0.npy": lambda: saved(np.save, np.rec.fromarrays(list(COLUMNS.values()), names=list(COLUMNS))),
    "m0.safetensors": lambda: safetensors_bytes({"logits": np.log(M0) + 1, "labels": MULTI_Y}),
    "m0.pt": lambda: torch_bytes({"probs": np.asfortranarray(M0), "labels": MULTI_Y, "epoch": 3}),
    "m0.pth": lambda: torch_bytes({"probs": [M0[:64], M0[64:]], "labels": MULTI_Y.tolist()}),
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("spilled", [False, True])
def test_each_format(name, spilled, monkeypatch):
    if spilled:
        monkeypatch.setattr(Scratch, "claim", lambda scratch, size: False)
    at(f"oof/{name}").write_bytes(FILES[name]())
    read().check({"m0": M0}, MULTI_Y)


def test_bfloat16():
    upper_halves = (M0.astype(np.float32).view(np.uint32) >> 16).astype(np.uint16)
    at("oof/m0.safetensors").write_bytes(safetensors_bytes({"probs": upper_halves, "labels": MULTI_Y}))
    read().check({"m0": M0}, MULTI_Y, atol=0.01)


def european(text):
    return text.replace(",", ";").replace(".", ",")


def with_header(text, change):
    header, _, rows = text.partition("\n")
    return f"{change(header)}\n{rows}"


RESAVED = {
    "semicolons": lambda text: text.replace(",", ";").encode(),
    "decimal commas": lambda text: european(text).encode(),
    "quoted decimal commas": lambda text: (
        '"' + european(text).replace(";", '","').replace("\n", '"\n"')[:-1]
    ).encode(),
    "tabs": lambda text: text.replace(",", "\t").encode(),
    "pipes": lambda text: text.replace(",", "|").encode(),
    "padded": lambda text: text.replace(",", " , ").encode(),
    "spaced": lambda text: text.replace(",", ", ").encode(),
    "excel": lambda text: ("sep=;\n" + european(text)).replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16": lambda text: text.replace(",", "\t").encode("utf-16"),
    "cp1252": lambda text: ("Prédictions\n" + text).encode("cp1252"),
    "old mac": lambda text: text.replace("\n", "\r").encode(),
    "upper case": lambda text: with_header(text, str.upper).encode(),
    "blank rows": lambda text: (
        "\n" + text.replace("\n", "\n\n", 5).replace("\n", "\n,,\n", 9) + ",,\n"
    ).encode(),
    "titles": lambda text: ("Predictions, run 3\nExported 2024-01-05,,\n\n" + text).encode(),
    "comments": lambda text: ("# by train.py\n" + text + "# done\n").encode(),
    "trailing separators": lambda text: text.replace("\n", ",\n").encode(),
    "no last line end": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_the_samples_resaved_give_the_same_pool(task):
    files = sorted((SAMPLES / task / "oof").glob("*.csv"))[:2]
    clean = read(*map(str, files), labels=str(SAMPLES / task / "train.csv"))
    for form, resave in RESAVED.items():
        for file in (*files, SAMPLES / task / "train.csv"):
            at(f"{form}/{file.name}").write_bytes(resave(file.read_text()))
        found = read(form).check(clean.values, clean.labels, atol=0)
        assert list(found.ids.values()) == list(clean.ids.values()), form
        assert (found.pool.classes, found.pool.folds.tolist()) == (
            clean.pool.classes,
            clean.pool.folds.tolist(),
        ), form


@pytest.mark.parametrize("header", ["", "0\n", "pred\n"])
@pytest.mark.parametrize("point", ".,")
def test_a_lone_column(header, point):
    at("oof/m0.csv").write_text(
        header + "".join(f"{value:.8f}\n".replace(".", point) for value in BINARY["m0"])
    )
    at("y.csv").write_text(header.replace("pred", "y") + "".join(f"{label}\n" for label in BINARY_Y))
    read(labels="y.csv").check({"m0": BINARY["m0"]}, BINARY_Y)


def test_a_column_that_starts_with_whole_numbers():
    values = np.r_[np.zeros(1500), np.tile(BINARY["m0"], 5)]
    labels = np.r_[np.zeros(1500, int), np.tile(BINARY_Y, 5)]
    save_csv("oof/m0.csv", {"y": labels, "pred": [f"{value:.9g}" for value in values]})
    read().check({"m0": values}, labels)


def test_separators_of_thousands_are_read_or_refused():
    save_csv(
        "oof/m0.csv",
        {
            "y": [f"{1000 * y:,.2f}" for y in REGRESSION_Y],
            "pred": [f"{1000 * p:,.2f}" for p in REGRESSION["m0"]],
        },
    )
    read().check({"m0": 1000 * REGRESSION["m0"]}, (1000 * REGRESSION_Y).round(2), atol=0.01)
    at("oof/m0.csv").write_text('y,pred\n"1,234","1,250"\n"2,100","2,000"\n')
    refused("'1,234'", "decimals or thousands")


@pytest.mark.parametrize(
    ("damage", "phrases"),
    [
        (lambda text: text + "r999,1\n", ["line 122", "this has 2"]),
        (lambda text: text.replace(",0.", ",about 0.", 1), ["row 1:", "about"]),
        (lambda text: text + "r999,1,oops\n", ["column 'pred'", "row 121", "'oops'"]),
        (lambda text: text.replace("y", "pred", 1), ["two columns named 'pred'"]),
        (lambda text: text.partition("\n")[0], ["no rows"]),
        (lambda text: "\n\n", ["empty"]),
    ],
)
def test_a_damaged_table_is_refused_with_the_place(damage, phrases):
    at("oof/m0.csv").write_text(damage(csv_text({"id": IDS, "y": BINARY_Y, "pred": BINARY["m0"]})))
    refused("m0.csv", *phrases)


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


@pytest.mark.parametrize(
    ("name", "content", "phrase"),
    [
        ("m1.npy", lambda: pickle.dumps(Trap()), "pickle"),
        ("m1.pkl", lambda: pickle.dumps(Trap()), "pickle"),
        ("m1.csv.gz", lambda: gzip.compress(pickle.dumps(Trap())), "pickle"),
        ("m1.npy", lambda: saved(np.save, np.array([Trap()])), "pickle"),
        ("m1.npz", lambda: saved(np.savez, pred=np.array([Trap()])), "pickle"),
        ("m1.pt", lambda: torch_bytes({"pred": Trap(), "epoch": 3}), "pickle"),
        ("m1.npy", lambda: b"version https://git-lfs.github.com/spec/v1\noid sha256:4d7a\n", "git lfs pull"),
        ("m1.npy", lambda: saved(np.save, M0)[:-8], "cut short"),
        ("m1.npz", lambda: saved(np.savez, M0).replace(M0[5].tobytes(), M0[6].tobytes()), "damaged"),
        ("m1.csv.gz", lambda: FILES["m0.csv.gz"]()[:-20], "cut short"),
        ("m1.parquet", lambda: FILES["m0.parquet"]()[:-20], "damaged"),
        ("m1.npy", lambda: saved(np.save, M0.astype(complex)), "no real numbers"),
        ("m1.npy", bytes, "empty"),
    ],
)
def test_files_that_are_refused_and_never_run(name, content, phrase):
    save_csv("oof/m0.csv", COLUMNS)
    at(f"oof/{name}").write_bytes(content())
    refused(name, phrase)
    assert not Path("unpickled").exists()


def test_a_zarr_codec_that_unpickles_is_never_run():
    zarr.create_array("theirs.zarr", data=M0, zarr_format=2, compressors=None)
    metadata = json.loads(Path("theirs.zarr/.zarray").read_text())
    Path("theirs.zarr/.zarray").write_text(json.dumps(metadata | {"filters": [{"id": "pickle"}]}))
    Path("theirs.zarr/0.0").write_bytes(pickle.dumps(Trap()))
    refused("'pickle'", args=["theirs.zarr"])
    assert not Path("unpickled").exists()


@pytest.mark.parametrize(
    ("limit", "value", "name", "content"),
    [
        ("COLUMNS", 3, "m0.tsv", FILES["m0.tsv"]),
        ("CLASSES", 2, "m0.tsv", FILES["m0.tsv"]),
        ("MODELS", 2, "all.npy", lambda: saved(np.save, np.stack(list(MULTI.values())))),
        ("HEADER_BYTES", 20, "m0.safetensors", FILES["m0.safetensors"]),
        ("FREELY_UNPACKED_BYTES", 10**5, "m0.csv.gz", lambda: gzip.compress(b"0.5\n" * 10**6)),
        ("FREELY_UNPACKED_BYTES", 10**5, "m0.npz", lambda: saved(np.savez_compressed, np.zeros(10**6))),
        ("LINE_BYTES", 2**10, "m0.csv", lambda: b"id,pred\na,0.5\n" + b"b" * 2**21 + b",0.5\n"),
    ],
)
def test_past_a_limit_the_input_is_refused(limit, value, name, content, monkeypatch):
    monkeypatch.setattr(limits, limit, value)
    at(f"oof/{name}").write_bytes(content())
    refused(name, "limit")


def test_values_that_overflow_when_summed_raise_no_warning():
    values = np.log(M0)
    values[3] = 1e308, 1e308, -np.inf
    values[4] = -1e308, -1e308, 1e308
    np.savez(at("oof/m0.npz"), logits=values, y=MULTI_Y)
    assert read().values["m0"][3:5].tolist() == [[0.5, 0.5, 0], [0, 0, 1]]


def test_yaml_that_only_one_of_the_two_parsers_takes():
    save_csv("oof/m0.csv", COLUMNS)
    at("costs.yaml").write_text("m0:\t1\n")
    refused("costs.yaml", "cannot read this YAML", costs="costs.yaml")


def test_signalling_nan_and_impossible_characters_are_no_fault_of_ours():
    values, ids = M0.copy(), IDS.copy()
    values.view(np.uint64)[0] = 0x7FF0000000000001
    ids.view(np.uint32)[0] = 0x7FFFFFFF
    np.savez(at("oof/m0.npz"), probs=values, y=MULTI_Y, ids=ids)
    refused("1 row", "id '\ufffd000'")


@pytest.mark.parametrize("bits", [0x7FF0000000000001, 0x7FF0000000000000], ids=["signalling NaN", "infinity"])
@pytest.mark.parametrize("width", [2, 3])
@pytest.mark.parametrize("column", [0, 1])
def test_an_odd_value_in_a_bare_array_is_refused_without_numpys_warnings(bits, width, column):
    values = (M0 if width == 3 else np.column_stack([M0[:, 0], 1 - M0[:, 0]])).copy()
    values.view(np.uint64)[3, column] = bits
    save_npy("y.npy", MULTI_Y % width)
    save_npy("oof/m0.npy", values)
    refused("1 row", labels="y.npy")


def test_bare_separators_among_nothing_but_fractions_may_be_a_row_of_nan():
    save_npy("y.npy", MULTI_Y)
    lines = csv_text(by_class(M0, names="012")).splitlines()
    at("oof/m0.csv").write_text("\n".join([*lines[:5], ",,", "", *lines[5:]]))
    refused("m0.csv has 121 rows", labels="y.npy")


def batches(values):
    return [values[:64], values[64:]]


@pytest.mark.parametrize(
    "content",
    [
        {"val": {"probs": M0, "labels": MULTI_Y}, "test": {"probs": M0[:9]}},
        {"probs": M0.tolist(), "labels": MULTI_Y.tolist()},
        {"probs": list(M0), "labels": MULTI_Y.tolist()},
        [{"probs": p, "labels": y} for p, y in zip(batches(M0), batches(MULTI_Y), strict=True)],
        list(zip(batches(M0), batches(MULTI_Y), strict=True)),
        (M0, MULTI_Y),
    ],
    ids=["nested", "plain lists", "a tensor a row", "a dict a batch", "a pair a batch", "a pair"],
)
def test_tensors_in_containers(content):
    at("oof/m0.pt").write_bytes(torch_bytes(content))
    read().check({"m0": M0}, MULTI_Y)


def test_a_pair_of_vectors_is_not_two_batches():
    at("oof/m0.pt").write_bytes(torch_bytes((BINARY["m0"], BINARY_Y.astype(float))))
    read().check({"m0": BINARY["m0"]}, BINARY_Y)


def test_lists_that_a_pickle_repeats_are_counted():
    at("oof/m0.pt").write_bytes(torch_bytes({"probs": [[0.5] * 4000] * 4000}))
    refused("items in lists")


BY_ROW = [
    {"id": i, "y": int(y), "pred": float(p)} for i, y, p in zip(IDS, BINARY_Y, BINARY["m0"], strict=True)
]


@pytest.mark.parametrize(
    "content",
    [
        {key: {str(row): record[key] for row, record in enumerate(BY_ROW)} for key in BY_ROW[0]},
        {str(row): record for row, record in enumerate(BY_ROW)},
        {"columns": [*BY_ROW[0]], "index": [*range(len(IDS))], "data": [[*r.values()] for r in BY_ROW]},
        {"schema": {}, "data": BY_ROW},
        {record["id"]: record["pred"] for record in BY_ROW},
        {record["id"]: [1 - record["pred"], record["pred"]] for record in BY_ROW},
        [{"id": r["id"], "probs": {"1": r["pred"], "0": 1 - r["pred"]}} for r in BY_ROW],
    ],
    ids=["columns", "index", "split", "table", "a number an id", "a list an id", "by class"],
)
def test_each_shape_of_json(content):
    at("oof/m0.json").write_text(json.dumps(content))
    save_csv("labels.csv", {"id": IDS, "y": BINARY_Y}, slice(None, None, -1))
    read(labels="labels.csv").check({"m0": BINARY["m0"]}, BINARY_Y, slice(None, None, -1))


def test_an_arrow_stream_with_polars_categories_and_a_struct():
    names = pa.array(ANIMALS.tolist(), pa.string_view())
    labels = pa.DictionaryArray.from_arrays(pa.array(MULTI_Y), names)
    table = pa.table(
        {"y": labels, "probs": pa.StructArray.from_arrays(list(M0.T[::-1]), ANIMALS[::-1].tolist())}
    )
    with pa.ipc.new_stream(str(at("oof/m0.ipc")), table.schema) as writer:
        writer.write_table(table)
    read().check({"m0": M0}, MULTI_Y)


def test_a_pandas_index_in_parquet_is_the_id_even_if_only_its_range_is_stored():
    def save(path, columns, index):
        metadata = {"pandas": json.dumps({"index_columns": [index]})}
        pq.write_table(pa.table(columns, metadata=metadata), at(path))

    order = np.random.default_rng(0).permutation(len(IDS))
    save("train.parquet", {"y": BINARY_Y}, {"kind": "range", "name": "customer", "start": 500, "step": 2})
    save("oof/m0.parquet", {"pred": BINARY["m0"][order], "customer": 500 + 2 * order}, "customer")
    read(labels="train.parquet").check({"m0": BINARY["m0"]}, BINARY_Y)


def test_lists_of_numpy_scalars_in_cells():
    save_csv("oof/m0.csv", {"y": MULTI_Y, "pred": [str(list(row)) for row in M0]})
    read().check({"m0": M0}, MULTI_Y)
