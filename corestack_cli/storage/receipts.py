"""The hidden receipt beside a file or folder that corestack wrote, which tells it from the user's own."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import msgspec

from corestack_cli.storage.address import hidden_beside, resolve
from corestack_cli.storage.backend import backend_of
from corestack_cli.storage.fingerprint import fingerprint_file
from corestack_cli.storage.ownership import DESKTOP_LITTER
from corestack_cli.storage.record import digest
from corestack_cli.storage.yaml_files import parse_yaml


@dataclass(frozen=True)
class Receipt:
    """Is believed only while the output has this content."""

    identity: str
    content: str
    """The digest of the output's content and of `summary`."""
    summary: str
    names: list[str]
    """The files of a folder that corestack wrote."""
    kind: str | None = None
    """What it is, such as `predictions` or `folds`. Release 0.1 did not say."""
    replacing: str | None = None
    """The content that is being replaced, so that a kill leaves none without an owner."""

    @classmethod
    def of(
        cls, kind: str, identity: str, content: str | None, summary: str, names: Sequence[str] = ()
    ) -> "Receipt":
        return cls(identity, digest([content, summary]), summary, list(names), kind)


@dataclass(frozen=True)
class Existing:
    """What lies at an address, if anything does."""

    address: str

    @cached_property
    def names(self) -> list[str]:
        """Its files, if it is a folder."""
        return sorted(set(backend_of(self.address).sizes(self.address)).difference(DESKTOP_LITTER))

    @cached_property
    def is_file(self) -> bool:
        return backend_of(self.address).is_file(self.address)

    @cached_property
    def is_empty(self) -> bool:
        return not (backend_of(self.address).read(self.address, 1) if self.is_file else self.names)

    @cached_property
    def content(self) -> str | None:
        if self.is_file:
            return fingerprint_file(self.address)
        parts = {name: fingerprint_file(f"{self.address}/{name}") for name in self.names}
        return digest(parts) if parts else None

    @cached_property
    def receipt(self) -> Receipt | None:
        try:
            data = backend_of(self.address).read(receipt_address(self.address))
            return msgspec.json.decode(data or b"", type=Receipt)
        except (msgspec.MsgspecError, ValueError):
            return None

    @property
    def is_ours(self) -> bool:
        """Whether corestack wrote it, and nobody has edited it since."""
        if (receipt := self.receipt) is None or self.content is None:
            return False
        return receipt.content == digest([self.content, receipt.summary]) or receipt.replacing == self.content

    def is_our(self, kind: str) -> bool:
        """An output of another kind is not an earlier result, and may well be an input."""
        return self.receipt is not None and self.receipt.kind in (None, kind) and self.is_ours

    @property
    def summary(self) -> dict[str, Any]:
        """What corestack said of it when it wrote it."""
        if self.receipt is None or self.receipt.replacing is not None:
            return {}
        return dict(parse_yaml(self.receipt.summary, receipt_address(self.address)) or {})


def write_receipt(address: str, receipt: Receipt, scratch_folder: str | None = None) -> None:
    backend_of(address).replace(receipt_address(address), msgspec.json.encode(receipt), scratch_folder)


def receipt_address(address: str) -> str:
    return hidden_beside(resolve(address), "receipt")
