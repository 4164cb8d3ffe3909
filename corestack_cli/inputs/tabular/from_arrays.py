"""Arrays in memory as a pool, with the same checks and conversions as files get."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from corestack_cli.core.expected import Expected
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.wording import listing
from corestack_cli.formats.in_memory import table_in_memory, with_columns
from corestack_cli.formats.scratch import Scratch
from corestack_cli.formats.table import FileTable
from corestack_cli.inputs.columns import NONE
from corestack_cli.inputs.guess.new import NewPlan, guess_new
from corestack_cli.inputs.guess.oof import guess
from corestack_cli.inputs.guess.rows import Given
from corestack_cli.inputs.oof_plan import OofPlan
from corestack_cli.inputs.open_files import OpenFiles
from corestack_cli.inputs.plan import FilePlan, Model, Plan, Source
from corestack_cli.inputs.reader import MissingModelError, Reading
from corestack_cli.inputs.sources_file import plan_with
from corestack_cli.inputs.tabular.new import read_new_pool
from corestack_cli.inputs.tabular.oof import read_pool
from corestack_cli.inputs.tabular.wanted import read_wanted

_LABELS = "the labels"
_NO_ROLES = FilePlan(None, (), (), ())


class TabularArrayReader:
    def read_oof(
        self, predictions: Mapping[str, Any], labels: Any, by_row: Mapping[str, Any], settings: OofSettings
    ) -> Reading:
        """Each model is `(N,)` or `(N, C)`. A data frame's columns are matched to the classes by name."""
        stated, tables = _plan_of({str(name): predictions[name] for name in sorted(predictions, key=str)})
        plan = replace(
            plan_with(settings, None), models=stated.models, files=stated.files, id_col=(), label_col=()
        )
        if labels is not None:
            table = table_in_memory(labels, _LABELS)
            tables[_LABELS] = with_columns(table, by_row)
            own = FilePlan(None, (), tuple(table.columns), ("folds",) if "folds" in by_row else ())
            plan = replace(
                plan,
                labels=_LABELS,
                files={**plan.files, _LABELS: own},
                group_col="groups" if "groups" in by_row else NONE,
                weight_col="weights" if "weights" in by_row else None,
            )
        files = OpenFiles(Scratch(np.inf), tables=tables)
        plan = guess((), Given(plan, positive=settings.positive), files)
        return read_pool(plan, files, {path: path for path in tables}, settings, Runtime(jobs=1))

    def read_new(self, predictions: Mapping[str, Any], expected: Expected) -> Reading:
        """New predictions, of the models that `expected` asks for."""
        by_name = {str(name): values for name, values in predictions.items()}

        def read(wanted: Sequence[str], expected: Expected) -> Reading:
            if missing := [name for name in wanted if name not in by_name]:
                raise MissingModelError(
                    f"The blend needs {listing(missing, 20)}, but got only {listing(by_name, 20)}.", missing
                )
            stated, tables = _plan_of({name: by_name[name] for name in wanted})
            files = OpenFiles(Scratch(np.inf), tables=tables)

            def propose(oof: OofPlan) -> NewPlan:
                by_position = replace(oof, plan=replace(oof.plan, id_col=(), label_col=()))
                return guess_new((), stated, wanted, files, expected.row_by_row, by_position)

            return read_new_pool(
                propose, wanted, expected, files, {path: path for path in tables}, Runtime(jobs=1)
            )

        return read_wanted(read, expected)


def _plan_of(predictions: Mapping[str, Any]) -> tuple[Plan, dict[str, FileTable]]:
    tables = {name: table_in_memory(values, f"model {name!r}") for name, values in predictions.items()}
    models = {name: Model((Source(table.path, tuple(table.columns)),)) for name, table in tables.items()}
    by_path = {table.path: table for table in tables.values()}
    return Plan(models, files=dict.fromkeys(by_path, _NO_ROLES)), by_path


READER = TabularArrayReader()
