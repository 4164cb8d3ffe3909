import logging
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import zarr

from corestack_cli.core.errors import InputError
from corestack_cli.storage import fingerprint
from corestack_cli.storage.address import default_output
from corestack_cli.storage.backend import backend_of
from corestack_cli.storage.commit import produce, withdraw_manifest
from corestack_cli.storage.store import open_store
from tests.storage.builders import BlockRecorder, make_linked, make_pool, read_predictions, snapshot, values


def test_the_same_identity_is_up_to_date(folder):
    make_pool(f"{folder}/p.zarr")
    survey = BlockRecorder()
    assert make_pool(f"{folder}/p.zarr", survey=survey).up_to_date
    assert survey.seen == []


def test_up_to_date_touches_or_restores_the_manifest(tmp_path):
    make_pool(tmp_path / "p.zarr")
    manifest = tmp_path / "p.yaml"
    text = manifest.read_bytes()
    os.utime(manifest, (1, 1))
    make_pool(tmp_path / "p.zarr")
    assert manifest.stat().st_mtime > 1
    withdraw_manifest(str(tmp_path / "p.zarr"))
    assert not manifest.exists()
    assert make_pool(manifest).up_to_date
    assert manifest.read_bytes() == text


def test_force_recomputes_the_same_bytes(folder):
    make_pool(f"{folder}/p.zarr")
    before, survey = snapshot(folder), BlockRecorder()
    assert not make_pool(f"{folder}/p.zarr", survey=survey, force=True).up_to_date
    assert survey.seen == [0, 10, 20]
    assert snapshot(folder) == before


def test_a_change_replaces_everything_and_says_so(folder, caplog):
    make_pool(f"{folder}/a/p.zarr", rows=45, folds=np.zeros(45, int))
    with caplog.at_level(logging.INFO):
        make_pool(f"{folder}/a/p.zarr", seed=1)
    make_pool(f"{folder}/b/p.zarr", seed=1)
    assert snapshot(f"{folder}/a") == snapshot(f"{folder}/b")
    assert "held a different result" in caplog.text


def test_another_release_recomputes(tmp_path, monkeypatch):
    make_pool(tmp_path / "p.zarr")
    monkeypatch.setattr(fingerprint, "VERSION", "99")
    assert not make_pool(tmp_path / "p.zarr").up_to_date


@pytest.mark.parametrize("error", [InputError("bad input"), ZeroDivisionError()])
def test_a_failed_run_leaves_things_as_they_were(folder, error):
    with pytest.raises(type(error)):
        make_pool(f"{folder}/p.zarr", survey=BlockRecorder(20, error))
    assert backend_of(folder).children(folder) == []
    make_pool(f"{folder}/p.zarr")
    before = snapshot(folder)
    with pytest.raises(type(error)):
        make_pool(f"{folder}/p.zarr", seed=1, survey=BlockRecorder(20, error))
    assert snapshot(folder) == before


@pytest.mark.parametrize("theirs", ["p.zarr", "p.zarr/notes.txt", "p.zarr/zarr.json", "p.yaml", "p.yaml/x"])
def test_what_we_did_not_write_is_never_replaced(folder, theirs):
    backend_of(folder).write(f"{folder}/{theirs}", b"format: 1\n")
    with pytest.raises(InputError, match="did not write it"):
        make_pool(f"{folder}/p.zarr", force=True)
    assert snapshot(folder) == {theirs: b"format: 1\n"}


@pytest.mark.parametrize("attributes", [{}, {"corestack": "my notes"}, {"seal": 12}])
@pytest.mark.parametrize("make", [zarr.create_group, zarr.create_array])
def test_a_strangers_zarr_is_never_replaced(tmp_path, attributes, make):
    shape = {"shape": (2,), "dtype": "i1"} if make is zarr.create_array else {}
    make(tmp_path / "p.zarr", attributes=attributes, **shape)
    with pytest.raises(InputError, match="did not write it"):
        make_pool(tmp_path / "p.zarr", force=True)


def test_a_file_put_in_our_store_is_not_deleted(tmp_path):
    make_pool(tmp_path / "p.zarr")
    (tmp_path / "p.zarr/.DS_Store").touch()
    make_pool(tmp_path / "p.zarr", seed=1)
    (tmp_path / "p.zarr/notes.txt").write_text("mine")
    assert make_pool(tmp_path / "p.zarr", seed=1).up_to_date
    with pytest.raises(InputError, match=r"holds notes\.txt"):
        make_pool(tmp_path / "p.zarr", force=True)


@pytest.mark.parametrize("output", ["p.zarr", "p.yaml", "p", "x/../p.zarr", "p.zarr/inner.zarr", "."])
def test_an_input_is_never_an_output(folder, output):
    pool = make_pool(f"{folder}/p.zarr").store
    before = snapshot(folder)
    with pytest.raises(InputError, match=r"destroy the input|inside the store"):
        make_linked(f"{folder}/{output}", pool)
    assert snapshot(folder) == before


def test_the_current_folder_is_never_replaced():
    with pytest.raises(InputError, match="is the current folder"):
        make_pool(".")


def test_a_store_of_any_name_is_found_by_its_manifest(folder):
    store = make_pool(f"{folder}/pool").store
    assert open_store(f"{folder}/pool.yaml") == store


def test_a_symbolic_link_is_written_through(tmp_path):
    make_pool(tmp_path / "disk/p.zarr")
    (tmp_path / "p.zarr").symlink_to(tmp_path / "disk/p.zarr")
    make_pool(tmp_path / "p.zarr", seed=1)
    assert (tmp_path / "p.zarr").is_symlink()
    np.testing.assert_array_equal(read_predictions(tmp_path / "disk/p.zarr"), values(1))


def test_links_survive_a_move_and_a_change_of_directory():
    pool = make_pool("old/data/p.zarr").store
    make_linked("old/out/p.pruned.zarr", pool)
    shutil.move("old", "new")
    assert Path(open_store("new/out/p.pruned.yaml").follow("pool").address) == Path("new/data/p.zarr")
    Path("shortcut").symlink_to("new/out")
    assert open_store("shortcut/p.pruned.zarr").follow("pool").fingerprint == pool.fingerprint


def test_links_cross_between_disk_and_bucket(tmp_path, bucket):
    for source, target in [(tmp_path, bucket), (bucket, tmp_path), (bucket, f"{bucket}/deeper")]:
        pool = make_pool(f"{source}/p.zarr").store
        assert make_linked(f"{target}/q.zarr", pool).store.follow("pool").root == pool.root


def test_a_renamed_pool_is_linked_again(tmp_path):
    first = make_linked(tmp_path / "q.zarr", make_pool(tmp_path / "p.zarr").store).store
    (tmp_path / "p.zarr").rename(tmp_path / "r.zarr")
    with pytest.raises(InputError, match=r"p\.zarr, which is no longer there"):
        first.follow("pool")
    second = make_linked(tmp_path / "q.zarr", open_store(str(tmp_path / "r.zarr"))).store
    assert second.follow("pool").address.endswith("r.zarr")
    assert second.fingerprint == first.fingerprint


def test_what_cannot_be_opened_says_why(folder):
    pool, backend = f"{folder}/p.zarr", backend_of(folder)
    with pytest.raises(InputError, match="no such store"):
        open_store(pool)
    assert backend.children(folder) == []
    make_pool(pool)
    with pytest.raises(InputError, match=r"is a pool store\. This needs the output of `corestack blend`"):
        open_store(pool, ["blend"])
    record = backend.read(f"{pool}/zarr.json")
    backend.write(f"{pool}/zarr.json", record.replace(b'"format":2', b'"format":3'))
    for attempt in (open_store, make_pool):
        with pytest.raises(InputError, match="has format 3"):
            attempt(pool)
    backend.remove(pool)
    with pytest.raises(InputError, match="only a manifest"):
        open_store(f"{folder}/p.yaml")


def test_an_unknown_scheme_is_not_a_folder():
    with pytest.raises(InputError, match="gs:// is not supported"):
        produce("gs://bucket/p.zarr", "pool", 0, dict, force=False)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("preds.zarr/", "preds.fit.zarr"),
        ("preds.pruned.yaml", "preds.fit.zarr"),
        ("v1.2.zarr", "v1.2.fit.zarr"),
        ("s3://bucket/a/preds.pruned.zarr", "s3://bucket/a/preds.fit.zarr"),
    ],
)
def test_default_output(source, expected):
    assert default_output(source, "fit") == expected
