"""What a kill would leave at each step of some work.

A kill stops the work between two changes and lets it tidy nothing. So one run that copies its folder before
every change gives the remains of all the possible kills.
"""

import os
import shutil
import sys
import threading
from itertools import count
from pathlib import Path

import obstore
import pytest

from corestack_cli.storage.backend import backend_of
from tests.storage.builders import snapshot

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")

_CHANGES = ("os.rename", "os.remove", "os.rmdir", "os.utime")


def in_a_child(function):
    """Its exit status: 0 if it returned, 1 if it raised, or minus the signal that ended it."""
    if (child := os.fork()) == 0:
        status = 1
        try:
            function()
            status = 0
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def remains_of_kills(folder, work, every=1):
    """Copies of `folder` as it is before every so many of the changes that `work` makes, in order."""
    copy = _copy_in_bucket if folder.startswith("s3://") else _copy_on_disk
    return [f"{folder}.killed/{step}" for step in copy(folder, work, every)]


def _copy_on_disk(folder, work, every):
    steps, copying = count(), threading.Lock()

    def hook(event, arguments):
        writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if (writes or event in _CHANGES) and not copying.locked() and (step := next(steps)) % every == 0:
            with copying:
                shutil.copytree(folder, f"{folder}.killed/{step}", copy_function=shutil.copyfile)

    def watched():
        sys.addaudithook(hook)
        work()

    Path(folder).mkdir(exist_ok=True)
    # An audit hook cannot be removed.
    assert in_a_child(watched) == 0
    return sorted(map(int, backend_of(folder).children(f"{folder}.killed")))


def _copy_in_bucket(folder, work, every):
    states, one_at_a_time = [], threading.Lock()

    def watched(request):
        def attempt(*arguments, **options):
            with one_at_a_time:
                # The lock's renewals do not count.
                if "mode" not in options:
                    states.append(snapshot(folder))
                return request(*arguments, **options)

        return attempt

    with pytest.MonkeyPatch.context() as patch:
        for name in ("put", "copy", "delete"):
            patch.setattr(obstore, name, watched(getattr(obstore, name)))
        work()
    steps = range(0, len(states), every)
    for step in steps:
        for name, data in states[step].items():
            backend_of(folder).write(f"{folder}.killed/{step}/{name}", data)
    return steps
