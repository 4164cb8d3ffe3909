"""A blend as one Python file that needs only NumPy: the product's own forward pass, and its parameters."""

import runpy
import sys
from collections.abc import Mapping
from pathlib import Path

from corestack_cli.core.arrays import Array
from corestack_cli.core.version import VERSION
from corestack_cli.exporting.bundle import bundled
from corestack_cli.exporting.interface import described_inputs, has_labels
from corestack_cli.exporting.literals import classes_in, literal
from corestack_cli.methods.forward.serving import ServedBlend

_HEAD = '''\
"""A blend of models' predictions, exported by corestack {version}. It needs Python 3.10 and NumPy.

Call `predict({{name: array}})` with every model in `MODELS`. The arithmetic follows it, and the fitted
parameters come last, in `BLEND`.
"""

{imports}

# What each model must give, as its out-of-fold file did.
MODELS = {models}

# The columns of the result. Of two classes, it is the probability of the second alone.
CLASSES = {classes}


def predict(predictions, write="probabilities"):
    """`(rows,)` for two classes or one target, else `(rows, columns)`. `write="labels"` gives hard labels.

    Input that is not as `MODELS` says is a `ValueError`. A row's result never depends on the others.
    """
    return BLEND.predict(predictions, write)'''


def write(blend: ServedBlend, path: Path) -> None:
    imports, definitions = bundled(classes_in(blend), ["predict"])
    head = _HEAD.format(
        version=VERSION,
        imports=_import_lines(imports | {"from math import inf", "from math import nan"}),
        models=literal(described_inputs(blend)),
        classes=literal(blend.output.target.names),
    )
    path.write_text("\n\n\n".join([head, *definitions, f"BLEND = {literal(blend)}\n"]), encoding="utf-8")


def run(path: Path, blend: ServedBlend, inputs: Mapping[str, Array]) -> list[Array]:
    """The file's predictions, and any hard labels."""
    predict = runpy.run_path(str(path))["predict"]
    return [predict(inputs), *([predict(inputs, "labels")] if has_labels(blend) else [])]


def _import_lines(imports: set[str]) -> str:
    """The standard library's first, and each module's names on one line."""
    names: dict[str, list[str]] = {}
    for line in sorted(imports, key=lambda line: (line.split()[1], line)):
        start, _, name = line.rpartition("import ")
        names.setdefault(start or line, []).append(name)
    lines = [
        f"{start}import {', '.join(own)}" if start.startswith("from") else start
        for start, own in names.items()
    ]
    standard = [line for line in lines if line.split()[1].split(".")[0] in sys.stdlib_module_names]
    return "\n".join([*standard, "", *(line for line in lines if line not in standard)])
