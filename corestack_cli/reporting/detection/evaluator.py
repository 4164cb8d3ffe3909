"""Scoring fused boxes beside the best detector, non-maximum suppression and weighted boxes fusion."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.core.feedback import log
from corestack_cli.core.pool import Block, Pool
from corestack_cli.core.report import BEST_SINGLE, BLEND, MEAN, FurtherTable, Measure, Worth
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.methods.assessment.bootstrap import Statistic
from corestack_cli.methods.detection import slots
from corestack_cli.methods.detection.baselines import suppress, weighted_and_plain_fusion
from corestack_cli.methods.detection.boxes import Boxes, GroundTruth, concatenate
from corestack_cli.methods.detection.matching import AP_METRICS
from corestack_cli.methods.detection.precision import PrecisionCurves, mean_precision
from corestack_cli.reporting.detection.coco_eval import evaluate, why_not_evaluate
from corestack_cli.reporting.evaluator import Baseline, BaselineData, BlendPart, EvaluationSet, Scores
from corestack_cli.storage.blocks import map_ordered, map_pool
from corestack_cli.tasks.detection.image_sample import BYTES_A_BOX, annotations_of, joined, read_boxes
from corestack_cli.writers.writer import Predicted

WBF, NMS = "wbf", "nms"
_RESAMPLES = 500
_FEWEST_RESAMPLES = 200
_MANY_BOXES = 50_000


@dataclass(frozen=True)
class _Scored:
    """One method's boxes, matched once for all metrics and comparisons."""

    curves: PrecisionCurves
    by_class: Floats
    """`(10, classes)`."""
    unit_of_image: Ints
    _draws: dict[bytes, dict[str, Floats]] = field(default_factory=dict)

    @classmethod
    def of(
        cls, boxes: Boxes, truth: GroundTruth, evaluation: EvaluationSet, *, by_library: bool
    ) -> "_Scored":
        curves = PrecisionCurves.of(boxes, truth)
        by_class = evaluate(boxes, truth) if by_library else curves.by_class()
        return cls(curves, by_class, evaluation.units.of_item)

    def statistic(self, metric: str) -> Statistic:
        resamples = _RESAMPLES if len(self.curves) <= _MANY_BOXES else _FEWEST_RESAMPLES
        return Statistic(mean_precision(self.by_class, metric), partial(self._resample, metric), resamples)

    def _resample(self, metric: str, counts: Floats) -> Floats:
        if (key := counts.tobytes()) not in self._draws:
            tables = [self.curves.by_class(row[self.unit_of_image]) for row in counts]
            self._draws[key] = {
                name: np.array([mean_precision(t, name) for t in tables]) for name in AP_METRICS
            }
        return self._draws[key][metric]


@dataclass(frozen=True)
class BoxBaselines:
    """None of the baselines is fitted, so they need no folds."""

    data: BaselineData

    @cached_property
    def singles(self) -> Mapping[str, float]:
        data = self.data
        if data.singles is not None:
            return data.singles
        images = data.pool.counted
        truth = annotations_of(data.pool).within(images)
        return {
            name: PrecisionCurves.of(read_boxes(data.pool, [index], images, data.runtime)[0], truth).score(
                data.metric
            )
            for index, name in enumerate(data.pool.models)
        }

    @property
    def by_key(self) -> Mapping[str, Baseline]:
        everyone = self.data.pool.models
        return {
            BEST_SINGLE: Baseline("best single model", (max(everyone, key=self.singles.__getitem__),)),
            WBF: Baseline("weighted boxes fusion", everyone),
            NMS: Baseline("non-maximum suppression", everyone),
            MEAN: Baseline("plain mean of boxes", everyone),
        }

    def score(self, evaluation: EvaluationSet) -> Scores:
        pool, runtime, images = evaluation.pool, self.data.runtime, evaluation.pool.counted
        truth = annotations_of(pool).within(images)
        detections = read_boxes(pool, pool.indices_of(self.data.pool.models), images, runtime)
        weighted, plain = weighted_and_plain_fusion(detections)
        methods = {
            BLEND: _blended(evaluation, runtime),
            BEST_SINGLE: detections[self.data.pool.models.index(self.by_key[BEST_SINGLE].models[0])],
            WBF: weighted,
            NMS: suppress(detections),
            MEAN: plain,
        }
        most_boxes = max(map(len, methods.values()))
        if obstacle := why_not_evaluate(most_boxes):
            log.info(_evaluator_note(obstacle))
        results = map_ordered(
            partial(_Scored.of, truth=truth, evaluation=evaluation, by_library=obstacle is None),
            list(methods.values()),
            replace(runtime, scheduler=None),
            "Scoring the boxes",
            job_bytes=6 * BYTES_A_BOX * most_boxes,
        )
        scored = dict(zip(methods, results, strict=True))
        statistics = {
            key: {metric: one.statistic(metric) for metric in AP_METRICS} for key, one in scored.items()
        }
        return Scores(statistics, tables={"classes": self._by_class(scored, truth, evaluation, obstacle)})

    def score_singles(self, evaluation: EvaluationSet, models: Sequence[str]) -> list[Statistic]:
        alone = (replace(evaluation, blend=(BlendPart((name,), _untouched),)) for name in models)
        return [EVALUATOR.score_blend(each, self.data.metric, self.data.runtime) for each in alone]

    def uncertainty(self, evaluation: EvaluationSet) -> Mapping[str, Floats]:
        return {}

    def worth(self, score: float) -> Mapping[str, Worth]:
        return {}

    def evidence(self) -> None:
        """The paper's diagnostics describe rows that stay as models go, which clusters do not."""

    def ablation(self) -> None:
        """As `evidence`."""

    def _by_class(
        self,
        scored: Mapping[str, _Scored],
        truth: GroundTruth,
        evaluation: EvaluationSet,
        obstacle: str | None,
    ) -> FurtherTable:
        classes, counts = np.unique(truth.objects.classes, return_counts=True)
        ids, names = (
            evaluation.pool.extras[key][classes].tolist()
            for key in (slots.CATEGORY_IDS, slots.CATEGORY_NAMES)
        )
        shown = {BLEND: "blend"} | {key: self.by_key[key].label for key in (BEST_SINGLE, WBF)}
        rows: dict[str, dict[str, float | int | None]] = {
            ids[column]: {"objects": int(counts[column])}
            | {key: float(scored[key].by_class[:, column].mean()) for key in shown}
            for column in np.argsort(-counts, kind="stable")
        }
        note = "AP@[0.5:0.95] of each category that has objects, the most common first. "
        note += _evaluator_note(obstacle)
        labels = dict(zip(ids, names, strict=True))
        return FurtherTable("AP by category", note, "category", {"objects": "objects"} | shown, rows, labels)


class BoxEvaluator:
    item_name = "images"
    error_metric = "ap"

    def measure(self, metric: str) -> Measure:
        return Measure(metric.upper(), higher_is_better=True)

    def measured(self, n_classes: int, metric: str) -> list[str]:
        return list(AP_METRICS)

    def fit_baselines(self, data: BaselineData) -> BoxBaselines:
        return BoxBaselines(data)

    def image_digests(self, pool: Pool) -> Floats:
        objects = annotations_of(pool).objects
        totals = np.bincount(objects.images, objects.corners.mean(axis=1), pool.n_items)
        return np.asarray(totals / np.maximum(np.bincount(objects.images, minlength=pool.n_items), 1))

    def score_blend(self, evaluation: EvaluationSet, metric: str, runtime: Runtime) -> Statistic:
        truth = annotations_of(evaluation.pool).within(evaluation.pool.counted)
        return _Scored.of(_blended(evaluation, runtime), truth, evaluation, by_library=False).statistic(
            metric
        )


def _untouched(block: Block) -> Predicted:
    return Predicted(slots.as_table(slots.detections_in(block)[0]))


def _evaluator_note(obstacle: str | None) -> str:
    if obstacle is None:
        return "AP is measured by faster-coco-eval."
    return f"AP is measured by corestack's own evaluator, to COCO's rules, because {obstacle}."


def _blended(evaluation: EvaluationSet, runtime: Runtime) -> Boxes:
    pool = evaluation.pool
    parts: list[Boxes] = []
    for part in evaluation.blend:
        wanted = pool.counted & (True if part.fold is None else evaluation.folds == part.fold)
        blocks = map_pool(
            partial(_fused, part),
            pool,
            runtime,
            "Fusing the boxes",
            models=pool.indices_of(part.models),
            per_item={"wanted": wanted} | ({} if evaluation.folds is None else {"folds": evaluation.folds}),
            spans=slots.image_spans(pool),
            work=12.0,
        )
        parts += joined(blocks)
    return concatenate(parts)


def _fused(part: BlendPart, block: Block) -> Sequence[Boxes]:
    """The images that are not wanted lose their boxes first."""
    emptied = replace(block, predictions=block.predictions * block.per_item["wanted"][:, None])
    return [slots.from_table(part.predict(emptied).values)]


EVALUATOR = BoxEvaluator()
