"""Opening the pools of `--test` and `--ood`."""

from contextlib import ExitStack
from dataclasses import dataclass, field

from corestack_cli.core.errors import InputError
from corestack_cli.core.pool import Pool
from corestack_cli.core.settings.report import ReportSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.stages.inputs import OpenBlend
from corestack_cli.stages.report.overlap import is_same_pool
from corestack_cli.storage.store import is_store, open_store


@dataclass(frozen=True)
class Opener:
    """Its pools can be read until `stack` closes."""

    settings: ReportSettings
    runtime: Runtime
    stack: ExitStack
    warnings: list[str] = field(default_factory=list)
    """The readers' doubts so far."""

    def pool(self, blend: OpenBlend, source: str) -> Pool:
        reader = blend.read_new([source], self.runtime, align=self.settings.align, trust=self.settings.trust)
        reading = self.stack.enter_context(reader)
        self.warnings.extend(reading.warnings)
        return reading.pool

    def test(self, blend: OpenBlend, source: str, fitted_on: Pool | None) -> Pool:
        """A labelled pool other than the blend's own."""
        pool = self.pool(blend, source)
        if pool.labels is None and not (
            is_store(source) and open_store(source).manifest["oof"].get("scores")
        ):
            raise InputError(
                f"--test {source} has no labels. Make a labelled pool of it with "
                "`corestack oof FILES --labels FILE -o test.zarr`, and give that."
            )
        if fitted_on is not None and is_same_pool(fitted_on, pool):
            raise InputError(
                f"--test {source} holds the rows that {blend.store.address} was fitted on, so its score "
                "there would flatter it. Give other rows, or leave --test out for cross-fitted scores."
            )
        return pool
