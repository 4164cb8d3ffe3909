"""The reader of quantile forecasts."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import PurePath

from corestack_cli.core.errors import InputError
from corestack_cli.core.expected import Expected
from corestack_cli.core.manifest import OofSection
from corestack_cli.core.settings.keywords import settings_from
from corestack_cli.core.settings.oof import OofSettings
from corestack_cli.core.settings.runtime import Runtime
from corestack_cli.core.wording import listing
from corestack_cli.formats.files import open_file
from corestack_cli.formats.scratch import Scratch
from corestack_cli.inputs.forecasts.folder import ForecastFolder, look_like_forecasts, read_folder
from corestack_cli.inputs.forecasts.new import checked_new, new_reading
from corestack_cli.inputs.forecasts.oof import oof_reading
from corestack_cli.inputs.forecasts.pools import Sources
from corestack_cli.inputs.reader import MissingModelError, Reading, lone_store, stored_pool
from corestack_cli.inputs.sources_file import read_sources
from corestack_cli.storage.store import is_store, open_store

_MOST_LISTED = 50


class ForecastReader:
    def recognises(self, sources: Sequence[str], settings: OofSettings) -> bool:
        if settings.quantiles or settings.hub_target:
            return True
        if stores := [open_store(source, ["pool"]) for source in sources if is_store(source)]:
            return any(store.sections.oof.task == "quantile" for store in stores)
        return read_sources(sources) is None and look_like_forecasts(sources, settings)

    @contextmanager
    def read_oof(self, sources: Sequence[str], settings: OofSettings, runtime: Runtime) -> Iterator[Reading]:
        _refuse_other_sources(sources)
        folder = read_folder(sources, "oof", settings, runtime)
        labels = settings.labels or _label_file(folder)
        with Scratch() as scratch:
            tables = (None if path is None else open_file(path, scratch) for path in (labels, settings.folds))
            reading = oof_reading(
                Sources({f.shown: own for f, own in folder.files.items()}, *tables), settings, runtime
            )
        files = {"labels_file": labels, "folds_file": settings.folds}
        understood = {key: PurePath(path).name for key, path in files.items() if path}
        skipped = {"skipped": dict(islice(folder.skipped.items(), _MOST_LISTED))} if folder.skipped else {}
        yield replace(reading, understood={**understood, **reading.understood, **skipped})

    @contextmanager
    def read_new(self, sources: Sequence[str], expected: Expected, runtime: Runtime) -> Iterator[Reading]:
        if address := lone_store(sources):
            yield _of_store(address, expected, runtime)
            return
        _refuse_other_sources(sources)
        settings = settings_for_new(expected.oof)
        folder = read_folder(sources, "test", settings, runtime, expected.oof.models_in_files)
        with Scratch() as scratch:
            labels = open_file(folder.label_files[0].path, scratch) if len(folder.label_files) == 1 else None
            files = {file.shown: own for file, own in folder.files.items()}
            reading = new_reading(Sources(files, labels), settings, expected, runtime)
        yield reading

    def absent_models(self, sources: Sequence[str], oof: OofSection) -> set[str]:
        """None has to be left out of the blend, which does without any that is missing."""
        return set()


def settings_for_new(oof: OofSection) -> OofSettings:
    """As the out-of-fold files were read, with the levels that were found there."""
    given = {**oof.settings, "quantiles": ",".join(oof.classes), "label_col": oof.columns.label}
    return settings_from(given | dict.fromkeys(("labels", "folds", "costs")), OofSettings)


def _refuse_other_sources(sources: Sequence[str]) -> None:
    if read_sources(sources) is not None:
        raise InputError("A sources file cannot describe quantile forecasts. Give their files.")
    if any(map(is_store, sources)):
        raise InputError("A pool of quantile forecasts cannot be added to. Give all the files again.")


def _label_file(folder: ForecastFolder) -> str | None:
    paths = [file.path for file in folder.label_files if not any(own.label for own in folder.files.values())]
    if len(paths) > 1:
        raise InputError(f"The labels could be in {listing(paths)}. Choose with --labels.")
    return next(iter(paths), None)


def _of_store(address: str, expected: Expected, runtime: Runtime) -> Reading:
    pool, oof = stored_pool(address, "quantile"), expected.oof
    if pool.classes != oof.classes:
        raise InputError(
            f"{address} has the levels {listing(pool.classes, 25)}. "
            f"Make it with --quantiles {','.join(oof.classes)}."
        )
    if set(pool.models).isdisjoint(expected.required):
        raise MissingModelError(
            f"The blend needs some of {listing(expected.required, 12)}, which {address} lacks."
        )
    return checked_new(
        pool.with_models([name for name in pool.models if name in oof.models]), expected, runtime
    )


READER = ForecastReader()
