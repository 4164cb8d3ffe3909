"""What `run` prints: a line for each stage, what was understood of the files, and what new models did."""

from collections.abc import Callable, Iterator, Mapping
from textwrap import fill
from typing import Any

from rich.text import Text

from corestack_cli.core.manifest import Sections
from corestack_cli.core.report import Model, Report
from corestack_cli.render.blend import cost_of_recipe
from corestack_cli.render.oof import understood
from corestack_cli.render.predict import counted_items, predicted
from corestack_cli.render.prune import cost_of_tau, kept_of
from corestack_cli.render.report.numbers import interval
from corestack_cli.render.terminal import counted, line, listed, number, printable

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
    return f"Fitted the recipe {fit.recipe}, and cross-fitted it in {counted(fit.folds, 'fold')}."


def _blended(sections: Sections) -> str:
    return (
        cost_of_recipe(sections)
        or f"The cross-fitted {sections.fit.metric} is {number(sections.blend.score)}."
    )


def render_new_models(earlier: Sections, now: Sections, report: Report) -> Iterator[Text]:
    """Whether each model that the folder's `earlier` blend did not have has helped."""
    added = [name for name in report.models if name not in earlier.oof.models_in_files]
    if len(added) == len(report.models):
        return
    label = report.metrics[report.gain.metric].label
    for name in added[:_MOST_NAMES]:
        yield line(f"New model {name}: {_help_of(report.models[name], label)}", "bold")
    if added and (earlier.oof.rows, earlier.fit.metric) == (now.oof.rows, now.fit.metric):
        before, after = number(earlier.blend.score), number(now.blend.score)
        yield line(f"The blend's cross-fitted {label} was {before}, and is now {after}.")


def _help_of(model: Model, label: str) -> str:
    worth = model.worth
    if not model.retained:
        like = f" It is like {listed(worth.stand_ins)}." if worth and worth.stand_ins else ""
        return f"not kept ({model.reason}).{like}"
    if worth is None:
        return f"kept, with a share of {model.share:.0%}."
    estimate, ends = interval(worth)
    finding = "it helps" if worth.interval[0] > 0 else "kept, but no clear help"
    return f"{finding} (worth {estimate} in {label}, 95% interval {ends})."


_SUMMARIES: Mapping[str, Callable[[Sections], str]] = {
    "oof": _gathered,
    "prune": _pruned,
    "fit": _fitted,
    "blend": _blended,
    "predict": predicted,
    "report": lambda _: "Compared the blend with its rivals.",
}
