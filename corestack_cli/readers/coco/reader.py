"""The reader of detection: COCO results for each detector, and COCO annotations as labels."""

import json
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.readers.coco import checks
from corestack_cli.readers.coco.catalogue import Annotations, Catalogue
from corestack_cli.readers.coco.decode import Dataset, Listing, key_of, looks_like_coco
from corestack_cli.readers.coco.detectors import (
    by_file_name,
    by_model,
    decode_all,
    decode_annotations,
    folds_by_image,
    json_files,
    new_files,
    renamed,
)
from corestack_cli.readers.coco.gathered import Gathered
from corestack_cli.readers.coco.stored import StoredBoxes
from corestack_cli.readers.naming import model_names
from corestack_cli.readers.reader import Expected, Reading, check_trusted, lone_store, refuse_inapplicable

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
    "weight_col": "COCO's average precision gives images no weights",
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
        return nullcontext(_read_new(sources, expected, runtime))


def _read_oof(sources: Sequence[str], settings: OofSettings, runtime: Runtime) -> Reading:
    refuse_inapplicable(settings, "detection", _INAPPLICABLE)
    found = decode_all(json_files(sources, "oof", settings.labels), runtime)
    if not found.results:
        raise InputError(
            f"No COCO results in {', '.join(sources)}. Each detector needs a JSON list of boxes, each "
            "with an image_id, a category_id, a bbox and a score."
        )
    dataset = None if settings.labels is None else decode_annotations(settings.labels)
    files = {
        file: listing if dataset is None else by_file_name(listing, dataset)
        for file, listing in found.results.items()
    }
    results = by_model(files, model_names(list(files)))
    check_trusted(settings.trust, results)
    dataset = dataset or _annotations_among(found.datasets, results, "Name one with --labels.")
    annotations = None if dataset is None else _checked(dataset, results, None)
    gathered = _gather(results, annotations, None)
    corner_share = 1.0 if annotations is None else checks.corner_share(annotations.truth.objects)
    gathered.refuse_other_layouts(corner_share, settings.trust, gathered.truth)
    understood = {
        "labels_file": dataset and Path(dataset.listing.path).name,
        "images": len(gathered.images),
        "classes": gathered.category_names,
        # As JSON, which holds whole numbers of any size.
        "category_ids": json.dumps(gathered.categories.ids),
        "higher_is_better": True,
        "corner_share": round(corner_share, 4),
        "detectors": {
            name: gathered.counts[name] | {"score_quantiles": checks.score_quantiles(boxes.scores)}
            for name, boxes in gathered.detections.items()
        },
        "skipped": found.skipped,
    }
    if annotations is not None:
        understood |= _about(annotations, gathered)
    pool = gathered.pool(
        folds=_folds(settings, annotations, gathered.images, folds_by_image(files)),
        time_ordered=settings.time_ordered,
        groups=_codes(annotations, settings.group_col, "--group-col"),
        costs=_costs(settings.costs, list(results)),
    )
    strays = gathered.strays(settings.trust, gathered.truth)
    return Reading(pool, understood, (*gathered.gaps(), *strays, *_doubts(gathered)))


def _read_new(sources: Sequence[str], expected: Expected, runtime: Runtime) -> Reading:
    if expected.align:
        raise InputError(f"--align does not apply to detection: {_NO_COLUMNS}.")
    results, datasets = _new_results(sources, expected, runtime)
    dataset = _annotations_among(datasets, results, "Give only one of them with the results.")
    categories = Catalogue("category", json.loads(expected.oof["category_ids"]), "the fitted categories")
    annotations = None if dataset is None else _checked(dataset, results, categories)
    gathered = _gather(results, annotations, categories)
    gathered = replace(gathered, category_names=expected.oof["classes"])
    # Test annotations judge the result, and never whether or how the files are read.
    gathered.refuse_strangers(expected.trust)
    gathered.refuse_other_layouts(expected.oof["corner_share"], expected.trust, None)
    gathered.refuse_other_categories([*expected.trust, *expected.optional])
    gathered, rescaled = _on_usual_scales(gathered, expected)
    strays = gathered.strays([*expected.trust, *expected.optional], None)
    return Reading(gathered.pool(), {"detectors": gathered.counts}, (*gathered.gaps(), *strays, *rescaled))


def _on_usual_scales(gathered: Gathered, expected: Expected) -> tuple[Gathered, list[str]]:
    """Also gives a warning for each detector whose scores had to be moved."""
    detections, warnings = dict(gathered.detections), []
    for name, boxes in gathered.detections.items():
        usual = expected.oof["detectors"][name]["score_quantiles"]
        if name not in expected.trust and checks.on_another_scale(boxes.scores, usual):
            detections[name] = replace(boxes, scores=checks.to_usual_scale(boxes.scores, usual))
            warnings.append(
                f"The scores of {name} run from {boxes.scores.min():.4g} to {boxes.scores.max():.4g}, but "
                f"out of fold from {usual[0]:.4g} to {usual[-1]:.4g}. They were moved to that scale by their "
                f"quantiles; --trust {name} takes them as they are."
            )
    return replace(gathered, detections=detections), warnings


def _new_results(
    sources: Sequence[str], expected: Expected, runtime: Runtime
) -> tuple[dict[str, Listing], list[Dataset]]:
    """The detectors' results, and any annotations beside them.

    The optional detectors serve only as baselines, so they are read only where there are annotations.
    """
    if address := lone_store(sources):
        stored = StoredBoxes(address)
        names = renamed(stored.pool.models, expected.oof["models"])
        datasets = list(filter(None, [stored.annotations()]))
        wanted = _wanted(expected, names, datasets)
        results = {
            name: stored.results(own)
            for own, name in zip(stored.pool.models, names, strict=True)
            if name in wanted
        }
    else:
        name_of = new_files(sources, expected)
        names = list(name_of.values())
        found = decode_all([file for file, name in name_of.items() if name not in expected.optional], runtime)
        datasets, wanted = found.datasets, _wanted(expected, names, found.datasets)
        others = [file for file, name in name_of.items() if name in expected.optional and name in wanted]
        listings = found.results | decode_all(others, runtime).results
        listings = {file: listing for file, listing in listings.items() if name_of[file] in wanted}
        results = by_model(listings, [name_of[file] for file in listings])
    if missing := [name for name in expected.required if name not in results]:
        raise InputError(
            f"The blend needs the boxes of {', '.join(missing)}, but {', '.join(sources)} has no COCO "
            f"results of that name. The names there: {', '.join(sorted(set(names))[:20]) or 'none'}."
        )
    return dict(sorted(results.items())), datasets


def _wanted(expected: Expected, names: Sequence[str], datasets: Sequence[Dataset]) -> set[str]:
    scored = bool(datasets) and set(expected.optional) <= set(names)
    return {*expected.required, *(expected.optional if scored else ())}


def _annotations_among(
    beside: Sequence[Dataset], results: Mapping[str, Listing], advice: str
) -> Dataset | None:
    """The one that has all the results' images. `advice` is for when several do."""
    fitting = []
    for dataset in beside:
        images = Catalogue.of("image", dataset.image_ids or dataset.listing.images.ids, dataset.listing.path)
        if len(dataset.crowd) and not any(images.lacking(listing.images) for listing in results.values()):
            fitting.append(dataset)
    if len(fitting) > 1:
        paths = " and ".join(dataset.listing.path for dataset in fitting[:2])
        raise InputError(f"{paths} both annotate these images. {advice}")
    return fitting[0] if fitting else None


def _checked(dataset: Dataset, results: Mapping[str, Listing], categories: Catalogue | None) -> Annotations:
    checks.refuse_fractions(dataset.listing.bboxes, dataset.listing.path)
    annotations = Annotations.of(_of_listed_images(dataset), list(results.values()), categories)
    objects, path = annotations.truth.objects, annotations.path
    if not len(objects):
        raise InputError(f"{path} annotates no object, apart from crowds and boxes of no area.")
    checks.refuse_cornered_annotations(objects, annotations.sizes, path)
    if annotations.without_area:
        log.info(f"{path}: dropped {annotations.without_area:,} of its boxes for having no area.")
    return annotations


def _of_listed_images(dataset: Dataset) -> Dataset:
    """A split is often made by cutting "images" alone, and COCO's evaluator scores only those."""
    listed, column = {key_of(each) for each in dataset.image_ids}, dataset.listing.images
    kept = np.array([key_of(each) in listed for each in column.ids], bool)[column.codes]
    if kept.all() or not kept.any():
        return dataset
    log.info(f'{dataset.listing.path}: left out {np.sum(~kept):,} boxes of images that "images" lacks.')
    return dataset.take(kept)


def _gather(
    results: Mapping[str, Listing], annotations: Annotations | None, categories: Catalogue | None
) -> Gathered:
    if annotations is not None:
        empty = Gathered(
            annotations.images, annotations.categories, annotations.names, annotations.truth, {}, {}
        )
        return empty.with_results(results)
    listings = results.values()
    images = Catalogue.of(
        "image", (each for listing in listings for each in listing.images.ids), "the results"
    )
    if categories is None:
        mentioned = (each for listing in listings for each in listing.categories.ids)
        categories = Catalogue.of("category", mentioned, "the results")
    return Gathered(images, categories, list(categories.positions), None, {}, {}).with_results(results)


def _about(annotations: Annotations, gathered: Gathered) -> dict[str, Any]:
    overrunning = 0
    for boxes in gathered.detections.values():
        beyond = np.hstack([-boxes.corners[:, :2], boxes.corners[:, 2:] - annotations.sizes[boxes.images]])
        overrunning += int((beyond > 1).any(axis=1).sum())
    truth = annotations.truth
    return {"objects": len(truth.objects), "crowds": len(truth.crowds), "overrunning": overrunning}


def _doubts(gathered: Gathered) -> list[str]:
    if gathered.truth is None:
        return []
    objects = gathered.truth.objects
    causes = {name: checks.other_categories(boxes, objects) for name, boxes in gathered.detections.items()}
    doubts = [f"{name}: {cause}" for name, cause in causes.items() if cause]
    annotated = np.unique(objects.images)
    unseen = np.setdiff1d(annotated, np.concatenate([boxes.images for boxes in gathered.detections.values()]))
    if len(unseen) > len(annotated) / 2:
        doubts.append(
            f"No detector has a box for {len(unseen):,} of the {len(annotated):,} images with objects, "
            "and those objects count as missed. If the detectors never saw these images, take them out of "
            "the annotations."
        )
    return doubts


def _folds(
    settings: OofSettings, annotations: Annotations | None, images: Catalogue, by_file: Mapping[str, int]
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


def _costs(path: str | None, models: Sequence[str]) -> Floats | None:
    if path is None:
        return None
    from corestack_cli.readers.auxiliary.costs import read_costs  # It loads pyarrow.

    return read_costs(path, models)


READER = CocoReader()
