"""One model saved twice: in two formats, whole and by fold, or in a file of its own and in a wide table."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.formats.lazy import pieces_of
from corestack_cli.inputs.guess.models import Proposal, by_name
from corestack_cli.inputs.guess.row_keys import has_ids
from corestack_cli.inputs.load.loaded_file import load_sources
from corestack_cli.inputs.plan import Plan, Source


@dataclass(frozen=True)
class _Version:
    """All of one model's rows, once."""

    sources: Mapping[Proposal, Source]
    plan: Plan

    @property
    def first(self) -> Proposal:
        return next(iter(self.sources))

    @property
    def preference(self) -> tuple[bool, bool, bool, bool]:
        first, scale = self.first, self.sources[self.first].scale
        return first.group.is_hard, not has_ids(first.file), bool(first.part), scale != "probabilities"

    @cached_property
    def moments(self) -> Floats:
        """Of its last column. No order of the rows changes them."""
        bare = Plan(task=self.plan.task, classes=self.plan.classes, label_values=self.plan.label_values)
        total = np.zeros(3)
        for proposal, source in self.sources.items():
            alone = replace(source, ids=None, labels=None, folds=None)
            (model,) = load_sources({proposal.name: alone}, bare, proposal.file.files).models
            for last in (piece[:, -1].astype(np.float64) for piece in pieces_of(model.values)):
                total += len(last), np.nansum(np.abs(last)), np.nansum(last**2)
        return total

    def why_needless(self, other: "_Version") -> str | None:
        own, theirs = self.first, other.first
        if own.name == theirs.name and own.group.is_hard and not theirs.group.is_hard:
            return f"hard labels, beside the numbers of {theirs.file.file.shown}"
        # Two files that each hold one model under a name of its own are copies, which the report points out.
        is_also_in_a_table = bool(own.part or theirs.part) and own.file.path != theirs.file.path
        may_be_same = own.name == theirs.name or (is_also_in_a_table and not own.file.stated)
        # Under one name, one of the two may well have been rounded.
        is_namesake = own.name.rpartition("/")[2] == theirs.name.rpartition("/")[2] and is_also_in_a_table
        if may_be_same and np.allclose(
            self.moments, other.moments, rtol=3e-3 if is_namesake else 1e-5, atol=0
        ):
            return f"the same as {theirs.file.file.shown}"
        return None


def without_duplicates(
    sources: Mapping[Proposal, Source], plan: Plan, skipped: dict[str, str]
) -> list[Proposal]:
    versions = [
        _Version({proposal: sources[proposal] for proposal in own}, plan)
        for proposals in by_name(sources).values()
        for own in _versions(proposals)
    ]
    kept: dict[str, _Version] = {}
    tables: list[_Version] = []
    for version in sorted(versions, key=lambda version: version.preference):
        first = version.first
        rivals = list(kept.values()) if first.part else [*tables, *filter(None, [kept.get(first.name)])]
        if why := next(filter(None, map(version.why_needless, rivals)), None):
            skipped |= {proposal.file.path: why for proposal in version.sources}
        elif first.name in kept:
            raise InputError(
                f"{kept[first.name].first.where} and {first.where} would both be the model {first.name!r}. "
                "Rename one, or list the files in a sources YAML."
            )
        else:
            kept[first.name] = version
            if first.part:
                tables.append(version)
    return [proposal for version in kept.values() for proposal in version.sources]


def _versions(proposals: Sequence[Proposal]) -> list[list[Proposal]]:
    """A file with no fold is a version by itself. So is one file of each fold."""
    versions: dict[object, list[Proposal]] = {}
    seen: Counter[int] = Counter()
    paths: dict[str, object] = {}
    for proposal in sorted(proposals, key=lambda p: (p.group.is_hard, p.file.path.rpartition(".")[2])):
        path, fold = proposal.file.path, proposal.file.fold
        if proposal.file.stated:
            paths[path] = "stated"
        elif path not in paths:
            paths[path] = path if fold is None else seen[fold]
            seen[fold or 0] += fold is not None
        versions.setdefault(paths[path], []).append(proposal)
    return [sorted(own, key=lambda proposal: proposal.file.fold or 0) for own in versions.values()]
