"""Turn many models' out-of-fold predictions into the best ensemble they allow.

The names in `__all__` and the two scikit-learn estimators are the whole public interface.
Every submodule is private.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from corestack_cli.core.errors import ConvergenceWarning, CorestackError, GateError, InputError
from corestack_cli.core.version import VERSION
from corestack_cli.stages.result import Result

if TYPE_CHECKING:
    from corestack_cli.api.blend import Blend
    from corestack_cli.api.cascade import Cascade
    from corestack_cli.api.estimators import BlendClassifier as BlendClassifier
    from corestack_cli.api.estimators import BlendRegressor as BlendRegressor
    from corestack_cli.api.fitting import ensemble, load
    from corestack_cli.api.stages import blend, cascade, export, fit, folds, oof, predict, prune, report, run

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
    "export",
    "fit",
    "folds",
    "load",
    "oof",
    "predict",
    "prune",
    "report",
    "run",
]


_ESTIMATORS = ("BlendClassifier", "BlendRegressor")
"""Not in `__all__`, so that `import *` works without scikit-learn."""
_MODULES = {"Blend": "blend", "Cascade": "cascade", "ensemble": "fitting", "load": "fitting"}


def __getattr__(name: str) -> Any:
    """Load the functions on first use, so that the command's `--help` does not pay for them."""
    if name not in (*__all__, *_ESTIMATORS):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    module = "estimators" if name in _ESTIMATORS else _MODULES.get(name, "stages")
    return getattr(import_module(f"{__name__}.api.{module}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
