"""Choosing a file of annotations for some results, and checking it."""

from collections.abc import Mapping, Sequence

import numpy as np

from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.inputs.coco import checks
from corestack_cli.inputs.coco.catalogue import Annotations, Catalogue
from corestack_cli.inputs.coco.decode import Dataset, Listing, key_of


def images_of(dataset: Dataset) -> Catalogue:
    return Catalogue.of("image", dataset.image_ids or dataset.listing.images.ids, dataset.listing.path)


def annotations_among(
    beside: Sequence[Dataset], results: Mapping[str, Listing], advice: str
) -> Dataset | None:
    """The one that has all the results' images. `advice` is for when several do."""
    fitting = []
    for dataset in beside:
        images = images_of(dataset)
        if len(dataset.crowd) and not any(images.lacking(listing.images) for listing in results.values()):
            fitting.append(dataset)
    if len(fitting) > 1:
        paths = " and ".join(dataset.listing.path for dataset in fitting[:2])
        raise InputError(f"{paths} both annotate these images. {advice}")
    return fitting[0] if fitting else None


def checked(dataset: Dataset, results: Mapping[str, Listing], categories: Catalogue | None) -> Annotations:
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
