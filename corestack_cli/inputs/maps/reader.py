"""The reader of segmentation."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePath
from typing import Any

from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.manifest import OofSection
from corestack_cli.core.pool import Pool
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.option import options_given
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.trust import is_trusted
from corestack_cli.formats.scratch import Scratch
from corestack_cli.guards import NewFile, guard_new, guard_oof
from corestack_cli.inputs.auxiliary.costs import read_costs
from corestack_cli.inputs.maps.fold_file import read_fold_file
from corestack_cli.inputs.maps.image_sets import ImageSet
from corestack_cli.inputs.maps.joining import JoinedMaps
from corestack_cli.inputs.maps.mask_classes import MaskClasses, mask_classes
from corestack_cli.inputs.maps.masks import find_masks
from corestack_cli.inputs.maps.models import Search, find_image_sets, map_files
from corestack_cli.inputs.maps.opening import SUFFIXES
from corestack_cli.inputs.maps.recognising import look_like_maps
from corestack_cli.inputs.reader import (
    Reading,
    absent_by_name,
    in_sample_folds,
    lone_store,
    refuse_inapplicable,
    stored_pool,
    without_dropped,
)

_INAPPLICABLE = {
    "model_col": "a model is a file, a key or a folder",
    "positive": "a map of one channel is of the foreground",
    "slice_col": "the report scores all the images together",
    "on_missing": "every model needs a value for every pixel",
}


class MapReader:
    def recognises(self, sources: Sequence[str], settings: OofSettings) -> bool:
        return look_like_maps(sources, settings.labels)

    @contextmanager
    def read_oof(self, sources: Sequence[str], settings: OofSettings, runtime: Runtime) -> Iterator[Reading]:
        refuse_inapplicable(settings, "segmentation", _INAPPLICABLE)
        with Scratch() as scratch:
            masks = (
                None if settings.labels is None else find_masks(settings.labels, settings.label_col, scratch)
            )
            search = Search("oof", settings.pred_col, mask_ids=None if masks is None else masks.ids)
            image_sets = _image_sets(sources, [settings.labels, settings.folds], search, scratch)
            image_sets = {name: image_sets[name] for name in without_dropped(image_sets, settings)}
            _refuse_in_sample_folds(image_sets, settings.trust)
            joined = JoinedMaps.of(image_sets, masks)
            classes = mask_classes(joined.masks or [], list(joined.models.values()), settings.ignore_label)
            pool = joined.pool(classes)
            listed = read_fold_file(settings, joined.ids, pool.n_items, scratch)
            pool = replace(
                pool,
                folds=joined.folds if listed.folds is None else listed.folds,
                time_ordered=bool(settings.time_ordered),
                groups=listed.groups,
                weights=listed.weights,
                costs=None if settings.costs is None else read_costs(settings.costs, pool.models),
            )
            guarded = guard_oof(
                pool,
                align=settings.align,
                files=_places(image_sets),
                joined_by_id=joined.joined_by_id,
                trusted=settings.trust,
                runtime=runtime,
                given=options_given(settings),
            )
            joined_by = "name" if joined.joined_by_id else "position"
            understood = {
                "images": pool.n_items,
                "labels_file": settings.labels and PurePath(settings.labels).name,
                "folds_file": settings.folds and PurePath(settings.folds).name,
                "notes": [f"Images are joined by {joined_by}.", *classes.notes],
                "ignore_label": classes.ignored,
                "sources": joined.described(),
                "write_as": ".npy"
                if all(image_set.ids is None for image_set in image_sets.values())
                else ".npz",
                "gauge": guarded.summary,
            }
            yield Reading(guarded.pool, understood, (*_doubts(joined), *guarded.warnings))

    @contextmanager
    def read_new(self, sources: Sequence[str], expected: Expected, runtime: Runtime) -> Iterator[Reading]:
        with Scratch() as scratch:
            address = lone_store(sources)
            pool, places, understood = (
                (_stored(address, expected), {}, {}) if address else _new_files(sources, expected, scratch)
            )
            scales = {name: source["scale"] for name, source in understood.get("sources", {}).items()}
            files = [NewFile(name, address or places[name], scales.get(name)) for name in pool.models]
            guarded = guard_new(pool, files, expected, runtime)
            yield Reading(guarded.pool, understood | {"gauge": guarded.summary}, guarded.warnings)

    def absent_models(self, sources: Sequence[str], oof: OofSection) -> set[str]:
        with Scratch() as scratch:
            return absent_by_name(_new_image_sets(sources, oof, scratch), oof)


def _new_image_sets(sources: Sequence[str], oof: OofSection, scratch: Scratch) -> dict[str, ImageSet]:
    columns = oof.settings.get("pred_col", ())
    search = Search("test", columns, oof.models_in_files, binary=len(oof.classes) == 2)
    return _image_sets(sources, [], search, scratch)


def _image_sets(
    sources: Sequence[str], others: Sequence[str | None], search: Search, scratch: Scratch
) -> dict[str, ImageSet]:
    files = map_files(sources, list(filter(None, others)))
    image_sets = find_image_sets(files, search, scratch) if files else {}
    if not image_sets and not search.models:
        raise InputError(f"No maps in {', '.join(sources)}. They are read from {', '.join(SUFFIXES)} files.")
    return image_sets


def _new_files(
    sources: Sequence[str], expected: Expected, scratch: Scratch
) -> tuple[Pool, dict[str, str], dict[str, Any]]:
    oof = expected.oof
    found = _new_image_sets(sources, oof, scratch)
    image_sets = {name: found[name] for name in _wanted(found, expected, sources)}
    joined = JoinedMaps.of(image_sets, None, oof)
    classes = MaskClasses(tuple(map(int, oof.classes)), oof.ignore_label)
    return joined.pool(classes), _places(image_sets), {"sources": joined.described()}


def _stored(address: str, expected: Expected) -> Pool:
    pool, classes = stored_pool(address, "segmentation"), expected.oof.classes
    if len(pool.classes) != len(classes):
        raise InputError(f"{address} has {len(pool.classes)} classes, but the blend has {len(classes)}.")
    _wanted(pool.models, expected, [address])
    return replace(pool, classes=classes)


def _wanted(found: Collection[str], expected: Expected, sources: Sequence[str]) -> list[str]:
    if missing := [name for name in expected.required if name not in found]:
        raise InputError(
            f"The blend needs the maps of {', '.join(missing)}, but {', '.join(sources)} has none of that "
            "name. Name each model's file or folder as it was named out of fold."
        )
    everyone = all(name in found for name in expected.optional)
    return sorted([*expected.required, *(expected.optional if everyone else ())])


def _places(image_sets: Mapping[str, ImageSet]) -> dict[str, str]:
    return {name: image_set.where for name, image_set in image_sets.items()}


def _doubts(joined: JoinedMaps) -> list[str]:
    return [
        f"The channels of {name!r} do not sum to 1, so each pixel is divided by its sum. If its classes can "
        "overlap, blend each as a binary mask of its own."
        for name, maps in joined.models.items()
        if maps.scale == "unnormalised" and maps.images[0][0].values.dtype.kind == "f"
    ]


def _refuse_in_sample_folds(image_sets: Mapping[str, ImageSet], trusted: Collection[str]) -> None:
    """Repeated cross-validation also gives each image several maps: as many for each, from some folds."""
    for name, image_set in image_sets.items():
        folds = {entry.fold for entries in image_set.images for entry in entries}
        fewest, most = (of(map(len, image_set.images)) for of in (min, max))
        if most > 1 and not fewest == most < len(folds) and not is_trusted(name, trusted):
            raise in_sample_folds(image_set.where, name)


READER = MapReader()
