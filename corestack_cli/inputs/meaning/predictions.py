"""Which of the columns that have no other role hold predictions."""

import re
from collections.abc import Sequence

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.scales import is_distribution
from corestack_cli.inputs.decode.table import Column, FileTable
from corestack_cli.inputs.meaning import vocabulary
from corestack_cli.inputs.meaning.columns import explained, side_by_side
from corestack_cli.inputs.naming import role_of, words_of

_MOST_FOLDS = 25
_CLOSE = 0.6
_LOGARITHM = re.compile(r"(^|_)(log(_1_p|_10|_2)?|ln)(_|$)")
_CLASS_PREFIX = re.compile(r"p|(prob|pred|conf|score)[a-z]*", re.IGNORECASE)


def prediction_columns(table: FileTable, free: Sequence[Column]) -> tuple[str, ...]:
    """Those that add up to 1; else those named like predictions; else the fractions."""
    free = _without_doubles(free)
    numeric = [column for column in free if column.numeric]
    named = [column for column in free if vocabulary.is_prediction(column.name)]
    chosen = _distribution(table, [c for c in named if c.numeric]) or _distribution(table, numeric)
    taken = set(chosen)
    rest = [column for column in named if not column.discrete and column.name not in taken]
    if chosen and not _may_be_models(rest, side_by_side(table, chosen)):
        return chosen
    return _or_confidence(_by_name(named, numeric), table, numeric)


def _without_doubles(free: Sequence[Column]) -> list[Column]:
    """Less `logits` beside `probs`, `train_pred` beside `oof_pred`, and a `cv_score` for each fold."""
    soft = [column for column in free if not column.discrete and vocabulary.is_prediction(column.name)]
    logits = [column for column in soft if vocabulary.is_logit(column.name)]
    train, oof = ([column for column in soft if role_of([column.name]) == role] for role in ("train", "oof"))
    chances = [column for column in soft if not vocabulary.is_logit(column.name)]
    doubles = _twins(logits, chances) | _twins(train, oof) | _logarithms(soft)
    metrics = {c.name for c in soft if vocabulary.is_fold_score(c.name) and c.distinct <= _MOST_FOLDS}
    doubles |= metrics if len(metrics) < len(soft) else set()
    return [column for column in free if column.name not in doubles]


def _twins(columns: Sequence[Column], others: Sequence[Column]) -> set[str]:
    """Those of `columns` that are of the same model and class as one of `others`."""
    if not columns:
        return set()
    owners = {(vocabulary.owner_words(other.name), other.width) for other in others}
    return {c.name for c in columns if (vocabulary.owner_words(c.name), c.width) in owners}


def _logarithms(soft: Sequence[Column]) -> set[str]:
    """As `pred_log` is of `pred`, if they rank the rows alike. If not, it may be a logistic model."""
    by_name = {vocabulary.spelt(column.name): column for column in soft}
    pairs = ((log, by_name.get(_LOGARITHM.sub("_", name).strip("_"), log)) for name, log in by_name.items())
    return {
        log.name
        for log, plain in pairs
        if plain is not log
        and plain.width == log.width
        and np.mean(np.diff(log.head.ravel()[np.lexsort((log.head.ravel(), plain.head.ravel()))]) < 0) < 0.02
    }


def _may_be_models(rest: Sequence[Column], distribution: Array) -> bool:
    """One column beside three classes is no model. Beside two it may be, unless it is their peak."""
    if distribution.shape[1] > 2:
        return sum(column.width for column in rest) > 1
    peak = distribution.max(axis=1)
    return any(c.head.shape != peak.shape or not np.allclose(c.head, peak, atol=1e-3) for c in rest)


def _or_confidence(chosen: tuple[str, ...], table: FileTable, numeric: Sequence[Column]) -> tuple[str, ...]:
    """With no other fractions, a `confidence` is the score of a binary model."""
    if any(not table.columns[name].discrete or table.columns[name].distinct > 2 for name in chosen):
        return chosen
    sure = [c.name for c in numeric if not c.discrete and words_of(c.name)[-1:] in (["confidence"], ["conf"])]
    return tuple(sure) if len(sure) == 1 else chosen


def _distribution(table: FileTable, columns: Sequence[Column]) -> tuple[str, ...]:
    """The columns that add up to 1, once any hard labels and derived columns before them are left out."""
    single = [column for column in columns if column.width == 1]
    if len(single) < len(columns) or all(column.discrete for column in single):
        return ()
    underived = [column for column in single if not vocabulary.is_derived(column.name)]
    fractional = [column for column in underived if not column.discrete]
    options = [single, underived, *(underived[start:] for start in (1, 2, 3)), underived[:-1], fractional]
    names = ([column.name for column in option] for option in options if len(option) > 1)
    chosen = next((option for option in names if is_distribution(side_by_side(table, option))), [])
    return _without_stray_zeros([table.columns[name] for name in chosen])


def _without_stray_zeros(columns: Sequence[Column]) -> tuple[str, ...]:
    """Zeros are a class that is never predicted, unless all the others start alike, as `prob.cat` does."""
    leads = [re.split(r"[_.\- ]", column.name)[0] for column in columns]
    usual = [lead for lead, column in zip(leads, columns, strict=True) if not column.blank]
    prefixed = len(usual) > 1 == len(set(usual)) and bool(_CLASS_PREFIX.fullmatch(usual[0]))
    return tuple(c.name for c, lead in zip(columns, leads, strict=True) if not prefixed or lead == usual[0])


def _by_name(named: Sequence[Column], numeric: Sequence[Column]) -> tuple[str, ...]:
    sound = [column for column in named if not vocabulary.is_derived(column.name)]
    others = [c for c in numeric if c not in named and not vocabulary.is_derived(c.name)]
    soft = [column for column in sound if not column.discrete]
    if not soft:
        unnamed_soft = [c for c in others if not c.discrete and not vocabulary.mentions_label(c.name)]
        chances = unnamed_soft and all(c.filled.min() >= 0 and c.filled.max() <= 1 for c in unnamed_soft)
        wide = [column for column in others if column.width > 1 and not column.discrete]
        soft = wide or (unnamed_soft if chances or not sound else [])
        soft = soft or [column for column in others if not column.discrete and not sound]
        if soft and not sound:
            # A class that is never predicted has a column of zeros, which still belongs with the fractions.
            return tuple(c.name for c in others if c in soft or (len(soft) > 1 and c.blank))
    if not soft:
        return tuple(column.name for column in sound)
    covered = {vocabulary.own_words(column.name) for column in soft} | {()}
    hard = [column for column in sound if column.numeric and vocabulary.own_words(column.name) not in covered]
    return tuple(column.name for column in numeric if column in soft or column in hard)


def with_unmarked_models(table: FileTable, chosen: Sequence[str], free: Sequence[Column]) -> tuple[str, ...]:
    """Beside `blend_pred`, several columns such as `lgb` and `xgb` that follow it closely are models too."""
    first = table.columns[chosen[0]]
    if first.discrete or first.width > 1 or not all(map(vocabulary.own_words, chosen)):
        return tuple(chosen)
    taken = set(chosen)
    unmarked = (c for c in free if c.name not in taken and c.width == 1 and not c.discrete)
    close = {
        column.name
        for column in unmarked
        if not (vocabulary.is_derived(column.name) or vocabulary.mentions_label(column.name))
        and explained(column.head[:, None], first.head[:, None]) > _CLOSE
    }
    taken |= close if len(close) > 1 else set()
    return tuple(column.name for column in free if column.name in taken)
