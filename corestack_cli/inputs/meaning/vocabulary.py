"""What a column's name suggests. Names are compared as lower-case words, so `yTrue` is `y_true`."""

import re

from corestack_cli.inputs.naming import PREDICTION_WORDS, STRONG_PREDICTION_WORDS, words_of

_PREDICTIONS = PREDICTION_WORDS | {"hat"}
_SURE_LABELS = frozenset({"true", "truth", "groundtruth", "gt", "gold", "actual", "actuals", "ytrue"})
_SURE_LABELS |= {"obs", "observed"}
_LABELS = frozenset({"y", "ys", "target", "targets", "label", "labels"})
_LOOSE_LABELS = frozenset({"class", "classes", "outcome", "response", "answer", "answers", "category"})
_LABEL_FILLERS = frozenset({"ground", "standard", "value", "values", "id", "idx", "index", "name", "encoded"})
_SIDES = frozenset({"oof", "train", "val", "valid", "validation", "test", "holdout", "all"})
_FOLDS = frozenset({"fold", "folds", "kfold", "kfolds", "cvfold"})
_LOOSE_FOLDS = frozenset({"cv", "cv_id", "cv_index", "cv_split", "split", "split_id", "resample"})
_IDS = frozenset({"id", "ids", "uid", "uuid", "guid", "key", "filename", "filenames", "fname", "filepath"})
_ID_ENDINGS = frozenset({"file", "path", "paths", "image", "img", "sample", "subject", "patient", "name"})
_TIMES = frozenset({"date", "datetime", "timestamp", "ds"})
_ROW_NUMBERS = re.compile(
    r"(\w+_)?(index|indices|idx)|rows?(_(n|no|num|number|ids))?|unnamed_0(_\d+)?|index_level_\d+|level_0"
)
_MODELS = re.compile(
    r"(model|learner|estimator|algorithm|algo|classifier|method)(_name|_id)?|wflow_id|config"
)
_REPEATS = re.compile(r"(repeat|repetition|rep|seed|run|iteration)(_id|_index)?")
_WEIGHTS = re.compile(r"(sample_|row_|case_)?weights?|w")
_DERIVED = frozenset(
    {"error", "errors", "err", "residual", "residuals", "resid", "loss", "logloss", "correct", "diff", "mae"}
    | {"mse", "rmse", "ape", "auc", "accuracy", "std", "stddev", "sd", "var", "variance", "entropy", "margin"}
    | {"uncertainty", "lower", "upper", "threshold", "time", "seconds", "latency", "epoch", "nll", "brier"}
)
_PLAIN_DERIVED = re.compile(
    r"(max|top_?1?)_(prob|proba|probability|score|logit)|(pred\w*_)?(rank|conf\w*)"
    r"|se(_fit)?|(y_?)?(pred[a-z]*|hat)_(lo|hi|se)|\w+_(lo|hi)_\d\d"
    r"|(p|prob[a-z]*)_(of_)?(true|gt|target)_(class|label)|(true|gt|target)_(class|label)_prob[a-z]*"
)
_HARD_WORDS = frozenset({"y", "label", "labels", "class", "hard", "binary", "target", "idx", "id", "index"})


def is_prediction(name: str) -> bool:
    return bool(_PREDICTIONS.intersection(words_of(name)) or re.fullmatch(r"p(_?\d+)?", name))


def is_surely_prediction(name: str) -> bool:
    """As `y_prob` and `lgb_pred` are. `FloodProbability` and `exam_score` may be what is predicted."""
    doubtful = {"score", "scores", *(("prob", "probability") if own_words(name) else ())}
    return is_prediction("_".join(word for word in words_of(name) if word not in doubtful))


def label_rank(name: str) -> int:
    """0 for a name that is not a label's, and up to 3 for one that can be nothing else."""
    words = set(words_of(name)) - _SIDES
    if not words or not words <= _SURE_LABELS | _LABELS | _LOOSE_LABELS | _LABEL_FILLERS:
        return 0
    return 3 if words & _SURE_LABELS else 2 if words & _LABELS else 1 if words & _LOOSE_LABELS else 0


def is_surely_label(name: str) -> bool:
    """A feature may be called `y` or `class`, but not `target`."""
    return label_rank(name) > 1 and name.lower() != "y"


def says_true(name: str) -> bool:
    """As `y_true` and `actual_price` do. `prob_true` is the probability of a class called so."""
    words = set(words_of(name))
    return bool(words & _SURE_LABELS) and not words & STRONG_PREDICTION_WORDS - {"oof", "oofs"}


def mentions_label(name: str) -> bool:
    """As `true_cat` and `label_3` do."""
    words = set(words_of(name))
    return len(words) > 1 and bool(words & (_SURE_LABELS | _LABELS)) and words.isdisjoint(_PREDICTIONS)


def is_logit(name: str) -> bool:
    return not {"logit", "logits", "logprob", "logprobs"}.isdisjoint(words_of(name))


def is_fold(name: str) -> bool:
    words = words_of(name)
    plain = not PREDICTION_WORDS.intersection(words) - {"oof"}
    return plain and bool(_FOLDS.intersection(words) or "_".join(words) in _LOOSE_FOLDS)


def side_flag(name: str) -> str | None:
    """`train` for `is_train`, and likewise `test` and `oof`."""
    flag = re.fullmatch(r"i[sn]_?(train|test|oof)(ing)?(_set|_row)?", spelt(name))
    return flag[1] if flag else None


def is_fold_score(name: str) -> bool:
    return re.fullmatch(r"(cv|fold|oof|val|valid|best)_score", spelt(name)) is not None


def is_id(name: str) -> bool:
    words = words_of(name)
    glued = len(words) == 1 and words[0].endswith("id") and not words[0].endswith(("valid", "rid", "oid"))
    return bool((_IDS | _TIMES).intersection(words) or _ID_ENDINGS.intersection(words[-1:]) or glued)


def is_plain_id(name: str) -> bool:
    return words_of(name) in (["id"], ["ids"], ["row", "id"])


def is_row_number(name: str) -> bool:
    return _ROW_NUMBERS.fullmatch(spelt(name)) is not None


def is_model(name: str) -> bool:
    return _MODELS.fullmatch(spelt(name)) is not None


def is_repeat(name: str) -> bool:
    return _REPEATS.fullmatch(spelt(name)) is not None


def is_weight(name: str) -> bool:
    return _WEIGHTS.fullmatch(spelt(name)) is not None


def is_derived(name: str) -> bool:
    """Worked out from the prediction or the label, as `abs_error` is."""
    return bool(_DERIVED.intersection(words_of(name)) or _PLAIN_DERIVED.fullmatch(spelt(name)))


def own_words(name: str) -> tuple[str, ...]:
    """The words that do not just say "prediction": `lgb` in `lgb_pred_label`."""
    return tuple(word for word in words_of(name) if word not in _PREDICTIONS | _HARD_WORDS)


def spelt(name: str) -> str:
    """`y_true` for `yTrue`."""
    return "_".join(words_of(name))


def owner_words(name: str) -> tuple[str, ...]:
    """The words that say whose file it is: `lgb` in both `lgb_val_labels` and `oof_lgb`."""
    return tuple(word for word in own_words(name) if word not in _SURE_LABELS | _LABELS | _SIDES | _IDS)
