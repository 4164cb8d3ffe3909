"""Declaring a setting together with its help text."""

from dataclasses import field
from typing import TypeVar

T = TypeVar("T")


def option(default: T, description: str, metavar: str | None = None) -> T:
    """A dataclass field that the command line offers as `--field-name`.

    Its type may be `bool`, `int`, `float`, `str`, a `Literal` of words, any of these `| None`, or
    `tuple[str, ...]` for an option that can be repeated.
    """
    return field(default=default, metadata={"help": description, "metavar": metavar})
