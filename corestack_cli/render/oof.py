"""What `oof` understood, for the terminal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.console import Group, RenderableType

from corestack_cli.core.manifest import ModelSource, OofSection, Sections
from corestack_cli.core.repairs import repairs_in
from corestack_cli.core.targets import Quantiles, Values, target_of
from corestack_cli.render.predict import counted_items
from corestack_cli.render.terminal import counted, line, listed, table

_SHORT_LINE = 56


def render_oof(manifest: Mapping[str, Any]) -> RenderableType:
    oof = Sections(manifest).oof
    headline = f"{counted(len(oof.models), 'model')}, {_size(oof)}, {oof.task}"
    facts = [line(f"  {name:8} {text}") for name, text in _facts(oof)]
    notes = [line(note, "dim") for note in _notes(oof)]
    return Group(
        line(headline, "bold"), *facts, line(""), _models(oof), *([line(""), *notes] if notes else [])
    )


def understood(oof: OofSection) -> Iterator[str]:
    """Every guess, conversion and omission, in short sentences, for `run`."""
    facts = dict(_facts(oof))
    if not (oof.folds or oof.time_ordered):
        del facts["folds"]
    facts.pop("files", None)
    if columns := facts.pop("columns", None):
        facts = {"predictions": f"from {columns}"} | facts
    yield from (f"{name.capitalize()}: {text}." for name, text in facts.items())
    by_scale: dict[str, list[str]] = {}
    for model, source in oof.sources.items():
        if source.scale and source.scale not in ("values", "probabilities"):
            by_scale.setdefault(source.scale, []).append(model)
    yield from (f"Read as {scale}: {listed(models, 5)}." for scale, models in by_scale.items())
    yield from _notes(oof)


def _size(oof: OofSection) -> str:
    return counted_items(oof) + ("" if oof.objects is None else f", {counted(oof.objects, 'object')}")


def _facts(oof: OofSection) -> Iterator[tuple[str, str]]:
    columns, sources = oof.columns, oof.sources.values()
    if files := list(dict.fromkeys(file for source in sources for file in source.files)):
        yield "files", listed(files, 3 if len(", ".join(files[:3])) < _SHORT_LINE else 1)
    if len(read := {_columns(source) for source in sources}) == 1 and read != {""}:
        yield "columns", read.pop()
    if isinstance(target := target_of(oof.task, oof.classes), Quantiles):
        yield "levels", listed(oof.classes)
    elif type(target) is not Values:
        positive = f"; the positive class is {oof.positive}" if oof.positive is not None else ""
        yield "classes", listed(oof.classes) + positive
    elif not target.is_scalar:
        yield "targets", listed(oof.classes)
    if oof.joined_by:
        yield "ids", f"{_place(columns.ids, None) or 'none'}; rows joined by {oof.joined_by}"
    labels = _place(columns.labels, oof.labels_file)
    yield "labels", labels or ("given" if oof.scores else "none")
    order = ", one for each round" if oof.rounds else ", in time order" * oof.time_ordered
    source = _place([columns.fold] if columns.fold else (), oof.folds_file)
    yield (
        "folds",
        f"{oof.folds}{order}{source and f', from {source}'}" if oof.folds else f"none given{order}",
    )
    roles = {
        "groups": columns.group,
        "time": columns.time,
        "weights": columns.weight,
        "slices": ", ".join(columns.slices),
    }
    yield from ((role, f"column {name}") for role, name in roles.items() if name)


def _models(oof: OofSection) -> RenderableType:
    scores, sources = oof.scores, oof.sources
    ordered = sorted(oof.models, key=lambda model: scores.get(model, 0) * (-1 if oof.higher_is_better else 1))
    columns = [_columns(sources.get(model, ModelSource())) for model in ordered]
    cells: dict[str, list[Any]] = {
        "model": ordered,
        oof.metric: [scores.get(model) for model in ordered],
        "scale": [sources.get(model, ModelSource()).scale for model in ordered],
        "columns": columns if len(set(columns)) > 1 else [],
        "": [oof.remarks.get(model) for model in ordered],
    }
    shown = {
        header: column
        for header, column in cells.items()
        if any(cell not in (None, "", "values") for cell in column)
    }
    align = "".join("r" if header == oof.metric else "l" for header in shown)
    return table(list(shown), zip(*shown.values(), strict=True), align)


def _columns(source: ModelSource) -> str:
    columns = source.columns
    return source.part or (f"{columns[0]} … {columns[-1]}" if len(columns) > 2 else ", ".join(columns))


def _notes(oof: OofSection) -> Iterator[str]:
    yield from oof.notes
    if len(oof.models) == 1 and not oof.rounds:
        yield "With one model, the blend is that model calibrated."
    yield from repairs_in(oof.gauge)
    yield from oof.gauge.get("unchecked", ())
    if oof.unused_columns:
        yield f"Columns not used: {listed(oof.unused_columns)}."
    by_reason: dict[str, list[str]] = {}
    for file, reason in oof.skipped.items():
        by_reason.setdefault(reason, []).append(file)
    yield from (
        f"Skipped {listed(files, 3)}: {reason.removesuffix('.')}." for reason, files in by_reason.items()
    )


def _place(columns: Sequence[str], file: str | None) -> str:
    named = f"column{'s' * (len(columns) > 1)} {listed(columns)}" if columns else ""
    return " of ".join(filter(None, (named, file)))
