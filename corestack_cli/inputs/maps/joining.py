"""Joining the models' maps and the masks into one pool."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from corestack_cli.core.arrays import Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.images import IMAGE_SIZES
from corestack_cli.core.manifest import OofSection
from corestack_cli.core.pool import Pool
from corestack_cli.inputs.maps.channels import Constraints, model_maps
from corestack_cli.inputs.maps.image_arrays import MapPredictions, ModelMaps
from corestack_cli.inputs.maps.image_sets import ImageSet, in_order
from corestack_cli.inputs.maps.mask_classes import MaskClasses, MaskLabels
from corestack_cli.inputs.maps.mask_codes import Mask, open_masks


@dataclass(frozen=True)
class JoinedMaps:
    models: Mapping[str, ModelMaps]
    masks: Sequence[Mask] | None
    ids: Sequence[str] | None
    joined_by_id: bool
    folds: Ints | None
    """As the folders of the maps name them."""

    @classmethod
    def of(
        cls, image_sets: Mapping[str, ImageSet], masks: ImageSet | None, oof: OofSection | None = None
    ) -> Self:
        """New maps are read as the `oof` section of the manifest says that the out-of-fold ones were."""
        leader = next(
            (image_set for image_set in image_sets.values() if image_set.ids is not None),
            next(iter(image_sets.values())),
        )
        truth, sizes, sized_by = None, None, ""
        if masks is not None:
            truth = open_masks(in_order(masks, leader, may_have_more=True))
            sizes, sized_by = [mask.array.size for mask in truth], masks.where
        models = {}
        for name, image_set in image_sets.items():
            constraints = Constraints(sizes, sized_by)
            if oof is not None:
                constraints = Constraints(sizes, sized_by, len(oof.classes), oof.sources[name])
            models[name] = model_maps(image_set.where, in_order(image_set, leader), constraints)
            if sizes is None:
                sizes, sized_by = [arrays[0].size for arrays in models[name].images], image_set.where
        _check_classes(models, image_sets)
        folds = [entries[0].fold for entries in leader.images]
        once = all(len(entries) == 1 for entries in leader.images)
        return cls(
            models,
            truth,
            ids=leader.ids if masks is None or leader.ids is not None else masks.ids,
            joined_by_id=all(
                image_set.ids is not None for image_set in (*image_sets.values(), masks or leader)
            ),
            folds=np.array(folds, np.int32) if once and None not in folds else None,
        )

    @property
    def first(self) -> ModelMaps:
        """All the models have its sizes and classes."""
        return next(iter(self.models.values()))

    def pool(self, classes: MaskClasses) -> Pool:
        sizes = np.array([arrays[0].size for arrays in self.first.images], np.int64)
        offsets = np.append(0, np.cumsum(sizes.prod(axis=1)))
        return Pool(
            task="segmentation",
            models=tuple(self.models),
            classes=tuple(map(str, classes.values)),
            n_rows=int(offsets[-1]),
            predictions=MapPredictions(list(self.models.values()), offsets, self.first.n_classes),
            labels=None if self.masks is None else MaskLabels(self.masks, offsets, classes),
            ids={} if self.ids is None else {"image": np.array(self.ids, object)},
            offsets=offsets,
            extras={IMAGE_SIZES: sizes},
        )

    def described(self) -> dict[str, dict[str, Any]]:
        """How each model's maps are read, for the manifest."""
        return {
            name: {"channels": maps.images[0][0].channels, "scale": maps.scale}
            | ({} if maps.full_scale == 1 else {"full_scale": maps.full_scale})
            for name, maps in self.models.items()
        }


def _check_classes(models: Mapping[str, ModelMaps], image_sets: Mapping[str, ImageSet]) -> None:
    ((usual, _),) = Counter(maps.n_classes for maps in models.values()).most_common(1)
    for name, maps in models.items():
        if maps.n_classes != usual:
            raise InputError(
                f"{image_sets[name].where} has {maps.n_classes} classes, and other models have {usual}. "
                "Every model needs a channel for each class, in the same order."
            )
