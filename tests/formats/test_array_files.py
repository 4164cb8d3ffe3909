"""Files of arrays, as NumPy, PyTorch, safetensors, Hugging Face, zarr and xarray write them."""

import ast
import gc
import json
import pickle
import sys
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr

from corestack_cli.core.errors import InputError
from corestack_cli.formats.files import open_file
from corestack_cli.formats.lazy import plane
from corestack_cli.formats.npy import shapes_in_npz
from corestack_cli.formats.scratch import Scratch
from tests.support import ROOT

TORCH_FILES = ROOT / "tests/fixtures/torch_files"
# As in the script that made those files.
LOGITS = (np.arange(18).reshape(6, 3) % 7 - 3) / 4
LABELS = [2, 2, 0, 1, 1, 2]
IDS = ["007", "b", "c", "d", "é", "f"]


def contents(path):
    """Each key's values, read as a worker reads them, and the unread keys."""
    table = open_file(str(path), Scratch())
    values = {
        key: column.cells().coded().texts()
        if column.numbers is None
        else pickle.loads(pickle.dumps(column.numbers))[:]
        for key, column in table.columns.items()
    }
    return values, table.unread


def check(path, expected, unread=None):
    values, causes = contents(path)
    assert (values.keys(), causes.keys()) == (expected.keys(), (unread or {}).keys())
    for key in expected:
        np.testing.assert_array_equal(values[key], expected[key], key, strict=False)
        assert np.shape(values[key]) == np.shape(expected[key])
    for key in causes:
        assert unread[key] in causes[key]


class Trap:
    def __reduce__(self):
        return Path.touch, (Path("unpickled"),)


def test_the_types_of_tensors():
    read = {"bfloat16": LOGITS, "float16": LOGITS, "uint16": LABELS}
    check(TORCH_FILES / "types.pt", read | {"tail": LABELS[2:]}, {"complex": "Complex", "float8": "float8"})
    check(TORCH_FILES / "types.safetensors", read, {"complex": "C64", "float8": "F8_E4M3"})


def test_views_subclasses_and_mappings_of_tensors():
    keys = ("transposed", "parameter", "subclass", "output/logits", "batches/logits")
    check(TORCH_FILES / "views.pt", dict.fromkeys(keys, LOGITS) | {"column": LOGITS[:, 1]})


def test_objects_beside_tensors_are_left_unread():
    unread = {"args": "argparse.Namespace", "layer": "ReLU", "sparse": "sparse", "device": "torch.device"}
    check(TORCH_FILES / "extras.pt", {"logits": LOGITS, "labels": LABELS}, unread)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_numpy_values_in_a_torch_file(protocol):
    expected = dict.fromkeys(("logits", "fortran", "rows"), LOGITS) | {"ids": IDS, "names": IDS}
    expected |= {"labels": LABELS, "scores": LOGITS[:, 1], "empty": []}
    check(TORCH_FILES / f"numpy_protocol{protocol}.pt", expected)


def test_a_checksum_may_be_absent_but_not_wrong():
    check(TORCH_FILES / "no_crc.pt", {"logits": LOGITS, "labels": LABELS})
    row, other = LOGITS.astype(np.float32)[:2]
    Path("m.pt").write_bytes((TORCH_FILES / "extras.pt").read_bytes().replace(row.tobytes(), other.tobytes()))
    with pytest.raises(InputError, match="CRC"):
        contents("m.pt")


def test_what_a_trainer_predicts():
    check(TORCH_FILES / "trainer.pt", {"predictions": LOGITS, "label_ids": LABELS})
    check(TORCH_FILES / "trainer.npz", {"predictions": LOGITS, "label_ids": LABELS}, {"metrics": "pickled"})
    check(TORCH_FILES / "trainer_unlabelled.pt", {"predictions": LOGITS})
    unread = {"label_ids": "pickled", "metrics": "pickled"}
    check(TORCH_FILES / "trainer_unlabelled.npz", {"predictions": LOGITS}, unread)


def save_pickle_as_torch(content):
    with zipfile.ZipFile("m.pt", "w") as archive:
        archive.writestr("m/data.pkl", pickle.dumps(content, 2))
    return "m.pt"


def save_npz(content):
    np.savez("m.npz", **content)
    return "m.npz"


@pytest.mark.parametrize("save", [save_pickle_as_torch, save_npz])
def test_an_object_is_never_run_and_is_refused_only_if_it_is_all(save):
    unread = {"trap": Trap(), "traps": np.array([Trap()]), "frame": np.array([pd.Timestamp(0), 1])}
    check(save({"logits": LOGITS} | unread), {"logits": LOGITS}, dict.fromkeys(unread, "never loaded"))
    with pytest.raises(InputError, match=r"key 'trap'.*never loaded"):
        contents(save(unread))
    assert not Path("unpickled").exists()


def test_object_arrays_of_plain_text_or_numbers_are_read():
    frame = pd.DataFrame({"id": [*IDS[:5], None], "a": LOGITS[:, 0], "b": LOGITS[:, 1]})
    path = save_npz({"id": frame["id"].to_numpy(), "pred": frame.to_numpy()[:, 1:]})
    check(path, {"id": [*IDS[:5], ""], "pred": LOGITS[:, :2]})


@pytest.mark.parametrize("order", "CF")
def test_slices_and_planes_of_a_bare_array(order):
    values = np.arange(60.0).reshape(3, 5, 4).copy(order)
    np.save("m.npy", values)
    array = open_file("m.npy", Scratch()).columns["#1"].numbers
    for rows in (slice(1, 99), slice(3, 3), slice(-2, None)):
        np.testing.assert_array_equal(array[rows], values[rows], strict=True)
        np.testing.assert_array_equal(plane(array, 2)[rows], values[2][rows], strict=True)


@pytest.mark.parametrize("version", [2, 3])
def test_an_absent_chunk_is_missing_among_fractions_and_zero_among_labels(version, caplog):
    group = zarr.open_group("m.zarr", mode="w", zarr_format=version)
    scores, labels = np.array([0, 0.5, 0.1, 0.2, 0.7, 0.9]), np.array([0, 0, 0, 1, 1, 1])
    for key, values in {"scores": scores, "labels": labels, "floats": labels.astype(float)}.items():
        group.create_array(key, data=values, chunks=(2,))
    group.create_array("unwritten", shape=(6,), dtype="f4")
    Path("m.zarr/scores", "1" if version == 2 else "c/1").unlink()
    scores[2:4] = np.nan
    check("m.zarr", {"scores": scores, "labels": labels, "floats": labels, "unwritten": [np.nan] * 6})
    assert "lacks 1 of the 3 chunks of scores" in caplog.text


def test_a_chunk_that_was_never_written_to_its_shard():
    zarr.create_array("m.zarr", shape=(4,), dtype="f8", chunks=(2,), shards=(4,))[:2] = [0, 0.5]
    check("m.zarr", {"#1": [0, 0.5, np.nan, np.nan]})


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("version", [2, 3])
def test_xarrays_missing_values_and_packing(version):
    values = np.array([[0.5, np.nan], [2.25, 0.0]])
    encodings = {
        "plain": {},
        "filled": {"_FillValue": -9999.9, "dtype": "f4"},
        "marked": {"missing_value": -1.0, "_FillValue": None},
        "packed": {"dtype": "u2", "scale_factor": 0.25, "add_offset": -3.0, "_FillValue": 0},
    }
    dataset = xr.Dataset(dict.fromkeys(encodings, (("row", "class"), values)) | {"y": ("row", [0, 1])})
    dataset.to_zarr("m.zarr", zarr_format=version, encoding=encodings)
    check("m.zarr", dict.fromkeys(encodings, values) | {"y": [0, 1]})
    assert open_file("m.zarr", Scratch()).columns["packed"].axes == ("row", "class")


def test_zarr_arrays_that_cannot_be_read_stop_no_other():
    group = zarr.open_group("m.zarr", mode="w", zarr_format=2)
    changes = {
        "coded": {"filters": [{"id": "pickle"}]},
        "odd": {"filters": [{"id": "base64"}]},
        "sub/logits": {},
    }
    for key, change in changes.items():
        group.create_array(key, data=LOGITS, compressors=None)
        metadata = Path("m.zarr", key, ".zarray")
        metadata.write_text(json.dumps(json.loads(metadata.read_text()) | change))
    Path("m.zarr/coded/0.0").write_bytes(pickle.dumps(Trap()))
    check("m.zarr", {"sub/logits": LOGITS}, {"coded": "pickle", "odd": "never run"})
    assert not Path("unpickled").exists()


def test_headers_are_read_from_many_threads_while_garbage_is_collected():
    """A collection inside Python 3.11's parser may let another thread in, which corrupts its state."""
    np.savez("a.npz", a=LOGITS)

    def shape_at(depth):
        return shape_at(depth - 1) if depth else shapes_in_npz("a.npz")["a"]

    def let_others_run(*_):
        if sys._getframe(1).f_code is ast.parse.__code__:
            time.sleep(1e-3)

    thresholds = gc.get_threshold()
    gc.callbacks.append(let_others_run)
    gc.set_threshold(1, 10**6, 10**6)
    try:
        with ThreadPoolExecutor(4) as threads:
            assert set(threads.map(shape_at, [0, 3, 6, 9, 12] * 8)) == {LOGITS.shape}
    finally:
        gc.set_threshold(*thresholds)
        gc.callbacks.remove(let_others_run)
