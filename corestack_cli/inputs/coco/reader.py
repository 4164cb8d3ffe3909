"""The reader of detection: COCO results for each detector, and COCO annotations as labels."""

import json
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.manifest import OofSection
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.trust import check_trusted
from corestack_cli.inputs.auxiliary.costs import read_costs
from corestack_cli.inputs.coco import checks, reference, refusals
from corestack_cli.inputs.coco.annotations import Annotations, annotations_among, checked
from corestack_cli.inputs.coco.detectors import (
    by_file_name,
    by_model,
    decode_all,
    decode_annotations,
    folds_by_image,
    json_files,
    new_files,
)
from corestack_cli.inputs.coco.id_index import IdIndex
from corestack_cli.inputs.coco.joining import JoinedBoxes
from corestack_cli.inputs.coco.new_results import read_new
from corestack_cli.inputs.coco.raw_boxes import looks_like_coco
from corestack_cli.inputs.naming import model_names
from corestack_cli.inputs.reader import Reading, absent_by_name, refuse_inapplicable, without_dropped

_GLANCED_FILES = 8
_FIXED_KEYS = "COCO's keys are fixed"
_NO_COLUMNS = "boxes have no columns to flip or permute"
_INAPPLICABLE = {
    "label_col": _FIXED_KEYS,
    "id_col": _FIXED_KEYS,
    "pred_col": _FIXED_KEYS,
    "model_col": _FIXED_KEYS,
    "positive": _FIXED_KEYS,
    "on_missing": "a detector without boxes for an image found nothing there",
    "folds": 'give each entry under "images" in the annotations a fold, and name its key with --fold-col',
    "time_col": "name the key of each image's period with --fold-col, and give --time-ordered",
    "weight_col": "COCO's average precision gives images no weights",
    "slice_col": "the report scores all the images together",
    "ignore_label": 'mark regions to ignore with "iscrowd": 1 in the annotations',
    "align": _NO_COLUMNS,
}


class CocoReader:
    def recognises(self, sources: Sequence[str], settings: OofSettings) -> bool:
        files = json_files(sources, "oof")
        return any(looks_like_coco(file.path) for file in files[:_GLANCED_FILES])

    def read_oof(
        self, sources: Sequence[str], settings: OofSettings, runtime: Runtime
    ) -> AbstractContextManager[Reading]:
        return nullcontext(_read_oof(sources, settings, runtime))

    def read_new(
        self, sources: Sequence[str], expected: Expected, runtime: Runtime
    ) -> AbstractContextManager[Reading]:
        if expected.align:
            raise InputError(f"--align does not apply to detection: {_NO_COLUMNS}.")
        return nullcontext(read_new(sources, expected, runtime))

    def absent_models(self, sources: Sequence[str], oof: OofSection) -> set[str]:
        return absent_by_name(new_files(sources, Expected(oof, oof.models)).values(), oof)


def _read_oof(sources: Sequence[str], settings: OofSettings, runtime: Runtime) -> Reading:
    refuse_inapplicable(settings, "detection", _INAPPLICABLE)
    found = decode_all(json_files(sources, "oof", settings.labels), runtime)
    if not found.results:
        raise InputError(
            f"No COCO results in {', '.join(sources)}. Each detector needs a JSON list of boxes, each "
            "with an image_id, a category_id, a bbox and a score."
        )
    dataset = None if settings.labels is None else decode_annotations(settings.labels)
    names = dict(zip(found.results, model_names(list(found.results)), strict=True))
    check_trusted(settings.trust, set(names.values()))
    kept = without_dropped(sorted(set(names.values())), settings)
    files = {
        file: raw if dataset is None else by_file_name(raw, dataset)
        for file, raw in found.results.items()
        if names[file] in kept
    }
    results = by_model(files, [names[file] for file in files])
    dataset = dataset or annotations_among(found.datasets, results, "Name one with --labels.")
    annotations = None if dataset is None else checked(dataset, results, None)
    joined = JoinedBoxes.of(results, annotations, None)
    joined.log_repairs()
    corner_share = 1.0 if annotations is None else checks.corner_share(annotations.truth.objects)
    refusals.check_oof(joined, corner_share, settings.trust)
    understood = {
        "labels_file": dataset and Path(dataset.raw.path).name,
        "images": len(joined.images),
        "classes": joined.category_names,
        # As JSON, which holds whole numbers of any size.
        "category_ids": json.dumps(joined.categories.ids),
        "higher_is_better": True,
        "corner_share": round(corner_share, 4),
        "detectors": {
            name: joined.counts[name] | reference.of_detector(boxes, joined.truth)
            for name, boxes in joined.detections.items()
        },
        "skipped": found.skipped,
    }
    if annotations is not None:
        understood |= _about(annotations, joined) | reference.of_images(annotations.sizes)
    pool = joined.pool(
        folds=_folds(settings, annotations, joined.images, folds_by_image(files)),
        time_ordered=bool(settings.time_ordered),
        groups=_codes(annotations, settings.named_group_col, "--group-col"),
        costs=None if settings.costs is None else read_costs(settings.costs, list(results)),
    )
    return Reading(pool, understood)


def _about(annotations: Annotations, joined: JoinedBoxes) -> dict[str, Any]:
    overrunning = 0
    for boxes in joined.detections.values():
        beyond = np.hstack([-boxes.corners[:, :2], boxes.corners[:, 2:] - annotations.sizes[boxes.images]])
        overrunning += int((beyond > 1).any(axis=1).sum())
    truth = annotations.truth
    return {"objects": len(truth.objects), "crowds": len(truth.crowds), "overrunning": overrunning}


def _folds(
    settings: OofSettings, annotations: Annotations | None, images: IdIndex, by_file: Mapping[str, int]
) -> Ints | None:
    if settings.fold_col is not None or not by_file:
        return _codes(annotations, settings.fold_col, "--fold-col")
    # An image without any box is in no file, and any fold will do for it.
    known = sorted(set(by_file.values()))
    folds = [by_file.get(key, known[index % len(known)]) for key, index in images.positions.items()]
    return np.array(folds, np.int32)


def _codes(annotations: Annotations | None, key: str | None, option: str) -> Ints | None:
    if key is None:
        return None
    if annotations is None:
        raise InputError(
            f'{option} names a key of the entries under "images" in the annotations. Give --labels.'
        )
    return annotations.codes(key, option)


READER = CocoReader()
