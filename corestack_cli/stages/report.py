"""The `report` stage: a blend in, an honest account of it out."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from corestack_cli.core.arrays import Floats
from corestack_cli.core.blas import one_blas_thread
from corestack_cli.core.errors import GateError
from corestack_cli.core.feedback import working
from corestack_cli.core.records import pack, to_plain, unpack
from corestack_cli.core.report import BLEND, Report
from corestack_cli.core.settings.report import ReportSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.pipeline.inheritance import with_seed
from corestack_cli.reporting.gates import Condition, check_gates
from corestack_cli.reporting.inputs import ReportInputs
from corestack_cli.reporting.recorded import FINDINGS, SCORE_RECORD
from corestack_cli.stages.refusals import refuse_clashes, refuse_given, refuse_lacking, refuse_missing_files
from corestack_cli.stages.renderings import refuse_data_files, write_renderings
from corestack_cli.stages.result import Result
from corestack_cli.storage.address import default_output, manifest_address, store_address
from corestack_cli.storage.commit import produce, publish_manifest, withdraw_manifest
from corestack_cli.storage.draft import Draft

_IN_THE_MANIFEST = ("verdict", "recommendation", "basis", "gain", "methods", "against")
_LOSSES_A_CHUNK = 2**20


@dataclass(frozen=True)
class ReportResult(Result):
    report: Report = field(kw_only=True)


class FailedGateError(GateError):
    """The report was made, and says why it fails."""

    def __init__(self, result: ReportResult) -> None:
        failed = [f"{gate.condition}: {gate.found}" for gate in result.report.gates if not gate.passed]
        super().__init__("; ".join(failed))
        self.result = result

    def __reduce__(self) -> tuple[type["FailedGateError"], tuple[ReportResult]]:
        """So that it can cross from a worker process to its caller."""
        return type(self), (self.result,)


def run(source: str, output: str | None, settings: ReportSettings, runtime: Runtime) -> ReportResult:
    """Gates are checked even when the store is up to date. If one fails, no output looks fresh to Make."""
    refuse_missing_files(settings)
    if not settings.test:
        refuse_given(settings, ("on_shift", "reference"), "applies to the files of --test. Give one.")
    if not (settings.test or settings.ood):
        refuse_given(settings, ("align", "trust"), "applies to the files of --test and --ood. Give one.")
    inputs = ReportInputs.open(source, settings, runtime)
    refuse_lacking(inputs.blend.task, settings)
    inputs = replace(inputs, settings=with_seed(settings, inputs.blend.sections.blend))
    measured = inputs.evaluator.measured(len(inputs.blend.sections.oof.classes), inputs.metric)
    conditions = [Condition.parse(text, measured) for text in settings.require]
    output = store_address(output or default_output(source, "report"))
    refuse_clashes(settings, inputs.addresses, [output, manifest_address(output)])
    refuse_data_files(settings, inputs.blend)

    def build(draft: Draft) -> Mapping[str, Any]:
        from corestack_cli.reporting.build import build_report

        with one_blas_thread(), working("Assessing"):
            report, record, losses = build_report(inputs)
        draft.write_bytes(FINDINGS, pack(report))
        draft.write_bytes(SCORE_RECORD, pack(record))
        if losses:
            _write_losses(draft, losses)
        plain = {key: to_plain(value) for key in _IN_THE_MANIFEST if (value := getattr(report, key))}
        return {**inputs.blend.store.manifest, "report": plain | {"settings": inputs.recorded}}

    store, up_to_date = produce(
        output, "report", inputs.identity, build, runtime.force, inputs.addresses, publish=False
    )
    withdraw_manifest(output)
    report = unpack(store.read_bytes(FINDINGS), Report)
    report = replace(report, gates=check_gates(report, conditions))
    result = ReportResult(store.address, store.manifest, up_to_date, report=report)
    passed = all(gate.passed for gate in report.gates)
    write_renderings(report, settings, passed)
    if not passed:
        raise FailedGateError(result)
    publish_manifest(store)
    return result


def _write_losses(draft: Draft, losses: Mapping[str, Floats]) -> None:
    draft.write("method", np.array(list(losses), object), ["method"])
    n_items = len(losses[BLEND])
    chunks = (1, min(n_items, _LOSSES_A_CHUNK))
    stored = draft.create("losses", (len(losses), n_items), chunks, losses[BLEND].dtype, ["method", "item"])
    for index, values in enumerate(losses.values()):
        stored.at(index)[:] = values
