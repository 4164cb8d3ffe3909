"""Turning the settings dataclasses into command-line options."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Iterator
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints

import typer

from corestack_cli.cli.output import Display, reporting
from corestack_cli.core.errors import InputError
from corestack_cli.core.settings.option import flag_of
from corestack_cli.core.settings.runtime import Runtime


def output_option(metavar: str, description: str = "Where to write. Default: beside the input.") -> Any:
    return typer.Option("--output", "-o", metavar=metavar, help=description, show_default=False)


def switch(flag: str, description: str, **more: Any) -> Any:
    """An option that takes no value. Without the empty metavar, help says that it takes a `<bool>`."""
    return typer.Option(flag, help=description, metavar="", **more)


Output = Annotated[str | None, output_option("STORE")]


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Replace each parameter whose type is a settings dataclass by one option for each of its fields.

    The command receives the dataclasses, and runs with its notes and progress shown as its `Display` asks.
    """
    hints = get_type_hints(command, include_extras=True)
    groups = {name: hint for name, hint in hints.items() if _is_settings(hint)}
    parameters = {
        name: parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in inspect.signature(command).parameters.items()
        if name not in groups
    }
    own = list(parameters)
    for kind in groups.values():
        panel = _panel(kind, several_stages=len(set(groups.values()) - {Runtime, Display}) > 1)
        for parameter in _options_of(kind, panel):
            parameters.setdefault(parameter.name, parameter)

    @functools.wraps(command)
    def expanded(**values: Any) -> None:
        _refuse_empty(values)
        settings = {name: _collect(kind, values) for name, kind in groups.items()}
        display = next((group for group in settings.values() if isinstance(group, Display)), Display())
        with reporting(display):
            command(**{name: values[name] for name in own}, **settings)

    expanded.__signature__ = inspect.Signature(list(parameters.values()))  # type: ignore[attr-defined]
    expanded.__annotations__ = {name: parameter.annotation for name, parameter in parameters.items()}
    return expanded


def without(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Above `with_settings`, leave out the options that would do nothing in this command."""

    def trimmed(command: Callable[..., None]) -> Callable[..., None]:
        kept = [one for one in inspect.signature(command).parameters.values() if one.name not in names]
        command.__signature__ = inspect.Signature(kept)  # type: ignore[attr-defined]
        return command

    return trimmed


def examples(*lines: str) -> str:
    """An epilog for `--help`. Typer keeps a line break only between paragraphs."""
    return "\n\n".join(["Examples:", *lines])


def _refuse_empty(values: dict[str, Any]) -> None:
    """An unset variable of a script must not pass for the default. Only a column may lack a name."""
    for name, value in values.items():
        given = value if isinstance(value, list | tuple) else [value]
        if "" in given and not name.endswith("_col"):
            raise InputError(f"An empty value was given for {name.replace('_', '-')}. Is a variable unset?")


def _is_settings(hint: object) -> bool:
    return isinstance(hint, type) and dataclasses.is_dataclass(hint)


def _panel(kind: type, several_stages: bool) -> str | None:
    if kind in (Runtime, Display):
        return "Running"
    return f"Options of {kind.__name__.removesuffix('Settings').lower()}" if several_stages else None


def _options_of(kind: type, panel: str | None) -> Iterator[inspect.Parameter]:
    hints = get_type_hints(kind)
    for field in dataclasses.fields(kind):
        hint, default = hints[field.name], field.default
        flag = flag_of(field.name)
        if get_origin(hint) is tuple or field.metadata["lists"]:
            hint, default = list[str] | None, None
        elif bool in get_args(hint):
            flag += "/--no-" + flag.removeprefix("--")
        description, metavar = field.metadata["help"], field.metadata["metavar"] or ""
        if default is not None and default is not False:
            description += f" Default: {default}."
        if choices := _choices(hint):
            # In the metavar column, a long list would squeeze every description.
            description, metavar = f"{description} One of: {', '.join(choices)}.", "NAME"
        declared = typer.Option(
            flag,
            help=description,
            metavar=metavar,
            show_default=False,
            rich_help_panel=None if field.name == "seed" else panel,
        )
        yield inspect.Parameter(
            field.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[hint, declared]
        )


def _choices(hint: object) -> tuple[str, ...]:
    return next((get_args(part) for part in (hint, *get_args(hint)) if get_origin(part) is Literal), ())


def _collect(kind: type, values: dict[str, Any]) -> object:
    def as_declared(field: dataclasses.Field[Any], value: Any) -> Any:
        if field.metadata["lists"]:
            return ",".join(value) if value else None
        return tuple(value or ()) if field.default == () else value

    fields = (field for field in dataclasses.fields(kind) if field.name in values)
    return kind(**{field.name: as_declared(field, values[field.name]) for field in fields})
