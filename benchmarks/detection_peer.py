"""Weighted boxes fusion by `ensemble-boxes`, from COCO files to a COCO file. Runs among the peers.

python detection_peer.py WIDTH HEIGHT OUTPUT RESULTS...
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from ensemble_boxes import weighted_boxes_fusion


def main(width: str, height: str, output: str, *paths: str) -> None:
    size = np.array([width, height, width, height], float)
    images: dict[int, list[list[list[float]]]] = defaultdict(lambda: [[] for _ in paths])
    for detector, path in enumerate(paths):
        for box in json.loads(Path(path).read_bytes()):
            images[box["image_id"]][detector].append([*box["bbox"], box["score"], box["category_id"]])
    fused = []
    for image, detections in images.items():
        tables = [np.array(rows).reshape(-1, 6) for rows in detections]
        corners = [np.clip(np.hstack([t[:, :2], t[:, :2] + t[:, 2:4]]) / size, 0, 1) for t in tables]
        boxes, scores, labels = weighted_boxes_fusion(
            corners, [t[:, 4] for t in tables], [t[:, 5] for t in tables]
        )
        boxes = boxes * size
        boxes[:, 2:] -= boxes[:, :2]
        fused += [
            {"image_id": image, "category_id": int(label), "bbox": bbox, "score": score}
            for bbox, score, label in zip(
                boxes.round(3).tolist(), scores.tolist(), labels.tolist(), strict=True
            )
        ]
    Path(output).write_text(json.dumps(fused))


if __name__ == "__main__":
    main(*sys.argv[1:])
