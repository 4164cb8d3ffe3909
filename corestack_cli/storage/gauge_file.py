"""The YAML file of a gauge. PyYAML takes half a minute over a million signs, so plain ones bypass it."""

import re
from collections.abc import Mapping
from typing import Any

from corestack_cli.core.errors import InputError
from corestack_cli.storage.yaml_files import dump_yaml, parse_yaml, read_bounded

_MAX_BYTES = 2**29
_LONGEST_KEY = 128
_SIGNS = "\nsigns:\n"
_PLAIN_SIGN = re.compile(r'^  "([^"\\\n]*)": (-?1)$', re.MULTILINE)


def dump_gauge(gauge: Mapping[str, Any]) -> str:
    """The `signs` come last."""
    signs: Mapping[str, int] = gauge["signs"]
    rest = {key: value for key, value in gauge.items() if key != "signs"}
    names = "".join(signs)
    if not names.isprintable() or '"' in names or "\\" in names or max(map(len, signs)) > _LONGEST_KEY:
        return dump_yaml({**rest, "signs": signs})
    lines = "".join([f'  "{source}": {sign}\n' for source, sign in signs.items()])
    return dump_yaml(rest).removesuffix("\n") + _SIGNS + lines


def load_gauge(address: str) -> dict[str, Any]:
    """A gauge that we wrote, or any YAML file with `signs`."""
    data = read_bounded(address, _MAX_BYTES, "a gauge")
    head, found, tail = data.decode(errors="replace").partition(_SIGNS)
    signs = {source: int(sign) for source, sign in _PLAIN_SIGN.findall(tail)}
    if signs and len(signs) == tail.count("\n") and tail.endswith("\n"):
        gauge = parse_yaml(head + found, address)
        if isinstance(gauge, dict):
            return _checked(gauge | {"signs": signs}, address)
    return _checked(parse_yaml(data, address, text_keys=True), address)


def _checked(gauge: object, address: str) -> dict[str, Any]:
    if not isinstance(gauge, dict) or not isinstance(gauge.get("signs"), dict):
        raise InputError(
            f"{address} is not a gauge: it has no `signs`. Make one with `corestack gauge sync`."
        )
    if gauge.get("format", 1) != 1:
        raise InputError(f"{address} has format {gauge['format']!r}, which needs a newer corestack.")
    for source, sign in gauge["signs"].items():
        if sign not in (1, -1):
            raise InputError(f"{address}: the sign of {source!r} is {sign!r}, not 1 or -1.")
    return gauge | {"signs": {source: int(sign) for source, sign in gauge["signs"].items()}}
