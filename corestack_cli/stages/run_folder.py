"""The folder of a `run`: the files in it whose names corestack chose, and whose they are."""

from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import PurePath

from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.core.manifest import OofSection, PredictSection, Sections
from corestack_cli.core.settings.predict import PredictSettings
from corestack_cli.storage.address import RUN_BLEND, join, resolve
from corestack_cli.storage.backend import backend_of
from corestack_cli.storage.commit import remove_store
from corestack_cli.storage.errors import DamagedError
from corestack_cli.storage.files import refuse_users_file, remove_file
from corestack_cli.storage.ownership import refuse_inputs
from corestack_cli.storage.receipts import Existing
from corestack_cli.storage.store import is_store, open_store
from corestack_cli.tasks import task_named

_PREDICTIONS = "predictions"
_SIGN_OF_A_REPORT = b'<p class="facts"><b>corestack</b>'
_SIGN_WITHIN = 2**16


@dataclass(frozen=True)
class Predictions:
    address: str
    section: PredictSection | None
    """`None` where the record of how they were made is lost."""
    is_edited: bool = False

    def is_of(self, blend: str) -> bool:
        return self.section is not None and self.section.blend == blend


def usual_output(oof: OofSection, settings: PredictSettings | None = None) -> str:
    """The name of a file in which this pool's predictions fit. An array has no room for extra columns."""
    task = task_named(oof.task)
    if oof.write_as is None:
        return _PREDICTIONS + next(iter(task.writers()))
    return _PREDICTIONS + (".zarr" if settings and settings.adding_columns else oof.write_as)


def earlier_blend(folder: str) -> Sections | None:
    """The manifest of the blend that a run would replace."""
    with suppress(InputError):
        return open_store(join(folder, RUN_BLEND), ["blend"]).sections
    return None


def predictions_in(folder: str) -> list[Predictions]:
    """Those that corestack wrote under a name of its own choice, in any format."""
    names = (name for name in backend_of(folder).children(folder) if PurePath(name).stem == _PREDICTIONS)
    found = (_written_at(join(folder, name)) for name in names if not name.endswith(".yaml"))
    return list(filter(None, found))


def earlier_predictions(folder: str, blend: str, inputs: Sequence[str]) -> list[str]:
    """Those of any blend but the one with this fingerprint. Refuses if one of them may not be removed."""
    earlier = [found for found in predictions_in(folder) if not found.is_of(blend)]
    for found in earlier:
        refuse_inputs(found.address, inputs)
        if found.is_edited:
            raise InputError(
                f"{found.address} is from an earlier blend, and was changed after corestack wrote it. "
                "Move it away, or give -o another folder."
            )
    return [found.address for found in earlier]


def remove_earlier_predictions(folder: str, blend: str, inputs: Sequence[str], new: Container[str]) -> None:
    """Even where `new` ones will follow, so that no kill leaves them beside another's blend."""
    for address in earlier_predictions(folder, blend, inputs):
        if is_store(address):
            remove_store(address, _PREDICTIONS)
        else:
            remove_file(address)
        if resolve(address) not in new:
            log.info(f"Removed {address}, which was from an earlier blend.")


def refuse_unknown_predictions(folder: str, address: str, new: Container[str]) -> None:
    """A copy of the folder may have lost the receipt, and then they may be those of the blend that goes."""
    blend, old = join(folder, RUN_BLEND), Existing(address)
    if resolve(blend) in new and is_store(blend) and old.is_file and not (old.is_empty or old.receipt):
        raise InputError(
            f"{address} would pass for the predictions of the new blend, and has no receipt to show that "
            "corestack wrote it. Move it away, or give -o another folder."
        )


def refuse_users_predictions(folder: str, address: str) -> None:
    """Before any fitting. Beside a blend they may only have lost their receipt, which `predict` will see."""
    old = Existing(address)
    if old.is_file and (old.receipt is not None or not is_store(join(folder, RUN_BLEND))):
        refuse_users_file(old, _PREDICTIONS)


def refuse_users_report(address: str) -> None:
    """A page that has no receipt is known by its heading."""
    old = Existing(address)
    start = backend_of(address).read(address, _SIGN_WITHIN) or b""
    if old.receipt is not None or _SIGN_OF_A_REPORT not in start:
        refuse_users_file(old, "report")


def _written_at(address: str) -> Predictions | None:
    if not is_store(address):
        old = Existing(address)
        is_there = old.receipt is not None and old.receipt.kind in (None, _PREDICTIONS) and not old.is_empty
        return Predictions(address, _section_of(old), is_edited=not old.is_ours) if is_there else None
    try:
        store = open_store(address)
    except DamagedError:
        return Predictions(address, None)
    return Predictions(address, store.sections.predict) if store.kind == _PREDICTIONS else None


def _section_of(file: Existing) -> PredictSection | None:
    """A receipt has none while its file is being replaced."""
    with suppress(InputError):
        return Sections({"predict": file.summary}).predict
    return None
