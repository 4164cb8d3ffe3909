"""Which column is the label.

A feature may follow the predictions more closely than the label does, so the best column proves nothing:
it must have a label's name, or be the only one that the models could be predicting.
"""

from collections.abc import Sequence

import numpy as np

from corestack_cli.core.errors import InputError
from corestack_cli.core.wording import listing
from corestack_cli.inputs import names
from corestack_cli.inputs.class_names import positions_in
from corestack_cli.inputs.columns import find_columns
from corestack_cli.inputs.guess.evidence import are_the_same, is_decision_of
from corestack_cli.inputs.guess.label_candidates import Label, LabelSearch, ModelFile
from corestack_cli.inputs.guess.predictions import best_named_label, likely_predictions
from corestack_cli.inputs.guess.row_keys import labels_at
from corestack_cli.inputs.guess.sample import FileSample
from corestack_cli.inputs.plan import Names
from corestack_cli.inputs.refusal import AdvisedError


def choose_label(search: LabelSearch, holders: Sequence[FileSample], is_given: bool) -> Label | None:
    """`holders` are other files that may have it. `is_given` says that the user named the only one."""
    candidates = [label for holder in holders for label in search.in_holder(holder)]
    candidates = [label for label in candidates if label.is_joined] or candidates
    candidates += [] if is_given else search.in_models()
    undecided = [label for label in candidates if not label.is_a_decision]
    if any(label.rank or label.is_predicted for label in undecided):
        candidates = undecided

    best = _distinct(_best(candidates) or (candidates if is_given else []), search.models[0])
    best = [label for label in best if label.holder is None] or best
    if len(best) > 1 or (is_given and not best):
        raise _ambiguous(best, holders, search.models[0].file)
    if not best:
        return None
    # A file of labels may say more of the same rows, such as their order and their groups.
    in_a_file = (label for label in (*best, *candidates) if label.holder)
    return next((label for label in in_a_file if label in best or label.is_same_as(best[0])), best[0])


def own_labels(file: FileSample, label: Label, holder: FileSample | None) -> Names:
    """The columns of a file of predictions that hold the label too."""
    free = {column.name: column for column in file.free}
    found = find_columns(free, label.columns) if holder is None or (holder.named and file.named) else ()
    if len(found) != len(label.columns):
        # A column that the label file has too, and not as its label, is a feature.
        others = [name for name in free if not (holder and holder.named and name in holder.columns)]
        found = best_named_label(file, others) if len(label.columns) == 1 else ()
    if not found or not (rest := likely_predictions(file.with_roles(labels=found))):
        return ()
    if holder is None or names.label_rank(found[0]) > names.LABEL:
        return found
    own, truth = file.matrix(found), labels_at(holder, label.columns, file)
    if truth is not None and are_the_same(own, truth):
        return found
    # It differs. A submission names its prediction as the label is named; anything else is at odds.
    is_decision = any(is_decision_of(own[:, :1], group.values) for group in rest if not group.is_hard)
    is_at_odds = any(group.is_marked for group in rest) and free[found[0]].discrete and not is_decision
    return found if is_at_odds else ()


def _best(candidates: Sequence[Label]) -> list[Label]:
    """A label's name holds though no model predicts the column, unless they predict another with one."""
    named = [label for label in candidates if label.rank >= names.NAMED_ELSEWHERE]
    if len(named) == 1 and named[0].rank != names.PARTLY_TRUE:
        is_doubtful = named[0].rank <= names.LABEL and named[0].is_joined and not named[0].is_related
        return [one for one in candidates if one in named or (is_doubtful and one.rank and one.is_predicted)]
    vouched_for = [label for label in named if label.is_related or label.rank >= names.SURE_LABEL]
    # Such a name as `actual_weight` may be a feature's.
    if named := vouched_for or [label for label in named if label.rank != names.PARTLY_TRUE]:
        return _predicted_first(_top(named))

    related = [label for label in candidates if label.is_related]
    related = [one for one in related if one.rank or not names.may_be_prediction(one.columns[0])] or related
    predicted = [label for label in related if label.is_predicted]
    if hinted := [label for label in related if label.rank]:
        has_skill = any(fit.skill > 0 for label in hinted for fit in label.fits)
        return _top(_predicted_first(hinted)) if has_skill or not predicted else [*hinted, *predicted]
    if any(label.rank == names.PARTLY_TRUE for label in candidates):
        return predicted or _top(candidates)
    if related:
        return [label for label in predicted if not label.is_overstated] or predicted or related
    unjoined = [label for label in candidates if not label.is_joined]
    return _top([label for label in candidates if label.rank]) or (unjoined if len(unjoined) == 1 else [])


def _predicted_first(labels: Sequence[Label]) -> list[Label]:
    return [label for label in labels if label.is_predicted] or list(labels)


def _top(labels: Sequence[Label]) -> list[Label]:
    return [label for label in labels if label.rank == max(other.rank for other in labels)]


def _distinct(labels: Sequence[Label], model: ModelFile) -> list[Label]:
    """One of each set that say the same: if it can be, that which spells the classes as the columns do."""
    headers = next((group.headers for group in model.groups if group.headers), ())

    def preference(label: Label) -> tuple[bool, bool, bool, Names]:
        values = label.values[0]
        texts = [] if values is None or values.dtype.kind == "f" else np.unique(values).tolist()
        is_spelt = bool(texts) and min(positions_in(texts, headers)) >= 0
        return not is_spelt, bool(texts), label.holder is None, label.columns

    kept: list[Label] = []
    for label in sorted(labels, key=preference):
        if not any(map(label.is_same_as, kept)):
            kept.append(label)
    return kept


def _ambiguous(labels: Sequence[Label], holders: Sequence[FileSample], lead: FileSample) -> InputError:
    files = list(dict.fromkeys(label.holder or lead for label in labels)) or holders[:1]
    if len(files) > 1:
        paths = listing(file.path for file in files)
        return AdvisedError(f"The labels could be in {paths}.", labels="Choose with --labels.")
    possible = {name for label in labels for name in label.columns} or files[0].columns
    return AdvisedError(
        f"Which column of {files[0].path} is the label? It could be "
        f"{listing((name for name in files[0].columns if name in possible), 12)}.",
        label_col="Name it with --label-col, or several as a,b,c.",
    )
