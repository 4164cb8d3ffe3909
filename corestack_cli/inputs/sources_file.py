"""The sources YAML: a plan written out, beside any other options of `oof`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

from corestack_cli.core.errors import InputError
from corestack_cli.core.records import from_plain, to_plain
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.option import options_given
from corestack_cli.core.wording import listing
from corestack_cli.formats.yaml_text import load_as_text
from corestack_cli.inputs.columns import NONE
from corestack_cli.inputs.discover import find_files, suffix_of
from corestack_cli.inputs.plan import FilePlan, Model, Plan, Source
from corestack_cli.storage.address import expand, is_remote, relative_to
from corestack_cli.storage.store import is_store

PATH_SETTINGS = ("labels", "folds", "costs")

_COMPANIONS = ("ids", "labels", "folds")
_ROLES = ("id_col", "label_col", "fold_col")
_LISTS = (
    *_ROLES,
    "pred_col",
    "slice_col",
    "trust",
    "drop",
    "columns",
    "classes",
    "label_values",
    "files",
    *_COMPANIONS,
)
_PLAN_KEYS = [field.name for field in fields(Plan) if field.name != "reasons"]
_SETTING_KEYS = [field.name for field in fields(OofSettings)]
_SOURCE_KEYS = [field.name for field in fields(Source)]
_OF_THE_TARGET = {"task", "positive", "ignore_label", "labels", "label_col"}


@dataclass(frozen=True)
class SourcesFile:
    plan: Plan
    settings: Mapping[str, Any]
    """The options of `oof` that it states."""

    @property
    def files(self) -> list[str]:
        return [file for source in self.plan.sources for file in (source.file, *source.companions)]

    def applied_to(self, settings: OofSettings) -> OofSettings:
        """Options that were given win over the file."""
        given = options_given(settings)
        return replace(settings, **{key: value for key, value in self.settings.items() if key not in given})


def plan_with(settings: OofSettings, listed: SourcesFile | None) -> Plan:
    """What the options and a sources file state. An option that overrides it reopens what rests on it."""
    plan, own = (listed.plan, listed.settings) if listed else (Plan(), {})
    overriding = {name for name in options_given(settings) if getattr(settings, name) != own.get(name)}
    stated: dict[str, Any] = {name: getattr(settings, name) for name in overriding if name in _PLAN_KEYS}
    for role in overriding.intersection(_ROLES):
        stated[role] = _role_names(stated[role])
        reopened: dict[str, Any] = {role: None}
        plan = replace(plan, files={path: replace(file, **reopened) for path, file in plan.files.items()})
    if overriding & _OF_THE_TARGET:
        plan = replace(plan, classes=None, label_values=(), unnamed_columns=())
    if overriding & {"id_col", "labels", "folds", "fold_col"}:
        plan = replace(plan, repeats=None, rows_of=None, order="file")
    return replace(plan, **stated)


def read_sources(sources: Sequence[str]) -> SourcesFile | None:
    """The sources YAML, if that is what the user gave."""
    paths = [path for path in sources if suffix_of(path) in (".yaml", ".yml") and not is_store(path)]
    if not paths:
        return None
    path = paths[0]
    if len(sources) > 1:
        raise InputError(f"{path}: a sources file stands alone. List the other files in it.")
    content = load_as_text(path)
    if not isinstance(content, dict) or not isinstance(content.get("models"), dict) or not content["models"]:
        raise InputError(
            f"{path} needs `models:`, with a file for each. `oof --dry-run -o sources.yaml` writes one."
        )

    def beside(file: str) -> str:
        return file if "://" in file else str(Path(path).parent / file)

    models = {
        name: _model(entry, beside, f"{path}, model {name!r}")
        for name, entry in content.pop("models").items()
    }
    by_file = from_plain(content.pop("files", None) or {}, dict[str, dict[str, Any]], f"{path}, files")
    given = _checked(content, [*_PLAN_KEYS, *_SETTING_KEYS], path, but=_COMPANIONS)
    given |= {key: beside(given[key]) for key in PATH_SETTINGS if isinstance(given.get(key), str)}
    plan = from_plain({key: value for key, value in given.items() if key in _PLAN_KEYS}, Plan, path)
    files = {
        beside(file): from_plain(
            _checked(own, ["csv", *_ROLES], f"{path}, {file}"), FilePlan, f"{path}, {file}"
        )
        for file, own in by_file.items()
    }
    roles: dict[str, Any] = {role: _role_names(given[role]) for role in _ROLES if role in given}
    plan = replace(plan, models=models, files=files, **roles)

    options = {key: value for key, value in given.items() if key in _SETTING_KEYS}
    options |= {
        role: ",".join(options[role]) or None for role in ("label_col", "fold_col") if role in options
    }
    parsed = from_plain(options, OofSettings, path)
    return SourcesFile(plan, {key: getattr(parsed, key) for key in options})


def with_listed_files(sources: Sequence[str]) -> list[str]:
    """All that reading `sources` may open. A file that is listed but absent is its reader's to refuse."""
    listed = read_sources(sources)
    return [*sources, *(file for file in (listed.files if listed else ()) if is_remote(file) or expand(file))]


def written_out(plan: Plan, settings: OofSettings, target: str) -> dict[str, Any]:
    """The plan as a sources file to be kept at `target`."""

    def relative(path: str) -> str:
        return path if "://" in path else relative_to(str(Path(target).parent), path)

    spent = {"pred_col", "model_col", *_PLAN_KEYS}
    content = {name: getattr(settings, name) for name in options_given(settings) if name not in spent}
    content = {
        "task": plan.task,
        **_stated(replace(plan, models={}, files={}, skipped={}, reasons=())),
        **content,
    }
    content |= {key: relative(content[key]) for key in PATH_SETTINGS if key in content}
    files = {path: _stated(own) for path, own in plan.files.items()}
    content["models"] = {name: _written_model(model, relative) for name, model in plan.models.items()}
    content["files"] = {relative(path): own for path, own in files.items() if own}
    content["skipped"] = {relative(path): why for path, why in plan.skipped.items()}
    return dict(to_plain({key: value for key, value in content.items() if value != {}}))


def _written_model(model: Model, relative: Callable[[str], str]) -> dict[str, Any]:
    entries = [_stated(source) for source in model.sources]
    for entry in entries:
        entry |= {key: relative(entry[key]) for key in ("file", *_COMPANIONS) if key in entry}
    shared = {
        key: own
        for key, own in entries[0].items()
        if key != "file" and all(e.get(key) == own for e in entries)
    }
    rest = [{key: value for key, value in entry.items() if key not in shared} for entry in entries]
    files = [entry["file"] if len(entry) == 1 else entry for entry in rest]
    return {"files": files, **shared} | ({"combine": model.combine} if model.combine else {})


def _stated(record: Any) -> dict[str, Any]:
    """A dataclass's fields that are not at their defaults."""
    values = ((field, getattr(record, field.name)) for field in fields(record))
    return {field.name: value for field, value in values if value != field.default and value != {}}


def _model(entry: object, beside: Callable[[str], str], where: str) -> Model:
    """Keys beside `files` are for all of them, and each may have its own."""
    written = entry if isinstance(entry, dict) else {"files": entry}
    written = {"files" if key == "file" else key: value for key, value in written.items()}
    shared = _checked(written, [*_SOURCE_KEYS, "files", "combine"], where)
    combine, entries = shared.pop("combine", None), []
    for item in from_plain(shared.pop("files", []), list[str | dict[str, Any]], where):
        own = (
            _checked(item, _SOURCE_KEYS, where, but=_COMPANIONS) if isinstance(item, dict) else {"file": item}
        )
        entries += [own | {"file": path} for path in _paths(beside(from_plain(own.get("file"), str, where)))]
    if not entries:
        raise InputError(f"{where} needs a file.")
    for kind in _COMPANIONS:
        listed = from_plain(shared.pop(kind, []), list[str], where)
        if len(listed) not in (0, 1, len(entries)):
            raise InputError(f"{where} must list one file of {kind} for each of its files.")
        for own, path in zip(entries, listed * len(entries), strict=False):
            own.setdefault(kind, path)
    for own in entries:
        own |= {kind: beside(str(own[kind])) for kind in _COMPANIONS if kind in own}
    return from_plain({"sources": [shared | own for own in entries], "combine": combine}, Model, where)


def _paths(pattern: str) -> list[str]:
    """A folder or a glob stands for its files."""
    return (
        [file.path for file in find_files([pattern])] if is_remote(pattern) or expand(pattern) else [pattern]
    )


def _checked(
    mapping: Mapping[str, Any], keys: Sequence[str], where: str, but: Sequence[str] = ()
) -> dict[str, Any]:
    """Keys may be spelt as options are, and a lone value stands for a list, in all `but` these."""
    given = {key.replace("-", "_"): value for key, value in mapping.items() if value not in ("", "null", "~")}
    if unknown := [key for key in given if key not in keys]:
        raise InputError(
            f"{where}: unknown key {listing(unknown)}. The keys are {', '.join(dict.fromkeys(keys))}."
        )
    if isinstance(given.get("where"), dict):
        given["where"] = {name: _as_list(values) for name, values in given["where"].items()}
    return {
        key: _as_list(value) if key in _LISTS and key not in but else value for key, value in given.items()
    }


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _role_names(given: str | Sequence[str]) -> tuple[str, ...]:
    return tuple(name for name in ([given] if isinstance(given, str) else given) if name != NONE)
