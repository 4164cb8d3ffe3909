"""Declaring a setting together with its help text."""

from dataclasses import field, fields
from typing import Any, TypeVar

T = TypeVar("T")


def option(default: T, description: str, metavar: str | None = None, lists: bool = False) -> T:
    """A dataclass field that the command line offers as `--field-name`.

    Its type may be `bool`, `int`, `float`, `str`, a `Literal` of words, any of these `| None`, or
    `tuple[str, ...]` for an option that can be repeated. A text that `lists` names has commas between
    them, and they may be given one by one too.
    """
    return field(default=default, metadata={"help": description, "metavar": metavar, "lists": lists})


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def options_given(settings: Any) -> list[str]:
    """The names of the dataclass's fields that differ from their defaults."""
    return [one.name for one in fields(settings) if getattr(settings, one.name) != one.default]
