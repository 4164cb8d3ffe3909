"""Feed the readers damaged files, under a cap on memory and time. Anything but a clear refusal is a fault.

python -m benchmarks.fuzz --seconds 180        # for each format
python -m benchmarks.fuzz csv pt --seed 7      # some formats

Each case is a sound file with a few random edits, read beside a sound model and a label file. The edits to a
zip file are made inside a member, so that they get past its checksum. Faulty cases are kept in `--keep`.
Needs Linux or macOS, for the caps.
"""

import argparse
import io
import logging
import random
import resource
import signal
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from typing import NoReturn

import numpy as np

from benchmarks.measure import print_table
from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.inputs.tabular.reader import READER
from corestack_cli.stages import oof
from tests.inputs import forms
from tests.inputs.test_formats import FILES, RESAVED, saved

_MEMORY_BYTES = 4 * 2**30
_SECONDS_A_CASE = 10
_TOKENS = [
    *(
        text.encode()
        for text in ("", ",", ";", "\t", " ", '"', "\n", "\r", "#", "[", "]", "{", "}", "(", "-", ".")
    ),
    *(
        text.encode()
        for text in ("nan", "inf", "-1", "0", "1e999", "9" * 30, "id", "fold", "model", "y", "é", "²")
    ),
    *(b"\x00", b"\xff", b"\xff\xff\xff\x7f", b"\xff" * 8, b"\x80\x04", b"\xef\xbb\xbf", b"1" * 5000),
]

Seeds = list[tuple[str, bytes]]


def _seeds() -> dict[str, Seeds]:
    classes = forms.by_class(forms.MULTI["m0"].round(4), "p_{}", "012")
    tables = [
        {"id": forms.IDS, "fold": forms.FOLDS, "label": forms.MULTI_Y} | classes,
        {"": np.arange(forms.ROWS), "probs": [str(row) for row in forms.MULTI["m0"].round(3).tolist()]},
        forms.long_table(forms.MULTI, id=forms.IDS),
        {"id": forms.IDS, "split": ["val"] * forms.ROWS, "pred": forms.MULTI["m0"].argmax(axis=1)},
    ]
    texts = [
        forms.csv_text(table).replace("cat", "0").replace("dog", "1").replace("fox", "2") for table in tables
    ]
    stack = np.stack(list(forms.MULTI.values()))

    def files(*suffixes: str) -> Seeds:
        return [(f"oof/{name}", make()) for name, make in FILES.items() if name.endswith(suffixes)]

    return {
        "csv": [
            ("oof/m0.csv", data)
            for text in texts
            for data in (text.encode(), *(f(text) for f in RESAVED.values()))
        ]
        + files(".tsv", ".txt", ".dat"),
        "labels": [("labels.csv", resave(_LABELS)) for resave in RESAVED.values()],
        "npy": [*files(".npy"), *(("oof/m0.npy", saved(np.save, a)) for a in (stack, stack[0], stack[0].T))],
        "npz": [
            *files(".npz"),
            ("oof/all.npz", saved(np.savez, oof=stack, models=list("abc"), ids=forms.IDS)),
        ],
        "safetensors": files(".safetensors"),
        "pt": files(".pt", ".pth"),
        "json": files(".json", ".jsonl"),
        "parquet": files(".parquet", ".feather"),
        "yaml": [("sources.yaml", _SOURCES.encode()), ("costs.yaml", b"m1: 1e-3\nother: 2\n")],
    }


_LABELS = forms.csv_text({"id": forms.IDS, "label": forms.MULTI_Y, "fold": forms.FOLDS})
_SOURCES = """task: multiclass
id_col: [id]
models:
  m1: {file: oof/m1.csv, columns: ["0", "1", "2"], classes: [0, 1, 2], scale: probabilities}
  m2: oof/m1.csv
"""


def mutate(data: bytes, rng: random.Random) -> bytes:
    if data.startswith(b"PK") and rng.random() < 0.8:
        return _mutate_member(data, rng)
    edited = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 3, 8])):
        # Headers, at either end, are where the parsing is.
        at = rng.choice(
            [rng.randrange(200), len(edited) - rng.randrange(600), rng.randrange(len(edited) + 1)]
        )
        at, token = min(max(at, 0), len(edited)), rng.choice([*_TOKENS, rng.randbytes(1), rng.randbytes(1)])
        edit = rng.randrange(10)
        if edit < 4:
            edited[at : at + len(token)] = token
        elif edit < 7:
            edited[at : at + rng.randrange(12)] = token
        elif edit == 7:
            edited = edited.replace(edited[at : at + rng.randint(1, 3)] or b",", token[:8])
        elif edit == 8:
            edited[at:at] = edited[max(0, at - rng.randrange(100)) : at] * rng.choice([1, 50])
        else:
            del edited[at:]
    return bytes(edited)


def _mutate_member(data: bytes, rng: random.Random) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as before, zipfile.ZipFile(buffer, "w") as after:
        chosen = rng.choice([before.infolist()[0], rng.choice(before.infolist())])
        for member in before.infolist():
            content = before.read(member)
            after.writestr(
                member.filename, mutate(content, rng) if member is chosen else content, member.compress_type
            )
    return buffer.getvalue()


def read_case(name: str, data: bytes) -> None:
    """As OOF predictions, and then as new ones."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        forms.save_csv("oof/m1.csv", {"id": forms.IDS} | forms.by_class(forms.MULTI["m1"], names="012"))
        Path("labels.csv").write_text(_LABELS)
        Path(name).write_bytes(data)
        sources = [name if name == "sources.yaml" else "oof"]
        settings = OofSettings(labels="labels.csv", costs=name if name == "costs.yaml" else None)
        section = oof.run(sources, None, settings, Runtime(jobs=1), dry_run=True).sections.oof
        with READER.read_new(sources, Expected(section, section.models), Runtime(jobs=1)) as reading:
            forms.in_memory(reading)


class _TooSlowError(BaseException):
    """Not an `Exception`, which a reader might take for a sign of damage."""


def _too_slow(*_: object) -> NoReturn:
    raise _TooSlowError


def fuzz(
    seeds: Seeds, seconds: float, rng: random.Random, keep: Callable[[str, bytes], Path]
) -> Counter[str]:
    outcomes: Counter[str] = Counter()
    places = set()
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        name, sound = rng.choice(seeds)
        data = mutate(sound, rng)
        signal.alarm(_SECONDS_A_CASE)
        try:
            read_case(name, data)
            outcomes["read"] += 1
        except InputError:
            outcomes["refused"] += 1
        except (Exception, _TooSlowError) as error:
            outcomes["faults"] += 1
            place = [f for f in traceback.extract_tb(error.__traceback__) if "corestack_cli" in f.filename][
                -1:
            ]
            if (where := "".join(f"{f.filename}:{f.lineno}" for f in place)) not in places:
                places.add(where)
                print(f"{keep(name, data)}: {error!r:.150} at {where}", file=sys.stderr)
        finally:
            signal.alarm(0)
    return outcomes


def main() -> int:
    seeds = _seeds()
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("formats", nargs="*", metavar="FORMAT", help=", ".join(seeds))
    parser.add_argument("--seconds", type=float, default=180)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, default=Path(tempfile.gettempdir(), "corestack-fuzz"))
    arguments = parser.parse_args()

    def keep(name: str, data: bytes) -> Path:
        arguments.keep.mkdir(exist_ok=True)
        path = arguments.keep / f"{len(list(arguments.keep.iterdir()))}-{Path(name).name}"
        path.write_bytes(data)
        return path

    resource.setrlimit(resource.RLIMIT_DATA, (_MEMORY_BYTES, _MEMORY_BYTES))
    signal.signal(signal.SIGALRM, _too_slow)
    logging.disable()
    warnings.simplefilter("error", RuntimeWarning)
    rng = random.Random(arguments.seed)
    results = {name: fuzz(seeds[name], arguments.seconds, rng, keep) for name in arguments.formats or seeds}
    columns = ["read", "refused", "faults"]
    print_table(["format", *columns], [[name, *(own[c] for c in columns)] for name, own in results.items()])
    return int(any(own["faults"] for own in results.values()))


if __name__ == "__main__":
    sys.exit(main())
