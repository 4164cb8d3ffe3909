"""Peak memory and time of every stage on 8 GB of segmentation maps.

    python -m benchmarks.segmentation [--scale 0.1] [--stacks] [--folder DIR]

The maps are street-scene sized logits with the channels first, a file for each image, and the masks are PNG.
It needs about 2.5 times their size on disk. "A read" is the fastest of three passes over all the files.
"""

import argparse
import json
import shutil
import tempfile
import time
from pathlib import Path

import numpy as np
from numpy.lib.format import open_memmap
from PIL import Image

from benchmarks.measure import corestack, print_table, verdict
from corestack_cli.core.arrays import Floats

MODELS, IMAGES, CLASSES, HEIGHT, WIDTH = 5, 41, 19, 512, 1024
REGION = 32
"""Pixels along the side of a patch of one class."""
MOST_MB = 1000
VOID = 255


def enlarged(coarse: Floats, factor: int) -> Floats:
    return coarse.repeat(factor, axis=-2).repeat(factor, axis=-1)


def write_maps(folder: Path, n_images: int) -> None:
    """Each model sees the truth through errors of its own, by region and by pixel."""
    rng = np.random.default_rng(0)
    regions = (CLASSES, HEIGHT // REGION, WIDTH // REGION)
    grain = 0.5 * rng.standard_normal((CLASSES, HEIGHT, WIDTH), np.float32)
    for name in ("masks", *(f"oof/net{model}" for model in range(MODELS))):
        (folder / name).mkdir(parents=True)
    for image in range(n_images):
        signal = 3 * rng.normal(size=regions) - 0.2 * np.arange(CLASSES)[:, None, None]
        mask = enlarged((signal + rng.gumbel(size=regions)).argmax(axis=0).astype(np.uint8), REGION)
        mask[-REGION:] = VOID
        Image.fromarray(mask).save(folder / "masks" / f"frame{image:03}.png")
        for model in range(MODELS):
            view = (signal + (1 + 0.3 * model) * rng.normal(size=regions)).astype(np.float32)
            logits = enlarged(view, REGION) + np.roll(grain, rng.integers(grain.size))
            np.save(folder / "oof" / f"net{model}" / f"frame{image:03}.npy", logits)


def stack_maps(folder: Path) -> None:
    """Replace each model's folder by one array."""
    for model in sorted((folder / "oof").iterdir()):
        files = sorted(model.iterdir())
        stack = open_memmap(model.with_suffix(".npy"), "w+", np.float32, (len(files), CLASSES, HEIGHT, WIDTH))
        for image, path in zip(stack, files, strict=True):
            image[:] = np.load(path)
        shutil.rmtree(model)


def time_a_read(files: list[Path]) -> float:
    start = time.perf_counter()
    for path in files:
        np.load(path)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--scale", type=float, default=1, help="share of the images")
    parser.add_argument("--stacks", action="store_true", help="one array for each model instead")
    parser.add_argument("--folder", help="where to keep the files meanwhile")
    options = parser.parse_args()
    n_images = max(round(IMAGES * options.scale), 2)
    stages = [
        ("oof", "oof", "--labels", "masks", "--ignore-label", VOID, "-o", "preds.zarr"),
        ("prune", "preds.zarr"),
        ("fit", "preds.pruned.zarr"),
        ("blend", "preds.fit.zarr"),
        ("predict", "preds.blend.zarr", "oof", "-o", "predicted"),
        ("report", "preds.blend.zarr", "--html", "report.html", "--json"),
    ]
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        write_maps(folder := Path(scratch), n_images)
        if options.stacks:
            stack_maps(folder)
        files = sorted(folder.glob("oof/**/*.npy"))
        gigabytes, read = sum(path.stat().st_size for path in files) / 1e9, min(map(time_a_read, [files] * 3))
        usages = {stage[0]: corestack(*stage, cwd=folder) for stage in stages}
    shape = f"{MODELS} models × {n_images} images × {HEIGHT} × {WIDTH} × {CLASSES} classes"
    print(f"{shape}: {gigabytes:.1f} GB. A read takes {read:.1f} s.\n")
    print_table(
        ["stage", "seconds", "reads", "peak MB", f"under {MOST_MB:,} MB"],
        (
            [
                name,
                f"{of.seconds:.1f}",
                f"{of.seconds / read:.1f}",
                f"{of.peak_mb:.0f}",
                verdict(of.peak_mb < MOST_MB),
            ]
            for name, of in usages.items()
        ),
    )
    methods = json.loads(usages["report"].stdout)["methods"]
    print(
        "mIoU: "
        + ", ".join(f"{name} {methods[name]['miou']:.3f}" for name in ("blend", "mean", "best_single"))
    )


if __name__ == "__main__":
    main()
