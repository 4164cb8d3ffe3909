"""From groups of columns in files to named models."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing
from corestack_cli.inputs.guess.evidence import are_the_same
from corestack_cli.inputs.guess.grouping import Group
from corestack_cli.inputs.guess.row_keys import has_ids, share_of_rows
from corestack_cli.inputs.guess.sample import FileSample
from corestack_cli.inputs.naming import without_fold, without_role

Parts = Mapping[str, tuple[FileSample, Sequence[Group]]]
"""The rows and the groups of columns of each model that a long table names, or under "" of any other."""

_NUMBERED = re.compile(r"(?:(.+)[_.\- /])?(f|k|cv|part|rank|shard)?_?(\d{1,3})", re.IGNORECASE)
_PART_WORDS = ("part", "rank", "shard")


@dataclass(frozen=True, eq=False)
class Proposal:
    """Some rows of one model."""

    name: str
    file: FileSample
    group: Group
    part: str | None = None

    @property
    def where(self) -> str:
        return self.file.path if self.part is None else f"{self.file.path} ({self.name})"


def numbered_name(name: str) -> tuple[str, str, int] | None:
    """`("lgb", "rank", 1)` for `lgb_rank1`."""
    found = _NUMBERED.fullmatch(name)
    return found and (without_role(found[1] or "") or "model", (found[2] or "").lower(), int(found[3]))


def with_numbered_folds(files: Sequence[FileSample], rows: Collection[int]) -> list[FileSample]:
    """`lgb_0` and `lgb_1` are one model if they hold different rows. `rows` are likely counts of them all."""
    families: dict[tuple[str, str], dict[FileSample, int]] = {}
    for file in files:
        if file.fold is None and file.stated is None and (numbered := numbered_name(file.model)):
            families.setdefault(numbered[:2], {})[file] = numbered[2]
    families = {key: family for key, family in families.items() if len(family) > 1}
    renamed = {
        file: replace(file, model=name, fold=number)
        for (name, word), family in families.items()
        if _hold_different_rows(list(family), rows, is_likely=bool(word) or len(families) > 1)
        for file, number in family.items()
    }
    return [renamed.get(file, file) for file in files]


def _hold_different_rows(files: Sequence[FileSample], rows: Collection[int], is_likely: bool) -> bool:
    first, second = files[:2]
    if has_ids(first) and has_ids(second):
        return share_of_rows(first, second) < 0.25
    if sum(file.n_rows for file in files) in rows:
        return True
    labelled = [file.label_file for file in (first, second)]
    if not (is_likely and all(file.roles.labels for file in labelled)):
        return False
    return not are_the_same(*(file.matrix(file.roles.labels) for file in labelled))


def proposals_of(parts: Parts, is_only_file: bool) -> list[Proposal]:
    """The models of one file, from its groups in each part that a long table has."""
    file = next(iter(parts.values()))[0]
    is_long = len(parts) > 1 or (is_only_file and "" not in parts and file.model in ("", "model"))
    found = []
    for value, (rows, groups) in parts.items():
        is_listed = is_only_file and file.planes and groups and not is_positional(groups[0].name)
        if len(groups) == 1 and not is_listed:
            found.append(Proposal(value if is_long else "", rows, groups[0], value if is_long else None))
            continue
        for name, group in zip(_names_of([group.name for group in groups]), groups, strict=True):
            prefix = f"{value}/" if is_long else ""
            found.append(Proposal(prefix + name, rows, group, prefix + group.name))
    return found


def stated_part(parts: Parts, file: FileSample) -> Parts:
    """The one model of a file that its entry in a sources YAML means."""
    found = proposals_of(parts, is_only_file=True)
    wanted = file.stated.part if file.stated else None
    chosen = found if len(found) == 1 else [proposal for proposal in found if proposal.part == wanted]
    if len(chosen) != 1:
        raise InputError(
            f"{file.path} holds several models. For {file.model!r}, give `columns`, or `part`: one of "
            f"{listing(proposal.part for proposal in found)}."
        )
    return {"": (chosen[0].file, [chosen[0].group])}


def named(by_file: Sequence[Sequence[Proposal]]) -> list[Proposal]:
    """A model in a table of several is named by that table alone, unless another file has that name too."""
    pairs = {(p.file.model, p.name or p.file.model) for proposals in by_file for p in proposals}
    owners, n_files = Counter(name for _, name in pairs), len({model for model, _ in pairs})

    def full_name(proposal: Proposal, is_clear: bool) -> str:
        name, model = proposal.name, proposal.file.model
        if is_positional(name):
            return f"{model if n_files > 1 else 'model'}_{int(name[1:]) - 1}"
        return model if not name else name if is_clear else f"{model}/{name}"

    result = []
    for proposals in by_file:
        is_clear = n_files == 1 or all(
            owners[p.name] == 1 and without_role(p.name) for p in proposals if p.name
        )
        result += [replace(proposal, name=full_name(proposal, is_clear)) for proposal in proposals]
    return result


def _names_of(parts: Sequence[str]) -> list[str]:
    """A model keeps its column's name, less role words. Columns that are folds of one model share a name."""
    bare = ["/".join(filter(None, map(without_role, part.split("/")))) for part in parts]
    counts = Counter(bare)
    names = [name if name and counts[name] == 1 else part for name, part in zip(bare, parts, strict=True)]
    unfolded = [without_role(without_fold(name)) for name in names]
    counts = Counter(unfolded)
    pairs = zip(unfolded, names, strict=True)
    return [own if counts[own] > 1 and without_fold(name) != name else name for own, name in pairs]


def bare_name(part: str) -> str:
    """Less its role words and its fold."""
    return "/".join(filter(None, (without_role(without_fold(own)) for own in part.split("/")))) or part


def is_part(file: FileSample) -> bool:
    """Whether it is what one of several processes wrote, and no fold."""
    return (numbered_name(file.stem) or ("", "", 0))[1] in _PART_WORDS


def is_positional(part: str | None) -> bool:
    return part is not None and part.startswith("#") and part[1:].isdigit()


def by_name(proposals: Iterable[Proposal]) -> dict[str, list[Proposal]]:
    models: dict[str, list[Proposal]] = {}
    for proposal in sorted(proposals, key=lambda proposal: (proposal.name, proposal.file.fold or 0)):
        models.setdefault(proposal.name, []).append(proposal)
    return models
