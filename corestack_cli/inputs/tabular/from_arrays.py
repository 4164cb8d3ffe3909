"""Arrays in memory as a pool, with the same checks and conversions as files get."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Array
from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.wording import listing
from corestack_cli.formats.lazy import Scratch
from corestack_cli.inputs.auxiliary.sources_file import ModelSource
from corestack_cli.inputs.decode.table import Arrays, unnamed
from corestack_cli.inputs.discover import InputFile
from corestack_cli.inputs.meaning.companions import Job
from corestack_cli.inputs.meaning.opened import Input, Opened
from corestack_cli.inputs.meaning.roles import Roles
from corestack_cli.inputs.reader import Reading
from corestack_cli.inputs.tabular.new_pool import MissingModelError, read_new_pool
from corestack_cli.inputs.tabular.oof_pool import read_pool
from corestack_cli.inputs.tabular.reader import with_optional


def pool_from_arrays(
    predictions: Mapping[str, Any],
    labels: Any,
    settings: OofSettings,
    *,
    folds: Any = None,
    groups: Any = None,
    weights: Any = None,
) -> Reading:
    """Each model is `(N,)` or `(N, C)`. A data frame's columns are matched to the classes by name."""
    if not predictions:
        raise InputError("Give the predictions of at least one model, as {name: array}.")
    given = {"fold": folds, "group": groups, "weight": weights}
    facts = {role: _array(values, f"the {role}s") for role, values in given.items() if values is not None}
    models = _models(predictions, sorted(predictions, key=str))
    job = Job(models, labels=_labels(labels, facts), label_is_settled=True)
    return read_pool(job, settings, Runtime(jobs=1), Scratch(np.inf))


def new_pool_from_arrays(predictions: Mapping[str, Any], expected: Expected) -> Reading:
    """New predictions, of the models that `expected` asks for."""
    names = {str(name): name for name in predictions}

    def read(wanted: Sequence[str]) -> Reading:
        if missing := [name for name in wanted if name not in names]:
            raise MissingModelError(
                f"The blend needs {listing(missing, 20)}, but got only {listing(names, 20)}."
            )
        job = Job(_models(predictions, [names[name] for name in wanted]))
        return read_new_pool(job, expected, wanted, Runtime(jobs=1), Scratch(np.inf))

    return with_optional(read, expected)


def _models(predictions: Mapping[str, Any], names: Sequence[Any]) -> list[Opened]:
    opened = []
    for name in names:
        where = f"model {str(name)!r}"
        table = _table(predictions[name], where)
        columns = tuple(table.arrays)
        given = Input(InputFile(where, where, named=True), str(name), source=ModelSource((), columns))
        opened.append(Opened(given, table, Roles(predictions=columns)))
    return opened


def _labels(labels: Any, facts: Mapping[str, Array]) -> Opened | None:
    if labels is None:
        return None
    table = _table(labels, "the labels")
    rows = next(iter(table.arrays.values())).shape[0]
    if odd := [role for role, values in facts.items() if len(values) != rows]:
        raise InputError(f"There are {len(facts[odd[0]]):,} {odd[0]}s for {rows:,} labels.")
    fold, group, weight = (f"{role}s" if role in facts else None for role in ("fold", "group", "weight"))
    roles = Roles(labels=tuple(table.arrays), fold=fold, group=group, weight=weight)
    arrays = {**table.arrays, **{f"{role}s": values for role, values in facts.items()}}
    return Opened(Input(InputFile(table.path, table.path, named=True)), replace(table, arrays=arrays), roles)


def _table(values: Any, where: str) -> Arrays:
    array = _array(values, where)
    names = [str(name) for name in getattr(values, "columns", ())]
    if array.ndim == 2 and len(set(names)) == array.shape[1]:
        return Arrays(where, {name: array[:, at] for at, name in enumerate(names)})
    return Arrays(where, {unnamed(0): array}, named=False)


def _array(values: Any, where: str) -> Array:
    try:
        array = np.asarray(values.detach().cpu() if hasattr(values, "detach") else values)
    except (ValueError, TypeError) as error:
        raise InputError(f"Cannot make an array of {where}: {error}") from None
    if array.ndim not in (1, 2) or not array.size:
        raise InputError(f"The shape of {where} is {array.shape}, not (rows,) or (rows, classes).")
    if array.dtype.hasobject and all(isinstance(value, float) for value in array.flat):
        return array.astype(np.float64)
    return array
