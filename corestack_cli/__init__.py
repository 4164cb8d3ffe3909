"""Turn many models' out-of-fold predictions into the best ensemble they allow.

The names in `__all__` are the whole public interface. Every submodule is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from corestack_cli.core.errors import ConvergenceWarning, CorestackError, GateError, InputError
from corestack_cli.core.version import VERSION
from corestack_cli.stages.result import Result

if TYPE_CHECKING:
    from corestack_cli.api.blend import Blend, ensemble, load
    from corestack_cli.api.cascade import Cascade
    from corestack_cli.api.stages import blend, cascade, fit, folds, oof, predict, prune, report, run

__version__ = VERSION
__all__ = [
    "Blend",
    "Cascade",
    "ConvergenceWarning",
    "CorestackError",
    "GateError",
    "InputError",
    "Result",
    "blend",
    "cascade",
    "ensemble",
    "fit",
    "folds",
    "load",
    "oof",
    "predict",
    "prune",
    "report",
    "run",
]


def __getattr__(name: str) -> Any:
    """Load the functions on first use, so that the command's `--help` does not pay for them."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "blend" if name in ("Blend", "Cascade", "ensemble", "load") else "stages"
    return getattr(import_module(f"{__name__}.api.{module}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
