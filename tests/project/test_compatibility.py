"""What a release has promised: its stores open, and programs written against it keep working."""

import inspect
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
import yaml

import corestack_cli as cs
from corestack_cli.core.manifest import Sections
from corestack_cli.core.records import to_plain
from corestack_cli.storage.record import FORMAT
from tests.project.test_docs import COMMANDS, flags_of
from tests.support import ROOT, read_manifest, save_job

FIXTURES = ROOT / "tests/fixtures"
ARCHIVES = sorted(FIXTURES.glob("format*.zip"))
BLENDS = [
    (archive, name.partition("/")[0])
    for archive in ARCHIVES
    for name in zipfile.ZipFile(archive).namelist()
    if name.endswith("preds.blend.yaml")
]
PROMISED = read_manifest(FIXTURES / "surface.yaml")


def unpack(archive, name):
    with zipfile.ZipFile(archive) as packed:
        packed.extractall(members=[member for member in packed.namelist() if member.startswith(f"{name}/")])
    return Path(name)


def numbers_in(path):
    if path.suffix == ".json":
        return np.array([[*box["bbox"], box["score"]] for box in json.loads(path.read_text())])
    return np.load(path)


@pytest.mark.parametrize(("archive", "name"), BLENDS, ids=lambda value: Path(value).stem)
def test_a_stored_blend_predicts_what_it_did(corestack, archive, name):
    folder = unpack(archive, name)
    expected = next(folder.glob("expected.*"))
    now = Path("now").with_suffix(expected.suffix)
    corestack("predict", folder / "preds.blend.yaml", folder / "test", "-o", now)
    np.testing.assert_allclose(numbers_in(now), numbers_in(expected), rtol=1e-3, atol=1e-5)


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
    assert unread == {("oof", "crowds"), ("oof", "overrunning")}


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
