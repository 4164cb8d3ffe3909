"""Imports point one way, and the command starts without its heavy libraries."""

import ast
import subprocess
import sys
from functools import cache
from graphlib import TopologicalSorter

import pytest

import corestack_cli
from tests.support import ROOT

PACKAGE = ROOT / "corestack_cli"
BELOW = {
    "core": set(),
    "methods": {"core"},
    "render": {"core"},
    "exporting": {"core", "methods"},
    "storage": {"core"},
    "guards": {"core", "methods", "storage"},
    "formats": {"core", "storage"},
    "inputs": {"core", "methods", "storage", "guards", "formats"},
    "writers": {"core", "methods", "storage", "guards", "formats", "inputs"},
    "tasks": {"core", "methods", "storage", "guards", "formats", "inputs", "writers"},
    "pipeline": {"core", "methods", "storage", "guards", "inputs", "writers", "tasks"},
    "reporting": {"core", "methods", "storage", "inputs", "writers", "tasks", "pipeline"},
    "stages": {
        "core",
        "methods",
        "render",
        "exporting",
        "guards",
        "storage",
        "formats",
        "inputs",
        "writers",
        "tasks",
        "pipeline",
        "reporting",
    },
    "api": {"core", "methods", "storage", "guards", "inputs", "writers", "tasks", "pipeline", "stages"},
    "cli": {"core", "render", "stages"},
}


@cache
def imports_in(path):
    """Those inside functions and under `TYPE_CHECKING` too."""
    names = []
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom):
            names += [f"{node.module}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
    return names


def imports_of(layer):
    return [(path.name, name) for path in (PACKAGE / layer).rglob("*.py") for name in imports_in(path)]


def test_every_folder_is_a_known_layer():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(BELOW)


def test_no_folder_shadows_a_public_name():
    assert not set(BELOW) & set(corestack_cli.__all__)


@pytest.mark.parametrize("layer", BELOW)
def test_a_layer_imports_only_those_below_it(layer):
    ours = [(file, name) for file, name in imports_of(layer) if name.startswith("corestack_cli.")]
    assert [(file, name) for file, name in ours if name.split(".")[1] not in BELOW[layer] | {layer}] == []


def test_no_layer_is_below_itself():
    TopologicalSorter(BELOW).prepare()


def test_loading_a_plan_guesses_nothing():
    guessing = "corestack_cli.inputs.guess"
    assert imports_of("inputs/load")
    assert [(file, name) for file, name in imports_of("inputs/load") if name.startswith(guessing)] == []


def test_no_modules_import_each_other_in_a_circle():
    paths = {
        ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
        for path in PACKAGE.rglob("*.py")
    }
    graph = {
        module: {name if name in paths else name.rpartition(".")[0] for name in imports_in(path)}
        for module, path in paths.items()
    }
    TopologicalSorter(graph).prepare()


def test_the_maths_knows_nothing_of_files_or_terminals():
    banned = {"zarr", "typer", "rich", "pyarrow", "yaml", "pathlib", "os"}
    assert [(file, name) for file, name in imports_of("methods") if name.split(".")[0] in banned] == []


@pytest.mark.parametrize("arguments", [["--help"], ["run", "--help"], ["gauge", "sync", "--help"]])
def test_help_imports_no_heavy_library(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "corestack_cli", *arguments]
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=True)
    imported = {line.rpartition("|")[2].strip().split(".")[0] for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"numpy", "zarr", "scipy", "pyarrow"}


def test_the_forward_passes_need_numpy_and_nothing_that_fits():
    modules = ", ".join(
        f"corestack_cli.methods.forward.{path.stem}"
        for path in (PACKAGE / "methods/forward").glob("[!_]*.py")
    )
    command = [sys.executable, "-c", f"import sys, {modules}; print(*sys.modules)"]
    loaded = subprocess.run(command, capture_output=True, encoding="utf-8", check=True).stdout.split()
    banned = ("methods.learners", "blending", "metrics", "newton", "adam", "least_squares", "scipy", "zarr")
    assert "corestack_cli.methods.forward.equation" in loaded
    assert [name for name in loaded if any(word in name for word in banned)] == []
