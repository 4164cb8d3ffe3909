"""The paper's evidence as tables."""

from collections.abc import Mapping

from corestack_cli.core.evidence import Bound, Conditioning, PaperEvidence, Penalty
from corestack_cli.core.report import Report
from corestack_cli.render.report.grids import Grid, bars
from corestack_cli.render.report.numbers import column, figure, percent


def tables(report: Report) -> list[Grid]:
    evidence = report.evidence
    if evidence is None:
        return []
    grids = [_penalty(evidence.penalty), _conditioning(evidence), _spreads(evidence), _learners(report)]
    if evidence.attention:
        grids.append(_attention(evidence.attention))
    if evidence.pac_bayes:
        grids.append(_bound(evidence.pac_bayes))
    return grids


def _penalty(penalty: Penalty) -> Grid:
    note = (
        "λ* comes from the spectrum. It barely shrinks when the degrees of freedom are near the model count."
    )
    if penalty.floored:
        note = "One side of the edge is empty, so λ* is the fixed floor and says nothing about this pool."
    rows = [
        ("λ*", figure(penalty.lambda_star)),
        ("cross-validated λ", figure(penalty.cross_validated_lambda)),
        ("Marchenko-Pastur edge", figure(penalty.edge)),
        ("degrees of freedom at λ*", figure(penalty.degrees_of_freedom)),
    ]
    return Grid("Ridge penalty", note, ["quantity", "value"], rows, "lr")


def _conditioning(evidence: PaperEvidence) -> Grid:
    def cells(of: Conditioning) -> list[str]:
        condition = "singular" if of.condition_number is None else f"{of.condition_number:,.0f}"
        spreads = list(of.share_spread.values())
        return [str(of.models), condition, percent(sum(spreads) / len(spreads)), percent(max(spreads))]

    names = ["models", "condition number", "mean spread of a share", "largest spread of a share"]
    rows = list(zip(names, cells(evidence.before_pruning), cells(evidence.after_pruning), strict=True))
    note = "Alike models make the correlation matrix ill-conditioned, and a stack's weights unsteady."
    return Grid("Conditioning", note, ["quantity", "before pruning", "after"], rows, "lrr")


def _spreads(evidence: PaperEvidence) -> Grid:
    before, after = evidence.before_pruning.share_spread, evidence.after_pruning.share_spread
    rows = [
        (name, percent(before[name]), percent(after[name]) if name in after else "dropped")
        for name in sorted(before, key=lambda name: (name not in after, -before[name]))
    ]
    note = "The standard deviation, across folds, of each model's share in a ridge stack."
    return Grid("Spread of the shares", note, ["model", "before pruning", "after"], rows, "lrr")


def _attention(attention: Mapping[str, float]) -> Grid:
    rows = [(name, percent(share)) for name, share in attention.items()]
    note = "How much of each aggregator the paper's gate lets through, on average. Untrained, it is half."
    lengths = {(row, 1): share for row, share in enumerate(attention.values())}
    return Grid("The gate's attention", note, ["aggregator", "attention"], rows, "lr", bars=lengths)


def _learners(report: Report) -> Grid:
    ranked = sorted(report.learners.items(), key=lambda named: -named[1].weight)
    known = column([learner.log_evidence for _, learner in ranked])
    rows = [(name, percent(of.weight), text) for (name, of), text in zip(ranked, known, strict=True)]
    weights = bars([learner.weight for _, learner in ranked], 1)
    note = "Each learner's weight in the blend, and its Laplace log evidence where it has one."
    return Grid("Learners", note, ["learner", "weight", "log evidence"], rows, "lrr", bars=weights)


def _bound(bound: Bound) -> Grid:
    finding = "It is vacuous: it promises nothing." if bound.vacuous else "It is not vacuous."
    rows = [(name.replace("_", " "), figure(value)) for name, value in bound.terms.items()]
    given = ", ".join(f"{name} = {value:,.4g}" for name, value in bound.inputs.items())
    note = f"A bound on the loss of the paper's ridge, clipped to at most 1. {finding} Here {given}."
    return Grid("PAC-Bayes bound", note, ["term", "value"], [*rows, ("bound", figure(bound.total))], "lr")
