"""Slips in the options that can be told at once, so that they do not cost a long run."""

from collections.abc import Collection, Sequence
from pathlib import Path

from corestack_cli.core.errors import InputError
from corestack_cli.core.manifest import OofSection
from corestack_cli.core.settings.option import flag_of, options_given
from corestack_cli.core.settings.predict import ESTIMATE, PredictSettings
from corestack_cli.core.settings.report import ReportSettings
from corestack_cli.core.settings.shared import Seeded
from corestack_cli.core.targets import Values, target_of
from corestack_cli.inputs.discover import stem_of
from corestack_cli.inputs.naming import role_of
from corestack_cli.methods.metrics import metric_named
from corestack_cli.storage.address import expand, is_remote, resolve
from corestack_cli.storage.ownership import refuse_inputs
from corestack_cli.storage.store import is_store
from corestack_cli.tasks.task import Task

STORE_SUFFIXES = (".zarr", ".yaml")
_TABLE_SUFFIXES = (".csv", ".parquet")
_INPUTS = ("test", "template", "reference", "prior", "ood", "class_counts")


def refuse_given(settings: Seeded, names: Collection[str], why: str) -> None:
    """An option that would do nothing is refused, lest its user rely on it. `why` follows its flag."""
    for name in filter(names.__contains__, options_given(settings)):
        raise InputError(f"{flag_of(name)} {why}")


def refuse_missing_files(settings: PredictSettings | ReportSettings) -> None:
    for name in filter(_INPUTS.__contains__, options_given(settings)):
        given = getattr(settings, name)
        for address in [given] if isinstance(given, str) else given:
            is_keyword = name == "prior" and address == ESTIMATE
            if not (is_keyword or is_remote(address) or is_store(address) or expand(address)):
                raise InputError(f"{flag_of(name)} {address}: there is no such file or folder.")


def refuse_lacking(task: Task, settings: PredictSettings | ReportSettings) -> None:
    unsupported = set(options_given(settings)) - set(task.options)
    refuse_given(settings, unsupported, f"does not apply to {task.name}. Leave it out.")


def refuse_unwritable(oof: OofSection, metric: str, settings: PredictSettings) -> None:
    """What a blend of this pool for this metric has nothing to write for."""
    is_regression = isinstance(target_of(oof.task, oof.classes), Values)
    if is_regression and settings.write == "probabilities":
        raise InputError("--write probabilities does not apply to regression. Leave it out.")
    if is_regression and settings.write and not metric_named(metric).needs_decisions:
        raise InputError(f"--write labels needs cut points, and {metric} has none. Fit with --metric qwk.")
    if settings.top is not None and settings.top > len(oof.classes):
        raise InputError(f"--top {settings.top} is more than the {len(oof.classes)} classes.")


def refuse_output(task: Task, output: str, suffix: str, settings: PredictSettings) -> None:
    """An ending that the task cannot write, or whose format has no room for what is asked."""
    writers = task.writers()
    endings = [*writers, *(STORE_SUFFIXES if ".npy" in writers else ())]

    def refuse_unless(allowed: tuple[str, ...], when: str) -> None:
        if suffix not in allowed:
            *others, last = (end for end in endings if end in allowed and end not in ("", ".yaml"))
            either = " or ".join(filter(None, (", ".join(others), last)))
            folder = ", or in / for a folder" if "" in allowed else ""
            raise InputError(f"-o {output}: {when}, the name must end in {either}{folder}.")

    refuse_unless(tuple(endings), f"for {task.name}")
    if settings.template is not None:
        refuse_unless(_TABLE_SUFFIXES, "with --template")
    for name in settings.adding_columns:
        refuse_unless(_TABLE_SUFFIXES + STORE_SUFFIXES, f"with {flag_of(name)}")
    if settings.top is not None:
        refuse_unless((*_TABLE_SUFFIXES, ".npy"), "with --top")
    if settings.raw_text:
        refuse_unless((".csv",), "with --raw-text")


def refuse_clashes(settings: ReportSettings, inputs: Sequence[str], outputs: Sequence[str]) -> None:
    """A name for `--html` or `--markdown` that would destroy something, or cannot be written."""
    taken = set(map(resolve, outputs))
    for flag, address in settings.renderings.items():
        if address == "-":
            raise InputError(f"{flag} takes a file. To print it, give {flag} /dev/stdout --quiet.")
        refuse_inputs(address, inputs, flag)
        if resolve(address) in taken:
            raise InputError(f"{flag} {address}: another output has that name. Give it one of its own.")
        if not is_remote(address) and Path(address).is_dir():
            raise InputError(f"{flag} {address} is a folder. Name a file to write.")
        taken.add(resolve(address))


def refuse_spilt_glob(sources: Sequence[str], tests: Sequence[str]) -> None:
    """The shell turns `--test sub_*.csv` into one test file, and the rest into out-of-fold ones."""
    if len(tests) != 1 or not sources:
        return
    test, last = Path(tests[0]), Path(sources[-1])
    follows = test.is_file() and last.is_file() and last.parent == test.parent and last.name > test.name
    if follows and role_of([last.parent.name, stem_of(last.name)]) == "test":
        raise InputError(
            f"--test took only {test}, and {last} was left among the out-of-fold files. "
            "Give --test a folder, or put its pattern in quotes: --test 'sub_*.csv'."
        )
