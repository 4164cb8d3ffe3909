"""One line for each stage of `run`, and under the first what was understood of the files."""

from collections.abc import Callable, Mapping
from textwrap import fill
from typing import Any

from rich.text import Text

from corestack_cli.render.oof import understood
from corestack_cli.render.predict import predicted
from corestack_cli.render.prune import cost_of_tau, kept_of
from corestack_cli.render.terminal import counted, counted_items, listed, printable

_MOST_NAMES = 6
_MARGIN = 8

Manifest = Mapping[str, Any]


def render_stage(stage: str, manifest: Manifest, up_to_date: bool, width: int) -> Text:
    """Long lines wrap clear of the stages' names."""
    summary = _SUMMARIES[stage](manifest) + " (up to date)" * up_to_date
    text = Text.assemble((f"{stage:<{_MARGIN}}", "bold"), _wrapped(summary, width).lstrip())
    for detail in understood(manifest["oof"]) if stage == "oof" else ():
        text.append("\n" + _wrapped(detail, width), "dim")
    return text


def _wrapped(text: str, width: int) -> str:
    margin = " " * _MARGIN
    return fill(
        printable(text), width, initial_indent=margin, subsequent_indent=margin, break_on_hyphens=False
    )


def _gathered(manifest: Manifest) -> str:
    oof = manifest["oof"]
    return f"Read {counted(len(oof['models']), 'model')} and {counted_items(oof)} ({oof['task']})."


def _pruned(manifest: Manifest) -> str:
    prune = manifest["prune"]
    kept = f"{kept_of(manifest)}: {listed(prune['retained'], _MOST_NAMES)}."
    return f"{kept} {cost_of_tau(prune)}" if "beside_auto" in prune else kept


def _fitted(manifest: Manifest) -> str:
    fit = manifest["fit"]
    learners = counted(len(fit["learners"]), "learner")
    return f"Fitted {learners} (recipe {fit['recipe']}, λ* = {fit['lambda_star']:.3g})."


def _blended(manifest: Manifest) -> str:
    blend = manifest["blend"]
    name, weight = max(blend["weights"].items(), key=lambda entry: entry[1])
    return f"Weighted them by {blend['method']}, with {weight:.0%} on {name}."


_SUMMARIES: Mapping[str, Callable[[Manifest], str]] = {
    "oof": _gathered,
    "prune": _pruned,
    "fit": _fitted,
    "blend": _blended,
    "predict": predicted,
    "report": lambda _: "Compared the blend with its rivals.",
}
