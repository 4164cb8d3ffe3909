"""Reading the detectors' boxes for new images, as their out-of-fold ones were read."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.feedback import log
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.trust import is_trusted
from corestack_cli.inputs.coco import reference, refusals, scores
from corestack_cli.inputs.coco.annotations import annotations_among, checked, image_sizes, images_of
from corestack_cli.inputs.coco.detectors import by_model, decode_all, decode_annotations, new_files, renamed
from corestack_cli.inputs.coco.id_index import IdIndex
from corestack_cli.inputs.coco.joining import JoinedBoxes
from corestack_cli.inputs.coco.raw_boxes import RawAnnotations, RawBoxes, key_of
from corestack_cli.inputs.coco.stored import StoredBoxes
from corestack_cli.inputs.reader import Reading, lone_store


@dataclass(frozen=True)
class _Source:
    """Files or a store."""

    names: Sequence[str]
    results: Callable[[Sequence[str]], dict[str, RawBoxes]]
    """Of those of these detectors that are there."""
    datasets: Sequence[RawAnnotations]
    unreadable: str | None = None
    """The fault of a file that is no detector's, and so may be the annotations."""


def read_new(sources: Sequence[str], expected: Expected, runtime: Runtime) -> Reading:
    """Annotations judge the result, and never whether or how the results are read."""
    address = lone_store(sources)
    source = _store(address, expected) if address else _files(sources, expected, runtime)
    results = source.results(expected.required)
    if missing := [name for name in expected.required if name not in results]:
        raise InputError(
            f"The blend needs the boxes of {', '.join(missing)}, but {', '.join(sources)} has no COCO "
            f"results of that name. The names there: {', '.join(sorted(set(source.names))[:20]) or 'none'}."
        )
    joined = _checked_results(results, source, expected)
    try:
        labelled = _labelled(joined, results, source, expected)
    except InputError as error:
        return _reading(joined, label_fault=str(error))
    if labelled is None:
        return _reading(joined)
    # The dropped detectors serve only as baselines, which need annotations.
    if expected.optional and set(expected.optional) <= set(source.names):
        try:
            results = dict(sorted((results | source.results(expected.optional)).items()))
            labelled = (
                _labelled(_checked_results(results, source, expected), results, source, expected) or labelled
            )
        except InputError as error:
            log.info(
                f"Only the retained models were read, as there is a fault in one that was dropped: {error}"
            )
    return _reading(labelled)


def _reading(joined: JoinedBoxes, label_fault: str | None = None) -> Reading:
    joined.log_repairs()
    return Reading(joined.pool(), {"detectors": joined.counts}, label_fault=label_fault)


def _store(address: str, expected: Expected) -> _Source:
    stored = StoredBoxes(address)
    own = dict(
        zip(renamed(stored.pool.models, expected.oof.models_in_files), stored.pool.models, strict=True)
    )
    return _Source(
        list(own),
        lambda wanted: {name: stored.results(own[name]) for name in sorted(wanted) if name in own},
        list(filter(None, [stored.annotations()])),
    )


def _files(sources: Sequence[str], expected: Expected, runtime: Runtime) -> _Source:
    name_of = new_files(sources, expected)

    def results(wanted: Sequence[str]) -> dict[str, RawBoxes]:
        found = decode_all([file for file, name in name_of.items() if name in wanted], runtime).results
        return by_model(found, [name_of[file] for file in found])

    others = [file for file, name in name_of.items() if name not in expected.oof.models_in_files]
    try:
        found = decode_all(others, runtime)
        # Some tools give every annotation a score of 1.
        scored = [each.path for each in found.results.values() if np.unique(each.scores).tolist() == [1]]
        return _Source(list(name_of.values()), results, [*found.datasets, *map(decode_annotations, scored)])
    except InputError as error:
        return _Source(list(name_of.values()), results, [], str(error))


def _checked_results(results: Mapping[str, RawBoxes], source: _Source, expected: Expected) -> JoinedBoxes:
    oof = expected.oof
    joined = JoinedBoxes.of(
        results, None, IdIndex("category", reference.category_ids(oof), "the fitted categories")
    )
    detections, counts = dict(joined.detections), dict(joined.counts)
    for name, boxes in joined.detections.items():
        if not is_trusted(name, expected.trust):
            detections[name], scale = scores.converted(boxes, oof.detectors[name].score_quantiles)
            counts[name] = counts[name] | ({} if scale is None else {"scale": scale})
    joined = replace(joined, category_names=oof.classes, detections=detections, counts=counts)
    refusals.check_new(joined, oof, _image_size(joined.images, source.datasets), expected.trust)
    return joined


def _image_size(images: IdIndex, datasets: Sequence[RawAnnotations]) -> Floats | None:
    """The typical size of these images, if one file lists them all."""
    sizes = []
    for dataset in datasets:
        entries = {key_of(entry["id"]): entry for entry in dataset.images if "id" in entry}
        own = image_sizes([entries.get(key, {}) for key in images.positions])
        if len(own) and np.isfinite(own).all():
            sizes.append(reference.typical_size(own))
    return sizes[0] if len(sizes) == 1 else None


def _labelled(
    joined: JoinedBoxes, results: Mapping[str, RawBoxes], source: _Source, expected: Expected
) -> JoinedBoxes | None:
    """`None` if no annotations were meant for these results. Raises if some were, and cannot be used."""
    if source.unreadable is not None:
        raise InputError(source.unreadable)
    dataset = annotations_among(source.datasets, results, "Give only one of them with the results.")
    if dataset is None:
        fitted_on = expected.oof.labels_file, expected.oof.images
        meant = [
            each
            for each in source.datasets
            if len(each.crowd) and (Path(each.raw.path).name, len(images_of(each))) != fitted_on
        ]
        if not meant:
            return None
        lacking = sorted(joined.images.positions.keys() - images_of(meant[0]).positions.keys())
        raise InputError(
            f"{meant[0].raw.path} lacks {len(lacking):,} of the results' {len(joined.images):,} "
            f"image ids, such as {lacking[0]!r}. Is it of the same split?"
        )
    labelled = joined.annotated(checked(dataset, results, joined.categories))
    if cause := refusals.unseen_images(labelled, expected.trust):
        raise InputError(cause)
    return labelled
