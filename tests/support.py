"""Running the command, and simulated pools to run it on."""

import io
import json
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import yaml
from scipy.special import softmax

from corestack_cli.cli.app import main
from corestack_cli.core.manifest import Sections

ROOT = Path(__file__).parent.parent
SAMPLES = ROOT / "sample_data"


@dataclass(frozen=True)
class Finished:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


def run_corestack(*arguments, status=0):
    """Run the command and check its exit status, unless `status` is None."""
    out, err = (io.TextIOWrapper(io.BytesIO(), encoding="utf-8", write_through=True) for _ in range(2))
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ended:
        main([str(argument) for argument in arguments])
    finished = Finished(ended.value.code, *(stream.buffer.getvalue().decode() for stream in (out, err)))
    assert status in (None, finished.status), f"exit status {finished.status}\n{finished.err}"
    return finished


def simulate(task="multiclass", models=4, rows=300, classes=3, seed=0):
    """`({name: predictions}, labels)`: noisy views of one signal, `m0` the best. Binary is `(N,)`."""
    rng = np.random.default_rng(seed)
    width = {"binary": 2, "regression": 1}.get(task, classes)
    signal = 2 * rng.normal(size=(rows, width))
    views = [signal + (0.7 + 0.8 * k / models) * rng.normal(size=signal.shape) for k in range(models)]
    if task == "regression":
        labels = signal[:, 0] + 0.5 * rng.normal(size=rows)
        return {f"m{k}": view[:, 0] for k, view in enumerate(views)}, labels
    labels = (signal + rng.gumbel(size=signal.shape)).argmax(axis=1)
    columns = 1 if task == "binary" else slice(None)
    return {f"m{k}": softmax(view, axis=1)[:, columns] for k, view in enumerate(views)}, labels


def save_models(folder, predictions, rows=slice(None)):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for name, values in predictions.items():
        np.save(Path(folder) / f"{name}.npy", values[rows])


def save_job(folder=".", task="multiclass", rows=300, test_rows=200, **options):
    """Write `oof/`, `labels.npy`, `test/` and `test_labels.npy`; return the test predictions and labels."""
    folder = Path(folder)
    predictions, labels = simulate(task, rows=rows + test_rows, **options)
    save_models(folder / "oof", predictions, slice(rows))
    save_models(folder / "test", predictions, slice(rows, None))
    np.save(folder / "labels.npy", labels[:rows])
    np.save(folder / "test_labels.npy", labels[rows:])
    return {name: values[rows:] for name, values in predictions.items()}, labels[rows:]


def oof_section(**fields):
    """The least that a manifest's `oof` section holds."""
    least = {"task": "binary", "models": [], "rows": 0, "classes": [], "folds": 0, "time_ordered": False}
    return least | {"metric": "log_loss", "scores": {}, "remarks": {}, "settings": {}} | fields


def typed_oof_section(**fields):
    return Sections({"oof": oof_section(**fields)}).oof


def read_manifest(path):
    return yaml.safe_load(Path(path).read_text(encoding="utf-8"))
