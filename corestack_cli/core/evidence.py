"""The quantities by which the CoRe-Stack+ paper argues its case, measured on one pool."""

from dataclasses import dataclass


@dataclass(frozen=True)
class SimilarityMatrices:
    models: list[str]
    """Alike models are neighbours."""
    cka: list[list[float]]
    pearson: list[list[float]]


@dataclass(frozen=True)
class Conditioning:
    """How well a set of models determines the weights of a linear stack."""

    models: int
    condition_number: float | None
    """Of their correlation matrix. `None` when it is singular."""
    share_spread: dict[str, float]
    """The standard deviation across folds of each model's share in a ridge stack."""


@dataclass(frozen=True)
class Penalty:
    """The spectrum of the retained models' correlation matrix, and the ridge penalty read from it."""

    eigenvalues: list[float]
    edge: float
    lambda_star: float
    floored: bool
    degrees_of_freedom: float
    cross_validated_lambda: float


@dataclass(frozen=True)
class Bound:
    """The PAC-Bayes bound on the ridge learner's clipped loss."""

    terms: dict[str, float]
    """They add up to the bound."""
    inputs: dict[str, float]
    total: float
    vacuous: bool


@dataclass(frozen=True)
class PaperEvidence:
    similarity: SimilarityMatrices
    before_pruning: Conditioning
    after_pruning: Conditioning
    penalty: Penalty
    attention: dict[str, float]
    """The gate's mean output for each aggregator."""
    pac_bayes: Bound | None
