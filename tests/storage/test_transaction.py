"""Outputs that are replaced together or not at all."""

from contextlib import suppress
from contextvars import Context

import pytest

from corestack_cli.core.errors import GateError, InputError
from corestack_cli.storage.backend import backend_of
from corestack_cli.storage.files import produce_file
from corestack_cli.storage.store import open_store
from corestack_cli.storage.transaction import transaction
from tests.storage.builders import DAMAGE, BlockRecorder, make_linked, make_pool, snapshot
from tests.storage.kills import needs_fork, remains_of_kills
from tests.storage.test_faults import which_pool


def make_set(folder, seed, then=lambda: None, **options):
    """A pool, a store that links to it, and a file."""

    def build(path, journal):
        path.write_text(str(seed))
        return {}

    with transaction(folder):
        make_linked(f"{folder}/q.zarr", make_pool(f"{folder}/p.zarr", seed, rows=15, **options).store)
        produce_file(f"{folder}/out.csv", seed, build, force=False)
        then()


def fail():
    raise GateError


def visible(folder):
    return {name: data for name, data in snapshot(folder).items() if not name.startswith(".")}


def test_a_failure_changes_nothing_and_its_work_is_not_done_again(folder):
    make_set(f"{folder}/undisturbed", 1)
    make_set(out := f"{folder}/out", 0)
    before = visible(out)
    with pytest.raises(GateError):
        make_set(out, 1, fail)
    assert (visible(out), which_pool(f"{out}/p.zarr")) == (before, 0)
    make_set(out, 1, survey=(survey := BlockRecorder()))
    assert (survey.seen, snapshot(out)) == ([], snapshot(f"{folder}/undisturbed"))


@pytest.mark.parametrize("lost", [".p.zarr.work/*/draft/predictions/c/1/0/0", ".out.csv.work/*/draft"])
def test_a_draft_that_was_damaged_since_is_made_again(tmp_path, lost):
    make_set(f"{tmp_path}/undisturbed", 1)
    with suppress(GateError):
        make_set(f"{tmp_path}/out", 1, fail)
    DAMAGE["flipped"](str(next(tmp_path.glob(f"out/{lost}"))))
    make_set(f"{tmp_path}/out", 1)
    assert snapshot(tmp_path / "out") == snapshot(tmp_path / "undisturbed")


@needs_fork
def test_a_kill_at_any_step_leaves_stores_that_belong_together(folder):
    make_set(f"{folder}/undisturbed", 1)
    make_set(out := f"{folder}/out", 0)
    found = []
    # Every fifth step, as the moves of single stores have their own test.
    for left in remains_of_kills(out, lambda: make_set(out, 1), every=5):
        found.append(which_pool(f"{left}/p.zarr"))
        assert open_store(f"{left}/q.zarr").follow("pool").manifest["oof"]["seed"] == found[-1], left
        assert int(backend_of(left).read(f"{left}/out.csv")) <= found[-1], left
        make_set(left, 1)
        assert snapshot(left) == snapshot(f"{folder}/undisturbed"), left
    assert found == sorted(found)
    assert min(found.count(0), found.count(1)) > 2


def test_others_see_the_old_outputs_and_may_not_write_the_new(folder, live_locks):
    make_set(folder, 0)

    def another_process():
        assert which_pool(f"{folder}/p.zarr") == 0
        for write in (lambda: make_set(folder, 2), lambda: make_pool(f"{folder}/p.zarr", 2)):
            with pytest.raises(InputError, match="Another corestack is writing"):
                write()

    make_set(folder, 1, lambda: Context().run(another_process))
    assert which_pool(f"{folder}/p.zarr") == 1


def test_a_file_that_the_user_makes_meanwhile_prevents_the_commit(folder):
    with pytest.raises(InputError, match="did not write it"):
        make_set(folder, 0, lambda: backend_of(folder).write(f"{folder}/out.csv", b"mine"))
    assert visible(folder) == {"out.csv": b"mine"}
