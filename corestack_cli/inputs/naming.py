"""What a file's path says: its model's name, whether it holds OOF or test rows, and which fold."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from typing import Literal

from corestack_cli.inputs.discover import InputFile

Side = Literal["oof", "test"]

_OOF_WORDS = frozenset({"oof", "oofs", "val", "valid", "validation", "cv", "holdout", "heldout", "dev"})
_TEST_WORDS = frozenset({"test", "sub", "subs", "submission", "submissions", "submit"})
_INNER_SIDES = {
    **dict.fromkeys(_OOF_WORDS - {"cv", "dev"}, "oof"),
    **dict.fromkeys(_TEST_WORDS | {"tst"}, "test"),
    **dict.fromkeys(("train", "trn"), "train"),
}
"""Inside a name these may mean anything, unless another file's name differs by just such a word."""
PREDICTION_WORDS = frozenset(
    {"pred", "preds", "predict", "predicted", "prediction", "predictions", "yhat", "ypred", "oof", "oofs"}
    | {"prob", "probs", "proba", "probas", "probability", "probabilities", "softmax"}
    | {"logit", "logits", "logprob", "logprobs", "score", "scores"}
)
STRONG_PREDICTION_WORDS = PREDICTION_WORDS - {"score", "scores"}
"""A score may as well be a feature, a label or a metric."""
_ROLE = "|".join(
    [
        "out[_-]of[_-]fold",
        "all[_-]folds?",
        "y_(?:pred|prob|proba|score|hat)s?",
        *sorted((_OOF_WORDS | _TEST_WORDS | PREDICTION_WORDS | {"train"}) - {"dev"}),
    ]
)
_LEADING_ROLE = re.compile(rf"^\.?(?:{_ROLE})(?:[_.\- ]+|$)", re.IGNORECASE)
_TRAILING_ROLE = re.compile(rf"[_.\- ]+(?:{_ROLE})$", re.IGNORECASE)
_FOLD_SCORE = r"[_\- ](?:val_?)?(?:auc|acc|loss|logloss|score|cv|f1|rmse|mae)[_=]?\d*\.\d+"
_FOLD = re.compile(
    rf"(?:^|[_.\- ]+)(?:k?fold|split)[_\-= ]?(\d{{1,6}})(?:_?of_?\d+)?(?:{_FOLD_SCORE})?(?=$|[_.\- ])",
    re.IGNORECASE,
)
_SCORE = re.compile(r"[_\- ](?:(?:cv|lb|auc|acc|rmse|score)[_=]?\d*\.\d+|0\.[1-9]\d{3,})$", re.IGNORECASE)
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+|[^\W\d_A-Za-z]+")


def words_of(name: str) -> list[str]:
    """`['train', 'resample', '0']` for `trainResample0`."""
    return [word.lower() for word in _WORD.findall(name)]


@lru_cache(maxsize=4096)
def without_role(name: str) -> str:
    """The name less its leading and trailing role words, such as `oof` and `pred`. May be empty."""
    while (shorter := _TRAILING_ROLE.sub("", _LEADING_ROLE.sub("", name))) != name:
        name = shorter
    return name


def fold_of(file: InputFile) -> int | None:
    """The fold in the file's name or in the folders just above it, as in `lgb_fold3.csv`."""
    marks = (_FOLD.search(part) for part in reversed(file.typed_parts))
    return next((int(mark[1]) for mark in marks if mark), None)


def files_of_side(files: Sequence[InputFile], side: Side) -> list[InputFile]:
    """Where OOF and test files lie together, those of one side. Files that are all alike are all kept."""
    paths = _own_ends([file.parts for file in files])
    roles = _roles_among(paths)
    names = [_bare("/".join(map(without_role, path))) for path in paths]
    twins = {name for name, role in zip(names, roles, strict=True) if role == side}
    if side == "oof":
        # The twin of `oof_X` is in-sample if it is `train_X`, and of the test rows if it is `pred_X`.
        unwanted = {"test"} if set(roles) != {"test"} else set()
    else:
        unwanted = {"oof", "train"} if "test" in roles or "pred" in roles else set()
    return [
        file
        for file, role, name in zip(files, roles, names, strict=True)
        if role not in unwanted and (role == side or name not in twins)
    ]


def _roles_among(paths: Sequence[tuple[str, ...]]) -> list[str]:
    """`role_of` each, where `exp1_val_lgb` and `exp1_sub_lgb` also show each other's."""
    roles = [role_of(path) for path in paths]
    inner = [
        next((_INNER_SIDES[word] for word in words_of(path[-1]) if word in _INNER_SIDES), role)
        if role in ("plain", "pred")
        else role
        for path, role in zip(paths, roles, strict=True)
    ]
    sides: dict[str, set[str]] = {}
    bare = [_bare("/".join(path)) for path in paths]
    for name, side in zip(bare, inner, strict=True):
        sides.setdefault(name, set()).add(side)
    return [
        side if len(sides[name] & {"oof", "test", "train"}) > 1 else role
        for name, side, role in zip(bare, inner, roles, strict=True)
    ]


def model_names(files: Sequence[InputFile]) -> list[str]:
    """Each file's model: its stem, or else the folders that tell it from the others.

    The files of one model's folds get the same name. So do files that nothing tells apart.
    """
    lone = _lone_folds(files)
    paths = [_cleaned(file.parts, keep_fold=file in lone) for file in files]
    distinct = list(dict.fromkeys(paths))
    stems = Counter(path[-1] for path in distinct)
    clashing = [path for path in distinct if stems[path[-1]] > 1 or not path[-1]]
    names = {path: path[-1] for path in distinct}
    names.update(zip(clashing, _told_apart(clashing), strict=True))
    for path in distinct:
        if len(path) > 1 and clashing and names[path].casefold() == path[-2].casefold():
            names[path] = path[-2]
    if len(clashing) == 1 and not clashing[0][-1]:
        # Only a folder that the user spelt out may name a model, so that moving the files changes nothing.
        typed = _cleaned(files[paths.index(clashing[0])].typed_parts, keep_fold=False)
        names[clashing[0]] = next(filter(None, reversed(typed)), "")
    return [names[path] or "model" for path in paths]


def match_names(files: Sequence[InputFile], models: Sequence[str]) -> list[str]:
    """`model_names` for new files, each spelt as the one of `models` that it stands for, if any."""
    names = respelt(model_names(files), models)
    unmatched = set(models) - set(names)
    paths = [_cleaned(file.parts, keep_fold=False) for file in files]
    in_folder = Counter(path[:-1] for path in set(paths))
    for index, (file, path) in enumerate(zip(files, paths, strict=True)):
        # A folder names its only file, or its plain `submission`, even with no others to tell it from.
        by_folder = in_folder[path[:-1]] == 1 or not path[-1]
        folders = [part for part in path[-5:-1] if part] if by_folder else []
        aliases = [path[-1], without_role(file.parts[-1]), "/".join(path[-2:]), *reversed(folders)]
        if names[index] not in models:
            names[index] = next((alias for alias in aliases if alias in unmatched), names[index])
    return names


def without_fold(name: str) -> str:
    return _FOLD.sub("", name).lstrip("_.- ") if _FOLD.search(name) else name


def respelt(names: Sequence[str], models: Sequence[str]) -> list[str]:
    """Each name as the one of `models` that differs only in case, separators, role words or shared words.

    Or in a score at the end of one of the two: `lgb_0.8123` is `lgb`, but not `lgb_0.8099`.
    """
    unmatched = set(models) - set(names)
    by_key = _unique((_key(model), model) for model in unmatched)
    by_bare = _unique((_bare(model), model) for model in unmatched)
    unscored = _unique((_bare(_SCORE.sub("", model)), model) for model in unmatched)
    cores = _unique(zip(_without_shared_words(models), models, strict=True))
    distinct = list(dict.fromkeys(names))
    guesses = {
        name: by_key.get(_key(name))
        or by_bare.get(_bare(name))
        or cores.get(core)
        or by_bare.get(_bare(_SCORE.sub("", name)))
        or unscored.get(_bare(name))
        for name, core in zip(distinct, _without_shared_words(distinct), strict=True)
        if name not in models
    }
    sure = _unique((model, name) for name, model in guesses.items() if model in unmatched and model)
    renamed = {name: model for model, name in sure.items()}
    return [renamed.get(name, name) for name in names]


def _key(name: str) -> str:
    return re.sub(r"[_\-/ ]+", "_", name.casefold())


def _bare(name: str) -> str:
    """Less the role words anywhere in it: `lgb_v1` for `lgb_oof_v1` and for `lgbTestPreds_v1`."""
    return "_".join(w for w in words_of(name) if w not in _INNER_SIDES and w not in PREDICTION_WORDS)


def _unique(pairs: Iterable[tuple[str, str]]) -> dict[str, str]:
    listed = list(pairs)
    counts = Counter(key for key, _ in listed)
    return {key: value for key, value in listed if key and counts[key] == 1}


def _without_shared_words(names: Sequence[str]) -> list[str]:
    """Each name less the words that all of them start or end with."""
    words = [tuple(_key(name).split("_")) for name in names]
    return ["_".join(own) for own in _trimmed(words)] if len(names) > 1 else ["" for _ in names]


def _trimmed(paths: Sequence[tuple[str, ...]]) -> list[tuple[str, ...]]:
    return [path[::-1] for path in _own_ends([path[::-1] for path in _own_ends(paths)])]


def _own_ends(paths: Sequence[tuple[str, ...]]) -> list[tuple[str, ...]]:
    """Each path less the start that all of them share, but never less its last part."""
    shared = len(os.path.commonprefix([path[:-1] for path in paths]))  # noqa: RUF071 (part by part)
    return [path[shared:] for path in paths]


def role_of(parts: Sequence[str]) -> str:
    """`test`, `oof` or `train` by the last of `parts` that says so; else `pred` or `plain`."""
    for part in reversed(parts):
        words = words_of(part)
        ends = {*words[:1], *words[-1:]}
        if ("test" in words and "oof" not in words) or ends & _TEST_WORDS:
            return "test"
        if "oof" in words or ends & _OOF_WORDS:
            return "oof"
        if "train" in ends:
            return "train"
    return "pred" if PREDICTION_WORDS.intersection(words_of(parts[-1])) else "plain"


def _cleaned(parts: Sequence[str], keep_fold: bool) -> tuple[str, ...]:
    return tuple(without_role(part if keep_fold else without_fold(part)) for part in parts)


def _lone_folds(files: Sequence[InputFile]) -> set[InputFile]:
    """Files with no sibling of another fold, where a `fold5` is just part of the name."""
    paths = [_cleaned(file.parts, keep_fold=False) for file in files]
    counts = Counter(paths)
    return {file for file, path in zip(files, paths, strict=True) if counts[path] == 1}


def _told_apart(paths: Sequence[tuple[str, ...]]) -> list[str]:
    filled = [tuple(part for part in path if part) for path in paths]
    if len(paths) < 2:
        return ["".join(path[-1:]) for path in filled]
    trimmed = _trimmed(filled)
    shared = {part for part in trimmed[0] if all(part in path for path in trimmed)}
    return ["/".join([part for part in path if part not in shared] or path[-1:]) for path in trimmed]
