"""Filling in the files of `templates/`. Users' text stays text."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined

from corestack_cli.render.terminal import printable


def render_template(name: str, **values: object) -> str:
    return _environment().get_template(name).render(values)


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_without_control_codes,
        trim_blocks=True,
        lstrip_blocks=True,
    )


def _without_control_codes(value: object) -> object:
    """Exactly `str` is users' text; its subclass `Markup` is a macro's output."""
    return printable(value) if type(value) is str else value
