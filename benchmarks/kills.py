"""Kill the stages at random moments, run each again, and compare every byte with an undisturbed run.

python -m benchmarks.kills [--kills 50]

Half of the kills hit a first run, and half a run that replaces an older, different output. After each, that
output must be absent, or whole and either the old result or the new.
Last, `oof` and `predict` are killed late, and must resume.
"""

import argparse
import random
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

from benchmarks.correlated_pools import Shape, write_models
from benchmarks.measure import CORESTACK, print_table, verdict
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.storage.fingerprint import fingerprint_file
from corestack_cli.storage.store import is_store, open_store
from corestack_cli.storage.verify import verify_chunks

SHAPE = Shape(3, 4000, 2000)
STAGES = {
    "oof": ("../oof", "--labels", "../oof_labels.npy", "-o", "preds.zarr"),
    "prune": ("preds.zarr", "-o", "preds.pruned.zarr"),
    "fit": ("preds.pruned.zarr", "-o", "preds.fit.zarr"),
    "blend": ("preds.fit.zarr", "-o", "preds.blend.zarr"),
    "predict": ("preds.blend.zarr", "../test", "-o", "blended.npy"),
    "report": ("preds.blend.zarr", "-o", "preds.report.zarr"),
}


def start(stage: str, folder: Path, *options: str) -> subprocess.Popen[str]:
    command = [*CORESTACK, stage, *STAGES[stage], *options]
    return subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)


def finish(process: subprocess.Popen[str]) -> str:
    notes = process.communicate()[1]
    if process.returncode:
        sys.exit(f"{process.args} exited with status {process.returncode}:\n{notes}")
    return notes


def kill(process: subprocess.Popen[str]) -> bool:
    """Whether it was still running."""
    process.kill()
    process.communicate()
    return process.returncode != 0


def wait_for(process: subprocess.Popen[str], folder: Path, pattern: str) -> None:
    while process.poll() is None:
        with suppress(FileNotFoundError):
            if any(folder.glob(pattern)):
                return
        time.sleep(0.002)


def run_whole(stage: str, folder: Path, *options: str) -> float:
    """Returns the time from taking the lock to releasing it. Before that a kill has nothing to harm."""
    process = start(stage, folder, *options)
    wait_for(process, folder, ".*.work")
    began = time.perf_counter()
    while process.poll() is None and any(folder.glob(".*.work")):
        time.sleep(0.002)
    seconds = time.perf_counter() - began
    finish(process)
    return seconds


def outputs_of(stage: str, folder: Path) -> list[Path]:
    output = folder / STAGES[stage][-1]
    return [
        output,
        output.with_suffix(".yaml") if output.suffix == ".zarr" else folder / f".{output.name}.receipt",
    ]


def reset(stage: str, folder: Path, source: Path | None) -> None:
    """Remove a stage's output, and put that of `source` in its place."""
    for path in outputs_of(stage, folder):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
    for path in outputs_of(stage, source) if source else ():
        (shutil.copytree if path.is_dir() else shutil.copy)(path, folder / path.name)


def result_of(stage: str, folder: Path) -> str | None:
    output = outputs_of(stage, folder)[0]
    if output.is_file():
        return fingerprint_file(str(output))
    if not is_store(str(output)):
        return None
    verify_chunks(store := open_store(str(output)), Runtime())
    return store.fingerprint


def contents(folder: Path) -> dict[Path, str | None]:
    return {
        path.relative_to(folder): fingerprint_file(str(path)) if path.is_file() else None
        for path in folder.rglob("*")
    }


def kill_at_random(
    root: Path, seconds: dict[str, float], kills: int, rng: random.Random
) -> list[list[object]]:
    folder, expected = root / "killed", contents(root / "undisturbed")
    landed, usable, same = Counter[str](), Counter[str](), Counter[str]()
    while (count := landed.total()) < kills:
        turn, index = divmod(count, len(STAGES))
        stage = list(STAGES)[index]
        reset(stage, folder, root / "older" if turn % 2 else None)
        allowed = {result_of(stage, folder), result_of(stage, root / "undisturbed")}
        process = start(stage, folder)
        wait_for(process, folder, ".*.work")
        time.sleep(rng.uniform(0, seconds[stage]))
        if kill(process):
            landed[stage] += 1
            usable[stage] += result_of(stage, folder) in allowed
            finish(start(stage, folder))
            same[stage] += contents(folder) == expected
    return [
        [
            stage,
            landed[stage],
            usable[stage],
            same[stage],
            verdict(landed[stage] == usable[stage] == same[stage]),
        ]
        for stage in landed
    ]


def kill_late(stage: str, root: Path) -> list[object]:
    folder = root / "killed"
    reset(stage, folder, None)
    process = start(stage, folder, "--jobs", "1")
    wait_for(process, folder, ".*.work/*/journal/*/5")
    kill(process)
    resumed = re.findall(r"resuming, with (\d+) of (\d+)", finish(start(stage, folder)))
    kept, blocks = map(int, resumed[-1]) if resumed else (0, 0)
    same = contents(folder) == contents(root / "undisturbed")
    return [stage, f"{kept} of {blocks}", "yes" if same else "no", verdict(same and kept >= 5)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for seed, side in enumerate(("oof", "test")):
            write_models(root / side, SHAPE, seed)
        for name in ("undisturbed", "older"):
            (root / name).mkdir()
        seconds = {stage: run_whole(stage, root / "undisturbed") for stage in STAGES}
        for stage in STAGES:
            finish(start(stage, root / "older", "--seed", "1"))
        shutil.copytree(root / "undisturbed", root / "killed")
        at_random = kill_at_random(root, seconds, options.kills, random.Random(options.seed))
        late = [kill_late(stage, root) for stage in ("oof", "predict")]
    print_table(["stage", "kills", "old or new result after", "same bytes after a re-run", ""], at_random)
    print_table(["killed in its sixth block", "blocks kept", "same bytes", ""], late)
    sys.exit(any(row[-1] != verdict(True) for row in (*at_random, *late)))


if __name__ == "__main__":
    main()
