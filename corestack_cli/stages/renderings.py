"""The files of `--html` and `--markdown`."""

import os
from functools import partial
from pathlib import PurePath

from corestack_cli.core.errors import InputError
from corestack_cli.core.feedback import log
from corestack_cli.core.report import Report
from corestack_cli.core.settings.report import ReportSettings
from corestack_cli.pipeline.stores import OpenBlend
from corestack_cli.stages.blend_inputs import refuse_blend_inputs
from corestack_cli.storage.address import is_remote
from corestack_cli.storage.devices import is_device
from corestack_cli.storage.errors import explaining
from corestack_cli.storage.files import replace_file
from corestack_cli.storage.receipts import Existing
from corestack_cli.storage.transaction import on_commit

_DOCUMENT_SUFFIXES = ("", ".html", ".htm", ".md", ".markdown", ".txt")
_LONG_AGO = 315_619_200
"""2 January 1980: older than any input, and still a date that a zip file can hold."""


def refuse_data_files(settings: ReportSettings, blend: OpenBlend | None = None) -> None:
    """A report may replace a document, but never data: they may be anyone's inputs."""
    for flag, address in settings.renderings.items():
        if is_device(address):
            continue
        if blend is not None:
            refuse_blend_inputs(blend, address, flag)
        old = Existing(address)
        is_document = PurePath(address).suffix.lower() in _DOCUMENT_SUFFIXES
        if old.is_file and not (is_document or old.is_empty or old.is_our("report")):
            raise InputError(f"{flag} {address}: that file exists, and is no report. Give another name.")


def write_renderings(report: Report, settings: ReportSettings, passed: bool) -> None:
    """They explain a failure, so they are written whatever follows. Only a success makes them look fresh."""
    for address, text in _rendered(report, settings).items():
        try:
            replace_file(address, text.encode(), overwrite=True)
        except InputError as error:
            if passed:
                raise
            # The failed gate is the error to end with.
            log.warning(str(error))
            continue
        if not (is_remote(address) or is_device(address)):
            _date(address, (_LONG_AGO, _LONG_AGO))
            if passed:
                on_commit(partial(_date, address, None))


def _rendered(report: Report, settings: ReportSettings) -> dict[str, str]:
    texts = {}
    if settings.html is not None:
        from corestack_cli.render.report.page import render_html

        texts[settings.html] = render_html(report)
    if settings.markdown is not None:
        from corestack_cli.render.report.markdown import render_markdown

        texts[settings.markdown] = render_markdown(report)
    return texts


def _date(address: str, times: tuple[int, int] | None) -> None:
    with explaining("touch", address):
        os.utime(address, times)
