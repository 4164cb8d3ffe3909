"""A report's tables as plain text cells, which each rendering escapes and lays out in its own way."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from corestack_cli.core.manifest import ADDS_TOO_LITTLE
from corestack_cli.core.report import (
    BEST_SINGLE,
    BLEND,
    MEDIAN,
    Against,
    FurtherTable,
    Gain,
    GainFinding,
    Model,
    Report,
    Worth,
)
from corestack_cli.render.plot import Axis, linear_axis
from corestack_cli.render.report.numbers import column, interval, intervals, p_value, percent
from corestack_cli.render.terminal import listed

_FINDINGS = {"better": "blend ahead", "unclear": "unclear", "worse": "blend behind"}
_NOTABLE_CHANGE = 0.005


@dataclass(frozen=True)
class Grid:
    title: str
    note: str
    headers: Sequence[str]
    rows: Sequence[Sequence[str]]
    align: str
    """An `l` or an `r` for each column."""
    marked: int | None = None
    """The row to stand out: the recommended method's, or the blend's."""
    best: frozenset[tuple[int, int]] = frozenset()
    """The row and column of each metric's best score."""
    bars: Mapping[tuple[int, int], float] = field(default_factory=dict)
    """For the cells that hold a share: how much of a bar to draw beside it, from 0 to 1."""
    spans: Mapping[tuple[int, int], Gain | Worth] = field(default_factory=dict)
    """For the cells that hold an estimate: its interval, to draw beside it."""

    @property
    def span_axis(self) -> Axis:
        return linear_axis("", [0, *(end for span in self.spans.values() for end in span.interval)])

    def head(self, count: int) -> "Grid":
        if len(self.rows) <= count:
            return self
        more = [f"and {len(self.rows) - count:,} more", *[""] * (len(self.headers) - 1)]
        return replace(self, rows=[*self.rows[:count], more])


def scores(report: Report, metrics: Iterable[str] | None = None) -> Grid:
    """Each method on each of `metrics`, and what it takes to run."""
    shown, methods = list(metrics or report.metrics), list(report.methods)
    columns, best = [[report.about[method].label for method in methods]], set()
    for metric in shown:
        values = [report.methods[method].get(metric) for method in methods]
        columns.append(column(values))
        pick = max if report.metrics[metric].higher_is_better else min
        top = pick((value for value in values if value is not None), default=None)
        if top is not None:
            shown_as = columns[-1][values.index(top)]
            best |= {(row, len(columns) - 1) for row, text in enumerate(columns[-1]) if text == shown_as}
    headers = ["method", *(report.metrics[metric].label for metric in shown), "models"]
    columns.append([str(len(report.about[method].models)) for method in methods])
    if report.has_costs:
        headers.append("cost")
        columns.append([percent(report.about[method].relative_cost) for method in methods])
    rows = list(zip(*columns, strict=True))
    marked = methods.index(report.recommendation.method)
    return Grid("Scores", "", headers, rows, _numeric(headers), marked, frozenset(best))


def comparisons(report: Report) -> Grid:
    note = (
        f"The blend's gain in {report.metrics[report.gain.metric].label}, by a paired bootstrap. The "
        f"p-values and the findings are Bonferroni-corrected for {len(report.comparisons)} comparisons."
    )
    named = {report.about[method].label: gain for method, gain in report.comparisons.items()}
    return _gains("Against each baseline", note, "baseline", named, intervals(named))


def gains(report: Report) -> Grid:
    note = (
        f"The blend's gain over {best_single(report)}. Positive is always better. The p-values and the "
        f"findings are Bonferroni-corrected for {len(report.metrics)} metrics."
    )
    named = {report.metrics[metric].label: gain for metric, gain in report.gains.items()}
    return _gains(
        "On every metric", note, "metric", named, {name: interval(of) for name, of in named.items()}
    )


def sets_of_rows(report: Report) -> Grid:
    """The verdict's figures out of fold and on each test pool."""
    sets = [(report.out_of_fold.basis, report.out_of_fold), *report.tests.items()]
    metric, texts = report.gain.metric, intervals({str(at): of.gain for at, (_, of) in enumerate(sets)})
    blend, single = (column([of.methods[key][metric] for _, of in sets]) for key in (BLEND, BEST_SINGLE))
    rows = [(name, blend[at], single[at], *texts[str(at)]) for at, (name, _) in enumerate(sets)]
    headers = [report.metrics[metric].label, "blend", "best single model", "gain", "95% interval"]
    return Grid("Out of fold and on test rows", "", headers, rows, _numeric(headers))


def models(report: Report) -> Grid:
    """The retained models by their share, then the rest from best to worst."""
    ranked = sorted(report.models.items(), key=lambda named: (not named[1].retained, -(named[1].share or 0)))
    names, each = zip(*ranked, strict=True)
    columns = {
        "model": list(names),
        report.metrics[report.gain.metric].label: column([model.score for model in each]),
        **({"cost": [percent(model.relative_cost) for model in each]} if report.has_costs else {}),
        "share": [percent(model.share) if model.retained else "dropped" for model in each],
    }
    note = "Scores are out of fold. A share is how much of the blend follows that model."
    if worths := {name: model.worth for name, model in ranked if model.worth}:
        texts = intervals(worths)
        columns["worth"], columns["95% interval"] = (
            [texts.get(n, ("", ""))[at] for n in names] for at in (0, 1)
        )
        note += " Its worth is how much better the blend is with it than without it."
    align = _numeric(list(columns))
    if any(remarks := list(map(_remark, each))):
        columns[""], align = remarks, align + "l"
    rows = list(zip(*columns.values(), strict=True))
    shares = bars([model.share or 0 for model in each if model.retained], list(columns).index("share"))
    spans = {
        (row, list(columns).index("worth")): worths[name] for row, name in enumerate(names) if name in worths
    }
    return Grid("Models", note, list(columns), rows, align, bars=shares, spans=spans)


def _remark(model: Model) -> str:
    """Why it went or, failing a more particular reason, which models stand in for it."""
    stand_ins = model.worth.stand_ins if model.worth and model.reason in (None, ADDS_TOO_LITTLE) else ()
    return f"like {', '.join(stand_ins)}" if stand_ins else model.reason or ""


def coverage(report: Report) -> Grid | None:
    if (found := report.coverage) is None:
        return None
    shares = {BLEND: found.by_method[BLEND], MEDIAN: found.by_method[MEDIAN]}
    shares |= {f"h {horizon}": own for horizon, own in found.by_horizon.items()}
    rows = [
        (f"{100 * interval:g}%", *(f"{own[at]:.1%}" for own in shares.values()))
        for at, interval in enumerate(found.intervals)
    ]
    note = "The share of the labels that each central interval holds."
    note += " The columns h are the blend's at each horizon." * bool(found.by_horizon)
    return Grid("Coverage", note, ["interval", *shares], rows[::-1], "r" * (1 + len(shares)))


def covered(report: Report) -> Grid | None:
    if not report.covered:
        return None
    kind, size = ("Intervals", "mean width") if report.task == "regression" else ("Sets", "mean classes")
    sizes = column([own.size for own in report.covered])
    rows = [
        (f"{own.level:g}", f"{own.coverage:.1%}", text)
        for own, text in zip(report.covered, sizes, strict=True)
    ]
    where = "on the test rows" if report.tests else "on the out-of-fold rows, which also set their limits"
    return Grid(
        kind, f"What predict --coverage gives, {where}.", ["--coverage", "labels held", size], rows, "rrr"
    )


def slices(report: Report) -> Grid | None:
    """Those where the blend is behind first, then from its worst score to its best."""
    scored, measure = report.sliced, report.metrics[report.gain.metric]
    if not scored.slices:
        return None
    sign = 1 if measure.higher_is_better else -1
    each = sorted(
        scored.slices, key=lambda own: (not own.is_behind, own.gain is None, sign * (own.score or 0))
    )
    numbers = iter(column([value for own in each for value in (own.score, *(own.interval or (None, None)))]))
    gains = intervals({str(at): own.gain for at, own in enumerate(each) if own.gain})
    rows = []
    for at, (own, score, low, high) in enumerate(zip(each, numbers, numbers, numbers, strict=False)):
        judged = (
            (f"{low} to {high}", own.model, gains[str(at)][0], _FINDINGS[own.gain.finding])
            if own.gain
            else ("", "", "", "not judged")
        )
        rows.append((own.name, f"{own.items:,}", score, *judged))
    note = (
        f"{'On the test rows' if scored.basis == 'test' else 'Out of fold'}. The gain is over the best "
        "single model, or another that is clearly ahead there. Findings are Bonferroni-corrected."
    )
    headers = ["slice", report.item_name, measure.label, "95% interval", "against", "gain", "finding"]
    spans = {(row, headers.index("gain")): own.gain for row, own in enumerate(each) if own.gain}
    return Grid("Slices", note, headers, rows, "lrrrlrl", spans=spans)


def slices_behind(report: Report, most_names: int) -> str:
    """In a sentence, if the blend is behind a model on any."""
    behind = [f"{own.name} ({own.model})" for own in report.sliced.slices if own.is_behind]
    return (
        f"A single model is significantly ahead of the blend on {listed(behind, most_names)}."
        if behind
        else ""
    )


def from_table(table: FurtherTable) -> Grid:
    names = list(table.rows)
    columns = [column([table.rows[name].get(key) for name in names]) for key in table.columns]
    rows = list(zip([table.labels.get(name, name) for name in names], *columns, strict=True))
    headers = [table.heading, *table.columns.values()]
    marked = names.index(BLEND) if BLEND in names and BLEND in table.labels else None
    return Grid(table.title, table.note, headers, rows, _numeric(headers), marked)


def changes(against: Against) -> Grid:
    """What differs from the earlier blend: the retained set first, then shares and weights that moved."""
    status = dict.fromkeys(against.added, "added") | dict.fromkeys(against.removed, "removed")
    moves = [(name, status.get(name, "model's share"), pair) for name, pair in against.shares.items()]
    moves += [(name, "learner's weight", pair) for name, pair in against.weights.items()]
    notable = ("added", "removed")
    moves.sort(key=lambda move: (move[1] not in notable, -abs(move[2][1] - move[2][0])))
    rows = [
        (name, what, percent(old), percent(new))
        for name, what, (old, new) in moves
        if what in notable or abs(new - old) >= _NOTABLE_CHANGE
    ]
    note = "" if rows else "The retained models and the weights are the same."
    return Grid("What changed", note, ["name", "change", "before", "now"], rows, "llrr")


def bars(shares: Sequence[float], at_column: int) -> dict[tuple[int, int], float]:
    """For the first rows of a column, with the largest share as a whole bar."""
    largest = max(shares, default=0) or 1
    return {(row, at_column): share / largest for row, share in enumerate(shares)}


def best_single(report: Report) -> str:
    return report.about[BEST_SINGLE].models[0]


def tone(report: Report) -> GainFinding:
    """The colour of the verdict."""
    advice = report.recommendation
    return "unclear" if not advice.proven else "better" if advice.method == BLEND else "worse"


def pruning(report: Report, most_names: int) -> str:
    """Which models the recommended method has no use for, in a sentence."""
    key = report.recommendation.method
    method = report.about[key]
    subject = {BLEND: "The blend", BEST_SINGLE: "The single model"}.get(key, "The simpler blend")
    unused = [name for name in report.models if name not in method.models]
    if not unused:
        return f"{subject} needs every model."
    saving = f" ({percent(1 - method.relative_cost)} of the cost)" if report.has_costs else ""
    count = f"{len(unused):,} of the {len(report.models):,} models"
    return f"{subject} does not need {count}{saving}: {listed(unused, most_names)}."


def _gains(
    title: str, note: str, heading: str, named: Mapping[str, Gain], texts: Mapping[str, tuple[str, str]]
) -> Grid:
    rows = [(name, *texts[name], p_value(gain), _FINDINGS[gain.finding]) for name, gain in named.items()]
    return Grid(title, note, [heading, "gain", "95% interval", "p", "finding"], rows, "lrrrl")


def _numeric(headers: Sequence[str]) -> str:
    return "l" + "r" * (len(headers) - 1)
