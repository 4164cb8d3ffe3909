"""What `oof` understood, for the terminal."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from rich.console import Group, RenderableType

from corestack_cli.core.repairs import repairs_in
from corestack_cli.render.terminal import counted, line, listed, table

_SHORT_LINE = 56


def render_oof(manifest: Mapping[str, Any]) -> RenderableType:
    oof = manifest["oof"]
    headline = f"{counted(len(oof['models']), 'model')}, {_size(oof)}, {oof['task']}"
    facts = [line(f"  {name:8} {text}") for name, text in _facts(oof)]
    notes = [line(note, "dim") for note in _notes(oof)]
    return Group(
        line(headline, "bold"), *facts, line(""), _models(oof), *([line(""), *notes] if notes else [])
    )


def understood(oof: Mapping[str, Any]) -> Iterator[str]:
    """Every guess, conversion and omission, in short sentences, for `run`."""
    facts = dict(_facts(oof))
    if not (oof["folds"] or oof["time_ordered"]):
        del facts["folds"]
    facts.pop("files", None)
    if columns := facts.pop("columns", None):
        facts = {"predictions": f"from {columns}"} | facts
    yield from (f"{name.capitalize()}: {text}." for name, text in facts.items())
    by_scale: dict[str, list[str]] = {}
    for model, source in (oof.get("sources") or oof.get("maps", {})).items():
        if source.get("scale") not in (None, "values", "probabilities"):
            by_scale.setdefault(source["scale"], []).append(model)
    yield from (f"Read as {scale}: {listed(models, 5)}." for scale, models in by_scale.items())
    yield from _notes(oof)


def _size(oof: Mapping[str, Any]) -> str:
    nouns = [noun for noun in ("image", "object") if f"{noun}s" in oof] or ["row"]
    return ", ".join(counted(oof[f"{noun}s"], noun) for noun in nouns)


def _facts(oof: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    columns = oof.get("columns", {})
    sources = oof.get("sources", {}).values()
    if files := list(dict.fromkeys(file for source in sources for file in source.get("files", ()))):
        yield "files", listed(files, 3 if len(", ".join(files[:3])) < _SHORT_LINE else 1)
    if len(read := {_columns(source) for source in sources}) == 1 and read != {""}:
        yield "columns", read.pop()
    if oof["task"] != "regression":
        positive = f"; the positive class is {oof['positive']}" if "positive" in oof else ""
        yield "classes", listed(oof["classes"]) + positive
    if "joined_by" in oof:
        yield "ids", f"{_place(columns.get('ids', ()), None) or 'none'}; rows joined by {oof['joined_by']}"
    labels = _place(columns.get("labels", ()), oof.get("labels_file"))
    yield "labels", labels or ("given" if oof["scores"] else "none")
    order = ", in time order" * oof["time_ordered"]
    source = _place([columns["fold"]] if "fold" in columns else (), oof.get("folds_file"))
    yield (
        "folds",
        f"{oof['folds']}{order}{source and f', from {source}'}" if oof["folds"] else f"none given{order}",
    )
    yield from ((f"{role}s", f"column {columns[role]}") for role in ("group", "weight") if role in columns)


def _models(oof: Mapping[str, Any]) -> RenderableType:
    scores, sources = oof["scores"], oof.get("sources") or oof.get("maps", {})
    ordered = sorted(
        oof["models"], key=lambda model: scores.get(model, 0) * (-1 if oof.get("higher_is_better") else 1)
    )
    columns = [_columns(sources.get(model, {})) for model in ordered]
    cells: dict[str, list[Any]] = {
        "model": ordered,
        oof["metric"]: [scores.get(model) for model in ordered],
        "scale": [sources.get(model, {}).get("scale") for model in ordered],
        "columns": columns if len(set(columns)) > 1 else [],
        "": [oof["remarks"].get(model) for model in ordered],
    }
    shown = {
        header: column
        for header, column in cells.items()
        if any(cell not in (None, "", "values") for cell in column)
    }
    align = "".join("r" if header == oof["metric"] else "l" for header in shown)
    return table(list(shown), zip(*shown.values(), strict=True), align)


def _columns(source: Mapping[str, Any]) -> str:
    columns = source.get("columns", ())
    return source.get("part") or (f"{columns[0]} … {columns[-1]}" if len(columns) > 2 else ", ".join(columns))


def _notes(oof: Mapping[str, Any]) -> Iterator[str]:
    gauge = oof.get("gauge", {})
    yield from oof.get("notes", ())
    if len(oof["models"]) == 1:
        yield "With one model, the blend is that model calibrated."
    yield from repairs_in(oof)
    yield from gauge.get("unchecked", ())
    if "unused_columns" in oof:
        yield f"Columns not used: {listed(oof['unused_columns'])}."
    by_reason: dict[str, list[str]] = {}
    for file, reason in oof.get("skipped", {}).items():
        by_reason.setdefault(reason, []).append(file)
    yield from (
        f"Skipped {listed(files, 3)}: {reason.removesuffix('.')}." for reason, files in by_reason.items()
    )


def _place(columns: Sequence[str], file: str | None) -> str:
    named = f"column{'s' * (len(columns) > 1)} {listed(columns)}" if columns else ""
    return " of ".join(filter(None, (named, file)))
