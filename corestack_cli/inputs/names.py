"""What a column's name suggests. Names only rank candidates: the data decide which there are.

Names are compared as lower-case words, so `yTrue` is `y_true`.
"""

import re

from corestack_cli.inputs.naming import PREDICTION_WORDS, STRONG_PREDICTION_WORDS, words_of

_PREDICTIONS = STRONG_PREDICTION_WORDS | {"hat", "forecast", "forecasts", "estimate", "estimated", "fitted"}
_SCORES = frozenset({"score", "scores", "confidence", "conf", "output", "outputs", "p", "risk", "model"})
_LEARNERS = re.compile(
    r"x?gb[a-z]{0,5}|lgbm?|lightgbm|cat|cb|catboost|h?gbm?|rf|et|lr|ridge|lasso|svm|sv[cr]|knn|mlp|[cdr]?nn"
    r"|lstm|gru|s?arimax?|ets|prophet|s?naive|persistence|ensemble|blend|stack(ed|ing)?"
)
_TRUTHS = frozenset({"true", "truth", "groundtruth", "gt", "gold", "actual", "actuals", "ytrue", "real"})
_TRUTHS |= {"obs", "observed", "measured"}
_LABELS = frozenset({"target", "targets", "label", "labels"})
_LOOSE_LABELS = frozenset({"class", "classes", "outcome", "response", "answer", "answers", "category"})
_FILLERS = frozenset({"ground", "standard", "value", "values", "name", "encoded"})
_FILLERS |= {"id", "ids", "idx", "index"}
_SIDES = frozenset({"oof", "train", "val", "valid", "validation", "test", "holdout", "all"})
_FOLDS = frozenset({"fold", "folds", "kfold", "kfolds", "cvfold"})
_LOOSE_FOLDS = frozenset({"cv", "cv_id", "cv_index", "cv_split", "split", "split_id", "resample"})
_IDS = frozenset({"id", "ids", "uid", "uuid", "guid", "key", "filename", "filenames", "fname", "filepath"})
_ID_ENDINGS = frozenset({"file", "path", "paths", "image", "img", "sample", "subject", "patient", "name"})
_TIMES = frozenset({"date", "datetime", "timestamp", "ds"})
_ROW_NUMBERS = re.compile(r"(\w+_)?(index|indices|idx)|rows?(_(n|no|num|number|ids))?")
_FRAME_INDEX = re.compile(r"unnamed_0(_\d+)?|index_level_\d+|level_0")
_MODELS = re.compile(
    r"(model|learner|estimator|algorithm|algo|classifier|method)(_name|_id)?|wflow_id|config"
)
_DATA_SETS = re.compile(r"(data_?set|task|target|outcome|endpoint|variable|property)(_name)?")
_REPEATS = re.compile(r"(repeat|repetition|rep|seed|run|iteration)(_id|_index)?")
_MEASURES = frozenset(
    {"error", "errors", "err", "residual", "residuals", "resid", "loss", "logloss", "correct", "diff", "mae"}
    | {"mse", "rmse", "ape", "auc", "accuracy", "std", "stddev", "sd", "var", "variance", "entropy", "margin"}
    | {"uncertainty", "threshold", "time", "seconds", "latency", "nll", "brier", "rank", "se", "max", "top"}
)
_BOUNDS = frozenset({"lower", "upper", "lo", "hi", "lwr", "upr", "ci"})
_QUANTILE = re.compile(r"(^|_)(q|quantile|pct)_(0_)?(?!50?(_|$))\d{1,3}(_|$)")
_SCALE = re.compile(r"(?<![a-z])(log(_1_p|_10|_2|its?|probs?)?|ln|pct|percent|rounded)(?![a-z])")
_HARD = frozenset({"y", "label", "labels", "class", "hard", "binary", "target", "idx", "id", "index"})

SURE_LABEL, PARTLY_TRUE, LABEL, NAMED_ELSEWHERE, MAYBE_LABEL = 6, 5, 4, 3, 1
"""Ranks of a label's name: `y_true`, `true_price`, `target`, one that another file gives, and `class`."""
CERTAIN_LABEL = SURE_LABEL + 1
"""Of columns that the user named, or that pair with the predictions' one for one."""


def label_rank(name: str) -> int:
    """From 0 for a name that is not a label's, to `SURE_LABEL` for one that can be nothing else."""
    words = set(words_of(name)) - _SIDES
    if words & _PREDICTIONS or words & _MEASURES & {"error", "correct", "diff"}:
        return 0
    is_plain = words <= _TRUTHS | _LABELS | _LOOSE_LABELS | _FILLERS | {"y", "ys"}
    if words & _TRUTHS:
        return SURE_LABEL if is_plain else PARTLY_TRUE
    if is_plain and (words & _LABELS or ("y" in words and words_of(name) != ["y"])):
        return LABEL
    if words in ({"y"}, {"ys"}):
        return MAYBE_LABEL + 1
    return MAYBE_LABEL if words & (_LABELS | {"y"}) or (is_plain and words & _LOOSE_LABELS) else 0


def is_prediction(name: str) -> bool:
    return bool(_PREDICTIONS.intersection(words_of(name)) or re.fullmatch(r"p(_?\d+)?", name))


def is_surely_prediction(name: str) -> bool:
    """As `y_prob` and `lgb_pred` are. `FloodProbability` may be what is predicted."""
    doubtful = ("prob", "probability") if own_words(name) else ()
    return is_prediction("_".join(word for word in words_of(name) if word not in doubtful))


def is_learner(name: str) -> bool:
    return any(_LEARNERS.fullmatch(word) for word in (*words_of(name), *re.split(r"[\W_]", name.lower())))


def may_be_prediction(name: str) -> bool:
    """As `score` and `lgb` may, which could also be features."""
    return is_learner(name) or not _SCORES.isdisjoint(words_of(name))


def is_blend(name: str) -> bool:
    return not {"ensemble", "blend", "blended", "stacked"}.isdisjoint(words_of(name))


def is_measure(name: str) -> bool:
    """As `abs_error` and `pred_std` are. So is the model `lgb_mae`, which only its values can tell."""
    words = set(words_of(name))
    return bool(words & _MEASURES or (words & _PREDICTIONS and words & _TRUTHS))


def is_bound(name: str) -> bool:
    """Of an interval around a prediction."""
    return not _BOUNDS.isdisjoint(words_of(name)) or _QUANTILE.search(spelt(name)) is not None


def without_scale(name: str) -> str:
    """`pred` for `pred_log1p`."""
    return spelt(_SCALE.sub("", spelt(name)))


def is_fold(name: str) -> bool:
    words = words_of(name)
    plain = not PREDICTION_WORDS.intersection(words) - {"oof"}
    return plain and bool(_FOLDS.intersection(words) or "_".join(words) in _LOOSE_FOLDS)


def side_flag(name: str) -> str | None:
    """`train` for `is_train`, and likewise `test` and `oof`."""
    flag = re.fullmatch(r"i[sn]_?(train|test|oof)(ing)?(_set|_row)?", spelt(name))
    return flag[1] if flag else None


def is_id(name: str) -> bool:
    words = words_of(name)
    glued = len(words) == 1 and words[0].endswith("id") and not words[0].endswith(("valid", "rid", "oid"))
    return bool((_IDS | _TIMES).intersection(words) or _ID_ENDINGS.intersection(words[-1:]) or glued)


def names_an_id(cell: str) -> bool:
    """As a header does. An id itself, such as `id_7`, has digits."""
    return is_id(cell) and not re.search(r"\d", cell)


def is_time(name: str) -> bool:
    return not _TIMES.isdisjoint(words_of(name))


def is_plain_id(name: str) -> bool:
    return words_of(name) in (["id"], ["ids"], ["row", "id"])


def is_row_number(name: str) -> bool:
    return _ROW_NUMBERS.fullmatch(spelt(name)) is not None


def is_frame_index(name: str) -> bool:
    """What pandas calls an index that had no name."""
    return _FRAME_INDEX.fullmatch(spelt(name)) is not None


def is_model(name: str) -> bool:
    return _MODELS.fullmatch(spelt(name)) is not None


def is_data_set(name: str) -> bool:
    return _DATA_SETS.fullmatch(spelt(name)) is not None


def is_repeat(name: str) -> bool:
    return _REPEATS.fullmatch(spelt(name)) is not None


def spelt(name: str) -> str:
    """`y_true` for `yTrue`."""
    return "_".join(words_of(name))


def own_words(name: str) -> tuple[str, ...]:
    """The words that do not just say "prediction": `lgb` in `lgb_pred_label`."""
    plain = _PREDICTIONS | PREDICTION_WORDS | _HARD | {"p", "confidence"}
    return tuple(word for word in words_of(name) if word not in plain)


def owner_words(name: str) -> tuple[str, ...]:
    """The words that say whose it is: `lgb` in both `lgb_val_labels` and `oof_lgb`."""
    return tuple(word for word in own_words(name) if word not in _TRUTHS | _LABELS | _SIDES | _IDS)
