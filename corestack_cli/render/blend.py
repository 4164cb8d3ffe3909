"""The blend's weights, and its score beside what it has to beat."""

from collections.abc import Mapping
from typing import Any

from rich.console import Group, RenderableType

from corestack_cli.core.manifest import Sections
from corestack_cli.render.terminal import bar, counted, line, number, table

_WORTH_MENTIONING = 0.02


def render_blend(manifest: Mapping[str, Any]) -> RenderableType:
    sections = Sections(manifest)
    blend = sections.blend
    parts: list[RenderableType] = [
        line(f"Blended {counted(len(blend.weights), 'learner')} (method {blend.method}).", "bold"),
        "",
        _fractions(["model", "share"], blend.shares),
        "",
        _comparison(sections),
        "",
        _fractions(["learner", "weight"], blend.weights),
    ]
    if cost := cost_of_recipe(sections):
        parts.append(line(cost))
    if blend.mean_share >= _WORTH_MENTIONING:
        parts.append(line(f"With so few rows, {blend.mean_share:.0%} of the result is the plain mean."))
    if blend.threshold is not None:
        parts.append(line(f"Hard labels are positive above a probability of {blend.threshold:.4f}."))
    for name, cuts in blend.cut_points.items():
        whose = f" of {name}" * (len(blend.cut_points) > 1)
        parts.append(line(f"The grades{whose} are cut at {', '.join(f'{cut:.4g}' for cut in cuts)}."))
    return Group(*parts)


def cost_of_recipe(sections: Sections) -> str | None:
    score, auto = sections.blend.score, sections.fit.auto_score
    if auto is None:
        return None
    change = f" ({score / auto - 1:+.1%})" if auto > 0 else ""
    return (
        f"The shares are the weights. Their {sections.fit.metric} is {number(score)}{change}, against "
        f"{number(auto)} for --recipe auto."
    )


def _fractions(headers: list[str], by_name: Mapping[str, float]) -> RenderableType:
    falling = sorted(by_name.items(), key=lambda entry: -entry[1])
    return table([*headers, ""], [(name, f"{value:.1%}", bar(value)) for name, value in falling], "lrl")


def _comparison(sections: Sections) -> RenderableType:
    prune, fit = sections.prune, sections.fit
    # The whole pool's scores are comparable only if they were taken on the same rows, by the same metric.
    whole_pool = (prune.rows, prune.metric) == (fit.rows, fit.metric)
    baselines = prune if whole_pool else fit
    best = baselines.best_single
    rows = [
        (line("blend, cross-fitted", "bold"), line(number(sections.blend.score), "bold")),
        (f"best {'single' if whole_pool else 'retained'} model, {best}", baselines.scores[best]),
        (
            f"mean of {'all' if whole_pool else 'the retained'} {len(baselines.scores):,}",
            baselines.mean_score,
        ),
    ]
    return table(["", fit.metric], rows, "lr")
