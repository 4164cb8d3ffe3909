"""Small jobs with known answers, and ways of saving and reading them."""

import csv
import io
import json
import pickle
import struct
import sys
import types
import zipfile
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import numpy as np
import pytest

from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.manifest import Sections
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.inputs.tabular.reader import READER
from corestack_cli.stages import oof
from tests.support import simulate

ROWS = 120
ANIMALS = np.array(["cat", "dog", "fox"])
IDS = np.array([f"r{row:03}" for row in range(ROWS)])
FOLDS = np.arange(ROWS) * 7 % 3
BINARY, BINARY_Y = simulate("binary", models=3, rows=ROWS)
MULTI, MULTI_Y = simulate("multiclass", models=3, rows=ROWS)
REGRESSION, REGRESSION_Y = simulate("regression", models=3, rows=ROWS)


@dataclass(frozen=True)
class Read:
    pool: object
    values: dict
    labels: np.ndarray
    ids: dict
    understood: dict
    warnings: str

    def check(self, predictions, labels=None, rows=slice(None), atol=1e-6):
        assert list(self.values) == sorted(predictions)
        for name, expected in predictions.items():
            found = self.values[name] if np.ndim(expected) == 2 else self.values[name][:, -1]
            np.testing.assert_allclose(found, expected[rows], atol=atol, rtol=0)
        if labels is not None:
            np.testing.assert_allclose(self.labels, labels[rows])
        return self


def in_memory(reading):
    pool, rows = reading.pool, slice(0, reading.pool.n_rows)
    values = dict(zip(pool.models, pool.predictions.read(range(len(pool.models)), rows), strict=True))
    labels = None if pool.labels is None else pool.labels[rows]
    ids = {name: column[rows].tolist() for name, column in pool.ids.items()}
    return Read(pool, values, labels, ids, reading.understood, " ".join(reading.warnings))


def read(*sources, **settings):
    with READER.read_oof(sources or ["oof"], OofSettings(**settings), Runtime(jobs=1)) as reading:
        return in_memory(reading)


def understand(*sources, **settings):
    """The manifest's `oof` section."""
    return oof.run(sources or ["oof"], None, OofSettings(**settings), Runtime(jobs=1), True).manifest["oof"]


def read_new(section, *sources, required=None, **options):
    required = required or section["models"]
    optional = [model for model in section["models"] if model not in required]
    expected = Expected(Sections({"oof": section}).oof, required, optional, **options)
    with READER.read_new(sources or ["test"], expected, Runtime(jobs=1)) as reading:
        return in_memory(reading)


def refused(*phrases, action=read, args=(), **settings):
    with pytest.raises(InputError) as caught:
        action(*args, **settings)
    assert all(phrase in str(caught.value) for phrase in phrases), caught.value


def at(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(path)


def csv_text(columns, rows=slice(None), header=True, delimiter=","):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator="\n")
    writer.writerows([list(columns)] * header)
    writer.writerows(zip(*(np.asarray(values)[rows].tolist() for values in columns.values()), strict=True))
    return text.getvalue()


def save_csv(path, columns, rows=slice(None), **options):
    at(path).write_bytes(csv_text(columns, rows, **options).encode())


def save_npy(path, values):
    np.save(at(path), values)


def by_class(values, pattern="{}", names=ANIMALS):
    return {pattern.format(name): values[:, column] for column, name in enumerate(names)}


def long_table(models, **facts):
    columns = {name: np.tile(values, len(models)) for name, values in facts.items()}
    stacked = np.concatenate(list(models.values()))
    return columns | {"model": np.repeat(list(models), ROWS)} | by_class(stacked, "p_{}")


def logit(probabilities):
    return np.log(probabilities) - np.log1p(-probabilities)


def shuffled(seed=1):
    return np.random.default_rng(seed).permutation(ROWS)


def safetensors_bytes(tensors):
    names = {"float32": "F32", "float64": "F64", "int64": "I64", "uint16": "BF16"}
    header, offset = {"__metadata__": {"format": "pt"}}, 0
    for name, values in tensors.items():
        span = [offset, offset := offset + values.nbytes]
        header[name] = {"dtype": names[values.dtype.name], "shape": values.shape, "data_offsets": span}
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + b"".join(values.tobytes() for values in tensors.values())


def torch_bytes(content):
    """What `torch.save` writes, with NumPy arrays for tensors, made by the real `pickle`."""
    torch, utils = types.ModuleType("torch"), types.ModuleType("torch._utils")
    kinds = {"float32": "FloatStorage", "float64": "DoubleStorage", "int64": "LongStorage"}
    for module, name in (*((torch, kind) for kind in kinds.values()), (utils, "_rebuild_tensor_v2")):
        setattr(module, name, type(name, (), {"__module__": module.__name__}))
    storages = []

    class Pickler(pickle.Pickler):
        def persistent_id(self, value):
            if not isinstance(value, memoryview):
                return None
            storages.append(value.obj)
            kind = getattr(torch, kinds[value.obj.dtype.name])
            return ("storage", kind, str(len(storages) - 1), "cpu", value.obj.size)

        def reducer_override(self, value):
            if not isinstance(value, np.ndarray) or value.dtype.name not in kinds:
                return NotImplemented
            laid_out = value.copy(order="K")
            strides = tuple(stride // value.itemsize for stride in laid_out.strides)
            storage = memoryview(laid_out.ravel(order="K"))
            return utils._rebuild_tensor_v2, (storage, 0, value.shape, strides, False, {})

    described, packed = io.BytesIO(), io.BytesIO()
    with mock.patch.dict(sys.modules, {"torch": torch, "torch._utils": utils}):
        Pickler(described, protocol=2).dump(content)
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("archive/data.pkl", described.getvalue())
        for key, storage in enumerate(storages):
            archive.writestr(f"archive/data/{key}", storage.tobytes())
    return packed.getvalue()
