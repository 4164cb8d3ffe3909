"""One line for each stage of `run`, and under the first what was understood of the files."""

from collections.abc import Callable, Mapping
from textwrap import fill
from typing import Any

from rich.text import Text

from corestack_cli.core.manifest import Sections
from corestack_cli.render.oof import understood
from corestack_cli.render.predict import counted_items, predicted
from corestack_cli.render.prune import cost_of_tau, kept_of
from corestack_cli.render.terminal import counted, listed, printable

_MOST_NAMES = 6
_MARGIN = 8


def render_stage(stage: str, manifest: Mapping[str, Any], up_to_date: bool, width: int) -> Text:
    """Long lines wrap clear of the stages' names."""
    sections = Sections(manifest)
    summary = _SUMMARIES[stage](sections) + " (up to date)" * up_to_date
    text = Text.assemble((f"{stage:<{_MARGIN}}", "bold"), _wrapped(summary, width).lstrip())
    for detail in understood(sections.oof) if stage == "oof" else ():
        text.append("\n" + _wrapped(detail, width), "dim")
    return text


def _wrapped(text: str, width: int) -> str:
    margin = " " * _MARGIN
    return fill(
        printable(text), width, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False
    )


def _gathered(sections: Sections) -> str:
    oof = sections.oof
    return f"Read {counted(len(oof.models), 'model')} and {counted_items(oof)} ({oof.task})."


def _pruned(sections: Sections) -> str:
    prune = sections.prune
    kept = f"{kept_of(prune)}: {listed(prune.retained, _MOST_NAMES)}."
    return kept if prune.beside_auto is None else f"{kept} {cost_of_tau(prune.beside_auto, prune.metric)}"


def _fitted(sections: Sections) -> str:
    fit = sections.fit
    learners = counted(len(fit.learners), "learner")
    penalty = "" if fit.lambda_star is None else f", λ* = {fit.lambda_star:.3g}"
    return f"Fitted {learners} (recipe {fit.recipe}{penalty})."


def _blended(sections: Sections) -> str:
    blend = sections.blend
    if blend.method == "uniform":
        return "Weighted them equally."
    name, weight = max(blend.weights.items(), key=lambda entry: entry[1])
    return f"Weighted them by {blend.method}, with {weight:.0%} on {name}."


_SUMMARIES: Mapping[str, Callable[[Sections], str]] = {
    "oof": _gathered,
    "prune": _pruned,
    "fit": _fitted,
    "blend": _blended,
    "predict": predicted,
    "report": lambda _: "Compared the blend with its rivals.",
}
