"""What `predict` writes: ids and class names as they came, in the shape that is asked for."""

import csv
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import Pool
from corestack_cli.core.settings.predict import PredictSettings
from corestack_cli.writers.tabular import WRITERS
from corestack_cli.writers.writer import Export, Predicted
from tests.memory_pool import InMemory
from tests.support import typed_oof_section

PETS = ("cat", "dog, big", "-fox")
CHANCES = np.array([[0.5, 0.25, 0.25], [0.125, 0.75, 0.125], [1e-9, 0, 1]], np.float32)
PAIRS = np.array([[0.75, 0.25], [0.25, 0.75], [0, 1]], np.float32)


def export_of(
    task="multiclass", classes=PETS, values=CHANCES, ids=("007", "-1", "@user"), oof=None, **settings
):
    decisions = {"multilabel": (values > 0.3).astype(np.int8), "regression": None}.get(
        task, values.argmax(axis=1)
    )
    extra = {"entropy": np.arange(len(values)) / 2} if settings.get("uncertainty") else {}
    blocks = [
        Predicted(
            values[rows],
            None if decisions is None else decisions[rows],
            {k: v[rows] for k, v in extra.items()},
        )
        for rows in (slice(2), slice(2, None))
    ]
    pool = Pool(
        task,
        ("m",),
        classes,
        len(values),
        InMemory([values]),
        ids={"id": np.array(ids, object)} if ids else {},
    )
    section = {"task": task, "classes": list(classes), "columns": {"labels": ["target"]}} | (oof or {})
    return Export(
        blocks,
        pool,
        typed_oof_section(**section),
        PredictSettings(**settings),
        extra_columns=dict.fromkeys(extra, np.float32),
    )


def as_csv(export, template=None):
    if template is not None:
        Path("sample.csv").write_text(template, encoding="utf-8")
        export = replace(export, settings=replace(export.settings, template="sample.csv"))
    WRITERS[".csv"](export, Path("out.csv"))
    return Path("out.csv").read_bytes().decode()


def binary(**options):
    return export_of("binary", options.pop("classes", ("0", "1")), PAIRS, **options)


def test_each_task_in_csv():
    assert (
        as_csv(export_of())
        == 'id,cat,"dog, big",-fox\n007,0.5,0.25,0.25\n-1,0.125,0.75,0.125\n@user,1e-9,0,1\n'
    )
    assert as_csv(export_of(write="labels")) == 'id,target\n007,cat\n-1,"dog, big"\n@user,-fox\n'
    assert as_csv(binary(ids=(), uncertainty=True)) == "target,entropy\n0.25,0\n0.75,0.5\n1,1\n"
    assert (
        as_csv(export_of("multilabel", tuple("abc"), ids=(), write="labels"))
        == "a,b,c\n1,0,0\n0,1,0\n0,0,1\n"
    )
    values = np.array([[-1 / 3], [1e20], [2]])
    assert [float(v) for v in as_csv(export_of("regression", ("value",), values, ())).split()[1:]] == [
        -1 / 3,
        1e20,
        2,
    ]


def test_hard_labels_are_spelt_as_the_labels_were():
    export = export_of(oof={"label_values": ["1", "2", "3"]}, write="labels", ids=())
    assert as_csv(export) == "target\n1\n2\n3\n"
    assert as_csv(export, "species\ncat\ncat\ncat\n").splitlines()[:2] == ["species", "cat"]
    WRITERS[".npy"](export, Path("out.npy"))
    assert np.load("out.npy").tolist() == [1, 2, 3]


@pytest.mark.parametrize(
    "text", ["-abc", "+44 20", "-1.5e3", "a=b(c)", ' x"y ', "line\nbreak", "1459_1", "é,ß", "@a"]
)
def test_ids_are_written_byte_for_byte(text):
    export = export_of(ids=(text, "b", "c"))
    as_csv(export)
    WRITERS[".parquet"](export, Path("out.parquet"))
    with Path("out.csv").open(newline="", encoding="utf-8") as file:
        assert list(csv.reader(file))[1][0] == text == pq.read_table("out.parquet")["id"][0].as_py()


@pytest.mark.parametrize("text", ["=1+1", "@SUM(A1)", "-2+cmd|x", "+HYPERLINK (a)"])
def test_formulas_are_escaped_in_csv_alone(text, caplog):
    export = export_of(classes=(text, "b", "c"), ids=(text, "b", "c"))
    assert as_csv(export).startswith(f"id,'{text},b,c\n'{text},")
    assert "--raw-text" in caplog.text
    assert as_csv(replace(export, settings=PredictSettings(raw_text=True))).startswith(
        f"id,{text},b,c\n{text},"
    )
    WRITERS[".parquet"](export, Path("out.parquet"))
    assert pq.read_table("out.parquet").to_pydict()["id"][0] == text


@pytest.mark.parametrize(
    ("ids", "expected"),
    [(("0", "-1", "12"), [0, -1, 12]), (("0", "1", "007"), None), (("0", "1", "9" * 19), None)],
)
def test_parquet_has_integers_where_they_lose_nothing(ids, expected):
    WRITERS[".parquet"](export_of(classes=("3", "5", "8"), ids=ids, write="labels"), Path("out.parquet"))
    assert pq.read_table("out.parquet").to_pydict() == {"id": expected or list(ids), "target": [3, 5, 8]}


def test_npy_shapes():
    for export, expected in ((export_of(), CHANCES), (binary(), PAIRS[:, 1])):
        WRITERS[".npy"](export, Path("out.npy"))
        np.testing.assert_array_equal(np.load("out.npy"), expected, strict=True)


def test_a_template_gives_the_ids_order_and_headers():
    template = 'p_-fox,ID,p_cat,"p_dog, big"\n0,@user,0,0\n0,007,0,0\n0,-1,0,0\n'
    assert as_csv(export_of(), template).splitlines()[:3] == [
        'p_-fox,ID,p_cat,"p_dog, big"',
        "1,@user,1e-9,0",
        "0.25,007,0.5,0.25",
    ]
    assert as_csv(binary(ids=()), "key;prob\na;0,5\nb;0,5\nc;0,5\n") == "key,prob\na,0.25\nb,0.75\nc,1\n"
    assert as_csv(binary(ids=()), "key,1,0\na,0,0\nb,0,0\nc,0,0\n").splitlines()[1] == "a,0.25,0.75"


@pytest.mark.parametrize(
    ("classes", "cells", "metric", "expected"),
    [
        (("0", "1"), "0 1 0", None, "0 1 1"),
        (("0", "1"), "False False False", None, "False True True"),
        (("no", "yes"), "no no no", None, "no yes yes"),
        (("0", "1"), "0.0 0.0 0.0", "f1", "0.25 0.75 1"),
        (("0", "1"), "0 0 0", "roc_auc", "0.25 0.75 1"),
        (("0", "1"), "0 0 0", "f1", "0 1 1"),
    ],
)
def test_a_template_may_want_hard_labels(classes, cells, metric, expected):
    template = "id,y\n" + "".join(f"{row},{cell}\n" for row, cell in enumerate(cells.split()))
    written = as_csv(replace(binary(classes=classes, ids=("0", "1", "2")), metric=metric), template)
    assert [line.split(",")[1] for line in written.split()[1:]] == expected.split()


@pytest.mark.parametrize(
    ("template", "ids", "phrase"),
    [
        ("id,y\n007,cat\nnew,cat\n", ("007", "a", "b"), "'new'"),
        ("id,y\n1,cat\n2,cat\n", (), "2 rows"),
        ("id,cat,dog\n1,0,0\n2,0,0\n3,0,0\n", ("1", "2", "3"), "2 columns"),
        ("id,cat,dog,cow\n1,0,0,0\n2,0,0,0\n3,0,0,0\n", ("1", "2", "3"), "'cow'"),
    ],
)
def test_a_template_that_does_not_fit_is_refused(template, ids, phrase):
    with pytest.raises(InputError, match=phrase):
        as_csv(export_of(ids=ids), template)


@pytest.mark.parametrize(
    ("classes", "header", "first"),
    [
        (("cat", "dog"), "Cat", "0.75"),
        (("cat", "dog"), "prob_cat", "0.75"),
        (("cat", "dog"), "dog", "0.25"),
        (("cat", "dog"), "not_cat", "0.25"),
        (("0", "1"), "pred_0", "0.25"),
    ],
)
def test_a_lone_column_gets_the_class_that_it_is_named_for(classes, header, first):
    written = as_csv(binary(classes=classes, ids=("a", "b", "c")), f"id,{header}\na,0.5\nb,0.5\nc,0.5\n")
    assert written.splitlines()[1] == f"a,{first}"


def test_labels_that_are_spelt_unlike_the_template_get_a_warning(caplog):
    as_csv(export_of(ids=()), "y\ncat\ncat\ncat\n")
    assert not caplog.text
    as_csv(export_of(ids=()), "y\n0\n2\n1\n")
    assert "holds numbers" in caplog.text
