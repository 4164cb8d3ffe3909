"""The `predict` stage: a blend and new predictions in, one file or store of blended predictions out."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path, PurePath
from typing import Any, BinaryIO

from corestack_cli.core.arrays import Floats
from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.core.records import to_plain
from corestack_cli.core.repairs import announce
from corestack_cli.core.settings.predict import PredictSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.inputs.oof_plan import OofPlan
from corestack_cli.inputs.reader import Reading
from corestack_cli.inputs.sources_file import with_listed_files
from corestack_cli.pipeline.applying import Applied, BlendApplier, shift_warning
from corestack_cli.pipeline.inheritance import recorded, with_file_names, with_seed
from corestack_cli.pipeline.stores import OpenBlend
from corestack_cli.stages.blend_inputs import refuse_blend_inputs
from corestack_cli.stages.refusals import (
    STORE_SUFFIXES,
    refuse_given,
    refuse_lacking,
    refuse_missing_files,
    refuse_output,
    refuse_unwritable,
)
from corestack_cli.stages.result import Result
from corestack_cli.stages.run_folder import usual_output
from corestack_cli.storage.address import resolve
from corestack_cli.storage.commit import produce
from corestack_cli.storage.draft import Draft
from corestack_cli.storage.files import produce_file
from corestack_cli.storage.fingerprint import fingerprint_sources
from corestack_cli.storage.journal import Journal
from corestack_cli.storage.pools import load_pool
from corestack_cli.writers.store import write_store
from corestack_cli.writers.writer import Export, Predicted, Writer

_FILE_OPTIONS = ("template", "reference", "prior")
_OF_NEW_PREDICTIONS = ("on_shift", "reference", "align", "trust", "prior", "fill_missing")
_OF_ALL_THE_MODELS = ("on_shift", "reference", "align", "uncertainty", "coverage", "prior", "fill_missing")
_TEXT_SUFFIXES = (".csv", ".json")


def run(
    source: str,
    sources: Sequence[str],
    output: str | BinaryIO,
    settings: PredictSettings,
    runtime: Runtime,
    oof: bool = False,
    overwrite: bool = False,
    pending: str | None = None,
) -> Result:
    """Blend the files `sources` or, with `oof`, cross-fit the blend's own pool. `output` may be a stream.

    `overwrite` is for a name that the user chose: it may replace their own file, unless that is an input.
    While a cascade lacks a model, the result is the file `pending`, which lists the rows that need it.
    """
    if oof == bool(sources):
        raise InputError("Give either the models' test predictions, or --oof for the cross-fitted ones.")
    blend = OpenBlend.at(source, or_cascade=True)
    if not blend.is_cascade:
        if pending is not None:
            raise InputError(f"--pending applies to a cascade. Make one with `corestack cascade {source}`.")
        return _predict(blend, sources, output, settings, runtime, overwrite)

    from corestack_cli.stages.cascade_files import PendingError, remove_pending

    if oof:
        raise InputError("--oof applies to a blend. A cascade's cross-fitted scores are in its manifest.")
    refuse_given(settings, _OF_ALL_THE_MODELS, "needs every model for every row, unlike a cascade.")
    if pending is not None:
        if isinstance(output, str) and resolve(pending) == resolve(output):
            raise InputError(f"--pending and -o both name {output}.")
        remove_pending(pending)
    try:
        return _predict(blend, sources, output, settings, runtime, overwrite)
    except PendingError as error:
        if pending is None:
            raise
        error.write(pending, [*with_listed_files(sources), blend.store.address], settings.raw_text)
        next_model = {"model": error.model, "rows": None if error.rows is None else len(error.rows)}
        return Result(pending, {**blend.store.manifest, "pending": next_model})


def _predict(
    blend: OpenBlend,
    sources: Sequence[str],
    output: str | BinaryIO,
    settings: PredictSettings,
    runtime: Runtime,
    overwrite: bool,
) -> Result:
    oof = not sources
    if oof:
        refuse_given(settings, _OF_NEW_PREDICTIONS, "applies to new predictions, not to --oof.")
    elif any(map(blend.was_fitted_on, sources)):
        log.warning("The blend was fitted on these rows, which flatters it. --oof gives cross-fitted ones.")
    refuse_lacking(blend.task, settings)
    refuse_unwritable(blend.sections.oof, blend.sections.fit.metric, settings)
    refuse_missing_files(settings)
    writers, suffix = blend.task.writers(), _suffix_of(output, blend, settings)
    settings = with_seed(settings, blend.sections.blend)
    inputs = [blend.pool_store().address] if oof else with_listed_files(sources)
    option_files = settings.files

    def export(journal: Journal, write: Callable[[Export], None]) -> dict[str, Any]:
        with _blended(blend, sources, settings, runtime, journal) as (ready, summary):
            write(ready)
        return dict(to_plain(summary))

    if not isinstance(output, str):
        summary = _to_stream(output, writers[suffix], export)
        return _finish(None, blend, summary, up_to_date=False)

    reference = with_listed_files([settings.reference]) if settings.reference else []
    others = ([file] for file in option_files if file != settings.reference)
    fingerprints = [fingerprint_sources(paths) for paths in (inputs, reference, *others)]
    identity = [blend.store.fingerprint, fingerprints, oof, with_file_names(settings, _FILE_OPTIONS)]
    inputs += [blend.store.address, *option_files]
    if suffix in STORE_SUFFIXES:
        if blend.was_fitted_on(output):
            raise InputError(f"-o {output} is the pool that this blend was fitted on. Give -o another name.")

        def build(draft: Draft) -> Mapping[str, Any]:
            summary = export(draft.journal, lambda ready: write_store(ready, draft))
            return {**blend.store.manifest, "predict": summary}

        store, up_to_date = produce(output, "predictions", identity, build, runtime.force, inputs)
        return _finish(store.address, blend, store.manifest["predict"], up_to_date)

    refuse_blend_inputs(blend, output)
    summary, up_to_date = produce_file(
        output,
        identity,
        lambda scratch, journal: export(journal, lambda ready: writers[suffix](ready, scratch)),
        runtime.force,
        inputs,
        overwrite,
    )
    return _finish(output, blend, summary, up_to_date)


def _suffix_of(output: str | BinaryIO, blend: OpenBlend, settings: PredictSettings) -> str:
    """The format to write. A stream or a device gets the task's first."""
    if isinstance(output, str) and not output.startswith("/dev/"):
        name, suffix = output, PurePath(output).suffix.lower()
        if output.endswith("/") and suffix != ".zarr":
            suffix = ""
    else:
        name, suffix = "-", next(iter(blend.task.writers()))
    if not isinstance(output, str) and output.isatty() and suffix not in _TEXT_SUFFIXES:
        raise InputError(
            f"The predictions of {blend.task.name} are not text, and stdout is a terminal. "
            f"Give -o {usual_output(blend.sections.oof, settings)}."
        )
    refuse_output(blend.task, name, suffix, settings)
    return suffix


@contextmanager
def _blended(
    blend: OpenBlend, sources: Sequence[str], settings: PredictSettings, runtime: Runtime, journal: Journal
) -> Iterator[tuple[Export, dict[str, Any]]]:
    with ExitStack() as stack:

        def read(paths: Sequence[str], may_lack: bool = False) -> Reading:
            return stack.enter_context(
                blend.read_new(paths, runtime, align=settings.align, trust=settings.trust, may_lack=may_lack)
            )

        blocks: Iterable[Predicted]
        extras: dict[str, Any] = {}
        if blend.is_cascade:
            from corestack_cli.stages.cascade_files import cascaded

            reading, blocks, cost = stack.enter_context(cascaded(blend, sources, settings, runtime))
            found: dict[str, Any] = {"cost": cost}
        else:
            prior = None if settings.prior_file is None else _known_prior(settings.prior_file, blend)
            reading = (
                read(sources, settings.fill_missing)
                if sources
                else Reading(load_pool(blend.pool_store()), {"cross_fitted": True})
            )
            clean = None if settings.reference is None else read([settings.reference]).pool
            applier = BlendApplier(
                blend.task, blend.predictor, blend.retained, settings, runtime, clean, prior
            )
            applied = applier.apply(reading.pool, journal, cross_fitted=not sources)
            blocks, found = applied.blocks, _findings(applied, reading.pool.classes)
            extras = {name: kind for output in applied.extra_outputs for name, kind in output.dtypes.items()}
        pool, found = reading.pool, {**reading.understood, "warnings": list(reading.warnings), **found}
        found |= {"label_fault": reading.label_fault} if reading.label_fault else {}
        summary = {
            "rows": pool.n_rows,
            **({} if pool.offsets is None else {"images": pool.n_items}),
            "blend": blend.store.fingerprint,
            "labelled": pool.labels is not None,
            "settings": recorded(with_file_names(settings, _FILE_OPTIONS)),
        }
        sections = blend.sections
        headers = [source.get("columns", ()) for source in found.get("sources", {}).values()]
        metric, grades = sections.fit.metric, sections.blend.grades
        yield Export(blocks, pool, sections.oof, settings, metric, grades, extras, headers), found | summary


def _known_prior(path: str, blend: OpenBlend) -> Floats:
    from corestack_cli.inputs.auxiliary.class_counts import read_class_counts
    from corestack_cli.inputs.auxiliary.prior import prior_of

    return prior_of(*read_class_counts(path), OofPlan.of(blend.sections.oof).classes, f"--prior {path}")


def _findings(applied: Applied, classes: Sequence[str]) -> dict[str, Any]:
    found: dict[str, Any] = {} if applied.shift is None else {"shift": applied.shift}
    if (prior := applied.prior) is not None:
        shares = prior[0] if prior.size == len(classes) else prior[:, 1]
        found["prior"] = {name: float(f"{share:.4g}") for name, share in zip(classes, shares, strict=True)}
    return found


def _to_stream(
    stream: BinaryIO, writer: Writer, export: Callable[[Journal, Callable[[Export], None]], dict[str, Any]]
) -> dict[str, Any]:
    """By way of a scratch file, so that a failure prints nothing."""
    with Journal.temporary() as journal:
        scratch = Path(journal.folder, "predictions")
        summary = export(journal, lambda ready: writer(ready, scratch))
        with scratch.open("rb") as written:
            shutil.copyfileobj(written, stream)
    stream.flush()
    return summary


def _finish(output: str | None, blend: OpenBlend, summary: dict[str, Any], up_to_date: bool) -> Result:
    result = Result(output, {**blend.store.manifest, "predict": summary}, up_to_date)
    predicted = result.sections.predict
    if up_to_date:
        announce(predicted.gauge, predicted.warnings)
    if warning := shift_warning(predicted.shift):
        log.warning(warning)
    return result
