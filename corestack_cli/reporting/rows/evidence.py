"""The paper's evidence, measured on the drawn rows."""

from collections.abc import Sequence

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.evidence import Bound, Conditioning, PaperEvidence, Penalty, SimilarityMatrices
from corestack_cli.methods.assessment.baselines import ridge
from corestack_cli.methods.assessment.pac_bayes import PacBayes, pac_bayes_bound
from corestack_cli.methods.forward.paper import PaperBasis
from corestack_cli.methods.learners.paper.basis import fit_basis, scaled_targets
from corestack_cli.methods.learners.spectrum import spectrum_of
from corestack_cli.methods.numerics.least_squares import NormalEquations, cross_validated_penalty
from corestack_cli.methods.numerics.moments import cosines
from corestack_cli.methods.pruning.cka import cka_matrix
from corestack_cli.methods.sampling import pick_rows
from corestack_cli.methods.table import Sample
from corestack_cli.reporting.evaluator import BaselineData

_MOST_COMPARED = 300
_CKA_ROWS = 1024
_MOST_GATED_CELLS = 2**16
_MOST_GATED_VALUES = 2**21
_SINGULAR = 1e-12


def gather_evidence(
    data: BaselineData,
    sample: Sample,
    whole: Floats,
    equations: Sequence[NormalEquations | None],
    ranking: Sequence[int],
) -> PaperEvidence:
    """`whole` is `(K, n, C)` rows with every class, and `ranking` the models from best to worst."""
    names, retained = data.pool.models, data.pool.indices_of(data.retained)
    *by_fold, everything = (part for part in equations if part is not None)
    pearson = cosines(everything.gram)
    compared = [*retained, *(model for model in ranking if model not in retained)]
    compared = compared[: max(_MOST_COMPARED, len(retained))]
    rows = np.random.default_rng(data.seed).permutation(whole.shape[1])[:_CKA_ROWS]
    cka = cka_matrix(whole[np.ix_(np.array(compared), rows)], "block", data.seed)
    kept = len(retained)

    spectrum = spectrum_of(whole[retained])
    gated = _for_the_gate(sample, retained, data.seed)
    basis = fit_basis(gated, data.seed)
    bound = pac_bayes_bound(gated, cka[:kept, :kept], cka[kept:, :kept].max(axis=1).tolist(), data.seed)
    order = _alike_together(cka[:_MOST_COMPARED, :_MOST_COMPARED])
    shown = [compared[index] for index in order]
    return PaperEvidence(
        similarity=SimilarityMatrices(
            [names[model] for model in shown],
            cka[np.ix_(order, order)].round(4).tolist(),
            pearson[np.ix_(shown, shown)].round(4).tolist(),
        ),
        before_pruning=_conditioning(names, range(len(names)), pearson, by_fold),
        after_pruning=_conditioning(names, retained, pearson, by_fold),
        penalty=Penalty(
            spectrum.eigenvalues.tolist(),
            spectrum.edge,
            spectrum.lambda_star,
            spectrum.floored,
            spectrum.degrees_of_freedom,
            _cross_validated_lambda(basis, gated, data.seed),
        ),
        attention=basis.mean_attention,
        pac_bayes=_bound(bound) if bound else None,
    )


def condition_number(correlation: Floats) -> float | None:
    """`None` when the matrix is singular."""
    smallest, *_, largest = np.linalg.eigvalsh(correlation).repeat(2)
    return float(largest / smallest) if smallest > _SINGULAR * largest else None


def _conditioning(
    names: Sequence[str], models: Sequence[int], pearson: Floats, by_fold: Sequence[NormalEquations]
) -> Conditioning:
    sizes = np.abs([ridge(equations, models).weights[models] for equations in by_fold])
    totals = sizes.sum(axis=1, keepdims=True)
    spreads = (sizes / np.where(totals > 0, totals, 1)).std(axis=0)
    return Conditioning(
        len(models),
        condition_number(pearson[np.ix_(models, models)]),
        {names[model]: float(spread) for model, spread in zip(models, spreads, strict=True)},
    )


def _for_the_gate(sample: Sample, retained: Sequence[int], seed: int) -> Sample:
    cells = min(_MOST_GATED_CELLS, _MOST_GATED_VALUES // len(retained))
    rate = cells / sample.table.predictions[0].size
    return sample.take(pick_rows(slice(0, len(sample)), rate, seed)).select(retained)


def _cross_validated_lambda(basis: PaperBasis, sample: Sample, seed: int) -> float:
    columns = basis.features(sample.table).columns
    weights, groups = sample.weights.repeat(columns.shape[2]), sample.groups.repeat(columns.shape[2])
    targets = scaled_targets(basis.units, sample).ravel()
    return cross_validated_penalty(columns.reshape(len(columns), -1), targets, weights, groups, seed)


def _alike_together(similarity: Floats) -> list[int]:
    """The order of the leaves of average-linkage clustering. SciPy's would add a third to a small report."""
    linkage = similarity.astype(np.float64)
    np.fill_diagonal(linkage, -np.inf)
    clusters = {model: [model] for model in range(len(linkage))}
    while len(clusters) > 1:
        first, second = sorted(divmod(int(linkage.argmax()), len(linkage)))
        sizes = [len(clusters[first]), len(clusters[second])]
        linkage[first] = linkage[:, first] = np.average(linkage[[first, second]], axis=0, weights=sizes)
        linkage[second] = linkage[:, second] = -np.inf
        clusters[first] += clusters.pop(second)
    return clusters[0]


def _bound(found: PacBayes) -> Bound:
    terms = {
        "empirical_risk": found.empirical_risk,
        "complexity": found.complexity,
        "redundancy": found.redundancy,
    }
    inputs = {
        "N": found.rows,
        "KL": found.kl,
        "G": found.retained,
        "B": found.weight_norm,
        "mu": found.mu,
        "epsilon": found.epsilon,
        "delta": found.delta,
    }
    return Bound(terms, {name: float(value) for name, value in inputs.items()}, found.bound, found.vacuous)
