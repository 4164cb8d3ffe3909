from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
import zarr

from tests.support import read_manifest

SIGNS = {f"s{index}": 1 if index % 3 else -1 for index in range(60)}
DIRECTION = np.array([0, 0.8, 0, 0, -0.6, 0])


def write(path, header, rows):
    Path(path).write_text("\n".join([header, *(",".join(map(str, row)) for row in rows)]) + "\n", "utf-8")


def write_edges(names=tuple(SIGNS), extra=()):
    pairs = [(a, names[(index + step) % len(names)]) for index, a in enumerate(names) for step in (1, 2, 5)]
    write("edges.csv", "source_a,source_b,sign", [*((a, b, SIGNS[a] * SIGNS[b]) for a, b in pairs), *extra])


def draw_samples(labelled=False, strength=1.0, size=10):
    rng = np.random.default_rng(0)
    sources = rng.permutation(np.repeat(list(SIGNS), size))
    labels = rng.choice((-1, 1), len(sources)) if labelled else np.ones(len(sources), int)
    signs = np.array([SIGNS[source] for source in sources]) * labels
    return sources, labels, strength * signs[:, None] * DIRECTION + rng.normal(size=(len(sources), 6))


def write_samples(sources, labels, features):
    rows = [(row, sources[row], labels[row], *features[row]) for row in range(len(sources))]
    write("samples.csv", "id,source,label,a,b,c,d,e,f", rows)


def aligned_direction(sources, labels, features):
    mean = (features * (labels * [SIGNS[source] for source in sources])[:, None]).mean(axis=0) * (
        DIRECTION != 0
    )
    return mean / np.linalg.norm(mean)


def recover(corestack, samples="samples.csv", *options, status=0):
    return corestack("gauge", "recover", samples, "--sparsity", 2, "-o", "u.npy", *options, status=status)


@pytest.fixture
def gauge(corestack):
    write_edges()
    corestack("gauge", "sync", "edges.csv", "-o", "gauge.yaml")
    return "--gauge", "gauge.yaml"


def test_sync_finds_the_signs_and_says_how_far_to_trust_them(corestack):
    write_edges(extra=[("s1", "s2", -1), ("s7", "leaf", -1), ("x", "y", -1)])
    finished = corestack("gauge", "sync", "edges.csv", "-o", "gauge.yaml")
    gauge = read_manifest("gauge.yaml")
    assert gauge["signs"] == SIGNS | {"leaf": -1, "x": 1, "y": -1}
    assert (gauge["verdict"], gauge["violated"]) == ("informative", pytest.approx(1 / 183, abs=1e-6))
    assert gauge["components"] == [
        {"size": 61, "anchored": False},
        {"size": 2, "anchored": False, "sources": ["x", "y"]},
    ]
    assert "Components: 2" in finished.out
    again = corestack("gauge", "sync", "edges.csv", "-o", "gauge.yaml", "--json").json
    assert again == {"output": "gauge.yaml", "up_to_date": True, **gauge}


def test_the_order_of_the_edges_does_not_matter(corestack, gauge):
    header, *rows = Path("edges.csv").read_text().splitlines()
    Path("reversed.csv").write_text("\n".join([header, *rows[::-1]]))
    corestack("gauge", "sync", "reversed.csv")
    assert Path("reversed.gauge.yaml").read_bytes() == Path("gauge.yaml").read_bytes()


def test_weights_add_up_and_anchors_fix_the_free_sign(corestack):
    edges = [("a", "b", 1, 1), ("b", "a", 1, 1), ("a", "b", -1, 2.5), ("c", "d", "+1", 1)]
    write("edges.csv", "source_a,source_b,sign,weight", edges)
    write("known.csv", "source,sign", [("d", -1)])
    gauge = corestack(
        "gauge", "sync", "edges.csv", "--anchor", "a=-1", "--anchors", "known.csv", "--json"
    ).json
    assert gauge["signs"] == {"a": -1, "b": 1, "c": -1, "d": -1}
    assert gauge["verdict"] == "unverifiable"


@pytest.mark.parametrize(
    "names", [["007", "7", "no", "1e3", "é: #x"], ["a\\b", "[red]", "x\x85y", "n" * 2000]]
)
def test_names_pass_through_as_text(corestack, names):
    write("edges.csv", "source_a,source_b,sign", [(names[0], name, -1) for name in names[1:]])
    for _ in ("written", "read back"):
        signs = corestack("gauge", "sync", "edges.csv", "-o", "gauge.yaml", "--json").json["signs"]
        assert signs == read_manifest("gauge.yaml")["signs"] == {n: -1 if n == names[0] else 1 for n in names}


def test_random_metadata_is_called_so(corestack):
    rng = np.random.default_rng(0)
    write(
        "edges.csv",
        "source_a,source_b,sign",
        np.c_[rng.integers(40, size=(300, 2)), rng.choice((-1, 1), 300)],
    )
    assert "no better than random" in corestack("gauge", "sync", "edges.csv", "--quiet").err


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("from,to,sign\na,b,1", [], "no column 'source_a'"),
        ("source_a,source_b,sign\na,b,1\nb,c,0", [], "row 2: 0, where a sign of 1 or -1"),
        ("source_a,source_b,sign\na,b,1\na,c,1\nb,c,up", [], "row 3: 'up' is not a number"),
        ("source_a,source_b,sign\na,b,1\nb,,1", [], "'source_b', row 2: the source is empty"),
        ("source_a,source_b,sign,weight\na,b,1,-2", [], "a weight of 0 or more"),
        ("source_a,source_b,sign\n", [], "edges.csv"),
        ("source_a,source_b,sign\na,b,1", ["--anchor", "z=1"], "anchored source 'z'"),
        ("source_a,source_b,sign\na,b,1", ["--anchor", "a"], "lab_a=1"),
        ("source_a,source_b,sign\na,b,1", ["-o", "edges.csv"], "input"),
    ],
)
def test_bad_edges_are_refused_and_nothing_is_written(corestack, text, options, message):
    Path("edges.csv").write_text(text)
    assert message in corestack("gauge", "sync", "edges.csv", *options, status=2).err
    assert not Path("edges.gauge.yaml").exists()
    assert Path("edges.csv").read_text() == text


@pytest.mark.parametrize("labelled", [False, True])
def test_recover_gives_the_aligned_sparse_mean(corestack, gauge, labelled):
    samples = draw_samples(labelled)
    write_samples(*samples)
    summary = recover(corestack, "samples.csv", *gauge, "--json").json
    np.testing.assert_allclose(np.load("u.npy"), aligned_direction(*samples))
    assert [entry["feature"] for entry in summary["support"]] == ["b", "e"]
    assert (summary["method"], summary["warnings"]) == ("sparse_mean", [])


@pytest.mark.parametrize("form", ["npz", "zarr", "npy"])
def test_arrays_serve_too_and_are_read_in_blocks(corestack, gauge, form, monkeypatch):
    monkeypatch.setattr("corestack_cli.stages.gauge.recover._BLOCK_BYTES", 5000)
    sources, labels, features = samples = draw_samples(labelled=True)
    options = []
    if form == "npz":
        np.savez("x.npz", source=sources, y=labels, X=features)
    elif form == "zarr":
        group = zarr.open_group("x.zarr", mode="w")
        group.create_array("source", shape=sources.shape, dtype=str)[:] = sources
        group["label"], group["features"] = labels, features
    else:
        for name, array in (("x", features), ("sources", sources), ("labels", labels > 0)):
            np.save(name, array)
        options = ["--sources", "sources.npy", "--labels", "labels.npy"]
    recover(corestack, f"x.{form}", *gauge, *options)
    np.testing.assert_allclose(np.load("u.npy"), aligned_direction(*samples))


def test_without_a_gauge_it_falls_back_on_sparse_pca_and_says_so(corestack, monkeypatch):
    monkeypatch.setattr("corestack_cli.stages.gauge.recover._MOST_SUMS", 4 * len(SIGNS))
    write_samples(*draw_samples())
    assert "sparse PCA" in recover(corestack).err
    assert np.load("u.npy") @ DIRECTION > 0.98


def test_the_free_signs_of_separate_components_do_not_cancel(corestack):
    up, down = ([name for name in SIGNS if SIGNS[name] == sign] for sign in (1, -1))
    write(
        "edges.csv", "source_a,source_b,sign", [(group[0], name, 1) for group in (up, down) for name in group]
    )
    corestack("gauge", "sync", "edges.csv", "-o", "gauge.yaml")
    write_samples(*(samples := draw_samples()))
    assert "separate components" in recover(corestack, "samples.csv", "--gauge", "gauge.yaml").err
    np.testing.assert_allclose(np.load("u.npy"), aligned_direction(*samples))


def test_a_changed_gauge_recomputes_and_pure_noise_is_called_so(corestack, gauge):
    write_samples(*draw_samples(strength=0))
    assert "stands out" in recover(corestack, "samples.csv", *gauge).err
    before = np.load("u.npy")
    Path("gauge.yaml").write_text(f"signs: { {name: -sign for name, sign in SIGNS.items()} }")
    recover(corestack, "samples.csv", *gauge)
    np.testing.assert_allclose(np.load("u.npy"), -before)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,a,b\ns1,1,2\nstranger,3,4", "no sign for the source 'stranger'"),
        ("source,a,b\ns1,1,2\ns2,,4", "feature 'a', row 2"),
        ("source,label,a,b\ns1,1,1,2\ns2,2,3,4", "row 2: 2, where a label"),
        ("site,a,b\ns1,1,2", "--source-col"),
        ("source,a\ns1,1.5", "only 1 feature"),
        ("source,a,b\ns1,0,0", "no direction"),
    ],
)
def test_bad_samples_are_refused(corestack, gauge, text, message):
    Path("samples.csv").write_text(text)
    assert message in recover(corestack, "samples.csv", *gauge, status=2).err
    assert not Path("u.npy").exists()


def test_simulate_prints_tables_and_draws_a_plot(corestack):
    command = ("gauge", "simulate", "--experiment", "phase", "--seeds", 2, "-o", "phase.svg")
    assert "AlignedMass" in corestack(*command).out
    rows = corestack(*command, "--json").json["experiments"]["phase"]
    assert [row["samples"] for row in rows[:5]] == [242, 484, 966, 1930, 3858]
    assert rows[-1]["methods"]["sync"]["correlation"] > 0.9
    drawn = [tip.text for tip in ElementTree.parse("phase.svg").iterfind(".//{*}circle/{*}title")]
    assert drawn == [
        f"{row['methods'][way]['correlation']:.3f}" for way in ("oracle", "sync") for row in rows
    ]
    assert ".svg" in corestack("gauge", "simulate", "-o", "phase.png", status=2).err
