"""Settings from keyword arguments, or from the `settings` of a manifest."""

import dataclasses
import os
from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from corestack_cli.core.records import from_plain, to_plain

T = TypeVar("T")


def settings_from(options: Mapping[str, Any], kind: type[T]) -> T:
    """Build the dataclass `kind` from those of `options` that are its fields."""
    fields: Any = dataclasses.fields(kind)  # type: ignore[arg-type]
    plain = {
        field.name: _as_declared(options[field.name], field) for field in fields if field.name in options
    }
    return from_plain(plain, kind, "Options")


def refuse_unknown(options: Mapping[str, Any], *kinds: Any, but: Collection[str] = ()) -> None:
    known = sorted({field.name for kind in kinds for field in dataclasses.fields(kind)}.difference(but))
    if unknown := sorted(set(options).difference(known)):
        raise TypeError(f"unknown option {unknown[0]!r}; the options are {', '.join(known)}")


def _as_declared(value: Any, field: dataclasses.Field[Any]) -> Any:
    """Python callers write `tau=0.85`, `keep="vit"` and `labels=Path(...)`."""
    if field.default == ():
        many = [value] if isinstance(value, str | os.PathLike) else value or ()
        return [_text(item) for item in many]
    if value is not None and field.type == str | None:
        return _text(value)
    return to_plain(value)


def _text(value: object) -> str:
    return os.fspath(value) if isinstance(value, os.PathLike) else str(value)
