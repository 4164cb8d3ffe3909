"""The `corestack` command: its subcommands, and what each kind of failure does to the exit status."""

import os
import sys
import traceback
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from corestack_cli.cli import (
    blend,
    cascade,
    export,
    fit,
    folds,
    gauge,
    info,
    oof,
    predict,
    prune,
    report,
    run,
)
from corestack_cli.cli.options import examples, switch
from corestack_cli.cli.output import complain
from corestack_cli.cli.streams import guarded_streams, stdout_is_closed
from corestack_cli.core.errors import GateError, InputError
from corestack_cli.core.feedback import log
from corestack_cli.core.version import VERSION

_BROKEN_PIPE = 141
"""What a shell reports of any program that SIGPIPE ends."""

app = typer.Typer(
    name="corestack",
    help="Turn many models' out-of-fold predictions into the best ensemble they allow.",
    epilog=examples(
        "corestack run oof/ --labels train.csv --test test/ -o out/",
        "corestack predict out/preds.blend.zarr new/ -o new.csv",
    ),
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _module in (run, oof, prune, fit, blend, predict, report, cascade, export, folds, info):
    app.command(_module.__name__.rpartition(".")[2], epilog=_module.EXAMPLES)(_module.command)
app.add_typer(gauge.app, name="gauge")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"corestack {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, switch("--version", "Print the version.", callback=_print_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    """Exit with 0 when done, 1 for a failed gate, 2 for bad input or usage, and 3 for a fault of ours."""
    # Our own threads use the cores. Set before NumPy loads, this also spares starting BLAS's.
    os.environ.update(OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1", VECLIB_MAXIMUM_THREADS="1")
    with guarded_streams() as stdout:
        status = _status_of(arguments)
        sys.stdout.flush()
        if status == 0 and stdout.error is not None and not stdout_is_closed():
            status = _status_of_lost_output(stdout.error)
    sys.exit(status)


def _status_of(arguments: Sequence[str] | None) -> int | str:
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_where: log.warning(str(message))
            app(args=arguments, prog_name="corestack")
    except SystemExit as ending:
        # Typer answers any broken pipe with status 1, which a script would take for a failed gate.
        return _BROKEN_PIPE if isinstance(ending.__context__, BrokenPipeError) else ending.code or 0
    except GateError as error:
        return _fail("failed", str(error), status=1)
    except (InputError, OSError) as error:
        return _fail("error", str(error), status=2)
    except MemoryError:
        return _fail("error", "Out of memory. Set --memory to what this machine can spare.", status=2)
    except Exception:
        traceback.print_exc()
        return _fail("error", "This is a fault in corestack, not in your input. Please report it.", status=3)
    return 0


def _status_of_lost_output(error: OSError) -> int:
    if isinstance(error, BrokenPipeError):
        return _BROKEN_PIPE
    return _fail("error", f"The work is done, but stdout could not be written: {error.strerror}.", status=2)


def _fail(label: str, message: str, status: int) -> int:
    complain(label, message, "bold red")
    return status
