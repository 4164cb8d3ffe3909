"""Settings from keyword arguments, or from the `settings` of a manifest."""

import dataclasses
import os
from collections.abc import Collection, Iterable, Mapping
from typing import Any, TypeVar

from corestack_cli.core.errors import InputError
from corestack_cli.core.records import from_plain, to_plain

T = TypeVar("T")


def settings_from(options: Mapping[str, Any], kind: type[T]) -> T:
    """Build the dataclass `kind` from those of `options` that are its fields. `None` is the default."""
    fields: Any = dataclasses.fields(kind)  # type: ignore[arg-type]
    plain = {
        field.name: _as_declared(value, field)
        for field in fields
        if (value := options.get(field.name)) is not None
    }
    return from_plain(plain, kind, "Options")


def refuse_unknown(options: Mapping[str, Any], *kinds: Any, but: Collection[str] = ()) -> None:
    known = sorted({field.name for kind in kinds for field in dataclasses.fields(kind)}.difference(but))
    if unknown := sorted(set(options).difference(known)):
        raise TypeError(f"unknown option {unknown[0]!r}; the options are {', '.join(known)}")


def _as_declared(value: Any, field: dataclasses.Field[Any]) -> Any:
    """Python callers write `tau=0.85`, `keep="vit"` and `labels=Path(...)`."""
    if field.default == ():
        return [_text(item) for item in (value if _is_many(value) else [value])]
    if field.type != str | None:
        return to_plain(value)
    if not _is_many(value):
        return _text(value)
    if field.metadata.get("lists"):
        return ",".join(map(_text, value))
    raise InputError(f"{field.name} takes one name or path, not {type(value).__name__}.")


def _is_many(value: object) -> bool:
    return isinstance(value, Iterable) and not isinstance(value, str | os.PathLike)


def _text(value: object) -> str:
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
