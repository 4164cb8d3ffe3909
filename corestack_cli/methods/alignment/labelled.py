"""Diagnosing out-of-fold predictions, where the labels say which way is up.

Each model is first held against the labels alone, which no majority of faulty models can affect. The models
that then predict the labels form a consensus, which is far less noisy and finds the finer faults.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core.arrays import Floats, Ints
from corestack_cli.methods.alignment import limits
from corestack_cli.methods.alignment.agreement import (
    Agreement,
    comparable,
    critical_t,
    pairwise,
    spread,
    t_statistic,
    with_the_others,
)
from corestack_cli.methods.alignment.consensus import (
    Consensus,
    Cutoffs,
    Diagnosis,
    Fault,
    Finding,
    best_gauge,
    unsure_classes,
)
from corestack_cli.methods.alignment.gauges import ColumnKind, Gauge
from corestack_cli.methods.alignment.orders import least_gain
from corestack_cli.methods.numerics.probabilities import are_hard

Folds = dict[int, Ints]
"""The rows of each fold that has enough of them."""
Gauges = dict[int | None, Gauge]
"""By fold. `None` serves the folds that have no entry."""


@dataclass(frozen=True)
class Labelled:
    predictions: Floats
    """`(K, n, C)`."""
    truth: Floats
    """`(n, C)` the labels, laid out as a perfect model would predict them."""
    scale: ColumnKind
    folds: Sequence[Folds]
    """For each model."""
    units: int
    """How many independent rows, groups or images there are."""
    dependent: bool
    """Whether rows come in groups or in time, so that chance correlations with the labels run larger."""
    known: Mapping[int, Gauge]
    """The gauges already found on more rows than these."""


def diagnose_labelled(sample: Labelled, trusted: Sequence[int]) -> tuple[Diagnosis, Consensus]:
    """What is wrong with each model, and the pool with its faults mended."""
    check = _LabelledAlignmentCheck(sample, trusted)
    check.align()
    flat = [model for model in range(len(sample.predictions)) if model not in check.varied]
    return Diagnosis(list(check.faults()), list(check.findings()), flat), check.consensus


class _LabelledAlignmentCheck:
    def __init__(self, sample: Labelled, trusted: Sequence[int]) -> None:
        self.sample = sample
        self.truth = comparable(sample.truth, sample.scale)
        self.consensus = Consensus(sample.predictions, sample.scale, np.zeros(len(sample.predictions)))
        self.given = list(self.consensus.compared)
        self.truth_spread = spread(sample.truth)
        self.spreads = [spread(model) for model in sample.predictions]
        self.varied = [model for model in range(len(self.given)) if not self._is_flat(model)]
        self.to_check = [model for model in self.varied if model not in trusted]
        self.critical = critical_t(sum(1 + len(folds) for folds in sample.folds))
        self.least_gain = least_gain(sample.units)
        self.gauges: dict[int, Gauges] = {}
        self.skills: dict[int, Agreement] = {}

    def align(self) -> None:
        by_labels = self._label_cutoffs()
        for model in self.to_check:
            self._adopt(model, self._search(model, self.truth, by_labels))
        for model in self.varied:
            self._weigh_by_skill(model)
        for _ in range(limits.ROUNDS):
            before = dict(self.gauges)
            cutoffs = self._consensus_cutoffs()
            for model in self.to_check:
                if (reference := self._reference(model)) is not self.truth:
                    self._adopt(model, self._search(model, reference, cutoffs))
            if self.gauges == before:
                break

    def faults(self) -> Iterator[Fault]:
        for model, gauges in sorted(self.gauges.items()):
            compared, reference = self.consensus.compared[model], self._reference(model)
            for fold, gauge in gauges.items():
                rows = slice(None) if fold is None else self.sample.folds[model][fold]
                yield Fault(model, fold, gauge, unsure_classes(gauge, compared[rows], reference[rows]))

    def findings(self) -> Iterator[Finding]:
        skilled = np.flatnonzero(self.consensus.weights).tolist()
        if not skilled:
            yield from self._when_none_is_skilled()
            return
        whole, by_fold = {}, {}
        for model in self.varied:
            compared, reference = self.consensus.compared[model], self._reference(model)
            whole[model] = Agreement.between(compared, reference)
            by_fold[model] = {
                fold: Agreement.between(compared[rows], reference[rows])
                for fold, rows in self.sample.folds[model].items()
            }
        usual = float(np.median([whole[model].value for model in skilled]))
        usual_spread = float(np.median([self.spreads[model] for model in skilled]))
        usual_by_fold = {
            fold: float(np.median([by_fold[peer][fold].value for peer in skilled if fold in by_fold[peer]]))
            for fold in {fold for peer in skilled for fold in by_fold[peer]}
        }
        for model in self.to_check:
            finding = self._judge_model(model, whole[model], usual, self.spreads[model] / usual_spread)
            is_certain = finding is not None and finding.certain
            if not is_certain and (of_folds := self._judge_folds(model, by_fold[model], usual_by_fold)):
                yield from of_folds
            elif finding:
                yield finding

    def _is_flat(self, model: int) -> bool:
        """Constant, or as good as: a training mean moves against the labels that it leaves out."""
        values, truth = self.sample.predictions[model], self.sample.truth
        noise = self.truth_spread / len(truth) ** 0.5
        if self.spreads[model] >= limits.FLAT_SPREAD_ERRORS * noise:
            return False
        offset = np.linalg.norm(values.mean(axis=0) - truth.mean(axis=0))
        return bool(self.spreads[model] == 0 or offset < limits.FLAT_OFFSET_ERRORS * noise)

    def _label_cutoffs(self) -> Cutoffs:
        floor = limits.LABEL_AGREEMENT_IF_DEPENDENT if self.sample.dependent else limits.LABEL_AGREEMENT
        if self.sample.scale == "binary":
            # Untied ranks correlate with a rare label at most this much.
            floor *= 6**0.5 / 2 * self.truth_spread
        return Cutoffs(
            limits.CROSS_VALIDATION_INFLATION * self.critical, self.least_gain, floor, floor, floor
        )

    def _consensus_cutoffs(self) -> Cutoffs:
        skills = [skill.value for model, skill in self.skills.items() if self.consensus.weights[model]]
        if self.sample.dependent or not skills:
            floor = limits.CONSENSUS_AGREEMENT_IF_DEPENDENT
        else:
            asked = limits.CONSENSUS_SKILL_SHARE * float(np.median(skills))
            floor = min(max(asked, limits.LEAST_CONSENSUS_AGREEMENT), limits.LABEL_AGREEMENT)
        return Cutoffs(self.critical, self.least_gain, floor, floor, floor)

    def _reference(self, model: int) -> Floats:
        others = self.consensus.without(model)
        if others is None:
            return self.truth
        return (limits.PEERS_WEIGHT * others + self.truth) / (limits.PEERS_WEIGHT + 1)

    def _weigh_by_skill(self, model: int) -> None:
        """Only a model that predicts the labels counts in the consensus."""
        self.skills[model] = Agreement.between(self.consensus.compared[model], self.truth)
        self.consensus.weigh(model, float(self.skills[model].t >= min(self.critical, limits.PEER_T)))

    def _search(self, model: int, reference: Floats, cutoffs: Cutoffs) -> Gauges:
        """The gauge of the whole model, and of each fold that departs from it."""
        scale, folds, compared = self.sample.scale, self.sample.folds[model], self.given[model]
        if self.consensus.weights[model]:
            cutoffs = replace(cutoffs, t=min(cutoffs.t, limits.PEER_MEND_T))
        whole = self.sample.known.get(model) or self._gauge(compared, reference, self.truth, cutoffs)
        if whole is not None:
            compared = comparable(whole.apply(self.sample.predictions[model], scale), scale)
        gauges: Gauges = {} if whole is None else {None: whole}
        if not folds:
            return gauges
        usual = float(
            np.median([abs(Agreement.between(compared[r], reference[r]).value) for r in folds.values()])
        )
        cutoffs = replace(cutoffs, negated=max(cutoffs.negated, limits.FLIPPED_FOLD_SHARE * usual))
        if usual >= limits.GOOD_AGREEMENT:
            cutoffs = replace(cutoffs, t=min(cutoffs.t, limits.GOOD_MEND_T))
        for fold, rows in folds.items():
            if gauge := self._gauge(compared[rows], reference[rows], self.truth[rows], cutoffs):
                gauges[fold] = gauge if whole is None else whole.then(gauge)
        return gauges

    def _gauge(self, compared: Floats, reference: Floats, truth: Floats, cutoffs: Cutoffs) -> Gauge | None:
        """The best gauge, unless the labels speak against it."""
        gauge = best_gauge(compared, reference, self.sample.scale, cutoffs)
        if gauge is None:
            return None
        mended = -compared if compared.shape[1] == 1 else gauge.apply(compared, self.sample.scale)
        gain = Agreement.between(mended, truth).terms - Agreement.between(compared, truth).terms
        return gauge if t_statistic(gain) > limits.LABEL_VETO_T else None

    def _adopt(self, model: int, gauges: Gauges) -> None:
        if not gauges or gauges == self.gauges.get(model):
            return
        given, truth, scale = self.sample.predictions[model], self.sample.truth, self.sample.scale
        mended = np.array(gauges[None].apply(given, scale) if None in gauges else given)
        for fold, rows in self.sample.folds[model].items():
            if fold in gauges:
                mended[rows] = gauges[fold].apply(given[rows], scale)
        # Values that fall as the labels rise, but lie nearer to them than their negation, are just bad.
        if scale == "values" and np.abs(mended - truth).mean() > np.abs(given - truth).mean():
            return
        self.gauges[model] = gauges
        self.consensus.replace(model, mended)
        self._weigh_by_skill(model)

    def _judge_model(
        self, model: int, agreement: Agreement, usual: float, spread_ratio: float
    ) -> Finding | None:
        """A weak model has little spread. One with its peers' spread that knows nothing has been shuffled."""
        finding = Finding("shuffled", (model,), agreement=agreement.value, expected=usual)
        if agreement.value < limits.OPPOSED_AGREEMENT and agreement.t < -self.critical:
            return replace(finding, doubt="contrary")
        if (
            spread_ratio < limits.WEAK_SPREAD_RATIO
            or agreement.value > min(limits.SOME_AGREEMENT, limits.SOME_AGREEMENT_SHARE * usual)
            or agreement.ceiling > limits.NEAR_EXPECTED_SHARE * usual
        ):
            return None
        is_weak_pool = usual < limits.WORKING_AGREEMENT
        if not agreement.is_chance:
            return None if is_weak_pool else replace(finding, doubt="low_agreement")
        is_hard = are_hard(self.sample.predictions[model])
        most = limits.SHUFFLED_HARD_AGREEMENT if is_hard else limits.WORKING_AGREEMENT
        limit = min(limits.SHUFFLED_SHARE * usual, most)
        if usual < limits.WEAK_POOL_AGREEMENT or (
            is_weak_pool and spread_ratio > limits.OVERFITTED_SPREAD_RATIO
        ):
            limit = 0
        elif np.count_nonzero(self.consensus.weights) > 1:
            limit = min(limit, limits.SHUFFLED_PAIR_SHARE * usual**2)
        enough_rows = len(self.truth) >= limits.ROWS_TO_CALL_SHUFFLED
        return replace(finding, certain=enough_rows and agreement.ceiling < limit)

    def _judge_folds(self, model: int, folds: dict[int, Agreement], peers: dict[int, float]) -> list[Finding]:
        findings = []
        values = self.consensus.predictions[model]
        for fold, agreement in folds.items():
            rows = self.sample.folds[model][fold]
            if (
                len(folds) < 2
                or len(rows) < limits.ROWS_TO_CALL_SHUFFLED
                or agreement.value > limits.SOUND_FOLD_AGREEMENT
            ):
                continue
            elsewhere = float(np.median([other.value for key, other in folds.items() if key != fold]))
            expected = min(elsewhere, peers.get(fold, 0))
            unrelated = abs(agreement.value) < limits.CHANCE_T * agreement.standard_error
            is_as_wide = spread(values[rows]) >= limits.FOLD_SPREAD_SHARE * spread(values)
            falls_short = agreement.ceiling < limits.SHUFFLED_FOLD_SHARE * expected
            if unrelated and is_as_wide and falls_short and expected >= limits.SOUND_FOLD_AGREEMENT:
                findings.append(Finding("shuffled", (model,), True, fold, agreement.value, elsewhere))
        return findings

    def _are_soft(self, models: Sequence[int]) -> bool:
        """Whether their spread claims skill. That of hard labels, or of noisy values, does not."""
        return self.sample.scale != "values" and not any(are_hard(self.sample.predictions[m]) for m in models)

    def _when_none_is_skilled(self) -> Iterator[Finding]:
        """Near chance is no fault, unless the models are too sure of themselves for that to be true."""
        to_check, sample = self.to_check, self.sample
        # Rows of the commonest class alone can show no skill.
        informative_share = 1 if sample.scale == "values" else min(2 * self.truth_spread**2, 1)
        if not to_check or informative_share * len(self.truth) < limits.ROWS_TO_DOUBT_LABELS:
            return
        models = [self.consensus.predictions[model] for model in to_check]
        skill = Agreement.between(sum(models[1:], models[0]), sample.truth)
        # A calibrated model correlates with the labels by this ratio, and an overfitted one by less.
        claimed = min(float(np.median([self.spreads[model] for model in to_check])) / self.truth_spread, 1)
        compared = [self.consensus.compared[model] for model in to_check]
        shared = (
            float(np.median(with_the_others(pairwise(compared))))
            if len(to_check) > 1
            else limits.WORKING_AGREEMENT
        )
        is_too_sure = skill.ceiling < claimed * shared or (
            claimed >= limits.CONFIDENT_SPREAD_SHARE and self._are_soft(to_check)
        )
        falls_short = skill.ceiling < limits.CLAIMED_SKILL_SHARE * claimed * shared
        is_unrelated = (skill.t < limits.CHANCE_T and is_too_sure) or falls_short
        certain = is_unrelated and to_check == self.varied
        if certain or max(self.skills[model].ceiling for model in to_check) < limits.WORKING_AGREEMENT:
            yield Finding("chance", tuple(to_check), certain)
