"""A recipe is data: which similarity, which learners, which blending rule."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pkgutil import resolve_name

from corestack_cli.core.settings.ensemble import BlendMethod, Similarity
from corestack_cli.core.targets import Classes, Multilabel, Target, Values
from corestack_cli.methods.learners.family import Family


@dataclass(frozen=True)
class Recipe:
    """Families are named as `package.NAME` under `learners`, so that a stage imports only the one it fits."""

    similarity: Similarity
    tau: str
    method: BlendMethod
    families: Mapping[type[Target], str]
    by_metric: Mapping[str, str] = field(default_factory=dict)
    """The metrics that have a family of their own."""
    shortlist: int | None = None
    """Candidates in a row when there are many classes; `None` keeps every class."""

    def family(self, target: Target, metric: str) -> Family:
        name = self.by_metric.get(metric, self.families[type(target)])
        family: Family = resolve_name(f"corestack_cli.methods.learners.{name}")
        return family


_PUBLISHED: tuple[type[Target], ...] = (Classes, Multilabel, Values)

RECIPES: Mapping[str, Recipe] = {
    "auto": Recipe(
        similarity="cka",
        tau="auto",
        method="stacking",
        families={Classes: "classes.CLASSES", Multilabel: "classes.CLASSES", Values: "regression.REGRESSION"},
        by_metric={
            "roc_auc": "classes.RANKED",
            "average_precision": "classes.RANKED",
            "mae": "regression.ABSOLUTE",
            "rmsle": "regression.LOGARITHMIC",
        },
        shortlist=10,
    ),
    "paper": Recipe("cka", "0.85", "laplace", dict.fromkeys(_PUBLISHED, "paper.PAPER")),
    "prototype": Recipe("pearson", "0.85", "inverse-rmse", dict.fromkeys(_PUBLISHED, "paper.PROTOTYPE")),
}
