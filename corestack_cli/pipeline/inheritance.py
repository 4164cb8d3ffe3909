"""Filling in the settings that a stage takes from those before it."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePath
from typing import Any, TypeVar

from corestack_cli.core.errors import InputError
from corestack_cli.core.manifest import PruneSection, Section, Sections
from corestack_cli.core.records import to_plain
from corestack_cli.core.settings.ensemble import BlendSettings, FitSettings, PruneSettings
from corestack_cli.core.settings.option import flag_of, options_given
from corestack_cli.core.settings.shared import Seeded
from corestack_cli.methods.metrics import listed_name, metric_key
from corestack_cli.methods.recipes import RECIPES
from corestack_cli.tasks import task_named

S = TypeVar("S", bound=Seeded)
F = TypeVar("F", bound=FitSettings)

_OF_RECIPES = ("recipe", "tau", "similarity", "estimator", "lsh")


def with_seed(settings: S, earlier: Section | None) -> S:
    """`earlier` is the manifest section of the stage before."""
    inherited = 0 if earlier is None else earlier.settings.get("seed") or 0
    return replace(settings, seed=inherited if settings.seed is None else settings.seed)


def with_recipe(settings: F, sections: Sections) -> F:
    """`sections` are those of a pool, or of a pruned store."""
    task = task_named(sections.oof.task)
    earlier = sections.prune if "prune" in sections else sections.oof
    typed = settings.metric or earlier.metric
    metric = metric_key(typed)
    if listed_name(metric) not in task.metrics:
        raise InputError(
            f"--metric {typed} is not one for a {task.name} pool. Use {', '.join(task.metrics)}"
            + (", or read point forecasts with --task regression." if sections.oof.layout else ".")
        )
    chosen = [
        name for name in options_given(settings) if name in _OF_RECIPES and getattr(settings, name) != "auto"
    ]
    if chosen and len(task.recipes) == 1:
        raise InputError(
            f"{flag_of(chosen[0])} does not apply to {task.name}, which has one method of its own."
        )
    recipe = settings.recipe or (earlier.recipe if isinstance(earlier, PruneSection) else "auto")
    if recipe not in task.recipes:
        raise InputError(f"--recipe {recipe} does not apply to {task.name}. Use {', '.join(task.recipes)}.")
    return replace(with_seed(settings, earlier), recipe=recipe, metric=metric)


def pruning_of_recipe(settings: PruneSettings) -> PruneSettings:
    recipe = RECIPES[str(settings.recipe)]
    return replace(
        settings, tau=settings.tau or recipe.tau, similarity=settings.similarity or recipe.similarity
    )


def method_of_recipe(settings: BlendSettings, recipe: str) -> BlendSettings:
    return replace(settings, method=settings.method or RECIPES[recipe].method)


def with_file_names(settings: S, paths: Iterable[str]) -> S:
    """Cut the fields `paths` to their files' names: a file's content counts, not where it lies."""
    names: dict[str, Any] = {
        field: PurePath(path).name for field in paths if (path := getattr(settings, field))
    }
    return replace(settings, **names)


def recorded(settings: Seeded) -> dict[str, Any]:
    """For the manifest. What was left to the recipe stays out, so that `--like` can change the recipe."""
    return {name: value for name, value in to_plain(settings).items() if value not in (None, [])}
