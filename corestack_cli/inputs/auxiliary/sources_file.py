"""The sources YAML, in which a user says what cannot be guessed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import msgspec

from corestack_cli.core.errors import InputError
from corestack_cli.core.records import from_plain
from corestack_cli.core.scales import Scale
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.option import options_given
from corestack_cli.core.wording import listing
from corestack_cli.formats.yaml_text import load_as_text
from corestack_cli.inputs.discover import suffix_of
from corestack_cli.storage.address import expand, is_remote, relative_to
from corestack_cli.storage.store import is_store

PATH_SETTINGS = ("labels", "folds", "costs")
_MODEL_PATHS = ("files", "labels", "folds", "ids")
_LISTS = ("id_col", "pred_col", "trust", "drop")


class ModelSource(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    files: tuple[str, ...]
    """Several are the model's folds."""
    columns: tuple[str, ...] = ()
    classes: tuple[str, ...] = ()
    """The class of each column."""
    scale: Scale | None = None
    part: str | None = None
    """What a file of several models calls this one."""
    labels: tuple[str, ...] = ()
    """With `folds` and `ids`: a file for each of `files`, with the same rows."""
    folds: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()


@dataclass(frozen=True)
class SourcesFile:
    models: Mapping[str, ModelSource]
    settings: Mapping[str, Any]

    @property
    def files(self) -> list[str]:
        return [
            file for model in self.models.values() for key in _MODEL_PATHS for file in getattr(model, key)
        ]

    def applied_to(self, settings: OofSettings) -> OofSettings:
        """Options that were given win over the file."""
        given = options_given(settings)
        return replace(settings, **{key: value for key, value in self.settings.items() if key not in given})


def read_sources(sources: Sequence[str]) -> SourcesFile | None:
    """The sources YAML, if that is what the user gave."""
    paths = [path for path in sources if suffix_of(path) in (".yaml", ".yml") and not is_store(path)]
    if not paths:
        return None
    if len(sources) > 1:
        raise InputError(f"{paths[0]}: a sources file stands alone. List the other files in it.")
    path = paths[0]
    content = load_as_text(path)
    if not isinstance(content, dict) or not isinstance(content.get("models"), dict) or not content["models"]:
        raise InputError(
            f"{path} needs `models:`, with a file for each. `oof --dry-run -o sources.yaml` writes one."
        )
    models = {name: _model(entry, path, name) for name, entry in content.pop("models").items()}
    allowed = [field.name for field in fields(OofSettings)]
    given = _normalised(content, _LISTS)
    if unknown := [key for key in given if key not in allowed]:
        raise InputError(
            f"{path}: unknown key {listing(unknown)}. The keys are models, {', '.join(allowed)}."
        )
    parsed = from_plain(given, OofSettings, path)
    values = {key: getattr(parsed, key) for key in given}
    paths_beside = {key: _beside(path, values[key]) for key in PATH_SETTINGS if key in values}
    return SourcesFile(models, values | paths_beside)


def with_listed_files(sources: Sequence[str]) -> list[str]:
    """All that reading `sources` may open. A file that is listed but absent is its reader's to refuse."""
    listed = read_sources(sources)
    return [*sources, *(file for file in (listed.files if listed else ()) if is_remote(file) or expand(file))]


def draft_sources(
    oof: Mapping[str, Any], paths: Mapping[str, str], settings: OofSettings, target: str
) -> dict[str, Any]:
    """What was understood, as a sources file to be kept at `target`. `paths` has each file's real path."""

    def relative(path: str) -> str:
        return path if "://" in path else relative_to(str(Path(target).parent), path)

    chosen = {name: getattr(settings, name) for name in options_given(settings) if name != "pred_col"}
    chosen |= {key: relative(chosen[key]) for key in PATH_SETTINGS if key in chosen}
    found = {key: oof.get(f"{key}_file", "") for key in ("labels", "folds")}
    chosen |= {key: relative(paths[file]) for key, file in found.items() if file in paths}
    columns = oof["columns"]
    guessed = {
        "id_col": not any("ids" in source for source in oof["sources"].values()) and columns.get("ids"),
        "label_col": ",".join(columns.get("labels", ())),
        "fold_col": columns.get("fold"),
    }
    models = {
        name: source
        | {key: [relative(paths[file]) for file in source[key]] for key in _MODEL_PATHS if key in source}
        for name, source in oof["sources"].items()
    }
    known = {key: value for key, value in guessed.items() if value}
    return {"task": oof["task"], **known, **chosen, "models": models}


def _model(entry: object, path: str, name: str) -> ModelSource:
    written = entry if isinstance(entry, dict) else {"files": entry}
    given = {"files" if key == "file" else key: value for key, value in written.items()}
    where = f"{path}, model {name!r}"
    model = from_plain(_normalised(given, (*_MODEL_PATHS, "columns", "classes")), ModelSource, where)
    if not model.files or not name:
        raise InputError(f"{path}: each model needs a name and a file.")
    paths = {key: tuple(_beside(path, file) for file in getattr(model, key)) for key in _MODEL_PATHS}
    return msgspec.structs.replace(model, **paths)


def _normalised(mapping: Mapping[str, Any], lists: Sequence[str]) -> dict[str, Any]:
    """Keys spelt as options are, a lone value where a list is due, and blanks."""
    given = {key.replace("-", "_"): value for key, value in mapping.items() if value not in ("", "null", "~")}
    return {
        key: [value] if key in lists and isinstance(value, str) else value for key, value in given.items()
    }


def _beside(path: str, file: str) -> str:
    return file if "://" in file else str(Path(path).parent / file)
