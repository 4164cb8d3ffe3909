"""What a release has promised: its stores open, and programs written against it keep working."""

import inspect
import json
import zipfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pytest
import yaml

import corestack_cli as cs
from corestack_cli.core.manifest import Sections
from corestack_cli.core.records import to_plain
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.storage.commit import produce
from corestack_cli.storage.pools import load_pool, write_pool
from corestack_cli.storage.record import FORMAT
from corestack_cli.storage.store import open_store
from tests.fixtures.make_stores import outputs_of_options
from tests.memory_pool import InMemory
from tests.project.test_docs import COMMANDS, flags_of
from tests.support import ROOT, SAMPLES, read_manifest, save_job, save_models

FIXTURES = ROOT / "tests/fixtures"
ARCHIVES = sorted(FIXTURES.glob("format*.zip"))
PROMISED = read_manifest(FIXTURES / "surface.yaml")


def folders_with(file):
    return [
        (archive, name.partition("/")[0])
        for archive in ARCHIVES
        for name in zipfile.ZipFile(archive).namelist()
        if Path(name).match(f"*/{file}")
    ]


def unpack(archive, name):
    with zipfile.ZipFile(archive) as packed:
        packed.extractall(members=[member for member in packed.namelist() if member.startswith(f"{name}/")])
    return Path(name)


def numbers_in(path):
    if path.suffix == ".json":
        return np.array([[*box["bbox"], box["score"]] for box in json.loads(path.read_text())])
    return np.load(path)


@pytest.mark.parametrize(("archive", "name"), folders_with("expected.*"), ids=lambda value: Path(value).stem)
def test_a_stored_blend_predicts_what_it_did(corestack, archive, name):
    folder = unpack(archive, name)
    expected = next(folder.glob("expected.*"))
    now = Path("now").with_suffix(expected.suffix)
    corestack(
        "predict",
        folder / f"preds.{'cascade' if name == 'cascade' else 'blend'}.yaml",
        folder / "test",
        "-o",
        now,
    )
    np.testing.assert_allclose(numbers_in(now), numbers_in(expected), rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(("archive", "name"), folders_with("options.npz"), ids=lambda value: Path(value).stem)
def test_a_stored_blend_gives_the_sets_and_stand_ins_that_it_did(archive, name):
    folder = unpack(archive, name)
    now = outputs_of_options(folder)
    for key, expected in np.load(folder / "options.npz").items():
        np.testing.assert_allclose(now[key], expected, rtol=1e-3, atol=1e-5)


def test_a_stored_pool_keeps_its_rounds_and_slices(corestack):
    folder = unpack(FIXTURES / "format2.zip", "quantile")
    before = read_manifest(folder / "preds.report.yaml")["report"]["methods"]["median"]
    now = corestack("report", folder / "preds.blend.zarr", "-o", "again.zarr", "--json").json
    assert [own["value"][:5] for own in now["out_of_fold"]["slices"]] == ["shop_"] * 12
    assert now["methods"]["median"]["pinball"] == pytest.approx(before["pinball"])


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.stem)
def test_every_kind_of_store_is_whole_and_serves_its_next_stage(corestack, archive):
    folder = unpack(archive, "every_kind")
    kinds = {corestack("info", store, "--verify", "--json").json["kind"] for store in folder.glob("*.zarr")}
    assert kinds == {"pool", "pruned", "fit", "blend", "report", "predictions"}
    for stage, source in [("prune", ""), ("fit", ".pruned"), ("blend", ".fit"), ("report", ".blend")]:
        corestack(stage, folder / f"preds{source}.zarr", "-o", f"{stage}.zarr")
    corestack("report", folder / "preds.blend.zarr")
    corestack("run", folder / "preds.zarr", "--like", folder / "preds.blend.yaml", "-o", "again")


@pytest.mark.parametrize(
    "command",
    [
        "oof new/oof --labels new/labels.npy -o every_kind/preds.zarr",
        "run new/oof --labels new/labels.npy -o every_kind",
        "run every_kind/preds.zarr -o every_kind",
    ],
)
def test_a_store_of_the_first_release_is_not_up_to_date(corestack, command):
    folder = unpack(FIXTURES / "format1.zip", "every_kind")
    save_job("new", rows=60, test_rows=10, models=3)
    assert (folder / "labels.npy").read_bytes() == Path("new/labels.npy").read_bytes()
    finished = corestack(*command.split())
    assert "up to date" not in finished.out + finished.err
    was_the_input = "new/oof" not in command
    assert ("from an earlier release" in finished.err) == was_the_input
    assert read_manifest(folder / "preds.yaml")["format"] == (1 if was_the_input else FORMAT)


def test_a_blend_of_the_first_release_says_what_to_run_for_the_newer_options(corestack):
    folder = unpack(FIXTURES / "format1.zip", "every_kind")
    predict = ("predict", folder / "preds.blend.zarr", folder / "test", "-o", "new.csv")
    Path("prior.yaml").write_text("[1, 2, 3]")
    options = [("--coverage", 0.9), ("--fill-missing",), ("--prior", "prior.yaml")]
    for option in options:
        assert "`corestack blend` again" in corestack(*predict, *option, status=2).err
    assert "`blend` again" in corestack(*predict, "--prior", "estimate", status=2).err
    corestack("export", folder / "preds.blend.zarr", "-o", "old.onnx")
    corestack("blend", folder / "preds.fit.zarr")
    for option in options:
        corestack(*predict, *option)


def save_in_format_1(address, pool, oof):
    def build(draft):
        write_pool(draft, pool, Runtime(jobs=1), lambda block: 0, int)
        return {"oof": oof}

    with patch("corestack_cli.storage.draft.FORMAT", 1):
        produce(address, "pool", None, build, force=True)


@pytest.fixture
def old_pool():
    """The fixture's pool and its `oof` section."""
    store = open_store(str(unpack(FIXTURES / "format1.zip", "every_kind") / "preds.zarr"))
    return load_pool(store), store.manifest["oof"]


def test_a_pool_of_the_first_release_gains_the_checks_of_test_files(corestack, old_pool):
    files = {path.stem: np.load(path) for path in Path("every_kind/test").glob("*.npy")}
    save_models("hard", {name: np.eye(3)[values.argmax(axis=1)] for name, values in files.items()})
    corestack("predict", "every_kind/preds.blend.zarr", "hard", "-o", "unchecked.npy")
    corestack("run", "every_kind/preds.zarr", "--test", "every_kind/test")
    assert "only zeros and ones" in corestack("predict", "out/preds.blend.zarr", "hard", status=2).err


@pytest.mark.parametrize(
    "command", ["oof old/preds.zarr -o new.zarr", "run old/preds.zarr", "run old/preds.zarr -o old"]
)
def test_a_leak_in_a_pool_of_the_first_release_is_refused(corestack, old_pool, command):
    pool, oof = old_pool
    rows = slice(0, pool.n_rows)
    models = pool.predictions.read(range(3), rows)
    models[1] = 0.1 * models[1] + 0.9 * np.eye(3)[pool.labels[rows]]
    save_in_format_1("old/preds.zarr", replace(pool, predictions=InMemory(models)), oof)
    assert "'m1' (m1.npy) may have leaked" in corestack(*command.split(), status=2).err
    if command.startswith("oof"):
        corestack(*command.split(), "--drop", "m1")
        corestack(*command.split(), "--trust", "m1")


def test_the_repairs_of_a_pool_of_the_first_release_are_kept(old_pool):
    pool, oof = old_pool
    repair = {"model": "m0", "fold": None, "fault": "permuted", "text": "is mixed up", "order": [1, 0, 2]}
    save_in_format_1("old.zarr", pool, oof | {"gauge": oof["gauge"] | {"repairs": [repair]}})
    assert cs.oof("old.zarr", "new.zarr").manifest["oof"]["gauge"]["repairs"] == [repair]


def test_a_detection_pool_of_the_first_release_is_checked_and_profiled():
    sample = SAMPLES / "detection"
    fresh = cs.oof(sample / "oof", "fresh.zarr", labels=sample / "train.json")
    pool = load_pool(open_store(fresh.output))
    oof = read_manifest(unpack(FIXTURES / "format1.zip", "detection") / "preds.blend.yaml")["oof"]
    save_in_format_1("old.zarr", pool, oof)
    assert cs.oof("old.zarr", "new.zarr").manifest["oof"]["detectors"] == fresh.manifest["oof"]["detectors"]

    slots = pool.predictions.read(range(len(pool.models)), slice(0, pool.n_rows))
    slots[0, :, 5] = (slots[0, :, 5] + 1) % 3
    save_in_format_1("old.zarr", replace(pool, predictions=InMemory(slots)), oof)
    with pytest.raises(cs.InputError, match=r"\(large\).*category ids may be shifted"):
        cs.oof("old.zarr", "new.zarr")


@pytest.mark.parametrize("archive", ARCHIVES, ids=lambda archive: archive.stem)
def test_the_sections_of_a_stored_manifest_hold_all_that_it_says(archive):
    with zipfile.ZipFile(archive) as packed:
        manifests = [
            yaml.safe_load(packed.read(name)) for name in packed.namelist() if name.endswith(".yaml")
        ]
    unread = set()
    for manifest in manifests:
        for stage in manifest.keys() - {"format", "report"}:
            read = dict(leaves_of(to_plain(getattr(Sections(manifest), stage))))
            unread |= {(stage, key[0]) for key, value in leaves_of(manifest[stage]) if read.get(key) != value}
    assert unread <= {("oof", "crowds"), ("oof", "overrunning")}


def leaves_of(plain, path=()):
    if not isinstance(plain, dict | list):
        yield path, plain
        return
    for key, value in plain.items() if isinstance(plain, dict) else enumerate(plain):
        yield from leaves_of(value, (*path, key))


def parameters_of(name):
    owner, _, member = name.rpartition(".")
    function = getattr(getattr(cs, owner), member) if owner else getattr(cs, member)
    return [parameter for parameter in inspect.signature(function).parameters if parameter != "self"]


def keys_in(plain, prefix=""):
    for key, value in plain.items():
        yield prefix + key
        if isinstance(value, dict):
            yield from keys_in(value, f"{prefix}{key}.")


def test_the_public_names_are_those_promised():
    assert sorted(cs.__all__) == sorted(PROMISED["names"])
    assert {name for name in dir(cs.Blend) if not name.startswith("_")} == set(PROMISED["blend"])
    assert {name: parameters_of(name) for name in PROMISED["parameters"]} == PROMISED["parameters"]


def test_no_promised_flag_has_gone():
    for command, flags in PROMISED["flags"].items():
        assert set(flags) <= flags_of(COMMANDS[command])


def test_no_promised_json_key_has_gone(corestack):
    save_job()
    printed = corestack("run", "oof", "--labels", "labels.npy", "--test", "test", "--json").json
    assert set(PROMISED["json"]) <= set(keys_in(printed))
