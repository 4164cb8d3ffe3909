"""The ids and the label of a training table, before there are any predictions to judge them by."""

from corestack_cli.inputs import names
from corestack_cli.inputs.columns import NONE
from corestack_cli.inputs.guess.opening import named_file, open_companion
from corestack_cli.inputs.guess.row_keys import own_key
from corestack_cli.inputs.guess.rows import Given
from corestack_cli.inputs.open_files import OpenFiles
from corestack_cli.inputs.plan import Names, Plan


def ids_and_label(path: str, ids: Names, label: str | None, files: OpenFiles) -> tuple[Names, str | None]:
    """What is given stands."""
    given = Given(Plan(id_col=ids, label_col=(label,) if label else None))
    file = open_companion(named_file(path), files, "oof", given)
    if label is None:
        best = max((column.name for column in file.free), key=names.label_rank, default=None)
        is_only = len(file.columns) == 1 and not names.is_id(best or "")
        label = best if best and (names.label_rank(best) or is_only) else None
    file = file.with_roles(labels=(label,) if label else ())
    return () if NONE in ids else own_key(file, []), label
