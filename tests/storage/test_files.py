import errno
import os
import shutil
import stat
from pathlib import Path

import pytest

from corestack_cli.core.errors import InputError
from corestack_cli.storage.backend import backend_of
from corestack_cli.storage.files import produce_file, replace_file
from corestack_cli.storage.fingerprint import fingerprint_sources
from tests.storage.builders import make_pool, snapshot


def export(address, text="new", inputs=(), names=(), overwrite=False):
    def build(path, journal):
        for target in [path / name for name in names] or [path]:
            target.parent.mkdir(exist_ok=True)
            target.write_text(text)
        return {"rows": len(text)}

    return produce_file(str(address), text, build, False, [str(each) for each in inputs], overwrite)


def test_a_file_is_up_to_date_only_while_it_is_what_we_wrote(folder):
    out = f"{folder}/out.csv"
    assert export(out) == ({"rows": 3}, False)
    assert export(out) == ({"rows": 3}, True)
    backend_of(out).write(out, b"NEW")
    with pytest.raises(InputError, match="was changed after"):
        export(out)
    assert export(out, overwrite=True) == ({"rows": 3}, False)
    assert export(out, "newer") == ({"rows": 5}, False)
    assert backend_of(out).read(out) == b"newer"


def test_only_a_folder_of_our_own_files_is_replaced(folder):
    out = f"{folder}/masks"
    export(out, names=["a.png", "b.png"])
    assert export(out, names=["a.png", "b.png"])[1]
    export(out, "newer", names=["c.png"])
    assert snapshot(out) == {"c.png": b"newer"}
    backend_of(out).write(f"{out}/a.png", b"mine")
    with pytest.raises(InputError, match="did not write it"):
        export(out, names=["c.png"])


@pytest.mark.parametrize("output", ["test/a.csv", "link.csv", "p.yaml", "p.zarr/zarr.json"])
@pytest.mark.parametrize("source", ["test", "test/a.csv"])
def test_an_input_is_never_replaced(tmp_path, output, source):
    make_pool(tmp_path / "p.zarr")
    (tmp_path / "test").mkdir()
    (tmp_path / "test/a.csv").write_text("mine")
    (tmp_path / "link.csv").symlink_to(tmp_path / "test/a.csv")
    before = snapshot(tmp_path)
    with pytest.raises(InputError, match="Give -o"):
        export(tmp_path / output, inputs=[tmp_path / source, tmp_path / "p.zarr"], overwrite=True)
    assert snapshot(tmp_path) == before


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs POSIX")
@pytest.mark.parametrize("write", [export, lambda path: replace_file(str(path), b"new")])
def test_a_pipe_is_written_to_and_permissions_are_kept(tmp_path, write):
    os.mkfifo(tmp_path / "pipe")
    with os.fdopen(os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(tmp_path / "pipe")
        assert reader.read() == b"new"
    (tmp_path / "private").touch(0o600)
    write(tmp_path / "private")
    assert stat.S_IMODE((tmp_path / "private").stat().st_mode) == 0o600


@pytest.fixture
def sources():
    for model in "ab":
        Path("oof", model).mkdir(parents=True)
        Path("oof", model, "oof.csv").write_text(model * 600_000)
    return fingerprint_sources(["oof"])


def test_a_fingerprint_sees_one_byte_under_the_same_size_and_time(sources):
    path = Path("oof/a/oof.csv")
    before = path.stat()
    path.write_text("a" * 300_000 + "x" + "a" * 299_999)
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert fingerprint_sources(["oof"]) != sources


def test_a_fingerprint_sees_models_swap_names(sources):
    for old, new in ["ac", "ba", "cb"]:
        Path("oof", old).rename(Path("oof", new))
    assert fingerprint_sources(["oof"]) != sources


def test_a_fingerprint_ignores_place_order_and_our_outputs(sources):
    shutil.copytree("oof", "elsewhere/copy")
    make_pool("oof/preds.zarr")
    for spelling in (["oof"], ["elsewhere/copy/"], ["oof/b", "oof/a/oof.csv"], ["oof/*/oof.csv"]):
        assert fingerprint_sources(spelling) == sources
    with pytest.raises(InputError, match="typo: there is no such file"):
        fingerprint_sources(["typo"])


def test_a_fingerprint_is_the_same_in_a_bucket(sources, bucket):
    for name, data in snapshot("oof").items():
        backend_of(bucket).write(f"{bucket}/{name}", data)
    assert fingerprint_sources([bucket]) == sources


@pytest.mark.skipif(not Path("/dev/fd").is_dir(), reason="needs POSIX")
@pytest.mark.parametrize("write", [export, lambda path: replace_file(path, b"new")])
def test_a_file_that_the_shell_appends_to_keeps_what_it_held(tmp_path, write):
    (summary := tmp_path / "summary.md").write_text("old ")
    with summary.open("ab") as appending:
        write(f"/dev/fd/{appending.fileno()}")
    assert summary.read_text() == "old new"


def test_what_windows_says_of_folders_and_globs_means_absent(tmp_path, monkeypatch):
    def open_as_windows(path, mode):
        raise OSError(errno.EINVAL if "*" in str(path) else errno.EACCES, "Refused")

    (tmp_path / "private").touch()
    monkeypatch.setattr(Path, "open", open_as_windows)
    disk = backend_of(str(tmp_path))
    assert disk.read(str(tmp_path)) is disk.read(f"{tmp_path}/*.csv/zarr.json") is None
    with pytest.raises(InputError, match=r"Cannot read .*private: Refused"):
        disk.read(f"{tmp_path}/private")
