"""Write the simulated detection sample: `python -m sample_data.make_detection`, from the root."""

import json
from pathlib import Path

from benchmarks.simulated_detectors import Detector, annotations, detect, make_scenes

FOLDER = Path(__file__).parent / "detection"
DETECTORS = {
    "large": (Detector(1, jitter=0.04, skill=1.4), 10),
    "backend": (Detector(2, jitter=0.05, skill=1.0, temperature=0.5), 4),
    "small": (Detector(3, jitter=0.06, skill=0.8, temperature=2.0), 2),
    "tiny": (Detector(4, jitter=0.2, skill=-1.0, score_noise=1.5), 1),
}


def save(path: Path, content: object) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content, separators=(",", ":")) + "\n")


def main() -> None:
    splits = (
        ("oof", "train.json", make_scenes(44, 3, seed=1, objects=4)),
        ("test", "test_labels.json", make_scenes(20, 3, seed=2, objects=4, first_id=101)),
    )
    for folder, labels, scenes in splits:
        save(FOLDER / labels, annotations(scenes))
        for name, (detector, _) in DETECTORS.items():
            save(FOLDER / folder / f"{name}.json", detect(scenes, detector))
    costs = [f"{name},{cost}\n" for name, (_, cost) in DETECTORS.items()]
    (FOLDER / "costs.csv").write_text("".join(["model,cost\n", *costs]))


if __name__ == "__main__":
    main()
