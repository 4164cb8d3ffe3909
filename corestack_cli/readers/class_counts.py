"""How many training rows each class had: by name, or as bare numbers in the order of the classes."""

from collections.abc import Mapping, Sequence
from contextlib import closing

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.readers.decode.formats import decode
from corestack_cli.readers.decode.lazy import Scratch
from corestack_cli.readers.discover import suffix_of
from corestack_cli.readers.meaning.yaml_text import load_as_text

_FORMS = "Give a table of `class,count`, a YAML or JSON mapping, or one count for each class in order."


def read_class_counts(path: str, classes: Sequence[str]) -> Floats:
    """The `(C,)` counts of `classes`."""
    names, counts = _from_yaml(path) if suffix_of(path) in (".yaml", ".yml", ".json") else _from_table(path)
    if not (np.isfinite(counts) & (counts >= 0)).all():
        raise InputError(f"--class-counts {path}: every count must be a number, 0 or more.")
    if names is None:
        if len(counts) != len(classes):
            raise InputError(
                f"--class-counts {path} has {len(counts):,} counts for {len(classes):,} classes. {_FORMS}"
            )
        return counts
    by_name = dict(zip(names, counts, strict=True))
    if len(by_name) < len(names):
        raise InputError(f"--class-counts {path} names a class twice.")
    if missing := [name for name in classes if name not in by_name]:
        raise InputError(
            f"--class-counts {path} has no count for {', '.join(map(repr, missing[:10]))}. {_FORMS}"
        )
    return np.array([by_name[name] for name in classes])


def _from_yaml(path: str) -> tuple[list[str] | None, Floats]:
    content = load_as_text(path)
    names, counts = (
        (list(content), list(content.values())) if isinstance(content, Mapping) else (None, content)
    )
    try:
        return names, np.array([float(count) for count in counts])
    except (TypeError, ValueError):
        raise InputError(f"--class-counts {path} holds something other than counts. {_FORMS}") from None


def _from_table(path: str) -> tuple[list[str] | None, Floats]:
    with closing(Scratch()) as scratch:
        table = decode(path, scratch)
        columns = list(table.columns)
        count = next((name for name in columns if name.casefold() in ("count", "counts")), columns[-1])
        others = [name for name in columns if name != count]
        if len(others) > 1 or not table.columns[count].numeric:
            raise InputError(f"--class-counts {path} has the columns {', '.join(columns[:10])}. {_FORMS}")
        loaded = table.load([[count]], others, scratch)
        counts = np.asarray(loaded.numbers[0][:], np.float64).ravel()
        if not others:
            return None, counts
        coded = loaded.cells[others[0]].coded()
        spelt = [*coded.values, ""]
        return [spelt[code] for code in coded.codes], counts
