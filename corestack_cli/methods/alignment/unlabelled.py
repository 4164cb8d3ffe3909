"""Diagnosing new predictions without labels, against how the models agreed out of fold.

The models are synchronised with each other, which leaves one global choice. The class balance makes it,
or failing that the majority. A gauge is believed only if it restores the agreement that the model had out
of fold: shifted inputs lower agreement too, but no gauge brings that back.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from corestack_cli.core.arrays import Floats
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
from corestack_cli.methods.alignment.balance import (
    OofProfile,
    likeliest_by_balance,
    looks_mirrored,
    looks_permuted,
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


@dataclass(frozen=True)
class Unlabelled:
    predictions: Floats
    """`(K, n, C)`. A model with a file for each fold appears once for each."""
    scale: ColumnKind
    units: int
    """How many independent rows or images there are."""
    profiles: Sequence[OofProfile]
    pairs: Floats
    """`(K, K)` agreement out of fold."""
    oof_rows: int
    """How many rows that was measured on."""
    votes: Floats
    """`(K,)`. The files of one model share one vote."""
    repaired: Sequence[Gauge]
    """What each model needed out of fold, or on more rows than these. It is presumed until disproved."""


def diagnose_unlabelled(sample: Unlabelled, trusted: Sequence[int]) -> tuple[Diagnosis, Consensus]:
    """What is wrong with each model, and the pool with its faults mended."""
    check = _UnlabelledAlignmentCheck(sample, trusted)
    findings = []
    if len(sample.predictions[0]) >= limits.FEWEST_ROWS:
        check.synchronise()
        findings += [*check.orient(), *check.disagreements()]
    faults = list(check.faults())
    unchecked = [model for model in check.models if model not in check.checked]
    if presumed := tuple(fault.model for fault in faults if check.is_presumed(fault.model)):
        findings.append(Finding("as_oof", presumed))
    return Diagnosis(faults, findings, unchecked), check.consensus


class _UnlabelledAlignmentCheck:
    def __init__(self, sample: Unlabelled, trusted: Sequence[int]) -> None:
        self.sample = sample
        self.models = range(len(sample.predictions))
        self.identity = Gauge.identity(sample.predictions.shape[2])
        self.negation = Gauge.negation(sample.predictions.shape[2])
        self.spread_ratio = np.array(
            [spread(sample.predictions[m]) / (sample.profiles[m].spread or np.inf) for m in self.models]
        )
        """Each model's spread as a multiple of what it was out of fold."""
        self.varied = [model for model in self.models if self.spread_ratio[model] > 0]
        self.usual_spread_ratio = float(np.median(self.spread_ratio[self.varied])) if self.varied else 0.0
        self.to_check = [model for model in self.varied if model not in trusted]
        self.trusted = trusted
        self.consensus = Consensus(sample.predictions, sample.scale, sample.votes * (self.spread_ratio > 0))
        self.critical = critical_t(len(self.models))
        self.gauges = [self.identity for _ in self.models]
        self.checked: set[int] = set()
        self.starts = [self.identity if m in trusted else sample.repaired[m] for m in self.models]
        for model in self.models:
            self._adopt(model, self.starts[model])

    def synchronise(self) -> None:
        if not self.to_check:
            return
        if self.sample.scale in ("binary", "values"):
            self._synchronise_signs()
        for _ in range(limits.ROUNDS):
            before = list(self.gauges)
            agreement, expected = with_the_others(pairwise(self.consensus.compared)), self._expected()
            # The worst first, so that a faulty model is mended before it can outvote an honest one.
            for model in sorted(self.to_check, key=lambda m: agreement[m] - expected[m]):
                self._adopt(model, self._search(model, float(expected[model])))
            if self.gauges == before:
                break

    def orient(self) -> Iterator[Finding]:
        """Make the one choice that synchronising leaves open."""
        sample, voters = self.sample, sorted(self.checked | (set(self.varied) & set(self.trusted)))
        voters = voters or self.varied
        turns = {self.identity: 0.0}
        for model in voters:
            for start in {self.identity, self.starts[model]}:
                turn = self.gauges[model].inverse().then(start)
                turns[turn] = turns.get(turn, 0) + sample.votes[model] + len(voters) * (model in self.trusted)
        mended = [self.consensus.predictions[model] for model in voters]
        profiles = [sample.profiles[model] for model in voters]
        if len(turns) == 1:
            yield from self._check_balance(voters, mended, profiles)
            return
        by_majority = chosen = self._by_majority(turns, voters)
        if not set(voters) & set(self.trusted):
            chosen = likeliest_by_balance(list(turns), mended, profiles, sample.scale) or by_majority
        if chosen is None:
            yield Finding("undecided", tuple(voters), certain=True)
            return
        turned = self._turn(voters, chosen)
        if turned and chosen != by_majority:
            yield Finding("by_balance", turned)

    def disagreements(self) -> Iterator[Finding]:
        """Models that agree with nothing, though nothing else about their predictions has changed."""
        expected, found = self._expected(), {}
        for model in sorted(self.checked):
            if (others := self.consensus.without(model)) is not None:
                found[model] = Agreement.between(self.consensus.compared[model], others)
        least = expected - limits.EXPECTED_ERRORS / np.sqrt(self.sample.oof_rows)
        disagreeing = [m for m in found if _falls_short(found[m], least[m])]
        unrelated = [m for m in disagreeing if _is_unrelated(found[m])]
        contrary = [
            m
            for m in found
            if found[m].value < limits.OPPOSED_AGREEMENT_IF_NEW and found[m].t < -self.critical
        ]
        at_fault = self._unshifted(sorted({*unrelated, *contrary})) if unrelated or contrary else []
        for model, agreement in found.items():
            finding = Finding(
                "low_agreement", (model,), model in at_fault, None, agreement.value, float(expected[model])
            )
            if model in contrary or model in at_fault:
                yield replace(finding, doubt="contrary" if model in contrary else "shuffled")
            elif (
                model in disagreeing
                and agreement.value < limits.SOME_AGREEMENT_SHARE * expected[model]
                and self.spread_ratio[model] >= limits.LEAST_SPREAD_RATIO
            ):
                yield finding

    def faults(self) -> Iterator[Fault]:
        for model, gauge in enumerate(self.gauges):
            if not gauge.is_identity:
                others = None if gauge == self.starts[model] else self.consensus.without(model)
                yield Fault(model, None, gauge, unsure_classes(gauge, self.consensus.compared[model], others))

    def is_presumed(self, model: int) -> bool:
        """Whether the model has its out-of-fold repair without any untouched model to confirm it."""
        is_confirmed = model in self.checked and any(self.gauges[other].is_identity for other in self.checked)
        return self.gauges[model] == self.starts[model] and not is_confirmed

    def _expected(self) -> Floats:
        weights = self.consensus.weights
        scaled = with_the_others(self.sample.pairs * weights * weights[:, None])
        expected: Floats = scaled / np.where(weights > 0, weights, np.inf)
        return expected

    def _unshifted(self, disagreeing: Sequence[int]) -> list[int]:
        """Those of the models whose disagreement cannot be put down to a change in the inputs."""
        profiles, predictions = self.sample.profiles, self.consensus.predictions
        kept = [model for model in self.varied if profiles[model].fits(predictions[model])]
        if len(kept) == len(self.varied) and len(predictions[0]) >= limits.ROWS_TO_SEE_NO_SHIFT:
            return list(disagreeing)
        # Otherwise the rest must agree as they did, and the model's predictions have moved as theirs have.
        rest = [model for model in self.varied if model not in disagreeing]
        if len(rest) < 2:
            return []
        now = pairwise([self.consensus.compared[model] for model in rest])
        before = self.sample.pairs[np.ix_(rest, rest)]
        widening = float(np.median(self.spread_ratio[rest]))
        agree_less = now.sum() - now.trace() < limits.KEPT_AGREEMENT_SHARE * (before.sum() - before.trace())
        if agree_less or widening < limits.KEPT_SPREAD_RATIO:
            return []
        drift = np.mean([predictions[model].mean(axis=0) - profiles[model].mean for model in rest], axis=0)

        def moved(profile: OofProfile) -> OofProfile:
            return replace(profile, mean=profile.mean + drift, spread=profile.spread * widening)

        return [model for model in disagreeing if moved(profiles[model]).fits(predictions[model])]

    def _synchronise_signs(self) -> None:
        """A start for the search: a pair that used to agree and is now opposed is an edge with sign −1."""
        edges = pairwise(self.consensus.compared) * np.maximum(self.sample.pairs, 0)
        if edges.min() > -(limits.LEAST_EXPECTED**2) or len(self.sample.predictions[0]) < self.critical**2:
            return
        from corestack_cli.methods.gauge.sync import Edges, synchronise

        first, second = np.triu_indices(len(edges), 1)
        signs = synchronise(Edges(len(edges), first, second, edges[first, second])).signs
        self._turn([model for model in self.to_check if signs[model] < 0], self.negation)

    def _search(self, model: int, expected: float) -> Gauge:
        start, others, scale = self.starts[model], self.consensus.without(model), self.sample.scale
        if others is None or expected < limits.LEAST_EXPECTED:
            return start
        self.checked.add(model)
        given, cutoffs = self.sample.predictions[model], self._cutoffs(model, expected)
        started = self.consensus.compared[model]
        if self.gauges[model] != start:
            started = comparable(start.apply(given, scale), scale)
        if not start.is_identity:
            untouched = comparable(given, scale)
            gain = Agreement.between(untouched, others).terms - Agreement.between(started, others).terms
            if t_statistic(gain) > limits.UNDO_REPAIR_T:
                start, started = self.identity, untouched
        extra = best_gauge(started, others, scale, cutoffs)
        return start if extra is None else start.then(extra)

    def _cutoffs(self, model: int, expected: float) -> Cutoffs:
        typical = self.sample.profiles[model].fits(self.sample.predictions[model])
        gain = least_gain(self.sample.units) + (0 if typical else limits.SHIFTED_EXTRA_GAIN)
        if self.usual_spread_ratio < limits.NARROW_SPREAD_RATIO:
            gain = np.inf
        is_narrow = min(self.spread_ratio[model], self.usual_spread_ratio) < limits.NARROW_SPREAD_RATIO
        mended, kept = limits.MENDED_AGREEMENT_SHARE * expected, limits.KEPT_AGREEMENT_SHARE * expected
        # Negated logits of several classes narrow the probabilities by themselves.
        negated = np.inf if is_narrow and self.sample.scale != "classes" else mended
        return Cutoffs(self.critical, gain, negated, reordered=kept, plainly_reordered=mended)

    def _by_majority(self, turns: dict[Gauge, float], voters: Sequence[int]) -> Gauge | None:
        """The turn that gives the fewest models a new fault, then the one most like out of fold."""

        def support(turn: Gauge) -> tuple[float, int]:
            return round(turns[turn], 6), sum(self.gauges[m].then(turn) == self.starts[m] for m in voters)

        best, second = sorted(turns, key=support, reverse=True)[:2]
        return best if support(best) > support(second) else None

    def _check_balance(
        self, voters: list[int], mended: list[Floats], profiles: list[OofProfile]
    ) -> Iterator[Finding]:
        """The models agree with each other, but may all be wrong in the same way."""
        if not voters or set(voters) & set(self.trusted):
            return
        if self.sample.scale == "classes":
            if looks_permuted(mended, profiles):
                yield Finding("balance", tuple(voters))
            return
        mirrored = looks_mirrored(mended, profiles, self.sample.scale)
        if mirrored == "surely" and (turned := self._turn(voters, self.negation)):
            yield Finding("by_balance", turned)
        elif mirrored == "perhaps":
            yield Finding("balance", tuple(voters))

    def _turn(self, models: Sequence[int], turn: Gauge) -> tuple[int, ...]:
        """Apply `turn` to each. Gives those that then differ from their files."""
        for model in models:
            self._adopt(model, self.gauges[model].then(turn))
        return tuple(model for model in models if self.gauges[model] != self.identity)

    def _adopt(self, model: int, gauge: Gauge) -> None:
        if gauge != self.gauges[model]:
            self.gauges[model] = gauge
            self.consensus.replace(model, gauge.apply(self.sample.predictions[model], self.sample.scale))


def _falls_short(agreement: Agreement, expected: float) -> bool:
    is_in_doubt = agreement.ceiling < limits.NEAR_EXPECTED_SHARE * expected
    return is_in_doubt and expected >= limits.LEAST_EXPECTED_TO_DOUBT


def _is_unrelated(agreement: Agreement) -> bool:
    by_chance = np.clip(limits.UNRELATED_ERRORS * agreement.standard_error, *limits.UNRELATED_RANGE)
    return bool(abs(agreement.value) < by_chance)
