"""The label's name, as the other files of a competition show it.

In a training table the label may be called anything, and a feature may be called `y` or `class`.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from corestack_cli.core.errors import InputError
from corestack_cli.inputs.decode.table import Arrays, FileTable
from corestack_cli.inputs.discover import InputFile
from corestack_cli.inputs.meaning import vocabulary
from corestack_cli.inputs.meaning.files import Sorted, is_table, is_template
from corestack_cli.inputs.meaning.roles import Hints, assign_roles
from corestack_cli.inputs.naming import role_of


def find_label_name(
    folder: Sorted, labels: str | None, hints: Hints, decode: Callable[[str], FileTable]
) -> str | None:
    """`labels` is the file of `--labels`. `None` where the columns' own names are all there is to go by."""

    def table_at(path: str) -> FileTable | None:
        with suppress(InputError):  # Whoever needs the file says what is wrong with it.
            table = decode(path)
            return table if table.named and not isinstance(table, Arrays) else None
        return None

    def first_of(files: Iterable[InputFile]) -> FileTable | None:
        return next((table_at(file.path) for file in files if is_table(file)), None)

    found = [file.path for file, kind in folder.companions.items() if kind == "label"]
    if labels is None and len(found) > 1:
        return None
    tests = [file for file in folder.skipped if role_of(file.typed_parts) == "test"]
    template, model = first_of(filter(is_template, tests)), first_of(folder.predictions)
    if labels is None and not found:
        return _beside_predictions(model, template) if model and template else None
    train = table_at(labels or found[0])
    if train is None:
        return None
    roles = assign_roles(train, hints, labels_only=True)
    if any(map(vocabulary.is_surely_label, roles.labels)):
        return None
    test = first_of(file for file in tests if file.parts[-1].lower() == "test")
    submission = template or first_of(file for file in tests if file.parts[-1].lower() != "test")
    if model is not None and set(roles.labels) & set(model.columns):
        return None
    columns = {name for name in train.columns if not vocabulary.is_surely_prediction(name)}
    columns -= {*roles.ids, roles.row_number, roles.fold}
    clues = _clues(train, columns, test, submission, model)
    return next((names[0] for names in clues if len(names) == 1 and names[0] in columns), None)


def _clues(
    train: FileTable,
    columns: set[str],
    test: FileTable | None,
    submission: FileTable | None,
    model: FileTable | None,
) -> Iterator[list[str]]:
    """What a submission fills in, what the test table lacks, and what a model calls its prediction."""
    if submission is not None:
        filled = [name for name in list(submission.columns)[1:] if name in train.columns]
        yield filled if filled == list(submission.columns)[-1:] else []
    if test is not None and set(test.columns) < set(train.columns):
        yield [name for name in columns if name not in test.columns]
    if model is not None:
        yield [n for n, column in model.columns.items() if not column.discrete or vocabulary.is_prediction(n)]


def _beside_predictions(model: FileTable, template: FileTable) -> str | None:
    """With no label file: the template's column, if a model's file has that and a prediction too."""
    _, *filled = template.columns
    if len(filled) != 1 or filled[0] not in model.columns or vocabulary.is_surely_prediction(filled[0]):
        return None
    others = [column for name, column in model.columns.items() if name != filled[0]]
    if any(vocabulary.label_rank(column.name) for column in others):
        return None
    predicts = any(vocabulary.is_prediction(column.name) and not column.discrete for column in others)
    return filled[0] if predicts else None
