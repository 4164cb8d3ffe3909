"""A cascade in memory, which calls each model only for the rows that need it."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from corestack_cli.api.arguments import by_model
from corestack_cli.core.arrays import Array, Floats, Ints
from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.repairs import announce
from corestack_cli.core.settings.keywords import settings_from
from corestack_cli.core.settings.predict import PredictSettings
from corestack_cli.core.wording import listing, rows_text
from corestack_cli.pipeline.cascade import OpenCascade
from corestack_cli.pipeline.steps import Step
from corestack_cli.stages.refusals import refuse_lacking, refuse_unwritable
from corestack_cli.tasks import task_named
from corestack_cli.writers.tabular import array_of


class Cascade:
    """A fitted cascade, as `load` returns it. Safe to share between threads."""

    def __init__(self, cascade: OpenCascade) -> None:
        self._cascade = cascade

    def __repr__(self) -> str:
        return f"Cascade(task={self.task!r}, order={self.order!r})"

    @property
    def task(self) -> str:
        return self._cascade.sections.oof.task

    @property
    def classes(self) -> list[str]:
        return list(self._cascade.sections.oof.classes)

    @property
    def order(self) -> list[str]:
        """The models, in the order in which they are run."""
        return self._cascade.order

    @property
    def manifest(self) -> dict[str, Any]:
        return deepcopy(dict(self._cascade.sections.manifest))

    def run(
        self,
        models: Mapping[str, Callable[[Ints], ArrayLike]],
        n_rows: int,
        *,
        write: str | None = None,
        top: int | None = None,
    ) -> Array:
        """Call each function at most once, with the rising numbers of the rows that still need its model.

        It returns that model's predictions for those rows. The result is shaped as `Blend.predict`'s.
        """
        sections, task = self._cascade.sections, task_named(self.task)
        settings = settings_from({"write": write, "top": top}, PredictSettings)
        refuse_lacking(task, settings)
        refuse_unwritable(sections.oof, sections.fit.metric, settings)
        if lacking := [name for name in self.order if not callable(models.get(name))]:
            raise InputError(f"The cascade needs a function for {listing(lacking, 20)}.")
        if n_rows < 1:
            raise InputError(f"n_rows must be 1 or more, not {n_rows}.")

        def ask(name: str, rows: Ints) -> Floats:
            assert task.array_reader is not None
            expected = Expected(sections.oof, [name], row_by_row=True, are_hard=name != self.order[0])
            reading = task.array_reader().read_new(by_model({name: models[name](rows.copy())}), expected)
            announce({}, reading.warnings)
            pool = reading.pool
            if pool.n_rows != len(rows):
                raise InputError(f"{name!r} was asked for {rows_text(len(rows))}, and gave {pool.n_rows:,}.")
            return np.asarray(pool.predictions.read([0], slice(0, len(rows)))[0])

        predicted, _ = self._cascade.apply(ask, n_rows)
        return array_of(predicted, Step(sections.manifest, b"").output, settings)
