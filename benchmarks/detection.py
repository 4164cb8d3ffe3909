"""Fusing 7 simulated detectors × 5,000 images × 100 boxes, beside `ensemble-boxes`.

python -m benchmarks.detection [--scale 0.1] [--classes 80]

Both sides are whole processes that read COCO files and write one.
"""

import argparse
import tempfile
from pathlib import Path

import msgspec
from faster_coco_eval import COCO, COCOeval_faster

from benchmarks.measure import corestack, measure, print_table, verdict
from benchmarks.peers_env import peers_python
from benchmarks.simulated_detectors import HEIGHT, WIDTH, Detector, annotations, detect, make_scenes

IMAGES, FITTED_IMAGES, BOXES, TARGET = 5000, 1000, 100, 5
DETECTORS = {
    f"detector_{index}": Detector(
        index,
        jitter=0.05 + 0.008 * index,
        skill=1.2 - 0.15 * index,
        temperature=0.7 + 0.15 * index,
        boxes_per_image=BOXES,
    )
    for index in range(7)
}


def write_split(folder: Path, n_images: int, n_classes: int, seed: int) -> list[Path]:
    """The results go into `folder`, and the annotations beside it."""
    scenes = make_scenes(n_images, n_classes, seed, objects=7, first_id=seed * 10**6)
    folder.mkdir()
    folder.with_suffix(".json").write_bytes(msgspec.json.encode(annotations(scenes)))
    for name, detector in DETECTORS.items():
        (folder / f"{name}.json").write_bytes(msgspec.json.encode(detect(scenes, detector)))
    return sorted(folder.iterdir())


def average_precision(results: Path, labels: Path) -> str:
    """On the 100 surest boxes of each image, as COCO's submissions have."""
    truth, counts, kept = COCO(str(labels)), dict[int, int](), []
    for box in sorted(msgspec.json.decode(results.read_bytes()), key=lambda box: -box["score"]):
        counts[box["image_id"]] = counts.get(box["image_id"], 0) + 1
        if counts[box["image_id"]] <= BOXES:
            kept.append(box)
    evaluation = COCOeval_faster(truth, truth.loadRes(kept), "bbox", print_function=lambda *_: None)
    evaluation.run()
    return f"{evaluation.stats[0]:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--scale", type=float, default=1.0, help="share of the images")
    parser.add_argument("--classes", type=int, default=80)
    options = parser.parse_args()
    n_images, n_fitted = round(IMAGES * options.scale), max(100, round(FITTED_IMAGES * options.scale))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_split(folder / "oof", n_fitted, options.classes, seed=1)
        tests = write_split(folder / "test", n_images, options.classes, seed=2)
        keep_all = [word for name in DETECTORS for word in ("--keep", name)]
        stages = {
            "oof": corestack("oof", "oof", "--labels", "oof.json", "-o", "preds.zarr", cwd=folder),
            "prune": corestack("prune", "preds.zarr", "-o", "chosen.zarr", cwd=folder),
            "prune, keeping all": corestack("prune", "preds.zarr", *keep_all, cwd=folder),
            "fit": corestack("fit", "preds.pruned.zarr", cwd=folder),
            "blend": corestack("blend", "preds.fit.zarr", cwd=folder),
        }
        ours = corestack("predict", "preds.blend.zarr", "test", "-o", "ours.json", cwd=folder)
        peer = Path(__file__).with_name("detection_peer.py")
        theirs = measure(peers_python(), peer, WIDTH, HEIGHT, folder / "theirs.json", *tests)
        scores = [
            average_precision(path, folder / "test.json")
            for path in (folder / "ours.json", folder / "theirs.json", tests[0])
        ]

    print(f"{len(DETECTORS)} detectors × {n_images:,} images × {BOXES} boxes, {options.classes} classes:\n")
    print_table(
        ["", "seconds", "CPU seconds", "peak MB", "AP"],
        [
            *(
                [name, f"{usage.seconds:.1f}", f"{usage.cpu_seconds:.1f}", f"{usage.peak_mb:.0f}", score]
                for name, usage, score in (
                    ("corestack predict", ours, scores[0]),
                    ("ensemble-boxes", theirs, scores[1]),
                )
            ),
            ["the best detector", "", "", "", scores[2]],
        ],
    )
    ratio = theirs.seconds / ours.seconds
    print_table(
        ["figure", "measured", "target", ""],
        [["times faster", f"{ratio:.1f}", TARGET, verdict(ratio >= TARGET)]],
    )
    print(f"Fitting on {n_fitted:,} images:\n")
    print_table(
        ["stage", "seconds", "peak MB"],
        [[name, f"{usage.seconds:.1f}", f"{usage.peak_mb:.0f}"] for name, usage in stages.items()],
    )


if __name__ == "__main__":
    main()
