"""A look at `run`'s test files before the fitting, for the slips that `predict` would find only after it."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import unsaid
from corestack_cli.core.settings.predict import PredictSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.readers.reader import Expected
from corestack_cli.stages.inputs import task_of
from corestack_cli.writers.writer import Export


def preview(
    manifest: Mapping[str, Any], tests: Sequence[str], settings: PredictSettings, runtime: Runtime
) -> bool:
    """Refuse a template that does not fit the test files, and tell whether they are seen to have labels.

    One model's files show both. If they cannot be read, nothing is said: that model may yet be dropped.
    """
    oof = manifest["oof"]
    expected = Expected(oof, oof["models"][:1], align=settings.align, trust=oof["models"][:1])
    with unsaid(), ExitStack() as stack:
        try:
            pool = stack.enter_context(task_of(manifest).reader().read_new(tests, expected, runtime)).pool
        except InputError:
            return False
        if settings.template is not None:
            from corestack_cli.writers.template import template_layout

            template_layout(Export((), pool, oof, replace(settings, uncertainty=False)), settings.template)
        return pool.labels is not None
