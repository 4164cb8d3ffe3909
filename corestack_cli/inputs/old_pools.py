"""Running the guards on a pool of format 1, which was written before some of them existed."""

from corestack_cli.core.manifest import OofSection
from corestack_cli.core.records import to_plain
from corestack_cli.core.settings.oof import FILE_SETTINGS, OofSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.guards import guard_oof
from corestack_cli.inputs.reader import Reading
from corestack_cli.storage.store import Store


def guard_rows(reading: Reading, store: Store, settings: OofSettings, runtime: Runtime) -> Reading:
    oof = store.sections.oof
    guarded = guard_oof(
        reading.pool,
        align=settings.align,
        files={name: source.files[0] for name, source in oof.sources.items() if source.files},
        joined_by_id=oof.joined_by == "id" or _is_from_one_file(oof),
        trusted=settings.trust,
        runtime=runtime,
        given=FILE_SETTINGS,  # A pool refuses these, so no message may advise one.
    )
    gauge = {**oof.gauge, **to_plain(guarded.summary)}
    if repairs := oof.gauge.get("repairs"):
        # The pool was stored mended, and new files need the same repairs.
        gauge |= {"repairs": [*repairs, *gauge["repairs"]], "aligned_mass": oof.gauge["aligned_mass"]}
    return Reading(
        guarded.pool, {**reading.understood, "gauge": gauge}, (*reading.warnings, *guarded.warnings)
    )


def _is_from_one_file(oof: OofSection) -> bool:
    return len({file for source in oof.sources.values() for file in source.files}) == 1
