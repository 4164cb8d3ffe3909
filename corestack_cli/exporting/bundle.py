"""The part of corestack's own source that some classes need, as one module."""

import ast
import inspect
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from graphlib import TopologicalSorter
from itertools import zip_longest

_PACKAGE = "corestack_cli."


@dataclass(frozen=True)
class _Module:
    lines: list[str]
    definitions: dict[str, list[ast.stmt]]
    """By name, each top-level statement and any docstring after it."""
    imports: dict[str, ast.Import | ast.ImportFrom]
    """By the name that each binds."""


@dataclass
class _Needed:
    """A method is needed if its name is an attribute anywhere in the code that is needed."""

    attributes: set[str]
    names: set[tuple[str, str]] = field(default_factory=set)
    """Each with the module that defines it."""
    imports: set[str] = field(default_factory=set)

    def add(self, module: str, name: str) -> None:
        source = _parsed(module)
        statement = source.imports.get(name)
        if name in source.definitions:
            self.names.add((module, name))
        elif isinstance(statement, ast.Import):
            self.imports.add(ast.unparse(statement))
        elif statement is not None and str(statement.module).startswith(_PACKAGE):
            self.add(str(statement.module), name)
        elif statement is not None:
            self.imports.add(f"from {statement.module} import {name}")

    def follow(self) -> None:
        size = None
        while size != (size := len(self.names) + len(self.attributes)):
            for module, name in list(self.names):
                for node in self._walk(_parsed(module).definitions[name][0]):
                    if isinstance(node, ast.Name):
                        self.add(module, node.id)
                    elif isinstance(node, ast.Attribute):
                        self.attributes.add(node.attr)

    def unused_methods(self, node: ast.AST) -> list[ast.FunctionDef]:
        members = node.body if isinstance(node, ast.ClassDef) else []
        methods = (member for member in members if isinstance(member, ast.FunctionDef))
        return [own for own in methods if own.name not in self.attributes and not own.name.endswith("__")]

    def _walk(self, node: ast.AST) -> Iterator[ast.AST]:
        yield node
        unused = self.unused_methods(node)
        for child in ast.iter_child_nodes(node):
            if child not in unused:
                yield from self._walk(child)


def bundled(classes: Iterable[type], methods: Iterable[str]) -> tuple[set[str], list[str]]:
    """The import lines and the definitions that it takes to call these `methods`, as they were written."""
    needed = _Needed(set(methods))
    for kind in classes:
        needed.add(kind.__module__, kind.__name__)
    needed.follow()
    assert len({name for _, name in needed.names}) == len(needed.names), "two modules define one name"
    modules = sorted({module for module, _ in needed.names})
    below = {
        module: sorted({getattr(own, "module", "") for own in _parsed(module).imports.values()} & {*modules})
        for module in modules
    }
    definitions = []
    for module in TopologicalSorter(below).static_order():
        source = _parsed(module)
        used = {own[0]: own for name, own in source.definitions.items() if (module, name) in needed.names}
        definitions += [_text(source, own, needed.unused_methods(own[0])) for own in used.values()]
    return needed.imports, definitions


@cache
def _parsed(module: str) -> _Module:
    text = inspect.getsource(sys.modules[module])
    body, parsed = ast.parse(text).body, _Module(text.splitlines(), {}, {})
    for statement, following in zip_longest(body, body[1:]):
        if isinstance(statement, ast.Import | ast.ImportFrom):
            parsed.imports.update({alias.asname or alias.name: statement for alias in statement.names})
        elif isinstance(statement, ast.FunctionDef | ast.ClassDef):
            parsed.definitions[statement.name] = [statement]
        else:
            names = (node for node in ast.walk(statement) if isinstance(node, ast.Name))
            own = [statement, following] if isinstance(following, ast.Expr) else [statement]
            parsed.definitions.update({name.id: own for name in names if isinstance(name.ctx, ast.Store)})
    return parsed


def _text(module: _Module, statements: list[ast.stmt], left_out: list[ast.FunctionDef]) -> str:
    numbers = {number for statement in statements for number in _line_numbers(statement)}
    for method in left_out:
        own = _line_numbers(method)
        numbers -= {*own, own.stop}  # With the blank line after it.
    text = "\n".join(module.lines[number - 1] for number in sorted(numbers)).rstrip()
    return f"{text}\n    pass" if text.endswith(":") else text


def _line_numbers(statement: ast.stmt) -> range:
    first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
    return range(first, (statement.end_lineno or first) + 1)
