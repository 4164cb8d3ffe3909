"""YAML in and out, without PyYAML's traps."""

import re
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any

import yaml

from corestack_cli.core.errors import InputError
from corestack_cli.core.records import to_plain
from corestack_cli.storage.backend import backend_of

if TYPE_CHECKING or not yaml.__with_libyaml__:
    from yaml import SafeDumper, SafeLoader
else:
    from yaml import CSafeDumper as SafeDumper
    from yaml import CSafeLoader as SafeLoader

HEADER = "# Written by corestack.\n"

_MAX_BYTES = 16 * 2**20
_MAX_DEPTH = 50
_TEXT_TAG = "tag:yaml.org,2002:str"
# Anything else is quoted, as some reader would take it for a number, a date or a truth value.
_BARE_WORD = re.compile(r"(?![yYnN]$)[A-Za-z_][A-Za-z0-9_-]*")


class _Dumper(SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def _represent_text(dumper: _Dumper, text: str) -> yaml.Node:
    style = None if _BARE_WORD.fullmatch(text) else '"'
    return dumper.represent_scalar(_TEXT_TAG, text, style)


def _represent_list(dumper: _Dumper, items: list[object]) -> yaml.Node:
    is_short = not any(isinstance(item, list | dict) or len(str(item)) > 60 for item in items)
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=is_short)


_Dumper.add_representer(str, _represent_text)
_Dumper.add_representer(list, _represent_list)


class _Loader(SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        mapping = super().construct_mapping(node, deep)
        if len(mapping) < len(node.value):
            seen = set()
            for key_node, _ in node.value:
                if (key := self.construct_object(key_node)) in seen:
                    raise _problem(f"the key {key_node.value!r} appears twice", key_node.start_mark)
                seen.add(key)
        return mapping


class _TextKeyLoader(_Loader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        for key_node, _ in node.value:
            if isinstance(key_node, yaml.ScalarNode):
                key_node.tag = _TEXT_TAG
        return super().construct_mapping(node, deep)


def dump_yaml(plain: object) -> str:
    """The same data always gives the same text, with keys in the order given."""
    return yaml.dump(to_plain(plain), Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=110)


def load_yaml(address: str) -> Any:
    """Read a user's YAML file. Convert the result by schema: YAML reads `1e-3` as text."""
    return parse_yaml(read_bounded(address, _MAX_BYTES, "a YAML file"), address)


def read_bounded(address: str, most_bytes: int, kind: str) -> bytes:
    data = backend_of(address).read(address, most_bytes + 1)
    if data is None:
        raise InputError(f"{address}: there is no such file.")
    if len(data) > most_bytes:
        raise InputError(f"{address} is larger than {most_bytes // 2**20} MB, the limit for {kind}.")
    return data


def parse_yaml(text: str | bytes, where: str, *, text_keys: bool = False) -> Any:
    """With `text_keys`, keys such as `010` and `no` stay as they were written."""
    try:
        _check_bounded(text)
        return yaml.load(text, _TextKeyLoader if text_keys else _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{where}{line}: cannot read this YAML: {error.problem}.") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        raise InputError(f"{where}: cannot read this YAML: {str(error).splitlines()[0]}.") from None


def _check_bounded(text: str | bytes) -> None:
    """Aliases can make a small file huge, and deep nesting overflows the parser's stack."""
    depth = 0
    for event in yaml.parse(text, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > _MAX_DEPTH:
            raise _problem(f"it is nested more than {_MAX_DEPTH} deep", event.start_mark)
        if isinstance(event, yaml.AliasEvent):
            raise _problem(f"write the value out in place of the alias *{event.anchor}", event.start_mark)


def _problem(text: str, mark: Any) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=text, problem_mark=mark)
