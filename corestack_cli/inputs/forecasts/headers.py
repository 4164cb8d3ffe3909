"""The levels that columns' names give, as `q05`, `0.1` and `ETS-lo-80` do."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from corestack_cli.inputs.naming import without_role

_NUMBER = r"(?P<number>\d{1,2}[_p]\d+|\d*\.?\d+%?)"
_MARK = r"(?:quantile|percentile|pctl?|ql|q|p)[_\- =]?"
_FORMS = [
    re.compile(form, re.IGNORECASE)
    for form in (
        rf"(?:(?P<owner>.*?)[_\-. /])?{_MARK}{_NUMBER}",
        rf"{_MARK}{_NUMBER}[_\-. /](?P<owner>.+)",
        r"(?:(?P<owner>.*?)[_\- /])?(?P<number>0\.\d+%?|\d*\.?\d+%)",
    )
]
_INTERVAL = re.compile(r"(?P<owner>.+)-(?P<side>lo|hi)-(?P<width>\d{1,2}(?:\.\d+)?)")
_MEDIAN = re.compile(r"(?:(?P<owner>.*)[_\-. /])?median", re.IGNORECASE)


@dataclass(frozen=True)
class LevelColumns:
    """One model's columns."""

    owner: str
    """What their names call it, if anything."""
    levels: dict[str, float]
    """By column, in the table's order."""
    are_intervals: bool = False
    """As Nixtla's libraries write them, with the point forecast in place of any median."""

    @property
    def model(self) -> str:
        return without_role(self.owner)


def level_columns(columns: Sequence[str]) -> list[LevelColumns]:
    numbers: dict[str, dict[str, str]] = {}
    ends: dict[str, dict[str, float]] = {}
    for name in columns:
        if found := _INTERVAL.fullmatch(name):
            reach = float(found["width"]) / (200 if found["side"] == "hi" else -200)
            ends.setdefault(found["owner"], {})[name] = round(0.5 + reach, 10)
        elif found := next(filter(None, (form.fullmatch(name) for form in _FORMS)), None):
            numbers.setdefault(found["owner"] or "", {})[name] = found["number"]
    medians = {found["owner"] or "": name for name in columns if (found := _MEDIAN.fullmatch(name))}
    groups = []
    for owner in dict.fromkeys([*ends, *numbers]):
        levels = ends.get(owner) or _levels(numbers[owner])
        middle = medians.get(owner) or (owner if owner in ends and owner in columns else None)
        if levels and middle and 0.5 not in levels.values():
            levels[middle] = 0.5
        if levels:
            groups.append(LevelColumns(owner, {n: levels[n] for n in columns if n in levels}, owner in ends))
    return groups


def _levels(numbers: dict[str, str]) -> dict[str, float]:
    """Bare digits are percentages, as in `q5`; or decimals, as in `q025`; or tenths, as in `q1, q5, q9`.

    The first reading that has levels on both sides of one half is taken, or else the first that reaches it.
    """
    if all(text.endswith("%") for text in numbers.values()):
        levels = {name: round(float(text[:-1]) / 100, 10) for name, text in numbers.items()}
        return levels if _are_levels(levels.values()) else {}
    texts = [re.sub(r"[_p]", ".", text.lower().rstrip("%")) for text in numbers.values()]
    readings = [
        [round(_level(text, whole), 10) for text, whole in zip(texts, wholes, strict=True)]
        for wholes in (
            [float(text) / 100 for text in texts],
            [float(text) / 10 ** max(2, len(text)) for text in texts],
            [float("0." + text.replace(".", "")) for text in texts],
            [float(text) / 10 for text in texts],
        )
    ]
    sound = [levels for levels in readings if _are_levels(levels)]
    best = min(sound, key=lambda levels: not min(levels) < 0.5 < max(levels), default=[])
    return dict(zip(numbers, best, strict=False))


def _level(text: str, if_whole: float) -> float:
    if "." not in text:
        return if_whole
    return float(text) if float(text) < 1 else float(text) / 100


def _are_levels(levels: Collection[float]) -> bool:
    return len(set(levels)) == len(levels) and min(levels) > 0 and 0.5 <= max(levels) < 1
