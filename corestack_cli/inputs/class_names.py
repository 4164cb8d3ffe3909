"""Reading class names out of column names, and telling when two spellings are one class."""

import os
import re
import unicodedata
from collections.abc import Iterable, Sequence

from corestack_cli.formats.cells import number_text

_NUMBER = re.compile(
    r"[+\-]?(?:0|[1-9]\d*)(?:[.,]0+)?|[+\-]?\d+\.\d*[1-9]|[+\-]?\d(?:\.\d+)?e[+\-]\d\d", re.ASCII
)
_TRUTHS = {"false": "0", "true": "1"}
SEPARATORS = "_.- :=/([])"


def class_key(name: str) -> str:
    """The same for `1`, `1.0` and `True`, and for names that differ in case or punctuation."""
    text = unicodedata.normalize("NFC", name).strip().casefold()
    if _NUMBER.fullmatch(text) and len(text) < 40:
        return number_text(float(text.replace(",", ".")))
    return _TRUTHS.get(text) or re.sub(r"[\s_.\-]+", "_", text)


def positions_in(names: Sequence[str], known: Sequence[str]) -> list[int]:
    """Where each name is in `known`, or -1. An exact match comes before one by `class_key`."""
    exact = {name: index for index, name in enumerate(known)}
    loose: dict[str, int] = {}
    if not all(name in exact for name in names):
        for index, name in enumerate(known):
            loose[class_key(name)] = -1 if class_key(name) in loose else index
    return [exact[name] if name in exact else loose.get(class_key(name), -1) for name in names]


def as_integers(names: Iterable[str]) -> list[int] | None:
    keys = [class_key(name) for name in names]
    return [int(key) for key in keys] if all(re.fullmatch(r"-?[0-9]{1,18}", key) for key in keys) else None


def in_class_order(names: Iterable[str]) -> tuple[str, ...]:
    """Numbers by value and text by code point, which is the order of scikit-learn's `classes_`."""
    listed = sorted(names)
    try:
        return tuple(sorted(listed, key=lambda name: float(class_key(name).replace("_", "."))))
    except ValueError:
        return tuple(listed)


def class_names(columns: Sequence[str], known: Sequence[str]) -> tuple[str, ...]:
    """The columns' names less what they all start and end with, keeping as much as `known` classes need."""
    prefix = os.path.commonprefix(list(columns))  # noqa: RUF071 (these are not paths)
    suffix = os.path.commonprefix([name[::-1] for name in columns])[::-1]  # noqa: RUF071
    starts = [at for at in range(len(prefix), 0, -1) if all(_may_start(name, at) for name in columns)]
    shortest = min(map(len, columns))
    ends = [at for at in range(len(suffix), 0, -1) if at < shortest and suffix[-at] in SEPARATORS]
    options = [
        tuple(name[start : len(name) - end] for name in columns)
        for start in (*starts[:8], 0)
        for end in (*ends[:8], 0)
    ]
    usable = [names for names in options if all(names)] or [tuple(columns)]
    return max(usable, key=lambda names: sum(at >= 0 for at in positions_in(names, known)))


def _may_start(name: str, at: int) -> bool:
    return at < len(name) and (name[at - 1] in SEPARATORS or (name[at - 1].isalpha() and name[at].isdigit()))
