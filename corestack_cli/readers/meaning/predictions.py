"""Which of the columns that have no other role hold predictions."""

from collections.abc import Sequence

from corestack_cli.readers.decode.table import Column, FileTable
from corestack_cli.readers.meaning import vocabulary
from corestack_cli.readers.meaning.columns import side_by_side
from corestack_cli.readers.scales import is_distribution


def prediction_columns(table: FileTable, free: Sequence[Column]) -> tuple[str, ...]:
    """Those that add up to 1; else those named like predictions; else the fractions."""
    numeric = [column for column in free if column.numeric]
    fractions = [column.name for column in numeric if not column.discrete]
    named = [column for column in free if vocabulary.is_prediction(column.name)]
    chosen = _distribution(table, [c for c in named if c.numeric]) or _distribution(table, numeric)
    if not chosen or any(name not in chosen for name in fractions if vocabulary.is_prediction(name)):
        return _by_name(named, numeric)
    return chosen


def _distribution(table: FileTable, columns: Sequence[Column]) -> tuple[str, ...]:
    """The columns that add up to 1, once any hard labels and derived columns before them are left out."""
    single = [column for column in columns if column.width == 1]
    if len(single) < len(columns) or all(column.discrete for column in single):
        return ()
    underived = [column for column in single if not vocabulary.is_derived(column.name)]
    fractional = [column for column in underived if not column.discrete]
    options = [single, underived, *(underived[start:] for start in (1, 2, 3)), underived[:-1], fractional]
    names = ([column.name for column in option] for option in options if len(option) > 1)
    return next((tuple(option) for option in names if is_distribution(side_by_side(table, option))), ())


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
            return _with_siblings(soft, others)
    if not soft:
        return tuple(column.name for column in sound)
    covered = {vocabulary.own_words(column.name) for column in soft} | {()}
    hard = [column for column in sound if column.numeric and vocabulary.own_words(column.name) not in covered]
    return tuple(column.name for column in numeric if column in soft or column in hard)


def _with_siblings(soft: Sequence[Column], others: Sequence[Column]) -> tuple[str, ...]:
    """A class that is never predicted has a column of zeros, which still belongs with the fractions."""
    return tuple(c.name for c in others if c in soft or (len(soft) > 1 and not c.filled.any()))
