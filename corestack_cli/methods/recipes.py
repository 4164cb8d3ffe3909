"""A recipe is data: which similarity, which learners, which blending rule."""

from collections.abc import Mapping
from dataclasses import dataclass
from pkgutil import resolve_name

from corestack_cli.core.settings.ensemble import BlendMethod, Similarity
from corestack_cli.core.targets import Classes, Multilabel, Target, Values
from corestack_cli.methods.learners import weighted_mean
from corestack_cli.methods.learners.family import Family
from corestack_cli.methods.learners.several_targets import for_several_targets
from corestack_cli.methods.metrics import metric_named


@dataclass(frozen=True)
class Recipe:
    """Families are named as `package.NAME` under `learners`, so that a stage imports only the one it fits."""

    similarity: Similarity
    tau: str
    method: BlendMethod
    families: Mapping[type[Target], str]
    follows_metric: bool = False
    """Whether a metric that names a family of its own gets it."""
    shortlist: int | None = None
    """Candidates in a row when there are many classes; `None` keeps every class."""

    @property
    def is_plain(self) -> bool:
        """Whether it has no families, and is a weighted mean of the models."""
        return not self.families

    def family(self, target: Target, metric: str) -> Family:
        if self.is_plain:
            return weighted_mean.family_for(metric)
        kind = type(target)
        name = (self.follows_metric and metric_named(metric, kind).learners) or self.families[kind]
        family: Family = resolve_name(f"corestack_cli.methods.learners.{name}")
        return for_several_targets(family) if kind is Values and not target.is_scalar else family


_PUBLISHED: tuple[type[Target], ...] = (Classes, Multilabel, Values)

RECIPES: Mapping[str, Recipe] = {
    "auto": Recipe(
        similarity="cka",
        tau="auto",
        method="stacking",
        families={Classes: "classes.CLASSES", Multilabel: "classes.CLASSES", Values: "regression.REGRESSION"},
        follows_metric=True,
        shortlist=10,
    ),
    "weights": Recipe("cka", "auto", "uniform", {}, shortlist=10),
    "paper": Recipe("cka", "0.85", "laplace", dict.fromkeys(_PUBLISHED, "paper.PAPER")),
    "prototype": Recipe("pearson", "0.85", "inverse-rmse", dict.fromkeys(_PUBLISHED, "paper.PROTOTYPE")),
}
