"""A user's YAML with every value as the text that was written, so that `no` and `1.10` stay names."""

from typing import Any

import yaml

from corestack_cli.core.errors import InputError
from corestack_cli.storage.backend import backend_of
from corestack_cli.storage.yaml_files import load_yaml


def load_as_text(path: str) -> Any:
    load_yaml(path)  # Checks its size, nesting, aliases and keys.
    try:
        return yaml.load(backend_of(path).read(path) or b"", yaml.BaseLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path}: cannot read this YAML: {' '.join(str(error).split())}") from None
