"""S4 for detectors: weight the learners, for new images and once more without each fold."""

import numpy as np

from corestack_cli.core.arrays import Bools
from corestack_cli.core.records import pack, unpack
from corestack_cli.core.settings.ensemble import BlendSettings
from corestack_cli.core.targets import Target
from corestack_cli.methods.blending.mixing import mix_learners
from corestack_cli.methods.detection.boxes import concatenate
from corestack_cli.methods.detection.fusion import MISS_OR_HIT, Fusion, hits_and_misses, mixed
from corestack_cli.methods.detection.matching import match
from corestack_cli.methods.detection.precision import PrecisionCurves
from corestack_cli.methods.folds import training_mask
from corestack_cli.methods.forward.equation import PLAIN_MEAN, Mix
from corestack_cli.methods.numerics.probabilities import two_columns
from corestack_cli.methods.table import Sample, Table
from corestack_cli.tasks.detection.state import BoxBlended, BoxFitted
from corestack_cli.tasks.task import Outcome


def blend(state: bytes, target: Target, settings: BlendSettings) -> Outcome:
    fitted = unpack(state, BoxFitted)
    fits, boxes, scores = fitted.fits, fitted.held_out.boxes, fitted.held_out.scores
    folds, matches = fits.folds[boxes.images], match(boxes, fitted.truth, fitted.metric)
    rows, labels, weights = hits_and_misses(matches.targets, matches.weights)
    table = Table(two_columns(boxes.scores[None, rows]), MISS_OR_HIT)
    sample = Sample(table, labels, weights, boxes.images[rows])
    held_out = two_columns(np.stack(list(scores.values()))[:, rows])

    def mix(fusion: Fusion, clusters: Bools) -> Mix:
        if fusion.evidence.keys() != scores.keys():
            return PLAIN_MEAN
        if len(scores) == 1 or not (own := clusters[rows]).any():
            return Mix(dict.fromkeys(scores, 1 / len(scores)), 0.0)
        method = settings.method or "stacking"
        return mix_learners(
            method, fusion.evidence, held_out[:, own], sample.take(own), "log_loss", settings.seed or 0
        )

    final = mix(fits.final, np.ones(len(boxes), bool))
    by_fold = tuple(
        mix(fusion, training_mask(folds, fold, fitted.time_ordered))
        for fold, fusion in enumerate(fits.by_fold)
    )
    blended = []
    for fold, rule in enumerate(by_fold):
        own = folds == fold
        blended.append(mixed(boxes.take(own), {name: values[own] for name, values in scores.items()}, rule))
    summary = {
        "weights": final.weights,
        "mean_share": final.mean_share,
        "shares": fitted.shares,
        "score": PrecisionCurves.of(concatenate(blended), fitted.truth).score(fitted.metric),
    }
    return Outcome(summary, pack(BoxBlended(fits, final, by_fold)))
