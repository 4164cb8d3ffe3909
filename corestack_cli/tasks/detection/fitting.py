"""S2 and S3 for detectors: choose the design, and fit it on all the images and without each fold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from corestack_cli.core.arrays import Bools, Floats
from corestack_cli.core.pool import Pool
from corestack_cli.core.records import pack
from corestack_cli.core.settings.ensemble import FitSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.detection.boxes import concatenate
from corestack_cli.methods.detection.cross_validation import IOUS
from corestack_cli.methods.detection.fusion import Design, Fusion
from corestack_cli.methods.learners.spectrum import spectrum_of
from corestack_cli.storage.blocks import map_ordered
from corestack_cli.tasks.detection.image_sample import BYTES_A_BOX, ImageSample, draw
from corestack_cli.tasks.detection.pruning import cluster_rows, validator_of
from corestack_cli.tasks.detection.state import BoxFits, BoxFitted, HeldOut
from corestack_cli.tasks.task import Outcome

_SPECTRUM_ROWS = 2**17


def fit(
    pool: Pool, retained: Sequence[str], settings: FitSettings, runtime: Runtime, pruned: bytes
) -> Outcome:
    recipe, metric, seed = str(settings.recipe), str(settings.metric), settings.seed or 0
    drawn = draw(pool, pool.indices_of(retained), metric, seed, runtime)
    baselines = drawn.baselines(retained)
    order = tuple(np.argsort([-score for score in baselines["scores"].values()], kind="stable").tolist())
    validator = validator_of(drawn, runtime)
    designs = [Design(order, iou) for iou in (IOUS if len(order) > 1 else IOUS[:1])]
    fitter = _Fitter(drawn, recipe, runtime)
    fits, held_out = fitter.cross_fit(max(designs, key=lambda design: validator.estimate(design).value))
    if recipe == "auto" and not fitter.beats_best_detector(held_out, order[0]):
        fits, held_out = fitter.untouched(order[0])

    design = fits.final.design
    spectrum = spectrum_of(cluster_rows(validator, order, seed, _SPECTRUM_ROWS))
    summary = {
        **spectrum.summary,
        "folds": len(fits.by_fold),
        "iou_threshold": design.iou,
        **({"untouched": retained[order[0]]} if design.untouched else {}),
        "learners": {
            name: {
                "score": drawn.score(replace(held_out.boxes, scores=held_out.scores[name])),
                "log_evidence": evidence,
            }
            for name, evidence in fits.final.evidence.items()
        },
        **baselines,
    }
    shares = dict(zip(retained, _shares(fits.final, drawn).tolist(), strict=True))
    state = BoxFitted(fits, held_out, drawn.sample.truth, metric, pool.time_ordered, shares)
    return Outcome(summary, pack(state))


@dataclass(frozen=True)
class _Fitter:
    drawn: ImageSample
    recipe: str
    runtime: Runtime

    def cross_fit(self, design: Design) -> tuple[BoxFits, HeldOut]:
        splits, detections = self.drawn.splits, self.drawn.sample.detections
        everything = np.ones(len(splits.folds), bool)
        *by_fold, (final, _) = map_ordered(
            partial(self._fit, design),
            [*splits, (everything, ~everything)],
            replace(self.runtime, scheduler=None),
            "Fitting the fusion",
            job_bytes=(8 * BYTES_A_BOX + 80 * len(detections)) * self.drawn.n_boxes // 2,
            held_bytes=4 * BYTES_A_BOX * self.drawn.n_boxes,
        )
        parts = [part for _, part in by_fold]
        # A fold with nothing to fit on has no learners, and gives the mean.
        scores = {
            name: np.concatenate([part.scores.get(name, part.boxes.scores) for part in parts])
            for name in final.evidence
        }
        held_out = HeldOut(concatenate([part.boxes for part in parts]), scores)
        return BoxFits(final, tuple(fusion for fusion, _ in by_fold), splits.folds), held_out

    def untouched(self, detector: int) -> tuple[BoxFits, HeldOut]:
        """No annotation can change its ranking, so one fit serves every fold. Several would blur it."""
        folds = self.drawn.splits.folds
        everything = np.ones(len(folds), bool)
        fusion, held_out = self._fit(Design((detector,), IOUS[0], untouched=True), (everything, everything))
        return BoxFits(fusion, (fusion,) * (int(folds.max()) + 1), folds), held_out

    def beats_best_detector(self, held_out: HeldOut, best: int) -> bool:
        sample, estimate = self.drawn.sample, self.drawn.splits.estimate
        alone = estimate(sample.detections[best], sample)
        fused = (
            estimate(replace(held_out.boxes, scores=scores), sample) for scores in held_out.scores.values()
        )
        return any(learner.clearly_beats(alone) for learner in fused)

    def _fit(self, design: Design, images: tuple[Bools, Bools]) -> tuple[Fusion, HeldOut]:
        (training, own), sample, splits = images, self.drawn.sample, self.drawn.splits
        fusion = Fusion.fit(sample.within(training), design, self.recipe, splits.groups, splits.seed)
        clusters = fusion.clusters(sample.within(own).detections)
        return fusion, HeldOut(clusters.boxes, fusion.scores(clusters, fusion.evidence))


def _shares(fusion: Fusion, drawn: ImageSample) -> Floats:
    """Each detector's part in placing the fused boxes, with the surer boxes counting for more."""
    clusters = fusion.clusters(drawn.sample.detections)
    parts = clusters.by_detector(clusters.pulls) @ clusters.boxes.scores + 1e-12
    shares = np.zeros(len(drawn.sample.detections))
    shares[list(fusion.design.detectors)] = parts / parts.sum()
    return shares
