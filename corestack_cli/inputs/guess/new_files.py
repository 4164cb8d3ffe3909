"""Which files of new predictions hold which of the pool's models."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing
from corestack_cli.inputs.discover import InputFile
from corestack_cli.inputs.guess.folder import list_folder, may_hold_a_model
from corestack_cli.inputs.guess.models import (
    Proposal,
    numbered_name,
)
from corestack_cli.inputs.guess.new_columns import (
    NewSearch,
    of_own_file,
    of_shared_file,
    open_new,
)
from corestack_cli.inputs.guess.opening import (
    open_companions,
)
from corestack_cli.inputs.guess.rows import Given
from corestack_cli.inputs.guess.sample import FileSample, Kind
from corestack_cli.inputs.naming import files_of_side, fold_of, match_names, role_of, without_role
from corestack_cli.inputs.oof_plan import OofPlan
from corestack_cli.inputs.open_files import OpenFiles

NO_SUCH_MODEL = "not named for any of the pool's models"

Named = dict[InputFile, tuple[str, int | None]]
"""Each file's model and fold."""


@dataclass(frozen=True)
class FoundModels:
    proposals: Sequence[Proposal]
    companions: Mapping[Kind, Sequence[FileSample]] = field(default_factory=dict)
    skipped: Mapping[str, str] = field(default_factory=dict)
    label_fault: str | None = None
    clue: str = ""


def models_without_files(sources: Sequence[str], oof: OofPlan, files: OpenFiles) -> set[str]:
    """Those that plainly have no new predictions: none, if a file that is left over could be misnamed.

    A file that is named for a model is not opened.
    """
    folder = list_folder(sources)
    models = _named_for_models(files_of_side([f for f in folder.data if f not in folder.kinds], "test"), oof)
    unfound = set(oof.models) - {model for model, _ in models.values()}
    search = NewSearch(oof, unfound, Given(replace(oof.plan, models={}), model_col=oof.model_col), files)
    proposals = in_folder(sources, search).proposals if unfound else []
    used = {proposal.file.file for proposal in proposals}
    spare = (file for file, (model, _) in models.items() if model not in oof.models and file not in used)
    if any(without_role(file.parts[-1]) and may_hold_a_model(file, models.keys() - {file}) for file in spare):
        return set()
    return unfound - {proposal.name for proposal in proposals}


def in_folder(sources: Sequence[str], search: NewSearch) -> FoundModels:
    """Opens only the files that are named for the wanted models, unless some model has none."""
    folder, oof = list_folder(sources), search.oof
    named_so = {f: kind for f, kind in folder.kinds.items() if without_role(f.parts[-1]) not in oof.models}
    rest = [file for file in folder.data if file not in named_so]
    own = files_of_side(rest, "test")
    # Where both sides lie together, a plain `y` is of the out-of-fold rows.
    tests = {file: kind for file, kind in named_so.items() if role_of(file.typed_parts) == "test"}
    plain = {
        f: kind
        for f, kind in named_so.items()
        if role_of(f.parts[-1:]) == "plain" and kind not in tests.values()
    }
    of_side = tests | (plain if len(own) == len(rest) else {})
    unreadable: dict[InputFile, InputError] = {}
    kinds = open_companions(of_side, search.files, "test", search.given, unreadable)
    own += [file for file in of_side if file not in kinds and file not in unreadable]
    companions: dict[Kind, list[FileSample]] = {}
    for kind, sample in kinds.values():
        if kind != "folds":
            companions.setdefault(kind, []).append(sample)

    named = _without_checkpoints(_named_for_models(own, oof))
    search.files.open_all({file.path: None for file, (model, _) in named.items() if model in search.wanted})
    proposals = [
        p
        for file, (model, fold) in named.items()
        if model in search.wanted
        for p in of_own_file(file, model, fold, search)
    ]
    clue = f" Found {listing(dict.fromkeys(model for model, _ in named.values()), 12)}." if own else ""
    others = [file for file, (model, _) in named.items() if model not in oof.models]
    needed = set(search.wanted) - {proposal.name for proposal in proposals}
    for file in others if needed else ():
        try:
            sample = open_new(file, *named[file], search)
            proposals += [p for p in of_shared_file(sample, search) if p.name in needed]
        except InputError as error:
            clue += f"\n{error}"
    used = {proposal.file.path for proposal in proposals}
    skipped = {file.path: NO_SUCH_MODEL for file in others if file.named and file.path not in used}
    return FoundModels(proposals, companions, skipped, next(map(str, unreadable.values()), None), clue)


def _without_checkpoints(named: Named) -> Named:
    """Beside a model's `test_nn.pt`, a file with only its name, such as `nn_fold0.pt`, is no part of it."""
    roles = {file: role_of(file.parts[-1:]) for file in named}
    tested = {model for file, (model, _) in named.items() if roles[file] == "test"}
    return {file: own for file, own in named.items() if roles[file] != "plain" or own[0] not in tested}


def _named_for_models(files: Sequence[InputFile], oof: OofPlan) -> Named:
    """`lgb_0` and `lgb_1` are folds if no file is named for the model `lgb`."""
    models = match_names(files, oof.models)
    if len(oof.models) == len(set(models)) == 1 and not oof.source(oof.models[0]).part:
        models = [oof.models[0]] * len(models)
    unfound = set(oof.models) - set(models)
    result: Named = {}
    for file, model in zip(files, models, strict=True):
        numbered = numbered_name(model) if model not in oof.models else None
        result[file] = (
            (numbered[0], numbered[2]) if numbered and numbered[0] in unfound else (model, fold_of(file))
        )
    counts = Counter(model for model, _ in result.values())
    pairs = zip(result.items(), models, strict=True)
    return {
        file: own if counts[own[0]] > 1 or own[0] == model else (model, None) for (file, own), model in pairs
    }
